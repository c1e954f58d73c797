use super::prelude::*;
use crate::fault::target::Target;

/// A broker is frozen until the fault is cleared. The matched frame is lost, and its connection
/// stays silent until then.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PauseBroker {
    /// Which broker: the transaction `coordinator` (the default), `{leader: PARTITION}` or
    /// `{node: N}`.
    #[serde(default)]
    target: Target,
}

#[async_trait]
impl Fault for PauseBroker {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Always, needs_control: true, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), ValidationError> {
        self.target.validate(scenario)
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let (node, description) = self.target.find(injection).await?;
        injection.context.control()?.pause(node).await?;
        injection.treat(Treatment::Discard);
        injection.fired(format!("{description} was paused{}", injection.timing()));
        let proxy = injection.context.proxy.clone();
        injection.when_cleared(move || proxy.reset_silent());
        injection.wait_for_end().await?;
        Ok(injection.context.control()?.wake(node).await?)
    }
}
