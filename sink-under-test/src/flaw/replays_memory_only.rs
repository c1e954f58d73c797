//! The spool of a large batch is partly in a file. This sink replays the part in memory and stops.
//! It keeps only 1 KiB there, so that a small batch shows what a large one would.

use std::sync::Arc;

use super::Flaw;
use super::wrapper::SpoolFlaw;
use crate::parts::{Context, Parts};
use crate::seam::{Halt, Resend, Spool};
use crate::spool::frame;

pub(super) static FLAW: Flaw = Flaw {
    name: "replays-memory-only",
    summary: "Replays only the part of the spool that is in memory",
    violations: &["lost", "torn"],
    scenario: "sink/spool-spills",
    install,
};

const MEMORY: u64 = 1 << 10;

fn install(parts: Parts) -> Parts {
    let parts = parts.wrap_spool(|_, context| MemoryOnly(context.config.spool.memory));
    let make = parts.spool.clone();
    let spool = Arc::new(move |context: &Context| {
        let mut context = context.clone();
        context.config.spool.memory = context.config.spool.memory.min(MEMORY);
        make(&context)
    });
    Parts { spool, ..parts }
}

struct MemoryOnly(u64);

impl SpoolFlaw for MemoryOnly {
    fn replay(&mut self, real: &mut dyn Spool, send: &mut Resend<'_>) -> Result<(), Halt> {
        let mut bytes = 0;
        real.replay(&mut |record| {
            bytes += frame::size(record);
            if bytes <= self.0 { send(record) } else { Ok(()) }
        })
    }
}
