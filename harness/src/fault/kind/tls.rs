use std::num::NonZeroU32;

use super::prelude::*;
use crate::proxy::{Admission, BadCertificate};

/// The open connections are reset, and the matched frame is lost. Then TLS handshakes fail. One
/// handshake fails by default. With `until` or `for`, all fail until the fault is cleared. The
/// scenario needs `security: {tls: true}`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Tls {
    /// How the handshake fails: the certificate is `untrusted`, is `expired` or has a `wrong_name`,
    /// or the connection is `cut`.
    #[schemars(example = &"untrusted")]
    failure: Failure,
    /// Which new connection is the first to fail, counted from 1.
    connection: Option<NonZeroU32>,
    /// How many connections fail. If the sink drops one without an answer, the next takes its
    /// place. At most twice as many are shown a bad certificate.
    times: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Failure {
    Untrusted,
    Expired,
    WrongName,
    Cut,
}

#[async_trait]
impl Fault for Tls {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Optional, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), ValidationError> {
        let invalid = ValidationError::new("do", "this scenario does not use TLS");
        scenario.security.tls.then_some(()).ok_or(invalid.help("add `security: {tls: true}`"))
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        use Admission::{Certificate, CutHandshake};
        use BadCertificate::{Expired, Untrusted, WrongName};
        let (admission, message) = match self.failure {
            Failure::Untrusted => (Certificate(Untrusted), "an untrusted certificate was shown"),
            Failure::Expired => (Certificate(Expired), "an expired certificate was shown"),
            Failure::WrongName => (Certificate(WrongName), "another host's certificate was shown"),
            Failure::Cut => (CutHandshake, "a TLS handshake was cut"),
        };
        injection.refuse_connections(admission, self.connection, self.times, message).await
    }
}
