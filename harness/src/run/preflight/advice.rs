//! The lines that a sink file probably lacks, given how its run with no fault went wrong.

use std::collections::BTreeSet;
use std::fs;

use kafka_protocol::ResponseError::InvalidTransactionTimeout;
use regex::Regex;

use crate::check::{Kind, Verdict};
use crate::history::{Ending, EventKind, History, Mode};
use crate::run::RunResult;
use crate::sink::is_sink_topic;
use crate::sink::role::{Role, spring_variable};

const MOST_TOPICS: usize = 8;

#[derive(Debug, PartialEq)]
struct Advice {
    /// Begins a sentence that ends with "add to the sink file".
    condition: &'static str,
    /// Top-level keys, each on one line.
    lines: Vec<String>,
}

fn advice(condition: &'static str, line: impl Into<String>) -> Advice {
    Advice { condition, lines: vec![line.into()] }
}

/// Paragraphs to follow the message of a sink that cannot be tested.
pub(super) fn paragraphs(fault_free: &RunResult) -> String {
    let paragraph = |Advice { condition, lines }| {
        format!("\n\n{condition}, add to the sink file:\n  {}", lines.join("\n  "))
    };
    of(fault_free).into_iter().map(paragraph).collect()
}

/// For a sink whose output was wrong, and whose scenarios still run.
pub(super) fn add_remarks(fault_free: &mut RunResult) {
    let remark = |Advice { condition, lines }| {
        format!("{condition}, add `{}` to the sink file.", lines.join("` and `"))
    };
    if fault_free.check_result.verdict == Verdict::Fail {
        let advised = of(fault_free);
        fault_free.check_result.remarks.extend(advised.into_iter().map(remark));
    }
}

fn of(fault_free: &RunResult) -> Vec<Advice> {
    let history = &fault_free.history;
    let Some(file) = &history.setup.sink.file else { return Vec::new() };
    if history.requests().next().is_none() {
        let printed = String::from_utf8_lossy(fault_free.outputs.last().map_or(&[], Vec::as_slice));
        let is_running = history
            .events
            .iter()
            .any(|event| matches!(event.kind, EventKind::Ended { ending: Ending::Deadline, .. }));
        return to_connect(&printed, &fs::read_to_string(file).unwrap_or_default(), is_running);
    }
    let kinds = Vec::from_iter(fault_free.check_result.violations.iter().map(|it| it.kind));
    let found = transaction_limit(history).or_else(|| fixed_topics(history));
    Vec::from_iter(found.or_else(|| own_records(history, &kinds)))
}

/// For a program that never reached the proxy.
fn to_connect(printed: &str, sink_file: &str, is_running: bool) -> Vec<Advice> {
    let find = |pattern| {
        let pattern = Regex::new(pattern).expect("the patterns are constants");
        Some(pattern.captures(printed)?.iter().skip(1).flatten().next()?.as_str())
    };
    let env = |name: &str, role: Role| format!("env: {{{name}: \"{}\"}}", role.value());
    // Any dictionary raises a KeyError, but a variable's name begins with a capital.
    let unset = find(r"KeyError: '([A-Z]\w{0,99})'")
        .map(str::to_owned)
        .or_else(|| find(r"Could not resolve placeholder '([\w.-]{1,100})'").map(spring_variable));
    if let Some(name) = unset.filter(|name| !name.starts_with("ONECOPY_")) {
        let line =
            Role::of(&name).map_or(format!("env: {{{name}: VALUE}}"), |role| env(&name, role));
        return vec![advice("If the program needs the variable that it names", line)];
    }
    let mut advised = Vec::new();
    let mut keys = sink_file.lines().filter(|line| !line.trim_start().starts_with('#'));
    if !keys.any(|line| line.contains("${ONECOPY_BOOTSTRAP}")) {
        let bootstrap = |name| env(name, Role::Bootstrap);
        advised.push(
            if printed.contains("Spring Boot") || printed.contains("org.springframework") {
                advice("For Spring Boot", bootstrap("SPRING_KAFKA_BOOTSTRAP_SERVERS"))
            } else if printed.contains("quixstreams") {
                advice("For Quix Streams", bootstrap("Quix__Broker__Address"))
            } else {
                advice(
                    "If the program has its own variable for the broker",
                    bootstrap("KAFKA_BROKERS"),
                )
            },
        );
    }
    // As librdkafka, the Java client and KafkaJS report a broker that they cannot reach.
    let port = find(
        r#"(?:localhost|127\.0\.0\.1):(\d{2,5})/bootstrap|node -1 \(\S*127\.0\.0\.1:(\d{2,5})|"broker":"(?:localhost|127\.0\.0\.1):(\d{2,5})"#,
    );
    match port {
        Some(port) => advised.push(advice("If its address is hard-coded", format!("port: {port}"))),
        None if is_running => advised.push(advice("If it is slow to start", "startup: 2m")),
        None => {}
    }
    advised
}

fn transaction_limit(history: &History) -> Option<Advice> {
    let refused = history.events.iter().find_map(|event| match &event.kind {
        EventKind::Reply(reply) if reply.error == InvalidTransactionTimeout.code() => {
            Some(reply.request)
        }
        _ => None,
    })?;
    let timeout = history.requests().find(|(_, request)| request.id == refused)?.1.timeout_ms?;
    let line = format!("broker: {{settings: {{transaction.max.timeout.ms: {timeout}}}}}");
    Some(advice("For a broker that allows its transaction timeout", line))
}

/// A program shows its output topic only once it has had input, so this may take two rounds.
fn fixed_topics(history: &History) -> Option<Advice> {
    let (topics, run_id) = (&history.setup.topics, history.setup.topics.run_id());
    let is_own = |topic: &&String| !topic.contains(run_id) && is_sink_topic(topic);
    let (mut read, mut written, mut unknown) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for event in &history.events {
        match &event.kind {
            EventKind::Request(request) => {
                read.extend(
                    request.topics.iter().chain(request.positions.iter().map(|it| &it.topic)),
                );
                written.extend(request.writes.iter().map(|write| &write.topic));
            }
            EventKind::UnknownTopic { topic } => unknown.push(topic),
            _ => {}
        }
    }
    for topic in unknown.into_iter().filter(is_own) {
        if read.is_empty() {
            read.insert(topic);
        } else if !read.contains(topic) {
            written.insert(topic);
        }
    }
    let is_internal =
        |topic: &&String| topic.contains("changelog") || topic.contains("repartition");
    let names = |found: BTreeSet<&String>| {
        let found = found.into_iter().filter(is_own).filter(|topic| !is_internal(topic));
        Vec::from_iter(found.take(MOST_TOPICS).cloned())
    };
    // A program that takes its input topic from onecopy works with any name for it.
    let unseen_input = if read.iter().all(is_own) { "ITS_INPUT_TOPIC" } else { "input" };
    let (input, output) = (names(read), names(written));
    if input.iter().all(|it| topics.is_input(it)) && output.iter().all(|it| topics.is_output(it)) {
        return None;
    }
    let list = |names: Vec<String>, unseen| {
        if names.is_empty() { format!("[{unseen}]") } else { format!("[{}]", names.join(", ")) }
    };
    let (input, output) = (list(input, unseen_input), list(output, "ITS_OUTPUT_TOPIC"));
    let line = format!("topics: {{fixed: true, input: {input}, output: {output}}}");
    Some(advice("If its topics are hard-coded", line))
}

/// For a pipeline that was given onecopy's records and expected to copy them, and did not.
fn own_records(history: &History, kinds: &[Kind]) -> Option<Advice> {
    let setup = &history.setup;
    let compare = "output: same_as_clean_run".to_owned();
    let wrote = history.requests().any(|(_, request)| !request.writes.is_empty());
    let is_wrong = |kind: &Kind| matches!(kind, Kind::Lost | Kind::Unexpected | Kind::Corrupted);
    if setup.sink.mode != Mode::Pipeline || setup.expected.job {
        None
    } else if !wrote && kinds.iter().any(|kind| matches!(kind, Kind::Stuck | Kind::Lost)) {
        let lines = vec!["input: {file: input.jsonl}".to_owned(), compare];
        Some(Advice { condition: "If it needs records in its own format", lines })
    } else {
        let condition = "If it is meant to filter or change records";
        kinds.iter().any(is_wrong).then(|| advice(condition, compare))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("KeyError: 'SOURCE_TOPIC'", "", &[r#"env: {SOURCE_TOPIC: "${ONECOPY_INPUT_TOPIC}"}"#])]
    #[case("KeyError: 'topics'\nImportError", "env: {A: '${ONECOPY_BOOTSTRAP}'}", &["startup: 2m"])]
    #[case("Could not resolve placeholder 'app.rate' in", "", &["env: {APP_RATE: VALUE}"])]
    #[case(
        ":: Spring Boot ::\nConnection to node -1 (localhost/127.0.0.1:29092) could not be",
        "# ${ONECOPY_BOOTSTRAP}",
        &[r#"env: {SPRING_KAFKA_BOOTSTRAP_SERVERS: "${ONECOPY_BOOTSTRAP}"}"#, "port: 29092"]
    )]
    #[case("localhost:1234/bootstrap: Connect to", "env: {A: '${ONECOPY_BOOTSTRAP}'}", &["port: 1234"])]
    #[case(":: Spring Boot ::\nlocalhost:5432 refused", "  A: ${ONECOPY_BOOTSTRAP}", &["startup: 2m"])]
    fn what_a_program_printed_shows_what_it_needs_to_connect(
        #[case] printed: &str,
        #[case] sink_file: &str,
        #[case] expected: &[&str],
    ) {
        let advised = to_connect(printed, sink_file, true).into_iter().flat_map(|it| it.lines);
        assert_eq!(Vec::from_iter(advised), expected);
    }
}
