use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;

use super::prelude::*;
use crate::history::{Api, Request};
use crate::proxy::Decision;

/// Metadata replies say that the output topic is unknown, or that one of its partitions has no
/// leader. Writes to it are refused too, which makes a client refresh its metadata. The fault fires
/// at the first such Metadata reply, and `for` counts from then.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Metadata {
    /// What the replies say: `unknown_topic` or `{no_leader: PARTITION}`.
    #[schemars(example = &"unknown_topic")]
    says: MetadataError,
    /// Let writes succeed, as if only the broker that sends the metadata were out of date.
    #[serde(default)]
    stale: bool,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum MetadataError {
    UnknownTopic,
    NoLeader(i32),
}

impl MetadataError {
    fn edit(self, topic: &mut MetadataResponseTopic) {
        match self {
            Self::UnknownTopic => {
                *topic = MetadataResponseTopic::default()
                    .with_name(topic.name.take())
                    .with_error_code(ResponseError::UnknownTopicOrPartition.code());
            }
            Self::NoLeader(index) => {
                for partition in
                    topic.partitions.iter_mut().filter(|it| it.partition_index == index)
                {
                    partition.error_code = ResponseError::LeaderNotAvailable.code();
                    partition.leader_id = (-1).into();
                }
            }
        }
    }

    fn refusal(self, request: &Request, output: &str) -> Option<Treatment> {
        let (error, partitions) = match self {
            Self::NoLeader(index) => (ResponseError::NotLeaderOrFollower, Some(vec![index])),
            // From this version on, a Produce names its topics by id.
            Self::UnknownTopic if request.version >= 13 => (ResponseError::UnknownTopicId, None),
            Self::UnknownTopic => (ResponseError::UnknownTopicOrPartition, None),
        };
        let writes_output = request.writes.iter().any(|write| write.topic == output);
        writes_output.then(|| Treatment::error(error.code(), partitions))
    }
}

#[async_trait]
impl Fault for Metadata {
    fn profile(&self) -> Profile {
        Profile { end_rule: EndRule::Always, ..Profile::default() }
    }

    fn validate(&self, _: &PlannedFault, scenario: &ScenarioFile) -> Result<(), ValidationError> {
        let MetadataError::NoLeader(partition) = self.says else { return Ok(()) };
        scenario.workload.has_partition(partition).map_err(|it| it.within("says.no_leader"))
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        let (says, stale, output) =
            (self.says, self.stale, injection.context.topics.output.clone());
        let (hit, mut hits) = tokio::sync::mpsc::unbounded_channel();
        let treatment = move |request: &Request, is_reply: bool| match (request.api, is_reply) {
            (Api::Produce, false) if !stale => says.refusal(request, &output),
            (Api::Metadata, true) => {
                let (output, hit) = (output.clone(), hit.clone());
                Some(Treatment::Metadata(Arc::new(move |reply| {
                    for topic in &mut reply.topics {
                        if topic.name.as_ref().is_some_and(|name| name.as_str() == output) {
                            says.edit(topic);
                            hit.send(()).ok();
                        }
                    }
                })))
            }
            _ => None,
        };
        let matched =
            injection.request.as_ref().and_then(|it| treatment(it, injection.matched_a_reply()));
        injection.add_frame_rule(move |frame| {
            treatment(frame.request, frame.reply.is_some()).map(Decision::Now)
        });
        injection.treat(matched.unwrap_or(Treatment::Pass));
        if injection.wait_for_hit(&mut hits).await.is_none() {
            return Ok(());
        }
        let message = match says {
            MetadataError::UnknownTopic => "the output topic vanished from the metadata".to_owned(),
            MetadataError::NoLeader(partition) => format!("partition {partition} lost its leader"),
        };
        injection.fired(message + &injection.timing());
        injection.wait_for_end().await
    }
}
