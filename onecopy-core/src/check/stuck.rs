//! After the faults are cleared, the sink makes no progress, or keeps crashing.
//!
//! ```text
//! fed      0
//! log      (empty)
//! runner   gives up waiting
//! ```
//!
//! A stall that the sink file or a slow broker [explains](super::ending) does not count.

use std::collections::HashSet;

use super::evidence::Records;
use super::indexed::IndexedHistory;
use super::run_end::End;
use super::{Kind, Violation, ending, words};
use crate::history::{Api, Ending, EventKind, IdRange};

/// New pipelines often hit this, and nothing in their own output explains it.
const OFFSETS_HANG: &str = ". The sink added its group to a transaction and never sent the \
    offsets. librdkafka 2.16 hangs in this way after a lost connection, unless the producer has \
    `metadata.recovery.strategy=none`";

pub(super) fn check(indexed: &IndexedHistory) -> Vec<Violation> {
    let stalls = indexed.ends.iter().filter(|end| ending::excuse(indexed, end).is_none());
    let stalls = stalls.filter(|end| !ending::failed_loudly(indexed, end));
    stalls.filter_map(|end| violation(indexed, end)).collect()
}

fn violation(indexed: &IndexedHistory, end: &End) -> Option<Violation> {
    let seconds = end.waited().as_secs();
    let mut clause = match end.ending {
        Ending::Deadline if end.index > indexed.final_restart() => {
            format!("the sink was started once more, and did not resume reading within {seconds} s")
        }
        Ending::Deadline => format!("the sink committed nothing new for {seconds} s"),
        Ending::CrashLoop(failures) => {
            format!("the sink failed {failures} times in a row, and committed nothing new")
        }
        Ending::SinkFailed if indexed.halts_from().is_none() => {
            "the sink failed, and may not be restarted".to_owned()
        }
        _ => return None,
    };
    let missing = Records::among(&indexed.gone, IdRange::new(0, u64::MAX));
    if missing.count > 0 {
        let subject = words::capitalised(&missing.to_string());
        clause += &format!(". {subject} {} not committed", missing.agree("is", "are"));
    }
    if end.ending == Ending::Deadline && has_unsent_offsets(indexed, end) {
        clause += OFFSETS_HANG;
    }
    let violation = Violation::in_events(indexed, Kind::Stuck, &clause, vec![end.index]);
    Some(Violation { records: missing.ranges, ..violation })
}

fn has_unsent_offsets(indexed: &IndexedHistory, end: &End) -> bool {
    let mut unsent = HashSet::new();
    for (_, kind) in indexed.events().take(end.index) {
        match kind {
            EventKind::Request(request) if request.api == Api::AddOffsetsToTxn => {
                unsent.insert(request.instance);
            }
            EventKind::Request(request)
                if matches!(request.api, Api::TxnOffsetCommit | Api::EndTxn) =>
            {
                unsent.remove(&request.instance);
            }
            EventKind::Exited { instance, .. } => drop(unsent.remove(instance)),
            _ => {}
        }
    }
    !unsent.is_empty()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::builder::Run;
    use crate::history::Phase;

    #[rstest]
    #[case::with_records_left(
        Run::driven().commit(0..4).stall(), "the sink committed nothing new for 9 s. Records 4–11 are not committed."
    )]
    #[case::with_none_left(Run::clean().stall(), "the sink committed nothing new for 9 s.")]
    #[case::crash_loop(
        Run::clean().ended(Ending::CrashLoop(6)),
        "the sink failed 6 times in a row, and committed nothing new."
    )]
    #[case::no_restart(
        Run::clean().ended(Ending::SinkFailed), "the sink failed, and may not be restarted."
    )]
    #[case::after_the_last_restart(
        Run::clean().phase(Phase::Restart).stall(),
        "the sink was started once more, and did not resume reading within 9 s."
    )]
    fn a_stall_is_reported_with_the_missing_records(#[case] run: Run, #[case] message: &str) {
        assert_eq!(run.messages(Kind::Stuck), message);
    }

    #[rstest]
    #[case::drained(Run::driven().commit(0..4))]
    #[case::unsettled(Run::driven().commit(0..4).ended(Ending::Unsettled))]
    fn missing_records_alone_do_not_make_a_sink_stuck(#[case] run: Run) {
        assert_eq!(run.messages(Kind::Stuck), "");
    }

    #[test]
    fn the_hang_of_librdkafka_is_named_only_where_it_shows() {
        let added = || Run::driven().send(Api::AddOffsetsToTxn).answer(0);
        assert!(added().stall().messages(Kind::Stuck).contains("metadata.recovery.strategy"));
        let went_on = added().send(Api::TxnOffsetCommit).answer(0);
        assert!(!went_on.stall().messages(Kind::Stuck).contains("librdkafka"));
        let crashing = added().ended(Ending::CrashLoop(6));
        assert!(!crashing.messages(Kind::Stuck).contains("librdkafka"));
    }

    #[test]
    fn the_missing_records_are_the_evidence() {
        let found = Run::driven().commit(0..4).stall().found(Kind::Stuck);
        assert_eq!(found[0].records, [IdRange::new(4, 11)]);
    }
}
