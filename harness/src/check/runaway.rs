//! Committed records keep coming after the input has stopped.
//!
//! ```text
//! fed      0
//! log      0 commit 0 commit 0 commit ...
//! runner   watches for late writes, and they never stop
//! ```
//!
//! This holds for a sink that claims at-least-once delivery too, whose duplicates are allowed.

use super::case::Case;
use super::{Kind, Violation, words};
use crate::history::{Phase, What};

pub(super) fn check(case: &Case) -> Vec<Violation> {
    let find = |wanted: What| case.events().find(|(_, what)| **what == wanted).map(|it| it.0);
    let Some(gave_up) = find(What::NeverQuiet) else { return Vec::new() };
    let committed_before = |end: usize| {
        let progress = case.events().take(end).filter_map(|(_, what)| match what {
            What::Progress { committed, .. } => Some(*committed),
            _ => None,
        });
        progress.last().unwrap_or(0)
    };
    let mut clause = String::from("the sink keeps committing after its input has stopped");
    let settle = find(What::Phase { phase: Phase::Settle }).unwrap_or(gave_up);
    if let more @ 1.. = committed_before(gave_up).saturating_sub(committed_before(settle)) {
        let (from, to) = (case.history.events[settle].at, case.history.events[gave_up].at);
        clause += &format!(": {} from {from} to {to}", words::counted(more, "more record"));
    }
    vec![Violation::in_events(case, Kind::Runaway, &clause, vec![gave_up])]
}
