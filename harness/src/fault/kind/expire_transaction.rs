use super::prelude::*;

/// The broker expires the sink's open transaction, which aborts it. The matched frame and every
/// EndTxn wait until then. Kafka expires a transaction when it is older than its timeout, and
/// Redpanda when it has been silent for that long. Give the scenario a short
/// `timeouts.transaction`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExpireTransaction {}

#[async_trait]
impl Fault for ExpireTransaction {
    fn profile(&self) -> Profile {
        Profile {
            trigger_kind: TriggerKind::Frame,
            restarts: true,
            tests: Some(Feature::Transactions),
            ..Profile::default()
        }
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_commits();
        if !injection.unless_healed(injection.expiry()).await?? {
            return Err("the sink had no open transaction".into());
        }
        injection.fired(format!("the transaction expired{}", injection.timing()));
        Ok(())
    }
}
