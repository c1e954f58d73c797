//! A committed record's key, value or headers differ from those fed.
//!
//! ```text
//! fed   0, with a null value
//! log   0, with an empty value; commit
//! ```
//!
//! A history keeps no content: the log's reader compares each record and notes the differences.

use super::case::{Case, copies_in};
use super::evidence::{Places, by_batch};
use super::words::short;
use super::{Kind, Violation};
use crate::history::Span;

pub(super) fn check(case: &Case) -> Vec<Violation> {
    let differs = |span: &Span| span.fate.is_visible() && span.difference.is_some();
    let spans = || case.spans().map(|(_, span)| span).filter(|span| differs(span));
    let mut corrupted = case.no_ids();
    for (_, id) in spans().flat_map(|span| case.copies(span)) {
        corrupted.insert(id);
    }
    by_batch(case, Kind::Corrupted, &corrupted, |records, batch| {
        let places = Places::of(case, &corrupted, batch.ids, differs);
        let differ = records.agree("differs", "differ");
        let mut clause = format!("{records} {differ} from what was fed: {places}");
        // A span tells only how its first record differs, and that one may be of an earlier batch.
        let example = spans()
            .filter(|span| copies_in(span, batch.ids).next().is_some())
            .filter_map(|span| Some((span.ids?.first, span.difference.as_deref()?)))
            .min_by_key(|(id, _)| (!batch.ids.contains(*id), *id));
        if let Some((id, difference)) = example {
            clause += &format!(
                ". The {} of record {id} should be {}, and the log has {}",
                short(&difference.part),
                short(&difference.expected),
                short(&difference.found),
            );
        }
        (clause, places)
    })
}
