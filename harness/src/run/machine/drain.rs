//! Waits until the broker shows that the sink is done.
//!
//! A sink has drained when its committed offsets are at the end of its input, its transactions in
//! the output have ended, and none of its requests is in flight. If it stops without that, it is
//! started once more, as in production. onecopy never aborts its transactions.

use std::time::Duration;

use super::feed::PAUSE;
use super::{Command, Completeness, Machine, SourceKind, Step};
use crate::fault::State;
use crate::history::{Elapsed, Ending, Phase, Signal};

/// A complete output that grows this often, and does not stop, is a runaway.
const RUNAWAY_GROWTHS: u32 = 5;
/// For an output whose growth cannot be seen.
const COMPARE_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Draining {
    pub has_restarted: bool,
    /// The last time at which the sink had nothing left to do.
    pub last_drained: Elapsed,
    /// The first such time, since the restart if there was one.
    watching_since: Option<Elapsed>,
    has_settled: bool,
    /// The output as it was when it was first complete, or at the last progress after that.
    complete: Option<Output>,
    /// How many times the output had grown when it was last compared.
    compared_at: Option<u32>,
    last_compared: Elapsed,
    /// The wait is over, and was recorded.
    has_ended: bool,
}

#[derive(Clone, Copy)]
struct Output {
    at: Elapsed,
    growths: u32,
    committed: u64,
}

impl Machine {
    pub(super) fn drain(&mut self, now: Elapsed, faults: &[State]) -> Vec<Command> {
        if self.wants_comparison(now) {
            self.draining.compared_at = Some(self.status.growths);
            self.draining.last_compared = now;
            return vec![Command::Compare];
        }
        self.note_completeness(now);
        if self.is_complete() && !std::mem::replace(&mut self.draining.has_settled, true) {
            return vec![Command::Enter(Phase::Settle)];
        } else if self.is_runaway(now) {
            return self.give_up(Ending::NeverIdle);
        }
        let Some(wait) = self.silence_needed(now) else {
            return match self.stall(now) {
                Some(Ending::Deadline) => self.give_up(self.ending_at_deadline()),
                Some(ending) => self.give_up(ending),
                None => Vec::from_iter(self.close_idle_connections(now, faults)),
            };
        };
        self.draining.last_drained = now;
        let since = *self.draining.watching_since.get_or_insert(now);
        if now.since(since.max(self.status.last.output)) >= wait {
            self.step = Step::Stopped;
            let is_first = !std::mem::replace(&mut self.draining.has_settled, true);
            let settle = is_first.then_some(Command::Enter(Phase::Settle));
            settle.into_iter().chain([Command::Stop(self.plan.limits.shutdown)]).collect()
        } else if now.since(since) >= wait + self.deadline() {
            // A broker that is often unresponsive also keeps the watch from ending.
            let growth = self.status.last.growth;
            let is_growing = growth > since && now.since(growth) < wait * 2;
            // The checks look for a slow broker from this time on.
            self.draining.last_drained = since;
            self.give_up(if is_growing { Ending::NeverIdle } else { Ending::Unsettled })
        } else {
            vec![]
        }
    }

    /// For how long the output must now stay as it is for the sink to be stopped. `None` while the
    /// sink has work left.
    fn silence_needed(&self, now: Elapsed) -> Option<Duration> {
        let (limits, status) = (&self.plan.limits, &self.status);
        let is_back = status.is_up() || !self.draining.has_restarted;
        if !self.is_settled() || !is_back {
            return None;
        }
        if self.plan.source != SourceKind::Topics {
            // A replaced instance gets the time to show what it does with what it was fed.
            let had_time = now.since(status.last.progress) >= limits.timeouts.call;
            let is_done = status.all_caught_up() || had_time || self.draining.has_restarted;
            return (self.is_complete() && is_done).then_some(limits.watch);
        }
        let position = &status.position;
        let wait = match (position.is_consumed(), self.is_complete()) {
            (true, true) => Duration::ZERO,
            // It may hold records in a state store, and write them on a timer.
            (true, false) if !status.is_up() => return None,
            (true, false) if status.growths == 0 => limits.slowest.max(limits.quiet),
            (true, false) => limits.quiet,
            (false, true) if self.draining.has_restarted => {
                return self.has_fetched_all().then_some(limits.watch_again);
            }
            (false, true) if position.commits_offsets() => limits.offsets,
            (false, true) if limits.is_measuring && position.uses_group => limits.offsets,
            (false, true) => Duration::ZERO,
            (false, false) if self.plan.completeness != Completeness::Unknown => return None,
            (false, false) if !self.has_fetched_all() => return None,
            (false, false) if position.commits_offsets() || status.growths == 0 => {
                limits.slowest.max(limits.quiet)
            }
            (false, false) => limits.quiet,
        };
        Some(wait.max(limits.watch))
    }

    /// Whether the sink has written, or acknowledged, all that it was fed.
    fn is_complete(&self) -> bool {
        match self.plan.completeness {
            Completeness::ByIds => self.plan.batches.iter().rev().all(|it| self.is_committed(it)),
            Completeness::ByComparison => self.status.compared_complete,
            Completeness::Unknown => false,
        }
    }

    fn wants_comparison(&self, now: Elapsed) -> bool {
        let may_have_grown = self.is_output_unseen()
            && !self.is_complete()
            && now.since(self.draining.last_compared) >= COMPARE_EVERY;
        self.plan.completeness == Completeness::ByComparison
            && (self.draining.compared_at != Some(self.status.growths) || may_have_grown)
            && (self.status.position.is_consumed() || self.has_fetched_all())
            && self.is_settled()
            && now.since(self.status.last.output) >= PAUSE
    }

    fn note_completeness(&mut self, now: Elapsed) {
        let status = &self.status;
        // After a restart a sink may rightly work through its input again.
        let is_stale = |output: Output| output.at < status.last.input;
        if self.is_complete() && self.draining.complete.is_none_or(is_stale) {
            let (growths, committed) = (status.growths, status.committed);
            self.draining.complete = Some(Output { at: now, growths, committed });
        }
    }

    fn growths_since_complete(&self) -> u32 {
        self.draining.complete.map_or(0, |output| self.status.growths - output.growths)
    }

    fn is_runaway(&self, now: Elapsed) -> bool {
        let (status, limits) = (&self.status, &self.plan.limits);
        self.draining.complete.is_some_and(|then| {
            // One more copy of each record could be the replay of a pipeline that stores no position.
            let is_no_replay = self.plan.source != SourceKind::Topics
                || status.committed - then.committed > then.committed;
            self.growths_since_complete() >= RUNAWAY_GROWTHS
                && is_no_replay
                && now.min(status.last.output).since(then.at) >= limits.runaway
        })
    }

    fn ending_at_deadline(&self) -> Ending {
        let status = &self.status;
        let wrote_the_last = match (self.plan.completeness, self.plan.batches.last()) {
            (Completeness::ByIds, Some(closing)) => self.is_committed(closing),
            _ => status.growths > self.feeding.growths_when_fed || self.is_output_unseen(),
        };
        if self.growths_since_complete() >= RUNAWAY_GROWTHS {
            Ending::NeverIdle
        } else if self.is_complete() && !self.is_settled() {
            Ending::Unsettled
        } else if self.plan.source == SourceKind::Topics
            && !self.is_complete()
            && !status.position.commits_offsets()
            && self.has_fetched_all()
            && self.is_settled()
            && wrote_the_last
        {
            // With no offsets to go by, this is what shows that it has passed what is missing.
            Ending::Drained(Signal::Fetches)
        } else {
            Ending::Deadline
        }
    }

    fn give_up(&mut self, ending: Ending) -> Vec<Command> {
        self.draining.has_ended = true;
        // Such a run can still pass, and then its transactions must have ended.
        let may_pass = ending == Ending::SinkFailed && self.plan.expects_failure;
        self.step = if may_pass { Step::Stopped } else { Step::Finished };
        vec![Command::End(ending, self.progress()), Command::Stop(self.plan.limits.short_shutdown)]
    }

    pub(super) fn after_stop(&mut self, now: Elapsed) -> Vec<Command> {
        let mut instances = self.status.exited_in_transaction();
        if instances.is_empty() && self.signal() == Signal::Fetches {
            instances.extend(self.status.newest());
        }
        if self.may_restart() && !self.draining.has_ended && !instances.is_empty() {
            self.step = Step::Draining;
            self.draining = Draining {
                has_restarted: true,
                has_settled: true,
                last_drained: now,
                ..Draining::default()
            };
            return vec![Command::Enter(Phase::Restart), Command::Restart(instances)];
        }
        self.step = Step::Expiring(now);
        self.await_expiry(now, now)
    }

    pub(super) fn await_expiry(&mut self, now: Elapsed, since: Elapsed) -> Vec<Command> {
        let is_open = self.status.has_open_transactions();
        if is_open && now.since(since) < self.deadline() {
            return vec![];
        }
        self.step = Step::Finished;
        let ending = if is_open { Ending::Unsettled } else { Ending::Drained(self.signal()) };
        let end = (!self.draining.has_ended).then_some(Command::End(ending, now));
        end.into_iter().chain([Command::Finish]).collect()
    }

    fn signal(&self) -> Signal {
        match self.plan.source {
            SourceKind::Topics if self.status.position.is_consumed() => Signal::Offsets,
            SourceKind::Topics => Signal::Fetches,
            _ => Signal::Acknowledgements,
        }
    }
}
