//! Puts error codes into replies, as a broker would.

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{
    AddOffsetsToTxnResponse, AddPartitionsToTxnResponse, ApiKey, EndTxnResponse,
    FindCoordinatorResponse, InitProducerIdResponse, OffsetCommitResponse, ProduceResponse,
    TopicName,
};
use kafka_protocol::protocol::StrBytes;

use super::reply::Body;
use super::request::Topic;
use super::{ParsedReply, ParsedRequest, group_error};

/// An error for a whole request, or for some of its partitions.
pub(in crate::proxy) struct Refusal {
    pub code: i16,
    pub partitions: Option<Vec<i32>>,
}

/// What is left of a request after a [`Refusal`].
pub(in crate::proxy) enum Refused {
    /// It names none of the partitions.
    Nothing,
    /// `rest` goes to the broker, and `answer` is merged into the reply.
    Part {
        rest: Bytes,
        answer: ParsedReply,
    },
    All(ParsedReply),
}

impl Refusal {
    fn applies_to(&self, partition: i32) -> bool {
        self.partitions.as_ref().is_none_or(|chosen| chosen.contains(&partition))
    }

    /// Answers instead of the broker. `None` for a request that the proxy cannot answer.
    pub fn answer(&self, parsed: &ParsedRequest) -> Option<Refused> {
        let key = parsed.head.key?;
        let body = match key {
            ApiKey::Produce if parsed.head.version >= 3 => self.blank_produce(parsed),
            ApiKey::OffsetCommit | ApiKey::TxnOffsetCommit => self.blank_partitions(parsed, false),
            ApiKey::AddPartitionsToTxn if parsed.head.version >= 4 => blank_transaction(parsed)?,
            ApiKey::AddPartitionsToTxn => self.blank_partitions(parsed, true),
            ApiKey::FindCoordinator => blank_find_coordinator(parsed),
            ApiKey::InitProducerId => Body::InitProducerId(InitProducerIdResponse::default()),
            ApiKey::AddOffsetsToTxn => Body::AddOffsetsToTxn(AddOffsetsToTxnResponse::default()),
            ApiKey::EndTxn => Body::EndTxn(EndTxnResponse::default()),
            ApiKey::OffsetFetch => {
                let frame = Some(group_error::offset_fetch(parsed, self.code)?);
                let (head, body) = (parsed.head, Body::Opaque(self.code));
                return Some(Refused::All(ParsedReply { head, body, frame }));
            }
            _ => Body::Opaque(0),
        };
        let mut answer = ParsedReply { head: parsed.head, body, frame: None };
        if !self.rewrite(&mut answer)? {
            return Some(Refused::Nothing);
        }
        let divisible = self.partitions.as_ref().filter(|_| key != ApiKey::AddPartitionsToTxn);
        Some(match divisible.and_then(|chosen| parsed.without(chosen)) {
            Some(rest) => Refused::Part { rest, answer },
            None => Refused::All(answer),
        })
    }

    /// Says whether anything in `answer` was changed. `None` for a reply that it does not fit.
    pub fn rewrite(&self, answer: &mut ParsedReply) -> Option<bool> {
        let code = self.code;
        let matched = match &mut answer.body {
            Body::Produce(it) => {
                let all = it.responses.iter_mut().flat_map(|topic| &mut topic.partition_responses);
                self.refuse_each(all.map(|it| (it.index, it)), |partition| {
                    *partition = PartitionProduceResponse::default()
                        .with_index(partition.index)
                        .with_error_code(code)
                        .with_base_offset(-1);
                })
            }
            Body::Partitions(it) => {
                let all = it.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
                self.refuse_each(all.map(|it| (it.partition_index, it)), |it| it.error_code = code)
            }
            Body::AddPartitionsToTxn(it) => {
                let topics =
                    it.results_by_transaction.iter_mut().flat_map(|it| &mut it.topic_results);
                let all = topics.flat_map(|topic| &mut topic.results_by_partition);
                self.refuse_each(all.map(|it| (it.partition_index, it)), |partition| {
                    partition.partition_error_code = code
                })
            }
            Body::FindCoordinator(it) => {
                if answer.head.version < 4 {
                    (it.error_code, it.node_id, it.host, it.port) =
                        (code, (-1).into(), "".into(), -1);
                }
                for it in &mut it.coordinators {
                    (it.error_code, it.node_id, it.host, it.port) =
                        (code, (-1).into(), "".into(), -1);
                }
                true
            }
            Body::InitProducerId(it) => {
                (it.error_code, it.producer_id, it.producer_epoch) = (code, (-1).into(), -1);
                true
            }
            Body::EndTxn(it) => {
                (it.error_code, it.producer_id, it.producer_epoch) = (code, (-1).into(), -1);
                true
            }
            Body::AddOffsetsToTxn(it) => {
                it.error_code = code;
                true
            }
            Body::Fetch(it) => {
                let all = it.responses.iter_mut().flat_map(|topic| &mut topic.partitions);
                self.refuse_each(all.map(|it| (it.partition_index, it)), |data| {
                    *data = PartitionData::default()
                        .with_partition_index(data.partition_index)
                        .with_error_code(code)
                        .with_high_watermark(-1);
                })
            }
            _ => {
                answer.frame = Some(group_error::membership(answer.head, code)?);
                answer.body = Body::Opaque(code);
                return Some(true);
            }
        };
        answer.frame = None;
        Some(matched)
    }

    /// Says whether any of the numbered partitions was among the chosen ones.
    fn refuse_each<T>(&self, all: impl Iterator<Item = (i32, T)>, refuse: impl Fn(T)) -> bool {
        let mut chosen = all.filter(|(index, _)| self.applies_to(*index)).peekable();
        let matched = chosen.peek().is_some();
        chosen.for_each(|(_, partition)| refuse(partition));
        matched
    }

    fn blank_produce(&self, parsed: &ParsedRequest) -> Body {
        let topics = parsed.topics.iter().map(|topic| {
            let matched = indexes(topic).filter(|index| self.applies_to(*index));
            let partitions = matched.map(|it| PartitionProduceResponse::default().with_index(it));
            TopicProduceResponse::default()
                .with_name(name(topic))
                .with_topic_id(topic.id)
                .with_partition_responses(partitions.collect())
        });
        let topics = topics.filter(|topic| !topic.partition_responses.is_empty());
        Body::Produce(ProduceResponse::default().with_responses(topics.collect()))
    }

    /// A broker adds all partitions to a transaction or none, which is what `all_or_none` is for.
    fn blank_partitions(&self, parsed: &ParsedRequest, all_or_none: bool) -> Body {
        let topics = parsed.topics.iter().map(|topic| {
            let answered = indexes(topic).filter(|index| all_or_none || self.applies_to(*index));
            let partitions = answered.map(|index| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(index)
                    .with_error_code(ResponseError::OperationNotAttempted.code())
            });
            OffsetCommitResponseTopic::default()
                .with_name(name(topic))
                .with_topic_id(topic.id)
                .with_partitions(partitions.collect())
        });
        let topics = topics.filter(|topic| !topic.partitions.is_empty());
        Body::Partitions(OffsetCommitResponse::default().with_topics(topics.collect()))
    }
}

fn blank_transaction(parsed: &ParsedRequest) -> Option<Body> {
    let topics = parsed.topics.iter().map(|topic| {
        let partitions = indexes(topic).map(|index| {
            AddPartitionsToTxnPartitionResult::default()
                .with_partition_index(index)
                .with_partition_error_code(ResponseError::OperationNotAttempted.code())
        });
        AddPartitionsToTxnTopicResult::default()
            .with_name(name(topic))
            .with_results_by_partition(partitions.collect())
    });
    let id = StrBytes::from(parsed.coordinator_keys.first()?.clone());
    let result = AddPartitionsToTxnResult::default()
        .with_transactional_id(id.into())
        .with_topic_results(topics.collect());
    let reply = AddPartitionsToTxnResponse::default().with_results_by_transaction(vec![result]);
    Some(Body::AddPartitionsToTxn(reply))
}

fn blank_find_coordinator(parsed: &ParsedRequest) -> Body {
    let listed = parsed.coordinator_keys.iter().filter(|_| parsed.head.version >= 4);
    let coordinators = listed.map(|key| Coordinator::default().with_key(key.clone().into()));
    Body::FindCoordinator(
        FindCoordinatorResponse::default().with_coordinators(coordinators.collect()),
    )
}

fn indexes(topic: &Topic) -> impl Iterator<Item = i32> {
    topic.partitions.iter().map(|(index, _)| *index)
}

/// A reply names a topic as its request did: by name or by id, never both.
fn name(topic: &Topic) -> TopicName {
    if topic.id.is_nil() { TopicName(topic.name.clone().into()) } else { TopicName::default() }
}

impl ParsedReply {
    /// Adds the partitions that were kept from the broker to its reply for the others.
    pub fn merge(&mut self, refused: ParsedReply) {
        macro_rules! merge {
            ($into:expr, $from:expr, $partitions:ident) => {
                for topic in $from {
                    let key = (&topic.name, topic.topic_id);
                    match $into.iter_mut().find(|it| (&it.name, it.topic_id) == key) {
                        Some(same) => same.$partitions.extend(topic.$partitions),
                        None => $into.push(topic),
                    }
                }
            };
        }
        match (&mut self.body, refused.body) {
            (Body::Produce(into), Body::Produce(from)) => {
                merge!(into.responses, from.responses, partition_responses)
            }
            (Body::Partitions(into), Body::Partitions(from)) => {
                merge!(into.topics, from.topics, partitions)
            }
            _ => unreachable!("both answer the same request, and it has partitions"),
        }
        self.frame = None;
    }
}
