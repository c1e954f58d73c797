//! The life cycle of a run, as a pure state machine: events go in, and commands come out.
//!
//! It feeds the workload while the faults fire, clears them, feeds the closing batch, and waits
//! until the sink has [drained](drain). It records how that wait ended, and `check` judges it.

mod drain;
mod feed;
#[cfg(test)]
mod group_tests;
mod leftovers;
mod peers;
mod rounds;
#[cfg(test)]
mod script;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::time::Duration;

use super::limits::Limits;
use super::status::SinkStatus;
use crate::fault::{PlannedFault, State};
use crate::history::{Batch, BatchId, Elapsed, Ending, Event, InstanceId, Phase, Topics};
use crate::spec::{End, TriggerEvent};
pub(super) use leftovers::Leftover;

/// A sink may be in its longest backoff when a fault ends.
const BACKOFF_ALLOWANCE: Duration = Duration::from_secs(10);
/// A batch that comes late in a stall may be just what the sink waits for.
const NEW_BATCH_ALLOWANCE: Duration = Duration::from_secs(5);
const CRASH_LOOP_FAILURES: u32 = 6;
/// A sink that fails this often before its first request does not start at all.
const FALSE_STARTS: u32 = 3;
/// Any output of a job counts as progress, but only for this many deadlines.
const DEADLINES_OF_OUTPUT: u32 = 3;

/// What a run is to do.
#[derive(Debug, Clone)]
pub(super) struct Plan {
    pub source: SourceKind,
    pub completeness: Completeness,
    /// Whether the input is a table, which is fed once the sink reads it.
    pub feeds_a_table: bool,
    /// Whether output may appear that only a comparison can see.
    pub may_be_verified: bool,
    pub topics: Topics,
    /// The inputs for which the sink is known to commit offsets.
    pub committed_topics: HashSet<String>,
    /// The closing batch is the last.
    pub batches: Vec<Batch>,
    pub faults: Vec<FaultTiming>,
    /// How many instances start together.
    pub instances: u32,
    /// Whether an instance writes all its output with one transactional id.
    pub has_one_transactional_id: bool,
    /// Whether a dead instance's session and transaction are waited out.
    pub real_time: bool,
    /// Whether an instance that fails is started again.
    pub restarts_on_failure: bool,
    /// Whether a sink that has not shown that it is done is started once more.
    pub restarts_at_end: bool,
    /// The scenario wants the sink to fail.
    pub expects_failure: bool,
    /// How often the broker looks for expired transactions.
    pub expiry_scan: Duration,
    pub limits: Limits,
}

/// What starts a fault and what ends it, as far as feeding has to wait for either.
#[derive(Debug, Clone)]
pub(super) struct FaultTiming {
    /// The batch whose commit triggers it.
    pub awaited_commit: Option<BatchId>,
    pub end: Option<End>,
}

impl FaultTiming {
    pub fn of(fault: &PlannedFault) -> Self {
        let awaited_commit = match fault.when.on {
            TriggerEvent::Committed(batch) => Some(batch),
            _ => None,
        };
        Self { awaited_commit, end: fault.end.clone() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SourceKind {
    /// The sink reads input topics.
    Topics,
    /// It is sent its batches, and acknowledges them.
    Driven,
    /// A lab's producer has its own records, and is done when the machine starts.
    External,
}

/// How to tell that no output is missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Completeness {
    ByIds,
    /// By a [`Command::Compare`].
    ByComparison,
    /// Not at all: this run is what others are compared with.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Command {
    Enter(Phase),
    /// Let the faults with `when: start` fire.
    ReachStart,
    /// Start one instance.
    Start,
    Feed(Batch),
    /// Tell the faults that this batch is committed.
    ReachCommitted(BatchId),
    CloseIdleConnections,
    ClearFaults,
    /// Compare a job's output, and record the result.
    Compare,
    /// Stop the sink within this time, and bring the facts about the broker up to date.
    Stop(Duration),
    Restart(BTreeSet<InstanceId>),
    Expire(Leftover),
    /// Record why the scenario does not apply to this sink.
    Skip(String),
    /// Record how the wait ended, and when the sink had last made progress.
    End(Ending, Elapsed),
    Finish,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Starting,
    Feeding,
    Closing,
    Draining,
    Stopped,
    /// The sink is down for good, since then, and the broker has yet to expire its transactions.
    Expiring(Elapsed),
    Finished,
}

pub(super) struct Machine {
    plan: Plan,
    status: SinkStatus,
    step: Step,
    /// Decided, and not yet given out.
    queue: VecDeque<Command>,
    feeding: feed::Feeding,
    draining: drain::Draining,
    leftovers: leftovers::Leftovers,
    peers: peers::Peers,
}

impl Machine {
    pub fn new(plan: Plan) -> Self {
        let (step, first) = match plan.source {
            SourceKind::External => (Step::Draining, vec![]),
            _ => (Step::Starting, vec![Command::Enter(Phase::Drive), Command::ReachStart]),
        };
        Self {
            status: SinkStatus::new(plan.topics.clone(), plan.committed_topics.clone()),
            plan,
            step,
            queue: first.into(),
            feeding: Default::default(),
            draining: Default::default(),
            leftovers: Default::default(),
            peers: Default::default(),
        }
    }

    pub fn observe(&mut self, event: &Event) {
        self.status.observe(event);
        self.peers.observe(event, &self.plan.topics, self.plan.has_one_transactional_id);
        if !self.plan.real_time {
            self.leftovers.observe(event);
        }
    }

    /// What to do now, if anything. The caller carries it out, and passes on the events that follow
    /// from it, before it asks again.
    pub fn next(&mut self, now: Elapsed, faults: &[State]) -> Option<Command> {
        if self.queue.is_empty() {
            let commands = self.decide(now, faults);
            self.queue.extend(commands);
        }
        self.queue.pop_front()
    }

    fn decide(&mut self, now: Elapsed, faults: &[State]) -> Vec<Command> {
        if matches!(self.step, Step::Feeding | Step::Closing | Step::Draining) {
            let is_fault_in_force = !self.status.faults_in_force.is_empty();
            if let Some(reason) = self.peers.take_clash() {
                return vec![Command::Skip(reason)];
            } else if let Some(leftover) = self.leftovers.next(now, is_fault_in_force) {
                return vec![Command::Expire(leftover)];
            }
        }
        match self.step {
            Step::Finished => vec![Command::Finish],
            _ if self.status.is_over => {
                self.step = Step::Finished;
                vec![Command::ClearFaults, Command::Stop(self.plan.limits.short_shutdown)]
            }
            Step::Starting | Step::Feeding => self.drive(now, faults),
            Step::Closing => self.close(now),
            Step::Draining => self.drain(now, faults),
            Step::Stopped => self.after_stop(now),
            Step::Expiring(since) => self.await_expiry(now, since),
        }
    }

    /// How long a correct sink may go without progress. It may have to start, wait out a dead
    /// instance's session and transaction, come out of a backoff, and wait for its own timer.
    fn deadline(&self) -> Duration {
        let (limits, status) = (&self.plan.limits, &self.status);
        limits.startup
            + status.longest_session
            + status.longest_transaction.max(limits.timeouts.transaction)
            + self.plan.expiry_scan
            + BACKOFF_ALLOWANCE
            + if status.position.has_fetched { limits.slowest } else { Duration::ZERO }
    }

    fn progress(&self) -> Elapsed {
        self.status.last.progress.max(self.draining.last_drained)
    }

    fn a_fault_will_end(&self) -> bool {
        let end = |fault: &usize| self.plan.faults.get(*fault)?.end.as_ref();
        self.status.faults_in_force.iter().filter_map(end).any(End::is_certain)
    }

    /// Why it is no use waiting for the sink any longer, if it is not.
    fn stall(&self, now: Elapsed) -> Option<Ending> {
        let (status, deadline) = (&self.status, self.deadline());
        let waited = now.since(self.progress());
        let is_looping = if status.has_connected {
            status.failures >= CRASH_LOOP_FAILURES && waited >= BACKOFF_ALLOWANCE
        } else {
            status.failures >= FALSE_STARTS
        };
        if self.a_fault_will_end() {
            None
        } else if !self.plan.restarts_on_failure && status.newest_has_failed() {
            Some(Ending::SinkFailed)
        } else if is_looping {
            Some(Ending::CrashLoop(status.failures))
        } else if now.since(self.feeding.fed_at) < NEW_BATCH_ALLOWANCE {
            None
        } else if waited.min(now.since(status.last.start)) >= deadline
            // Each restart gets the whole deadline, but a sink cannot restart its way out of it.
            || waited >= deadline * DEADLINES_OF_OUTPUT
        {
            Some(Ending::Deadline)
        } else if self.plan.completeness != Completeness::ByIds
            && now.since(status.last.input) >= deadline * DEADLINES_OF_OUTPUT
        {
            Some(Ending::NeverIdle)
        } else {
            None
        }
    }

    /// Whether nothing is in flight, and no transaction is open that will end without a restart.
    fn is_settled(&self) -> bool {
        let status = &self.status;
        let is_open = if self.may_restart() {
            status.has_transactions_under_way()
        } else {
            status.has_open_transactions()
        };
        !is_open && !status.has_requests_in_flight()
    }

    fn may_restart(&self) -> bool {
        self.plan.restarts_at_end && !self.draining.has_restarted
    }

    fn is_output_unseen(&self) -> bool {
        self.plan.may_be_verified && self.status.growths == 0
    }

    /// Whether the sink has fetched all that was fed. One whose fetches the proxy cannot read, as in
    /// a share group, has to show it by writing.
    fn has_fetched_all(&self) -> bool {
        let status = &self.status;
        let position = &status.position;
        status.is_up()
            && if position.has_fetched { position.is_fetched() } else { status.growths > 0 }
    }
}
