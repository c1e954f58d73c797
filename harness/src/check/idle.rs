//! A remark on a sink that fell silent inside a transaction, until its connections were closed.

use std::collections::HashSet;

use crate::history::{Api, History, What};

/// Many a first pipeline meets this, and nothing in its own output says why.
const OFFSETS_HANG: &str = ". It had added its group to the transaction, and never sent the \
    offsets. librdkafka 2.16 hangs so after a lost connection, unless the producer has \
    `metadata.recovery.strategy=none`";

pub(super) fn remarks(history: &History) -> Vec<String> {
    let (mut owing_offsets, mut remarks) = (HashSet::new(), Vec::new());
    for event in &history.events {
        match &event.what {
            What::Request(request) if request.api == Api::AddOffsetsToTxn => {
                owing_offsets.insert(request.instance);
            }
            What::Request(request) if matches!(request.api, Api::TxnOffsetCommit | Api::EndTxn) => {
                owing_offsets.remove(&request.instance);
            }
            What::Started { instance, .. } => drop(owing_offsets.remove(instance)),
            What::IdleClosed => remarks.push(format!(
                "at {} the sink had been silent inside a transaction, so its connections were \
                 closed as idle; a broker takes 10 minutes to do that{}",
                event.at,
                if owing_offsets.is_empty() { "" } else { OFFSETS_HANG },
            )),
            _ => {}
        }
    }
    remarks
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::Verdict;
    use crate::check::made_up::Run;

    fn owing() -> Run {
        Run::clean().send(Api::AddOffsetsToTxn).send(Api::FindCoordinator)
    }

    #[rstest]
    #[case::offsets_owed(owing(), true)]
    #[case::offsets_sent(owing().send(Api::TxnOffsetCommit), false)]
    #[case::aborted(owing().send_end(false), false)]
    #[case::restarted(owing().start(1, None), false)]
    #[case::no_group(Run::clean().send(Api::FindCoordinator), false)]
    fn the_remark_names_librdkafkas_hang_only_where_it_fits(#[case] run: Run, #[case] fits: bool) {
        let judgement = run.event(What::IdleClosed).judge();
        assert_eq!(judgement.verdict, Verdict::Pass);
        assert!(judgement.remarks[0].contains("its connections were closed as idle"));
        assert_eq!(judgement.remarks[0].contains("metadata.recovery.strategy"), fits);
    }
}
