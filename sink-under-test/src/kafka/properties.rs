//! The librdkafka properties of the sink's clients.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::consumer::BaseConsumer;
use rdkafka::error::KafkaError;

use crate::parts::Context;
use crate::{Config, Fatal};

/// librdkafka's defaults pause for up to 10 s between attempts. These recover within a second.
/// A shorter `retry.backoff.ms` would flood a slow broker: it also paces the search for leaders.
const QUICK_RECOVERY: [(&str, &str); 6] = [
    ("reconnect.backoff.ms", "20"),
    ("reconnect.backoff.max.ms", "300"),
    ("retry.backoff.max.ms", "500"),
    ("topic.metadata.refresh.interval.ms", "30000"),
    // A missing topic is then reported as such, and not as a delivery that timed out.
    ("topic.metadata.propagation.max.ms", "500"),
    ("allow.auto.create.topics", "false"),
];

pub(super) fn producer(context: &Context) -> ClientConfig {
    let config = &context.config;
    let timeouts = config.timeouts;
    // The broker gives up on its replicas in time to say so.
    let replication = millis(request_timeout(config) * 2 / 3);
    let tuning = [("queue.buffering.max.kbytes", "65536"), ("request.timeout.ms", &replication)];
    let mut client = client(config, &tuning);
    client
        .set("transactional.id", context.transactional_id())
        .set("transaction.timeout.ms", millis(timeouts.transaction))
        // For the high watermark of the progress topic.
        .set("isolation.level", "read_uncommitted")
        .set("delivery.report.only.error", "false")
        .set("message.timeout.ms", millis(timeouts.delivery.min(timeouts.transaction)));
    client
}

/// A `read_committed` consumer in no group.
pub(crate) fn consumer(config: &Config) -> Result<Arc<BaseConsumer>, Fatal> {
    // The end of the log is only reported after a fetch that waited in vain.
    client(config, &[("fetch.wait.max.ms", "50"), ("fetch.error.backoff.ms", "100")])
        .set("isolation.level", "read_committed")
        .set("enable.partition.eof", "true")
        .set("enable.auto.commit", "false")
        .set("auto.offset.reset", "earliest")
        .remove("group.id")
        .create()
        .map(Arc::new)
        .map_err(invalid)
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
pub(super) fn invalid(error: KafkaError) -> Fatal {
    let cause = match error {
        KafkaError::ClientConfig(_, cause, ..) | KafkaError::ClientCreation(cause) => cause,
        other => other.to_string(),
    };
    Fatal::Config { cause: cause.trim_end().to_owned() }
}

fn millis(time: Duration) -> String {
    time.as_millis().max(1).to_string()
}
