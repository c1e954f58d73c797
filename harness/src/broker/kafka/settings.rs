//! A node's `server.properties`, the same in a local JVM and in a container.

use std::{collections::HashMap, fs::File, path::Path};

use crate::broker::{
    BrokerError,
    error::Context,
    layout::Layout,
    ports::Ports,
    vendor::{EXPIRY_SCAN, GROUP_SESSION, Vendor},
};

pub(in crate::broker) const VENDOR: Vendor = Vendor {
    name: "Apache Kafka",
    ready_line: "Kafka Server started",
    before_version: "Kafka version: ",
    has_authorizer: true,
};

/// Any id will do: each cluster has ports of its own, so no two ever connect.
pub(in crate::broker) const CLUSTER_ID: &str = "b25lY29weS1jbHVzdGVyLg";

pub(in crate::broker) type Settings = HashMap<String, String>;

const COMMON: &[(&str, &str)] = &[
    ("process.roles", "broker,controller"),
    ("controller.listener.names", "CONTROLLER"),
    ("inter.broker.listener.name", "PLAINTEXT"),
    ("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"),
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("allow.everyone.if.no.acl.found", "true"),
    // Nothing happens that a run did not ask for.
    ("auto.create.topics.enable", "false"),
    ("auto.leader.rebalance.enable", "false"),
    ("log.retention.ms", "-1"),
    ("log.retention.check.interval.ms", "31536000000"),
    // Where the cleaner runs, a topic that asks for compaction gets it at once.
    ("log.cleaner.backoff.ms", "200"),
    ("log.cleaner.dedupe.buffer.size", "2097152"),
    // Topics come and go quickly, and a deleted one soon gives back its files.
    ("controller.quorum.append.linger.ms", "1"),
    ("log.index.size.max.bytes", "1048576"),
    ("log.initial.task.delay.ms", "1000"),
    ("log.segment.delete.delay.ms", "2000"),
    // Groups form at once, and a sink may ask for short sessions.
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "500"),
    ("group.consumer.heartbeat.interval.ms", "500"),
    ("group.consumer.min.heartbeat.interval.ms", "500"),
    ("group.streams.initial.rebalance.delay.ms", "0"),
    ("group.streams.heartbeat.interval.ms", "500"),
    ("group.streams.min.heartbeat.interval.ms", "500"),
    // A slow start is no reason to give up.
    ("initial.broker.registration.timeout.ms", "600000"),
];

const SHORT_SESSIONS: &[(&str, &str)] = &[
    ("broker.heartbeat.interval.ms", "500"),
    ("broker.session.timeout.ms", "3000"),
    ("replica.lag.time.max.ms", "6000"),
    ("replica.fetch.backoff.ms", "100"),
];

const LONG_SESSIONS: &[(&str, &str)] = &[("broker.session.timeout.ms", "3600000")];

/// Until the authorizer has read the metadata log it admits only super users, and that log cannot
/// be read until the controllers have voted. So they log in to each other. The password guards
/// nothing: clients are anonymous, and must stay subject to ACLs.
const QUORUM_LOGIN: &[(&str, &str)] = &[
    ("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT"),
    ("sasl.mechanism.controller.protocol", "PLAIN"),
    ("listener.name.controller.sasl.enabled.mechanisms", "PLAIN"),
    (
        "listener.name.controller.plain.sasl.jaas.config",
        "org.apache.kafka.common.security.plain.PlainLoginModule required \
         username=\"node\" password=\"node\" user_node=\"node\";",
    ),
    ("super.users", "User:node"),
];

/// All but the data folder. Clients are served on `interface`, and find the node on loopback.
pub(in crate::broker) fn for_node(
    id: usize,
    ports: &[Ports],
    layout: Layout,
    interface: &str,
) -> Settings {
    let voter = |(id, ports): (usize, &Ports)| format!("{id}@127.0.0.1:{}", ports.peers);
    let voters: Vec<_> = ports.iter().enumerate().map(voter).collect();
    let Ports { clients, peers, .. } = &ports[id];
    let in_sync = layout.nodes / 2 + 1;
    let session = GROUP_SESSION.as_millis().to_string();
    let own = [
        ("group.consumer.session.timeout.ms", session.clone()),
        ("group.consumer.min.session.timeout.ms", session.clone()),
        ("group.streams.session.timeout.ms", session.clone()),
        ("group.streams.min.session.timeout.ms", session),
        ("log.cleaner.enable", layout.compacts.to_string()),
        ("node.id", id.to_string()),
        ("controller.quorum.voters", voters.join(",")),
        ("listeners", format!("PLAINTEXT://{interface}:{clients},CONTROLLER://127.0.0.1:{peers}")),
        ("advertised.listeners", format!("PLAINTEXT://{}", ports[id].address())),
        ("default.replication.factor", layout.nodes.to_string()),
        ("min.insync.replicas", in_sync.to_string()),
        ("offsets.topic.num.partitions", layout.nodes.to_string()),
        ("offsets.topic.replication.factor", layout.nodes.to_string()),
        ("transaction.state.log.num.partitions", layout.nodes.to_string()),
        ("transaction.state.log.replication.factor", layout.nodes.to_string()),
        ("transaction.state.log.min.isr", in_sync.to_string()),
        (
            "transaction.abort.timed.out.transaction.cleanup.interval.ms",
            EXPIRY_SCAN.as_millis().to_string(),
        ),
    ];
    let sessions = if layout.short_sessions { SHORT_SESSIONS } else { LONG_SESSIONS };
    let login = if layout.nodes > 1 { QUORUM_LOGIN } else { &[] };
    let fixed = [COMMON, sessions, login].concat().into_iter();
    let fixed = fixed.map(|(key, value)| (key, value.to_owned()));
    fixed.chain(own).map(|(key, value)| (key.to_owned(), value)).collect()
}

pub(super) fn write(file: &Path, mut settings: Settings, data: &Path) -> Result<(), BrokerError> {
    let Some(folder) = data.to_str().filter(|folder| !folder.contains(',')) else {
        return Err(BrokerError::Failed(format!(
            "Kafka cannot keep its data in {}; set TMPDIR and ONECOPY_CACHE_DIR to paths in UTF-8 \
             without a comma",
            data.display()
        )));
    };
    settings.insert("log.dirs".into(), folder.into());
    let action = format!("write {}", file.display());
    java_properties::write(File::create(file).cannot(&action)?, &settings).cannot(&action)
}
