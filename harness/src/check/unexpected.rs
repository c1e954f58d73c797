//! A committed record was never fed, or was meant to be aborted.
//!
//! ```text
//! fed   0, in a batch that the source aborts
//! log   0 commit
//! ```

use super::case::{Case, copies_in};
use super::evidence::{Places, Records, by_batch};
use super::{Kind, Violation, words};
use crate::history::IdRange;

/// How many ids from outside the workload are named.
const MOST_NAMED: usize = 1000;

pub(super) fn check(case: &Case) -> Vec<Violation> {
    let unexpected = case.visible.clone().without(&case.expected);
    let mut violations = by_batch(case, Kind::Unexpected, &unexpected, |records, batch| {
        let places = Places::of(case, &unexpected, batch.ids, |span| span.fate.is_visible());
        let though = if case.fed.contains(&batch.id) {
            "the source aborted that batch"
        } else {
            "that batch was never fed"
        };
        let are = records.agree("is", "are");
        (format!("{records} {are} committed, though {though}: {places}"), places)
    });
    violations.extend(outside_the_workload(case));
    violations.extend(without_ids(case));
    violations
}

fn outside_the_workload(case: &Case) -> Option<Violation> {
    let (mut places, mut ids) = (Places::default(), Vec::new());
    for (log, span) in case.visible_spans() {
        // Ids rise within a span, so those past the workload's end are its tail.
        let mut copies = copies_in(span, IdRange::new(case.end(), u64::MAX)).peekable();
        if let Some((first_offset, _)) = copies.peek() {
            places.add(log, *first_offset, span.last_offset());
            ids.extend(copies.map(|(_, id)| id).take(MOST_NAMED - ids.len()));
        }
    }
    ids.sort_unstable();
    ids.dedup();
    let records = Records::first_of(ids.into_iter(), places.copies);
    let clause = format!(
        "{records} {} committed, though the workload has no such {}: {places}",
        records.agree("is", "are"),
        records.agree("id", "ids"),
    );
    let violation = (places.copies > 0).then(|| of_the_run(case, &clause, places))?;
    Some(Violation { records: records.ranges, ..violation })
}

fn without_ids(case: &Case) -> Option<Violation> {
    let mut places = Places::default();
    for (log, span) in case.visible_spans().filter(|(_, span)| span.ids.is_none()) {
        places.add(log, span.first_offset, span.last_offset());
    }
    let records = words::counted(places.copies, "committed record");
    let have = if places.copies == 1 { "has" } else { "have" };
    let clause = format!("{records} {have} no id of this run in key or value: {places}");
    (places.copies > 0).then(|| of_the_run(case, &clause, places))
}

fn of_the_run(case: &Case, clause: &str, places: Places) -> Violation {
    Violation {
        places: places.kept,
        ..Violation::in_events(case, Kind::Unexpected, clause, vec![])
    }
}
