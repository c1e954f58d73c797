//! An abort purges all that the transaction was sent. This sink opens the next transaction and
//! goes on where it was, as if librdkafka would send those records again.

use super::Flaw;
use super::wrapper::SpoolFlaw;
use crate::seam::{Halt, Resend, Spool};

pub(super) static FLAW: Flaw = Flaw {
    name: "no-replay",
    summary: "Goes on after an abort without replaying the batch",
    violations: &["lost", "torn"],
    scenario: "core/outage-mid-batch",
    install: |parts| parts.wrap_spool(|_, _| NoReplay),
};

struct NoReplay;

impl SpoolFlaw for NoReplay {
    fn replay(&mut self, _: &mut dyn Spool, _: &mut Resend<'_>) -> Result<(), Halt> {
        Ok(())
    }
}
