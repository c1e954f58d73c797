//! Many runs at once, and the report of them.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use super::acquaint::Acquaintance;
use super::stress::Contention;
use super::{Played, Run, RunError, Runner, evidence};
use crate::check::Verdict;
use crate::history::What;
use crate::os::cores;
use crate::report::{Report, RunReport, Shard, Standing, Update};
use crate::scenario::Scenario;
use crate::sink::SinkSpec;
use crate::told::with_causes;

/// A run spends most of its time waiting.
const JOBS_FOR_EACH_CORE: usize = 16;
/// Sinks that are slow to start get fewer jobs, so that all can start on the cores within this time.
const START_ALL_WITHIN: Duration = Duration::from_secs(3);

/// Which runs to play, and where to keep their evidence.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    pub scenarios: Vec<Scenario>,
    pub out: PathBuf,
    /// How many times each scenario is played; `None` for no end, which goes with `fail_fast`.
    pub repeat: Option<u32>,
    /// The seed of the first round; each later round adds one.
    pub seed: u64,
    /// How many runs at once. By default it follows from the cores and the sink's start-up.
    pub jobs: Option<NonZeroUsize>,
    /// Start no more runs once one has failed.
    pub fail_fast: bool,
    /// Add timing jitter and keep the cores busy.
    pub stress: bool,
    pub shard: Option<Shard>,
    pub no_skips: bool,
    /// The flags that chose the sink and the broker, for the command that plays a run again.
    pub flags: Vec<String>,
}

impl Plan {
    /// Each scenario once, with a random seed.
    pub fn new(scenarios: Vec<Scenario>, out: impl Into<PathBuf>) -> Self {
        Self {
            scenarios,
            out: out.into(),
            repeat: Some(1),
            seed: rand::random::<u32>().into(),
            jobs: None,
            fail_fast: false,
            stress: false,
            shard: None,
            no_skips: false,
            flags: Vec::new(),
        }
    }

    fn slots(&self) -> impl Iterator<Item = Slot<'_>> {
        let rounds =
            (1..=self.repeat.unwrap_or(u32::MAX)).take_while(|_| !self.scenarios.is_empty());
        let all =
            rounds.flat_map(|round| self.scenarios.iter().map(move |scenario| (scenario, round)));
        all.enumerate()
            .filter(|(place, _)| self.shard.is_none_or(|shard| shard.takes(*place)))
            .map(|(place, (scenario, round))| Slot { number: place + 1, scenario, round })
    }
}

/// A run's place in a plan. The fault-free run that comes first is number 0.
#[derive(Clone, Copy)]
struct Slot<'a> {
    number: usize,
    scenario: &'a Scenario,
    round: u32,
}

/// How many runs to play at once, given a fault-free run of the sink.
pub(crate) fn default_jobs(fault_free: Option<&Played>) -> usize {
    let startup = fault_free.and_then(|played| {
        let first = |is: fn(&What) -> bool| {
            played.history.events.iter().find(|e| is(&e.what)).map(|e| e.at)
        };
        let started = first(|what| matches!(what, What::Started { .. }))?;
        Some(first(|what| matches!(what, What::Request(_)))?.since(started))
    });
    let fit =
        startup.map_or(usize::MAX, |startup| START_ALL_WITHIN.div_duration_f64(startup) as usize);
    cores() * fit.clamp(2, JOBS_FOR_EACH_CORE)
}

impl Runner {
    /// Plays a plan. A problem that ends it early is told in the report, beside the runs so far.
    pub async fn play_all(
        &self,
        sink: &SinkSpec,
        plan: &Plan,
        on: &mut (dyn FnMut(Update<'_>) + Send),
    ) -> Report {
        let began = Instant::now();
        let mut series = Series { runner: self, sink, plan, on, finished: Vec::new() };
        let problem = series.play().await.unwrap_or_else(|error| Some(with_causes(&error)));
        series.finished.sort_by_key(|(number, _)| *number);
        Report {
            seconds: began.elapsed().as_secs_f64(),
            shard: plan.shard,
            no_skips: plan.no_skips,
            problem: problem.or(self.interruption.reason().map(str::to_owned)),
            runs: series.finished.into_iter().map(|(_, run)| run).collect(),
            ..Report::new(sink.name())
        }
    }
}

struct Series<'a> {
    runner: &'a Runner,
    sink: &'a SinkSpec,
    plan: &'a Plan,
    on: &'a mut (dyn FnMut(Update<'_>) + Send),
    finished: Vec<(usize, RunReport)>,
}

impl<'a> Series<'a> {
    /// Gives the reason if the sink is not fit to be tested.
    async fn play(&mut self) -> Result<Option<String>, RunError> {
        let plan = self.plan;
        evidence::open(&plan.out)?;
        let known = self.try_sink().await?;
        if known.unfit.is_some() {
            return Ok(known.unfit.clone());
        }
        let jobs =
            plan.jobs.map_or_else(|| default_jobs(known.fault_free.as_ref()), NonZeroUsize::get);
        (self.on)(Update::Planned(plan.repeat.map(|_| plan.slots().count())));

        let contention = plan.stress.then(Contention::start);
        let mut postponed = Vec::new();
        let mut outcome = self.play_together(jobs, &mut postponed).await;
        drop(contention);
        for (slot, first) in postponed {
            let again = if outcome.is_ok() && !self.should_stop() {
                self.play_again(slot).await.map_err(|error| outcome = Err(error)).ok()
            } else {
                None
            };
            match again {
                Some(again) => {
                    self.finish(slot, RunReport { first_attempt: Some(first.into()), ..again })
                }
                None => self.finish(slot, first),
            }
        }
        outcome.map(|()| None)
    }

    /// Plays a user's sink with no fault. That run is reported only if it does not pass.
    async fn try_sink(&mut self) -> Result<Arc<Acquaintance>, RunError> {
        if !self.sink.info.reference {
            (self.on)(Update::Note("trying the sink with no fault first"));
        }
        let known = self.runner.acquaint(self.sink).await?;
        if let Some(played) =
            known.fault_free.as_ref().filter(|it| it.judgement.verdict != Verdict::Pass)
        {
            let slot = Slot { number: 0, scenario: &Scenario::fault_free(), round: 1 };
            let report = self.report(slot, played, evidence::keep(played, &self.plan.out, "0")?);
            self.finish(slot, RunReport { reproduce: self.command(&["core/no-fault"]), ..report });
        }
        known.tell(self.on);
        Ok(known)
    }

    async fn play_together(
        &mut self,
        jobs: usize,
        postponed: &mut Vec<(Slot<'a>, RunReport)>,
    ) -> Result<(), RunError> {
        let mut slots = self.plan.slots();
        let (mut running, mut playing) = (JoinSet::new(), HashMap::new());
        let mut outcome = Ok(());
        loop {
            while running.len() < jobs
                && outcome.is_ok()
                && !self.should_stop()
                && let Some(slot) = slots.next()
            {
                playing.insert(running.spawn(self.start(slot, "")).id(), slot);
            }
            let (task, result) = match running.join_next_with_id().await {
                Some(Ok(joined)) => joined,
                Some(Err(error)) => std::panic::resume_unwind(error.into_panic()),
                None => return outcome,
            };
            let slot = playing.remove(&task).expect("every task was listed");
            match result.map(|(played, folder)| self.report(slot, &played, folder)) {
                Ok(report) if report.verdict == Verdict::Inconclusive && !self.should_stop() => {
                    (self.on)(Update::Postponed(&report));
                    postponed.push((slot, report));
                }
                Ok(report) => self.finish(slot, report),
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
    }

    fn should_stop(&self) -> bool {
        let failed = |(_, run): &(usize, RunReport)| run.standing() >= Standing::UnexpectedPass;
        self.runner.interruption.reason().is_some()
            || self.plan.fail_fast && self.finished.iter().any(failed)
    }

    fn seed(&self, slot: Slot<'_>) -> u64 {
        self.plan.seed.wrapping_add(u64::from(slot.round) - 1)
    }

    /// Plays a run and keeps its evidence, whose folder it gives.
    fn start(
        &mut self,
        slot: Slot<'_>,
        suffix: &str,
    ) -> impl Future<Output = Result<(Played, String), RunError>> + use<> {
        (self.on)(Update::Started(slot.scenario.name()));
        let (scenario, sink) = (slot.scenario.clone(), self.sink.clone());
        let run = Run { scenario, sink, seed: self.seed(slot), stress: self.plan.stress };
        let (runner, out) = (self.runner.clone(), self.plan.out.clone());
        let number = format!("{}{suffix}", slot.number);
        async move {
            let played = runner.play(&run).await?;
            let folder = evidence::keep(&played, &out, &number)?;
            Ok((played, folder))
        }
    }

    async fn play_again(&mut self, slot: Slot<'_>) -> Result<RunReport, RunError> {
        let (played, folder) = self.start(slot, "-again").await?;
        Ok(self.report(slot, &played, folder))
    }

    fn finish(&mut self, slot: Slot<'_>, report: RunReport) {
        (self.on)(Update::Finished(&report));
        self.finished.push((slot.number, report));
    }

    fn report(&self, slot: Slot<'_>, played: &Played, folder: String) -> RunReport {
        let scenario = slot.scenario;
        let file = scenario.path().map(|path| path.display().to_string());
        let seed = self.seed(slot).to_string();
        RunReport {
            reproduce: self.command(&[file.as_deref().unwrap_or(scenario.name()), "--seed", &seed]),
            file,
            fault_lines: scenario.fault_lines().to_vec(),
            round: slot.round,
            evidence: Some(folder),
            known_failure: self.sink.known_failure(scenario.name()),
            ..played.report()
        }
    }

    fn command(&self, arguments: &[&str]) -> String {
        command(arguments, &self.plan.flags, self.plan.stress)
    }
}

/// The command that plays a run again. `flags` are those that chose the sink and the broker.
pub(crate) fn command(arguments: &[&str], flags: &[String], stress: bool) -> String {
    let flags = flags.iter().map(String::as_str).chain(stress.then_some("--stress"));
    shell_words::join(["onecopy", "run"].iter().chain(arguments).copied().chain(flags))
}
