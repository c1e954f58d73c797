use super::prelude::*;
use crate::fault::target::Target;

/// A node is killed with SIGKILL, and the struck frame is lost with its connection. The node is
/// started again at once or, with `until` or `for`, when the fault ends.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KillBroker {
    /// `coordinator` (the default), `{leader: PARTITION}` or `{node: N}`.
    #[serde(default)]
    target: Target,
}

#[async_trait]
impl Fault for KillBroker {
    fn profile(&self) -> Profile {
        Profile { lasting: Lasting::Optional, needs_control: true, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), Objection> {
        self.target.validate(scenario)
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let (node, told) = self.target.find(strike).await?;
        strike.stage.control()?.kill(node).await?;
        strike.treat(Treatment::Cut);
        strike.fired(format!("{told} was killed{}", strike.occasion()));
        strike.lasts().await?;
        Ok(strike.stage.control()?.start(node).await?)
    }
}
