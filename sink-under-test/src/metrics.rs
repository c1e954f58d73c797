//! A sink's counters and gauges.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;

/// The values at one moment, summed over all workers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// Transactions aborted after a failure.
    pub aborts: u64,
    /// Commits that were retried, while their records were delivered or after.
    pub commit_retries: u64,
    /// Records whose delivery failed, or was given up with their transaction.
    pub delivery_errors: u64,
    /// Records committed by this instance. Replays and the cut of batches do not change it.
    pub committed_records: u64,
    /// Records dropped because the client refused them.
    pub refused_records: u64,
    /// Bytes in the spool, in memory and in its file.
    pub spool_bytes: u64,
    /// Records handed to librdkafka and not yet delivered.
    pub queued_messages: u64,
    /// The bytes of their keys and values.
    pub queued_bytes: u64,
}

impl Metrics {
    /// The values in Prometheus's text format, with names that start with `sink_`.
    pub fn to_prometheus(&self) -> String {
        let families = [
            ("aborts_total", "Transactions aborted after a failure.", self.aborts),
            ("commit_retries_total", "Commits retried.", self.commit_retries),
            ("delivery_errors_total", "Failed deliveries of a record.", self.delivery_errors),
            ("committed_records_total", "Records committed.", self.committed_records),
            ("refused_records_total", "Records that the client refused.", self.refused_records),
            ("spool_bytes", "Bytes in the spool.", self.spool_bytes),
            ("queued_messages", "Records awaiting delivery.", self.queued_messages),
            ("queued_bytes", "Bytes awaiting delivery.", self.queued_bytes),
        ];
        families.into_iter().fold(String::new(), |mut text, (name, help, value)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(text, "# HELP sink_{name} {help}\n# TYPE sink_{name} {kind}");
            let _ = writeln!(text, "sink_{name} {value}");
            text
        })
    }
}

/// The live values. The queue is counted as two sums, so that the thread that sends and the
/// thread that takes delivery reports never write to one cache line.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub aborts: Counter,
    pub commit_retries: Counter,
    pub delivery_errors: Counter,
    pub committed_records: Counter,
    pub refused_records: Counter,
    pub spool_bytes: Counter,
    pub sent_messages: Counter,
    pub sent_bytes: Counter,
    pub settled_messages: Counter,
    pub settled_bytes: Counter,
}

impl Counters {
    pub fn read(&self) -> Metrics {
        Metrics {
            aborts: self.aborts.get(),
            commit_retries: self.commit_retries.get(),
            delivery_errors: self.delivery_errors.get(),
            committed_records: self.committed_records.get(),
            refused_records: self.refused_records.get(),
            spool_bytes: self.spool_bytes.get(),
            queued_messages: self.sent_messages.get().saturating_sub(self.settled_messages.get()),
            queued_bytes: self.sent_bytes.get().saturating_sub(self.settled_bytes.get()),
        }
    }
}

#[derive(Debug, Default)]
#[repr(align(64))]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prometheus_text_has_a_typed_family_for_every_metric() {
        let metrics = Metrics { aborts: 2, spool_bytes: 512, ..Metrics::default() };
        let text = metrics.to_prometheus();
        assert!(text.contains("# TYPE sink_aborts_total counter\nsink_aborts_total 2\n"));
        assert!(text.contains("# TYPE sink_spool_bytes gauge\nsink_spool_bytes 512\n"));
        for name in serde_json::to_value(metrics).unwrap().as_object().unwrap().keys() {
            assert!(text.contains(&format!("\nsink_{name}")), "{name} is missing");
        }
    }
}
