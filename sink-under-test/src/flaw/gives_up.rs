//! A limit on attempts has to end in an error. This sink stops after five failed calls, and
//! acknowledges the batch so that the source can go on.

use super::Flaw;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::Record;
use crate::recovery::{Class, Failure};
use crate::seam::Topic;

pub(super) static FLAW: Flaw = Flaw {
    name: "gives-up",
    summary: "Gives up after five tries, and acknowledges the batch",
    violations: &["lost", "torn"],
    scenario: "sink/many-aborts",
    install: |parts| parts.wrap_producer(|_, _| Impatient::default()),
};

const TRIES: u32 = 5;

#[derive(Default)]
struct Impatient {
    /// Since the last commit.
    failures: u32,
    given_up: bool,
}

impl Impatient {
    fn attempt(&mut self, call: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
        if self.given_up {
            return Ok(());
        }
        call().inspect_err(|failure| {
            self.failures +=
                u32::from(matches!(failure.class, Class::Retriable | Class::Abortable));
        })
    }
}

impl ProducerFlaw for Impatient {
    fn begin(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.given_up = self.failures >= TRIES;
        self.attempt(|| real.begin())
    }

    fn send(
        &mut self,
        real: &mut RealProducer,
        topic: Topic,
        record: &Record<'_>,
    ) -> Result<(), Failure> {
        self.attempt(|| real.send(topic, record))
    }

    fn flush(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.attempt(|| real.flush())
    }

    fn commit(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.attempt(|| real.commit()).inspect(|()| *self = Self::default())
    }

    fn abort(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.attempt(|| real.abort())
    }
}
