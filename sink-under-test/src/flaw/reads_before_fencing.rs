//! This sink reads its progress on start, and fences only when it has something to write. Until
//! then its predecessor can commit, which makes what it read out of date.

use std::sync::Arc;

use super::Flaw;
use super::wrapper::RealProducer;
use crate::Record;
use crate::parts::{Context, Parts};
use crate::recovery::Failure;
use crate::seam::{Producer, Topic};

pub(super) static FLAW: Flaw = Flaw {
    name: "reads-before-fencing",
    summary: "Reads its progress first, and fences at its first write",
    violations: &["duplicate", "zombie"],
    install,
};

fn install(parts: Parts) -> Parts {
    let make = parts.producer.clone();
    let producer = Arc::new(move |context: &Context| {
        Ok(Box::new(Lazy { real: make(context)?, fenced: false }) as _)
    });
    Parts { producer, ..parts }
}

struct Lazy {
    real: RealProducer,
    fenced: bool,
}

impl Producer for Lazy {
    fn fence(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    fn begin(&mut self) -> Result<(), Failure> {
        if !self.fenced {
            self.real.fence()?;
            self.fenced = true;
        }
        self.real.begin()
    }

    fn send(&mut self, topic: Topic, record: &Record<'_>) -> Result<(), Failure> {
        self.real.send(topic, record)
    }

    fn flush(&mut self) -> Result<(), Failure> {
        self.real.flush()
    }

    fn commit(&mut self) -> Result<(), Failure> {
        self.real.commit()
    }

    fn abort(&mut self) -> Result<(), Failure> {
        self.real.abort()
    }
}
