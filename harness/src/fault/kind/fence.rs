use super::prelude::*;

/// Another producer fences the sink: it sends InitProducerId with the sink's transactional id, and
/// writes nothing. The matched frame and any commit wait until the broker has answered it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Fence {}

#[async_trait]
impl Fault for Fence {
    fn profile(&self) -> Profile {
        Profile {
            trigger_kind: TriggerKind::Sink,
            restarts: true,
            tests: Some(Feature::TransactionalId),
            ..Profile::default()
        }
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        let id = injection.transactional_id().ok_or("the sink has used no transactional id")?;
        if !injection.context.may_touch(&id) {
            return Err(
                format!("the transactional id `{id}` does not begin with ONECOPY_ID").into()
            );
        }
        injection.hold_commits();
        injection.context.broker.client().fence(&id).await?;
        injection.fired(format!(
            "another producer took the sink's transactional id{}",
            injection.timing()
        ));
        Ok(())
    }
}
