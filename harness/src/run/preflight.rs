//! What is found out about a sink before its first scenario: whether it works at all, whether its
//! names are fixed, how fast it is, and what a job writes when nothing goes wrong.

mod advice;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::Arc;

use tokio::sync::{OnceCell, Semaphore};

use super::behaviour::Behaviour;
use super::pace::Pace;
use super::store::StoreProfile;
use super::{Run, RunError, RunResult, Runner};
use crate::broker::{BrokerError, Pool};
use crate::check::{Kind, Verdict};
use crate::history::{Api, History, Request};
use crate::report::Update;
use crate::scenario::Scenario;
use crate::sink::{JobOutput, SinkSpec};

const MOST_NAMES_SHOWN: usize = 4;

/// A sink that a runner has been asked to test.
pub(super) struct SinkEntry {
    sink: SinkSpec,
    /// Brokers with the sink's own settings.
    pub pool: Arc<Pool>,
    acquaintance: OnceCell<Arc<Preflight>>,
}

/// What all runs of one sink have in common.
#[derive(Clone)]
pub(crate) struct SinkProfile {
    pub pool: Arc<Pool>,
    /// Each run gets a broker that no other has used.
    pub own_broker: bool,
    /// What a job wrote in its clean run.
    pub clean: Option<Arc<JobOutput>>,
    pub pace: Option<Pace>,
    pub stores: StoreProfile,
    pub(super) behaviour: Behaviour,
    pub is_preflight: bool,
}

impl SinkProfile {
    pub fn new(pool: Arc<Pool>) -> Self {
        let (behaviour, stores) = Default::default();
        Self {
            pool,
            own_broker: false,
            clean: None,
            pace: None,
            behaviour,
            stores,
            is_preflight: false,
        }
    }
}

pub(crate) struct Preflight {
    /// The first run with no fault that did not pass, or else the last. The reference sink needs none.
    pub fault_free: Option<RunResult>,
    /// Why the sink cannot be tested at all.
    pub preflight_error: Option<String>,
    /// The fixed names that it was seen to use.
    fixed: Option<String>,
    pub(super) sink_profile: SinkProfile,
    pub(super) broker_permits: Semaphore,
}

impl Preflight {
    /// Says what the user could do to make the runs faster.
    pub fn report_fixed_names(&self, on: &mut (dyn FnMut(Update<'_>) + Send)) {
        if let Some(names) = self.fixed.as_ref().filter(|_| self.preflight_error.is_none()) {
            on(Update::Note(&format!(
                "the sink has fixed names ({names}), so each run gets a broker to itself; \
                 with names made from ONECOPY_ID the runs could share one"
            )));
        }
    }
}

impl Runner {
    pub(crate) async fn preflight(&self, sink: &SinkSpec) -> Result<Arc<Preflight>, RunError> {
        let entry = self.entry(sink);
        let run_preflight = async || Box::pin(self.run_preflight(&entry)).await.map(Arc::new);
        entry.acquaintance.get_or_try_init(run_preflight).await.cloned()
    }

    fn entry(&self, sink: &SinkSpec) -> Arc<SinkEntry> {
        let mut sinks = self.sinks.lock();
        let known = sinks.iter().find(|entry| entry.sink.is(sink)).cloned();
        known.unwrap_or_else(|| {
            let settings = &sink.broker_settings;
            let pool = if settings.is_empty() {
                self.pool.clone()
            } else {
                self.pool.fork(settings).into()
            };
            let entry =
                Arc::new(SinkEntry { sink: sink.clone(), pool, acquaintance: OnceCell::new() });
            sinks.push(entry.clone());
            entry
        })
    }

    async fn run_preflight(&self, entry: &SinkEntry) -> Result<Preflight, RunError> {
        let sink = &entry.sink;
        if sink.topics.fixed && self.pool.is_external() {
            let refusal = "the sink's topics are fixed, so each run needs a broker to itself; drop --bootstrap";
            return Err(BrokerError::Usage(refusal.to_owned()).into());
        }
        let mut sink_profile = SinkProfile {
            own_broker: sink.topics.fixed,
            is_preflight: true,
            stores: StoreProfile::survey(self, sink).await?,
            ..SinkProfile::new(entry.pool.clone())
        };
        let (mut fault_free, mut preflight_error, mut fixed) = (None, None, None);
        if !sink.info.reference {
            let mut first =
                self.run_fault_free(sink, &sink_profile, Scenario::fault_free()).await?;
            let mut foreign = foreign_names(&first.history);
            preflight_error = preflight_error_of(&first);
            sink_profile.pace = Some(Pace::of(&first.history));
            sink_profile.stores.measure(sink, &first.history);
            sink_profile.behaviour = Behaviour::of(&first.history);
            let has_clean_run = sink.job.as_ref().is_some_and(|job| job.needs_clean_run());
            sink_profile.clean = first.job_output.take().filter(|_| has_clean_run).map(Arc::new);
            // Only a second start shows whether a name is fixed, or made up anew each time.
            let may_be_random = !foreign.is_empty() && !sink.topics.fixed;
            if preflight_error.is_none() && (has_clean_run || may_be_random) {
                // In other batches, since scenarios have theirs.
                let mut again = Scenario::fault_free();
                again.file.workload.batches += 2;
                let own_broker = sink_profile.own_broker || may_be_random;
                let second = self
                    .run_fault_free(
                        sink,
                        &SinkProfile { own_broker, ..sink_profile.clone() },
                        again,
                    )
                    .await?;
                foreign = &foreign & &foreign_names(&second.history);
                preflight_error = preflight_error_of(&second);
                if first.check_result.verdict == Verdict::Pass {
                    first = second;
                }
            }
            if preflight_error.is_none() {
                advice::add_remarks(&mut first);
            }
            sink_profile.own_broker |= !foreign.is_empty();
            if preflight_error.is_none() {
                self.try_malformed_records(sink, &mut sink_profile).await?;
            }
            let shown = Vec::from_iter(foreign.into_iter().take(MOST_NAMES_SHOWN));
            (fault_free, fixed) = (Some(first), (!shown.is_empty()).then(|| shown.join(", ")));
        }
        sink_profile.is_preflight = false;
        let broker_permits = match (sink.port, sink_profile.own_broker) {
            (Some(_), _) => 1,
            (None, true) => self.pool.max_clusters(),
            (None, false) => Semaphore::MAX_PERMITS,
        };
        Ok(Preflight {
            fault_free,
            preflight_error,
            fixed,
            sink_profile,
            broker_permits: Semaphore::new(broker_permits),
        })
    }

    /// An output that the sink has not written to may be for dead letters.
    async fn try_malformed_records(
        &self,
        sink: &SinkSpec,
        profile: &mut SinkProfile,
    ) -> Result<(), RunError> {
        let unwritten = &profile.behaviour.unwritten_outputs;
        if unwritten.is_empty() || sink.topics.outputs().len() == 1 || sink.job.is_some() {
            return Ok(());
        }
        let mut scenario = Scenario::fault_free();
        scenario.file.workload.malformed = Some(true);
        // A sink may retry each malformed record for seconds.
        scenario.file.workload.batches = 1;
        scenario.file.workload.max_commits = NonZero::new(10);
        let finished = self.run_fault_free(sink, profile, scenario).await?;
        let behaviour = Behaviour::of(&finished.history);
        if preflight_error_of(&finished).is_none()
            && behaviour.unwritten_outputs.len() < unwritten.len()
        {
            // This run was too small to show how much a commit can cover.
            let most_in_a_commit = profile.behaviour.most_in_a_commit;
            profile.behaviour =
                Behaviour { refuses_malformed: true, most_in_a_commit, ..behaviour };
        }
        Ok(())
    }

    async fn run_fault_free(
        &self,
        sink: &SinkSpec,
        sink_profile: &SinkProfile,
        scenario: Scenario,
    ) -> Result<RunResult, RunError> {
        let run = Run { scenario, sink: sink.clone(), seed: 0, stress: false };
        let finished = self.run_with(&run, sink_profile).await?;
        if !self.should_retry(&finished) {
            return Ok(finished);
        }
        let is_named = !self.pool.is_external() && !foreign_names(&finished.history).is_empty();
        self.run_with(
            &run,
            &SinkProfile {
                own_broker: sink_profile.own_broker || is_named,
                ..sink_profile.clone()
            },
        )
        .await
    }
}

/// The topics, groups and transactional ids that the sink used and that are not the run's, in words.
/// Two runs that share one would fence each other.
fn foreign_names(history: &History) -> BTreeSet<String> {
    let names = history.requests().flat_map(|(_, request)| names_in(request));
    let foreign = names.filter(|(_, name)| !name.contains(history.setup.topics.run_id()));
    let foreign = BTreeSet::from_iter(foreign).into_iter();
    foreign.map(|(noun, name)| format!("the {noun} `{name:.200}`")).collect()
}

fn names_in(request: &Request) -> impl Iterator<Item = (&'static str, &String)> {
    let acts = !matches!(request.api, Api::FindCoordinator | Api::OffsetFetch);
    let id = request.transactional_id.iter().map(|id| ("transactional id", id));
    let group = request.group.iter().map(|group| ("group", group));
    let topics = request.writes.iter().map(|write| ("topic", &write.topic));
    id.chain(group).chain(topics).filter(move |_| acts)
}

/// Why a fault-free run shows that the sink cannot be tested at all, with its last output.
fn preflight_error_of(fault_free: &RunResult) -> Option<String> {
    let check_result = &fault_free.check_result;
    let bars = |kind| kind == Kind::Stuck;
    let barring = check_result.violations.iter().find(|violation| bars(violation.kind));
    let why = match check_result.verdict {
        Verdict::Inconclusive => check_result.reasons.first()?,
        _ => &barring?.message,
    };
    Some(format!(
        "The sink does not get through a run with no fault: {}.{}{}",
        why.trim_end_matches('.'),
        fault_free.output_tail,
        advice::paragraphs(fault_free),
    ))
}
