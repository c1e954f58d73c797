use super::prelude::*;

/// The request reaches the broker only when the fault ends, even if the sink has hung up by then.
/// Its connection stays open, and later requests on it wait behind it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DelayRequest {}

#[async_trait]
impl Fault for DelayRequest {
    fn profile(&self) -> Profile {
        Profile { strikes: Strikes::Request, lasting: Lasting::Always, ..Profile::default() }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        strike.deliver_late(false, "was delayed").await
    }
}
