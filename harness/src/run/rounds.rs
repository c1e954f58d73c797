//! A run whose scenario grows while it goes on, so that one start of the sink serves many faults.
//!
//! Each time the batches so far are committed, the caller may add a round of batches and faults.
//! The history is that of an ordinary run of the final scenario, and is judged once.

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Testbed;
use super::machine::Machine;
use crate::fault::State;
use crate::history::{FORMAT_VERSION, History, Setup};
use crate::scenario::Scenario;

/// A round is over, and its faults are cleared. The run waits for an answer.
pub(crate) struct RoundEnd {
    /// The round's events.
    pub history: History,
    answer: oneshot::Sender<(usize, Scenario)>,
}

impl RoundEnd {
    /// Gives the run's whole scenario. Its first `kept` faults are those that have triggered, and
    /// the rest are armed now. The run closes unless the scenario has more batches than before.
    pub fn answer(self, kept: usize, scenario: Scenario) {
        self.answer.send((kept, scenario)).ok();
    }
}

pub(crate) struct Rounds {
    on_end: Box<dyn Fn(RoundEnd) + Send + Sync>,
    progress: Mutex<Progress>,
}

struct Progress {
    scenario: Scenario,
    /// The index of the current round's first event.
    first_event: usize,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Starting,
    Playing,
    Closing,
}

impl Rounds {
    pub fn new(first: Scenario, on_end: Box<dyn Fn(RoundEnd) + Send + Sync>) -> Self {
        let progress = Progress { scenario: first, first_event: 0, stage: Stage::Starting };
        Self { on_end, progress: Mutex::new(progress) }
    }

    /// Called before each decision of the machine. Gives whether it changed anything.
    pub(super) async fn advance(
        &self,
        testbed: &Testbed,
        machine: &mut Machine,
        faults: &[State],
    ) -> bool {
        let stage = self.progress.lock().stage;
        let goes_on = match stage {
            Stage::Closing => return false,
            Stage::Starting => {
                self.replan(testbed, machine);
                true
            }
            // The machine has given up on a round, or found that records are missing.
            Stage::Playing if !machine.is_driving() => false,
            Stage::Playing if machine.is_round_over(faults) => {
                let goes_on = self.next_round(testbed).await;
                self.replan(testbed, machine);
                goes_on
            }
            Stage::Playing => return false,
        };
        self.progress.lock().stage = if goes_on { Stage::Playing } else { Stage::Closing };
        // A job's output is compared as a whole, so it needs the rest of its input.
        if !goes_on && testbed.setup.expected.job {
            machine.end_rounds(&testbed.setup.expected.batches);
        }
        true
    }

    async fn next_round(&self, testbed: &Testbed) -> bool {
        testbed.clear_faults().await;
        let context = &testbed.context;
        let events = context.journal.read(|events| {
            let first = std::mem::replace(&mut self.progress.lock().first_event, events.len());
            events[first..].to_vec()
        });
        let setup = testbed.setup.clone();
        let history = History { version: FORMAT_VERSION, setup, events, log: None };
        let (answer, answered) = oneshot::channel();
        (self.on_end)(RoundEnd { history, answer });
        let Ok((kept, scenario)) = answered.await else { return false };

        context.triggers.forget_from(kept);
        let mut schedule = testbed.schedule.lock().await;
        scenario.faults[kept..].iter().for_each(|fault| schedule.add(fault.clone()));
        let batches = scenario.file.workload.batches;
        std::mem::replace(&mut self.progress.lock().scenario, scenario).file.workload.batches
            < batches
    }

    fn replan(&self, testbed: &Testbed, machine: &mut Machine) {
        let now = testbed.context.journal.now();
        let scenario = &self.progress.lock().scenario;
        let batches = &testbed.setup.expected.batches[..=scenario.file.workload.batches as usize];
        machine.replan(now, batches, scenario);
    }
}

impl Testbed {
    /// The setup, with the rounds that were played.
    pub(super) fn final_setup(&self) -> Setup {
        let mut setup = self.setup.clone();
        let Some(rounds) = &self.rounds else { return setup };
        let mut scenario = rounds.progress.lock().scenario.clone();
        let workload = &mut scenario.file.workload;
        workload.partitions = self.context.partitions;
        if setup.expected.job {
            workload.batches = setup.expected.batches.len() as u32 - 1;
        }
        setup.expected.batches.truncate(workload.batches as usize + 1);
        let faults = scenario.faults.iter();
        Setup {
            scenario: scenario.name().to_owned(),
            resolved: scenario.to_yaml(),
            faults: faults.clone().map(ToString::to_string).collect(),
            trigger_requests: faults.map(|it| Some(it.when.pattern()?.api)).collect(),
            changelog_triggers: Vec::new(),
            ..setup
        }
    }
}
