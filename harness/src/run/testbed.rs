//! One sink on one broker: its names, its proxy and its instances. It carries out what the
//! [`Machine`] decides, for a scenario's run and for a lab alike.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::sleep;

use super::limits::Limits;
use super::machine::{Command, FaultTiming, Machine, Plan, SourceKind};
use super::pace::Pace;
use super::preflight::SinkProfile;
use super::prepare::{self, External, RunEnv};
use super::probe::Probe;
use super::read::{Oracle, Reading};
use super::source::{Driven, InputTopics, Source};
use super::store::{self, InputTable, StoreProfile};
use super::{Rounds, Run, RunResult, Runner, expire, records};
use crate::broker::{Lease, LogMark};
use crate::error_chain::with_causes;
use crate::fault::{FaultContext, FaultError, Milestone, Schedule};
use crate::history::Scope;
use crate::history::{
    Elapsed, Event, EventKind, Expectation, FORMAT_VERSION, History, Mode, Setup, Store,
};
use crate::journal::Journal;
use crate::proxy::Listen;
use crate::run::RunContext;
use crate::scenario::Scenario;

/// How often the machine's timers are looked at when nothing happens.
const TICK: Duration = Duration::from_millis(50);

pub(crate) struct Testbed {
    pub context: Arc<RunContext>,
    pub setup: Setup,
    pub schedule: Mutex<Schedule>,
    pub(super) rounds: Option<Rounds>,
    for_faults: Arc<FaultContext>,
    source: SourceKind,
    oracle: Oracle,
    pace: Option<Pace>,
    stores: StoreProfile,
    transactional_ids: usize,
    mark: LogMark,
    _lease: Lease,
}

impl Testbed {
    /// Starts the proxy; there is no topic or process yet. `external` is for a lab's producer.
    pub(crate) async fn open(
        runner: &Runner,
        run: &Run,
        mut setup: Setup,
        lease: Lease,
        sink_profile: &SinkProfile,
        external: Option<External<'_>>,
    ) -> Result<Self, FaultError> {
        let (sink, broker) = (&run.sink, lease.broker().clone());
        let advertise = match runner.listen.advertise.clone() {
            Some(host) => Some(host),
            None => sink.advertised_host().await,
        };
        let oracle = match &sink.job {
            Some(job) => {
                let variables = sink.shared_variables(broker.schema_registry());
                let workload = &run.scenario.file.workload;
                let job = job.assign(workload, sink_profile.clean.clone(), &variables).await?;
                setup.expected.batches = job.batches();
                Oracle::Job(job.into())
            }
            None => Oracle::Ids,
        };
        let source = match sink.info.mode {
            _ if external.is_some() => SourceKind::External,
            Mode::Pipeline => SourceKind::Topics,
            Mode::Driven => SourceKind::Driven,
        };
        let database = store::reserve_database(runner, sink, setup.topics.run_id()).await?;
        let mark = broker.log_mark().await;
        let site = RunEnv {
            journal: Journal::new(),
            broker,
            database,
            toxiproxy: runner.toxiproxy.clone(),
            listen: Listen { advertise, port: sink.port, ..runner.listen.clone() },
        };
        let (pace, transactional_ids) =
            (sink_profile.pace.clone(), sink_profile.behaviour.transactional_ids);
        let (context, for_faults) = prepare::context(run, &setup, site, sink_profile, external)?;
        let (context, for_faults) = (Arc::new(context), Arc::new(for_faults));
        let schedule = Mutex::new(Schedule::new(for_faults.clone()));
        let stores = sink_profile.stores.clone();
        Ok(Self {
            rounds: None,
            context,
            for_faults,
            setup,
            schedule,
            source,
            oracle,
            pace,
            stores,
            transactional_ids,
            mark,
            _lease: lease,
        })
    }

    /// Creates the sink's database too.
    pub(crate) async fn create_topics(&self) -> Result<(), FaultError> {
        let launch = &self.context.launch;
        if let Some((database, postgres)) =
            launch.stores.database().zip(launch.sink.postgres.as_ref())
        {
            database.create(postgres.schema.as_ref()).await?;
        }
        Ok(self.context.broker.client().create_topics(&prepare::topics(&self.context)).await?)
    }

    /// Ends every fault that is in force, and disarms the others.
    pub(crate) async fn clear_faults(&self) {
        let schedule = &mut *self.schedule.lock().await;
        std::mem::replace(schedule, Schedule::new(self.for_faults.clone())).heal().await;
    }

    /// Stops the faults' tasks where they are, for a run that was cut off.
    pub(super) async fn drop_faults(&self) {
        *self.schedule.lock().await = Schedule::new(self.for_faults.clone());
    }

    /// Goes through the life cycle, and reads the log unless there is nothing to judge.
    pub(crate) async fn run(
        &self,
        scenario: &Scenario,
        setup: &Setup,
    ) -> Result<Option<Reading>, FaultError> {
        let (context, journal) = (&self.context, &self.context.journal);
        let probe = Probe::start(context, &setup.expected);
        let job = if let Oracle::Job(job) = &self.oracle { Some(job.clone()) } else { None };
        let table = InputTable::of(context, job.clone(), self.stores.awaits_reading());
        let mut source: Box<dyn Source> = match (self.source, table) {
            (SourceKind::Topics, Some(table)) => Box::new(table),
            (SourceKind::Topics, None) => Box::new(InputTopics::new(job)),
            _ => Box::new(Driven),
        };
        if self.stores.may_be_verified(&context.launch.sink) {
            self.oracle.verify_before_start(context).await;
        }
        let (mut machine, mut events) = (Machine::new(self.plan(scenario, setup)), journal.all());
        loop {
            let mut news = journal.upcoming();
            // Before the events, so that no timer runs out on what the machine has not yet seen.
            let now = journal.now();
            events.find_so_far(|event| {
                machine.observe(event);
                None::<()>
            });
            let faults = context.triggers.states();
            if let Some(rounds) = &self.rounds
                && rounds.advance(self, &mut machine, &faults).await
            {
                continue;
            }
            match machine.next(now, &faults) {
                Some(Command::Finish) => break,
                Some(command) => self.carry_out(command, &mut *source, &probe).await,
                None => tokio::select! {
                    () = news.until(|what| !matches!(what, EventKind::Request(_) | EventKind::Reply(_))) => {}
                    () = context.triggers.changed() => {}
                    () = sleep(TICK) => {}
                },
            }
        }
        drop(probe);
        let is_moot = |event: &Event| {
            matches!(
                event.kind,
                EventKind::Skipped { .. }
                    | EventKind::NotApplicable { .. }
                    | EventKind::Problem { scope: Scope::Output, .. }
            )
        };
        if journal.read(|events| events.iter().any(is_moot)) {
            return Ok(None);
        }
        self.oracle.read(context).await.map(Some)
    }

    fn plan(&self, scenario: &Scenario, setup: &Setup) -> Plan {
        let (launch, pace) = (&self.context.launch, self.pace.as_ref());
        let inputs = setup.topics.inputs().enumerate();
        let committed =
            inputs.filter(|(index, _)| pace.is_some_and(|it| it.committed_inputs.contains(index)));
        Plan {
            source: self.source,
            completeness: self.oracle.completeness(),
            feeds_a_table: setup.sink.input == Store::Postgres,
            may_be_verified: self.stores.may_be_verified(&launch.sink),
            topics: setup.topics.clone(),
            committed_topics: committed.map(|(_, topic)| topic.clone()).collect(),
            batches: setup.expected.batches.clone(),
            faults: scenario.faults.iter().map(FaultTiming::of).collect(),
            instances: scenario.file.sink.instances(),
            has_one_transactional_id: self.transactional_ids == 1,
            real_time: launch.sink.real_time,
            restarts_on_failure: launch.restart,
            // A clean run's output must not have the copies that a restart may add.
            restarts_at_end: launch.restart
                && !setup.preflight
                && self.source != SourceKind::External,
            expects_failure: setup
                .expect
                .iter()
                .any(|it| matches!(it, Expectation::HoldsAtBatch(_))),
            expiry_scan: self.context.broker.expiry_scan() + self.context.triggers.expiry_delay,
            limits: Limits::new(&scenario.file, &launch.sink, setup.timeouts, pace),
        }
    }

    async fn carry_out(&self, command: Command, source: &mut dyn Source, probe: &Probe) {
        let (context, journal) = (&self.context, &self.context.journal);
        let abandon = |what: &str, error: &(dyn std::error::Error + 'static)| {
            journal.record(Scope::Run.problem(format!("{what}: {}", with_causes(error))));
        };
        match command {
            Command::Enter(phase) => journal.record(EventKind::Phase { phase }),
            Command::ReachStart => context.triggers.reach(Milestone::Start),
            Command::Start => drop(context.supervisor.add(drop)),
            Command::Feed(batch) => {
                context.triggers.feeding(batch.id);
                if let Err(error) = source.feed(context, &batch).await {
                    abandon("the input could not be written", &*error);
                }
                context.triggers.reach(Milestone::Fed(batch.id));
            }
            Command::ReachCommitted(batch) => context.triggers.reach(Milestone::Committed(batch)),
            Command::CloseIdleConnections => {
                journal.record(EventKind::IdleClosed);
                context.proxy.reset(None);
            }
            Command::ClearFaults => self.clear_faults().await,
            Command::Compare => {
                if let Err(error) = self.oracle.compare(context).await {
                    abandon("the output could not be compared", &*error);
                }
            }
            Command::Stop(grace) => {
                context.supervisor.stop(grace).await;
                probe.refresh().await;
            }
            Command::Restart(instances) => {
                instances.into_iter().for_each(|it| context.supervisor.restart(it))
            }
            Command::Expire(leftover) => expire::expire(&self.for_faults, leftover).await,
            Command::Skip(reason) => journal.record(EventKind::NotApplicable { reason }),
            Command::End(ending, since) => journal.record(EventKind::Ended { ending, since }),
            Command::Finish => {}
        }
    }

    /// Removes the topics and groups from a broker that lives on.
    pub(crate) async fn clean_up(&self) -> Result<(), String> {
        let removed = self.context.remove_names().await;
        // On a broker of our own, what is left goes when the broker does.
        if self.context.broker.control().is_some() { Ok(()) } else { removed }
    }

    /// Cleans up, and judges all that was observed. After the last run on a broker of our own, the
    /// topics go with the broker.
    pub(crate) async fn close(
        &self,
        setup: Setup,
        reading: Option<Reading>,
        is_last: bool,
    ) -> RunResult {
        let (context, journal) = (&self.context, &self.context.journal);
        let (log, job_output) = reading.map(|it| (it.log, it.job_output)).unzip();
        let events = journal.read(<[Event]>::to_vec);
        let mut result = RunResult::judged(History { version: FORMAT_VERSION, setup, events, log });
        result.job_output = job_output.flatten();
        let death = context.broker.death().await;
        // The clean-up removes the records.
        if death.is_none() && !matches!(self.source, SourceKind::External) {
            result.records = records::of_failure(context, &self.oracle, &result).await;
        }

        let database = context.launch.stores.database();
        if let Some(database) = database
            && let Err(error) = database.remove().await
        {
            journal.record(Scope::Pass.problem(error.to_string()));
        }
        if let Some(why) = death {
            let reason = format!("the broker died unasked: {why}");
            // What was read before that is still true.
            journal.record(if result.history.log.is_some() {
                Scope::Pass.problem(reason)
            } else {
                Scope::Output.problem(reason)
            });
        } else if (!is_last || context.broker.control().is_none())
            && let Err(reason) = self.clean_up().await
        {
            journal.record(Scope::Pass.problem(reason));
        }
        if journal.read(<[Event]>::len) > result.history.events.len() {
            result.history.events = journal.read(<[Event]>::to_vec);
            result.check_result = crate::check::judge(&result.history);
        }
        RunResult {
            took: journal.now().since(Elapsed(0)),
            outputs: context.supervisor.outputs(),
            output_tail: context.supervisor.output_tail(),
            broker_log: context.broker.log_since(&self.mark).await,
            database_log: database.and_then(|database| database.log()),
            ..result
        }
    }
}
