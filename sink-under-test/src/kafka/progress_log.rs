//! Reads the progress topic.
//!
//! A `read_committed` consumer sees the log end at the first open transaction, whoever's it is,
//! and this sink's last commit may lie behind that. So one client asks for the high watermark, and
//! another reads until it gets there. Both are closed once the progress is known.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::thread;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;

use super::call::{Call, wait};
use super::native::{Fetched, PartitionReader, TopicHandle};
use super::properties;
use crate::Fatal;
use crate::parts::Context;
use crate::progress::{self, PARTITION};
use crate::recovery::{Class, Failure};
use crate::seam::{Entry, ProgressLog};

pub(crate) struct KafkaProgressLog {
    context: Context,
    /// The client that asks for the offsets.
    surveyor: Option<(Arc<BaseConsumer>, TopicHandle)>,
    survey: Call<Range<i64>>,
    /// A read that timed out, to be resumed.
    scan: Option<Scan>,
}

struct Scan {
    reader: PartitionReader,
    latest: BTreeMap<Vec<u8>, Entry>,
}

impl KafkaProgressLog {
    pub fn new(context: &Context) -> Self {
        // Connects while the producer fences. If this fails, `offsets` tries again and says why.
        let surveyor = connect(context, "read_uncommitted").ok();
        Self { context: context.clone(), surveyor, survey: Call::idle(), scan: None }
    }

    fn start_scan(&self, offset: i64) -> Result<Scan, Fatal> {
        let (_, topic) = connect(&self.context, "read_committed")?;
        let reader = PartitionReader::start(topic, PARTITION, offset)?;
        Ok(Scan { reader, latest: BTreeMap::new() })
    }
}

impl ProgressLog for KafkaProgressLog {
    fn offsets(&mut self) -> Result<Range<i64>, Failure> {
        let (client, _) = match &mut self.surveyor {
            Some(surveyor) => surveyor,
            none => none.insert(
                connect(&self.context, "read_uncommitted").map_err(|e| Failure::fatal(&e))?,
            ),
        };
        let (client, topic) = (Arc::clone(client), self.context.config.progress_topic.clone());
        let timeout = properties::request_timeout(&self.context.config);
        let offsets = self.survey.join_or_start(&self.context, move || {
            match client.fetch_watermarks(&topic, PARTITION, timeout) {
                Ok((low, high)) if 0 <= low && low <= high => Ok(low..high),
                Ok(_) => Err(unread(RDKafkaErrorCode::OffsetNotAvailable)),
                Err(e) => Err(unread(e.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail))),
            }
        })?;
        close(self.surveyor.take());
        Ok(offsets)
    }

    fn read(&mut self, offsets: Range<i64>) -> Result<Vec<Entry>, Failure> {
        if offsets.is_empty() {
            return Ok(Vec::new());
        }
        let mut scan = match self.scan.take() {
            Some(scan) => scan,
            None => self.start_scan(offsets.start).map_err(|e| Failure::fatal(&e))?,
        };
        let id = &self.context.config.id;
        let reached = wait(&self.context, |slice| match scan.reader.next(slice)? {
            Fetched::End(offset) => (offset >= offsets.end).then_some(Ok(())),
            Fetched::Record(entry) => {
                let last = entry.offset + 1 >= offsets.end;
                if progress::belongs_to(id, &entry.key) {
                    scan.latest.insert(entry.key.clone(), entry);
                }
                last.then_some(Ok(()))
            }
            Fetched::Error(code) => Some(Err(unread(code))),
        });
        match reached {
            Err(failure) if failure == Failure::timed_out() => {
                self.scan = Some(scan);
                let cause = "timed out; a transaction may be open on the progress topic".into();
                Err(Failure { cause, ..failure })
            }
            // After an error librdkafka may skip what it could not read, so a retry starts afresh.
            ended => {
                close(scan.reader);
                let mut entries: Vec<_> = scan.latest.into_values().collect();
                entries.sort_by_key(|entry| entry.offset);
                ended.map(|()| entries)
            }
        }
    }
}

fn connect(context: &Context, isolation: &str) -> Result<(Arc<BaseConsumer>, TopicHandle), Fatal> {
    let client = properties::consumer(&context.config, isolation).create();
    let client: Arc<BaseConsumer> = Arc::new(client.map_err(properties::invalid)?);
    let topic = TopicHandle::new(client.clone(), &context.config.progress_topic)?;
    Ok((client, topic))
}

/// Closing a client joins its threads, which nothing here needs to wait for.
fn close(client: impl Send + 'static) {
    thread::spawn(move || drop(client));
}

fn unread(code: RDKafkaErrorCode) -> Failure {
    Failure::new(Class::Retriable, code)
}
