//! A verdict rests on what the broker shows, and never on a sink's silence. The pipelines are
//! those of `tests/pipelines/quirks.py`, with a sink file of three lines unless a test adds to it.

use onecopy::check::Kind;

use crate::support::Folder;

#[test]
fn a_duplicate_counts_though_the_sink_then_breaks_the_driven_protocol() {
    // Except in the run with no fault, it adds a line of its own after batch 3.
    let script = r#"[ -e tried ] || { touch tried; reference; exit; }
        reference timeout-as-failure | sed -u '/"committed".*"batch":3/a logged'"#;
    let (folder, scenario) = (Folder::new(), "core/late-commit-reply");
    let finished = folder.shell_sink("mode: driven", script).play(&[scenario]);
    let run = finished.fails(scenario, Kind::Duplicate).run_of(scenario);
    assert!(run.remarks.concat().contains("broke the driven protocol"), "{run:?}");
}

#[test]
fn ignoring_the_key_of_last_values_is_refused() {
    let keys =
        "mode: pipeline\noutput: same_as_clean_run\ncompare: last_value\nignore: {key: true}";
    Folder::new().shell_sink(keys, "").play(&[]).exits(2).says("needs each record's key");
}

mod python {
    use onecopy::check::{Cause, Verdict};
    use onecopy::history::{EventKind, Phase};
    use onecopy::report::Status;
    use rstest::rstest;

    use super::*;
    use crate::support::{Finished, SHORT};

    const NO_FAULT: &str = "core/no-fault";

    fn run(quirk: &str, keys: &str, scenarios: &[&str]) -> Finished {
        Folder::new().quirky_sink(quirk, keys).play(scenarios)
    }

    fn run_yaml(quirk: &str, keys: &str, scenario: &str) -> Finished {
        let folder = Folder::new();
        folder.write("it.yaml", &format!("version: 1\n{scenario}"));
        folder.quirky_sink(quirk, keys).play(&["it.yaml"])
    }

    #[rstest]
    #[case::default_timeouts("DefaultTimeouts", "", "core/black-hole-mid-batch", Kind::Lost)]
    #[case::own_commit_timeout("OwnCommitTimeout", "", "core/late-commit-reply", Kind::Duplicate)]
    #[case::late_duplicate("LateDuplicate", "", NO_FAULT, Kind::Duplicate)]
    #[case::open_duplicate("OpenDuplicate", "", SHORT, Kind::Duplicate)]
    #[case::last_offsets("SkipsLastOffsets", "", "core/kill-after-commit", Kind::Duplicate)]
    #[case::auto_commit("AutoCommits", "", "core/kill-before-offsets", Kind::Duplicate)]
    #[case::hang("Hangs", "", "core/outage-mid-batch", Kind::Stuck)]
    #[case::added_partition("AddsPartition", "", SHORT, Kind::Duplicate)]
    #[case::slow_shutdown("SlowShutdown", "", SHORT, Kind::Duplicate)]
    #[case::idempotent_pipeline(
        "Thrice",
        "claims: {delivery: idempotent}\ntopics: {partitions: 3}",
        SHORT,
        Kind::Duplicate
    )]
    #[case::idempotent_job(
        "Thrice",
        "claims: {delivery: idempotent}\ndecode: [cat]",
        SHORT,
        Kind::Duplicate
    )]
    #[case::failed_tear_down("DropsOne", "decode: [cat]\ntear_down: ['false']", SHORT, Kind::Lost)]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_broken_sink_fails(
        #[case] quirk: &str,
        #[case] keys: &str,
        #[case] scenario: &str,
        #[case] kind: Kind,
    ) {
        run(quirk, keys, &[scenario]).fails(scenario, kind);
    }

    #[rstest]
    #[case::buffers("Buffers", "", &["core/kill-before-commit", "core/late-commit-reply"])]
    #[case::filter("Filters", "output: same_as_clean_run", &[SHORT])]
    #[case::lag_check("ChecksLag", "output: same_as_clean_run\nquiet: 3s", &[SHORT])]
    #[case::retry_topic("RetryTopic", "", &[SHORT])]
    #[case::creates_its_topic("CreatesOutput", "", &["protocol/output-topic-created-late"])]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_correct_sink_passes(#[case] quirk: &str, #[case] keys: &str, #[case] scenarios: &[&str]) {
        run(quirk, keys, scenarios).all_pass();
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_sink_that_rightly_keeps_waiting_passes_and_the_report_says_so() {
        let finished = run("Copier", "", &["core/late-commit-reply"]).all_pass();
        finished
            .says("the sink kept waiting for all 65 s of fault 1")
            .says("1 passed (1 with remarks)");
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_sink_may_go_on_under_new_ids_which_are_no_fixed_names() {
        let finished = run("NewIds", "", &["core/outage-past-transaction-timeout"]).all_pass();
        assert!(!finished.text.contains("fixed names"), "{}", finished.text);
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_pipeline_with_topics_and_quiet_keeps_its_record_ids() {
        let keys =
            "topics: {output: [output, rest], partitions: 2}\nquiet: 3s\nclaims: {order: true}";
        let history = run("TwoOutputs", keys, &[SHORT]).all_pass().history_of(SHORT);
        let spans = Vec::from_iter(history.output().flat_map(|log| &log.spans));
        assert!(spans.iter().all(|span| span.ids.is_some()));
        assert_eq!(spans.iter().map(|span| span.count).sum::<u64>(), 302);
        assert!(
            !history
                .events
                .iter()
                .any(|it| matches!(it.kind, EventKind::Phase { phase: Phase::Restart, .. }))
        );
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_scenario_can_switch_a_guarantee_on() {
        run_yaml("Backwards", "", "sink: {guarantees: {order: true}}").fails("it", Kind::Reordered);
    }

    #[rstest]
    #[case::explore("explore --budget 5s")]
    #[case::bench("bench --rounds 3")]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn no_command_drops_a_failure_of_the_run_with_no_fault(#[case] command: &str) {
        let folder = Folder::new();
        let line = format!("{command} --broker kafka --sink sink.yaml");
        let finished =
            folder.quirky_sink("RepeatsOne", "").onecopy(&Vec::from_iter(line.split(' ')));
        finished.fails("fault-free", Kind::Duplicate).says("record 250");
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_known_failure_does_not_excuse_a_scenario_with_the_same_file_name() {
        let folder = Folder::new();
        let kill = "{when: {request: EndTxn, batch: 3, phase: after}, do: kill_sink}";
        folder.write("kill-before-offsets.yaml", &format!("version: 1\nfaults: [{kill}]"));
        folder
            .quirky_sink("OffsetsOutside", "known_failures: {core/kill-before-offsets: duplicate}");
        let report = folder
            .play(&["kill-before-offsets.yaml", "core/kill-before-offsets"])
            .exits(1)
            .report();
        let standings = Vec::from_iter(report.runs.iter().map(|run| run.status()));
        assert_eq!(standings, [Status::Failed, Status::KnownFailure]);
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn the_protocol_does_not_excuse_a_duplicate_from_before_the_late_request() {
        let scenario = "
broker: {transaction_protocol: 1}
faults:
  - {when: {request: EndTxn, batch: 1}, do: delay_reply, for: 6s}
  - when: {request: EndTxn, batch: 2}
    do: hold_request
    until: {request: Produce, batch: 3, phase: after}
  - {when: {request: Produce, batch: 3, nth: 2}, do: delay_request, until: {after: 2}}";
        let run = run_yaml("OwnCommitTimeout", "", scenario).exits(1).run_of("it");
        let first = &run.violations[0];
        let batch = first.records[0].first.0 / 100 + 1;
        assert_eq!((first.kind, first.cause, batch), (Kind::Duplicate, None, 1));
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_write_that_arrives_after_its_abort_is_left_hanging() {
        let scenario = "
broker: {transaction_protocol: 1}
workload: {partitions: 1}
faults:
  - when: {request: Produce, batch: 2}
    do: hold_request
    until: {committed: 2}
  - {when: {request: Produce, batch: 2, during: 1}, do: error, code: INVALID_RECORD}
proves: [late_request]";
        let keys = "broker: {settings: {transaction.partition.verification.enable: false}}";
        let run =
            run_yaml("AbortsThenNewId", keys, scenario).fails("it", Kind::Hanging).run_of("it");
        assert_eq!(run.violations[0].cause, Some(Cause::Protocol));
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_frozen_broker_is_not_blamed_on_the_sink_and_the_second_attempt_is_counted() {
        let keys = "startup: 5s\ntimeouts: {transaction: 10s}";
        let finished = run("FreezesBroker", keys, &[SHORT]).exits(0);
        let first = finished
            .says("1 passed (1 at the second attempt)")
            .run_of(SHORT)
            .first_attempt
            .unwrap();
        assert_eq!(first.verdict, Verdict::Inconclusive);
        assert!(first.reasons.concat().contains("too slow to answer"), "{:?}", first.reasons);
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_verify_that_crashes_is_not_blamed_on_the_job() {
        let keys = "verify: [python3, -c, 'import no_such_module']\nquiet: 2s";
        run("Copier", keys, &[NO_FAULT]).exits(3).says("No module named").says("or `verify` is");
    }
}
