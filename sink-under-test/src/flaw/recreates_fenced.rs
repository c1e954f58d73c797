//! A fenced producer must stay dead. This sink mends it as it would a broken connection: it makes
//! a new one, which takes the id back from the instance that replaced it.

use super::Flaw;
use super::support::StartOver;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::Record;
use crate::recovery::{Class, Failure};
use crate::seam::Topic;

pub(super) static FLAW: Flaw = Flaw {
    name: "recreates-fenced",
    summary: "Makes a new producer when it is fenced, and so takes the id back",
    violations: &["zombie", "duplicate"],
    scenario: "core/fenced-by-replacement",
    install: |parts| parts.wrap_producer(|sound, context| Undying(StartOver::new(sound, context))),
};

struct Undying(StartOver);

impl Undying {
    fn revive_if_fenced(
        &self,
        real: &mut RealProducer,
        call: impl Fn(&mut RealProducer) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        match call(real) {
            Err(Failure { class: Class::Fenced, .. }) => {
                self.0.replace(real)?;
                call(real)
            }
            answer => answer,
        }
    }
}

impl ProducerFlaw for Undying {
    fn begin(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.0.forget();
        real.begin()
    }

    fn send(
        &mut self,
        real: &mut RealProducer,
        topic: Topic,
        record: &Record<'_>,
    ) -> Result<(), Failure> {
        self.revive_if_fenced(real, |real| real.send(topic, record))?;
        self.0.remember(topic, record);
        Ok(())
    }

    fn flush(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.revive_if_fenced(real, |real| real.flush())
    }

    fn commit(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.revive_if_fenced(real, |real| real.commit())
    }

    fn abort(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        self.0.forget();
        self.revive_if_fenced(real, |real| real.abort())
    }
}
