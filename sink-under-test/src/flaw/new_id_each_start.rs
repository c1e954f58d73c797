//! Fencing works through the transactional id. This sink makes its id unique, as one would a
//! client id, so the instance that it replaces goes on committing.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::Flaw;
use crate::parts::{Context, Parts};

pub(super) static FLAW: Flaw = Flaw {
    name: "new-id-each-start",
    summary: "Takes a new transactional id at each start, and so fences nobody",
    violations: &["zombie", "duplicate"],
    scenario: "core/second-instance",
    install,
};

fn install(parts: Parts) -> Parts {
    let make = parts.producer.clone();
    let producer = Arc::new(move |context: &Context| {
        let mut context = context.clone();
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        context.config.id = format!("{}-{now}", context.config.id);
        make(&context)
    });
    Parts { producer, ..parts }
}
