//! The node of the cluster that a fault is aimed at.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{FaultError, Strike};
use crate::document::Objection;
use crate::scenario::ScenarioFile;

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Target {
    /// The sink's transaction coordinator; for a sink with none, the leader of partition 0.
    #[default]
    Coordinator,
    /// The leader of this partition of the output topic.
    Leader(i32),
    /// The first, second or third node.
    Node(u32),
}

impl Target {
    pub fn validate(self, scenario: &ScenarioFile) -> Result<(), Objection> {
        let nodes = scenario.broker.nodes.unwrap_or(1);
        match self {
            Self::Leader(partition) => {
                scenario.workload.has_partition(partition).map_err(|o| o.within("target.leader"))
            }
            Self::Node(node) if !(1..=nodes).contains(&node) => {
                Err(Objection::new("target.node", format!("the cluster has no node {node}"))
                    .help(format!("write a node from 1 to {nodes}, or set `broker.nodes`")))
            }
            _ => Ok(()),
        }
    }

    /// The node's id, and the node in words.
    pub async fn find(self, strike: &Strike) -> Result<(i32, String), FaultError> {
        let stage = &strike.stage;
        let client = stage.broker.client();
        let leader_of = async |partition| {
            let leader = client.leader(&stage.topics.output, partition).await?;
            Ok((leader, format!("the leader of partition {partition}")))
        };
        match (self, strike.transactional_id()) {
            (Self::Coordinator, Some(id)) => Ok((
                client.transaction_coordinator(&id).await?,
                "the transaction coordinator".to_owned(),
            )),
            (Self::Coordinator, None) => leader_of(0).await,
            (Self::Leader(partition), _) => leader_of(partition).await,
            (Self::Node(node), _) => {
                let id = stage.control()?.nodes().get(node as usize - 1).copied();
                Ok((id.ok_or("the cluster has too few nodes")?, format!("node {node}")))
            }
        }
    }
}
