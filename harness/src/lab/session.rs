//! The core of every lab: topics behind a proxy, and faults that are added as it goes.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use tokio::sync::Mutex;

use super::labeller::BatchLabeller;
use super::own_records::OwnRecords;
use super::{Injected, Judged, LabError, OwnRecord, faults};
use crate::broker::Shape;
use crate::error_chain::with_causes;
use crate::fault::PlannedFault;
use crate::fault::{Milestone, State};
use crate::history::Scope;
use crate::history::{EventKind, InstanceId, Phase, Setup, Topics};
use crate::run::RunContext;
use crate::run::prepare::{self, Observers};
use crate::run::{Reading, Run, RunError, Runner, SinkProfile, Testbed};
use crate::scenario::{InputError, Scenario};
use crate::sink::SinkSpec;

/// The test's producers are all one instance to the proxy.
const PRODUCER: InstanceId = InstanceId(1);

/// What a producer needs in order to use a lab.
#[derive(Debug, Serialize)]
pub struct Address {
    pub bootstrap: String,
    pub topic: String,
    pub partitions: u32,
    pub progress_topic: String,
    pub id: String,
    /// The `ONECOPY_` variables that would tell a sink about TLS and SASL.
    pub security: BTreeMap<String, String>,
}

/// Whether a lab with this scenario would disturb others on a broker that they share.
pub fn needs_its_own_broker(scenario: &Scenario) -> bool {
    scenario.shape() != Shape::SINGLE
        || scenario.needs_control()
        || scenario.faults.iter().any(|fault| fault.action.profile().needs_authorizer)
}

pub struct LabSession {
    pub(super) context: Arc<RunContext>,
    pub(super) bootstrap: String,
    expected: Arc<OnceLock<OwnRecords>>,
    testbed: Testbed,
    labeller: Arc<BatchLabeller>,
    /// With each fault that was added since.
    scenario: Mutex<Scenario>,
    controlled: bool,
}

impl LabSession {
    /// With `wants_control` the lab takes the cluster for itself where it can.
    pub async fn open(
        runner: &Runner,
        scenario: Option<Scenario>,
        wants_control: bool,
    ) -> Result<Self, LabError> {
        let scenario =
            scenario.unwrap_or_else(|| Scenario::parse("lab", "version: 1").expect("it is valid"));
        let run = Run {
            scenario,
            sink: SinkSpec::unsupervised("the lab's producer"),
            seed: 0,
            stress: false,
        };
        Self::open_run(runner, &run, wants_control).await
    }

    pub(super) async fn open_run(
        runner: &Runner,
        run: &Run,
        wants_control: bool,
    ) -> Result<Self, LabError> {
        let scenario = &run.scenario;
        for fault in &scenario.faults {
            faults::check_fits_a_lab(fault)
                .map_err(|invalid| InputError::whole(scenario.name(), invalid.message))?;
        }
        let shape = scenario.shape();
        let controlled = (wants_control && runner.pool.unavailable_reason(&shape, true).is_none())
            || scenario.needs_control();
        let lease = runner.interruption().or(runner.pool.lease(&shape, controlled)).await?;
        let lease = lease.map_err(RunError::from)?;

        let setup = prepare::setup(run, lease.broker().info().clone());
        let (expected, labeller) = (Arc::new(OnceLock::new()), OnceLock::new());
        let observers = |triggers, topics: &Topics| {
            let labeller =
                labeller.get_or_init(|| Arc::new(BatchLabeller::new(triggers, &topics.output)));
            Observers {
                hook: labeller.clone(),
                in_proxy: labeller.clone(),
                in_log: expected.clone(),
            }
        };
        let sink_profile = SinkProfile::new(runner.pool.clone());
        let testbed =
            Testbed::open(runner, run, setup, lease, &sink_profile, Some(&observers)).await;
        let testbed = testbed.map_err(|cause| failed("start the proxy", &*cause))?;
        let bootstrap = testbed.context.proxy.bootstrap(PRODUCER).await;
        let session = Self {
            context: testbed.context.clone(),
            bootstrap: bootstrap.map_err(|cause| failed("start the proxy", &cause))?,
            labeller: labeller.into_inner().expect("the testbed has made its observers"),
            expected,
            testbed,
            scenario: Mutex::new(scenario.clone()),
            controlled,
        };
        if let Err(error) = session.begin(&scenario.faults).await {
            session.clean_up().await.ok();
            return Err(error);
        }
        Ok(session)
    }

    async fn begin(&self, faults: &[PlannedFault]) -> Result<(), LabError> {
        let context = &self.context;
        let created = self.testbed.create_topics().await;
        created.map_err(|cause| failed("create the lab's topics", &*cause))?;
        context.journal.record(EventKind::Phase { phase: Phase::Drive });
        context.triggers.reach(Milestone::Start);
        for (index, fault) in faults.iter().enumerate() {
            self.check_broker_allows(fault)?;
            self.arm(index, fault.clone()).await;
        }
        Ok(())
    }

    pub fn address(&self) -> Address {
        let context = &self.context;
        Address {
            bootstrap: self.bootstrap.clone(),
            topic: context.topics.output.clone(),
            partitions: context.partitions,
            progress_topic: context.topics.progress.clone(),
            id: context.prefix.clone(),
            security: context.proxy.environment().into_iter().collect(),
        }
    }

    /// The fault with this number, from 1. The scenario's own come first.
    pub async fn fault(&self, number: usize) -> Result<Injected, LabError> {
        let is_known = (1..=self.scenario.lock().await.faults.len()).contains(&number);
        let unknown = || LabError::Failed(format!("this lab has no fault {number}"));
        is_known.then(|| Injected(number - 1)).ok_or_else(unknown)
    }

    /// Returns the fault and its description. If it is due, it has fired by then.
    pub async fn inject(&self, text: &str) -> Result<(Injected, String), LabError> {
        let mut scenario = self.scenario.lock().await;
        let (written, fault) = faults::read(text, &scenario.file)?;
        self.check_broker_allows(&fault)?;
        let index = scenario.faults.len();
        scenario.file.faults.push(written);
        scenario.faults.push(fault.clone());
        self.arm(index, fault.clone()).await;
        Ok((Injected(index), describe_fault(&fault)))
    }

    async fn arm(&self, index: usize, fault: PlannedFault) {
        let mut events = self.context.journal.upcoming();
        self.testbed.schedule.lock().await.add(fault);
        if self.context.triggers.states()[index] != State::Waiting {
            let is_awaited = |kind: &EventKind| matches!(kind, EventKind::Fired { fault, .. } | EventKind::Cleared { fault } if *fault == index);
            events.until(is_awaited).await;
        }
    }

    fn check_broker_allows(&self, fault: &PlannedFault) -> Result<(), LabError> {
        let profile = fault.action.profile();
        if (profile.needs_control && !self.controlled)
            || (profile.needs_authorizer && !self.context.broker.has_authorizer())
        {
            return Err(LabError::Failed(format!(
                "`{}` needs a broker that onecopy has started for this lab alone; \
                 in a test, name the fault in the scenario that opens the lab",
                fault.name
            )));
        }
        Ok(())
    }

    /// Clears every active fault, and disarms the others.
    pub async fn heal(&self) {
        self.testbed.clear_faults().await;
    }

    /// Each different record that has reached the proxy, in the order of their first arrival.
    pub(super) fn sent_records(&self) -> Option<Vec<OwnRecord>> {
        self.labeller.sent_records()
    }

    /// Ends the lab, and checks that the log has one committed copy of each of these records. After
    /// an error the lab is still open.
    pub async fn judge(&self, records: Vec<OwnRecord>) -> Result<Judged, LabError> {
        let records = OwnRecords::new(&self.context.topics.output, records)?;
        let again = |_| LabError::Failed("this lab is already being judged".into());
        self.expected.set(records).map_err(again)?;
        Ok(self.close(self.read().await).await)
    }

    /// Ends the lab as inconclusive, for this reason.
    pub async fn abandon(&self, reason: &str) -> Judged {
        self.context.journal.record(Scope::Output.problem(reason.into()));
        self.close(None).await
    }

    /// Clears the faults, waits for the producer's transactions to end, and reads the log.
    async fn read(&self) -> Option<Reading> {
        let journal = &self.context.journal;
        journal.record(EventKind::Phase { phase: Phase::Heal });
        self.heal().await;
        journal.record(EventKind::Asserted);
        let (setup, scenario) = (self.setup().await, self.scenario.lock().await.clone());
        self.testbed.run(&scenario, &setup).await.unwrap_or_else(|error| {
            let reason = format!("the log could not be read: {}", with_causes(&*error));
            journal.record(Scope::Output.problem(reason));
            None
        })
    }

    /// With the faults that were added, and the records that the test has named.
    async fn setup(&self) -> Setup {
        let (mut setup, scenario) = (self.testbed.setup.clone(), self.scenario.lock().await);
        setup.resolved = scenario.to_yaml();
        setup.faults = scenario.faults.iter().map(describe_fault).collect();
        // A lab cannot be skipped: a fault that does not fire fails its test.
        setup.trigger_requests.clear();
        let sent_in = |key: Option<&[u8]>, value: Option<&[u8]>| self.labeller.batch_of(key, value);
        setup.expected.batches =
            self.expected.get().map(|own| own.batches(sent_in)).unwrap_or_default();
        (setup.expected.planted, setup.expected.bundles) = (Vec::new(), false);
        setup
    }

    /// A consumer that still runs would keep its group alive.
    async fn disconnect(&self) {
        self.heal().await;
        self.labeller.reject_connections();
        self.context.proxy.reset(None);
    }

    /// Clears the faults, and removes the lab's topics and groups.
    pub async fn clean_up(&self) -> Result<(), LabError> {
        self.disconnect().await;
        // A broker that the lab has to itself goes with it.
        if self.controlled {
            return Ok(());
        }
        self.testbed.clean_up().await.map_err(LabError::Failed)
    }

    /// Cleans up, and judges all that was observed.
    async fn close(&self, reading: Option<Reading>) -> Judged {
        self.disconnect().await;
        let finished = self.testbed.close(self.setup().await, reading, self.controlled).await;
        Judged::new(finished, self.expected.get())
    }
}

fn failed(what: &str, cause: &(dyn std::error::Error + 'static)) -> LabError {
    LabError::Failed(format!("cannot {what}: {}", with_causes(cause)))
}

fn describe_fault(fault: &PlannedFault) -> String {
    fault.to_string().trim_end().to_owned()
}
