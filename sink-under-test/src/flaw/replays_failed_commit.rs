//! A commit that asks for an abort may have landed all the same. This sink reads its progress only
//! as it starts, so it replays that batch.

use std::ops::Range;

use super::Flaw;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::recovery::Failure;

pub(super) static FLAW: Flaw = Flaw {
    name: "replays-failed-commit",
    summary: "Replays after a failed commit, without asking whether it landed",
    violations: &["duplicate"],
    scenario: "sink/commit-lands-and-fails",
    install: |parts| parts.wrap_producer(|_, _| ReadsOnce { started: false }),
};

struct ReadsOnce {
    started: bool,
}

impl ProducerFlaw for ReadsOnce {
    fn begin(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.started = true;
        real.begin()
    }

    fn progress_offsets(&mut self, real: &mut RealProducer) -> Result<Range<i64>, Failure> {
        if self.started { Ok(0..0) } else { real.progress_offsets() }
    }
}
