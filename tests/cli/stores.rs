//! Sinks whose output or input is not a topic. `.ci/postgres` runs the tests that need a client.

use onecopy::check::{Kind, Verdict};
use rstest::rstest;

use crate::support::{Finished, Folder, SHORT, repository};

const CONSUMER: &str = "examples/postgres/sink.yaml";
const UPSERT: &str = "examples/postgres/upsert.yaml";
const RELAY: &str = "examples/outbox/sink.yaml";
const SQLITE: &str = "examples/sqlite/sink.yaml";
const VERIFIED: &str = "examples/sqlite/verified.yaml";
const FILES: &str = "examples/files/sink.yaml";
const DEBEZIUM: &str = "examples/debezium/sink.yaml";
const GAPS: &str = "core/kill-between-commits";

/// Runs scenarios against an example, with a variable such as `MISTAKE=no_guard` if there is one.
fn play(sink: &str, variable: &str, scenarios: &[&str]) -> Finished {
    let (folder, sink) = (Folder::new(), repository(sink));
    let mut command =
        folder.command(&[&["run", "--broker", "kafka", "--sink", &sink], scenarios].concat());
    folder.finished(command.envs(variable.split_once('=')).output().unwrap())
}

fn folder_with(keys: &str) -> Folder {
    let folder = Folder::new();
    folder.write("schema.sql", "\u{feff}CREATE TABLE a (n int, key text, value text);\r\n");
    folder.write("sink.yaml", &format!("version: 1\ncommand: [sh]\n{keys}\n"));
    folder
}

#[rstest]
#[case("mode: driven\nread_output: [cat]", "this `read_output` is only for a pipeline")]
#[case("mode: pipeline\nread_output: [cat]\npostgres: {output: a}", "keep one of the two")]
#[case("mode: pipeline\npostgres: {schema: none.sql}", "cannot read none.sql")]
#[case("mode: pipeline\npostgres: {ouput: a}", "did you mean `output`?")]
#[case("mode: pipeline\nread_output: [cat]\nclaims: {atomic: true}", "shows no transactions")]
#[case("mode: pipeline\npostgres: {input: a}\nclaims: {headers: true}", "a row has no headers")]
fn keys_that_do_not_fit_are_refused(#[case] keys: &str, #[case] message: &str) {
    folder_with(keys).onecopy(&["validate", "sink.yaml"]).exits(2).says(message);
}

#[rstest]
#[case("SELECT n, value FROM a", "cast it, as in `n::text`")]
#[case("SELECT key value FORM a", "syntax error")]
#[ignore = "needs PostgreSQL: run .ci/postgres"]
fn a_wrong_query_is_named_before_the_sink_starts(#[case] query: &str, #[case] message: &str) {
    let keys = format!("mode: pipeline\npostgres:\n  schema: schema.sql\n  output: {query}");
    let finished = folder_with(&keys).play(&["core"]).exits(3).says(message);
    assert!(finished.report().runs.is_empty());
}

mod quick {
    use super::*;

    #[rstest]
    #[case::consumer(CONSUMER, &["core", "--tag=commit", "--tag=database"])]
    #[case::relay(RELAY, &["core", "outbox", "--tag=commit", "--tag=database"])]
    #[ignore = "needs confluent-kafka and psycopg: run .ci/postgres"]
    fn the_example_passes(#[case] sink: &str, #[case] suites: &[&str]) {
        let finished = play(sink, "", suites).all_pass();
        assert_eq!(finished.run_of("database-crash-after-commit").verdict, Verdict::Pass);
        assert_eq!(finished.run_of(GAPS).verdict, Verdict::Pass);
    }

    #[rstest]
    #[case(CONSUMER, "offsets_first", GAPS, Kind::Lost)]
    #[case(CONSUMER, "offsets_last", GAPS, Kind::Duplicate)]
    #[case(CONSUMER, "retry_commit", "core/lost-commit-reply", Kind::Duplicate)]
    #[case(CONSUMER, "no_guard", "core/paused-before-database-transaction", Kind::Duplicate)]
    #[case(RELAY, "mark_before", GAPS, Kind::Lost)]
    #[case(RELAY, "mark_after", GAPS, Kind::Duplicate)]
    #[ignore = "needs confluent-kafka and psycopg: run .ci/postgres"]
    fn core_catches_the_mistake(
        #[case] sink: &str,
        #[case] mistake: &str,
        #[case] scenario: &str,
        #[case] kind: Kind,
    ) {
        let finished = play(sink, &format!("MISTAKE={mistake}"), &[scenario]).fails(scenario, kind);
        let evidence = finished.out.join(finished.run_of(scenario).evidence.unwrap());
        let read = |file| std::fs::read_to_string(evidence.join(file)).unwrap();
        assert!(read("output.jsonl").contains(r#""key":"id-0""#));
        assert!(read("postgres.log").contains("ready to accept connections"));
    }
}

mod slow {
    use super::*;

    #[rstest]
    #[ignore = "needs confluent-kafka, psycopg and Maven: run .ci/postgres all"]
    fn the_example_passes_core(
        #[values(CONSUMER, RELAY, UPSERT, SQLITE, VERIFIED, FILES, DEBEZIUM)] sink: &str,
    ) {
        play(sink, "", &["core"]).all_pass();
    }

    #[rstest]
    #[case(UPSERT, "MISTAKE=auto_commit", "core/kill-during-slow-database-write", Kind::Lost)]
    #[case(RELAY, "MISTAKE=last_id", "outbox/rows-out-of-order", Kind::Lost)]
    #[case(SQLITE, "MISTAKE=no_key", "core/kill-before-offsets", Kind::Duplicate)]
    #[case(VERIFIED, "MISTAKE=no_key", "core/kill-before-offsets", Kind::Rejected)]
    #[case(FILES, "MISTAKE=commit_first", "core/kill-after-offsets", Kind::Lost)]
    #[case(DEBEZIUM, "EXACTLY_ONCE=disabled", "core/kill-after-commit", Kind::Duplicate)]
    #[ignore = "needs confluent-kafka, psycopg and Maven: run .ci/postgres all"]
    fn a_scenario_catches_the_mistake(
        #[case] sink: &str,
        #[case] variable: &str,
        #[case] scenario: &str,
        #[case] kind: Kind,
    ) {
        play(sink, variable, &[scenario]).fails(scenario, kind);
    }

    #[rstest]
    #[case::no_key_for_its_store("", "For any other store")]
    #[case::nothing_printed("read_output: ['true']", "`read_output` prints no record")]
    #[case::all_accepted("verify: ['true']", "a `verify` that rejects an empty output")]
    #[ignore = "needs confluent-kafka: run .ci/postgres all"]
    fn a_sink_that_writes_elsewhere_is_told_so(#[case] keys: &str, #[case] advice: &str) {
        let paths = ["examples/python/.venv/bin/python", "examples/sqlite/consumer.py"];
        let command = serde_json::json!(paths.map(repository));
        let file = format!("version: 1\nmode: pipeline\ncommand: {command}\nquiet: 2s\n{keys}");
        let folder = Folder::new();
        let finished = folder.write(SHORT, "version: 1").write("sink.yaml", &file).play(&[SHORT]);
        finished.exits(3).says("wrote nowhere that onecopy looks").says(advice);
    }
}
