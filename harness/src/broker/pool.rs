//! Starts brokers on first use, shares them between runs, and replaces those that die.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{
    Broker, BrokerError, Options, Shape, container, error::Context, external::External, kafka,
    layout::Layout, options::Source, ports,
};
use crate::{history::BrokerInfo, os::cores};

/// A controlled lease takes all of a cluster's permits. Any other lease takes one.
const PERMITS: u32 = 1 << 20;
const RESTORE_TIMEOUT: Duration = Duration::from_secs(90);
/// A broker's start takes a core for some seconds.
const CLUSTERS_PER_CORE: usize = 2;
/// A node takes up to 1 GiB, and an engine's virtual machine may have far less than this one.
const MAX_CLUSTERS_IN_CONTAINERS: usize = 4;

pub(crate) struct Pool {
    options: Options,
    source: Source,
    /// They replace the usual settings of each broker that is started.
    settings: BTreeMap<String, String>,
    slots: Mutex<HashMap<Layout, Arc<Slot>>>,
    stopped: CancellationToken,
}

struct Slot {
    permits: Arc<Semaphore>,
    state: AsyncMutex<SlotState>,
    /// Known once its broker has started.
    info: OnceLock<BrokerInfo>,
}

#[derive(Default)]
struct SlotState {
    /// A failure to start is kept, so that many runs do not each wait for the same one.
    broker: Option<Result<Arc<dyn Broker>, BrokerError>>,
    /// A run has had control of it since it was last known to be healthy.
    needs_restore: bool,
}

/// The right to use a broker, until it is dropped.
pub(crate) struct Lease {
    broker: Arc<dyn Broker>,
    _permits: OwnedSemaphorePermit,
}

impl Lease {
    pub(crate) fn broker(&self) -> &Arc<dyn Broker> {
        &self.broker
    }
}

impl Pool {
    /// Starts nothing. [`Choice::Auto`](super::Choice::Auto) means local Kafka here.
    pub(crate) fn new(options: Options) -> Result<Pool, BrokerError> {
        Ok(Pool {
            source: Source::new(&options)?,
            options,
            settings: BTreeMap::new(),
            slots: Mutex::default(),
            stopped: CancellationToken::new(),
        })
    }

    /// A pool of brokers from the same source that shares none with this one.
    pub(crate) fn fork(&self, settings: &BTreeMap<String, String>) -> Pool {
        Pool {
            source: self.source.clone(),
            options: self.options.clone(),
            settings: settings.clone(),
            slots: Mutex::default(),
            stopped: self.stopped.child_token(),
        }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    /// How many clusters may be up at once, where each run needs one to itself.
    pub(crate) fn max_clusters(&self) -> usize {
        let by_cores = cores() * CLUSTERS_PER_CORE;
        match self.source {
            Source::Redpanda(_) | Source::KafkaImage(_) => by_cores.min(MAX_CLUSTERS_IN_CONTAINERS),
            _ => by_cores,
        }
    }

    pub(crate) fn is_external(&self) -> bool {
        matches!(self.source, Source::External(_))
    }

    /// Whether its brokers can be set to compact a topic at once.
    pub(crate) fn can_compact(&self) -> bool {
        matches!(self.source, Source::LocalKafka { .. } | Source::KafkaImage(_))
    }

    /// Says why a scenario must be skipped. What an image or an external cluster lacks is known
    /// only once it has answered: the first lease then fails with [`BrokerError::Unsuitable`].
    pub(crate) fn unavailable_reason(&self, shape: &Shape, controlled: bool) -> Option<String> {
        if let (Some(needed), Some(chosen)) =
            (shape.transaction_protocol, self.options.transaction_protocol)
            && needed != chosen
        {
            return Some(format!(
                "it needs transaction protocol {needed}, but {chosen} was chosen"
            ));
        }
        self.source
            .lacks(shape, controlled)
            .or_else(|| mismatch(shape, self.slot(self.layout(shape, controlled)).info.get()?))
    }

    /// A `controlled` lease has the cluster to itself. After it, the next lease waits until all nodes
    /// are up and in sync again.
    pub(crate) async fn lease(
        &self,
        shape: &Shape,
        controlled: bool,
    ) -> Result<Lease, BrokerError> {
        let check_available = || match self.unavailable_reason(shape, controlled) {
            Some(why) => Err(BrokerError::Unsuitable(why)),
            None => Ok(()),
        };
        check_available()?;
        let lease = Box::pin(self.acquire(self.layout(shape, controlled), controlled));
        let lease = self.stopped.run_until_cancelled(lease).await;
        let lease = lease.ok_or(BrokerError::Failed("the brokers have been stopped".into()))??;
        let info = lease.broker.info();
        match self.options.transaction_protocol {
            Some(chosen) if chosen != info.transaction_protocol => {
                Err(BrokerError::Usage(format!(
                    "{info} has transaction protocol {}, and onecopy cannot change it to {chosen}",
                    info.transaction_protocol
                )))
            }
            _ => check_available().map(|()| lease),
        }
    }

    pub(crate) async fn stop(&self) {
        self.stopped.cancel();
        let slots = std::mem::take(&mut *self.slots.lock());
        join_all(slots.values().map(async |slot| slot.state.lock().await.evict().await)).await;
    }

    fn layout(&self, shape: &Shape, controlled: bool) -> Layout {
        let has_choice = match &self.source {
            Source::External(_) => return Layout::SINGLE,
            Source::LocalKafka { version, .. } => version.has_protocol_2(),
            Source::KafkaImage(_) => true,
            Source::Redpanda(_) => false,
        };
        let protocol = shape.transaction_protocol.or(self.options.transaction_protocol);
        Layout {
            nodes: shape.nodes,
            old_protocol: has_choice && protocol == Some(1),
            short_sessions: controlled || shape.nodes > 1,
            compacts: shape.compacts,
        }
    }

    fn slot(&self, layout: Layout) -> Arc<Slot> {
        let new = || Slot {
            permits: Semaphore::new(PERMITS as usize).into(),
            state: AsyncMutex::default(),
            info: OnceLock::new(),
        };
        let mut slots = self.slots.lock();
        slots.entry(layout).or_insert_with(|| new().into()).clone()
    }

    async fn acquire(&self, layout: Layout, controlled: bool) -> Result<Lease, BrokerError> {
        let slot = self.slot(layout);
        let permits =
            slot.permits.clone().acquire_many_owned(if controlled { PERMITS } else { 1 }).await;
        let permits = permits.expect("the semaphore is never closed");
        let mut state = slot.state.lock().await;
        if let Some(Ok(broker)) = &state.broker
            && let Err(error) = restore(broker.as_ref(), state.needs_restore).await
        {
            tracing::warn!("starting a new broker, because the last one failed: {error}");
            state.evict().await;
        }
        let broker = match &state.broker {
            Some(started) => started.clone()?,
            None => state.broker.insert(self.start(layout).await).clone()?,
        };
        slot.info.get_or_init(|| broker.info().clone());
        state.needs_restore = controlled;
        Ok(Lease { broker, _permits: permits })
    }

    async fn start(&self, layout: Layout) -> Result<Arc<dyn Broker>, BrokerError> {
        for _ in 0..2 {
            match self.try_start(layout).await {
                Err(error) if ports::was_taken(&error) => {
                    tracing::debug!(%error, "trying new ports")
                }
                started => return started,
            }
        }
        self.try_start(layout).await
    }

    async fn try_start(&self, layout: Layout) -> Result<Arc<dyn Broker>, BrokerError> {
        let settings = &Vec::from_iter(self.settings.iter().map(|(key, value)| (&**key, &**value)));
        Ok(match &self.source {
            Source::LocalKafka { version, tuned_for_speed } => {
                Arc::new(kafka::start_local(*version, *tuned_for_speed, layout, settings).await?)
            }
            Source::External(endpoint) => {
                Arc::new(External::connect(endpoint.clone(), !self.options.shared_by_tests).await?)
            }
            Source::KafkaImage(image) => {
                Arc::new(container::start_kafka(image, layout, settings).await?)
            }
            Source::Redpanda(image) => {
                Arc::new(container::start_redpanda(image.as_deref(), layout, settings).await?)
            }
        })
    }
}

impl SlotState {
    async fn evict(&mut self) {
        if let Some(Ok(broker)) = self.broker.take() {
            broker.stop().await;
        }
    }
}

fn mismatch(shape: &Shape, info: &BrokerInfo) -> Option<String> {
    let BrokerInfo { nodes, transaction_protocol, .. } = info;
    if shape.nodes > *nodes {
        return Some(format!("it needs {} nodes, and the cluster has {nodes}", shape.nodes));
    }
    let needed = shape.transaction_protocol.filter(|needed| needed != transaction_protocol)?;
    Some(format!("it needs transaction protocol {needed}, and {info} has {transaction_protocol}"))
}

/// Undoes what the last run did to the nodes. Fails if the cluster cannot recover.
async fn restore(broker: &dyn Broker, needs_restore: bool) -> Result<(), BrokerError> {
    if let Some(death) = broker.death().await {
        return Err(BrokerError::Failed(death));
    }
    let Some(control) = broker.control().filter(|_| needs_restore) else { return Ok(()) };
    let restart_nodes = async {
        try_join_all(control.nodes().into_iter().map(|node| control.start(node))).await?;
        while !control.in_sync().await? {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    };
    tokio::time::timeout(RESTORE_TIMEOUT, restart_nodes).await.cannot("get all replicas in sync")?
}
