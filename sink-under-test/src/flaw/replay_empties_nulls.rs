//! This sink's spool writes a null as a length of zero, so a replayed tombstone deletes nothing.

use super::Flaw;
use super::wrapper::SpoolFlaw;
use crate::seam::Spool;
use crate::{Fatal, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "replay-empties-nulls",
    summary: "Replays a null key or value as an empty one",
    violations: &["corrupted"],
    scenario: "core/outage-mid-batch",
    install: |parts| parts.wrap_spool(|_, _| NullIsEmpty),
};

struct NullIsEmpty;

impl SpoolFlaw for NullIsEmpty {
    fn append(&mut self, real: &mut dyn Spool, record: &Record<'_>) -> Result<(), Fatal> {
        let (key, value) = (record.key.unwrap_or_default(), record.value.unwrap_or_default());
        real.append(&record.key(key).value(value))
    }
}
