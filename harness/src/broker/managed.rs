//! A cluster that we started, whatever its make and wherever its nodes run.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::future::{join_all, try_join_all};

use super::{
    Broker, BrokerError, Control, LogMark,
    error::Context,
    node::{Host, Node, Signal},
    output::Output,
    ports::Ports,
};
use crate::{
    client::{Client, ClientError, Endpoint, NewTopic, Security},
    history::BrokerInfo,
    wire::Record,
};

/// How often every broker that we start looks for expired transactions.
pub(super) const EXPIRY_SCAN: Duration = Duration::from_millis(200);

/// What tells one make of broker from another once it is configured.
pub(super) struct Make {
    pub name: &'static str,
    /// What a node prints once it serves clients.
    pub ready_line: &'static str,
    /// What a node prints just before its version.
    pub before_version: &'static str,
    pub has_authorizer: bool,
}

/// Where the nodes of a cluster run.
#[async_trait]
pub(super) trait Site: Send + Sync {
    /// One for each node, in the order of their ids.
    fn hosts(&self) -> Vec<Arc<dyn Host>>;

    /// Removes all that is left of the nodes. Dropping the site does so too.
    async fn clear(&self);
}

pub(super) struct Managed {
    info: BrokerInfo,
    client: Client,
    has_authorizer: bool,
    output: Output,
    // Dropped in this order.
    nodes: Vec<Node>,
    site: Box<dyn Site>,
    _ports: Vec<Ports>,
}

impl Managed {
    /// Returns once every node serves, and a first transaction has been committed.
    pub(super) async fn start(
        make: &Make,
        site: Box<dyn Site>,
        ports: Vec<Ports>,
    ) -> Result<Managed, BrokerError> {
        let output = Output::default();
        let node = |(id, host)| Node::new(id, host, make.ready_line, output.clone());
        let bootstrap = ports.iter().map(Ports::address).collect();
        let mut cluster = Managed {
            info: BrokerInfo::default(),
            client: Client::new(Endpoint { bootstrap, security: Security::default() }),
            has_authorizer: make.has_authorizer,
            nodes: (0..).zip(site.hosts()).map(node).collect(),
            output,
            site,
            _ports: ports,
        };
        match cluster.bring_up(make).await {
            Ok(info) => cluster.info = info,
            Err(error) => {
                cluster.stop().await;
                return Err(error).cannot(format_args!("start {}", make.name));
            }
        }
        Ok(cluster)
    }

    async fn bring_up(&self, make: &Make) -> Result<BrokerInfo, BrokerError> {
        try_join_all(self.nodes.iter().map(Node::start)).await?;
        let said = self.output.since(&LogMark::default());
        let after = said.split(make.before_version).nth(1).unwrap_or_default();
        let version = after.split_whitespace().next().unwrap_or("(version unknown)").into();
        let nodes = self.nodes.len() as u32;
        let transaction_protocol = self.warm_up().await.cannot("commit a first transaction")?;
        Ok(BrokerInfo { name: make.name.into(), version, nodes, transaction_protocol })
    }

    /// Has the broker make its internal topics now, so that no run waits for them. Gives the
    /// cluster's transaction protocol.
    async fn warm_up(&self) -> Result<u8, ClientError> {
        const NAME: &str = "onecopy-warm-up";
        let client = &self.client;
        let topic = [NewTopic { name: NAME.into(), partitions: 1, settings: Vec::new() }];
        tokio::try_join!(client.create_topics(&topic), client.transaction_coordinator(NAME))?;
        let mut writer = client.writer(Some(NAME)).await?;
        writer.write(NAME, 0, &[Record { key: None, value: None, headers: Vec::new() }]).await?;
        writer.end(true).await?;
        client.delete_topics(&[NAME.into()]).await?;
        Ok(client.cluster().await?.transaction_protocol)
    }

    fn node(&self, id: i32) -> Result<&Node, BrokerError> {
        let found = self.nodes.iter().find(|node| node.id == id);
        found.ok_or_else(|| BrokerError::Failed(format!("the cluster has no node {id}")))
    }
}

#[async_trait]
impl Broker for Managed {
    fn info(&self) -> &BrokerInfo {
        &self.info
    }

    fn client(&self) -> &Client {
        &self.client
    }

    fn control(&self) -> Option<&dyn Control> {
        Some(self)
    }

    fn has_authorizer(&self) -> bool {
        self.has_authorizer
    }

    fn expiry_scan(&self) -> Duration {
        EXPIRY_SCAN
    }

    async fn death(&self) -> Option<String> {
        self.nodes.iter().find_map(Node::death)
    }

    async fn log_mark(&self) -> LogMark {
        self.output.mark()
    }

    async fn log_since(&self, mark: &LogMark) -> String {
        self.output.since(mark)
    }

    async fn stop(&self) {
        join_all(self.nodes.iter().map(|node| node.stop(Signal::Kill))).await;
        self.site.clear().await;
    }
}

#[async_trait]
impl Control for Managed {
    fn nodes(&self) -> Vec<i32> {
        self.nodes.iter().map(|node| node.id).collect()
    }

    async fn kill(&self, node: i32) -> Result<(), BrokerError> {
        self.node(node)?.stop(Signal::Kill).await
    }

    async fn shut_down(&self, node: i32) -> Result<(), BrokerError> {
        self.node(node)?.stop(Signal::Terminate).await
    }

    async fn start(&self, node: i32) -> Result<(), BrokerError> {
        self.node(node)?.start().await
    }

    async fn pause(&self, node: i32) -> Result<(), BrokerError> {
        self.node(node)?.pause(true).await
    }

    async fn wake(&self, node: i32) -> Result<(), BrokerError> {
        self.node(node)?.pause(false).await
    }
}
