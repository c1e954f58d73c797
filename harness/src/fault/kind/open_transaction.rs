use super::prelude::*;
use crate::fault::target_topic::TargetTopic;
use crate::wire::Record;

/// Another producer opens a transaction on every partition of a topic, which hides all later
/// records from `read_committed` consumers. It aborts the transaction when the fault is cleared.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OpenTransaction {
    /// Which topic: `output` (the default) or `progress`.
    #[serde(default)]
    topic: TargetTopic,
}

#[async_trait]
impl Fault for OpenTransaction {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Always, ..Profile::default() }
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let (name, partitions) = self.topic.resolve(&injection.context);
        let id = format!("{}-stranger-{}", injection.context.topics.run_id(), injection.index + 1);
        let mut other_producer = injection.context.broker.client().writer(Some(&id)).await?;
        // The record has no id, so no check mistakes it for one of the sink's.
        let record = [Record { key: Some("stranger".into()), value: None, headers: Vec::new() }];
        for partition in 0..partitions as i32 {
            other_producer.write(&name, partition, &record).await?;
        }
        let topic = self.topic.describe();
        injection.fired(format!(
            "another producer opened a transaction on {topic}{}",
            injection.timing()
        ));
        injection.treat(Treatment::Pass);
        let lasted = injection.wait_for_end().await;
        other_producer.end(false).await?;
        lasted
    }
}
