//! Settles what `--broker auto` means on this machine.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::prepare::{bare_proxy, new_prefix};
use crate::broker::{BrokerError, Choice, Options, Pool, Shape, engine};
use crate::client::{Client, Endpoint, NewTopic};
use crate::fault::FaultError;
use crate::history::{Fate, RecordId};
use crate::log::Reader;
use crate::report::Update;
use crate::told::with_causes;
use crate::workload::{Recogniser, Records, Workload};

const TRIAL_LIMIT: Duration = Duration::from_secs(60);

/// Redpanda if it works here, else what `options` give.
pub(super) async fn pool(
    options: Options,
    on: &mut (dyn FnMut(Update<'_>) + Send),
) -> Result<Pool, BrokerError> {
    let named = Pool::new(options.clone())?;
    let open_choice = options.choice == Choice::Auto
        && options.kafka_version.is_none()
        && options.transaction_protocol != Some(2);
    if !open_choice {
        return Ok(named);
    }
    if let Err(why) = engine::version().await {
        if let Some(image) = &options.image {
            on(Update::Note(&format!("going on with local Kafka and without {image}: {why}")));
        }
        return Ok(named);
    }
    on(Update::Note("a container engine answers, so Redpanda is tried"));
    let redpanda = Pool::new(Options { choice: Choice::Redpanda, ..options })?;
    match trial(&redpanda).await {
        Ok(()) => Ok(redpanda),
        Err(error) => {
            redpanda.stop().await;
            on(Update::Note(&format!(
                "going on with Kafka, since Redpanda failed: {}",
                with_causes(&*error)
            )));
            Ok(named)
        }
    }
}

async fn trial(pool: &Pool) -> Result<(), FaultError> {
    let lease = pool.lease(&Shape { nodes: 1, transaction_protocol: None }, false).await?;
    let (client, topic) = (lease.broker().client(), new_prefix());
    let outcome = timeout(TRIAL_LIMIT, first_transaction(client, &topic)).await;
    outcome.map_err(|_| "its first transaction did not end within a minute")??;
    Ok(client.delete_prefixed(&topic).await?)
}

/// Commits one record through the proxy, and finds it with the reader.
async fn first_transaction(direct: &Client, topic: &str) -> Result<(), FaultError> {
    direct
        .create_topics(&[NewTopic { name: topic.to_owned(), partitions: 1, settings: Vec::new() }])
        .await?;
    let records = Arc::new(Records::new(Workload::default(), 0));
    let identify = Arc::new(Recogniser::exact(records.clone(), topic));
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
    let is_right = matches!(spans[..], [span] if span.fate == Fate::Committed
        && span.difference.is_none()
        && span.records().map(|(_, id)| id).eq([RecordId(7)]));
    if is_right { Ok(()) } else { Err("its first transaction was not read back as written".into()) }
}
