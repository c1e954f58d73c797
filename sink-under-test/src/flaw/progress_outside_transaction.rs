//! This sink commits the batch and then saves its progress. If it dies between the two, it
//! starts again from before a batch that is committed.

use super::Flaw;
use super::support::{OwnedRecord, persist};
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::Record;
use crate::parts::Context;
use crate::recovery::Failure;
use crate::seam::Topic;

pub(super) static FLAW: Flaw = Flaw {
    name: "progress-outside-transaction",
    summary: "Saves its progress after the commit, and not in it",
    violations: &["duplicate"],
    scenario: "core/kill-after-commit",
    install: |parts| parts.wrap_producer(|_, context| SavesLater(context.clone(), None)),
};

struct SavesLater(Context, Option<OwnedRecord>);

impl ProducerFlaw for SavesLater {
    fn send(
        &mut self,
        real: &mut RealProducer,
        topic: Topic,
        record: &Record<'_>,
    ) -> Result<(), Failure> {
        match topic {
            Topic::Output => return real.send(topic, record),
            Topic::Progress => self.1 = Some(OwnedRecord::of(record)),
        }
        Ok(())
    }

    fn commit(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.commit()?;
        let Self(context, progress) = self;
        let Some(progress) = progress.take() else { return Ok(()) };
        real.begin()?;
        progress.lend(|record| real.send(Topic::Progress, record))?;
        persist(context, || real.flush())?;
        real.commit()
    }
}
