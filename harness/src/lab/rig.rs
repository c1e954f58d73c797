//! What every lab is: topics behind a proxy, and faults that are added as it goes.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;

use super::own_records::OwnRecords;
use super::usher::Usher;
use super::{LabError, faults};
use crate::broker::{Lease, LogMark, Shape};
use crate::document::InputError;
use crate::fault::{Milestone, Schedule, Stage, State};
use crate::history::{
    Event, FORMAT_VERSION, History, IdRange, InstanceId, Log, Phase, Setup, What,
};
use crate::journal::Journal;
use crate::proxy::{Front, Proxy, Settings};
use crate::run::{Played, Run, RunError, Runner, prepare, read};
use crate::scenario::{PlannedFault, Scenario};
use crate::told::with_causes;

/// The test's producers are all one instance to the proxy.
const PRODUCER: InstanceId = InstanceId(1);
/// How long no write may come before the log is read, unless the scenario says otherwise.
const WATCH: Duration = Duration::from_millis(250);
const WATCHES: u32 = 10;

pub(super) struct Rig {
    pub stage: Arc<Stage>,
    pub bootstrap: String,
    pub expected: Arc<OnceLock<OwnRecords>>,
    setup: Setup,
    usher: Arc<Usher>,
    faults: Mutex<Faults>,
    controlled: bool,
    mark: LogMark,
    _lease: Lease,
}

struct Faults {
    /// With each fault that was added since.
    scenario: Scenario,
    schedule: Schedule,
}

impl Rig {
    /// With `wants_control` the lab takes the cluster for itself where it can.
    pub async fn open(runner: &Runner, run: &Run, wants_control: bool) -> Result<Self, LabError> {
        let (scenario, file) = (&run.scenario, &run.scenario.file);
        for fault in &scenario.faults {
            faults::check_fits_a_lab(fault)
                .map_err(|objection| InputError::whole(scenario.name(), objection.message))?;
        }
        let nodes = file.broker.nodes.unwrap_or(1);
        let shape = Shape { nodes, transaction_protocol: file.broker.transaction_protocol };
        let controlled = (wants_control && runner.pool.cannot_offer(&shape, true).is_none())
            || scenario.faults.iter().any(|fault| fault.action.profile().needs_control);
        let lease = runner.interruption().or(runner.pool.lease(&shape, controlled)).await?;
        let lease = lease.map_err(RunError::from)?;

        let (prefix, broker) = (prepare::new_prefix(), lease.broker().clone());
        let setup = prepare::setup(run, &prefix, broker.info().clone());
        let no_proxy = |cause| LabError::cannot("start the proxy", cause);
        let site = runner.site(&prefix, &Journal::new(), &broker);
        let listen = site.listen.clone();
        let mut stage = prepare::stage(run, &setup, site, None).map_err(no_proxy)?;
        // A run's proxy and reader know the workload's records, and a lab has no workload.
        let usher = Arc::new(Usher::new(stage.traps.clone(), &stage.topics.output));
        let expected = Arc::new(OnceLock::new());
        let proxy = Proxy::new(Settings {
            upstream: broker.client().endpoint().clone(),
            journal: stage.journal.clone(),
            hook: usher.clone(),
            identify: usher.clone(),
            front: Front { tls: file.security.tls, sasl: file.security.sasl },
            listen,
        });
        (stage.proxy, stage.identify) = (Arc::new(proxy.map_err(no_proxy)?), expected.clone());
        let stage = Arc::new(stage);

        let rig = Self {
            bootstrap: stage.proxy.bootstrap(PRODUCER).await.map_err(no_proxy)?,
            faults: Mutex::new(Faults {
                scenario: scenario.clone(),
                schedule: Schedule::new(stage.clone()),
            }),
            mark: broker.log_mark().await,
            stage,
            expected,
            setup,
            usher,
            controlled,
            _lease: lease,
        };
        if let Err(error) = rig.begin(&scenario.faults).await {
            rig.clean_up().await.ok();
            return Err(error);
        }
        Ok(rig)
    }

    async fn begin(&self, faults: &[PlannedFault]) -> Result<(), LabError> {
        let stage = &self.stage;
        let created = stage.broker.client().create_topics(&prepare::topics(stage)).await;
        created.map_err(|cause| LabError::cannot("create the lab's topics", cause))?;
        stage.journal.record(What::Phase { phase: Phase::Drive });
        stage.traps.reach(Milestone::Start);
        for (place, fault) in faults.iter().enumerate() {
            self.check_broker_allows(fault)?;
            self.arm(&mut self.faults.lock().await.schedule, place, fault.clone()).await;
        }
        Ok(())
    }

    /// Gives the fault's place, from 0, and the fault in words. If it is due, it has fired by then.
    pub async fn inject(&self, text: &str) -> Result<(usize, String), LabError> {
        let Faults { scenario, schedule } = &mut *self.faults.lock().await;
        let (written, fault) = faults::read(text, &scenario.file)?;
        self.check_broker_allows(&fault)?;
        let place = scenario.faults.len();
        scenario.file.faults.push(written);
        scenario.faults.push(fault.clone());
        self.arm(schedule, place, fault.clone()).await;
        Ok((place, in_words(&fault)))
    }

    async fn arm(&self, schedule: &mut Schedule, place: usize, fault: PlannedFault) {
        let mut events = self.stage.journal.upcoming();
        schedule.add(fault);
        if self.stage.traps.states()[place] != State::Waiting {
            let is_it = |what: &What| matches!(what, What::Fired { fault, .. } | What::Lifted { fault } if *fault == place);
            events.until(is_it).await;
        }
    }

    fn check_broker_allows(&self, fault: &PlannedFault) -> Result<(), LabError> {
        let profile = fault.action.profile();
        if (profile.needs_control && !self.controlled)
            || (profile.needs_authorizer && !self.stage.broker.has_authorizer())
        {
            return Err(LabError::Failed(format!(
                "`{}` needs a broker that onecopy has started for this lab alone; \
                 in a test, name the fault in the scenario that opens the lab",
                fault.name
            )));
        }
        Ok(())
    }

    /// Lifts every fault that is in force, and disarms the others.
    pub async fn heal(&self) {
        let schedule = &mut self.faults.lock().await.schedule;
        std::mem::replace(schedule, Schedule::new(self.stage.clone())).heal().await;
    }

    /// Heals, settles and reads. The test's word that these records are committed stands where a
    /// sink's acknowledgements would.
    pub async fn read_against(&self, records: OwnRecords) -> Option<Log> {
        let journal = &self.stage.journal;
        journal.record(What::Phase { phase: Phase::Heal });
        self.heal().await;
        let records = self.expected.get_or_init(|| records);
        let batches = records.batches(|key, value| self.usher.batch_of(key, value));
        for batch in &batches {
            journal.record(What::Fed { batch: batch.id, instance: Some(PRODUCER) });
        }
        if let Some(last) = batches.last() {
            let ids = IdRange::new(0, last.ids.last.0);
            journal.record(What::Acknowledged { instance: PRODUCER, ids, skipped: false });
        }
        journal.record(What::Phase { phase: Phase::Settle });
        self.watch_for_late_writes().await;
        let void = |error: crate::fault::FaultError| {
            let reason = format!("the log could not be read: {}", with_causes(&*error));
            journal.record(What::Void { reason });
        };
        read::read(&self.stage).await.map(|reading| reading.log).map_err(void).ok()
    }

    async fn watch_for_late_writes(&self) {
        let watch = self.faults.lock().await.scenario.file.watch.map_or(WATCH, |span| span.0);
        let mut events = self.stage.journal.upcoming();
        let is_write = |what: &What| matches!(what, What::Request(sent) if !sent.writes.is_empty() || sent.commit.is_some());
        let quiet = async { while timeout(watch, events.until(is_write)).await.is_ok() {} };
        if timeout(watch * WATCHES, quiet).await.is_err() {
            let reason = "the producer was still writing when the test made its assertion".into();
            self.stage.journal.record(What::Doubt { reason });
        }
    }

    /// Heals, and removes the lab's topics and groups.
    pub async fn clean_up(&self) -> Result<(), LabError> {
        self.heal().await;
        // A broker that onecopy started for this lab goes with it.
        if self.stage.broker.control().is_some() {
            return Ok(());
        }
        // A consumer that still runs would keep its group alive.
        self.usher.turn_away();
        self.stage.proxy.reset(None);
        self.stage.remove_names().await.map_err(LabError::Failed)
    }

    /// Cleans up, and judges all that was observed.
    pub async fn close(&self, log: Option<Log>) -> Played {
        let (journal, broker) = (&self.stage.journal, &self.stage.broker);
        if let Some(why) = broker.death().await {
            journal.record(What::Void { reason: format!("the broker died unasked: {why}") });
        } else if let Err(error) = self.clean_up().await {
            journal.record(What::Doubt { reason: error.to_string() });
        }
        let mut setup = self.setup.clone();
        let scenario = &self.faults.lock().await.scenario;
        setup.resolved = scenario.to_yaml();
        setup.faults = scenario.faults.iter().map(in_words).collect();
        let sent_in = |key: Option<&[u8]>, value: Option<&[u8]>| self.usher.batch_of(key, value);
        setup.expected.batches =
            self.expected.get().map(|own| own.batches(sent_in)).unwrap_or_default();
        (setup.expected.planted, setup.expected.bundles) = (Vec::new(), false);
        let events = journal.read(<[Event]>::to_vec);
        let history = History { version: FORMAT_VERSION, setup, events, log };
        let mut played = Played::judged(history);
        played.broker_log = broker.log_since(&self.mark).await;
        played
    }
}

fn in_words(fault: &PlannedFault) -> String {
    fault.to_string().trim_end().to_owned()
}
