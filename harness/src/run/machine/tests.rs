//! Each case is a script: what happens, and what the machine must then decide.
//!
//! The workload is two batches of one record each, in one partition. The second is the closing one.

use std::time::Duration;

use rstest::rstest;

use super::super::pace::Pace;
use super::script::follows;
use super::*;
use crate::history::{IdRange, Mode};
use crate::sink::SinkSpec;
use crate::spec::{EndWord, ScenarioFile, TimeoutsFile};

/// With these the deadline is 40 s, a pipeline's watch 1 s, and its quiet 6 s.
fn plan(mode: Mode, pace: Option<Pace>) -> Plan {
    let mut sink = SinkSpec::unsupervised("");
    sink.info.mode = mode;
    let batch = |n: u32| Batch {
        id: BatchId(n + 1),
        ids: IdRange::new(n.into(), n.into()),
        aborted: false,
    };
    let timeouts = TimeoutsFile::default().resolve();
    Plan {
        feeds_a_table: false,
        may_be_verified: false,
        source: if mode == Mode::Driven { SourceKind::Driven } else { SourceKind::Topics },
        completeness: Completeness::ByIds,
        topics: Topics { input: Some("in".into()), output: "out".into(), ..Topics::default() },
        committed_topics: pace
            .iter()
            .flat_map(|it| &it.committed_inputs)
            .map(|_| "in".into())
            .collect(),
        batches: vec![batch(0), batch(1)],
        faults: vec![],
        instances: 1,
        has_one_transactional_id: true,
        real_time: false,
        restarts_on_failure: true,
        restarts_at_end: true,
        expects_failure: false,
        expiry_scan: Duration::ZERO,
        limits: Limits::new(&ScenarioFile::default(), &sink, timeouts, pace.as_ref()),
    }
}

fn every(seconds: u64) -> Plan {
    let interval = Duration::from_secs(seconds);
    plan(Mode::Pipeline, Some(Pace { interval, committed_inputs: vec![0], ..Pace::default() }))
}

fn pipeline() -> Plan {
    every(0)
}

fn without_offsets() -> Plan {
    plan(Mode::Pipeline, Some(Pace::default()))
}

fn unmeasured() -> Plan {
    Plan { restarts_at_end: false, ..plan(Mode::Pipeline, None) }
}

fn driven() -> Plan {
    plan(Mode::Driven, None)
}

fn job(plan: Plan) -> Plan {
    Plan { completeness: Completeness::ByComparison, ..plan }
}

fn clean_run() -> Plan {
    Plan { completeness: Completeness::Unknown, ..unmeasured() }
}

fn with_fault(end: Option<EndWord>, plan: Plan) -> Plan {
    Plan { faults: vec![FaultTiming { awaited_commit: None, end: end.map(End::Word) }], ..plan }
}

/// Three batches, and a fault that fires once the first is committed.
fn awaiting_a_commit() -> Plan {
    let mut plan = with_fault(None, pipeline());
    plan.batches.push(Batch { id: BatchId(3), ids: IdRange::new(2, 2), aborted: false });
    plan.faults[0].awaited_commit = Some(BatchId(1));
    plan
}

/// Batch 1 is through, and the closing batch is fed and fetched.
const CLOSING: &str = "fetch 1; offset 1; visible 1; > feed 1, committed 1, feed 2; fetch 2";

#[rstest]
#[case::at_once("visible 2; offset 2; +0.9; >; +0.1; > stop 60, Drained(Offsets)")]
#[case::a_late_write_restarts_the_watch(
    "visible 2; offset 2; +0.9; copy; +0.9; >; +0.1; > stop 60, Drained(Offsets)"
)]
#[case::an_open_transaction_is_awaited(
    "visible 2; offset 2; open; +15; >; marker; > stop 60, Drained(Offsets)"
)]
#[case::a_commit_in_flight_is_awaited(
    "visible 2; offset 2; end-txn; +15; >; reply; > stop 60, Drained(Offsets)"
)]
#[case::but_not_a_discarded_one(
    "visible 2; offset 2; end-txn; discarded; +1; > stop 60, Drained(Offsets)"
)]
#[case::nor_one_whose_sender_left(
    "visible 2; offset 2; end-txn; hang-up; +1; > stop 60, Drained(Offsets)"
)]
#[case::other_traffic_is_no_work(
    "visible 2; offset 2; +0.5; lag-check; heartbeat; +0.5; > stop 60, Drained(Offsets)"
)]
#[case::a_frozen_broker_is_no_silence(
    "visible 2; offset 2; +0.9; frozen 1; +0.9; >; +0.1; > stop 60, Drained(Offsets)"
)]
#[case::slow_offsets("visible 2; +5; >; offset 2; > stop 60, Drained(Offsets)")]
#[case::offsets_behind(
    "visible 2; +5.9; >; +0.1; > stop 60, restart 1; +20; >; fetch 2; +6; > stop 60, Drained(Fetches)"
)]
#[case::offsets_after_the_restart(
    "visible 2; +6; > stop 60, restart 1; fetch 2; copy; offset 2; +1; > stop 60, Drained(Offsets)"
)]
#[case::not_fetched_again_after_the_restart(
    "visible 2; +6; > stop 60, restart 1; fetch 1; +20; >; fetch 2; +6; > stop 60, Drained(Fetches)"
)]
#[case::never_back_after_the_restart(
    "visible 2; +6; > stop 60, restart 1; +39.9; >; +0.1; > Deadline, stop 15"
)]
#[case::a_dead_instances_transaction(
    "visible 2; offset 2; open; start 2; crash; +1; > stop 60, restart 1; fetch 2; +10; >; marker; +1; > stop 60, Drained(Offsets)"
)]
#[case::a_transaction_that_never_ends(
    "visible 2; offset 2; open; +39.9; >; +0.1; > Unsettled for 40, stop 15"
)]
#[case::missing_behind_the_offsets("offset 2; +5.9; >; +0.1; > stop 60, Drained(Offsets)")]
#[case::missing_while_the_sink_is_down("crash; offset 2; +20; >")]
#[case::waiting_in_a_retry_topic(
    "backlog 2; +30; >; visible 2; offset 2; +1; > stop 60, Drained(Offsets)"
)]
#[case::a_position_that_never_moves("+39.9; >; +0.1; > Deadline, stop 15")]
#[case::a_session_to_wait_out("session 45; +84.9; >; +0.1; > Deadline, stop 15")]
#[case::a_transaction_to_wait_out("transaction-timeout 60; +79.9; >; +0.1; > Deadline, stop 15")]
#[case::a_session_of_the_broker("streams-group; +84.9; >; +0.1; > Deadline, stop 15")]
#[case::tasks_that_connect_holds_back("connect-group; +339.9; >; +0.1; > Deadline, stop 15")]
#[case::a_restart_gets_the_whole_deadline("+30; crashes 1; +39.9; >; +0.1; > Deadline, stop 15")]
#[case::also_while_it_starts("+39; crash; launch; +39.9; >; +0.1; > Deadline, stop 15")]
#[case::crash_loop("crashes 6; +9.9; >; +0.1; > CrashLoop(6), stop 15")]
#[case::five_crashes("crashes 5; +20; >")]
#[case::a_hang_is_not_woken("open; marker; +39; >")]
#[case::abandoned("abandon; > stop 15")]
fn a_pipeline_is_done_when_the_broker_shows_it(#[case] script: &str) {
    follows(pipeline(), &format!("{CLOSING}; {script}"));
}

#[rstest]
#[case::runaway(pipeline(), 11, "> NeverIdle, stop 15")]
#[case::late_but_finite(pipeline(), 9, "+1; > stop 60, Drained(Offsets)")]
fn output_that_keeps_growing_ends_the_run(
    #[case] plan: Plan,
    #[case] seconds: usize,
    #[case] end: &str,
) {
    let copies = "+0.5; copy; ".repeat(seconds * 2);
    follows(plan, &format!("{CLOSING}; visible 2; offset 2; {copies}{end}"));
}

#[rstest]
#[case::the_broker_is_unresponsive("frozen 1", "Unsettled for 139")]
#[case::the_output_grows("output", "NeverIdle")]
fn a_watch_that_never_ends_is_a_runaway_only_if_the_output_grows(
    #[case] step: &str,
    #[case] ending: &str,
) {
    let steps = format!("+0.5; {step}; ").repeat(150);
    let start = "fetch 1; output; offset 1; > feed 1, committed 1, feed 2; fetch 2; +1; offset 2";
    follows(clean_run(), &format!("{start}; output; {steps}{steps}> {ending}, stop 15"));
}

#[rstest]
#[case::a_slow_sink_is_not_hurried(
    every(30),
    "fetch 1; +44; > feed 1; visible 1; > committed 1, feed 2"
)]
#[case::its_watch_is_longer(
    every(30),
    "fetch 2; offset 1; visible 1; visible 2; offset 2; +44.9; > feed 1, committed 1, feed 2; +0.1; > stop 60, Drained(Offsets)"
)]
#[case::its_deadline_too(
    every(30),
    "fetch 1; visible 1; +99.9; > feed 1, committed 1, feed 2; +0.1; > Deadline, stop 15"
)]
#[case::a_dropped_batch_is_followed_by_the_next(
    pipeline(),
    "fetch 1; +1.9; > feed 1; +0.1; > feed 2"
)]
#[case::but_not_one_that_was_never_fetched(pipeline(), "fetch 0; +30; > feed 1")]
#[case::nor_one_in_a_transaction(pipeline(), "fetch 1; open; +30; > feed 1")]
#[case::nor_one_whose_commit_a_fault_awaits(
    awaiting_a_commit(),
    "fetch 1; +19.9; > feed 1; visible 1; > committed 1, feed 2"
)]
#[case::unless_it_never_comes(awaiting_a_commit(), "fetch 1; +20; > feed 1, feed 2")]
#[case::its_offsets_are_not_enough(awaiting_a_commit(), "fetch 1; offset 1; +19.9; > feed 1")]
#[case::a_pace_is_measured_from_a_commit(
    unmeasured(),
    "fetch 1; +64; > feed 1; visible 1; > committed 1, feed 2"
)]
#[case::a_trigger_waits_for_slow_offsets(
    with_fault(None, pipeline()),
    "lag-check; fetch 1; visible 1; +39; > feed 1, committed 1; lift; > feed 2"
)]
#[case::also_of_a_sink_that_never_reads_them(
    with_fault(None, pipeline()),
    "fetch 1; visible 1; +39; > feed 1, committed 1; lift; > feed 2"
)]
#[case::and_for_a_batch_that_the_sink_has_neither_written_nor_passed(
    with_fault(None, without_offsets()),
    "fetch 1; +39; > feed 1; visible 1; > committed 1; lift; > feed 2"
)]
#[case::but_not_once_they_are_in(
    with_fault(None, pipeline()),
    "lag-check; fetch 1; visible 1; offset 1; +5.9; > feed 1, committed 1; +0.1; > feed 2"
)]
#[case::a_fault_that_will_end_is_awaited(
    with_fault(Some(EndWord::CallTimeout), pipeline()),
    "fetch 1; fire; +300; > feed 1; visible 1; > committed 1; lift; > feed 2"
)]
#[case::one_that_may_not_is_cleared(
    with_fault(Some(EndWord::Retry), pipeline()),
    "fetch 1; fire; +39.9; > feed 1; +0.1; > feed 2"
)]
#[case::a_fault_that_is_changing_something_holds_the_next_batch(
    with_fault(None, awaiting_a_commit()),
    "fetch 1; changing; visible 1; +5; > feed 1, committed 1; lift; > feed 2"
)]
#[case::healing_is_not_awaited(
    with_fault(Some(EndWord::Healing), driven()),
    "fire; ack 1; > feed 1, committed 1, feed 2"
)]
#[case::never_starts(pipeline(), "crashes 3; > feed 1, feed 2, CrashLoop(3), stop 15")]
fn the_workload_is_fed_at_the_sinks_pace(#[case] plan: Plan, #[case] script: &str) {
    follows(plan, script);
}

#[rstest]
#[case::is_started_once_more(
    "visible 2; +1; > stop 60, restart 1; fetch 2; +6; > stop 60, Drained(Fetches)"
)]
#[case::has_not_passed_the_last_batch("+40; > Deadline, stop 15")]
fn a_pipeline_that_commits_no_offsets(#[case] script: &str) {
    follows(
        without_offsets(),
        &format!("fetch 1; visible 1; > feed 1, committed 1, feed 2; fetch 2; {script}"),
    );
}

#[test]
fn without_offsets_a_gap_is_passed_once_the_closing_batch_is_written() {
    follows(
        without_offsets(),
        "fetch 1; +2; fetch 2; visible 2; +39.9; > feed 1, feed 2; +0.1; > Drained(Fetches), stop 15",
    );
}

#[rstest]
#[case::complete(
    job(pipeline()),
    "output; offset 2; +0.3; > Compare; complete; +0.7; > stop 60, Drained(Offsets)"
)]
#[case::a_filter_drops_the_last_batch(
    job(pipeline()),
    "offset 2; +0.3; > Compare; complete; +0.7; > stop 60, Drained(Offsets)"
)]
#[case::compared_again(
    job(pipeline()),
    "offset 2; +1; incomplete; output; +0.3; > Compare, Compare"
)]
#[case::incomplete(
    job(pipeline()),
    "offset 2; +1; incomplete; +4.9; > Compare; +0.1; > stop 60, Drained(Offsets)"
)]
#[case::clean_run(
    clean_run(),
    "offset 2; +20; output; +34.9; >; +0.1; > stop 60, Drained(Offsets)"
)]
fn a_job_is_done_by_its_offsets_and_its_comparison(#[case] plan: Plan, #[case] script: &str) {
    follows(
        plan,
        &format!("fetch 1; output; offset 1; > feed 1, committed 1, feed 2; fetch 2; {script}"),
    );
}

/// What it has not written by then would be missing from every comparison.
#[rstest]
#[case::no_output_yet("offset 1; fetch 2; offset 2; +64.9", "Offsets")]
#[case::offsets_behind("output; offset 1; fetch 2; +64.9", "Fetches")]
#[case::slow_to_fetch("output; offset 1; +30; fetch 2; +64.9", "Fetches")]
#[case::no_offsets("output; +0.3; fetch 2; +34.9", "Fetches")]
fn a_clean_run_waits_for_as_long_as_the_job_may_hold_records(
    #[case] script: &str,
    #[case] signal: &str,
) {
    let end = format!("+0.1; > stop 60, Drained({signal})");
    follows(clean_run(), &format!("fetch 1; {script}; > feed 1, committed 1, feed 2; {end}"));
}

#[rstest]
#[case::in_a_group("lag-check; ", 5.9)]
#[case::in_none("", 0.9)]
fn the_first_run_waits_for_offsets_that_may_come(#[case] start: &str, #[case] seconds: f32) {
    let fed = "fetch 1; visible 1; > feed 1, committed 1, feed 2; fetch 2; visible 2";
    follows(
        unmeasured(),
        &format!("{start}{fed}; +{seconds}; >; +0.1; > stop 60, Drained(Fetches)"),
    );
}

#[test]
fn an_output_that_only_verify_sees_is_compared_until_it_is_complete() {
    follows(
        Plan { may_be_verified: true, ..job(pipeline()) },
        "fetch 1; offset 1; > feed 1, committed 1, feed 2; fetch 2; offset 2; +0.3; > Compare; \
         incomplete; +2; > Compare; complete; > stop 60, Drained(Offsets)",
    );
}

#[rstest]
#[case::offsets_first("plain-offset 1; +1; open; +5; output; marker; +0.2; > feed 1; +0.1")]
#[case::offsets_last("output; +1; > feed 1; plain-offset 1; +0.3")]
#[case::no_output("plain-offset 1; +1.9; > feed 1; +0.1")]
fn a_jobs_next_batch_waits_for_output_that_its_offsets_do_not_show(#[case] script: &str) {
    follows(job(pipeline()), &format!("fetch 1; {script}; > committed 1, feed 2"));
}

#[rstest]
#[case::acknowledged(driven(), "ack 2; +0.2; >; +0.1; > stop 60, Drained(Acknowledgements)")]
#[case::acknowledged_too_early(
    driven(),
    "open; ack 2; +10; >; marker; +0.3; > stop 60, Drained(Acknowledgements)"
)]
#[case::a_replaced_instance_gets_its_time(
    driven(),
    "start 2; ack 2; +9.9; >; +0.4; > stop 60, Drained(Acknowledgements)"
)]
#[case::may_not_be_restarted(Plan { restarts_on_failure: false, ..driven() }, "open; crash; > SinkFailed, stop 15")]
fn a_driven_sink_is_done_when_it_says_so_and_has_settled(#[case] plan: Plan, #[case] script: &str) {
    follows(plan, &format!("ack 1; > feed 1, committed 1, feed 2; {script}"));
}

#[test]
fn a_labs_open_transaction_is_left_to_the_broker() {
    let lab = Plan { source: SourceKind::External, restarts_at_end: false, ..driven() };
    follows(lab, "open; +20; >; marker; +0.3; > stop 60, Drained(Acknowledgements)");
}

#[test]
fn idle_connections_are_closed_once_for_a_scenario_that_asks() {
    let mut plan = with_fault(None, pipeline());
    plan.limits.idle_timeout = Some(Duration::from_secs(5));
    follows(plan, "open; +9; > feed 1; lift; +4.9; >; +0.1; > CloseIdleConnections; +20; >");
}
