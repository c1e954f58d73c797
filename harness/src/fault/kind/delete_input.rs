use std::collections::{BTreeMap, HashMap};

use super::prelude::*;
use crate::client::TopicPartition;
use crate::history::{BatchId, Event, EventKind, GroupOffset};

/// All input that has been fed is deleted, as retention would delete it. The records that the sink
/// has neither written nor passed are excused. The sink must go on with the records that follow, or
/// exit with an error. Stop it first, so that its committed offsets are behind.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DeleteInput {}

#[async_trait]
impl Fault for DeleteInput {
    fn profile(&self) -> Profile {
        Profile {
            trigger_kind: TriggerKind::Sink,
            tests: Some(Feature::InputIds),
            ..Profile::default()
        }
    }

    async fn inject(&self, injection: &mut Injection) -> Result<(), FaultError> {
        injection.hold_retries();
        let context = &injection.context;
        let (ends, batches) = context.journal.read(fed_and_unread);
        for (place, end) in ends {
            context.broker.client().delete_records(&place, end).await?;
        }
        context.journal.record(EventKind::InputDeleted { batches });
        injection.fired(format!("the input was deleted{}", injection.timing()));
        Ok(())
    }
}

/// The end of each input partition, and the batches that are neither visible nor passed.
fn fed_and_unread(events: &[Event]) -> (BTreeMap<TopicPartition, i64>, Vec<BatchId>) {
    let entry = |at: &GroupOffset| (TopicPartition::new(&at.topic, at.partition), at.offset);
    let (mut all_ends, mut unread, mut passed) = (BTreeMap::new(), BTreeMap::new(), HashMap::new());
    for event in events {
        match &event.kind {
            EventKind::InputWritten { batch, ends } => {
                all_ends.extend(ends.iter().map(entry));
                unread.insert(*batch, ends);
            }
            EventKind::Positions { committed, .. } => {
                passed = committed.iter().map(entry).collect()
            }
            _ => {}
        }
    }
    for event in events {
        if let EventKind::BatchVisible { batch } = &event.kind {
            unread.remove(batch);
        }
    }
    let is_ahead = |(place, end)| passed.get(&place).is_none_or(|offset| *offset < end);
    unread.retain(|_, ends| ends.iter().map(entry).any(is_ahead));
    (all_ends, unread.into_keys().collect())
}
