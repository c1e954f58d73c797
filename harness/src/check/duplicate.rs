//! A record is committed more than once.
//!
//! ```text
//! fed   0
//! log   0 commit 0 commit
//! ```
//!
//! Aborted and open copies do not count. A sink that claims at-least-once delivery is exempt.

use super::case::Case;
use super::evidence::{Places, by_batch};
use super::{Kind, Violation};
use crate::history::Delivery;

pub(super) fn check(case: &Case) -> Vec<Violation> {
    if case.history.setup.sink.claims.delivery == Delivery::AtLeastOnce {
        return Vec::new();
    }
    by_batch(case, Kind::Duplicate, &case.repeated, |records, batch| {
        let places = Places::of(case, &case.repeated, batch.ids, |span| span.fate.is_visible());
        let often = match (records.count, places.copies) {
            (count, copies) if copies == 2 * count => "twice".into(),
            (1, copies) => format!("{copies} times"),
            (_, copies) => format!("more than once, in {copies} copies"),
        };
        let are = records.agree("is", "are");
        (format!("{records} {are} committed {often}: {places}"), places)
    })
}
