//! A commit can land unacknowledged, and a source can resume from an old checkpoint. This sink
//! trusts that it is never fed a batch twice, and does not read its progress.

use std::ops::Range;

use super::Flaw;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::recovery::Failure;

pub(super) static FLAW: Flaw = Flaw {
    name: "ignores-progress",
    summary: "Never reads its progress, and writes all that it is fed",
    violations: &["duplicate"],
    scenario: "core/older-checkpoint",
    install: |parts| parts.wrap_producer(|_, _| Trusting),
};

struct Trusting;

impl ProducerFlaw for Trusting {
    fn progress_offsets(&mut self, _: &mut RealProducer) -> Result<Range<i64>, Failure> {
        Ok(0..0)
    }
}
