//! A request or reply on its way through the proxy, and whether a trigger matches it.

use std::sync::Arc;

use super::Labeller;
use crate::history::{Api, Direction, Reply, Request};
use crate::spec::{Outcome, Pattern, Topic};

pub(crate) struct Frame<'a> {
    pub request: &'a Arc<Request>,
    /// Set when the frame is the broker's reply to `request`.
    pub reply: Option<&'a Reply>,
    pub(super) labeller: &'a Labeller,
}

impl Frame<'_> {
    pub fn direction(&self) -> Direction {
        if self.reply.is_some() { Direction::Reply } else { Direction::Request }
    }

    /// A reply matches only if the broker accepted the request.
    pub fn matches(&self, pattern: &Pattern) -> bool {
        let request = self.request;
        let labeller = self.labeller;
        let in_batch = |batch| match self.reply.filter(|_| request.api == Api::Fetch) {
            Some(reply) => reply.fetched.iter().any(|it| labeller.returned(it, batch)),
            None => request.batches.is_some_and(|(a, b)| (a..=b).contains(&batch)),
        };
        let is_input = |topic: &str| labeller.topics.is_input(topic);
        self.direction() == pattern.direction
            && self.reply.is_none_or(Reply::accepted)
            && pattern.instance.is_none_or(|instance| instance == request.instance)
            && !self.labeller.ends_unrelated_transaction(request)
            && self.matches_in_store(pattern).unwrap_or_else(|| {
                pattern.batch.is_none_or(in_batch) && self.matches_request(pattern)
            })
            && (!pattern.backlog || labeller.reading.has_backlog(request, is_input))
    }

    fn is_topic(&self, wanted: &Topic, topic: &str) -> bool {
        let Labeller { topics, reading, .. } = self.labeller;
        match wanted {
            Topic::Output | Topic::Each => topics.is_output(topic),
            Topic::Input => topics.is_input(topic),
            Topic::Changelog => reading.is_state(topic) && !topics.is_output(topic),
            Topic::Progress => topic == topics.progress,
            Topic::Any => true,
            Topic::Named(name) => [topic, topics.short_name(topic)].contains(&name.as_str()),
        }
    }

    /// If the sink never sends the named request, the equivalent one matches. Otherwise a sink
    /// could escape a fault by turning its transactions off.
    fn matches_request(&self, pattern: &Pattern) -> bool {
        let request = self.request;
        let topics = &self.labeller.topics;
        let writes_to = |topic: &str| request.writes.iter().any(|write| write.topic == topic);
        let plain_output =
            || request.writes.iter().any(|w| topics.is_output(&w.topic) && !w.transactional);
        let epoch = request.member.as_ref().and_then(|member| member.epoch);
        match (pattern.api, request.api) {
            (Api::Produce, Api::Produce) => request.writes.iter().any(|write| {
                self.is_topic(&pattern.topic, &write.topic)
                    && pattern.partition.is_none_or(|partition| partition == write.partition)
            }),
            (Api::Fetch, Api::Fetch) => match self.reply {
                _ if pattern.topic == Topic::Any => true,
                Some(reply) => {
                    reply.fetched.iter().any(|it| self.is_topic(&pattern.topic, &it.topic))
                }
                None => request.positions.iter().any(|it| self.is_topic(&pattern.topic, &it.topic)),
            },
            (Api::JoinGroup, _) if epoch == Some(0) => true,
            (Api::SyncGroup, _) if epoch.is_some() => {
                self.labeller.reading.accepts_assignment(request)
            }
            (Api::Heartbeat, _) => request.is_heartbeat(),
            (Api::LeaveGroup, _) if epoch.is_some_and(i32::is_negative) => true,
            (Api::EndTxn, Api::EndTxn) => match pattern.outcome {
                Outcome::Commit => request.commit == Some(true),
                Outcome::Abort => request.commit == Some(false),
                Outcome::Any => true,
            },
            (Api::EndTxn, Api::Produce) => {
                pattern.outcome != Outcome::Abort
                    && !self.labeller.uses_transactions
                    && plain_output()
            }
            (Api::TxnOffsetCommit | Api::OffsetCommit, api) => match api {
                Api::TxnOffsetCommit | Api::OffsetCommit => true,
                Api::Produce if writes_to(&topics.progress) => true,
                _ if self.labeller.stores_position => false,
                Api::EndTxn => request.commit == Some(true),
                // Only a driven sink keeps no position at all; a pipeline's offsets are yet to come.
                _ => topics.input.is_none() && plain_output(),
            },
            (wanted, api) => wanted == api,
        }
    }
}

/// Describes a request for a message, such as `the commit of batch 2`.
pub(super) fn describe_request(request: &Request) -> String {
    let subject = match (request.api, request.commit) {
        (Api::EndTxn, Some(true)) => "the commit".to_owned(),
        (Api::EndTxn, _) => "the abort".to_owned(),
        (Api::TxnOffsetCommit | Api::OffsetCommit, _) => "the offset commit".to_owned(),
        (Api::SqlBegin, _) => "the BEGIN".to_owned(),
        (Api::SqlWrite, _) => "a database write".to_owned(),
        (Api::SqlCommit, _) => "a database commit".to_owned(),
        (api, _) => format!("the {api} request"),
    };
    match request.batches {
        Some((first, last)) if first == last => format!("{subject} of batch {first}"),
        Some((first, last)) => format!("{subject} of batches {first}–{last}"),
        None => subject,
    }
}
