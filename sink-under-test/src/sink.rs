//! The sink as its owner sees it.

use std::fmt;

use crate::parts::{Context, Parts};
use crate::seam::Writer;
use crate::{Config, Error, Fatal, Monitor, Record, Shutdown};

/// Commits each batch exactly once. A batch is the records written since the last
/// [`commit`](Self::commit) or [`abort`](Self::abort).
///
/// Calls block while the sink recovers, with no limit on attempts; [`Shutdown`] ends them.
/// Dropping the sink gives up the open batch.
pub struct Sink {
    writer: Box<dyn Writer>,
    monitor: Monitor,
    /// The position of the open batch's last record.
    last: Option<u64>,
    /// After a rewind, the position that the source must reach again before it may commit.
    owed: Option<u64>,
    /// The answer to every call from now on.
    ended: Option<Error>,
}

impl Sink {
    /// Fences earlier instances with the same id, then reads the progress.
    pub fn open(config: Config, monitor: Monitor, shutdown: Shutdown) -> Result<Self, Error> {
        Self::assemble(&Parts::kafka(), &Context { config, worker: 0, monitor, shutdown })
    }

    pub(crate) fn assemble(parts: &Parts, context: &Context) -> Result<Self, Error> {
        let monitor = context.monitor.clone();
        let writer = (parts.writer)(parts, context).inspect_err(|error| note(&monitor, error))?;
        Ok(Self { writer, monitor, last: None, owed: None, ended: None })
    }

    /// The position up to which all records are committed. A source may resume after it, or earlier.
    pub fn position(&self) -> Option<u64> {
        self.writer.position()
    }

    /// Adds a record to the batch, unless it is committed already. Blocks while the queue is full.
    pub fn write(&mut self, record: &Record<'_>) -> Result<(), Error> {
        let position = record.position;
        let before = self.last.replace(position);
        self.guard(|writer| match before {
            Some(before) if before >= position => {
                let cause = format!("it follows record {before}, and positions must rise");
                Err(Fatal::Record { position, cause }.into())
            }
            _ => writer.write(record),
        })
    }

    /// Commits the batch. When this succeeds, the source may forget it.
    pub fn commit(&mut self) -> Result<(), Error> {
        if self.is_owed_records() {
            self.last = None;
            return self.guard(|writer| writer.abort().and(Err(Error::Rewind)));
        }
        self.guard(|writer| writer.commit())?;
        self.owed = None;
        if self.last.take().is_some() {
            self.monitor.set_healthy(true);
        }
        Ok(())
    }

    /// Commits none of the batch.
    pub fn abort(&mut self) -> Result<(), Error> {
        (self.last, self.owed) = (None, None);
        self.guard(|writer| writer.abort())
    }

    pub(crate) fn is_owed_records(&self) -> bool {
        self.last < self.owed
    }

    fn guard(
        &mut self,
        call: impl FnOnce(&mut dyn Writer) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Some(error) = &self.ended {
            return Err(error.clone());
        }
        call(self.writer.as_mut()).inspect_err(|error| {
            note(&self.monitor, error);
            match error {
                Error::Rewind => self.owed = self.owed.max(self.last.take()),
                _ => self.ended = Some(error.clone()),
            }
        })
    }
}

fn note(monitor: &Monitor, error: &Error) {
    if matches!(error, Error::Fatal(_)) {
        monitor.set_healthy(false);
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink")
            .field("position", &self.position())
            .field("ended", &self.ended)
            .finish_non_exhaustive()
    }
}
