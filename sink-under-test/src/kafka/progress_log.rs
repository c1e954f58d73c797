//! Reads the progress topic.
//!
//! A `read_committed` consumer sees the log end at the first open transaction, whoever's it is,
//! and this sink's last commit may lie behind that. So this reads on until it is at the high
//! watermark. Its client lives for one read, and an empty topic needs none.

use std::collections::BTreeMap;
use std::ops::Range;
use std::thread;

use super::call::wait;
use super::native::{Fetched, PartitionReader, TopicHandle};
use super::properties;
use crate::Fatal;
use crate::parts::Context;
use crate::progress::{self, PARTITION};
use crate::recovery::{Class, Failure};
use crate::seam::{Entry, ProgressLog};

pub(crate) struct KafkaProgressLog {
    context: Context,
    /// A read that timed out, to be resumed.
    scan: Option<Scan>,
}

struct Scan {
    reader: PartitionReader,
    latest: BTreeMap<Vec<u8>, Entry>,
}

impl KafkaProgressLog {
    pub fn new(context: &Context) -> Self {
        Self { context: context.clone(), scan: None }
    }

    fn start_scan(&self, offset: i64) -> Result<Scan, Fatal> {
        let config = &self.context.config;
        let topic = TopicHandle::new(properties::consumer(config)?, &config.progress_topic)?;
        let reader = PartitionReader::start(topic, PARTITION, offset)?;
        Ok(Scan { reader, latest: BTreeMap::new() })
    }
}

impl ProgressLog for KafkaProgressLog {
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
            Fetched::Error(code) => Some(Err(Failure::new(Class::Retriable, code))),
        });
        match reached {
            Err(failure) if failure == Failure::timed_out() => {
                self.scan = Some(scan);
                let cause = "timed out; a transaction may be open on the progress topic".into();
                Err(Failure { cause, ..failure })
            }
            // After an error librdkafka may skip what it could not read, so a retry starts afresh.
            ended => {
                thread::spawn(move || drop(scan.reader));
                let mut entries: Vec<_> = scan.latest.into_values().collect();
                entries.sort_by_key(|entry| entry.offset);
                ended.map(|()| entries)
            }
        }
    }
}
