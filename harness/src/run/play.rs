//! One run, from the lease of a broker to the verdict.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::conductor::Conductor;
use super::{RunError, Runner, prepare, read, skip};
use crate::broker::{Broker, Lease, Shape};
use crate::check::{Judgement, Verdict, judge};
use crate::fault::{FaultError, Stage};
use crate::history::{Event, FORMAT_VERSION, History, Log, Moment, What};
use crate::journal::Journal;
use crate::report::RunReport;
use crate::scenario::Scenario;
use crate::sink::SinkSpec;
use crate::told::with_causes;

const DEATH_CHECK: Duration = Duration::from_secs(1);
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(20);

/// One scenario to be played once against one sink.
#[derive(Debug, Clone)]
pub(crate) struct Run {
    pub scenario: Scenario,
    pub sink: SinkSpec,
    pub seed: u64,
    /// Delay frames at random.
    pub stress: bool,
}

/// A run that is over, with all its evidence.
#[derive(Debug)]
pub(crate) struct Played {
    pub history: History,
    pub judgement: Judgement,
    /// From the moment it had a broker.
    pub took: Duration,
    /// What each instance printed.
    pub outputs: Vec<Vec<u8>>,
    /// The newest instance's last lines, to follow a sentence.
    pub last_words: String,
    pub broker_log: String,
}

impl Runner {
    pub(crate) async fn play(&self, run: &Run) -> Result<Played, RunError> {
        let lease = self.interruption.or(self.lease(run)).await??;
        let (prefix, journal) = (prepare::new_prefix(), Journal::new());
        let broker = lease.as_ref().ok().map(|lease| lease.broker().info().clone());
        let setup = prepare::setup(run, &prefix, broker.unwrap_or_default());
        let (mut log, mut outputs, mut last_words, mut broker_log) = Default::default();
        match &lease {
            Err(reason) => journal.record(What::Skipped { reason: reason.clone() }),
            Ok(lease) => {
                let broker = lease.broker();
                let mark = broker.log_mark().await;
                let toxiproxy = self.toxiproxy.clone();
                match prepare::stage(
                    run,
                    &prefix,
                    &setup,
                    journal.clone(),
                    broker.clone(),
                    toxiproxy,
                ) {
                    Err(error) => void(&journal, "the proxy could not be started", &error),
                    Ok(stage) => {
                        let stage = Arc::new(stage);
                        log = self.perform(&run.scenario, &stage).await;
                        (outputs, last_words) = (stage.fleet.outputs(), stage.fleet.last_words());
                    }
                }
                broker_log = broker.log_since(&mark).await;
            }
        }
        let took = journal.now().since(Moment(0));
        let history = History {
            version: FORMAT_VERSION,
            setup,
            events: journal.read(<[Event]>::to_vec),
            log,
        };
        let (history, judgement) = judged(&run.scenario, history);
        Ok(Played { history, judgement, took, outputs, last_words, broker_log })
    }

    /// A broker for the run, or why it is skipped.
    pub(crate) async fn lease(&self, run: &Run) -> Result<Result<Lease, String>, RunError> {
        let Run { scenario, sink, .. } = run;
        let asked = &scenario.file.broker;
        let shape = Shape {
            nodes: asked.nodes.unwrap_or(1),
            transaction_protocol: asked.transaction_protocol,
        };
        let controlled = scenario.faults.iter().any(|fault| fault.action.profile().needs_control);
        if let Some(reason) = skip::for_sink(scenario, sink) {
            return Ok(Err(reason));
        }
        match self.pool.lease(&shape, controlled).await {
            Ok(lease) => Ok(skip::for_broker(scenario, &**lease.broker()).map_or(Ok(lease), Err)),
            Err(error) => self.pool.cannot_offer(&shape, controlled).map(Err).ok_or(error.into()),
        }
    }

    /// Goes through the phases, and leaves nothing of the run behind however they end.
    async fn perform(&self, scenario: &Scenario, stage: &Arc<Stage>) -> Option<Log> {
        let (journal, broker) = (&stage.journal, &*stage.broker);
        let phases = async {
            // Not given up halfway, or a topic could appear after the clean-up.
            broker.client().create_topics(&prepare::topics(stage)).await?;
            let played = self.interruption.or(async {
                let worth_reading = Conductor::new(scenario, stage.clone()).conduct().await;
                if worth_reading { read::read(stage).await.map(Some) } else { Ok(None) }
            });
            played.await.map_err(FaultError::from)?
        };
        let log = tokio::select! {
            outcome = phases => outcome.unwrap_or_else(|error| {
                void(journal, "the run could not be finished", &*error);
                None
            }),
            () = death(broker) => None,
        };
        stage.fleet.kill().await;
        if let Some(why) = broker.death().await {
            journal.record(What::Void { reason: format!("the broker died unasked: {why}") });
        } else if self.interruption.reason().is_none() || broker.control().is_none() {
            clean_up(stage).await;
        }
        log
    }
}

async fn death(broker: &dyn Broker) {
    while broker.death().await.is_none() {
        sleep(DEATH_CHECK).await;
    }
}

async fn clean_up(stage: &Stage) {
    let removal =
        timeout(CLEAN_UP_LIMIT, stage.broker.client().delete_prefixed(&stage.prefix)).await;
    // On a broker of our own, what is left goes when the broker does.
    if !matches!(removal, Ok(Ok(()))) && stage.broker.control().is_none() {
        let reason =
            format!("the topics and groups that begin with {} could not be removed", stage.prefix);
        stage.journal.record(What::Doubt { reason });
    }
}

fn void(journal: &Journal, what: &str, error: &(dyn std::error::Error + 'static)) {
    journal.record(What::Void { reason: format!("{what}: {}", with_causes(error)) });
}

fn judged(scenario: &Scenario, mut history: History) -> (History, Judgement) {
    let mut judgement = judge(&history);
    if judgement.verdict == Verdict::Inconclusive
        && judgement.violations.is_empty()
        && history.log.is_some()
        && let Some(reason) = skip::for_protocol(scenario, &history)
    {
        let at = history.events.last().map_or(Moment(0), |event| event.at);
        history.events.push(Event { at, what: What::Skipped { reason } });
        judgement = judge(&history);
    }
    (history, judgement)
}

impl Played {
    pub fn report(&self) -> RunReport {
        RunReport {
            seconds: self.took.as_secs_f64(),
            ..RunReport::judged(&self.history, self.judgement.clone())
        }
    }
}
