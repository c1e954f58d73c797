use super::prelude::*;
use crate::fault::target::Target;

/// A broker is killed with SIGKILL, and the matched frame is lost with its connection. The broker
/// restarts at once or, with `until` or `for`, when the fault is cleared.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KillBroker {
    /// Which broker: the transaction `coordinator` (the default), `{leader: PARTITION}` or
    /// `{node: N}`.
    #[serde(default)]
    target: Target,
}

#[async_trait]
impl Fault for KillBroker {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Optional, needs_control: true, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), ValidationError> {
        self.target.validate(scenario)
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let (node, description) = self.target.find(injection).await?;
        injection.context.control()?.kill(node).await?;
        injection.treat(Treatment::Cut);
        injection.fired(format!("{description} was killed{}", injection.timing()));
        injection.wait_for_end().await?;
        Ok(injection.context.control()?.start(node).await?)
    }
}
