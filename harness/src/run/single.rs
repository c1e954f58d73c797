//! One run, from the lease of a broker to the verdict.

use std::time::Duration;

use futures::future::BoxFuture;
use tokio::time::sleep;

use super::behaviour::Behaviour;
use super::preflight::SinkProfile;
use super::read::Reading;
use super::{Rounds, RunError, Runner, Testbed, applicable, fit, prepare, skip};
use crate::broker::{Broker, Lease, Pool};
use crate::check::{CheckResult, Verdict, judge};
use crate::error_chain::with_causes;
use crate::fault::FaultError;
use crate::history::Scope;
use crate::history::{Elapsed, Event, EventKind, FORMAT_VERSION, History, Setup};
use crate::report::RunReport;
use crate::scenario::Scenario;
use crate::sink::{JobOutput, SinkSpec};

const DEATH_CHECK: Duration = Duration::from_secs(1);

/// One scenario to be run once against one sink.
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
pub(crate) struct RunResult {
    pub history: History,
    pub check_result: CheckResult,
    /// From the moment it had a broker.
    pub took: Duration,
    /// What each instance printed.
    pub outputs: Vec<Vec<u8>>,
    /// The newest instance's last lines, to follow a sentence.
    pub output_tail: String,
    pub broker_log: String,
    /// What PostgreSQL printed, if the run had a server of its own.
    pub database_log: Option<String>,
    pub(super) job_output: Option<JobOutput>,
    /// For a run with a violation: the name and content of each file of its records.
    pub records: Vec<(&'static str, Vec<u8>)>,
}

impl Runner {
    /// Boxed, or its callers' types would be nested too deeply for the compiler.
    pub(super) fn run_with<'a>(
        &'a self,
        run: &'a Run,
        sink_profile: &'a SinkProfile,
    ) -> BoxFuture<'a, Result<RunResult, RunError>> {
        Box::pin(self.run_in_rounds(run, sink_profile, None))
    }

    /// If it stands for several runs, the result is the first that is no pass, or else the last.
    pub(super) async fn run_in_rounds(
        &self,
        run: &Run,
        sink_profile: &SinkProfile,
        mut rounds: Option<Rounds>,
    ) -> Result<RunResult, RunError> {
        let stores = &sink_profile.stores;
        if let Some(why) = stores.why_not(&run.scenario, &run.sink) {
            return Ok(RunResult::without_a_run(prepare::setup(run, Default::default()), why));
        }
        let (mut runs, mut took) = (stores.runs(run).into_iter().peekable(), Duration::ZERO);
        loop {
            let run = runs.next().expect("there is one at least");
            let result = self.run_one(&run, sink_profile, rounds.take()).await?;
            took += result.took;
            if result.check_result.verdict != Verdict::Pass || runs.peek().is_none() {
                return Ok(RunResult { took, ..result });
            }
        }
    }

    async fn run_one(
        &self,
        run: &Run,
        sink_profile: &SinkProfile,
        rounds: Option<Rounds>,
    ) -> Result<RunResult, RunError> {
        let own =
            sink_profile.own_broker.then(|| sink_profile.pool.fork(&run.sink.broker_settings));
        let pool = own.as_ref().unwrap_or(&sink_profile.pool);
        let lease = self.interruption.or(self.lease(run, pool, &sink_profile.behaviour)).await;
        let finished = match lease.flatten() {
            Ok(lease) => Ok(Box::pin(self.run_leased(run, lease, sink_profile, rounds)).await),
            Err(error) => Err(error),
        };
        if let Some(own) = own {
            own.stop().await;
        }
        finished
    }

    /// A broker for the run, or why it is skipped.
    async fn lease(
        &self,
        run: &Run,
        pool: &Pool,
        behaviour: &Behaviour,
    ) -> Result<Result<Lease, EventKind>, RunError> {
        let Run { scenario, sink, .. } = run;
        let (shape, controlled) = (scenario.shape(), scenario.needs_control());
        let skipped = |reason| EventKind::Skipped { reason };
        let inapplicable = |reason| EventKind::NotApplicable { reason };
        let why = applicable::for_sink(scenario, sink, behaviour)
            .map(inapplicable)
            .or_else(|| skip::for_sink(scenario, sink).map(skipped))
            .or_else(|| applicable::for_pool(scenario, pool).map(inapplicable));
        if let Some(why) = why {
            return Ok(Err(why));
        }
        match pool.lease(&shape, controlled).await {
            Ok(lease) => Ok(skip::for_broker(scenario, &**lease.broker())
                .map(skipped)
                .map_or(Ok(lease), Err)),
            Err(error) => pool
                .unavailable_reason(&shape, controlled)
                .map(skipped)
                .map(Err)
                .ok_or(error.into()),
        }
    }

    async fn run_leased(
        &self,
        run: &Run,
        lease: Result<Lease, EventKind>,
        sink_profile: &SinkProfile,
        rounds: Option<Rounds>,
    ) -> RunResult {
        let broker = lease.as_ref().ok().map(|lease| lease.broker().info().clone());
        let unreached_outputs = fit::unreached_outputs(run, &sink_profile.behaviour);
        let run = &fit::fitted(run, &sink_profile.behaviour);
        let setup = Setup {
            unreached_outputs,
            preflight: sink_profile.is_preflight,
            ..prepare::setup(run, broker.unwrap_or_default())
        };
        let lease = match lease {
            Ok(lease) => lease,
            Err(why) => return RunResult::without_a_run(setup, why),
        };
        let testbed = Testbed::open(self, run, setup.clone(), lease, sink_profile, None);
        match self.interruption.or(testbed).await.map_err(FaultError::from).flatten() {
            Ok(mut testbed) => {
                testbed.rounds = rounds;
                let reading = self.run_life_cycle(&run.scenario, &testbed).await;
                let interrupted = self.interruption.reason().is_some();
                testbed.close(testbed.final_setup(), reading, interrupted).await
            }
            Err(error) => {
                RunResult::without_a_run(setup, void("the run could not be prepared", &error))
            }
        }
    }

    /// Goes through the life cycle, and leaves no process behind however it ends.
    async fn run_life_cycle(&self, scenario: &Scenario, testbed: &Testbed) -> Option<Reading> {
        let context = &testbed.context;
        let sink = &context.launch.sink;
        let life_cycle = async {
            // Not given up halfway, or a topic could appear after the clean-up.
            testbed.create_topics().await?;
            let finished = self.interruption.or(async {
                prepare::run_command(context, sink.set_up.as_ref(), "set the run up").await?;
                for fault in &scenario.faults {
                    testbed.schedule.lock().await.add(fault.clone());
                }
                testbed.run(scenario, &testbed.setup).await
            });
            finished.await.map_err(FaultError::from)?
        };
        let reading = tokio::select! {
            outcome = life_cycle => outcome.unwrap_or_else(|error| {
                context.journal.record(void("the run could not be finished", &error));
                None
            }),
            () = death(&*context.broker) => None,
        };
        testbed.drop_faults().await;
        context.supervisor.kill().await;
        if let Err(error) =
            prepare::run_command(context, sink.tear_down.as_ref(), "tear the run down").await
        {
            context.journal.record(Scope::Pass.problem(with_causes(&*error)));
        }
        reading
    }
}

async fn death(broker: &dyn Broker) {
    while broker.death().await.is_none() {
        sleep(DEATH_CHECK).await;
    }
}

fn void(what: &str, error: &FaultError) -> EventKind {
    Scope::Output.problem(format!("{what}: {}", with_causes(&**error)))
}

impl RunResult {
    /// A run of which only the history is kept.
    pub fn judged(history: History) -> Self {
        Self {
            check_result: judge(&history),
            took: history.events.last().map_or(Elapsed(0), |event| event.at).since(Elapsed(0)),
            history,
            outputs: Vec::new(),
            output_tail: String::new(),
            broker_log: String::new(),
            database_log: None,
            job_output: None,
            records: Vec::new(),
        }
    }

    pub fn report(&self) -> RunReport {
        RunReport {
            seconds: self.took.as_secs_f64(),
            ..RunReport::judged(&self.history, self.check_result.clone())
        }
    }

    fn without_a_run(setup: Setup, why: EventKind) -> Self {
        let events = vec![Event { at: Elapsed(0), kind: why }];
        Self::judged(History { version: FORMAT_VERSION, setup, events, log: None })
    }
}
