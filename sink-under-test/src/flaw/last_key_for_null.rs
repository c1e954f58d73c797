//! This sink reuses one buffer for the key, and leaves it as it is when a record has none.

use super::Flaw;
use super::wrapper::{RealWriter, WriterFlaw};
use crate::{Error, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "last-key-for-null",
    summary: "Gives a record with a null key the key of the record before",
    // The stale key carries the earlier record's id, so the copy may be taken for that record.
    violations: &["corrupted", "duplicate"],
    scenario: "sink/bundles-by-count",
    install: |parts| parts.wrap_writer(|_, _| StaleKey(None)),
};

struct StaleKey(Option<Vec<u8>>);

impl WriterFlaw for StaleKey {
    fn write(&mut self, real: &mut RealWriter, record: &Record<'_>) -> Result<(), Error> {
        if let Some(key) = record.key {
            self.0 = Some(key.to_vec());
        }
        real.write(&Record { key: self.0.as_deref(), ..*record })
    }
}
