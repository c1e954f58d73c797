//! A transaction of this run is open after the broker should have ended it.
//!
//! ```text
//! log      0, and no marker
//! runner   waits out the transaction's timeout and the broker's scan
//! ```
//!
//! Only the runner has a clock and can ask a coordinator, so it is the one that says when.

use super::case::Case;
use super::evidence::first_few;
use super::{Kind, Place, Violation, words};
use crate::history::What;

pub(super) fn check(case: &Case) -> Vec<Violation> {
    let undecided = case.events().filter_map(|(index, what)| match what {
        What::Undecided { producer, topic, partition, offset, told } => {
            Some((index, producer, topic, *partition, *offset, told))
        }
        _ => None,
    });
    first_few(undecided, "partition", |(index, producer, topic, partition, offset, told)| {
        let clause = format!(
            "a transaction of producer {} is still open at offset {offset} of {}, partition \
             {partition}, and holds up every read_committed consumer there: {}",
            producer.id,
            words::short(topic),
            words::clause(told),
        );
        let topic = topic.clone();
        let places = vec![Place { topic, partition, first_offset: offset, last_offset: offset }];
        Violation { places, ..Violation::in_events(case, Kind::Hanging, &clause, vec![index]) }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::made_up::Run;

    #[test]
    fn an_undecided_transaction_hangs() {
        let found = Run::driven().write([0]).undecided().found(Kind::Hanging);
        assert_eq!(
            found[0].message,
            "a transaction of producer 7 is still open at offset 0 of out, partition 0, and holds \
             up every read_committed consumer there: it has no coordinator."
        );
        assert_eq!((found[0].places.len(), &*found[0].events), (1, &[5][..]));
    }

    #[test]
    fn a_transaction_that_is_merely_open_does_not() {
        assert_eq!(Run::driven().write([0]).told(Kind::Hanging), "");
    }
}
