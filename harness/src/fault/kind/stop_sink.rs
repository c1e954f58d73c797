use super::prelude::*;
use crate::history::What;
use crate::sink::Halt;

/// The sink is asked to stop with SIGTERM, and the struck frame goes on. One that has not stopped
/// 5 s after its call timeout is killed. It is started again at once or, with `until` or `for`,
/// when the fault ends.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StopSink {}

#[async_trait]
impl Fault for StopSink {
    fn profile(&self) -> Profile {
        Profile {
            strikes: Strikes::Sink,
            lasting: Lasting::Optional,
            restarts: true,
            ..Profile::default()
        }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let instance = strike.instance();
        let mut events = strike.stage.journal.upcoming();
        let stopped = strike.stage.fleet.halt(instance, Halt::Stop)?;
        let asked = events.until(|what| *what == What::StopAsked { instance });
        strike.unless_healed(asked).await?;
        strike.fired(format!("the sink was asked to stop{}", strike.occasion()));
        strike.treat(Treatment::Pass);
        let down = stopped.await?;
        strike.when_lifted(move || down.restart(None));
        strike.lasts().await
    }
}
