use super::prelude::*;

/// Another broker becomes the leader of a partition of the output topic, and none crashes. The
/// matched frame waits until the leader has moved.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MoveLeader {
    /// The partition whose leader moves. By default 0.
    #[serde(default)]
    partition: i32,
}

#[async_trait]
impl Fault for MoveLeader {
    fn profile(&self) -> Profile {
        Profile { needs_control: true, needs_kafka: true, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), ValidationError> {
        if scenario.broker.nodes != Some(3) {
            return Err(ValidationError::new("do", "`move_leader` needs a cluster of three nodes")
                .help("add `broker: {nodes: 3}`"));
        }
        scenario.workload.has_partition(self.partition).map_err(|error| error.within("partition"))
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let (context, partition) = (&injection.context, self.partition);
        let node = context.broker.client().move_leader(&context.topics.output, partition).await?;
        let timing = injection.timing();
        injection
            .fired(format!("node {node} took over as leader of partition {partition}{timing}"));
        Ok(())
    }
}
