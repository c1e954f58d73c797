//! Decides whether the way a run ended is the sink's fault, or a reason why the run proves nothing.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::indexed::IndexedHistory;
use super::run_end::End;
use super::words::short;
use crate::history::{Elapsed, Ending, EventKind, ExitCause, Mode, Phase, Signal};

/// The sink is not blamed for a stall if the broker or onecopy was unresponsive for more than this
/// share of it.
const STARVED_SHARE: f32 = 0.1;
const MOST_TOPICS_NAMED: usize = 4;

/// What showed that the sink had consumed its input, if anything did.
pub(super) fn drained(indexed: &IndexedHistory) -> Option<Signal> {
    indexed.ends.iter().find_map(|end| match end.ending {
        Ending::Drained(Signal::Fetches) if starvation(indexed, end).is_some() => None,
        Ending::Drained(signal) => Some(signal),
        _ => None,
    })
}

/// Whether the run ended before the sink had a fair chance to finish.
pub(super) fn cut_short(indexed: &IndexedHistory) -> bool {
    !indexed.ends.iter().any(|end| !end.is_stall() || excuse(indexed, end).is_none())
}

/// Whether the sink kept exiting once its unread input was deleted, and so did not hide that.
pub(super) fn failed_loudly(indexed: &IndexedHistory, end: &End) -> bool {
    let (mut is_deleted, mut has_failed) = (false, false);
    for (_, kind) in indexed.events().take(end.index) {
        match kind {
            EventKind::InputDeleted { batches } => is_deleted |= !batches.is_empty(),
            EventKind::Exited { cause: ExitCause::Itself, .. } => has_failed = is_deleted,
            EventKind::Progress { .. } => has_failed = false,
            _ => {}
        }
    }
    has_failed && end.is_stall()
}

/// Why the sink cannot be blamed for a stall, if it cannot.
pub(super) fn excuse(indexed: &IndexedHistory, end: &End) -> Option<String> {
    let has_worked = !indexed.traffic.exchanges.is_empty()
        && indexed
            .events()
            .take(end.index)
            .any(|(_, kind)| matches!(kind, EventKind::Ready { .. }));
    let never_started = slow_start(indexed).filter(|_| !has_worked).map(str::to_owned);
    never_started.or_else(|| misconfiguration(indexed, end)).or_else(|| starvation(indexed, end))
}

/// A reason, if a pipeline was still starting when its faults were given up. It has been through a
/// run with no fault, so it can start.
pub(super) fn slow_start(indexed: &IndexedHistory) -> Option<&'static str> {
    use EventKind::{Exited, Fired, Ready};
    let setup = &indexed.history.setup;
    let heal = EventKind::Phase { phase: Phase::Heal };
    let mut kinds = indexed.events().map(|(_, kind)| kind);
    let first =
        kinds.find(|it| **it == heal || matches!(it, Ready { .. } | Fired { .. } | Exited { .. }));
    (setup.sink.mode == Mode::Pipeline && !setup.faults.is_empty() && first == Some(&heal))
        .then_some(
            "the sink took too long to start; raise `startup` in its sink file, or lower `--jobs`",
        )
}

/// A stall that the sink file explains. Another attempt would end the same way.
pub(super) fn misconfiguration(indexed: &IndexedHistory, end: &End) -> Option<String> {
    let happened = |is_it: fn(&EventKind) -> bool| indexed.events().any(|(_, kind)| is_it(kind));
    if !end.is_stall() || slow_start(indexed).is_some() {
        None
    } else if indexed.traffic.exchanges.is_empty() && end.ending == Ending::Deadline {
        Some(format!(
            "the sink did not connect to the proxy within {} s; it must use ONECOPY_BOOTSTRAP as \
             its only broker address",
            end.waited().as_secs()
        ))
    } else if indexed.traffic.exchanges.is_empty() {
        Some("the sink fails at its start, before it connects to the proxy".into())
    } else if let Some(topics) = unknown_topics(indexed) {
        Some(format!(
            "the sink asked for {topics}, which the broker does not have; if its topics are \
             hard-coded, list them in the sink file, as in \
             `topics: {{fixed: true, input: [orders], output: [totals]}}`"
        ))
    } else if indexed.history.setup.sink.mode == Mode::Pipeline
        && !happened(|kind| matches!(kind, EventKind::Ready { .. }))
    {
        Some("the sink never became ready; check `ready` and `after_start` in its sink file".into())
    } else {
        None
    }
}

/// The foreign topics that a sink looked for, if it committed nothing in a run with no fault.
fn unknown_topics(indexed: &IndexedHistory) -> Option<String> {
    let setup = &indexed.history.setup;
    if !setup.faults.is_empty() || indexed.visible_spans().next().is_some() {
        return None;
    }
    let topics = indexed.events().filter_map(|(_, kind)| match kind {
        EventKind::UnknownTopic { topic } if !topic.contains(setup.topics.run_id()) => Some(topic),
        _ => None,
    });
    let topics = BTreeSet::from_iter(topics).into_iter().take(MOST_TOPICS_NAMED);
    let named: Vec<_> = topics.map(|topic| format!("the topic `{}`", short(topic))).collect();
    (!named.is_empty()).then(|| named.join(", "))
}

/// A reason, if the broker or onecopy may have been slow rather than the sink.
pub(super) fn starvation(indexed: &IndexedHistory, end: &End) -> Option<String> {
    let events = &indexed.history.events;
    let within = |from: Elapsed, to: Elapsed| to.min(end.at).since(from.max(end.since));
    let unresponsive = events.iter().filter_map(|event| match event.kind {
        EventKind::Unresponsive { duration } => {
            let micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
            Some(within(Elapsed(event.at.0.saturating_sub(micros)), event.at))
        }
        _ => None,
    });
    let unresponsive = unresponsive.fold(Duration::ZERO, Duration::saturating_add);
    let is_starved =
        unresponsive > end.waited().mul_f32(STARVED_SHARE) || has_unanswered_request(indexed, end);
    (is_starved && end.ending != Ending::SinkFailed).then(|| {
        format!(
            "nothing was committed for {} s, but the broker or onecopy was too slow to answer in \
             that time",
            end.waited().as_secs()
        )
    })
}

/// Whether the broker itself left a request of a transaction waiting for half of the stall.
fn has_unanswered_request(indexed: &IndexedHistory, end: &End) -> bool {
    let events = &indexed.history.events;
    let (mut faulted, mut closed) = (HashSet::new(), HashSet::new());
    for event in &events[..end.index] {
        match event.kind {
            EventKind::FrameAction { request, .. } => drop(faulted.insert(request)),
            EventKind::Disconnected { connection, .. } => drop(closed.insert(connection)),
            _ => {}
        }
    }
    indexed.traffic.exchanges.iter().any(|exchange| {
        let (request, sent) = (exchange.request, events[exchange.sent].at);
        request.transactional_id.is_some()
            && exchange.answered.is_none_or(|answered| answered > end.index)
            && !faulted.contains(&request.id)
            && !closed.contains(&request.connection)
            && sent >= end.since
            && end.at.since(sent) > end.waited() / 2
    })
}

/// Why a run that ended in this way cannot pass, even with no violation.
pub(super) fn why_no_pass(indexed: &IndexedHistory) -> Option<String> {
    let end = indexed.ends.first()?;
    match end.ending {
        Ending::Drained(_) => None,
        _ if failed_loudly(indexed, end) => None,
        Ending::SinkFailed if indexed.halts_from().is_some() => excuse(indexed, end),
        Ending::NeverIdle => {
            Some("the producer was still writing when the test made its assertion".into())
        }
        Ending::Unsettled => Some(starvation(indexed, end).unwrap_or_else(|| {
            "the sink consumed its input, but its transactions or its writes did not end".into()
        })),
        _ => excuse(indexed, end),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::builder::{Run, kinds};
    use crate::check::{Kind, Verdict};
    use crate::history::{Api, BatchId, ConnectionId, InstanceId};

    fn working() -> Run {
        Run::pipeline().ready(1).commit(0..4)
    }

    fn unresponsive(seconds: f32) -> EventKind {
        EventKind::Unresponsive { duration: Duration::from_secs_f32(seconds) }
    }

    #[rstest]
    #[case::never_connected(Run::pipeline().stall(), "did not connect to the proxy within 9 s")]
    #[case::never_started(Run::pipeline().ended(Ending::CrashLoop(3)), "fails at its start")]
    #[case::never_ready(Run::pipeline().commit(0..4).stall(), "never became ready")]
    #[case::hard_coded_topic(
        Run::pipeline().ready(1).send(Api::Metadata).answer(3)
            .event(EventKind::UnknownTopic { topic: "orders".into() }).stall(),
        "asked for the topic `orders`"
    )]
    fn a_stall_that_the_sink_file_explains_is_not_run_again(#[case] run: Run, #[case] why: &str) {
        let check_result = run.judge();
        assert_eq!(
            (check_result.verdict, check_result.worth_retrying),
            (Verdict::Inconclusive, false)
        );
        assert!(check_result.reasons[0].contains(why), "{:?}", check_result.reasons);
    }

    #[rstest]
    #[case::never(|run: Run| run.stall())]
    #[case::as_it_is_stopped(|run: Run| run.stall().ready(1).send(Api::Metadata))]
    #[case::after_the_faults_were_cleared(|run: Run| run.ready(1).commit(0..12))]
    fn a_sink_that_is_slow_to_start_is_told_so_and_run_again(#[case] goes_on: fn(Run) -> Run) {
        let check_result = goes_on(Run::pipeline().arm().phase(Phase::Heal)).judge();
        assert!(check_result.worth_retrying, "{check_result:?}");
        assert!(check_result.reasons[0].contains("raise `startup`"), "{check_result:?}");
    }

    #[rstest]
    #[case::frozen_broker(working().wait(5).event(unresponsive(2.0)).stall())]
    #[case::noticed_late(working().stall().event(unresponsive(5.0)))]
    #[case::unanswered_commit(working().send_end(true).stall())]
    fn a_stall_under_a_slow_broker_is_not_the_sinks(#[case] run: Run) {
        let check_result = run.judge();
        assert_eq!(
            (check_result.verdict, check_result.worth_retrying),
            (Verdict::Inconclusive, true)
        );
        assert!(
            check_result.reasons[0].contains("too slow to answer"),
            "{:?}",
            check_result.reasons
        );
    }

    #[rstest]
    #[case::after_a_slow_start(Run::pipeline().arm().phase(Phase::Heal).ready(1).commit(0..4).stall())]
    #[case::short_hiccup(working().wait(5).event(unresponsive(0.6)).stall())]
    #[case::before_the_stall(Run::pipeline().wait(20).event(unresponsive(20.0)).ready(1).commit(0..4).stall())]
    #[case::after_the_stall(working().stall().wait(9).event(unresponsive(5.0)))]
    #[case::hung_up_itself(working().send_end(true)
        .event(EventKind::Disconnected { connection: ConnectionId(0), reason: String::new() }).stall())]
    #[case::wrote_and_then_looked(working().event(EventKind::UnknownTopic { topic: "x".into() }).stall())]
    fn any_other_stall_is_the_sinks(#[case] run: Run) {
        assert_eq!(kinds(&run.judge()), [Kind::Stuck]);
    }

    #[test]
    fn a_complete_output_is_no_pass_until_the_run_has_drained() {
        assert!(Run::clean().ended(Ending::Unsettled).reasons().contains("did not end"));
        assert_eq!(Run::clean().judge_now().reasons, ["the run ended before the sink was done"]);
    }

    #[rstest]
    #[case::kept_exiting(None, &[])]
    #[case::went_on(Some(EventKind::Progress { committed: 5, distinct: 5 }), &[Kind::Stuck])]
    fn deleted_input_excuses_only_a_sink_that_keeps_exiting(
        #[case] then: Option<EventKind>,
        #[case] found: &[Kind],
    ) {
        let (instance, cause, status) = (InstanceId(1), ExitCause::Itself, String::new());
        let run = working()
            .event(EventKind::InputDeleted { batches: vec![BatchId(2)] })
            .event(EventKind::Exited { instance, cause, status, peak_memory: None });
        assert_eq!(kinds(&then.into_iter().fold(run, Run::event).stall().judge()), found);
    }

    #[test]
    fn a_lab_whose_producer_still_writes_does_not_pass() {
        let run = Run::clean().event(EventKind::Asserted).ended(Ending::NeverIdle);
        assert!(run.reasons().contains("still writing"));
    }
}
