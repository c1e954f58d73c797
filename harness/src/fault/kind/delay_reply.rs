use super::prelude::*;

/// The broker acts on the request, and its reply is late. Later replies on that connection wait
/// behind it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DelayReply {}

#[async_trait]
impl Fault for DelayReply {
    fn profile(&self) -> Profile {
        Profile { strikes: Strikes::Reply, lasting: Lasting::Always, ..Profile::default() }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        strike.hold("was held back", Treatment::Pass).await
    }
}
