use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rstest::rstest;
use serde_json::{Value, json};

use super::input::Input;
use super::output::Output;
use super::{environment, session};
use crate::fake::{Call, Cluster, Stored};
use crate::parts::Context;
use crate::recovery::Class;
use crate::{BundleLimits, Config, Monitor, Record, Shutdown, Strategy};

fn configure(extra: &[(&str, &str)]) -> Result<(Config, BundleLimits), String> {
    let base = ["BOOTSTRAP", "ID", "OUTPUT_TOPIC", "PROGRESS_TOPIC"].map(|name| (name, "x"));
    environment::read(|wanted| {
        let is_wanted = |(name, _): &&(&str, &str)| format!("ONECOPY_{name}") == wanted;
        extra.iter().chain(&base).find(is_wanted).map(|(_, value)| value.to_string())
    })
}

/// The far end of a session's input and output.
struct Source {
    feed: PipeWriter,
    answers: io::Lines<BufReader<PipeReader>>,
    session: JoinHandle<bool>,
}

impl Source {
    fn start(cluster: &Cluster, settings: Value) -> Self {
        let (config, limits) = configure(&[("SETTINGS", &settings.to_string())]).unwrap();
        let ((input, feed), (answers, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let (parts, output) = (cluster.parts(), Output::new(output));
        let listener = output.clone();
        let monitor = Monitor::new(move |event| listener.event(event));
        let context = Context { config, worker: 0, monitor, shutdown: Shutdown::default() };
        let session = thread::spawn(move || {
            session::run(&parts, &context, limits, Input::new(input), &output)
        });
        let mut source = Self { feed, answers: BufReader::new(answers).lines(), session };
        assert_eq!(source.answer(), json!({"type": "ready"}));
        source
    }

    fn send(&mut self, line: Value) {
        self.feed.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn records(&mut self, ids: std::ops::Range<u64>) {
        ids.for_each(|id| self.send(json!({"type": "record", "id": id, "partition": 0})));
    }

    fn batch(&mut self, batch: u64, end: &str) {
        self.send(json!({"type": "begin", "batch": batch}));
        self.records(batch * 3 - 3..batch * 3);
        self.send(json!({"type": end, "batch": batch}));
    }

    /// The next line that is neither metrics nor health.
    fn answer(&mut self) -> Value {
        let mut lines = self.answers.by_ref().map(|line| line.unwrap().parse::<Value>().unwrap());
        lines.find(|line| line["type"] != "metrics" && line["type"] != "health").unwrap()
    }

    /// Ends the input. Gives whether the stop was clean, and how many more lines there were.
    fn stop(self) -> (bool, usize) {
        drop(self.feed);
        (self.session.join().unwrap(), self.answers.count())
    }
}

fn positions(cluster: &Cluster) -> Vec<u64> {
    cluster.committed().iter().map(|stored| stored.position).collect()
}

#[test]
fn a_record_line_is_written_byte_for_byte_and_unknown_fields_are_ignored() {
    let cluster = Cluster::default();
    let mut source = Source::start(&cluster, json!({}));
    source.send(json!({"type": "begin", "batch": 1, "new": true}));
    let line = r#"{"type":"record","id":0,"partition":2,"key":"","value":"AP\/+","headers":[{"key":"h","value":null},{"key":"h","value":"YQ=="}]}"#;
    write!(source.feed, "{line}\r\n").unwrap();
    source.send(json!({"type": "commit", "batch": 1}));
    assert_eq!(source.answer(), json!({"type": "committed", "batch": 1}));
    let headers = [("h", None), ("h", Some(&b"a"[..]))];
    let record = Record::at(0).partition(2).key(b"").value(b"\x00\xff\xfe").headers(&headers);
    assert_eq!(cluster.committed(), [Stored::of(&record)]);
}

#[test]
fn a_batch_that_is_aborted_or_left_open_is_not_committed() {
    let cluster = Cluster::default();
    let mut source = Source::start(&cluster, json!({}));
    source.batch(1, "abort");
    assert_eq!(source.answer(), json!({"type": "aborted", "batch": 1}));
    source.send(json!({"type": "begin", "batch": 2}));
    source.records(3..6);
    assert_eq!((source.stop(), positions(&cluster)), ((true, 0), vec![]));
}

#[test]
fn after_asking_for_a_rewind_the_sink_ignores_the_rest_of_the_batch() {
    let cluster = Cluster::default();
    let mut source = Source::start(&cluster, json!({"strategy": "rewind"}));
    cluster.fail(Call::Send, Class::Abortable, 1);
    source.batch(1, "commit");
    assert_eq!(source.answer(), json!({"type": "rewind", "batch": 1}));
    source.batch(1, "commit");
    assert_eq!(source.answer(), json!({"type": "committed", "batch": 1}));
    assert_eq!(positions(&cluster), [0, 1, 2]);
}

#[test]
fn a_fatal_error_is_reported_once_and_later_batches_get_no_answer() {
    let cluster = Cluster::default();
    let mut source = Source::start(&cluster, json!({}));
    cluster.fail(Call::Commit, Class::Fenced, 1);
    source.batch(1, "commit");
    assert_eq!(source.answer()["fatal"], true);
    source.batch(2, "commit");
    assert_eq!((source.stop(), positions(&cluster)), ((false, 0), vec![]));
}

#[test]
fn bundles_close_while_the_input_is_idle_and_are_skipped_after_a_restart() {
    let cluster = Cluster::default();
    let mut source = Source::start(&cluster, json!({"bundle_age": "5ms"}));
    source.records(0..1);
    assert_eq!(source.answer(), json!({"type": "bundled", "first": 0, "last": 0}));
    let mut source = Source::start(&cluster, json!({"bundle_records": 2, "bundle_age": "1h"}));
    source.records(0..1);
    assert_eq!(source.answer(), json!({"type": "skipped", "last": 0}));
    source.records(1..4);
    assert_eq!(source.answer(), json!({"type": "bundled", "first": 1, "last": 2}));
    assert_eq!((source.stop(), positions(&cluster)), ((true, 0), vec![0, 1, 2]));
}

#[rstest]
#[case(json!("hello"), "cannot be read")]
#[case(json!({"type": "record", "id": 0, "partition": 0, "key": "*"}), "cannot be read")]
#[case(json!({"type": "commit", "batch": 1}), "out of turn")]
fn a_line_that_breaks_the_protocol_is_a_fatal_error(#[case] line: Value, #[case] words: &str) {
    let mut source = Source::start(&Cluster::default(), json!({}));
    source.send(line);
    let error = source.answer();
    assert!(error["fatal"] == true && error["message"].to_string().contains(words), "{error}");
}

#[test]
fn the_environment_and_the_settings_reach_the_configuration() {
    let settings = json!({
        "strategy": "rewind", "spool_memory": "1 MiB", "spool_cap": 4096, "spool_folder": "spool",
        "workers": 3, "bundle_bytes": "2 KiB", "client": {"linger.ms": 1},
    });
    let (config, limits) = configure(&[
        ("SETTINGS", &settings.to_string()),
        ("STATE_DIR", "/state"),
        ("CALL_TIMEOUT_MS", "500"),
        ("SECURITY_PROTOCOL", "SSL"),
    ])
    .unwrap();
    assert_eq!((config.strategy, config.workers.get()), (Strategy::Rewind, 3));
    assert_eq!((config.spool.memory, config.spool.cap, limits.bytes), (1 << 20, Some(4096), 2048));
    assert_eq!(config.spool.folder, Some("/state/spool".into()));
    assert_eq!(config.timeouts.call, Duration::from_millis(500));
    assert_eq!([&config.client["security.protocol"], &config.client["linger.ms"]], ["SSL", "1"]);
}

#[rstest]
#[case("ID", "", "ONECOPY_ID is not set")]
#[case("CALL_TIMEOUT_MS", "1s", "ONECOPY_CALL_TIMEOUT_MS is \"1s\"")]
#[case("SETTINGS", r#"{"worker": 2}"#, "unknown field `worker`")]
#[case("SETTINGS", r#"{"workers": 0}"#, "nonzero")]
fn a_bad_environment_is_refused_by_name(
    #[case] name: &str,
    #[case] value: &str,
    #[case] words: &str,
) {
    let error = configure(&[(name, value)]).unwrap_err();
    assert!(error.contains(words), "{error}");
}
