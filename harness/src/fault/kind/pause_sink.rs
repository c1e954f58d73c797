use super::prelude::*;

/// The sink is frozen with SIGSTOP, as by a long garbage collection, and woken when the fault
/// ends. The struck frame waits with it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PauseSink {}

#[async_trait]
impl Fault for PauseSink {
    fn profile(&self) -> Profile {
        Profile { strikes: Strikes::Sink, lasting: Lasting::Always, ..Profile::default() }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let paused = strike.stage.fleet.pause(strike.instance()).await?;
        strike.when_lifted(move || drop(paused));
        strike.fired(format!("the sink was paused{}", strike.occasion()));
        strike.lasts().await
    }
}
