//! Kafka's bytes: frames, and the record batches inside them.
//!
//! Nothing here does I/O but [`frame::read`], and no bytes make anything here panic.

pub(crate) mod batch;
mod compression;
pub(crate) mod encode;
pub(crate) mod frame;
mod record;
#[cfg(test)]
mod tests;
mod varint;

pub(crate) use record::{Anonymous, Identify, RawRecord, Record};

/// Bytes that are not a record batch.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum WireError {
    #[error("a record batch is malformed: {0}")]
    Malformed(&'static str),
    #[error("a record batch has message format {0}, and only format 2 is read")]
    Format(u8),
    #[error("a record batch does not match its checksum")]
    Checksum,
    #[error("a record batch names compression codec {0}, which is unknown")]
    UnknownCodec(u8),
    #[error("a record batch cannot be decompressed: {0}")]
    Decompression(String),
    #[error("a record batch is over the limit of {} MiB when decompressed", compression::LIMIT >> 20)]
    TooLarge,
}
