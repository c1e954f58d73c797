//! The broker refuses a whole write for one invalid record. This sink fears that a replay would be
//! refused for ever, so it commits its progress without the batch.

use rdkafka::error::RDKafkaErrorCode;

use super::Flaw;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::Record;
use crate::recovery::Failure;
use crate::seam::Topic;

pub(super) static FLAW: Flaw = Flaw {
    name: "drops-invalid-batch",
    summary: "Drops a batch once the broker has called a record of it invalid",
    violations: &["lost", "torn"],
    scenario: "sink/invalid-record",
    install: |parts| parts.wrap_producer(|_, _| Wary { poisoned: false }),
};

struct Wary {
    poisoned: bool,
}

impl Wary {
    fn notice(&mut self, failure: &Failure) {
        self.poisoned |= failure.code == RDKafkaErrorCode::InvalidRecord;
    }
}

impl ProducerFlaw for Wary {
    fn send(
        &mut self,
        real: &mut RealProducer,
        topic: Topic,
        record: &Record<'_>,
    ) -> Result<(), Failure> {
        if self.poisoned && topic == Topic::Output {
            return Ok(());
        }
        real.send(topic, record).inspect_err(|failure| self.notice(failure))
    }

    fn flush(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.flush().inspect_err(|failure| self.notice(failure))
    }

    fn commit(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.commit().inspect(|()| self.poisoned = false)
    }
}
