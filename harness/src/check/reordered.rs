//! A partition's records are not in the order fed.
//!
//! ```text
//! fed   0 1
//! log   1 0 commit
//! ```
//!
//! Only a record's first copy counts, so a replay is a duplicate and no more. A pipeline may
//! repartition, so only records from the same input partition are compared.

use std::collections::HashMap;

use super::case::Case;
use super::evidence::{Places, by_batch};
use super::id_set::IdSet;
use super::{Kind, Violation};
use crate::history::{Mode, RecordId};

pub(super) fn check(case: &Case) -> Vec<Violation> {
    let setup = &case.history.setup;
    if !setup.sink.claims.order {
        return Vec::new();
    }
    let mut seen = in_several_partitions(case);
    let mut late = case.no_ids();
    // For each batch, its first late record: the id, one that it follows, and where it is.
    let mut found = HashMap::new();
    // For each source, its highest id so far in the partition that is being read.
    let mut highest: Vec<Option<(i32, RecordId)>> = vec![None; setup.expected.partitions as usize];
    for (log, span) in case.visible_spans() {
        for (offset, id) in case.copies(span) {
            if !case.expected.contains(id) || !seen.insert(id) {
                continue;
            }
            let source = if setup.sink.mode == Mode::Pipeline { case.source(id) } else { 0 };
            match highest[source] {
                Some((partition, ahead)) if partition == log.partition && id < ahead => {
                    late.insert(id);
                    let batch = setup.expected.batch_of(id).map(|batch| batch.id);
                    found.entry(batch).or_insert((id, ahead, log.partition, offset));
                }
                _ => highest[source] = Some((log.partition, id)),
            }
        }
    }
    by_batch(case, Kind::Reordered, &late, |records, batch| {
        let (id, ahead, partition, offset) = found[&Some(batch.id)];
        let clause = format!(
            "{records} {} out of order: in partition {partition}, record {id} is at offset \
             {offset}, after record {ahead}",
            records.agree("is", "are"),
        );
        (clause, Places::of(case, &late, batch.ids, |span| span.fate.is_visible()))
    })
}

/// The records with copies in several partitions, of which the log cannot tell the first.
fn in_several_partitions(case: &Case) -> IdSet {
    let (mut earlier, mut several) = (case.no_ids(), case.no_ids());
    if case.repeated.is_empty() {
        return several;
    }
    for log in case.history.output() {
        let visible = log.spans.iter().filter(|span| span.fate.is_visible());
        let ids = || visible.clone().flat_map(|span| case.copies(span)).map(|(_, id)| id);
        for id in ids().filter(|id| earlier.contains(*id)) {
            several.insert(id);
        }
        for id in ids() {
            earlier.insert(id);
        }
    }
    several
}
