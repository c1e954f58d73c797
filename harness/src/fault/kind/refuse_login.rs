use std::num::NonZeroU32;

use super::prelude::*;
use crate::proxy::Admission;

/// The open connections are reset, and the matched frame is lost. Then SASL logins fail as if the
/// password were wrong. One login fails by default. With `until` or `for`, all fail until the fault
/// is cleared. The scenario needs `security: {sasl: true}`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RefuseLogin {
    /// Which new connection is the first to fail, counted from 1.
    connection: Option<NonZeroU32>,
    /// How many connections fail. If the sink drops one before it logs in, the next takes its
    /// place.
    times: Option<NonZeroU32>,
}

#[async_trait]
impl Fault for RefuseLogin {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Optional, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), ValidationError> {
        let invalid = ValidationError::new("do", "this scenario does not use SASL");
        scenario.security.sasl.then_some(()).ok_or(invalid.help("add `security: {sasl: true}`"))
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        let message = "a login was refused";
        injection
            .refuse_connections(Admission::RefuseLogin, self.connection, self.times, message)
            .await
    }
}
