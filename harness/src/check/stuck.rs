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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::made_up::Run;

    #[rstest]
    #[case::with_records_left(
        Run::driven().commit(0..4).stall(), "nothing came for 9 s. Records 4–11 are not committed."
    )]
    #[case::with_none_left(Run::clean().stall(), "nothing came for 9 s.")]
    fn a_stall_is_told_with_what_is_missing(#[case] run: Run, #[case] told: &str) {
        assert_eq!(run.told(Kind::Stuck), told);
    }

    #[rstest]
    #[case::unfinished(Run::driven().commit(0..4))]
    fn only_the_runner_can_call_a_sink_stuck(#[case] run: Run) {
        assert_eq!(run.told(Kind::Stuck), "");
    }

    #[test]
    fn the_missing_records_are_the_evidence() {
        let found = Run::driven().commit(0..4).stall().found(Kind::Stuck);
        assert_eq!(found[0].records, [IdRange::new(4, 11)]);
    }
}
