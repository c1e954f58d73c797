//! Runs of a sink whose input or output is not a topic.

mod gaps;
mod output;
mod table;

use std::collections::HashSet;
use std::sync::Arc;

use super::prepare::new_prefix;
use super::{Run, RunError, Runner};
use crate::fault::{FaultError, Places, PlannedFault, Profile};
use crate::history::{Api, BatchId, EventKind, History, Mode, Store};
use crate::postgres::{Database, RowReader, RowWriter};
use crate::scenario::Scenario;
use crate::sink::SinkSpec;
use crate::spec::WhenFile;
pub(super) use output::{StoreReader, follow};
pub(super) use table::InputTable;

/// What is found out about a sink's stores before its first scenario.
#[derive(Debug, Clone, Default)]
pub(crate) struct StoreProfile {
    /// Its tables cannot show a null or an empty field.
    lacks_nulls: bool,
    shares_server: bool,
    /// The rest is known once the run with no fault is over.
    is_measured: bool,
    /// It wrote to no topic, and `verify` found its output.
    is_verified: bool,
    /// Its statements show when it reads its input table.
    shows_reading: bool,
    /// What it sends to the database for a batch.
    requests: HashSet<Api>,
    /// A trigger for the gap after each commit of a batch.
    gaps: Vec<WhenFile>,
}

impl StoreProfile {
    /// Tries the sink file's statements on a database of their own.
    pub(super) async fn survey(runner: &Runner, sink: &SinkSpec) -> Result<Self, RunError> {
        let Some(postgres) = &sink.postgres else { return Ok(Self::default()) };
        let survey = async {
            let shares_server = !runner.postgres.prepare().await?;
            let database = Arc::new(runner.postgres.reserve(&new_prefix()).await?);
            let has_nulls = async {
                database.create(postgres.schema.as_ref()).await?;
                let mut has_nulls = true;
                if let Some(query) = postgres.output.clone() {
                    has_nulls &= RowReader::new(database.clone(), query).shows_nulls().await?;
                }
                if let Some(statement) = postgres.input.clone() {
                    has_nulls &= RowWriter::new(database.clone(), statement).takes_nulls().await;
                }
                Ok(has_nulls)
            };
            let has_nulls = has_nulls.await;
            database.remove().await.and(has_nulls).map(|has_nulls| (shares_server, !has_nulls))
        };
        let (shares_server, lacks_nulls) =
            survey.await.map_err(|error| RunError::Preflight(error.to_string()))?;
        Ok(Self { shares_server, lacks_nulls, ..Self::default() })
    }

    pub(super) fn measure(&mut self, sink: &SinkSpec, fault_free: &History) {
        let is_empty = fault_free.output().all(|log| log.spans.is_empty());
        self.is_verified = self.may_be_verified(sink) && is_empty;
        self.is_measured = true;
        let statements = || fault_free.requests().filter_map(|(_, it)| it.sql.as_deref());
        self.shows_reading = statements().any(|sql| sql.reads_input);
        let later = fault_free.events.iter().skip_while(|it| !feeds_second_batch(&it.kind));
        for event in later {
            if let EventKind::Request(request) = &event.kind
                && let Some(sql) = &request.sql
            {
                self.requests.insert(request.api);
                self.requests.extend(sql.begins.then_some(Api::SqlBegin));
                self.requests.extend(sql.writes.then_some(Api::SqlWrite));
            }
        }
        self.gaps = gaps::of(fault_free, places(sink, self.output(sink)));
    }

    /// Whether `verify` may be all that sees the sink's output.
    pub(super) fn may_be_verified(&self, sink: &SinkSpec) -> bool {
        let is_only_verified = sink.job.as_ref().is_some_and(|job| job.is_only_verified());
        self.is_verified
            || !self.is_measured && is_only_verified && sink.info.output == Store::Topic
    }

    fn output(&self, sink: &SinkSpec) -> Store {
        if self.is_verified { Store::Verified } else { sink.info.output }
    }

    pub(super) fn awaits_reading(&self) -> bool {
        self.shows_reading || !self.is_measured
    }

    /// The runs that stand for this one: one for each gap, if its scenario asks for that.
    pub(super) fn runs(&self, run: &Run) -> Vec<Run> {
        let mut run = run.clone();
        run.sink.info.output = self.output(&run.sink);
        run.scenario.file.workload.nulls &= !self.lacks_nulls;
        gaps::runs(run, &self.gaps)
    }

    /// The event that says why the scenario is not run, if it is not.
    pub(super) fn why_not(&self, scenario: &Scenario, sink: &SinkSpec) -> Option<EventKind> {
        if let Some(reason) = self.not_applicable(scenario, sink) {
            return Some(EventKind::NotApplicable { reason: reason.to_owned() });
        }
        let crashes = |fault: &PlannedFault| fault.action.profile().needs_own_database_server;
        let reason = "it crashes PostgreSQL, which needs the server programs on this machine";
        (self.shares_server && scenario.faults.iter().any(crashes))
            .then(|| EventKind::Skipped { reason: reason.to_owned() })
    }

    fn not_applicable(&self, scenario: &Scenario, sink: &SinkSpec) -> Option<&'static str> {
        let any = |needs: fn(Profile) -> bool| {
            scenario.faults.iter().any(|fault| needs(fault.action.profile()))
        };
        let named = || scenario.faults.iter().filter_map(|it| Some((it, it.when.pattern()?.api)));
        let is_sql = |api| matches!(api, Api::SqlBegin | Api::SqlWrite | Api::SqlCommit);
        let Places { input, output } = places(sink, self.output(sink));
        let is_unproxied = matches!(output, Store::Command | Store::Verified);
        let acts_on_topics = |name| TOPIC_FAULTS.contains(&name);
        Some(if !scenario.file.workload.late.is_empty() && input != Store::Postgres {
            "it is for sinks whose input is a table"
        } else if sink.postgres.is_none()
            && (any(|it| it.needs_database) || named().any(|(_, api)| is_sql(api)))
        {
            "it is for sinks that use PostgreSQL"
        } else if named().any(|(_, api)| is_sql(api) && !self.requests.contains(&api)) {
            "the sink writes nothing to PostgreSQL for a batch"
        } else if sink.info.mode == Mode::Driven && gaps::asked_by(scenario).is_some() {
            "it is for pipelines"
        } else if self.gaps.is_empty() && gaps::asked_by(scenario).is_some() {
            "the sink commits no transaction in Kafka or PostgreSQL for a batch"
        } else if output == Store::Topic {
            return None;
        } else if any(|it| it.needs_transactions())
            || scenario.file.sink.guarantees.atomic == Some(true)
            || named().any(|(_, api)| TRANSACTION_REQUESTS.contains(&api))
        {
            "it needs Kafka's transactions, and the sink's output is not in Kafka"
        } else if scenario.faults.iter().any(|fault| acts_on_topics(fault.name)) {
            "it acts on the output topic, and the sink's output is not in Kafka"
        } else if is_unproxied
            && named().any(|(fault, api)| {
                fault.name == "error" && matches!(api, Api::Produce | Api::EndTxn)
            })
        {
            "it refuses a write, and onecopy has no proxy in front of this sink's store"
        } else {
            return None;
        })
    }
}

const TRANSACTION_REQUESTS: [Api; 3] =
    [Api::InitProducerId, Api::AddPartitionsToTxn, Api::AddOffsetsToTxn];
const TOPIC_FAULTS: [&str; 5] =
    ["metadata", "missing_topic", "limit_message_size", "revoke_permission", "open_transaction"];

/// The first batch also has what a sink does as it starts.
fn feeds_second_batch(kind: &EventKind) -> bool {
    matches!(kind, EventKind::Fed { batch: BatchId(2), .. })
}

pub(super) fn places(sink: &SinkSpec, output: Store) -> Places {
    let is_read_from_database =
        output != Store::Topic && sink.postgres.is_some() && sink.info.input == Store::Topic;
    Places {
        input: sink.info.input,
        output: if is_read_from_database { Store::Postgres } else { output },
    }
}

/// A place for the run's database, if the sink has one.
pub(super) async fn reserve_database(
    runner: &Runner,
    sink: &SinkSpec,
    name: &str,
) -> Result<Option<Arc<Database>>, FaultError> {
    Ok(match sink.postgres {
        Some(_) => Some(runner.postgres.reserve(name).await?.into()),
        None => None,
    })
}
