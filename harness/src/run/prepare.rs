//! Gives a run its own names, topics and proxy on a broker that it shares.

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use super::play::Run;
use super::{skip, stress};
use crate::broker::Broker;
use crate::client::{Client, NewTopic};
use crate::fault::{Labeller, Stage, Traps};
use crate::history::{BrokerInfo, Claims, InstanceId, Mode, Setup, SinkInfo, Topics};
use crate::journal::Journal;
use crate::proxy::{Front, Hook, Proxy, Settings};
use crate::sink::{Fleet, Source, Terms};
use crate::toxiproxy::Toxiproxy;
use crate::wire::Identify;
use crate::workload::{Recogniser, Records};

/// Of one length, so that no run's prefix begins another's.
pub(crate) fn new_prefix() -> String {
    format!("onecopy-{:016x}", rand::random::<u64>())
}

pub(crate) fn setup(run: &Run, prefix: &str, broker: BrokerInfo) -> Setup {
    let Run { scenario, sink, seed, .. } = run;
    let file = &scenario.file;
    let (claimed, asked) = (sink.info.claims, file.sink.guarantees);
    let claims = Claims {
        order: claimed.order && asked.order.unwrap_or(true),
        atomic: claimed.atomic && asked.atomic.unwrap_or(true),
        ..claimed
    };
    Setup {
        scenario: scenario.name().to_owned(),
        description: file.description.clone(),
        resolved: scenario.to_yaml(),
        seed: *seed,
        started: SystemTime::now(),
        onecopy: env!("CARGO_PKG_VERSION").to_owned(),
        broker,
        sink: SinkInfo { claims, ..sink.info.clone() },
        topics: Topics {
            input: (sink.info.mode == Mode::Pipeline).then(|| format!("{prefix}-input")),
            output: format!("{prefix}-output"),
            progress: format!("{prefix}-progress"),
            ..Topics::default()
        },
        timeouts: sink.timeouts.or(file.timeouts).resolve(),
        expected: file.workload.expected(),
        faults: scenario.faults.iter().map(ToString::to_string).collect(),
        expect: file.expect.clone(),
        proves: file.proves.clone(),
    }
}

/// Starts the proxy; no topic or process yet.
pub(crate) fn stage(
    run: &Run,
    prefix: &str,
    setup: &Setup,
    journal: Journal,
    broker: Arc<dyn Broker>,
    toxiproxy: Arc<Toxiproxy>,
) -> io::Result<Stage> {
    let file = &run.scenario.file;
    let (topics, timeouts) = (&setup.topics, setup.timeouts);
    let records = Arc::new(Records::new(file.workload.clone(), run.seed));
    let identify = Arc::new(Recogniser {
        rule: run.sink.id.clone(),
        ignored: run.sink.ignored.clone(),
        compares_headers: setup.sink.claims.headers,
        ..Recogniser::exact(records.clone(), &topics.output)
    });
    let labeller = Labeller::new(topics.clone(), file.workload.clone());
    let traps = Arc::new(Traps::new(labeller, run.stress.then(|| stress::jitter(run.seed))));
    let front = Front { tls: file.security.tls, sasl: file.security.sasl };
    let proxy =
        Arc::new(proxy(broker.client(), journal.clone(), traps.clone(), identify.clone(), front)?);
    let fleet = Fleet::new(Terms {
        sink: run.sink.clone(),
        prefix: prefix.to_owned(),
        topics: topics.clone(),
        timeouts,
        settings: file.sink.settings.clone(),
        needs: skip::capabilities(file),
        restart: run.sink.restart && file.sink.restart.unwrap_or(true),
        source: Source::new(records),
        journal: journal.clone(),
        proxy: proxy.clone(),
    });
    Ok(Stage {
        prefix: prefix.to_owned(),
        topics: topics.clone(),
        partitions: file.workload.partitions,
        timeouts,
        journal,
        traps,
        proxy,
        fleet,
        broker,
        identify,
        toxiproxy,
    })
}

pub(crate) fn topics(stage: &Stage) -> Vec<NewTopic> {
    let input = stage.topics.input.clone().map(|input| (input, stage.partitions));
    let topics = stage.written_topics().into_iter().chain(input);
    topics.map(|(name, partitions)| NewTopic { name, partitions, settings: Vec::new() }).collect()
}

/// A plaintext way to the broker on which no fault acts, and its address.
pub(super) async fn bare_proxy(
    client: &Client,
    identify: Arc<dyn Identify>,
) -> io::Result<(Proxy, String)> {
    struct NoFaults;
    impl Hook for NoFaults {}

    let proxy = proxy(client, Journal::new(), Arc::new(NoFaults), identify, Front::default())?;
    let address = proxy.address(InstanceId(1)).await?;
    Ok((proxy, address.to_string()))
}

fn proxy(
    client: &Client,
    journal: Journal,
    hook: Arc<dyn Hook>,
    identify: Arc<dyn Identify>,
    front: Front,
) -> io::Result<Proxy> {
    let (upstream, listen) = (client.endpoint().clone(), Default::default());
    Proxy::new(Settings { upstream, journal, hook, identify, front, listen })
}
