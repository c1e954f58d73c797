//! Faults: what they can do to a run, and when.
//!
//! Each kind of fault is one file in `kind/`. When its trigger matches a frame, that frame waits in
//! the proxy while [`Fault::inject`] acts through an [`Injection`]. A fault's end is recorded, and
//! the faults that wait for it are armed, before the sink can see that it has ended.

mod catalog;
mod codes;
mod context;
mod deferred;
mod end_rule;
mod frame;
mod group;
mod halt;
mod handshake;
mod injection;
mod kind;
mod label;
mod late_expiry;
mod members;
#[cfg(test)]
mod page;
mod reading;
mod schedule;
mod store;
mod target;
mod target_topic;
#[cfg(test)]
mod tests;
mod timeout;
mod triggers;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;

use crate::document::ValidationError;
use crate::spec::{End, ScenarioFile, Trigger};
pub(crate) use catalog::{describe_in_schema, kind_named};
pub(crate) use codes::{ErrorClass, realistic_errors};
pub(crate) use context::FaultContext;
pub(crate) use group::TIME_TO_GET_WORK;
pub(crate) use injection::Injection;
pub(crate) use label::Labeller;
pub(crate) use late_expiry::usual_expiry_delay;
pub(crate) use members::{GroupMember, Members};
pub(crate) use schedule::Schedule;
pub(crate) use store::Places;
pub(crate) use triggers::{FrameRule, Milestone, State, Triggers};

/// Why a fault could not take effect. It makes the run inconclusive.
pub(crate) type FaultError = Box<dyn std::error::Error + Send + Sync>;

/// A kind of fault, with the options that a scenario gave it.
#[async_trait]
pub(crate) trait Fault: Debug + Send + Sync {
    fn profile(&self) -> Profile;

    /// Rejects options that do not fit the rest of the scenario.
    fn validate(
        &self,
        _fault: &PlannedFault,
        _scenario: &ScenarioFile,
    ) -> Result<(), ValidationError> {
        Ok(())
    }

    /// Applies the fault, calls [`Injection::fired`], and returns when the fault is over.
    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError>;
}

/// One entry of a scenario's `faults`.
#[derive(Debug, Clone)]
pub(crate) struct PlannedFault {
    pub name: &'static str,
    pub when: Trigger,
    pub action: Arc<dyn Fault>,
    /// Absent for a fault that does not last.
    pub end: Option<End>,
}

impl std::fmt::Display for PlannedFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.when)
    }
}

/// What validation and the runner must know of a fault.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Profile {
    pub trigger_kind: TriggerKind,
    pub end_rule: EndRule,
    /// The sink has to be started again afterwards.
    pub restarts: bool,
    pub needs_second_instance: bool,
    /// What it tests, if not every sink does that.
    pub tests: Option<Feature>,
    /// It acts on a broker's process, so the run gets the cluster to itself.
    pub needs_control: bool,
    pub needs_authorizer: bool,
    pub needs_database: bool,
    /// It acts on the database server's process.
    pub needs_own_database_server: bool,
    /// It sends a request that Redpanda does not have.
    pub needs_kafka: bool,
    /// All of the run's traffic goes through Toxiproxy, from before the sink starts.
    pub needs_toxiproxy: bool,
}

impl Profile {
    pub fn needs_transactions(self) -> bool {
        matches!(self.tests, Some(Feature::TransactionalId | Feature::Transactions))
    }
}

/// Something that only some sinks do, as their run with no fault shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feature {
    /// It fetches its input from topics.
    Fetching,
    /// Its instances share the input as a consumer group.
    Group,
    /// It keeps state in its folder, and can rebuild it.
    LocalState,
    /// It writes a topic from which it may restore its state.
    Changelog,
    /// It copies records one by one, and does not care which partition they come from.
    AnyPartitions,
    /// Its records have ids, so that some of its input can be taken away.
    InputIds,
    /// It has a transactional id that another producer can take.
    TransactionalId,
    /// It writes its output in transactions.
    Transactions,
}

/// Which triggers a fault can have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum TriggerKind {
    #[default]
    Anything,
    /// Any but `start`.
    Sink,
    /// A request or its reply.
    Frame,
    Request,
    Reply,
}

/// Whether a fault has an `until` or a `for`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum EndRule {
    #[default]
    Never,
    Optional,
    Always,
}
