//! Wrappers that pass every call on, so that a flaw spells out only the calls that it gets wrong.

use std::ops::Range;
use std::sync::Arc;

use crate::parts::{Context, Parts};
use crate::recovery::Failure;
use crate::seam::{Halt, Producer, Resend, Spool, Topic, Writer};
use crate::{Error, Fatal, Record};

pub(super) type RealWriter = Box<dyn Writer>;
pub(super) type RealProducer = Box<dyn Producer>;

pub(super) trait WriterFlaw: Send + 'static {
    fn write(&mut self, real: &mut RealWriter, record: &Record<'_>) -> Result<(), Error> {
        real.write(record)
    }
    fn commit(&mut self, real: &mut RealWriter) -> Result<(), Error> {
        real.commit()
    }
    fn abort(&mut self, real: &mut RealWriter) -> Result<(), Error> {
        real.abort()
    }
}

pub(super) trait ProducerFlaw: Send + 'static {
    fn fence(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.fence()
    }
    fn progress_offsets(&mut self, real: &mut RealProducer) -> Result<Range<i64>, Failure> {
        real.progress_offsets()
    }
    fn begin(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.begin()
    }
    fn send(
        &mut self,
        real: &mut RealProducer,
        topic: Topic,
        record: &Record<'_>,
    ) -> Result<(), Failure> {
        real.send(topic, record)
    }
    fn flush(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.flush()
    }
    fn commit(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.commit()
    }
    fn abort(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        real.abort()
    }
}

pub(super) trait SpoolFlaw: Send + 'static {
    fn append(&mut self, real: &mut dyn Spool, record: &Record<'_>) -> Result<(), Fatal> {
        real.append(record)
    }
    fn replay(&mut self, real: &mut dyn Spool, send: &mut Resend<'_>) -> Result<(), Halt> {
        real.replay(send)
    }
    fn clear(&mut self, real: &mut dyn Spool) {
        real.clear();
    }
}

/// Each `flaw` is given the sound parts, with which it can make more of them.
impl Parts {
    pub(super) fn wrap_writer<F: WriterFlaw>(self, flaw: fn(&Parts, &Context) -> F) -> Self {
        let sound = self.clone();
        let writer = Arc::new(move |_: &Parts, context: &Context| {
            let real = (sound.writer)(&sound, context)?;
            Ok(Box::new(Wrapped { real, flaw: flaw(&sound, context) }) as _)
        });
        Self { writer, ..self }
    }

    pub(super) fn wrap_producer<F: ProducerFlaw>(self, flaw: fn(&Parts, &Context) -> F) -> Self {
        let sound = self.clone();
        let producer = Arc::new(move |context: &Context| {
            let real = (sound.producer)(context)?;
            Ok(Box::new(Wrapped { real, flaw: flaw(&sound, context) }) as _)
        });
        Self { producer, ..self }
    }

    pub(super) fn wrap_spool<F: SpoolFlaw>(self, flaw: fn(&Parts, &Context) -> F) -> Self {
        let sound = self.clone();
        let spool = Arc::new(move |context: &Context| {
            let real = (sound.spool)(context)?;
            Ok(Box::new(Wrapped { real, flaw: flaw(&sound, context) }) as _)
        });
        Self { spool, ..self }
    }
}

struct Wrapped<R, F> {
    real: R,
    flaw: F,
}

impl<F: WriterFlaw> Writer for Wrapped<RealWriter, F> {
    fn position(&self) -> Option<u64> {
        self.real.position()
    }
    fn write(&mut self, record: &Record<'_>) -> Result<(), Error> {
        self.flaw.write(&mut self.real, record)
    }
    fn commit(&mut self) -> Result<(), Error> {
        self.flaw.commit(&mut self.real)
    }
    fn abort(&mut self) -> Result<(), Error> {
        self.flaw.abort(&mut self.real)
    }
}

impl<F: ProducerFlaw> Producer for Wrapped<RealProducer, F> {
    fn fence(&mut self) -> Result<(), Failure> {
        self.flaw.fence(&mut self.real)
    }
    fn progress_offsets(&mut self) -> Result<Range<i64>, Failure> {
        self.flaw.progress_offsets(&mut self.real)
    }
    fn begin(&mut self) -> Result<(), Failure> {
        self.flaw.begin(&mut self.real)
    }
    fn send(&mut self, topic: Topic, record: &Record<'_>) -> Result<(), Failure> {
        self.flaw.send(&mut self.real, topic, record)
    }
    fn flush(&mut self) -> Result<(), Failure> {
        self.flaw.flush(&mut self.real)
    }
    fn commit(&mut self) -> Result<(), Failure> {
        self.flaw.commit(&mut self.real)
    }
    fn abort(&mut self) -> Result<(), Failure> {
        self.flaw.abort(&mut self.real)
    }
}

impl<F: SpoolFlaw> Spool for Wrapped<Box<dyn Spool>, F> {
    fn append(&mut self, record: &Record<'_>) -> Result<(), Fatal> {
        self.flaw.append(self.real.as_mut(), record)
    }
    fn replay(&mut self, send: &mut Resend<'_>) -> Result<(), Halt> {
        self.flaw.replay(self.real.as_mut(), send)
    }
    fn clear(&mut self) {
        self.flaw.clear(self.real.as_mut());
    }
}
