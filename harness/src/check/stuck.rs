//! After healing the sink makes no progress, or keeps crashing.
//!
//! ```text
//! fed      0
//! log      (empty)
//! runner   gives up waiting
//! ```
//!
//! The runner says when: it knows the deadline, and whether the machine was starved.

use super::case::Case;
use super::evidence::{Records, first_few};
use super::{Kind, Violation, words};
use crate::history::{IdRange, What};

pub(super) fn check(case: &Case) -> Vec<Violation> {
    let stalls = case.events().filter_map(|(index, what)| match what {
        What::Stalled { told, .. } => Some((index, told)),
        _ => None,
    });
    first_few(stalls, "stall", |(index, told)| {
        let mut clause = words::clause(told);
        let missing = Records::among(&case.gone, IdRange::new(0, u64::MAX));
        if missing.count > 0 {
            let subject = words::capitalised(&missing.to_string());
            clause += &format!(". {subject} {} not committed", missing.agree("is", "are"));
        }
        let violation = Violation::in_events(case, Kind::Stuck, &clause, vec![index]);
        Violation { records: missing.ranges, ..violation }
    })
}
