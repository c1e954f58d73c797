//! A record is not committed, though it was acknowledged or a later one from its source is.
//!
//! ```text
//! fed   0                    fed   0 1
//! sink  acknowledges 0       log   1 commit
//! log   (empty)
//! ```
//!
//! A record's source is the partition that the workload deals it to. A record that is merely
//! not there yet is not lost: it keeps the run from passing, and may make the sink `stuck`.

use super::case::Case;
use super::evidence::{Places, by_batch};
use super::id_set::{IdSet, disjoint};
use super::{Kind, Violation, words};
use crate::history::{Fate, IdRange, Mode, Phase, RecordId, What};

pub(super) fn check(case: &Case) -> Vec<Violation> {
    if case.gone.is_empty() {
        return Vec::new();
    }
    let (acknowledged, furthest) = (acknowledged(case), furthest(case));
    let mut lost = case.no_ids();
    for id in case.gone.iter_in(IdRange::new(0, u64::MAX)) {
        if acknowledged.contains(id) || id < furthest[case.source(id)] {
            lost.insert(id);
        }
    }
    by_batch(case, Kind::Lost, &lost, |records, batch| {
        let (are, them) = (records.agree("is", "are"), records.agree("it", "them"));
        let though = if lost.iter_in(batch.ids).all(|id| acknowledged.contains(id)) {
            format!("the sink acknowledged {them}")
        } else if case.history.setup.sink.mode == Mode::Pipeline {
            "later records of the same input partition are".into()
        } else {
            "later records for the same partition are".into()
        };
        let mut clause = format!("{records} {are} not committed, though {though}");
        let places = Places::of(case, &lost, batch.ids, |_| true);
        if places.copies > 0 {
            let aborted = Places::of(case, &lost, batch.ids, |span| span.fate == Fate::Aborted);
            let fate = if aborted.copies == places.copies { "aborted" } else { "uncommitted" };
            clause += &format!(". The log holds only {fate} copies: {places}");
        }
        let refusal = case.events().find_map(|(_, what)| match what {
            What::Refused { id, reason, .. } if batch.ids.contains(*id) && lost.contains(*id) => {
                Some((id, words::short(reason)))
            }
            _ => None,
        });
        if let Some((id, reason)) = refusal {
            clause +=
                &format!(". The sink refused record {id} (\"{reason}\"), which is not too large");
        }
        (clause, places)
    })
}

/// What the sink acknowledged before the log was read.
fn acknowledged(case: &Case) -> IdSet {
    let in_time =
        case.events().take_while(|(_, what)| **what != What::Phase { phase: Phase::Read });
    let ranges = in_time.filter_map(|(_, what)| match what {
        What::Acknowledged { ids, .. } => Some(*ids),
        _ => None,
    });
    let mut acknowledged = case.no_ids();
    disjoint(ranges.collect()).into_iter().for_each(|range| acknowledged.insert_range(range));
    acknowledged
}

/// For each source, the record before which nothing more can be on its way.
fn furthest(case: &Case) -> Vec<RecordId> {
    let setup = &case.history.setup;
    let mut furthest = vec![RecordId(0); setup.expected.partitions as usize];
    let any_order = setup.sink.mode == Mode::Pipeline && !setup.sink.claims.order;
    if !(any_order && case.cut_short()) {
        let fed = case.batches().iter().filter(|batch| case.fed.contains(&batch.id));
        for id in fed.flat_map(|batch| case.visible.iter_in(batch.ids)) {
            furthest[case.source(id)] = id;
        }
    }
    furthest
}
