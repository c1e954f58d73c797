//! The end of a run: waits until no transaction is undecided, and reads the whole log afresh.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::prepare::bare_proxy;
use crate::fault::{FaultError, Stage};
use crate::history::{Log, Phase, What};
use crate::log::{Reader, second_opinion};

const LONG_POLL: Duration = Duration::from_millis(200);
/// How long the markers of a transaction that has ended may take.
const MARKER_ALLOWANCE: Duration = Duration::from_secs(10);

pub(crate) async fn read(stage: &Stage) -> Result<Log, FaultError> {
    let client = stage.broker.client();
    let mut reader = Reader::new(client.clone(), &stage.written_topics(), stage.identify.clone());
    reader.catch_up().await?;
    if !reader.open().is_empty() {
        await_decisions(stage, &mut reader).await?;
    }
    stage.journal.record(What::Phase { phase: Phase::Read });
    let log = reader.into_log();

    // rdkafka is given no secrets: a secured cluster is reached through a proxy with no faults.
    let endpoint = client.endpoint();
    let (_proxy, bootstrap) = if endpoint.security.is_plain() {
        (None, endpoint.bootstrap.join(","))
    } else {
        let (proxy, address) = bare_proxy(client, stage.identify.clone()).await?;
        (Some(proxy), address)
    };
    if let Some(reason) = second_opinion(&bootstrap, &log, &stage.topics.output).await? {
        stage.journal.record(What::Void { reason });
    }
    Ok(log)
}

async fn await_decisions(stage: &Stage, reader: &mut Reader) -> Result<(), FaultError> {
    let client = stage.broker.client();
    let deadline = Instant::now() + abort_orphans(stage).await? + MARKER_ALLOWANCE;
    while !reader.open().is_empty() && Instant::now() < deadline {
        reader.poll(LONG_POLL).await?;
    }
    let mut known = BTreeSet::new();
    for open in reader.open() {
        if client.producer_is_known(open.producer.id).await? {
            known.insert(open.producer.id);
        }
    }
    // Read last: a transaction that ended while the coordinators were asked has its markers now.
    reader.catch_up().await?;
    for open in reader.open() {
        let (topic, partition) = (open.topic, open.partition);
        stage.journal.record(if known.contains(&open.producer.id) {
            What::Doubt {
                reason: format!(
                    "the broker has not yet ended a transaction on partition {partition} of {topic}"
                ),
            }
        } else {
            let told = "no coordinator knows it, so it will never end".to_owned();
            What::Undecided { producer: open.producer, topic, partition, offset: open.offset, told }
        });
    }
    Ok(())
}

/// With the sink stopped, a transaction that it left open can only expire. Taking its id has the
/// same effect at once. Gives the time that those which are not ours to take may need to expire.
async fn abort_orphans(stage: &Stage) -> Result<Duration, FaultError> {
    let ids: BTreeSet<String> = stage.journal.read(|events| {
        let requests = events.iter().filter_map(|event| match &event.what {
            What::Request(request) => request.transactional_id.as_ref(),
            _ => None,
        });
        requests.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    });
    let (client, mut to_expire) = (stage.broker.client(), Duration::ZERO);
    for id in ids {
        match client.transaction(&id).await?.filter(|transaction| transaction.open) {
            Some(_) if stage.may_touch(&id) => drop(client.fence(&id).await?),
            Some(open) => to_expire = to_expire.max(open.timeout + stage.broker.expiry_scan()),
            None => {}
        }
    }
    Ok(to_expire)
}
