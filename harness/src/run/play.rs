//! One run, from the lease of a broker to the verdict.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::conductor::Conductor;
use super::prepare::{self, Site};
use super::read::{self, Reading};
use super::{RunError, Runner, skip};
use crate::broker::{Broker, Lease, Pool, Shape};
use crate::check::{Judgement, Verdict, judge};
use crate::fault::{FaultError, Stage};
use crate::history::{Event, FORMAT_VERSION, History, Moment, Setup, What};
use crate::journal::Journal;
use crate::proxy::Listen;
use crate::report::RunReport;
use crate::scenario::Scenario;
use crate::sink::{JobOutput, SinkSpec};
use crate::told::with_causes;

const DEATH_CHECK: Duration = Duration::from_secs(1);

/// One scenario to be played once against one sink.
#[derive(Debug, Clone)]
pub(crate) struct Run {
    pub scenario: Scenario,
    pub sink: SinkSpec,
    pub seed: u64,
    /// Delay frames at random.
    pub stress: bool,
}

/// What all runs of one sink stand on.
#[derive(Clone)]
pub(super) struct Footing {
    pub pool: Arc<Pool>,
    /// Each run gets a broker that no other has used.
    pub own_broker: bool,
    /// What a job wrote in its clean run.
    pub clean: Option<Arc<JobOutput>>,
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
    pub(super) prefix: String,
    pub(super) job_output: Option<JobOutput>,
}

impl Runner {
    /// The first run of a sink waits for [`Self::acquaint`].
    pub(crate) async fn play(&self, run: &Run) -> Result<Played, RunError> {
        let known = self.acquaint(&run.sink).await?;
        if let Some(why) = &known.unfit {
            return Err(RunError::Unfit(why.clone()));
        }
        let _seat = self.interruption.or(known.seats.acquire()).await?;
        self.play_on(run, &known.footing).await
    }

    pub(super) async fn play_on(&self, run: &Run, footing: &Footing) -> Result<Played, RunError> {
        let own = footing.own_broker.then(|| footing.pool.fork(&run.sink.broker_settings));
        let lease =
            self.interruption.or(self.lease(run, own.as_ref().unwrap_or(&footing.pool))).await;
        let played = match lease.flatten() {
            Ok(lease) => {
                Ok(Box::pin(self.play_leased(&prepare::fitted(run), lease, footing)).await)
            }
            Err(error) => Err(error),
        };
        if let Some(own) = own {
            own.stop().await;
        }
        played
    }

    /// A broker for the run, or why it is skipped.
    async fn lease(&self, run: &Run, pool: &Pool) -> Result<Result<Lease, String>, RunError> {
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
        match pool.lease(&shape, controlled).await {
            Ok(lease) => Ok(skip::for_broker(scenario, &**lease.broker()).map_or(Ok(lease), Err)),
            Err(error) => pool.cannot_offer(&shape, controlled).map(Err).ok_or(error.into()),
        }
    }

    async fn play_leased(
        &self,
        run: &Run,
        lease: Result<Lease, String>,
        footing: &Footing,
    ) -> Played {
        let (prefix, journal) = (prepare::new_prefix(), Journal::new());
        let broker = lease.as_ref().ok().map(|lease| lease.broker().info().clone());
        let mut setup = prepare::setup(run, &prefix, broker.unwrap_or_default());
        let (mut reading, mut outputs, mut last_words, mut broker_log) = Default::default();
        match &lease {
            Err(reason) => journal.record(What::Skipped { reason: reason.clone() }),
            Ok(lease) => {
                let broker = lease.broker();
                let mark = broker.log_mark().await;
                let site = self.site(&prefix, &journal, broker);
                let stage = self.interruption.or(set_stage(run, &mut setup, site, footing)).await;
                match stage.map_err(FaultError::from).flatten() {
                    Err(error) => void(&journal, "the run could not be prepared", &*error),
                    Ok(stage) => {
                        let stage = Arc::new(stage);
                        reading = self.perform(&run.scenario, &stage).await;
                        (outputs, last_words) = (stage.fleet.outputs(), stage.fleet.last_words());
                    }
                }
                broker_log = broker.log_since(&mark).await;
            }
        }
        let (log, job_output) = reading.map(|it: Reading| (it.log, it.job_output)).unzip();
        let events = journal.read(<[Event]>::to_vec);
        let mut played = Played {
            took: journal.now().since(Moment(0)),
            outputs,
            last_words,
            broker_log,
            prefix,
            job_output: job_output.flatten(),
            ..Played::judged(History { version: FORMAT_VERSION, setup, events, log })
        };
        played.skip_if_not_in_protocol(&run.scenario);
        played
    }

    pub(crate) fn site(&self, prefix: &str, journal: &Journal, broker: &Arc<dyn Broker>) -> Site {
        Site {
            prefix: prefix.to_owned(),
            journal: journal.clone(),
            broker: broker.clone(),
            toxiproxy: self.toxiproxy.clone(),
            listen: self.listen.clone(),
        }
    }

    /// Goes through the phases, and leaves nothing of the run behind however they end.
    async fn perform(&self, scenario: &Scenario, stage: &Arc<Stage>) -> Option<Reading> {
        let (journal, broker) = (&stage.journal, &*stage.broker);
        let sink = &stage.fleet.terms.sink;
        let phases = async {
            // Not given up halfway, or a topic could appear after the clean-up.
            broker.client().create_topics(&prepare::topics(stage)).await?;
            let played = self.interruption.or(async {
                prepare::run_command(stage, sink.set_up.as_ref(), "set the run up").await?;
                let worth_reading = Conductor::new(scenario, stage.clone()).conduct().await;
                if worth_reading { read::read(stage).await.map(Some) } else { Ok(None) }
            });
            played.await.map_err(FaultError::from)?
        };
        let reading = tokio::select! {
            outcome = phases => outcome.unwrap_or_else(|error| {
                void(journal, "the run could not be finished", &*error);
                None
            }),
            () = death(broker) => None,
        };
        stage.fleet.kill().await;
        if let Err(error) =
            prepare::run_command(stage, sink.tear_down.as_ref(), "tear the run down").await
        {
            journal.record(What::Doubt { reason: with_causes(&*error) });
        }
        if let Some(why) = broker.death().await {
            journal.record(What::Void { reason: format!("the broker died unasked: {why}") });
        } else if self.interruption.reason().is_none() || broker.control().is_none() {
            clean_up(stage).await;
        }
        reading
    }
}

async fn set_stage(
    run: &Run,
    setup: &mut Setup,
    mut site: Site,
    footing: &Footing,
) -> Result<Stage, FaultError> {
    let sink = &run.sink;
    let advertise = match site.listen.advertise {
        Some(host) => Some(host),
        None => sink.advertised_host().await,
    };
    site.listen = Listen { advertise, port: sink.port, ..site.listen };
    let mut assignment = None;
    if let Some(job) = &sink.job {
        let variables = sink.shared_variables(site.broker.schema_registry());
        let assigned =
            job.assign(&run.scenario.file.workload, footing.clean.clone(), &variables).await?;
        setup.expected.batches = assigned.batches();
        assignment = Some(assigned);
    }
    Ok(prepare::stage(run, setup, site, assignment)?)
}

async fn death(broker: &dyn Broker) {
    while broker.death().await.is_none() {
        sleep(DEATH_CHECK).await;
    }
}

async fn clean_up(stage: &Stage) {
    // On a broker of our own, what is left goes when the broker does.
    if let Err(reason) = stage.remove_names().await
        && stage.broker.control().is_none()
    {
        stage.journal.record(What::Doubt { reason });
    }
}

fn void(journal: &Journal, what: &str, error: &(dyn std::error::Error + 'static)) {
    journal.record(What::Void { reason: format!("{what}: {}", with_causes(error)) });
}

impl Played {
    /// A run of which only the history is kept.
    pub fn judged(history: History) -> Self {
        Self {
            judgement: judge(&history),
            took: history.events.last().map_or(Moment(0), |event| event.at).since(Moment(0)),
            history,
            outputs: Vec::new(),
            last_words: String::new(),
            broker_log: String::new(),
            prefix: String::new(),
            job_output: None,
        }
    }

    pub fn report(&self) -> RunReport {
        RunReport {
            seconds: self.took.as_secs_f64(),
            ..RunReport::judged(&self.history, self.judgement.clone())
        }
    }

    pub(super) fn make_void(&mut self, reason: &str) {
        self.add_last(What::Void { reason: reason.to_owned() });
    }

    fn skip_if_not_in_protocol(&mut self, scenario: &Scenario) {
        if self.judgement.verdict == Verdict::Inconclusive
            && self.judgement.violations.is_empty()
            && self.history.log.is_some()
            && let Some(reason) = skip::for_protocol(scenario, &self.history)
        {
            self.add_last(What::Skipped { reason });
        }
    }

    fn add_last(&mut self, what: What) {
        let at = self.history.events.last().map_or(Moment(0), |event| event.at);
        self.history.events.push(Event { at, what });
        self.judgement = judge(&self.history);
    }
}
