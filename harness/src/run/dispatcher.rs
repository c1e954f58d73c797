//! Many runs at once, and the report of them.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::stress::Contention;
use super::{Queue, RunError, RunResult, Runner, evidence, known_failures};
use crate::error_chain::with_causes;
use crate::report::{Report, RunReport, Shard, Status, Update};
use crate::scenario::Scenario;
use crate::sink::KnownFailure;
use crate::sink::SinkSpec;

/// Which scenarios to run, and where to keep their evidence.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    pub scenarios: Vec<Scenario>,
    pub out: PathBuf,
    /// How many times each scenario is run; `None` for no end, which goes with `fail_fast`.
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
    /// The flags that chose the sink and the broker, for the command that repeats a run.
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

    fn planned_runs(&self) -> impl Iterator<Item = PlannedRun<'_>> {
        let rounds =
            (1..=self.repeat.unwrap_or(u32::MAX)).take_while(|_| !self.scenarios.is_empty());
        // A long watch goes first, so that it passes beside the other runs.
        let mut order = Vec::from_iter(self.scenarios.iter().enumerate());
        order.sort_by_key(|(_, scenario)| scenario.file.user_watch.is_none());
        let planned_runs = rounds.flat_map(move |round| {
            let before = (round as usize - 1) * order.len();
            let planned = move |(index, scenario)| PlannedRun {
                number: before + index + 1,
                index,
                scenario,
                round,
            };
            order.clone().into_iter().map(planned)
        });
        planned_runs
            .filter(|planned| self.shard.is_none_or(|shard| shard.takes(planned.number - 1)))
    }
}

/// One run of a plan.
#[derive(Clone, Copy)]
struct PlannedRun<'a> {
    number: usize,
    /// Of its scenario in the plan.
    index: usize,
    scenario: &'a Scenario,
    round: u32,
}

impl Runner {
    /// Runs a plan. A problem that ends it early is in the report, beside the runs so far.
    pub async fn run_all(
        &self,
        sink: &SinkSpec,
        plan: &Plan,
        on: &mut (dyn FnMut(Update<'_>) + Send),
    ) -> Report {
        let began = Instant::now();
        let mut dispatcher = Dispatcher {
            runner: self,
            sink,
            plan,
            on,
            known_failures: Vec::new(),
            finished: Vec::new(),
        };
        let problem = dispatcher.run().await.unwrap_or_else(|error| Some(with_causes(&error)));
        dispatcher.finished.sort_by_key(|(number, _)| *number);
        Report {
            seconds: began.elapsed().as_secs_f64(),
            shard: plan.shard,
            no_skips: plan.no_skips,
            problem: problem.or(self.interruption.reason().map(str::to_owned)),
            runs: dispatcher.finished.into_iter().map(|(_, run)| run).collect(),
            ..Report::new(sink.name())
        }
    }
}

struct Dispatcher<'a> {
    runner: &'a Runner,
    sink: &'a SinkSpec,
    plan: &'a Plan,
    on: &'a mut (dyn FnMut(Update<'_>) + Send),
    /// For each scenario of the plan.
    known_failures: Vec<KnownFailure>,
    finished: Vec<(usize, RunReport)>,
}

impl<'a> Dispatcher<'a> {
    /// Gives the reason if the sink cannot be tested.
    async fn run(&mut self) -> Result<Option<String>, RunError> {
        let plan = self.plan;
        evidence::open(&plan.out)?;
        self.known_failures = match known_failures::of(&self.sink.known_failures, &plan.scenarios) {
            Ok(known) => known,
            Err(ambiguous) => return Ok(Some(ambiguous)),
        };
        let queue = &Queue::open(self.runner, self.sink, plan.jobs, self.on).await?;
        if let Some(report) = preflight_report(queue, &plan.out, &plan.flags)? {
            (self.on)(Update::Finished(&report));
            self.finished.push((0, report));
        }
        if let Some(why) = queue.preflight_error() {
            return Ok(Some(why));
        }
        (self.on)(Update::Planned(plan.repeat.map(|_| plan.planned_runs().count())));

        let contention = plan.stress.then(Contention::start);
        let mut postponed = Vec::new();
        let mut outcome = self.run_together(queue, &mut postponed).await;
        drop(contention);
        for (planned, first) in postponed {
            let again = if outcome.is_ok() && !self.should_stop() {
                let result = self.start(queue, planned).await;
                let report = result.and_then(|result| self.report(planned, &result, "-again"));
                report.map_err(|error| outcome = Err(error)).ok()
            } else {
                None
            };
            match again {
                Some(again) => {
                    self.finish(planned, RunReport { first_attempt: Some(first.into()), ..again })
                }
                None => self.finish(planned, first),
            }
        }
        outcome.map(|()| None)
    }

    /// An inconclusive run is put off, to be run again when it has the machine to itself.
    async fn run_together(
        &mut self,
        queue: &Queue,
        postponed: &mut Vec<(PlannedRun<'a>, RunReport)>,
    ) -> Result<(), RunError> {
        let (mut planned_runs, mut running) = (self.plan.planned_runs(), FuturesUnordered::new());
        let mut outcome = Ok(());
        loop {
            while running.len() < queue.jobs
                && outcome.is_ok()
                && !self.should_stop()
                && let Some(planned) = planned_runs.next()
            {
                let result = self.start(queue, planned);
                running.push(async move { (planned, result.await) });
            }
            let Some((planned, result)) = running.next().await else { return outcome };
            let retries = result.as_ref().is_ok_and(|result| self.runner.should_retry(result));
            match result.and_then(|result| self.report(planned, &result, "")) {
                Ok(report) if retries && !self.should_stop() => {
                    (self.on)(Update::Postponed(&report));
                    postponed.push((planned, report));
                }
                Ok(report) => self.finish(planned, report),
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
    }

    fn should_stop(&self) -> bool {
        let failed = |(_, run): &(usize, RunReport)| run.status() >= Status::UnexpectedPass;
        self.runner.interruption.reason().is_some()
            || self.plan.fail_fast && self.finished.iter().any(failed)
    }

    fn seed(&self, planned: PlannedRun<'_>) -> u64 {
        self.plan.seed.wrapping_add(u64::from(planned.round) - 1)
    }

    fn start(
        &mut self,
        queue: &Queue,
        planned: PlannedRun<'_>,
    ) -> impl Future<Output = Result<RunResult, RunError>> + use<> {
        (self.on)(Update::Started(planned.scenario.name()));
        queue.run(planned.scenario.clone(), self.seed(planned), self.plan.stress)
    }

    fn finish(&mut self, planned: PlannedRun<'_>, report: RunReport) {
        (self.on)(Update::Finished(&report));
        self.finished.push((planned.number, report));
    }

    /// Keeps the run's evidence too.
    fn report(
        &self,
        planned: PlannedRun<'_>,
        result: &RunResult,
        suffix: &str,
    ) -> Result<RunReport, RunError> {
        let Self { plan, .. } = self;
        let scenario = planned.scenario;
        let file = scenario.path().map(|path| path.display().to_string());
        let seed = self.seed(planned).to_string();
        let arguments = [file.as_deref().unwrap_or(scenario.name()), "--seed", &seed];
        Ok(RunReport {
            reproduce: with_variables(result, command(&arguments, &plan.flags, plan.stress)),
            file,
            fault_lines: scenario.fault_lines().to_vec(),
            round: planned.round,
            evidence: Some(evidence::keep(
                result,
                &plan.out,
                &format!("{}{suffix}", planned.number),
            )?),
            known_failure: self.known_failures[planned.index].expected(result.check_result.verdict),
            ..result.report()
        })
    }
}

/// The report of the run with no fault, with its evidence kept in `out`, unless it passed.
pub(crate) fn preflight_report(
    queue: &Queue,
    out: &Path,
    flags: &[String],
) -> Result<Option<RunReport>, RunError> {
    let Some(result) = queue.failed_preflight() else { return Ok(None) };
    Ok(Some(RunReport {
        reproduce: with_variables(result, command(&["core/no-fault"], flags, false)),
        evidence: Some(evidence::keep(result, out, "0")?),
        ..result.report()
    }))
}

/// The command that repeats a run. `flags` are those that chose the sink and the broker.
pub(crate) fn command(arguments: &[&str], flags: &[String], stress: bool) -> String {
    let flags = flags.iter().map(String::as_str).chain(stress.then_some("--stress"));
    shell_words::join(["onecopy", "run"].iter().chain(arguments).copied().chain(flags))
}

/// Puts the variables that the sink file read before a command, without their values. A shell then
/// refuses to run it unless those that were set are set again, and unsets the others.
pub(crate) fn with_variables(result: &RunResult, command: String) -> String {
    let variables = &result.history.setup.sink.variables;
    let names = |set| variables.iter().filter(move |(_, is_set)| **is_set == set).map(|it| it.0);
    let set = names(true).map(|name| format!("{name}=\"${{{name}?}}\" "));
    let unset = String::from_iter(names(false).map(|name| format!("-u {name} ")));
    let env = if unset.is_empty() { "" } else { "env " };
    format!("{}{env}{unset}{command}", String::from_iter(set))
}
