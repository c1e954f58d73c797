//! What the delivery reports say about the open transaction.
//!
//! A report of success can be wrong after an abort. librdkafka takes back the sequence numbers of
//! the records that it purges, even of those that the broker appended before their reply was lost.
//! A replay then carries the same numbers, and the broker takes it for a retry: it appends nothing,
//! and answers with the offset of the aborted copy. So a partition that had records purged is
//! *suspect* until a delivery to it is seen to lie in the open transaction.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::DeliveryResult;
use rdkafka::producer::ProducerContext;
use rdkafka::{ClientContext, Message};

use crate::Monitor;
use crate::recovery::{Class, Failure};

/// A broker remembers this many of a producer's writes, and each false success uses one up.
const REMEMBERED_WRITES: u8 = 5;

/// A topic and a partition's number.
pub(super) type Partition = (String, i32);

pub(super) struct Deliveries {
    monitor: Monitor,
    /// Whether a delivery of the open transaction has failed.
    failed: AtomicBool,
    /// Whether there are suspects. It spares the usual report the lock.
    wary: AtomicBool,
    findings: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    /// The first failure that is more than the echo of another.
    cause: Option<Failure>,
    suspects: BTreeMap<Partition, Suspect>,
}

#[derive(Default)]
struct Suspect {
    /// Of the open transaction's first delivery.
    offset: Option<i64>,
    false_successes: u8,
}

impl Deliveries {
    pub fn new(monitor: Monitor) -> Self {
        Self { monitor, failed: false.into(), wary: false.into(), findings: Mutex::default() }
    }

    pub fn any_failed(&self) -> bool {
        self.failed.load(Ordering::Acquire)
    }

    pub fn cause(&self) -> Option<Failure> {
        self.findings().cause.clone()
    }

    /// Call it after an abort, which waits for all of its transaction's reports.
    pub fn start_over(&self) {
        let mut findings = self.findings();
        findings.cause = None;
        findings.suspects.values_mut().for_each(|suspect| suspect.offset = None);
        self.failed.store(false, Ordering::Release);
    }

    /// A suspect partition that the open transaction has written to.
    pub fn next_suspect(&self) -> Option<Partition> {
        let findings = self.findings();
        let mut written = findings.suspects.iter().filter(|(_, suspect)| suspect.offset.is_some());
        written.next().map(|(partition, _)| partition.clone())
    }

    /// Judges a suspect by its last stable offset, which cannot pass an open transaction's record.
    /// A false success counts as a failed delivery.
    pub fn judge(&self, partition: &Partition, stable: i64) {
        let mut findings = self.findings();
        let Some(mut suspect) = findings.suspects.remove(partition) else { return };
        let appended = suspect.offset.take().is_some_and(|offset| stable <= offset);
        suspect.false_successes += u8::from(!appended);
        if !appended && suspect.false_successes < REMEMBERED_WRITES {
            findings.suspects.insert(partition.clone(), suspect);
        }
        self.wary.store(!findings.suspects.is_empty(), Ordering::Release);
        drop(findings);
        if !appended {
            self.note_failure(&partition.0, partition.1, Code::DuplicateSequenceNumber);
        }
    }

    fn note_success(&self, topic: &str, partition: i32, offset: i64) {
        if let Some(suspect) = self.findings().suspects.get_mut(&(topic.into(), partition)) {
            suspect.offset.get_or_insert(offset);
        }
    }

    fn note_failure(&self, topic: &str, partition: i32, code: Code) {
        let mut findings = self.findings();
        match code {
            // A record with no partition yet had no sequence number either.
            Code::PurgeQueue | Code::PurgeInflight if partition < 0 => {}
            Code::PurgeQueue | Code::PurgeInflight => {
                findings.suspects.insert((topic.into(), partition), Suspect::default());
                self.wary.store(true, Ordering::Release);
            }
            _ if findings.cause.is_none() => findings.cause = Some(undelivered(topic, code)),
            _ => {}
        }
        self.failed.store(true, Ordering::Release);
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// If the cause is in fact fatal, the abort says so.
pub(super) fn undelivered(topic: &str, code: Code) -> Failure {
    Failure { class: Class::Abortable, code, cause: format!("writing to {topic} failed: {code}") }
}

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let (Ok(message) | Err((_, message))) = result;
        let counters = self.monitor.counters();
        counters.settled_messages.add(1);
        counters.settled_bytes.add((message.key_len() + message.payload_len()) as u64);
        match result {
            Ok(_) if !self.wary.load(Ordering::Acquire) => {}
            Ok(_) => self.note_success(message.topic(), message.partition(), message.offset()),
            Err((error, _)) => {
                counters.delivery_errors.add(1);
                let code = error.rdkafka_error_code().unwrap_or(Code::Fail);
                self.note_failure(message.topic(), message.partition(), code);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_purge() -> Deliveries {
        let deliveries = Deliveries::new(Monitor::default());
        deliveries.note_failure("output", 1, Code::PurgeQueue);
        deliveries.start_over();
        deliveries
    }

    /// Delivers at offsets 40 and 50, and judges with this last stable offset.
    fn replay(deliveries: &Deliveries, stable: i64) -> Option<bool> {
        deliveries.start_over();
        for (partition, offset) in [(0, 0), (1, 40), (1, 50)] {
            deliveries.note_success("output", partition, offset);
        }
        deliveries.judge(&deliveries.next_suspect()?, stable);
        Some(!deliveries.any_failed())
    }

    #[test]
    fn a_delivery_below_the_last_stable_offset_is_the_aborted_copy() {
        let deliveries = after_a_purge();
        assert_eq!(replay(&deliveries, 50), Some(false));
        assert_eq!(replay(&deliveries, 40), Some(true));
        assert_eq!(replay(&deliveries, 50), None);
    }

    #[test]
    fn suspicion_ends_when_the_broker_can_remember_no_more() {
        let deliveries = after_a_purge();
        assert_eq!(std::iter::from_fn(|| replay(&deliveries, 50)).take(9).count(), 5);
    }
}
