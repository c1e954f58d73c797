//! The broker aborts a transaction that has expired. This sink sees that nobody replaced it and
//! reconnects, which is right, but goes on without the records of that transaction.

use super::Flaw;
use super::wrapper::{RealWriter, WriterFlaw};
use crate::parts::{Context, Parts};
use crate::{Error, Fatal, Record};

pub(super) static FLAW: Flaw = Flaw {
    name: "forgets-expired",
    summary: "Reconnects after its transaction has expired, and acknowledges the batch",
    violations: &["lost", "torn"],
    scenario: "core/commit-after-expiry",
    install: |parts| parts.wrap_writer(|sound, context| Reconnects(sound.clone(), context.clone())),
};

struct Reconnects(Parts, Context);

impl Reconnects {
    fn forgive(&self, real: &mut RealWriter, error: Error) -> Result<(), Error> {
        let Error::Fatal(Fatal::Expired { .. }) = error else { return Err(error) };
        let Self(sound, context) = self;
        *real = (sound.writer)(sound, context)?;
        Ok(())
    }
}

impl WriterFlaw for Reconnects {
    fn write(&mut self, real: &mut RealWriter, record: &Record<'_>) -> Result<(), Error> {
        real.write(record).or_else(|error| self.forgive(real, error))
    }

    fn commit(&mut self, real: &mut RealWriter) -> Result<(), Error> {
        real.commit().or_else(|error| self.forgive(real, error))
    }
}
