//! The progress record is aborted with its transaction. This sink remembers having sent it, and
//! commits the replay without. The next commit covers that up; a restart before it does not.

use super::Flaw;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::Record;
use crate::recovery::Failure;
use crate::seam::Topic;

pub(super) static FLAW: Flaw = Flaw {
    name: "replay-omits-progress",
    summary: "Commits a replayed batch without its progress record",
    violations: &["duplicate"],
    scenario: "core/recovery-then-kill",
    install: |parts| parts.wrap_producer(|_, _| SavesOnce { saved: None }),
};

struct SavesOnce {
    saved: Option<u64>,
}

impl ProducerFlaw for SavesOnce {
    fn send(
        &mut self,
        real: &mut RealProducer,
        topic: Topic,
        record: &Record<'_>,
    ) -> Result<(), Failure> {
        match topic {
            Topic::Output => real.send(topic, record),
            Topic::Progress if self.saved == Some(record.position) => Ok(()),
            Topic::Progress => {
                real.send(topic, record).inspect(|()| self.saved = Some(record.position))
            }
        }
    }
}
