use super::prelude::*;

/// The broker aborts the sink's open transaction for its age. Until it has, the struck frame
/// waits, and so does every EndTxn. Give the scenario a short `timeouts.transaction`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExpireTransaction {}

#[async_trait]
impl Fault for ExpireTransaction {
    fn profile(&self) -> Profile {
        Profile {
            strikes: Strikes::Frame,
            restarts: true,
            needs_transactions: true,
            ..Profile::default()
        }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        strike.hold_commits();
        if !strike.unless_healed(strike.expiry()).await?? {
            return Err("the sink had no open transaction".into());
        }
        strike.fired(format!("the transaction expired{}", strike.occasion()));
        Ok(())
    }
}
