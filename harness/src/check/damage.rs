//! Histories that no run could have written, or that are too large to judge.
//!
//! The checks rely on what is tested here, for their arithmetic and for their running time.

use std::collections::HashSet;

use crate::history::{Batch, Expected, History, PartitionLog, Stride};

const MOST_RECORDS_FED: u64 = 250_000_000;
const MOST_RECORDS_IN_THE_LOG: u64 = 1_000_000_000;
const MOST_PARTITIONS: u32 = 1_000_000;
const MOST_EXPECT_LINES: usize = 1_000;

/// What is wrong with the history, if anything is.
pub(super) fn find(history: &History) -> Option<String> {
    if history.setup.expect.len() > MOST_EXPECT_LINES {
        return Some(format!("it has more than {MOST_EXPECT_LINES} `expect` lines"));
    }
    in_workload(&history.setup.expected).or_else(|| in_log(&history.log.as_ref()?.partitions))
}

fn in_workload(expected: &Expected) -> Option<String> {
    let batches = &expected.batches;
    let mut next = 0;
    for Batch { id, ids, .. } in batches {
        if ids.first.0 != next || ids.last < ids.first {
            return Some(format!("the ids of batch {id} do not follow those before it"));
        }
        if ids.last.0 >= MOST_RECORDS_FED {
            return Some(format!("its workload has more than {MOST_RECORDS_FED} records"));
        }
        next = ids.last.0 + 1;
    }
    if !batches.is_sorted_by(|a, b| a.id < b.id) {
        return Some("its batches are out of order".into());
    }
    let partitions = expected.partitions;
    (!(1..=MOST_PARTITIONS).contains(&partitions))
        .then(|| format!("its workload has {partitions} partitions"))
}

fn in_log(partitions: &[PartitionLog]) -> Option<String> {
    let mut names = HashSet::new();
    let mut records = 0_u64;
    for log in partitions {
        let partition = log.partition;
        if !names.insert((&log.topic, partition)) {
            return Some(format!("its log lists partition {partition} twice"));
        }
        let mut next = 0;
        for span in &log.spans {
            let possible = span.first_offset >= next
                && span.count > 0
                && span.ids.is_none_or(|ids| rise(ids, span.count));
            match span.first_offset.checked_add_unsigned(span.count) {
                Some(end) if possible => next = end,
                _ => {
                    let offset = span.first_offset;
                    return Some(format!(
                        "its log is damaged at partition {partition}, offset {offset}"
                    ));
                }
            }
            records = records.saturating_add(span.count);
        }
    }
    (records > MOST_RECORDS_IN_THE_LOG)
        .then(|| format!("its log has more than {MOST_RECORDS_IN_THE_LOG} records"))
}

/// Whether `count` ids of this stride are all different, and fit their type.
fn rise(ids: Stride, count: u64) -> bool {
    let last = ids.step.checked_mul(count - 1).and_then(|rise| rise.checked_add(ids.first.0));
    last.is_some() && (ids.step > 0 || count == 1)
}
