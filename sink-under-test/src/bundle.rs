//! Batches for a source that has no batch ends of its own.
//!
//! Progress is a record's position and not a bundle's number, so a restart may cut the bundles
//! differently and still write one copy.

use std::time::{Duration, Instant};

use crate::{Error, Record, Sink};

/// A bundle is closed when it reaches any of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct BundleLimits {
    /// 10,000 by default.
    pub records: u64,
    /// Bytes of keys, values and headers. 16 MiB by default.
    pub bytes: u64,
    /// The time since its first record. 100 ms by default.
    pub age: Duration,
}

impl Default for BundleLimits {
    fn default() -> Self {
        Self { records: 10_000, bytes: 16 << 20, age: Duration::from_millis(100) }
    }
}

/// Records that were committed together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bundle {
    /// The position of the first.
    pub first: u64,
    /// The position of the last.
    pub last: u64,
}

/// Decides when to commit. It has no thread: while the input is idle, wait no longer than
/// [`due_in`](Self::due_in) and then call [`close`](Self::close).
///
/// After [`Error::Rewind`], push the records again from the first that is in no closed bundle.
#[derive(Debug)]
pub struct Bundler {
    limits: BundleLimits,
    open: Option<Open>,
}

#[derive(Debug)]
struct Open {
    bundle: Bundle,
    since: Instant,
    records: u64,
    bytes: u64,
}

impl Bundler {
    /// A bundler with no bundle open.
    pub fn new(limits: BundleLimits) -> Self {
        Self { limits, open: None }
    }

    /// Writes a record to `sink`, and commits if that completes the bundle.
    pub fn push(&mut self, sink: &mut Sink, record: &Record<'_>) -> Result<Option<Bundle>, Error> {
        sink.write(record).inspect_err(|_| self.open = None)?;
        let open = self.open.get_or_insert_with(|| Open {
            bundle: Bundle { first: record.position, last: record.position },
            since: Instant::now(),
            records: 0,
            bytes: 0,
        });
        open.bundle.last = record.position;
        open.records += 1;
        open.bytes += record.size() as u64;
        let complete = open.records >= self.limits.records
            || open.bytes >= self.limits.bytes
            || open.since.elapsed() >= self.limits.age;
        // After a rewind the sink commits no less than it had been given.
        if complete && !sink.is_owed_records() { self.close(sink) } else { Ok(None) }
    }

    /// How long the open bundle, if there is one, may stay open.
    pub fn due_in(&self) -> Option<Duration> {
        self.open.as_ref().map(|open| self.limits.age.saturating_sub(open.since.elapsed()))
    }

    /// Commits the open bundle, if there is one.
    pub fn close(&mut self, sink: &mut Sink) -> Result<Option<Bundle>, Error> {
        let Some(open) = self.open.take() else { return Ok(None) };
        sink.commit()?;
        Ok(Some(open.bundle))
    }
}
