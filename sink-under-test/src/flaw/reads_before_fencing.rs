//! This sink reads its progress on start, and fences only when it has something to write. Until
//! then its predecessor can commit, which makes what it read out of date.

use super::Flaw;
use super::wrapper::{ProducerFlaw, RealProducer};
use crate::recovery::Failure;

pub(super) static FLAW: Flaw = Flaw {
    name: "reads-before-fencing",
    summary: "Reads its progress first, and fences at its first write",
    violations: &["duplicate", "zombie"],
    scenario: "sink/slow-fence",
    install: |parts| parts.wrap_producer(|_, _| Lazy { fenced: false }),
};

struct Lazy {
    fenced: bool,
}

impl ProducerFlaw for Lazy {
    fn fence(&mut self, _: &mut RealProducer) -> Result<(), Failure> {
        Ok(())
    }

    fn begin(&mut self, real: &mut RealProducer) -> Result<(), Failure> {
        if !self.fenced {
            real.fence()?;
            self.fenced = true;
        }
        real.begin()
    }
}
