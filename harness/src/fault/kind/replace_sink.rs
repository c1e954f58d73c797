use super::prelude::*;
use crate::history::What;

/// A second instance is started beside the first, with the same `ONECOPY_ID`. The struck frame and
/// any commit wait until the new one is ready. The old one is still fed, and never restarted.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReplaceSink {}

#[async_trait]
impl Fault for ReplaceSink {
    fn profile(&self) -> Profile {
        Profile { strikes: Strikes::Sink, needs_second_instance: true, ..Profile::default() }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        strike.hold_commits();
        let mut events = strike.stage.journal.upcoming();
        let instance = strike.stage.fleet.start();
        strike.unless_healed(events.until(|what| *what == What::Ready { instance })).await?;
        strike.fired(format!("instance {instance} took over{}", strike.occasion()));
        Ok(())
    }
}
