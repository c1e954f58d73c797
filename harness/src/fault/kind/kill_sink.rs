use super::prelude::*;
use crate::history::BatchId;
use crate::sink::Halt;

/// The sink is killed with SIGKILL, and the struck frame dies with it. It is started again at
/// once or, with `until` or `for`, when the fault ends.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KillSink {
    /// Feed a driven sink again from this batch, as a source with an older checkpoint would.
    feed_from: Option<BatchId>,
}

#[async_trait]
impl Fault for KillSink {
    fn profile(&self) -> Profile {
        Profile {
            strikes: Strikes::Sink,
            lasting: Lasting::Optional,
            restarts: true,
            ..Profile::default()
        }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), Objection> {
        self.feed_from.map_or(Ok(()), |batch| scenario.workload.has_batch("feed_from", batch))
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let instance = strike.instance();
        let down = strike.stage.fleet.halt(instance, Halt::Kill)?.await?;
        strike.treat(Treatment::Cut);
        if strike.stage.proxy.closed(instance).await {
            strike.fired(format!("the sink was killed{}", strike.occasion()));
        }
        let feed_from = self.feed_from;
        strike.when_lifted(move || down.restart(feed_from));
        strike.lasts().await
    }
}
