//! This sink has a checkpoint interval of its own, and commits when it comes round, wherever in a
//! bundle or batch that is. Readers see a part of it, and an abort cannot take that part back.

use super::Flaw;
use super::wrapper::{RealWriter, WriterFlaw};
use crate::{Error, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "commits-mid-bundle",
    summary: "Commits every 23 records, in the middle of a bundle or batch",
    violations: &["torn"],
    scenario: "sink/bundles-by-count",
    install: |parts| parts.wrap_writer(|_, _| Checkpoints { written: 0 }),
};

const INTERVAL: u64 = 23;

struct Checkpoints {
    written: u64,
}

impl WriterFlaw for Checkpoints {
    fn write(&mut self, real: &mut RealWriter, record: &Record<'_>) -> Result<(), Error> {
        real.write(record)?;
        self.written += 1;
        if self.written.is_multiple_of(INTERVAL) { real.commit() } else { Ok(()) }
    }
}
