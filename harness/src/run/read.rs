//! The end of a run: waits until no transaction is undecided, and reads the whole log afresh.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::prepare::bare_proxy;
use crate::fault::{FaultError, Stage};
use crate::history::{Comparison, Log, Phase, What};
use crate::log::{Reader, second_opinion};
use crate::sink::{Collector, JobOutput};

const LONG_POLL: Duration = Duration::from_millis(200);
/// How long the markers of a transaction that has ended may take.
const MARKER_ALLOWANCE: Duration = Duration::from_secs(10);

/// The log, and for a job what is committed in it.
pub(crate) struct Reading {
    pub log: Log,
    pub job_output: Option<JobOutput>,
}

/// A reader of all that the sink may write to, which keeps a job's records.
struct FreshReader<'a> {
    stage: &'a Stage,
    reader: Reader,
    collector: Arc<Collector>,
}

impl<'a> FreshReader<'a> {
    async fn caught_up(stage: &'a Stage) -> Result<Self, FaultError> {
        let collector = Arc::new(Collector::default());
        let is_job = stage.fleet.terms.job.is_some();
        let identify = if is_job { collector.clone() } else { stage.identify.clone() };
        let mut reader =
            Reader::new(stage.broker.client().clone(), &stage.written_topics(), identify);
        reader.catch_up().await?;
        Ok(Self { stage, reader, collector })
    }

    async fn finish(self) -> Result<Reading, FaultError> {
        let (mut log, terms) = (self.reader.into_log(), &self.stage.fleet.terms);
        let Some(job) = &terms.job else { return Ok(Reading { log, job_output: None }) };
        let output = self.collector.output(&mut log, &terms.topics)?;
        let (comparison, output) = job.assess(output, &terms.topics, &terms.environment()).await?;
        log.comparison = Some(comparison);
        Ok(Reading { log, job_output: Some(output) })
    }
}

/// How a job's output stands while the job still runs.
pub(super) async fn glance(stage: &Stage) -> Result<Comparison, FaultError> {
    let reading = FreshReader::caught_up(stage).await?.finish().await?;
    Ok(reading.log.comparison.unwrap_or_default())
}

pub(crate) async fn read(stage: &Stage) -> Result<Reading, FaultError> {
    let client = stage.broker.client();
    let mut fresh = FreshReader::caught_up(stage).await?;
    if !fresh.reader.open().is_empty() {
        await_decisions(stage, &mut fresh.reader).await?;
    }
    stage.journal.record(What::Phase { phase: Phase::Read });
    let reading = fresh.finish().await?;

    // rdkafka is given no secrets: a secured cluster is reached through a proxy with no faults.
    let endpoint = client.endpoint();
    let (_proxy, bootstrap) = if endpoint.security.is_plain() {
        (None, endpoint.bootstrap.join(","))
    } else {
        let (proxy, address) = bare_proxy(client).await?;
        (Some(proxy), address)
    };
    for topic in stage.topics.outputs() {
        if let Some(reason) = second_opinion(&bootstrap, &reading.log, topic).await? {
            stage.journal.record(What::Void { reason });
        }
    }
    Ok(reading)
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
