//! The progress record: how far one worker has committed.
//!
//! Its key is the sink's id, a slash and the worker's number. Its value is JSON, such as
//! `{"version":1,"workers":1,"position":299}`.

use serde::{Deserialize, Serialize};

use crate::Fatal;
use crate::parts::Context;
use crate::seam::Entry;

pub(crate) const PARTITION: i32 = 0;
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Value {
    version: u32,
    workers: u16,
    position: u64,
}

pub(crate) fn key(context: &Context) -> Vec<u8> {
    format!("{}/{}", context.config.id, context.worker).into_bytes()
}

pub(crate) fn value(context: &Context, position: u64) -> Vec<u8> {
    let value = Value { version: VERSION, workers: context.config.workers.get(), position };
    serde_json::to_vec(&value).expect("numbers can be written as JSON")
}

/// Whether `key` is that of any worker of the sink `id`.
pub(crate) fn belongs_to(id: &str, key: &[u8]) -> bool {
    let worker = key.strip_prefix(id.as_bytes()).and_then(|rest| rest.strip_prefix(b"/"));
    worker.is_some_and(|digits| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
}

/// This worker's position, given the sink's entries. A tombstone erases a position.
pub(crate) fn position(context: &Context, entries: &[Entry]) -> Result<Option<u64>, Fatal> {
    let own = key(context);
    let mut position = None;
    for entry in entries {
        let found = entry.value.as_ref().map(|value| decode(value, context.config.workers.get()));
        let found =
            found.transpose().map_err(|cause| Fatal::Progress { offset: entry.offset, cause })?;
        if entry.key == own {
            position = found;
        }
    }
    Ok(position)
}

fn decode(bytes: &[u8], workers: u16) -> Result<u64, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let unreadable = |error| format!("{error}; see what else writes to the progress topic");

    let Versioned { version } = serde_json::from_slice(bytes).map_err(unreadable)?;
    if version != VERSION {
        return Err(format!("it has version {version}, not {VERSION}; upgrade the sink"));
    }
    let value: Value = serde_json::from_slice(bytes).map_err(unreadable)?;
    if value.workers != workers {
        return Err(format!(
            "it was written with workers = {0}, and {workers} would share the partitions \
             differently; set workers = {0}",
            value.workers
        ));
    }
    Ok(value.position)
}
