use bytesize::ByteSize;
use kafka_protocol::ResponseError::MessageTooLarge;

use super::prelude::*;

const SETTING: &str = "max.message.bytes";
const SMALLEST: ByteSize = ByteSize::b(128);
const LARGEST: ByteSize = ByteSize::mib(1);

/// The output topic's `max.message.bytes` is lowered on the broker until the fault is cleared. The
/// matched frame waits for the change. The fault fires when the broker first refuses a write, and
/// `for` counts from then.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LimitMessageSize {
    /// The largest record batch that the broker accepts, after compression, from `128B` to `1MiB`.
    #[schemars(with = "crate::document::Text", example = &"1KiB")]
    size: ByteSize,
}

#[async_trait]
impl Fault for LimitMessageSize {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Always, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, _: &ScenarioFile) -> Result<(), ValidationError> {
        let cause = match self.size {
            size if size < SMALLEST => {
                "this size is too small for the broker to write a transaction marker"
            }
            size if size > LARGEST => "this size is not below a broker's default limit",
            _ => return Ok(()),
        };
        Err(ValidationError::new("size", cause).help("write a size from `128B` to `1MiB`"))
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let (context, bytes) = (injection.context.clone(), self.size.as_u64().to_string());
        let (client, output) = (context.broker.client(), &context.topics.output);
        client.set_topic_setting(output, SETTING, Some(&bytes)).await?;
        let message =
            format!("the broker began to refuse writes over {bytes} bytes{}", injection.timing());
        let is_refusal = |error| error == MessageTooLarge.code();
        let lasted = injection.fire_on_refusal(is_refusal, message).await;
        client.set_topic_setting(output, SETTING, None).await?;
        lasted
    }
}
