use kafka_protocol::ResponseError::TopicAuthorizationFailed;

use super::prelude::*;
use crate::fault::target_topic::TargetTopic;

/// An ACL on the broker denies writes to a topic until the fault is cleared. The matched frame
/// waits for the change. The fault fires when the broker first refuses a request, and `for` counts
/// from then.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RevokePermission {
    /// Which topic: `output` (the default) or `progress`.
    #[serde(default)]
    topic: TargetTopic,
}

#[async_trait]
impl Fault for RevokePermission {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Always, needs_authorizer: true, ..Profile::default() }
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let client = injection.context.broker.client().clone();
        let (name, _) = self.topic.resolve(&injection.context);
        client.deny_writes(&name).await?;
        let message =
            format!("writes to {} were forbidden{}", self.topic.describe(), injection.timing());
        let is_refusal = |error| error == TopicAuthorizationFailed.code();
        let lasted = injection.fire_on_refusal(is_refusal, message).await;
        client.allow_writes(&name).await?;
        lasted
    }
}
