//! Lets a run go on with more batches and faults, where it would have healed and closed.

use super::{Command, FaultTiming, Machine, Step};
use crate::fault::State;
use crate::history::{Batch, Elapsed, Phase};
use crate::scenario::Scenario;

impl Machine {
    /// Whether the faults have not yet been cleared for the closing batch.
    pub fn is_driving(&self) -> bool {
        matches!(self.step, Step::Starting | Step::Feeding)
    }

    /// Whether all but the closing batch is committed, and no fault has anything left to do.
    pub fn is_round_over(&self, faults: &[State]) -> bool {
        let position = &self.status.position;
        let offsets_may_come = position.commits_offsets() && !position.is_consumed();
        let is_over = |state: &State| match state {
            State::Cleared => true,
            State::Waiting | State::Armed => !offsets_may_come,
            State::Changing | State::Active => false,
        };
        self.step == Step::Feeding
            && self.queue.is_empty()
            && self.plan.batches.iter().rev().skip(1).all(|batch| self.is_committed(batch))
            && faults.iter().all(is_over)
    }

    /// Replaces the plan's batches and faults. The last batch is the closing one.
    pub fn replan(&mut self, now: Elapsed, batches: &[Batch], scenario: &Scenario) {
        self.plan.batches = batches.to_vec();
        self.plan.faults = scenario.faults.iter().map(FaultTiming::of).collect();
        // The time in which the sink had nothing to do is no stall.
        self.draining.last_drained = now;
    }

    /// Clears the faults, and feeds all of these batches that are left.
    pub fn end_rounds(&mut self, batches: &[Batch]) {
        self.plan.batches = batches.to_vec();
        if self.step == Step::Feeding {
            self.step = Step::Closing;
            self.queue.extend([Command::Enter(Phase::Heal), Command::ClearFaults]);
        }
    }
}
