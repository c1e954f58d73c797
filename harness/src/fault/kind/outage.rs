use super::prelude::*;
use crate::proxy::Admission;

/// The network between the sink and the cluster is down. Bytes on their way are discarded, the
/// struck frame among them, and never delivered later.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Outage {
    /// `reset` (the default) cuts and refuses connections; `black_hole` leaves them open and silent.
    #[serde(default)]
    mode: Mode,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    #[default]
    Reset,
    BlackHole,
}

#[async_trait]
impl Fault for Outage {
    fn profile(&self) -> Profile {
        Profile { lasting: Lasting::Always, ..Profile::default() }
    }

    async fn inject(&self, strike: &mut Strike) -> Result<(), FaultError> {
        let proxy = strike.stage.proxy.clone();
        if self.mode == Mode::Reset {
            strike.admit(|_| Some(Admission::Reset));
            proxy.reset(None);
            strike.treat(Treatment::Cut);
            strike.fired(format!("an outage began{}", strike.occasion()));
        } else {
            strike.admit(|_| Some(Admission::Silence));
            proxy.silence(None);
            strike.treat(Treatment::Discard);
            strike.fired(format!("a silent outage began{}", strike.occasion()));
            // A connection that has lost bytes cannot go on.
            strike.when_lifted(move || proxy.reset_silent());
        }
        strike.lasts().await
    }
}
