use std::collections::HashSet;
use std::num::NonZeroU8;
use std::time::Duration;

use kafka_protocol::ResponseError;
use tokio::time::timeout;

use super::prelude::*;
use crate::fault::State;
use crate::history::{Api, EventKind, Spread};
use crate::proxy::Decision;
use crate::sink::StopMode;
use crate::spec::TriggerEvent;

/// Clients look for new partitions every 5 minutes by default, and some programs only as they start.
const TIME_TO_NOTICE: Duration = Duration::from_secs(10);

/// The input and output topics get more partitions, and later batches are spread over them all. The
/// next batch is written before the sink can ask where the new partitions end. So that the client need
/// not wait for its next metadata refresh, one Fetch gets `NOT_LEADER_OR_FOLLOWER` and one Heartbeat
/// gets `REBALANCE_IN_PROGRESS`. A sink that has not read a new partition after 10 s is restarted.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AddPartitions {
    /// How many to add. By default 2.
    count: Option<NonZeroU8>,
}

#[async_trait]
impl Fault for AddPartitions {
    fn profile(&self) -> Profile {
        Profile {
            trigger_kind: TriggerKind::Sink,
            restarts: true,
            tests: Some(Feature::AnyPartitions),
            ..Profile::default()
        }
    }

    fn validate(
        &self,
        fault: &PlannedFault,
        scenario: &ScenarioFile,
    ) -> Result<(), ValidationError> {
        match fault.when.on {
            TriggerEvent::Committed(batch) if batch.0 < scenario.workload.batches => Ok(()),
            _ => Err(ValidationError::new("when", "partitions are added between two batches")
                .help("write `{committed: N}`, with a batch before the last")),
        }
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        let context = injection.context.clone();
        let (client, topics) = (context.broker.client(), &context.topics);
        let held = injection.hold_until_dropped(|frame| frame.request.api == Api::ListOffsets);
        let before = context.journal.read(|events| Spread::of(context.partitions, events).latest());
        let added = self.count.map_or(2, NonZeroU8::get);
        let partitions = before + u32::from(added);
        // Outputs first, for a sink that writes each record to the partition that it came from.
        for topic in topics.outputs().chain(topics.inputs()) {
            client.grow_topic(topic, partitions).await?;
        }
        let mut events = context.journal.upcoming();
        context.journal.record(EventKind::PartitionsAdded { partitions });
        let mut answered = HashSet::new();
        injection.add_frame_rule(move |frame| {
            let error = match frame.reply {
                Some(reply) if !reply.fetched.is_empty() => ResponseError::NotLeaderOrFollower,
                None if frame.request.api == Api::Heartbeat => ResponseError::RebalanceInProgress,
                _ => return None,
            };
            let treatment = Treatment::error(error.code(), None);
            answered
                .insert((frame.request.instance, error.code()))
                .then_some(Decision::Now(treatment))
        });
        let message = format!("the input grew from {before} to {partitions} partitions");
        injection.fired_with_state(State::Active, message + &injection.timing());
        let written = events.until(|kind| matches!(kind, EventKind::InputWritten { .. }));
        injection.unless_healed(written).await?;
        injection.set_state(State::Changing);
        drop(held);

        let reads = events.until(|kind| match kind {
            EventKind::Request(request) => request
                .positions
                .iter()
                .any(|at| topics.is_input(&at.topic) && at.partition.cast_unsigned() >= before),
            _ => false,
        });
        if let Ok(Err(_)) = injection.unless_healed(timeout(TIME_TO_NOTICE, reads)).await {
            let instance = injection.instance();
            let (membership, _) = injection.membership(instance);
            let down = context.supervisor.halt(instance, StopMode::Stop)?.await?;
            // A static member would get its old partitions back, with no rebalance.
            injection.remove_members(&membership).await?;
            down.restart(None);
        }
        Ok(())
    }
}
