//! What a sink does, as its run with no fault shows. It decides which scenarios apply.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use crate::history::{Api, EventKind, History};

/// The default is right for the reference sink, which needs no such run.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Behaviour {
    pub fetches_input: bool,
    /// Set if it joins a consumer group.
    pub poll_interval: Option<Duration>,
    pub keeps_state: bool,
    pub commits_offsets_in_transaction: bool,
    /// It writes a topic that is no output, and for which it keeps no offsets.
    pub has_changelog: bool,
    /// It passes records to itself, as through a repartition or a retry topic.
    pub has_own_input: bool,
    /// How many transactional ids write its output.
    pub transactional_ids: usize,
    /// It writes to its output topics, and never in a transaction.
    pub writes_outside_transactions: bool,
    /// It never names a transactional id.
    pub lacks_transactional_id: bool,
    /// The most input records that one commit of its offsets, or of its rows, covered.
    pub most_in_a_commit: Option<u64>,
    /// The indexes of the outputs that it did not write to.
    pub unwritten_outputs: BTreeSet<usize>,
    /// It writes to one more of its outputs when it is given malformed records.
    pub refuses_malformed: bool,
}

impl Behaviour {
    pub fn of(history: &History) -> Self {
        let topics = &history.setup.topics;
        let (mut written, mut subscribed, mut ids) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        let (mut behaviour, mut committed) = (Self::default(), HashMap::new());
        for (_, request) in history.requests() {
            behaviour.fetches_input |= request.reads_input(topics);
            behaviour.poll_interval = behaviour.poll_interval.max(request.joins_with_interval());
            behaviour.commits_offsets_in_transaction |= request.api == Api::TxnOffsetCommit;
            let is_commit = request.api == Api::SqlCommit;
            subscribed.extend(request.subscriptions());
            written.extend(request.writes.iter().map(|write| &write.topic));
            if request.writes.iter().any(|write| topics.is_output(&write.topic)) {
                ids.extend(&request.transactional_id);
            }
            let covered =
                request.offsets.iter().filter(|at| topics.is_input(&at.topic)).map(|at| {
                    let before =
                        committed.insert((&at.topic, at.partition), at.offset).unwrap_or(0);
                    u64::try_from(at.offset.saturating_sub(before)).unwrap_or(0)
                });
            let rows = request.sql.as_ref().and_then(|sql| Some(sql.ids?.count()));
            let covered = covered.reduce(u64::saturating_add).or(rows.filter(|_| is_commit));
            behaviour.most_in_a_commit = behaviour.most_in_a_commit.max(covered);
        }
        for topic in written.iter().filter(|it| !topics.is_output(it) && ***it != topics.progress) {
            behaviour.has_own_input |= subscribed.contains(topic);
            behaviour.has_changelog |= !subscribed.contains(topic);
        }
        let unwritten = topics.outputs().enumerate().filter(|(_, it)| !written.contains(it));
        let kept = |kind: &EventKind| matches!(kind, EventKind::StateKept { .. });
        Self {
            poll_interval: behaviour.poll_interval.filter(|_| behaviour.fetches_input),
            keeps_state: history.events.iter().any(|event| kept(&event.kind)),
            transactional_ids: ids.len(),
            writes_outside_transactions: ids.is_empty()
                && written.iter().any(|topic| topics.is_output(topic)),
            lacks_transactional_id: history.requests().all(|(_, it)| it.transactional_id.is_none()),
            unwritten_outputs: unwritten.map(|(index, _)| index).collect(),
            ..behaviour
        }
    }
}
