use std::time::Duration;

use kafka_protocol::ResponseError::UnknownTopicOrPartition;

use super::prelude::*;
use crate::client::NewTopic;
use crate::fault::written::Written;
use crate::scenario::Occasion;

const DELETION_POLL: Duration = Duration::from_millis(20);

/// A topic does not exist until the fault ends. It takes `when: start`, and lasts from the first
/// time that the broker says so to the sink.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MissingTopic {
    /// `output` (the default) or `progress`.
    #[serde(default)]
    topic: Written,
}

#[async_trait]
impl Fault for MissingTopic {
    fn profile(&self) -> Profile {
        Profile { lasting: Lasting::Always, ..Profile::default() }
    }

    fn validate(&self, fault: &PlannedFault, _: &ScenarioFile) -> Result<(), Objection> {
        let objection = Objection::new("when", "a topic that is deleted later loses its records")
            .help("write `when: start`, or use the fault `metadata`");
        (fault.when.on == Occasion::Start).then_some(()).ok_or(objection)
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let client = strike.stage.broker.client().clone();
        let (name, partitions) = self.topic.on(&strike.stage);
        client.delete_topics(std::slice::from_ref(&name)).await?;
        let gone = async {
            while client.topics().await?.contains(&name) {
                tokio::time::sleep(DELETION_POLL).await;
            }
            Ok::<_, FaultError>(())
        };
        strike.unless_healed(gone).await??;
        let told = format!("{} did not exist yet", self.topic.told());
        let is_refusal = |error| error == UnknownTopicOrPartition.code();
        let lasted = strike.lasts_once_refused(is_refusal, told).await;
        client.create_topics(&[NewTopic { name, partitions, settings: Vec::new() }]).await?;
        lasted
    }
}
