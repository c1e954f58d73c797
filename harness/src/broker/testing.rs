//! Real brokers for the unit tests of this crate.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use tokio::runtime::{Builder, Runtime};

use super::{
    Broker, Control, KafkaVersion, Lease, LogMark, Options, Pool, Shape, kafka, layout::Layout,
};
use crate::{client::Client, history::BrokerInfo};

/// Each test has a runtime that ends with it, so the brokers live on one of their own. The reaper
/// removes them when the test process ends.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());
static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::new(Options::default()).unwrap());

/// The one-node Kafka that all tests share. Use names from [`unique`] on it.
pub(crate) async fn shared() -> Arc<dyn Broker> {
    leased(1, false).await
}

/// The three-node Kafka, healthy, and reserved for the caller until the value is dropped.
pub(crate) async fn three_nodes() -> Arc<dyn Broker> {
    leased(3, true).await
}

/// A one-node Kafka for the caller alone, with `settings` on top of the usual ones. In a value,
/// `{usual}` stands for the usual one, which is how a listener is added.
pub(crate) async fn with_settings(settings: &[(&str, &str)]) -> Arc<dyn Broker> {
    let started = kafka::start_local(KafkaVersion::default(), false, Layout::SINGLE, settings);
    Arc::new(started.await.unwrap_or_else(|error| panic!("{error}")))
}

/// A name for a topic, group or transactional id that no other test has.
pub(crate) fn unique(label: &str) -> String {
    format!("{label}-{:012x}", rand::random::<u64>() >> 16)
}

async fn leased(nodes: u32, controlled: bool) -> Arc<dyn Broker> {
    let shape = Shape { nodes, ..Shape::SINGLE };
    let lease = RUNTIME.spawn(async move { POOL.lease(&shape, controlled).await });
    let lease = lease.await.unwrap().unwrap_or_else(|error| panic!("{error}"));
    let client = Client::new(lease.broker().client().endpoint().clone());
    Arc::new(TestBroker { lease, client })
}

/// A shared broker, with a client whose connections belong to the caller's runtime.
struct TestBroker {
    lease: Lease,
    client: Client,
}

#[async_trait]
impl Broker for TestBroker {
    fn info(&self) -> &BrokerInfo {
        self.lease.broker().info()
    }

    fn client(&self) -> &Client {
        &self.client
    }

    fn control(&self) -> Option<&dyn Control> {
        self.lease.broker().control()
    }

    fn has_authorizer(&self) -> bool {
        self.lease.broker().has_authorizer()
    }

    fn expiry_scan(&self) -> Duration {
        self.lease.broker().expiry_scan()
    }

    async fn death(&self) -> Option<String> {
        self.lease.broker().death().await
    }

    async fn log_mark(&self) -> LogMark {
        self.lease.broker().log_mark().await
    }

    async fn log_since(&self, mark: &LogMark) -> String {
        self.lease.broker().log_since(mark).await
    }

    /// Other tests still need it.
    async fn stop(&self) {}
}
