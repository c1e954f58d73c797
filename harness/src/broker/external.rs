//! A cluster that is already there. Nothing is created on it until a run does so.

use std::time::Duration;

use async_trait::async_trait;

use super::{Broker, BrokerError, Control, LogMark, error::Context};
use crate::{
    client::{Client, Endpoint},
    history::BrokerInfo,
};

pub(super) struct External {
    info: BrokerInfo,
    client: Client,
}

impl External {
    pub(super) async fn reach(endpoint: Endpoint) -> Result<External, BrokerError> {
        let action = format!("use the cluster at {}", endpoint.bootstrap.join(","));
        let client = Client::new(endpoint);
        let cluster = client.cluster().await.cannot(action)?;
        let is_redpanda = cluster.cluster_id.starts_with("redpanda.");
        let info = BrokerInfo {
            name: if is_redpanda { "Redpanda" } else { "Kafka" }.into(),
            version: "(version unknown)".into(),
            nodes: cluster.nodes.len() as u32,
            transaction_protocol: cluster.transaction_protocol,
        };
        Ok(External { info, client })
    }
}

#[async_trait]
impl Broker for External {
    fn info(&self) -> &BrokerInfo {
        &self.info
    }

    fn client(&self) -> &Client {
        &self.client
    }

    fn control(&self) -> Option<&dyn Control> {
        None
    }

    /// Whatever it has, the ACLs of a cluster that we did not start are not ours to change.
    fn has_authorizer(&self) -> bool {
        false
    }

    /// The default of both Kafka and Redpanda.
    fn expiry_scan(&self) -> Duration {
        Duration::from_secs(10)
    }

    async fn death(&self) -> Option<String> {
        None
    }

    async fn log_mark(&self) -> LogMark {
        LogMark::default()
    }

    async fn log_since(&self, _: &LogMark) -> String {
        String::new()
    }

    async fn stop(&self) {}
}
