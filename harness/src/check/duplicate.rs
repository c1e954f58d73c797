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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::made_up::Run;
    use crate::history::{IdRange, PartitionLog};

    #[rstest]
    #[case::trailing(
        Run::clean().commit([11]),
        "record 11 (batch 3) is committed twice: partition 1, offsets 7 and 9."
    )]
    #[case::whole_batch(
        Run::driven().commit(0..4).commit(0..4),
        "records 0–3 (batch 1) are committed twice: partition 0, offsets 0–1 and 3–4; partition \
         1, offsets 0–1 and 3–4."
    )]
    #[case::in_one_transaction(
        Run::driven().commit([0, 0, 0]),
        "record 0 (batch 1) is committed 3 times: partition 0, offsets 0–2."
    )]
    #[case::unevenly(
        Run::driven().plain([0, 0, 0, 2, 2]),
        "records 0 and 2 (batch 1) are committed more than once, in 5 copies: partition 0, \
         offsets 0–4."
    )]
    #[case::across_partitions(
        Run::driven().abort([0]).write_to(1, [0]).commit([0]),
        "record 0 (batch 1) is committed twice: partition 0, offset 2; partition 1, offset 0."
    )]
    fn a_second_visible_copy_is_found(#[case] run: Run, #[case] told: &str) {
        assert_eq!(run.told(Kind::Duplicate), told);
    }

    #[rstest]
    #[case::aborted(Run::clean().abort(0..4))]
    #[case::open(Run::clean().write(0..4))]
    #[case::at_least_once(
        Run::clean().commit(0..4).setup(|it| it.sink.claims.delivery = Delivery::AtLeastOnce)
    )]
    #[case::another_topic(
        Run::clean()
            .log(|log| log.push(PartitionLog { topic: "progress".into(), ..log[0].clone() }))
    )]
    fn other_copies_are_allowed(#[case] run: Run) {
        assert_eq!(run.told(Kind::Duplicate), "");
    }

    #[test]
    fn each_batch_has_a_violation_with_its_own_evidence() {
        let found = Run::clean().commit([2, 3, 4]).found(Kind::Duplicate);
        let records: Vec<_> = found.iter().map(|it| it.records.clone()).collect();
        assert_eq!(records, [[IdRange::new(2, 3)], [IdRange::new(4, 4)]]);
        let places = found[1]
            .places
            .iter()
            .map(|it| (&*it.topic, it.partition, it.first_offset, it.last_offset));
        assert_eq!(places.collect::<Vec<_>>(), [("out", 0, 3, 3), ("out", 0, 10, 10)]);
    }
}
