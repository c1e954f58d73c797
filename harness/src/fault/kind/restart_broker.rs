use super::prelude::*;
use crate::fault::target::Target;

/// A broker shuts down gracefully and starts again, as in a rolling restart. The matched frame
/// waits for the shutdown. The fault is cleared when every partition is in sync again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RestartBroker {
    /// Which broker: the transaction `coordinator` (the default), `{leader: PARTITION}` or
    /// `{node: N}`.
    #[serde(default)]
    target: Target,
}

#[async_trait]
impl Fault for RestartBroker {
    fn profile(&self) -> Profile {
        Profile { needs_control: true, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), ValidationError> {
        self.target.validate(scenario)
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let (node, description) = self.target.find(injection).await?;
        injection.context.control()?.shut_down(node).await?;
        injection.treat(Treatment::Pass);
        injection.fired(format!("{description} was restarted{}", injection.timing()));
        injection.context.control()?.start(node).await?;
        let in_sync = async {
            while !injection.context.control()?.in_sync().await? {
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
            Ok(())
        };
        injection.unless_healed(in_sync).await.unwrap_or(Ok(()))
    }
}
