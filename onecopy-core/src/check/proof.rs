//! A scenario's `proves` lines: whether the run took the recovery path that it is meant to test.

use std::collections::HashSet;

use super::indexed::IndexedHistory;
use super::{expectation, late_request};
use crate::history::{EventKind, IdRange, Mode, Origin, Proof, RecordId, TxnOutcome};

const INVALID_PRODUCER_EPOCH: i16 = 47;
const PRODUCER_FENCED: i16 = 90;

/// A clause for each line that is not met.
pub(super) fn unmet(indexed: &IndexedHistory) -> Vec<String> {
    let mut lines = Vec::new();
    for proof in &indexed.history.setup.proves {
        if !lines.contains(proof) {
            lines.push(*proof);
        }
    }
    // Only a driven sink is fed, or asks for, a batch again.
    let is_pipeline = indexed.history.setup.sink.mode == Mode::Pipeline;
    lines.retain(|proof| !(is_pipeline && matches!(proof, Proof::FedAgain | Proof::Rewind)));
    // The other paths are those of Kafka's producers.
    lines.retain(|proof| super::store::is_topic(indexed) || *proof == Proof::Restart);
    let unmet = lines.into_iter().filter(|proof| !is_met(indexed, *proof));
    unmet.map(describe_unmet).collect()
}

fn describe_unmet(proof: Proof) -> String {
    let what = match proof {
        Proof::AbortedCopy => "no record was aborted and written again",
        Proof::TwoAbortedCopies => "no record was aborted twice and written again",
        Proof::Retry => "the sink never retried the request that the fault matched",
        Proof::Restart => "the sink was never restarted",
        Proof::Fenced => "the broker never told the sink that it was fenced",
        Proof::FedAgain => "the sink was never sent a batch that it had already committed",
        Proof::Rewind => "the sink never asked for a batch again",
        Proof::LateRequest => "no request reached the broker after its transaction had ended",
    };
    format!("{what}, so that recovery path was not tested")
}

fn is_met(indexed: &IndexedHistory, proof: Proof) -> bool {
    let happened = |is_it: fn(&EventKind) -> bool| indexed.events().any(|(_, kind)| is_it(kind));
    match proof {
        Proof::AbortedCopy | Proof::TwoAbortedCopies if indexed.history.setup.expected.job => {
            indexed.spans().any(|(_, span)| span.outcome == TxnOutcome::Aborted)
        }
        Proof::AbortedCopy => aborted_copies(indexed).next().is_some(),
        Proof::TwoAbortedCopies => {
            let mut seen = indexed.no_ids();
            aborted_copies(indexed).any(|id| !seen.insert(id))
        }
        Proof::Retry => retried(indexed),
        Proof::Restart => !expectation::restarts(indexed).is_empty(),
        Proof::Fenced => happened(|kind| {
            matches!(kind, EventKind::Reply(reply) if reply.origin == Origin::Broker
                && matches!(reply.error, INVALID_PRODUCER_EPOCH | PRODUCER_FENCED))
        }),
        Proof::FedAgain => fed_again(indexed),
        Proof::Rewind => happened(|kind| matches!(kind, EventKind::Rewound { .. })),
        Proof::LateRequest => !late_request::find(indexed).is_empty(),
    }
}

/// The id of each aborted copy of a record that is also committed.
fn aborted_copies(indexed: &IndexedHistory) -> impl Iterator<Item = RecordId> {
    let aborted = indexed.spans().filter(|(_, span)| span.outcome == TxnOutcome::Aborted);
    let ids = aborted.flat_map(|(_, span)| indexed.copies(span)).map(|(_, id)| id);
    ids.filter(|id| indexed.visible.contains(*id))
}

fn retried(indexed: &IndexedHistory) -> bool {
    let faulted = indexed.events().filter_map(|(_, kind)| match kind {
        EventKind::Triggered { request, .. } => *request,
        _ => None,
    });
    let faulted: HashSet<_> = faulted.collect();
    let mut awaited = HashSet::new();
    indexed.traffic.exchanges.iter().any(|exchange| {
        let again = awaited.contains(&exchange.first_sent);
        if faulted.contains(&exchange.request.id) {
            awaited.insert(exchange.first_sent);
        }
        again
    })
}

fn fed_again(indexed: &IndexedHistory) -> bool {
    let mut commits = indexed.traffic.commits().into_iter().peekable();
    let batch_of = |id| indexed.history.setup.expected.batch_of(id).map(|batch| batch.id);
    let batches = |ids: IdRange| [ids.first, ids.last].into_iter().filter_map(batch_of);
    let mut committed = HashSet::new();
    indexed.events().any(|(index, kind)| {
        if let Some(commit) = commits.next_if(|commit| commit.sent == index) {
            committed.extend(commit.writes.iter().filter_map(|write| write.ids).flat_map(batches));
        }
        if let EventKind::Acknowledged { ids, .. } = kind {
            committed.extend(batches(*ids));
        }
        matches!(kind, EventKind::Fed { batch, .. } if committed.contains(batch))
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::builder::Run;
    use crate::history::{Api, BatchId, InstanceId, Store};

    fn faulted(run: Run) -> Run {
        run.fault("it was cut")
    }

    fn faulted_commit() -> Run {
        faulted(Run::driven().send_end(true))
    }

    fn job() -> Run {
        Run::driven().setup(|it| it.expected.job = true)
    }

    #[rstest]
    #[case::aborted_copy(Run::driven().abort([0]).commit([0]), Proof::AbortedCopy, true)]
    #[case::aborted_only(Run::driven().abort([0]).commit([1]), Proof::AbortedCopy, false)]
    #[case::two_aborted_copies(
        Run::driven().abort([0]).abort([0]).commit([0]), Proof::TwoAbortedCopies, true
    )]
    #[case::one_of_each(
        Run::driven().abort([0]).abort([1]).commit(0..2), Proof::TwoAbortedCopies, false
    )]
    #[case::a_job_aborted(job().abort([0]).commit([1]), Proof::TwoAbortedCopies, true)]
    #[case::a_job_only_committed(job().commit([0]), Proof::AbortedCopy, false)]
    #[case::commit_retried(faulted_commit().send(Api::Metadata).send_end(true), Proof::Retry, true)]
    #[case::the_next_commit(faulted_commit().commit([0]), Proof::Retry, false)]
    #[case::an_abort_instead(faulted_commit().send_end(false), Proof::Retry, false)]
    #[case::after_a_restart(faulted_commit().start(1, None).send_end(true), Proof::Retry, false)]
    #[case::the_retry_was_faulted(
        faulted(Run::driven().send_end(true).send_end(true)), Proof::Retry, false
    )]
    #[case::write_retried(
        faulted(Run::driven().send_write(0, 0)).send_write(1, 1).send_write(0, 0),
        Proof::Retry,
        true
    )]
    #[case::the_next_write(
        faulted(Run::driven().send_write(0, 0)).send_write(0, 2), Proof::Retry, false
    )]
    #[case::write_replayed(
        faulted(Run::driven().send_write(0, 0)).producer(7, 1).send_write(0, 0), Proof::Retry, false
    )]
    #[case::add_retried(
        faulted(Run::driven().send(Api::AddOffsetsToTxn)).send(Api::AddOffsetsToTxn),
        Proof::Retry,
        true
    )]
    #[case::the_next_add(
        faulted(Run::driven().send(Api::AddOffsetsToTxn)).end(true).send(Api::AddOffsetsToTxn),
        Proof::Retry,
        false
    )]
    #[case::restarted(Run::driven().start(1, None).start(1, None), Proof::Restart, true)]
    #[case::replaced(Run::driven().start(1, None).start(2, Some(1)), Proof::Restart, false)]
    #[case::fenced(Run::driven().send_end(true).answer(90), Proof::Fenced, true)]
    #[case::stale_epoch(Run::driven().send_end(true).answer(47), Proof::Fenced, true)]
    #[case::another_error(Run::driven().send_end(true).answer(48), Proof::Fenced, false)]
    #[case::the_proxy_said_so(
        Run::driven().send_end(true).reply(1, Origin::Proxy, 90), Proof::Fenced, false
    )]
    #[case::fed_after_its_commit(Run::driven().commit(0..4).feed([1]), Proof::FedAgain, true)]
    #[case::fed_after_its_acknowledgement(Run::driven().ack(0, 3).feed([1]), Proof::FedAgain, true)]
    #[case::fed_before_its_commit(
        Run::driven().write([0]).feed([1]).end(true).feed([2]), Proof::FedAgain, false
    )]
    #[case::fed_after_its_abort(
        Run::driven().abort(0..4).commit(4..8).feed([1]), Proof::FedAgain, false
    )]
    #[case::fed_after_a_refused_write(
        Run::driven().send_write(0, 0).answer(6).end(true).feed([1]), Proof::FedAgain, false
    )]
    #[case::rewound(
        Run::driven().event(EventKind::Rewound { instance: InstanceId(1), batch: BatchId(1) }),
        Proof::Rewind,
        true
    )]
    #[case::not_rewound(Run::driven().feed([1]), Proof::Rewind, false)]
    #[case::late_though_refused(
        Run::driven().send_end(true).end(true).reply(1, Origin::Broker, 90),
        Proof::LateRequest,
        true
    )]
    #[case::never_delivered(
        Run::driven().send_end(true).end(true).reply(1, Origin::Proxy, 7), Proof::LateRequest, false
    )]
    fn a_line_is_met_by_its_path_and_no_other(
        #[case] run: Run,
        #[case] proof: Proof,
        #[case] met: bool,
    ) {
        assert_eq!(is_met(&IndexedHistory::new(&run.history), proof), met);
    }

    #[rstest]
    #[case::driven(Run::driven(), 3)]
    #[case::a_pipeline_is_not_fed_again(Run::pipeline(), 2)]
    #[case::a_table_has_no_aborted_copy(
        Run::pipeline().setup(|it| it.sink.output = Store::Postgres), 1
    )]
    fn only_a_path_that_the_sink_has_is_asked_for(#[case] run: Run, #[case] count: usize) {
        let lines = [Proof::FedAgain, Proof::AbortedCopy, Proof::Restart];
        let run = run.setup(|it| it.proves = lines.into());
        let unmet = unmet(&IndexedHistory::new(&run.history));
        assert_eq!(unmet, lines.map(describe_unmet)[3 - count..]);
    }
}
