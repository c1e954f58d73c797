//! Whether a scenario tests something that this sink does at all. If not, skipping it leaves
//! nothing untested.

use std::time::Duration;

use super::behaviour::Behaviour;
use crate::broker::Pool;
use crate::fault::Feature;
use crate::history::Api;
use crate::scenario::Scenario;
use crate::sink::SinkSpec;
use crate::spec::{End, EndWord, Topic};

const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(60);

/// Why the scenario does not apply, if it does not.
pub(super) fn for_sink(scenario: &Scenario, sink: &SinkSpec, does: &Behaviour) -> Option<String> {
    if let Some(reason) = tested(scenario).into_iter().find_map(|it| lack(it, sink, does)) {
        return Some(reason.to_owned());
    }
    let awaits_poll = Some(End::Word(EndWord::PollInterval));
    let interval = does.poll_interval.filter(|interval| {
        *interval > LONGEST_POLL_INTERVAL && scenario.faults.iter().any(|it| it.end == awaits_poll)
    })?;
    Some(format!(
        "the sink's poll interval is {} s, and onecopy waits a minute at most",
        interval.as_secs()
    ))
}

pub(super) fn for_pool(scenario: &Scenario, pool: &Pool) -> Option<String> {
    (scenario.file.workload.compacted && !pool.can_compact())
        .then(|| "only a Kafka that onecopy has started compacts a topic at once".to_owned())
}

fn tested(scenario: &Scenario) -> Vec<Feature> {
    let file = &scenario.file;
    let mut tested = Vec::from_iter((file.sink.instances() > 1).then_some(Feature::Group));
    tested.extend(file.workload.compacted.then_some(Feature::InputIds));
    for fault in &scenario.faults {
        tested.extend(fault.action.profile().tests);
        if let Some(End::Word(EndWord::Rebalance | EndWord::PollInterval)) = fault.end {
            tested.push(Feature::Group);
        }
        tested.extend(fault.when.pattern().and_then(|pattern| match pattern.api {
            Api::JoinGroup | Api::SyncGroup | Api::Heartbeat => Some(Feature::Group),
            Api::AddPartitionsToTxn => Some(Feature::Transactions),
            _ if pattern.topic == Topic::Changelog => Some(Feature::Changelog),
            _ if pattern.backlog || pattern.topic == Topic::Input => Some(Feature::Fetching),
            _ => None,
        }));
    }
    tested
}

fn lack(feature: Feature, sink: &SinkSpec, does: &Behaviour) -> Option<&'static str> {
    Some(match feature {
        Feature::TransactionalId if does.lacks_transactional_id => {
            "the sink uses no transactional id"
        }
        Feature::Transactions if does.writes_outside_transactions => {
            "the sink writes its output outside any transaction"
        }
        Feature::TransactionalId | Feature::Transactions => return None,
        _ if !does.fetches_input => "the sink fetches no input from Kafka",
        Feature::Group if does.poll_interval.is_none() => "the sink joins no consumer group",
        Feature::LocalState if !does.keeps_state => "the sink keeps nothing in its state folder",
        Feature::LocalState if !does.commits_offsets_in_transaction => {
            "the sink commits no offsets in a transaction, so its state folder may hold its position"
        }
        Feature::Changelog if !does.has_changelog => "the sink writes no changelog",
        Feature::InputIds if sink.job.is_some() => {
            "a job's output is compared as a whole, so its input must stay as it is"
        }
        Feature::AnyPartitions if sink.topics.sets_partitions() => {
            "the sink file fixes the number of partitions"
        }
        Feature::AnyPartitions
            if does.has_changelog
                || does.has_own_input
                || sink.job.as_ref().is_some_and(|job| !job.copies()) =>
        {
            "the sink's result may depend on which partition a record is in"
        }
        _ => return None,
    })
}
