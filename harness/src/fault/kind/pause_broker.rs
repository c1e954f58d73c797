use super::prelude::*;
use crate::fault::target::Target;

/// A node is frozen, and woken when the fault ends. The struck frame is lost, and its connection
/// is silent until then.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PauseBroker {
    /// `coordinator` (the default), `{leader: PARTITION}` or `{node: N}`.
    #[serde(default)]
    target: Target,
}

#[async_trait]
impl Fault for PauseBroker {
    fn profile(&self) -> Profile {
        Profile { lasting: Lasting::Always, needs_control: true, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), Objection> {
        self.target.validate(scenario)
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let (node, told) = self.target.find(strike).await?;
        strike.stage.control()?.pause(node).await?;
        strike.treat(Treatment::Discard);
        strike.fired(format!("{told} was paused{}", strike.occasion()));
        let proxy = strike.stage.proxy.clone();
        strike.when_lifted(move || proxy.reset_silent());
        strike.lasts().await?;
        Ok(strike.stage.control()?.wake(node).await?)
    }
}
