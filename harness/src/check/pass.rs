//! What a run must show, besides having no violation, to be a pass.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::case::Case;
use super::evidence::Records;
use super::expectation;
use super::words::{clause, counted, short};
use crate::history::{Fate, IdRange, Producer, What};

/// Why this run proves nothing. Empty if it is a pass.
pub(super) fn obstacles(case: &Case) -> Vec<String> {
    let mut reasons = unfired_faults(case);
    reasons.extend(case.unread.iter().cloned());
    reasons.extend(open_transaction(case));
    reasons.extend(unfinished_workload(case));
    reasons.extend(bypassed_proxy(case));
    reasons.extend(expectation::unsettled(case));
    reasons
}

fn unfired_faults(case: &Case) -> Vec<String> {
    let triggered = case.events().filter_map(|(_, what)| match what {
        What::Triggered { fault, .. } => Some(*fault),
        _ => None,
    });
    let triggered: HashSet<_> = triggered.collect();
    let tell = |fault: usize| {
        let why = if triggered.contains(&fault) {
            "it was triggered, but did not take effect"
        } else {
            "its trigger never occurred, so compare its `when` with the requests in the history"
        };
        let words = clause(&case.history.setup.faults[fault]);
        format!("fault {} ({words}) did not fire: {why}", fault + 1)
    };
    case.unfired().map(tell).collect()
}

/// On any topic, since a transaction that is open on one may not be over on the others.
fn open_transaction(case: &Case) -> Option<String> {
    let producers: HashSet<_> =
        case.traffic.writes().filter_map(|it| Some(it.producer?.id)).collect();
    case.history.log.iter().flat_map(|log| &log.partitions).find_map(|log| {
        let span = log.spans.iter().filter(|span| span.fate == Fate::Open).find(|span| {
            span.ids.is_some() || span.producer.is_some_and(|it| producers.contains(&it.id))
        })?;
        Some(format!(
            "a transaction of the sink was still open when the log was read: {}, partition {}, \
             offset {}",
            short(&log.topic),
            log.partition,
            span.first_offset,
        ))
    })
}

fn unfinished_workload(case: &Case) -> Option<String> {
    if case.expected.is_empty() {
        return Some("the sink was fed no record to commit".into());
    }
    let missing = Records::among(&case.missing, IdRange::new(0, u64::MAX));
    if missing.count > 0 && case.unread.is_empty() {
        let were = missing.agree("was", "were");
        return Some(format!("{missing} {were} fed, and not yet committed when the run ended"));
    }
    let closed = case.fed.contains(&case.batches().last()?.id);
    (!closed && case.held_from().is_none())
        .then(|| "the run ended before the closing batch was fed".into())
}

fn bypassed_proxy(case: &Case) -> Option<String> {
    type Writer = (i32, Option<Producer>);
    let mut unseen: BTreeMap<Writer, u64> = BTreeMap::new();
    for (log, span) in case.visible_spans() {
        *unseen.entry((log.partition, span.producer)).or_default() += span.count;
    }
    // A retry has its original's first sequence. Without a producer, each write is appended anew.
    let mut writes: HashMap<(Writer, i32), u64> = HashMap::new();
    for write in case.traffic.writes().filter(|it| it.topic == case.history.setup.topics.output) {
        let seen =
            writes.entry(((write.partition, write.producer), write.first_sequence)).or_default();
        let records = u64::from(write.records);
        *seen = if write.producer.is_some() { records.max(*seen) } else { records + *seen };
    }
    for ((writer, _), records) in writes {
        unseen.entry(writer).and_modify(|left| *left = left.saturating_sub(records));
    }
    let unseen: u64 = unseen.values().sum();
    (unseen > 0).then(|| {
        format!(
            "{} did not come through the proxy, and so escaped the faults: the sink must reach \
             Kafka only at ONECOPY_BOOTSTRAP",
            counted(unseen, "committed record"),
        )
    })
}
