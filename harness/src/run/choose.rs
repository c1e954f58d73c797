//! Decides what `--broker auto` means on this machine.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::prepare::{bare_proxy, new_prefix};
use super::{Interruption, RunError, RunResult, Runner};
use crate::broker::{
    BrokerError, BrokerName, Choice, Java, Options, Pool, Shape, engine, redpanda_setting,
};
use crate::check::Kind;
use crate::client::{Client, Endpoint, NewTopic};
use crate::error_chain::with_causes;
use crate::fault::FaultError;
use crate::history::{RecordId, TxnOutcome};
use crate::log::Reader;
use crate::oracle::IdOracle;
use crate::report::Update;
use crate::sink::SinkSpec;
use crate::workload::{Records, Workload};

const SMOKE_TEST_TIMEOUT: Duration = Duration::from_secs(60);

impl Runner {
    /// Like [`Self::new`], but `auto` takes the broker that the sink file names, or else one that
    /// can serve the sink.
    pub async fn for_sink(
        mut options: super::Options,
        sink: &SinkSpec,
        interruption: Interruption,
        on: &mut (dyn FnMut(Update<'_>) + Send),
    ) -> Result<Self, RunError> {
        match sink.broker_name.filter(|_| options.broker.choice == Choice::Auto) {
            Some(BrokerName::Kafka) => options.broker.choice = Choice::Kafka,
            Some(BrokerName::Redpanda) => {
                options.broker.choice = Choice::Redpanda;
                // The CI jobs always give one.
                if options.broker.kafka_version.take().is_some() {
                    on(Update::Note("the sink file names Redpanda, so --kafka-version is ignored"));
                }
            }
            None => {}
        }
        if let Some(setting) = kafka_only_setting(&sink.broker_settings) {
            if options.broker.choice == Choice::Redpanda {
                on(Update::Note(&format!("Redpanda has no setting `{setting}`, so it is ignored")));
            } else if may_use_redpanda(&options.broker) && engine::version().await.is_ok() {
                on(Update::Note(&format!(
                    "using Kafka, since Redpanda has no setting `{setting}`"
                )));
                options.broker = local_kafka(options.broker);
            }
        }
        let runner = Self::new(options.clone(), interruption.clone(), on).await?;
        // A client that needs a protocol which Redpanda lacks gives up without ever asking for it.
        if runner.broker_options().choice == Choice::Redpanda
            && let Ok(known) = runner.preflight(sink).await
            && let Some(why) = known.preflight_error.as_ref().and_then(|why| why.lines().next())
            && interruption.reason().is_none()
            && !known.fault_free.as_ref().is_some_and(has_wrong_output)
        {
            let lacks = "Redpanda lacks `group.protocol=consumer`, streams groups and share groups";
            if options.broker.choice == Choice::Auto && Java::find().await.is_ok() {
                on(Update::Note(&format!(
                    "continuing with Kafka, since {lacks}. On Redpanda: {why}"
                )));
                runner.stop().await;
                options.broker = local_kafka(options.broker);
                return Self::new(options, interruption, on).await;
            }
            on(Update::Note(&format!("{lacks}; if the sink needs one, use --broker kafka")));
        }
        Ok(runner)
    }

    /// The options that give this runner's broker on any machine. Their choice is never `auto`.
    pub fn broker_options(&self) -> &Options {
        self.pool.options()
    }
}

/// Such a violation must be reported, not hidden by a retry on another broker.
fn has_wrong_output(finished: &RunResult) -> bool {
    finished.check_result.violations.iter().any(|violation| violation.kind != Kind::Stuck)
}

fn kafka_only_setting(settings: &BTreeMap<String, String>) -> Option<&String> {
    settings.keys().find(|key| redpanda_setting(key).is_none())
}

fn may_use_redpanda(options: &Options) -> bool {
    options.choice == Choice::Auto
        && options.kafka_version.is_none()
        && options.transaction_protocol != Some(2)
}

/// Under `auto`, an image is Redpanda's.
fn local_kafka(options: Options) -> Options {
    Options { choice: Choice::Kafka, image: None, ..options }
}

/// Under `auto`, Redpanda if it works here, else local Kafka.
pub(super) async fn pool(
    options: Options,
    on: &mut (dyn FnMut(Update<'_>) + Send),
) -> Result<Pool, BrokerError> {
    // This also refuses options that contradict each other.
    let named = Pool::new(options.clone())?;
    if options.choice != Choice::Auto {
        return Ok(named);
    }
    let kafka = Pool::new(local_kafka(options.clone()))?;
    if !may_use_redpanda(&options) {
        return Ok(kafka);
    }
    if let Err(why) = engine::version().await {
        if let Some(image) = &options.image {
            on(Update::Note(&format!("continuing with local Kafka instead of {image}: {why}")));
        }
        return Ok(kafka);
    }
    on(Update::Note("a container engine is running, so onecopy tries Redpanda"));
    let redpanda = Pool::new(Options { choice: Choice::Redpanda, ..options })?;
    match smoke_test(&redpanda).await {
        Ok(()) => Ok(redpanda),
        Err(error) => {
            redpanda.stop().await;
            on(Update::Note(&format!(
                "continuing with Kafka, since Redpanda failed: {}",
                with_causes(&*error)
            )));
            Ok(kafka)
        }
    }
}

async fn smoke_test(pool: &Pool) -> Result<(), FaultError> {
    let lease = pool.lease(&Shape::SINGLE, false).await?;
    let (client, topic) = (lease.broker().client(), new_prefix());
    let outcome = timeout(SMOKE_TEST_TIMEOUT, first_transaction(client, &topic)).await;
    outcome.map_err(|_| "its first transaction did not end within a minute")??;
    Ok(client.delete_prefixed(&topic).await?)
}

/// Commits one record through the proxy, and finds it with the reader.
async fn first_transaction(direct: &Client, topic: &str) -> Result<(), FaultError> {
    direct
        .create_topics(&[NewTopic { name: topic.to_owned(), partitions: 1, settings: Vec::new() }])
        .await?;
    let records = Arc::new(Records::new(Workload::default(), 0));
    let identify = Arc::new(IdOracle::exact(records.clone(), topic));
    let (_proxy, address) = bare_proxy(direct).await?;
    let proxied = Client::new(Endpoint { bootstrap: vec![address], security: Default::default() });
    let mut writer = proxied.writer(Some(topic)).await?;
    writer.write(topic, 0, &[records.record(RecordId(7))]).await?;
    writer.end(true).await?;

    let mut reader = Reader::new(direct.clone(), &[(topic.to_owned(), 1)], identify);
    while reader.poll(Duration::from_secs(1)).await?.is_empty() {}
    reader.catch_up().await?;
    let log = reader.into_log();
    let spans: Vec<_> = log.partitions.iter().flat_map(|partition| &partition.spans).collect();
    let is_right = matches!(spans[..], [span] if span.outcome == TxnOutcome::Committed
        && span.difference.is_none()
        && span.records().map(|(_, id)| id).eq([RecordId(7)]));
    if is_right { Ok(()) } else { Err("its first transaction was not read back as written".into()) }
}
