//! A commit can land unacknowledged, and a source can resume from an old checkpoint. This sink
//! trusts that it is never fed a batch twice, and does not read its progress.

use std::ops::Range;
use std::sync::Arc;

use super::Flaw;
use crate::parts::Parts;
use crate::recovery::Failure;
use crate::seam::{Entry, ProgressLog};

pub(super) static FLAW: Flaw = Flaw {
    name: "ignores-progress",
    summary: "Never reads its progress, and writes all that it is fed",
    violations: &["duplicate"],
    install: |parts| Parts { progress: Arc::new(|_| Ok(Box::new(Unread))), ..parts },
};

struct Unread;

impl ProgressLog for Unread {
    fn offsets(&mut self) -> Result<Range<i64>, Failure> {
        Ok(0..0)
    }

    fn read(&mut self, _: Range<i64>) -> Result<Vec<Entry>, Failure> {
        Ok(Vec::new())
    }
}
