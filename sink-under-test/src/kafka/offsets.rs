//! Asks a broker where a partition starts and ends.

use std::ops::Range;
use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::client::Client;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::recovery::{Class, Failure};

/// The end is the high watermark for a `read_uncommitted` client, and else the last stable offset.
pub(crate) fn offsets(
    client: &Client<impl ClientContext>,
    topic: &str,
    partition: i32,
    timeout: Duration,
) -> Result<Range<i64>, Failure> {
    let code = match client.fetch_watermarks(topic, partition, timeout) {
        Ok((low, high)) if low >= 0 => return Ok(low..high),
        Ok(_) => Code::OffsetNotAvailable,
        Err(error) => error.rdkafka_error_code().unwrap_or(Code::Fail),
    };
    // librdkafka would remember that the partition has no leader, and never ask again.
    drop(client.fetch_metadata(Some(topic), timeout));
    Err(Failure::new(Class::Retriable, code))
}
