//! What the wire shows of a sink as a consumer, for the triggers that depend on it.

use std::collections::{HashMap, HashSet};

use crate::history::{Api, GroupOffset, InstanceId, Reply, Request, RequestId};

type Offsets = HashMap<(String, i32), i64>;

#[derive(Default)]
pub(super) struct Reading {
    /// The offset after the last that a Fetch returned.
    fetched: HashMap<InstanceId, Offsets>,
    committed: Offsets,
    /// The last OffsetCommit that changed `committed`.
    advanced_by: Option<RequestId>,
    /// By transactional id: the offsets that wait for its commit.
    pending: HashMap<Option<String>, Vec<GroupOffset>>,
    written: HashSet<String>,
    /// The topics for which a group keeps offsets.
    subscribed: HashSet<String>,
    /// By member of a newer group protocol: its epoch, and the first heartbeat that had it.
    epochs: HashMap<String, (i32, RequestId)>,
}

impl Reading {
    pub fn request(&mut self, request: &Request) {
        for write in &request.writes {
            if !self.written.contains(&write.topic) {
                self.written.insert(write.topic.clone());
            }
        }
        self.subscribed.extend(request.subscriptions().cloned());
        if let Some(member) = &request.member
            && let Some(epoch) = member.epoch.filter(|epoch| *epoch > 0)
            && self.epochs.get(&member.id).is_none_or(|(known, _)| *known != epoch)
        {
            self.epochs.insert(member.id.clone(), (epoch, request.id));
        }
    }

    pub fn reply(&mut self, request: &Request, reply: &Reply) {
        for it in &reply.fetched {
            let fetched = self.fetched.entry(request.instance).or_default();
            fetched.insert((it.topic.clone(), it.partition), it.end);
        }
        let id = &request.transactional_id;
        let committed = match request.api {
            _ if !reply.accepted() => return,
            Api::TxnOffsetCommit => {
                return self.pending.entry(id.clone()).or_default().extend(request.offsets.clone());
            }
            Api::OffsetCommit => {
                let is_new = |at: &GroupOffset| {
                    self.committed.get(&(at.topic.clone(), at.partition)).unwrap_or(&0) < &at.offset
                };
                self.advanced_by = request.offsets.iter().any(is_new).then_some(request.id);
                Some(request.offsets.clone())
            }
            Api::EndTxn | Api::InitProducerId => {
                self.pending.remove(id).filter(|_| request.commit == Some(true))
            }
            _ => return,
        };
        let committed = committed.into_iter().flatten();
        self.committed.extend(committed.map(|at| ((at.topic, at.partition), at.offset)));
    }

    /// Whether the request's instance has fetched more of these topics than has been committed.
    /// The offsets that it sends do not count yet, in a transaction or not.
    pub fn has_backlog(&self, request: &Request, is_input: impl Fn(&str) -> bool) -> bool {
        let mut fetched = self.fetched.get(&request.instance).into_iter().flatten();
        self.advanced_by == Some(request.id)
            || fetched
                .any(|(key, end)| is_input(&key.0) && end > self.committed.get(key).unwrap_or(&0))
    }

    /// Whether the sink writes the topic, and no group keeps its place in it.
    pub fn is_state(&self, topic: &str) -> bool {
        self.written.contains(topic) && !self.subscribed.contains(topic)
    }

    /// Whether the request is the heartbeat with which a member accepts a new assignment.
    pub fn accepts_assignment(&self, request: &Request) -> bool {
        let first = request.member.as_ref().and_then(|member| self.epochs.get(&member.id));
        first.is_some_and(|(_, first)| *first == request.id)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::history::{Fetched, Write};

    #[test]
    fn an_offset_commit_has_a_backlog_until_its_reply_has_passed() {
        let mut reading = Reading::default();
        let fetched = vec![Fetched { topic: "in".into(), partition: 0, first: 0, end: 5 }];
        reading.reply(&Request::default(), &Reply { fetched, ..Reply::default() });
        let backlogs = [1, 2].map(|id| {
            let offsets = vec![GroupOffset { topic: "in".into(), partition: 0, offset: 5 }];
            let commit = Request {
                id: RequestId(id),
                api: Api::OffsetCommit,
                offsets,
                ..Request::default()
            };
            reading.reply(&commit, &Reply::default());
            reading.has_backlog(&commit, |_| true)
        });
        assert_eq!(backlogs, [true, false]);
    }

    #[rstest]
    #[case::outside_the_group("counts", false, false, true)]
    #[case::a_repartition_topic("by-user", true, false, false)]
    #[case::assigned_with_the_input("changelog__app--counts", true, false, true)]
    #[case::only_named_like_one("changelog-retries", true, true, false)]
    fn a_changelog_is_a_topic_in_which_the_group_keeps_no_position(
        #[case] topic: &str,
        #[case] subscribes: bool,
        #[case] commits: bool,
        #[case] is_state: bool,
    ) {
        let offset = GroupOffset { topic: topic.into(), partition: 0, offset: 1 };
        let mut reading = Reading::default();
        reading.request(&Request {
            writes: vec![Write { topic: topic.into(), ..Write::default() }],
            topics: Vec::from_iter(subscribes.then(|| topic.into())),
            offsets: Vec::from_iter(commits.then_some(offset)),
            ..Request::default()
        });
        assert_eq!(reading.is_state(topic), is_state);
    }
}
