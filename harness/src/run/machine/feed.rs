//! Feeds the workload, a batch at a time, until the faults are over.

use std::time::Duration;

use super::{Command, Completeness, FaultTiming, Machine, SourceKind, Step};
use crate::fault::State;
use crate::history::{Batch, BatchId, Elapsed, Phase};
use crate::spec::{End, EndWord};

/// The pause after some output that is taken for the end of a batch, where nothing else tells.
pub(super) const PAUSE: Duration = Duration::from_millis(300);
const DRIVEN_IDLE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Feeding {
    /// How many batches were fed, and how many of those were found committed.
    fed: usize,
    committed: usize,
    pub fed_at: Elapsed,
    /// How many times the output had grown when the last batch was fed.
    pub growths_when_fed: u32,
    /// The last batch that a job seems to be through, where its offsets do not show that.
    through: BatchId,
    idle_closes: usize,
}

impl Machine {
    pub(super) fn drive(&mut self, now: Elapsed, faults: &[State]) -> Vec<Command> {
        let awaits_peers = self.status.faults_in_force.is_empty() && self.peers.are_forming(now);
        if !awaits_peers && let Some(batch) = self.next_committed(now) {
            return vec![Command::ReachCommitted(batch)];
        }
        let is_changing = awaits_peers || faults.contains(&State::Changing);
        let is_last = self.feeding.fed + 1 >= self.plan.batches.len();
        if self.step == Step::Starting && !is_changing {
            self.step = Step::Feeding;
            // The first batch goes first, since the broker may have to compact it.
            let is_topic = self.plan.source == SourceKind::Topics && !self.plan.feeds_a_table;
            let first = is_topic.then(|| self.feed(now));
            return first.into_iter().chain(self.start()).collect();
        } else if !is_changing && self.is_ready_for_more(now, is_last) {
            if !is_last {
                return vec![self.feed(now)];
            } else if self.faults_are_over(now, faults) {
                return self.clear_faults();
            }
        }
        // A sink that is held up here gets another chance once the faults are cleared.
        if self.stall(now).is_some() {
            return self.clear_faults();
        }
        Vec::from_iter(self.close_idle_connections(now, faults))
    }

    fn start(&self) -> Vec<Command> {
        vec![Command::Start; self.plan.instances as usize]
    }

    fn clear_faults(&mut self) -> Vec<Command> {
        let start = if self.step == Step::Starting { self.start() } else { vec![] };
        self.step = Step::Closing;
        [Command::Enter(Phase::Heal), Command::ClearFaults].into_iter().chain(start).collect()
    }

    /// Feeds what is left, and the closing batch.
    pub(super) fn close(&mut self, now: Elapsed) -> Vec<Command> {
        let feed = self.feed(now);
        if self.feeding.fed == self.plan.batches.len() {
            self.step = Step::Draining;
        }
        vec![feed]
    }

    fn feed(&mut self, now: Elapsed) -> Command {
        let feeding = &mut self.feeding;
        (feeding.fed_at, feeding.growths_when_fed) = (now, self.status.growths);
        feeding.fed += 1;
        Command::Feed(self.plan.batches[feeding.fed - 1])
    }

    fn next_committed(&mut self, now: Elapsed) -> Option<BatchId> {
        let last = *self.plan.batches[..self.feeding.fed].last()?;
        if self.plan.completeness != Completeness::ByIds {
            // A batch may give no output at all, as when no window closes.
            let wrote = self.status.growths > self.feeding.growths_when_fed;
            let is_last = self.feeding.fed + 1 >= self.plan.batches.len();
            // Under a fault, silence shows nothing.
            let may_be_through =
                wrote || self.is_output_unseen() || self.status.faults_in_force.is_empty();
            let longest = if wrote { PAUSE } else { self.longest_idle(is_last) };
            if may_be_through && self.idle_for(now) >= longest {
                self.feeding.through = last.id;
            }
        }
        let next = *self.plan.batches[..self.feeding.fed].get(self.feeding.committed)?;
        self.is_committed(&next).then(|| {
            self.feeding.committed += 1;
            next.id
        })
    }

    /// A driven sink's word steers the run; whether it was true is for the checks to say.
    pub(super) fn is_committed(&self, batch: &Batch) -> bool {
        let (status, position) = (&self.status, &self.status.position);
        match (self.plan.source, self.plan.completeness) {
            (SourceKind::External, _) => true,
            (SourceKind::Driven, _) => {
                status.answered_to > batch.ids.last.0 || status.aborted_batches.contains(&batch.id)
            }
            _ if batch.aborted || status.deleted_batches.contains(&batch.id) => true,
            (_, Completeness::ByIds) => status.visible_batches.contains(&batch.id),
            _ if position.commits_offsets() && position.passed < batch.id => false,
            // A held request keeps the sink from being idle, and nothing else shows its output.
            _ if position.commits_offsets()
                && self.is_output_unseen()
                && !status.faults_in_force.is_empty() =>
            {
                true
            }
            // Offsets outside a transaction may be committed before the output is written.
            _ => position.commits_with_output || batch.id <= self.feeding.through,
        }
    }

    /// For how long the sink has had all its input and shown no work.
    fn idle_for(&self, now: Elapsed) -> Duration {
        let has_all = match self.plan.source {
            SourceKind::Topics => self.has_fetched_all(),
            _ => self.status.is_up(),
        };
        let is_idle = has_all && self.is_settled();
        if is_idle { now.since(self.status.last.activity) } else { Duration::ZERO }
    }

    /// To measure a slow sink's interval, the closing batch has to follow a commit.
    fn longest_idle(&self, is_last: bool) -> Duration {
        let limits = &self.plan.limits;
        let is_passed = self.status.position.is_consumed();
        if is_last && limits.is_measuring && !is_passed { limits.slowest } else { limits.idle }
    }

    /// A sink that has dropped a batch shows that only when it is given the next.
    fn is_ready_for_more(&self, now: Elapsed, is_last: bool) -> bool {
        let Some(last) = self.plan.batches[..self.feeding.fed].last() else { return true };
        let mut longest = self.longest_idle(is_last);
        // The sink may be in a rebalance, or its output slow to show, and then the next batch would
        // get through before the fault. A sink that does need more input keeps half its deadline.
        if self.plan.faults.iter().any(|fault| fault.awaited_commit == Some(last.id)) {
            longest = longest.max(self.deadline() / 2);
        }
        self.is_committed(last)
            || self.plan.source == SourceKind::Topics
                && self.status.faults_in_force.is_empty()
                && self.idle_for(now) >= longest
    }

    fn faults_are_over(&self, now: Elapsed, faults: &[State]) -> bool {
        let awaits_sink = |(state, fault): (&State, &FaultTiming)| match state {
            State::Active => fault.end != Some(End::Word(EndWord::Healing)),
            other => *other != State::Cleared,
        };
        // What a trigger waits for cannot come once the sink has nothing left to do.
        let limits = &self.plan.limits;
        let position = &self.status.position;
        let mut fed = self.plan.batches[..self.feeding.fed].iter();
        let may_commit = position.uses_group
            || position.commits_offsets()
            || fed.next_back().is_some_and(|last| !self.is_committed(last));
        let longest = match self.plan.source {
            SourceKind::Topics if may_commit && !position.is_consumed() => limits.slowest_commit,
            SourceKind::Topics => limits.quiet,
            _ => DRIVEN_IDLE,
        };
        !self.a_fault_will_end()
            && (self.idle_for(now) >= longest
                || !faults.iter().zip(&self.plan.faults).any(awaits_sink))
    }

    /// Only for a scenario that asks for it, and once for each fault that has ended.
    pub(super) fn close_idle_connections(
        &mut self,
        now: Elapsed,
        faults: &[State],
    ) -> Option<Command> {
        let (status, limit) = (&self.status, self.plan.limits.idle_timeout?);
        let is_silent = status.is_in_transaction()
            && !status.has_requests_in_flight()
            && status.faults_in_force.is_empty()
            && now.since(status.last.transaction.max(status.last.progress)) >= limit;
        let ended = faults.iter().filter(|state| **state == State::Cleared).count();
        (is_silent && self.feeding.idle_closes < ended).then(|| {
            self.feeding.idle_closes += 1;
            Command::CloseIdleConnections
        })
    }
}
