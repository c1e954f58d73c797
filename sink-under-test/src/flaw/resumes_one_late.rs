//! Progress is the position of the last committed record. This sink adds one as it reads it, and
//! then skips up to and including that.

use super::Flaw;
use super::wrapper::{RealWriter, WriterFlaw};
use crate::{Error, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "resumes-one-late",
    summary: "Skips one record too many after a restart",
    violations: &["lost", "torn"],
    scenario: "core/kill-before-commit",
    install: |parts| parts.wrap_writer(|_, _| OffByOne { stored: None }),
};

struct OffByOne {
    /// The position that it started with, once it has looked.
    stored: Option<Option<u64>>,
}

impl WriterFlaw for OffByOne {
    fn write(&mut self, real: &mut RealWriter, record: &Record<'_>) -> Result<(), Error> {
        let next = self.stored.get_or_insert_with(|| real.position()).map(|last| last + 1);
        if Some(record.position) <= next { Ok(()) } else { real.write(record) }
    }
}
