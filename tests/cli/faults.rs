//! The `protocol` and `network` suites, and what each of their faults does to a real client.

use std::time::Duration;

use onecopy::check::{Cause, Kind};
use onecopy::history::{
    Api, BatchId, Elapsed, EventKind, History, Origin, Reply, Request, TxnOutcome,
};
use rstest::rstest;

use crate::support::{Finished, Folder, repository};

/// Faults and options that no suite uses.
const OTHERS: [(&str, &str); 4] = [
    ("wrong-name", "{when: start, do: tls, failure: wrong_name}"),
    ("cut-handshake", "{when: start, do: tls, failure: cut, times: 2}"),
    ("idle-source", "{when: {committed: 1}, do: pause_source, for: 300ms}"),
    // The sink hangs up on the late reply, and so never gets the error that waits behind it.
    (
        "unsent-error",
        "{when: {request: Produce, batch: 2, phase: after}, do: delay_reply, until: retry},
         {when: {request: Produce, phase: after, during: 1}, do: error, code: REQUEST_TIMED_OUT}",
    ),
];

/// The other producer needs a while for so many partitions. The outage makes the sink resend its
/// write meanwhile, as its request timeout does on a busy broker.
const EARLY_RETRY: &str = "
version: 1
workload: {batches: 2, partitions: 40}
faults:
  - {when: {request: Produce, batch: 2}, do: open_transaction, for: 10ms}
  - {when: {request: Produce, batch: 2}, do: outage, for: 10ms}
";

/// One test, since all of it rests on one play of the suites.
#[test]
fn the_reference_sink_passes_protocol_and_network_and_feels_each_fault() {
    let folder = Folder::new();
    for (name, fault) in OTHERS {
        let scenario = format!("version: 1\nsecurity: {{tls: true}}\nfaults: [{fault}]");
        folder.write(&format!("others/{name}.yaml"), &scenario);
    }
    folder.write("others/early-retry.yaml", EARLY_RETRY);
    let played = folder.alone("run --broker kafka protocol network others").all_pass();
    errors_replace_requests_or_replies(&played);
    the_broker_itself_refuses(&played);
    no_retry_gets_past_a_change_on_the_broker(&played);
    metadata_misleads(&played);
    requests_come_late(&played);
    handshakes_and_logins_fail(&played);
    another_producer_is_in_the_way(&played);
    toxics_slow_and_cut(&played);
    the_source_waits(&played);
}

fn errors_replace_requests_or_replies(played: &Finished) {
    let (not_applied, applied) = (false, true);
    for (scenario, api, code, times, landed) in [
        ("commit-fails-with-unknown-error", Api::EndTxn, -1, 1, not_applied),
        ("commit-finds-no-coordinator", Api::EndTxn, 15, 2, not_applied),
        ("commit-lands-then-coordinator-moves", Api::EndTxn, 16, 1, applied),
        ("commit-lands-then-times-out", Api::EndTxn, 7, 1, applied),
        ("coordinator-loading-at-start", Api::InitProducerId, 14, 2, not_applied),
        ("coordinator-not-found", Api::FindCoordinator, 15, 2, not_applied),
        // The reference sink keeps its position in a topic, and a leader has its own code for a move.
        ("offsets-land-then-coordinator-moves", Api::Produce, 6, 1, applied),
        ("previous-transaction-not-over", Api::AddPartitionsToTxn, 51, 3, not_applied),
        ("/too-few-replicas", Api::Produce, 19, 3, not_applied),
        ("unsent-error", Api::Produce, 7, 1, applied),
        ("write-lands-on-too-few-replicas", Api::Produce, 20, 2, applied),
        ("write-lands-then-leader-moves", Api::Produce, 6, 1, applied),
        ("write-lands-then-times-out", Api::Produce, 7, 1, applied),
        ("write-lands-then-unknown-error", Api::Produce, -1, 1, applied),
    ] {
        let run = Run(played.history_of(scenario));
        let struck = run.answered(api, Origin::Proxy, code);
        let accepted: Vec<_> = struck.iter().map(|it| run.accepted(it).is_some()).collect();
        assert_eq!(accepted, vec![landed; times], "{scenario}");
    }
    let run = Run(played.history_of("/too-few-replicas"));
    let refused = run.answered(Api::Produce, Origin::Proxy, 19);
    assert!(refused.iter().flat_map(|it| &it.writes).all(|write| write.partition == 1));
}

fn the_broker_itself_refuses(played: &Finished) {
    for (scenario, code) in
        [("message-size-lowered", 10), ("permission-revoked", 29), ("topic-created-late", 3)]
    {
        let run = Run(played.history_of(scenario));
        let refuses = |(_, it): (_, &Reply)| (it.origin, it.error) == (Origin::Broker, code);
        assert!(run.replies().any(refuses), "{scenario}");
    }
}

fn no_retry_gets_past_a_change_on_the_broker(played: &Finished) {
    for scenario in ["early-retry", "message-size-lowered", "permission-revoked"] {
        let run = Run(played.history_of(scenario));
        let fired = run.when(|what| matches!(what, EventKind::Fired { fault: 0, .. }));
        let tries =
            run.0.requests().map(|(_, it)| it).filter(|it| it.writes == run.struck().writes);
        assert!(tries.filter_map(|it| run.accepted(it)).all(|at| at >= fired), "{scenario}");
    }
}

fn metadata_misleads(played: &Finished) {
    for (scenario, in_metadata, for_writes) in
        [("partition-without-leader", 5, 6), ("topic-vanishes-from-metadata", 3, 3)]
    {
        let run = Run(played.history_of(scenario));
        assert!(!run.answered(Api::Metadata, Origin::Proxy, in_metadata).is_empty(), "{scenario}");
        assert!(!run.answered(Api::Produce, Origin::Proxy, for_writes).is_empty(), "{scenario}");
    }
}

fn requests_come_late(played: &Finished) {
    let run = Run(played.history_of("slow-commit-request"));
    assert!(run.round_trip(run.struck()) >= Duration::from_millis(300));

    let run = Run(played.history_of("write-arrives-after-its-retry"));
    let (held, mut sent) = (run.struck(), run.0.requests().map(|(_, it)| it));
    let retry = sent.find(|it| it.id != held.id && it.writes == held.writes).unwrap();
    assert!(run.accepted(retry).unwrap() < run.accepted(held).unwrap());
}

fn handshakes_and_logins_fail(played: &Finished) {
    // An alert is the client's own word for why it hung up.
    for (scenario, reason, times) in [
        ("untrusted-certificate-at-start", "alert unknown ca", 1),
        ("expired-certificate-after-commit", "alert certificate expired", 2),
        ("wrong-name", "alert bad certificate", 1),
        ("cut-handshake", "cut by a fault", 2),
    ] {
        assert_eq!(Run(played.history_of(scenario)).hang_ups(reason), times, "{scenario}");
    }
    let run = Run(played.history_of("login-refused-mid-batch"));
    let refused = run.answered(Api::SaslAuthenticate, Origin::Proxy, 58)[0];
    let last = run.0.requests().filter(|(_, it)| it.connection == refused.connection).last();
    assert_eq!(last.unwrap().1.id, refused.id);
}

fn another_producer_is_in_the_way(played: &Finished) {
    let run = Run(played.history_of("open-transaction-on-output"));
    for log in run.0.output() {
        let stranger = log.spans.iter().find(|span| span.ids.is_none()).unwrap();
        let while_open = stranger.first_offset..stranger.marker.unwrap();
        assert_eq!(stranger.outcome, TxnOutcome::Aborted);
        assert!(log.markers.iter().any(|it| it.commit && while_open.contains(&it.offset)));
    }
    // The sink cannot know how far it got while its last progress is hidden.
    let run = Run(played.history_of("restart-behind-open-transaction"));
    let ready = run.0.events.iter().rfind(|it| matches!(it.kind, EventKind::Ready { .. })).unwrap();
    let opened = run.when(|what| matches!(what, EventKind::Fired { fault: 0, .. }));
    assert!(ready.at.since(opened) >= Duration::from_secs(2));
}

fn toxics_slow_and_cut(played: &Finished) {
    let slowed = |scenario| {
        let run = Run(played.history_of(scenario));
        (run.round_trip(run.struck()), run.struck().bytes)
    };
    assert!(slowed("network/latency").0 >= Duration::from_millis(100));
    let (took, bytes) = slowed("network/bandwidth");
    assert!(took >= Duration::from_secs(1) * bytes / 20_000 * 9 / 10, "{bytes} B in {took:?}");
    let (took, bytes) = slowed("network/slicing");
    assert!(took >= Duration::from_millis(2) * (bytes / 300), "{bytes} B in {took:?}");

    // Any one request may draw no delay, but not all of a batch's.
    let run = Run(played.history_of("network/jitter"));
    let of_batch_3 =
        run.0.requests().filter(|(_, it)| it.batches == Some((BatchId(3), BatchId(3))));
    let slowest = of_batch_3.filter_map(|(at, it)| Some(run.accepted(it)?.since(at))).max();
    assert!(slowest.unwrap() >= Duration::from_millis(10));

    for scenario in ["network/data-limit", "network/reset", "network/timeout"] {
        let run = Run(played.history_of(scenario));
        assert_eq!(run.accepted(run.struck()), None, "{scenario}");
        assert!(run.hang_ups("the broker") > 0, "{scenario}");
    }
}

fn the_source_waits(played: &Finished) {
    let run = Run(played.history_of("idle-source"));
    let fed = run.when(|what| matches!(what, EventKind::Fed { batch: BatchId(2), .. }));
    let paused = run.when(|what| matches!(what, EventKind::Fired { .. }));
    assert!(fed.since(paused) >= Duration::from_millis(300));
}

#[test]
fn a_connection_that_the_sink_drops_unread_does_not_use_up_a_fault() {
    let folder = Folder::new();
    let faults = [
        ("certificate", "tls, failure: expired", "alert certificate expired"),
        ("cut", "tls, failure: cut", "cut by a fault"),
        ("login", "refuse_login", "login was refused"),
    ];
    let security = "security: {tls: true, sasl: true}";
    for (name, fault, _) in faults {
        // With one, the sink's own connection may arrive before the dropped one is seen to end.
        let fault = format!("{{when: start, do: {fault}, times: 3}}");
        let scenario = format!("version: 1\n{security}\nfaults: [{fault}]");
        folder.write(&format!("faults/{name}.yaml"), &scenario);
    }
    let script = r#"mkdir "$ONECOPY_STATE_DIR/once" && : >"/dev/tcp/${ONECOPY_BOOTSTRAP/://}"
        reference"#;
    folder.shell_sink(&format!("mode: driven\n{security}"), script);
    let played = folder.play(&["faults"]).all_pass();
    for (name, _, reason) in faults {
        assert_eq!(Run(played.history_of(name)).hang_ups(reason), 3, "{name}");
    }
}

#[test]
fn a_late_commit_is_told_as_the_protocols_fault_with_advice() {
    let folder = Folder::new();
    let finished = folder
        .run(&[&repository("examples/kafka-17754")])
        .exits(1)
        .says("KAFKA-17754")
        .says("use a broker with transaction protocol 2");
    let violations = finished.run_of("late-commit").violations;
    assert!(!violations.is_empty());
    // The client picks the order of its writes. If the progress record got in before the late
    // commit, the sink takes the batch for done: it is torn, and the rest is lost. If not, the sink
    // writes it again.
    let harms = [Kind::Torn, Kind::Lost, Kind::Duplicate];
    for violation in violations {
        assert!(harms.contains(&violation.kind), "{}", finished.text);
        assert_eq!(violation.cause, Some(Cause::Protocol), "{}", finished.text);
    }
}

#[rstest]
#[case::not_applied("Produce, phase: after", "NOT_ENOUGH_REPLICAS", "was not applied")]
#[case::the_brokers_state("EndTxn", "PRODUCER_FENCED", "make that state real with `fence`")]
#[case::another_requests_code("EndTxn", "6", "no broker is known to answer EndTxn")]
fn an_error_that_no_broker_gives_is_refused_unless_the_scenario_opts_in(
    #[case] request: &str,
    #[case] code: &str,
    #[case] reason: &str,
) {
    let folder = Folder::new();
    let validate = |more: &str| {
        let fault = format!("{{when: {{request: {request}}}, do: error, code: {code}{more}}}");
        folder.write("it.yaml", &format!("version: 1\nfaults: [{fault}]"));
        folder.onecopy(&["validate", "it.yaml"])
    };
    validate("").exits(2).says(reason).says("`unrealistic: true`");
    validate(", unrealistic: true").exits(0);
}

#[test]
fn a_size_limit_that_leaves_no_room_for_a_marker_is_refused() {
    let folder = Folder::new();
    let fault = "{when: start, do: limit_message_size, size: 64B, for: 1s}";
    folder.write("it.yaml", &format!("version: 1\nfaults: [{fault}]"));
    folder.onecopy(&["validate", "it.yaml"]).exits(2).says("from `128B`");
}

#[test]
fn all_means_every_suite() {
    let listed = Folder::new().onecopy(&["list", "--all"]).exits(0).text;
    for suite in std::fs::read_dir(repository("scenarios")).unwrap().map(Result::unwrap) {
        let prefix = format!("{}/", suite.file_name().display());
        let scenarios = listed.lines().filter(|line| line.starts_with(&prefix)).count();
        assert_eq!(scenarios, suite.path().read_dir().unwrap().count(), "{prefix}");
    }
}

struct Run(History);

impl Run {
    fn when(&self, is: impl Fn(&EventKind) -> bool) -> Elapsed {
        self.0.events.iter().find(|event| is(&event.kind)).unwrap().at
    }

    fn replies(&self) -> impl Iterator<Item = (Elapsed, &Reply)> {
        self.0.events.iter().filter_map(|event| match &event.kind {
            EventKind::Reply(reply) => Some((event.at, reply)),
            _ => None,
        })
    }

    /// The request that set the first fault off.
    fn struck(&self) -> &Request {
        let id = self.0.events.iter().find_map(|event| match event.kind {
            EventKind::Triggered { fault: 0, request } => request,
            _ => None,
        });
        self.0.requests().map(|(_, it)| it).find(|it| Some(it.id) == id).unwrap()
    }

    fn answered(&self, api: Api, origin: Origin, code: i16) -> Vec<&Request> {
        let got_it = |request: &&Request| {
            let wanted = (request.id, origin, code);
            self.replies().any(|(_, it)| (it.request, it.origin, it.error) == wanted)
        };
        self.0.requests().map(|(_, it)| it).filter(|it| it.api == api).filter(got_it).collect()
    }

    /// When the broker's success reached the proxy.
    fn accepted(&self, request: &Request) -> Option<Elapsed> {
        self.replies().find(|(_, it)| it.request == request.id && it.accepted()).map(|(at, _)| at)
    }

    fn round_trip(&self, request: &Request) -> Duration {
        let sent = self.when(|what| matches!(what, EventKind::Request(it) if it.id == request.id));
        self.accepted(request).unwrap().since(sent)
    }

    fn hang_ups(&self, why: &str) -> usize {
        let is = |what: &EventKind| matches!(what, EventKind::Disconnected { reason, .. } if reason.contains(why));
        self.0.events.iter().filter(|event| is(&event.kind)).count()
    }
}
