//! The traits between the sink's parts. Tests put fakes behind them, and flaws wrap them.

use std::ops::Range;

use crate::recovery::Failure;
use crate::{Error, Fatal, Record};

/// Takes batches, and commits each exactly once. Dropping it gives up the open batch.
/// After any error but [`Error::Rewind`] it is not called again.
pub(crate) trait Writer: Send {
    /// The position up to which all records are committed.
    fn position(&self) -> Option<u64>;
    fn write(&mut self, record: &Record<'_>) -> Result<(), Error>;
    fn commit(&mut self) -> Result<(), Error>;
    fn abort(&mut self) -> Result<(), Error>;
}

/// A transactional producer. No call waits longer than the call timeout.
pub(crate) trait Producer: Send {
    /// Takes the transactional id, and waits until its last transaction has ended.
    fn fence(&mut self) -> Result<(), Failure>;
    /// The progress topic from its first offset to its high watermark, so past any transaction
    /// that is open. The producer is asked because it is connected already.
    fn progress_offsets(&mut self) -> Result<Range<i64>, Failure>;
    fn begin(&mut self) -> Result<(), Failure>;
    /// Queues a record.
    fn send(&mut self, topic: Topic, record: &Record<'_>) -> Result<(), Failure>;
    /// Waits until all that was sent is delivered.
    fn flush(&mut self) -> Result<(), Failure>;
    /// Commits a transaction that was flushed.
    fn commit(&mut self) -> Result<(), Failure>;
    fn abort(&mut self) -> Result<(), Failure>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Topic {
    Output,
    Progress,
}

/// The progress topic. No call waits longer than the call timeout.
pub(crate) trait ProgressLog: Send {
    /// This sink's committed records among `offsets`, the last for each key, oldest first.
    /// It succeeds only once every transaction in that range has ended.
    fn read(&mut self, offsets: Range<i64>) -> Result<Vec<Entry>, Failure>;
}

/// A record of the progress topic.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub offset: i64,
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

/// What the sink keeps of the open batch.
pub(crate) trait Spool: Send {
    fn append(&mut self, record: &Record<'_>) -> Result<(), Fatal>;
    /// Passes each record to `send`, in order, until that fails. The records stay.
    fn replay(&mut self, send: &mut Resend<'_>) -> Result<(), Halt>;
    fn clear(&mut self);
}

pub(crate) type Resend<'a> = dyn FnMut(&Record<'_>) -> Result<(), Halt> + 'a;

/// Why work on a transaction stopped.
#[derive(Debug)]
pub(crate) enum Halt {
    Abort(Setback),
    Error(Error),
}

/// A failure that costs the transaction.
#[derive(Debug)]
pub(crate) struct Setback {
    pub cause: String,
    pub may_have_landed: bool,
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}
