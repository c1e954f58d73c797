//! How far a job has got. Its output does not say which input it comes from, so that is told from
//! when it writes and when it rests.

use std::time::Duration;

use super::conductor::QUIET;
use crate::history::{Batch, BatchId, Event, Moment, What};

/// The pause after some output that is taken for the end of a batch.
const PAUSE: Duration = Duration::from_millis(300);
/// A job that has not come to rest in this many times the patience for a stall never will.
const RESTLESS_AFTER: u32 = 3;

#[derive(Default)]
pub(super) struct JobWatch {
    rest: Duration,
    fed: BatchId,
    through: BatchId,
    wrote_since_fed: bool,
    /// When it was last given something to do.
    disturbed: Moment,
}

impl JobWatch {
    /// `rest` is how long it must be idle after the closing batch.
    pub fn new(rest: Duration) -> Self {
        Self { rest, ..Self::default() }
    }

    pub fn observe(&mut self, event: &Event) {
        match event.what {
            What::Fed { batch, .. } => {
                (self.fed, self.wrote_since_fed, self.disturbed) = (batch, false, event.at);
            }
            What::Lifted { .. } => self.disturbed = event.at,
            What::Progress { .. } => self.wrote_since_fed = true,
            _ => {}
        }
    }

    /// A batch may give no output at all, as when no window closes. Under a fault, silence shows
    /// nothing.
    pub fn idle(&mut self, idle: Duration, under_fault: bool) {
        if self.wrote_since_fed && idle >= PAUSE || !under_fault && idle >= QUIET {
            self.through = self.fed;
        }
    }

    pub fn is_through(&self, batch: &Batch) -> bool {
        batch.id <= self.through
    }

    /// Without output for the last batch, a job that is not yet back at work would look done.
    pub fn rests(&self, idle: Duration) -> bool {
        self.wrote_since_fed && idle >= self.rest
    }

    pub fn is_restless(&self, now: Moment, patience: Duration) -> bool {
        self.wrote_since_fed && now.since(self.disturbed) >= patience * RESTLESS_AFTER
    }
}
