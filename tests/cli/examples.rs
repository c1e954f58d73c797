//! Sinks that are not ours: the examples, a pipeline with a mistake planted in it, and the options
//! of the sink file. `.ci/examples` runs the tests that need another Kafka client.

use rstest::rstest;

use crate::support::{Finished, Folder, SHORT, repository};

fn passes_core(sink: &str, flags: &[&str]) {
    Folder::new().run(&[&["core", "--sink", &repository(sink)], flags].concat()).all_pass();
}

/// Plays scenarios against a pipeline whose sink file has these keys.
fn play(folder: &Folder, keys: &str, scenarios: &[&str]) -> Finished {
    folder.write("sink.yaml", &format!("version: 1\nmode: pipeline\n{keys}\n")).play(scenarios)
}

/// The same, for `tests/pipelines/copier.py`.
fn play_python(folder: &Folder, keys: &str, scenarios: &[&str]) -> Finished {
    folder.python_sink(keys).play(scenarios)
}

#[rstest]
#[case::no_such_program("command: [./missing]", "missing` was not found")]
#[case::one_word("command: [sh app.sh]", "write each argument as an item of its own")]
#[case::failed_build(
    "build: [sh, -c, 'echo no compiler; exit 2']\ncommand: [sh]",
    "Its last output:\n  | no compiler"
)]
fn a_sink_that_cannot_be_started_gets_one_message(#[case] keys: &str, #[case] message: &str) {
    let report = play(&Folder::new(), keys, &["core"]).exits(3).report();
    assert!(report.runs.is_empty());
    assert!(report.problem.as_ref().unwrap().contains(message), "{:?}", report.problem);
}

#[test]
fn a_sink_that_was_built_and_crashes_at_its_start_is_quoted_once() {
    let keys = r#"
build: [sh, -c, 'echo "echo \$1 \$2 \$WHO; exit 1" > app.sh']
command: [sh, app.sh, "instance=${ONECOPY_INSTANCE}", "${NOT_SET_ANYWHERE:-default}"]
env: {WHO: "env=${ONECOPY_INSTANCE}"}"#;
    let finished = play(&Folder::new(), keys, &["core"])
        .exits(3)
        .says("the sink fails at its start")
        .says("| instance=1 default env=1");
    assert_eq!(finished.report().runs.len(), 1);
}

mod python {
    use onecopy::check::{Kind, Verdict};
    use onecopy::report::Status;

    use super::*;

    #[rstest]
    #[case("examples/python/cured.yaml")]
    #[case("examples/python/driven.yaml")]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn the_example_passes_core(#[case] sink: &str) {
        passes_core(sink, &[]);
    }

    #[rstest]
    #[case(
        "no-transactions",
        "core/kill-before-offsets",
        Kind::Duplicate,
        "output_outside_transaction"
    )]
    #[case(
        "offsets-outside",
        "core/kill-before-offsets",
        Kind::Duplicate,
        "offsets_outside_transaction"
    )]
    #[case("offsets-first", "core/kill-before-commit", Kind::Lost, "offsets_before_output")]
    #[case("no-rewind", "core/refused-produce", Kind::Lost, "no_rewind")]
    #[case("unfenced-assignment", "core/paused-replaced-woken", Kind::Duplicate, "unfenced_zombie")]
    #[case("unfenced-group", "core/paused-replaced-woken", Kind::Duplicate, "unfenced_zombie")]
    #[case("reads-uncommitted", "core/aborted-input", Kind::Unexpected, "read_uncommitted")]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn core_catches_the_mistake(
        #[case] mistake: &str,
        #[case] scenario: &str,
        #[case] kind: Kind,
        #[case] cause: &str,
    ) {
        let keys = format!("env: {{MISTAKE: {mistake}}}");
        let finished = play_python(&Folder::new(), &keys, &[scenario]).fails(scenario, kind);
        assert!(finished.mistakes_of(scenario).contains(cause), "{}", finished.text);
    }

    #[rstest]
    #[case::key("key", "id: key\nignore: {key: true, value: true}")]
    #[case::header("header", "id: {header: source}\nignore: {key: true, value: true}")]
    #[case::json("json", "id: {json: /order/number}\nignore: {key: true, value: true}")]
    #[case::pattern("pattern", "id: {pattern: \"n='([0-9]+)'\"}\nignore: {key: true, value: true}")]
    #[case::ignored("stamped", "ignore: {fields: [/at], headers: [hop]}\nclaims: {headers: true}")]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_transformed_record_is_recognised(#[case] transform: &str, #[case] keys: &str) {
        let keys = format!("env: {{TRANSFORM: {transform}}}\n{keys}");
        play_python(&Folder::new(), &keys, &[SHORT]).all_pass();
    }

    #[rstest]
    #[case::field("", "value")]
    #[case::header("ignore: {fields: [/at]}\nclaims: {headers: true}", "headers")]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_change_that_is_not_ignored_is_corruption(#[case] keys: &str, #[case] part: &str) {
        let keys = format!("env: {{TRANSFORM: stamped}}\n{keys}");
        let finished = play_python(&Folder::new(), &keys, &[SHORT]).fails(SHORT, Kind::Corrupted);
        let message = &finished.run_of(SHORT).violations[0].message;
        assert!(message.contains(part), "{message}");
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_sink_that_claims_at_least_once_may_write_twice() {
        let keys = "env: {MISTAKE: no-transactions}\nclaims: {delivery: at_least_once}";
        let scenarios = ["core/kill-before-offsets", "core/fenced-by-stranger"];
        let folder = Folder::new();
        let finished = play_python(&folder, keys, &scenarios).exits(0);
        assert_eq!(finished.run_of(scenarios[0]).verdict, Verdict::Pass);
        assert_eq!(finished.run_of(scenarios[1]).verdict, Verdict::Skipped);
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_sink_with_no_transactions_fails_a_kill_and_skips_the_faults_of_transactions() {
        let kill = "core/kill-before-offsets";
        let skipped = [
            "core/commit-after-expiry",
            "core/fenced-by-stranger",
            "protocol/previous-transaction-not-over",
        ];
        let (folder, scenarios) = (Folder::new(), [&[kill], &skipped[..]].concat());
        let finished = play_python(&folder, "env: {MISTAKE: no-transactions}", &scenarios);
        let finished = finished.fails(kill, Kind::Duplicate);
        assert_eq!(skipped.map(|name| finished.run_of(name).verdict), [Verdict::Skipped; 3]);
    }

    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn the_sink_file_overrules_a_scenario_on_timeouts_and_restarts() {
        let keys = "restart: false\ntimeouts: {call: 1500ms}";
        let scenarios = ["core/late-commit-reply", "core/kill-after-commit"];
        let folder = Folder::new();
        let finished = play_python(&folder, keys, &scenarios).exits(0);
        assert_eq!(finished.history_of(scenarios[0]).setup.timeouts.call.as_millis(), 1500);
        assert_eq!(finished.run_of(scenarios[1]).verdict, Verdict::Skipped);
    }

    #[rstest]
    #[case::as_known("reads-uncommitted", "unexpected", Status::KnownFailure, 0)]
    #[case::another_kind("reads-uncommitted", "[lost, stuck]", Status::Failed, 1)]
    #[case::starts_passing("none", "unexpected", Status::UnexpectedPass, 1)]
    #[case::race_missed("none", "[unexpected, pass]", Status::Passed, 0)]
    #[case::race_of_another_kind("reads-uncommitted", "[lost, pass]", Status::Failed, 1)]
    #[ignore = "needs confluent-kafka: run .ci/examples python"]
    fn a_known_failure_excuses_only_what_it_names(
        #[case] mistake: &str,
        #[case] kinds: &str,
        #[case] status: Status,
        #[case] code: i32,
    ) {
        let keys =
            format!("env: {{MISTAKE: {mistake}}}\nknown_failures: {{core/aborted-input: {kinds}}}");
        let folder = Folder::new();
        let finished = play_python(&folder, &keys, &["core/aborted-input", SHORT]);
        assert_eq!(finished.exits(code).run_of("core/aborted-input").status(), status);
    }
}

/// These wait out long default timeouts, or start a JVM for each run.
mod slow {
    use std::collections::BTreeMap;

    use onecopy::check::{Kind, Verdict, Violation};

    use super::*;
    use crate::support::mistakes;

    #[rstest]
    #[case("examples/go/sink.yaml")]
    #[case("examples/java/sink.yaml")]
    #[case("examples/connect/sink.yaml")]
    #[case("examples/avro/sink.yaml")]
    #[ignore = "needs the example's Kafka client: run .ci/examples"]
    fn the_example_passes_core(#[case] sink: &str) {
        passes_core(sink, &[]);
    }

    #[rstest]
    #[case("examples/python/cured.yaml")]
    #[case("examples/go/sink.yaml")]
    #[case("examples/java/sink.yaml")]
    #[case("examples/spring/sink.yaml")]
    #[case("examples/streams/sink.yaml")]
    #[case("examples/flink/sink.yaml")]
    #[ignore = "needs the example's Kafka client: run .ci/examples"]
    fn a_kill_gets_the_same_verdict_in_real_time(#[case] sink: &str) {
        let verdicts = |flags: &[&str]| {
            let sink = repository(sink);
            let finished = Folder::new().run(&[&["--tag=kill", "--sink", &sink], flags].concat());
            let runs = finished.report().runs.into_iter();
            BTreeMap::from_iter(runs.map(|run| (run.scenario, run.verdict)))
        };
        let quick = verdicts(&[]);
        assert!(quick.values().any(|verdict| *verdict == Verdict::Pass));
        assert_eq!(quick, verdicts(&["--real-time"]));
    }

    #[test]
    #[ignore = "needs Flink: run .ci/examples"]
    fn flink_passes_core_but_for_its_known_failures() {
        let folder = Folder::new();
        let finished = folder.run(&["--sink", &repository("examples/flink/sink.yaml")]).exits(0);
        assert_eq!(finished.run_of("core/commit-after-expiry").violations[0].kind, Kind::Lost);
    }

    #[test]
    #[ignore = "needs Kafka Streams: run .ci/examples"]
    fn the_windowed_count_passes_core_but_for_its_known_failures() {
        let sink = repository("examples/streams/windowed-count.yaml");
        let finished = Folder::new().run(&["--sink", &sink]).exits(0);
        assert_eq!(finished.run_of("core/out-and-back").verdict, Verdict::Pass);
        let runs = finished.report().runs;
        assert!(runs.iter().all(|run| run.first_attempt.is_none()), "{}", finished.text);
    }

    #[test]
    #[ignore = "needs Spring Boot: run .ci/examples"]
    fn spring_passes_core_but_for_its_known_failures() {
        let finished = Folder::new().run(&["--sink", &repository("examples/spring/sink.yaml")]);
        let run = finished.exits(0).run_of("core/fenced-by-stranger");
        assert_eq!(run.violations[0].kind, Kind::Lost);
    }

    #[rstest]
    #[case("examples/streams/windowed-count.yaml", "at_least_once")]
    #[case("examples/flink/sink.yaml", "AT_LEAST_ONCE")]
    #[ignore = "needs Kafka Streams and Flink: run .ci/examples"]
    fn at_least_once_turns_the_gate_red(#[case] sink: &str, #[case] guarantee: &str) {
        let (folder, sink) = (Folder::new(), repository(sink));
        let mut run = folder.command(&["run", "--broker=kafka", "--filter=kill-", "--sink", &sink]);
        let finished = folder.finished(run.env("GUARANTEE", guarantee).output().unwrap());
        let violations = finished.exits(1).report().runs.into_iter().flat_map(|run| run.violations);
        assert!(violations.into_iter().any(|violation| violation.kind == Kind::Duplicate));
    }

    #[rstest]
    #[case::timeouts_from_the_environment("")]
    #[case::defaults_and_one_transactional_id("env: {DEFAULTS: shared}")]
    #[case::defaults_and_one_for_each_instance("env: {DEFAULTS: own}")]
    #[ignore = "needs confluent-kafka: run .ci/examples"]
    fn a_pipeline_that_exits_on_any_fatal_error_passes_core(#[case] keys: &str) {
        play_python(&Folder::new(), keys, &["core"]).all_pass();
    }

    /// When this fails, Kafka Streams has been fixed.
    #[test]
    #[ignore = "needs Kafka Streams: run .ci/examples"]
    fn streams_passes_core_but_loses_records_after_a_late_reply_to_its_offset_commit() {
        let sink = repository("examples/streams/sink.yaml");
        let finished = Folder::new().run(&["--sink", &sink]).exits(0);
        assert_eq!(finished.run_of("core/late-offsets-reply").violations[0].kind, Kind::Lost);
    }

    /// When this fails, librdkafka has been fixed.
    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples"]
    fn librdkafka_loses_a_replay_that_the_broker_takes_for_a_retry_unless_it_is_cured() {
        let (folder, scenario) = (Folder::new(), "protocol/replay-taken-for-retry");
        // The second error must come within the client's backoff of 100 ms, which is a race.
        let play = |sink| folder.run(&[scenario, "--repeat=8", "--sink", &repository(sink)]);
        play("examples/python/cured.yaml").all_pass();
        let runs = play("examples/python/pipeline.yaml").exits(1).report().runs;
        let replayed = runs.iter().find(|run| mistakes(run).contains("taken_for_retry"));
        let violations = &replayed.unwrap_or_else(|| panic!("{runs:?}")).violations;
        assert!(violations.iter().any(|it| it.kind == Kind::Lost), "{violations:?}");
    }

    /// When this fails, the examples no longer need `metadata.recovery.strategy=none`.
    #[test]
    #[ignore = "needs confluent-kafka: run .ci/examples"]
    fn librdkafka_hangs_after_it_has_bootstrapped_again() {
        let scenario = "core/outage-mid-batch";
        let arguments = [scenario, "--repeat", "8"];
        let finished = play_python(&Folder::new(), "env: {RECOVERY: rebootstrap}", &arguments);
        // Whether it hangs is a race inside the client. When it does, nothing wakes it.
        for run in finished.exits(1).report().runs {
            let is_the_hang =
                |it: &Violation| it.kind == Kind::Stuck && it.message.contains("metadata.recovery");
            assert!(run.violations.iter().all(is_the_hang) && run.remarks.is_empty(), "{run:?}");
        }
    }
}
