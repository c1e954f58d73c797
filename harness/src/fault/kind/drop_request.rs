use super::prelude::*;

/// The request never reaches the broker. The connection is reset: at once or,
/// with `until` or `for`, after being silent that long.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DropRequest {}

#[async_trait]
impl Fault for DropRequest {
    fn profile(&self) -> Profile {
        Profile { strikes: Strikes::Request, lasting: Lasting::Optional, ..Profile::default() }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        strike.hold("was dropped", Treatment::Cut).await
    }
}
