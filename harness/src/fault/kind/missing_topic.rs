use std::time::Duration;

use kafka_protocol::ResponseError::UnknownTopicOrPartition;

use super::prelude::*;
use crate::client::{Client, NewTopic};
use crate::fault::target_topic::TargetTopic;
use crate::spec::TriggerEvent;

const POLL: Duration = Duration::from_millis(20);

/// A topic does not exist until the fault is cleared. The trigger must be `when: start`. The fault
/// fires when the broker first tells the sink that the topic is unknown, and `for` counts from
/// then. If the sink creates the topic, that ends the fault, and onecopy adds any partitions that
/// the topic lacks.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MissingTopic {
    /// Which topic: `output` (the default) or `progress`.
    #[serde(default)]
    topic: TargetTopic,
}

#[async_trait]
impl Fault for MissingTopic {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Always, ..Profile::default() }
    }

    fn validate(&self, fault: &PlannedFault, _: &ScenarioFile) -> Result<(), ValidationError> {
        let invalid =
            ValidationError::new("when", "deleting a topic after the start would lose its records")
                .help("write `when: start`, or use the fault `metadata`");
        (fault.when.on == TriggerEvent::Start).then_some(()).ok_or(invalid)
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        let client = injection.context.broker.client().clone();
        let (name, partitions) = self.topic.resolve(&injection.context);
        client.delete_topics(std::slice::from_ref(&name)).await?;
        injection.unless_healed(until_listed(&client, &name, false)).await??;
        let is_refusal = |error| error == UnknownTopicOrPartition.code();
        let is_noticed = tokio::select! {
            refused = injection.wait_for_refusal(is_refusal) => refused,
            created = until_listed(&client, &name, true) => created.map(|()| true)?,
        };
        let mut lasted = Ok(());
        if is_noticed {
            injection.fired(format!("{} did not exist yet", self.topic.describe()));
            lasted = tokio::select! {
                ended = injection.wait_for_end() => ended,
                created = until_listed(&client, &name, true) => created,
            };
        }
        let topic = NewTopic { name: name.clone(), partitions, settings: Vec::new() };
        match client.create_topics(&[topic]).await {
            Err(_) if client.topics().await?.contains(&name) => {
                client.grow_topic(&name, partitions).await?
            }
            created => created?,
        }
        lasted
    }
}

async fn until_listed(client: &Client, topic: &String, listed: bool) -> Result<(), FaultError> {
    while client.topics().await?.contains(topic) != listed {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}
