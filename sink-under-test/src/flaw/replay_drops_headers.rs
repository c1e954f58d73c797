//! This sink's spool keeps keys and values only, so a replayed record has no headers.

use super::Flaw;
use super::wrapper::SpoolFlaw;
use crate::seam::Spool;
use crate::{Fatal, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "replay-drops-headers",
    summary: "Loses the headers of the records that it replays",
    violations: &["corrupted"],
    scenario: "core/outage-mid-batch",
    install: |parts| parts.wrap_spool(|_, _| Headless),
};

struct Headless;

impl SpoolFlaw for Headless {
    fn append(&mut self, real: &mut dyn Spool, record: &Record<'_>) -> Result<(), Fatal> {
        real.append(&record.headers(&[]))
    }
}
