//! This sink hides a commit's latency by running it in the background. The source forgets the
//! batch at once, so if the commit fails or the sink dies, nobody has it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::Flaw;
use super::wrapper::RealWriter;
use crate::parts::{Context, Parts};
use crate::seam::Writer;
use crate::{Error, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "early-acknowledgement",
    summary: "Acknowledges a batch before its commit has landed",
    violations: &["lost"],
    scenario: "core/kill-before-commit",
    install,
};

fn install(parts: Parts) -> Parts {
    let make = parts.writer.clone();
    let writer = Arc::new(move |parts: &Parts, context: &Context| {
        let real = make(parts, context)?;
        Ok(Box::new(Eager { position: real.position(), idle: Some(real), committing: None }) as _)
    });
    Parts { writer, ..parts }
}

struct Eager {
    position: Option<u64>,
    idle: Option<RealWriter>,
    committing: Option<JoinHandle<Result<RealWriter, Error>>>,
}

impl Eager {
    fn real(&mut self) -> Result<&mut RealWriter, Error> {
        if let Some(commit) = self.committing.take() {
            self.idle = Some(commit.join().expect("a commit does not panic")?);
        }
        self.idle.as_mut().ok_or(Error::Shutdown)
    }
}

impl Writer for Eager {
    fn position(&self) -> Option<u64> {
        self.position
    }

    fn write(&mut self, record: &Record<'_>) -> Result<(), Error> {
        self.real()?.write(record)
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.real()?;
        let commit = |mut real: RealWriter| thread::spawn(move || real.commit().map(|()| real));
        self.committing = self.idle.take().map(commit);
        Ok(())
    }

    fn abort(&mut self) -> Result<(), Error> {
        self.real()?.abort()
    }
}
