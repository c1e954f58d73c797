use kafka_protocol::ResponseError::{OperationNotAttempted, TopicAuthorizationFailed};

use super::prelude::*;
use crate::fault::written::Written;

/// An ACL on the broker denies writes to a topic until the fault ends. The struck frame waits for
/// the change. It lasts from the first request that is refused.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RevokePermission {
    /// `output` (the default) or `progress`.
    #[serde(default)]
    topic: Written,
}

#[async_trait]
impl Fault for RevokePermission {
    fn profile(&self) -> Profile {
        Profile { lasting: Lasting::Always, needs_authorizer: true, ..Profile::default() }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let client = strike.stage.broker.client().clone();
        let (name, _) = self.topic.on(&strike.stage);
        client.deny_writes(&name).await?;
        let told = format!("writes to {} were forbidden{}", self.topic.told(), strike.occasion());
        // An AddPartitionsToTxn may tell first of a partition that it did not attempt.
        let is_refusal = |error| {
            [TopicAuthorizationFailed.code(), OperationNotAttempted.code()].contains(&error)
        };
        let lasted = strike.lasts_once_refused(is_refusal, told).await;
        client.allow_writes(&name).await?;
        lasted
    }
}
