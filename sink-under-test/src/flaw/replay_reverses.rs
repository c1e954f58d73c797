//! This sink keeps the batch on a stack, so a replay sends the newest record first.

use super::Flaw;
use super::support::OwnedRecord;
use super::wrapper::SpoolFlaw;
use crate::seam::{Halt, Resend, Spool};

pub(super) static FLAW: Flaw = Flaw {
    name: "replay-reverses",
    summary: "Replays a batch from its last record to its first",
    violations: &["reordered"],
    scenario: "sink/spool-spills",
    install: |parts| parts.wrap_spool(|_, _| Stack),
};

struct Stack;

impl SpoolFlaw for Stack {
    fn replay(&mut self, real: &mut dyn Spool, send: &mut Resend<'_>) -> Result<(), Halt> {
        let mut stack = Vec::new();
        real.replay(&mut |record| {
            stack.push(OwnedRecord::of(record));
            Ok(())
        })?;
        stack.iter().rev().try_for_each(|record| record.lend(&mut *send))
    }
}
