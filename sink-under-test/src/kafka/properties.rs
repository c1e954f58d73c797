//! The librdkafka properties of the sink's clients.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

use crate::parts::Context;
use crate::{Config, Fatal};

/// librdkafka's defaults pause for up to 10 s between attempts. These find a new leader or
/// coordinator within a second or so of its election.
const QUICK_RECOVERY: [(&str, &str); 8] = [
    ("reconnect.backoff.ms", "10"),
    ("reconnect.backoff.max.ms", "200"),
    ("retry.backoff.ms", "10"),
    ("retry.backoff.max.ms", "200"),
    ("topic.metadata.refresh.interval.ms", "1000"),
    ("metadata.max.age.ms", "900000"),
    // A missing topic is then reported as such, and not as a delivery that timed out.
    ("topic.metadata.propagation.max.ms", "500"),
    ("allow.auto.create.topics", "false"),
];

pub(crate) fn transactional_producer(context: &Context) -> ClientConfig {
    let mut client = producer(&context.config);
    client
        .set("transactional.id", context.transactional_id())
        // Makes the end offset that the producer asks for the last stable one.
        .remove("isolation.level")
        .set("transaction.timeout.ms", millis(context.config.timeouts.transaction));
    client
}

pub(crate) fn producer(config: &Config) -> ClientConfig {
    let timeouts = config.timeouts;
    // The broker gives up on its replicas in time to say so.
    let replication = millis(request_timeout(config) * 2 / 3);
    let tuning = [("queue.buffering.max.kbytes", "65536"), ("request.timeout.ms", &replication)];
    let mut client = client(config, &tuning);
    client
        .set("enable.idempotence", "true")
        .set("delivery.report.only.error", "false")
        .set("message.timeout.ms", millis(timeouts.delivery.min(timeouts.transaction)));
    client
}

/// A consumer in no group, with this `isolation.level`.
pub(crate) fn consumer(config: &Config, isolation: &str) -> ClientConfig {
    // The end of the log is only reported after a fetch that waited in vain.
    let mut client =
        client(config, &[("fetch.wait.max.ms", "10"), ("fetch.error.backoff.ms", "20")]);
    client
        .set("isolation.level", isolation)
        .set("enable.partition.eof", "true")
        .set("enable.auto.commit", "false")
        .set("auto.offset.reset", "earliest")
        .remove("group.id");
    client
}

pub(super) fn request_timeout(config: &Config) -> Duration {
    config.timeouts.request.min(config.timeouts.transaction)
}

fn client(config: &Config, tuning: &[(&str, &str)]) -> ClientConfig {
    let request = request_timeout(config);
    let mut client = ClientConfig::new();
    client.set("client.id", &config.id).set("enable.metrics.push", "false");
    client.set("socket.connection.setup.timeout.ms", millis(request.max(Duration::from_secs(1))));
    let own = config.client.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in QUICK_RECOVERY.into_iter().chain(tuning.iter().copied()).chain(own) {
        client.set(name, value);
    }
    client.set("bootstrap.servers", &config.bootstrap).set("socket.timeout.ms", millis(request));
    client
}

/// Why a client could not be made. It leaves out the property's value, which may be a password.
pub(crate) fn invalid(error: KafkaError) -> Fatal {
    let cause = match error {
        KafkaError::ClientConfig(_, cause, ..) | KafkaError::ClientCreation(cause) => cause,
        other => other.to_string(),
    };
    Fatal::Config { cause: cause.trim_end().to_owned() }
}

fn millis(time: Duration) -> String {
    time.as_millis().max(1).to_string()
}
