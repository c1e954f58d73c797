//! This sink keeps every record of the open batch in memory, whatever its strategy and limits.

use super::Flaw;
use super::support::OwnedRecord;
use super::wrapper::SpoolFlaw;
use crate::seam::Spool;
use crate::{Fatal, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "stashes-batch",
    summary: "Keeps the whole batch in memory, however large it is",
    violations: &["expectation"],
    scenario: "sink/large-batch-spool",
    install: |parts| parts.wrap_spool(|_, _| Stash(Vec::new())),
};

struct Stash(Vec<OwnedRecord>);

impl SpoolFlaw for Stash {
    fn append(&mut self, real: &mut dyn Spool, record: &Record<'_>) -> Result<(), Fatal> {
        self.0.push(OwnedRecord::of(record));
        real.append(record)
    }

    fn clear(&mut self, real: &mut dyn Spool) {
        self.0.clear();
        real.clear();
    }
}
