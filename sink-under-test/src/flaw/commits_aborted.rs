//! This sink has one handler for the end of a batch, whichever way the source ends it.

use super::Flaw;
use super::wrapper::{RealWriter, WriterFlaw};
use crate::Error;

pub(super) static FLAW: Flaw = Flaw {
    name: "commits-aborted",
    summary: "Commits a batch that the source has aborted",
    violations: &["unexpected"],
    scenario: "core/aborted-input",
    install: |parts| parts.wrap_writer(|_, _| EndIsCommit),
};

struct EndIsCommit;

impl WriterFlaw for EndIsCommit {
    fn abort(&mut self, real: &mut RealWriter) -> Result<(), Error> {
        real.commit()
    }
}
