//! Reads a reply, and rewrites the addresses in it.

use bytes::{Bytes, BytesMut};
use kafka_protocol::ResponseError::OperationNotAttempted;
use kafka_protocol::messages::{
    AddOffsetsToTxnResponse, AddPartitionsToTxnResponse, ApiKey, BrokerId, DescribeClusterResponse,
    EndTxnResponse, FetchResponse, FindCoordinatorResponse, InitProducerIdResponse,
    MetadataResponse, OffsetCommitResponse, OffsetFetchResponse, ProduceResponse,
    ShareAcknowledgeResponse, ShareFetchResponse,
};
use kafka_protocol::protocol::{Decodable, StrBytes};

use super::fields::Fields;
use super::{Cap, Catalog, FrameError, Head, finish_frame, versions};
use crate::history::{Fetched, Origin, Producer, Reply, RequestId};
use crate::wire::batch;

/// The `endpoint_type` of a DescribeCluster that lists brokers, not controllers.
const BROKER_ENDPOINTS: i8 = 1;

/// A reply on its way to the sink.
pub(in crate::proxy) struct ParsedReply {
    pub(super) head: Head,
    pub(super) body: Body,
    /// The frame as it came, for as long as it matches `body`.
    pub(super) frame: Option<Bytes>,
}

pub(super) enum Body {
    Produce(ProduceResponse),
    Fetch(FetchResponse),
    Metadata(MetadataResponse),
    FindCoordinator(FindCoordinatorResponse),
    DescribeCluster(DescribeClusterResponse),
    ShareFetch(ShareFetchResponse),
    /// With the bytes that version 2 adds to version 1.
    ShareAcknowledge(ShareAcknowledgeResponse, Bytes),
    OffsetFetch(OffsetFetchResponse),
    InitProducerId(InitProducerIdResponse),
    AddOffsetsToTxn(AddOffsetsToTxnResponse),
    EndTxn(EndTxnResponse),
    /// From version 4 on.
    AddPartitionsToTxn(AddPartitionsToTxnResponse),
    /// A code for each partition. Both offset commits and the older AddPartitionsToTxn have it.
    Partitions(OffsetCommitResponse),
    /// Passed as bytes. It holds the error code, where the proxy knows its position.
    Opaque(i16),
}

/// The version in which `kafka-protocol` has the same layout for a [`Body`].
fn layout(head: Head) -> i16 {
    use ApiKey::{AddPartitionsToTxn, OffsetCommit, ShareAcknowledge, ShareFetch, TxnOffsetCommit};
    match (head.key, head.version) {
        (Some(AddPartitionsToTxn | TxnOffsetCommit), ..=2) => 3,
        (Some(AddPartitionsToTxn), 3) | (Some(TxnOffsetCommit), 3..=5) => 8,
        (Some(TxnOffsetCommit), _) => 10,
        (Some(OffsetCommit), ..=1) => 2,
        (Some(ApiKey::OffsetFetch), 0) => 1,
        (Some(ShareFetch | ShareAcknowledge), _) => 1,
        (_, version) => version,
    }
}

/// Where the field that ShareAcknowledge 2 adds begins, in a body that begins at `start`.
fn share_acknowledge_addition(frame: &[u8], start: usize) -> Result<usize, FrameError> {
    let mut fields = Fields::new(frame, start, true);
    let _throttle_and_error = (fields.i32()?, fields.i16()?);
    fields.skip_string()?;
    Ok(fields.at)
}

/// The first error in OffsetFetch 10, which `kafka-protocol` lacks.
fn first_error_by_topic_id(fields: &mut Fields<'_>) -> Result<i16, FrameError> {
    let _throttle = fields.i32()?;
    if fields.count()? == 0 {
        return Ok(0);
    }
    fields.skip_string()?;
    for _ in 0..fields.count()? {
        fields.uuid()?;
        for _ in 0..fields.count()? {
            let _partition_offset_and_epoch = fields.take(16)?;
            fields.skip_string()?;
            let code = fields.i16()?;
            if code != 0 {
                return Ok(code);
            }
            fields.skip_tags()?;
        }
        fields.skip_tags()?;
    }
    fields.i16()
}

fn decode<T: Decodable>(mut body: Bytes, head: Head) -> Result<T, FrameError> {
    T::decode(&mut body, layout(head)).map_err(FrameError::malformed)
}

impl Body {
    fn read(head: Head, frame: &Bytes, mut fields: Fields<'_>) -> Result<Self, FrameError> {
        use ApiKey as Key;
        let Some(key) = head.key else { return Ok(Self::Opaque(0)) };
        let body = frame.slice(fields.at..);
        Ok(match (key, head.version) {
            (Key::Produce, 3..) => Self::Produce(decode(body, head)?),
            (Key::Fetch, 4..) => Self::Fetch(decode(body, head)?),
            (Key::Metadata, _) => Self::Metadata(decode(body, head)?),
            (Key::FindCoordinator, _) => Self::FindCoordinator(decode(body, head)?),
            (Key::DescribeCluster, _) => Self::DescribeCluster(decode(body, head)?),
            (Key::ShareFetch, 1..) => Self::ShareFetch(decode(body, head)?),
            (Key::ShareAcknowledge, 1) => Self::ShareAcknowledge(decode(body, head)?, Bytes::new()),
            (Key::ShareAcknowledge, 2) => {
                let start = fields.at;
                fields.at = share_acknowledge_addition(frame, start)?;
                let before = &frame[start..fields.at];
                let added = frame.slice_ref(fields.take(4)?);
                let older = [before, &frame[fields.at..]].concat();
                Self::ShareAcknowledge(decode(older.into(), head)?, added)
            }
            (Key::InitProducerId, _) => Self::InitProducerId(decode(body, head)?),
            (Key::AddOffsetsToTxn, _) => Self::AddOffsetsToTxn(decode(body, head)?),
            (Key::EndTxn, _) => Self::EndTxn(decode(body, head)?),
            (Key::AddPartitionsToTxn, 4..) => Self::AddPartitionsToTxn(decode(body, head)?),
            (Key::AddPartitionsToTxn | Key::TxnOffsetCommit | Key::OffsetCommit, _) => {
                Self::Partitions(decode(body, head)?)
            }
            (Key::OffsetFetch, ..=9) => Self::OffsetFetch(decode(body, head)?),
            (Key::OffsetFetch, _) => Self::Opaque(first_error_by_topic_id(&mut fields)?),
            (Key::JoinGroup, 2..)
            | (Key::Heartbeat | Key::LeaveGroup | Key::SyncGroup, 1..)
            | (Key::ConsumerGroupHeartbeat, _) => {
                let _throttle = fields.i32()?;
                Self::Opaque(fields.i16()?)
            }
            (Key::JoinGroup | Key::Heartbeat | Key::LeaveGroup | Key::SyncGroup, _)
            | (Key::ApiVersions | Key::SaslHandshake | Key::SaslAuthenticate, _) => {
                Self::Opaque(fields.i16()?)
            }
            _ => Self::Opaque(0),
        })
    }

    /// "Not attempted" comes last, since it only says that another partition was refused.
    fn first_error(&self) -> i16 {
        fn first(top: i16, others: impl Iterator<Item = i16>) -> i16 {
            let errors = std::iter::once(top).chain(others).filter(|code| *code != 0);
            errors.min_by_key(|code| *code == OperationNotAttempted.code()).unwrap_or(0)
        }
        match self {
            Self::Produce(it) => {
                let partitions = it.responses.iter().flat_map(|topic| &topic.partition_responses);
                first(0, partitions.map(|partition| partition.error_code))
            }
            Self::Fetch(it) => {
                let partitions = it.responses.iter().flat_map(|topic| &topic.partitions);
                first(it.error_code, partitions.map(|partition| partition.error_code))
            }
            Self::Partitions(it) => {
                let partitions = it.topics.iter().flat_map(|topic| &topic.partitions);
                first(0, partitions.map(|partition| partition.error_code))
            }
            Self::AddPartitionsToTxn(it) => {
                let topics = it.results_by_transaction.iter().flat_map(|it| &it.topic_results);
                let partitions = topics.flat_map(|topic| &topic.results_by_partition);
                first(it.error_code, partitions.map(|partition| partition.partition_error_code))
            }
            Self::Metadata(it) => first(
                it.error_code,
                it.topics.iter().map(|topic| {
                    first(topic.error_code, topic.partitions.iter().map(|each| each.error_code))
                }),
            ),
            Self::FindCoordinator(it) => {
                first(it.error_code, it.coordinators.iter().map(|each| each.error_code))
            }
            Self::OffsetFetch(it) => {
                let older = it.topics.iter().flat_map(|topic| &topic.partitions);
                let groups = it.groups.iter().map(|group| {
                    let partitions = group.topics.iter().flat_map(|topic| &topic.partitions);
                    first(group.error_code, partitions.map(|partition| partition.error_code))
                });
                first(it.error_code, older.map(|partition| partition.error_code).chain(groups))
            }
            Self::DescribeCluster(it) => it.error_code,
            Self::ShareFetch(it) => it.error_code,
            Self::ShareAcknowledge(it, _) => it.error_code,
            Self::InitProducerId(it) => it.error_code,
            Self::AddOffsetsToTxn(it) => it.error_code,
            Self::EndTxn(it) => it.error_code,
            Self::Opaque(code) => *code,
        }
    }

    /// Every broker address: its node, host and port.
    fn addresses(&mut self) -> Vec<(BrokerId, &mut StrBytes, &mut i32)> {
        macro_rules! all {
            ($list:expr, $node:ident) => {
                $list.iter_mut().map(|it| (it.$node, &mut it.host, &mut it.port)).collect()
            };
        }
        match self {
            Self::Metadata(it) => all!(it.brokers, node_id),
            Self::Produce(it) => all!(it.node_endpoints, node_id),
            Self::Fetch(it) => all!(it.node_endpoints, node_id),
            Self::ShareFetch(it) => all!(it.node_endpoints, node_id),
            Self::ShareAcknowledge(it, _) => all!(it.node_endpoints, node_id),
            Self::DescribeCluster(it) if it.endpoint_type == BROKER_ENDPOINTS => {
                all!(it.brokers, broker_id)
            }
            Self::FindCoordinator(it) => {
                let mut found: Vec<_> = all!(it.coordinators, node_id);
                found.push((it.node_id, &mut it.host, &mut it.port));
                found
            }
            _ => Vec::new(),
        }
    }
}

impl ParsedReply {
    pub fn read(head: Head, frame: Bytes) -> Result<Self, FrameError> {
        let mut fields = Fields::new(&frame, 4, head.has_reply_tags());
        if fields.i32()? != head.correlation {
            return Err(FrameError::malformed("it does not answer the request that is next"));
        }
        fields.skip_tags()?;
        Ok(Self { head, body: Body::read(head, &frame, fields)?, frame: Some(frame) })
    }

    /// What the history keeps of it.
    pub fn summary(&self, request: RequestId, origin: Origin, catalog: &impl Catalog) -> Reply {
        let error = self.body.first_error();
        let producer = match &self.body {
            Body::InitProducerId(it) => Some((it.producer_id, it.producer_epoch)),
            Body::EndTxn(it) => Some((it.producer_id, it.producer_epoch)),
            _ => None,
        };
        let producer = producer.map(|(id, epoch)| Producer { id: id.0, epoch });
        let producer = producer.filter(|it| it.id >= 0 && error == 0);
        Reply {
            request,
            origin,
            error,
            producer,
            fetched: self.fetched(catalog),
            ..Reply::default()
        }
    }

    fn fetched(&self, catalog: &impl Catalog) -> Vec<Fetched> {
        let Body::Fetch(reply) = &self.body else { return Vec::new() };
        let mut fetched = Vec::new();
        for topic in &reply.responses {
            for data in &topic.partitions {
                let records = data.records.clone().unwrap_or_default();
                let mut batches = batch::split(records).map_while(Result::ok);
                let Some(first) = batches.next() else { continue };
                fetched.push(Fetched {
                    topic: catalog.topic_name(topic.topic_id).unwrap_or(topic.topic.to_string()),
                    partition: data.partition_index,
                    first: first.base_offset,
                    end: batches.last().unwrap_or(first).last_offset + 1,
                });
            }
        }
        fetched
    }

    pub fn metadata(&mut self) -> Option<&mut MetadataResponse> {
        let Body::Metadata(metadata) = &mut self.body else { return None };
        self.frame = None;
        Some(metadata)
    }

    /// Replaces each broker's host and port by what `proxy_address` returns for its node, host and
    /// port.
    pub fn rewrite_addresses<E>(
        &mut self,
        mut proxy_address: impl FnMut(i32, &str, i32) -> Result<(String, u16), E>,
    ) -> Result<(), E> {
        // A reply with an error names no node, or no host.
        for (node, host, port) in self.body.addresses() {
            if node.0 >= 0 && !host.is_empty() {
                let (new_host, new_port) = proxy_address(node.0, host, *port)?;
                (*host, *port) = (new_host.into(), new_port.into());
                self.frame = None;
            }
        }
        Ok(())
    }

    /// Keeps an ApiVersions reply from offering what the proxy could not follow.
    pub fn cap_versions(&mut self) -> Result<Vec<Cap>, FrameError> {
        match (self.head.key, &mut self.frame) {
            (Some(ApiKey::ApiVersions), Some(frame)) => versions::cap(frame, self.head.version),
            _ => Ok(Vec::new()),
        }
    }

    pub fn into_frame(self) -> Result<Bytes, FrameError> {
        if let Some(frame) = self.frame {
            return Ok(frame);
        }
        let (head, version) = (self.head, layout(self.head));
        let frame = match &self.body {
            Body::Produce(it) => head.reply(it, version)?,
            Body::Fetch(it) => head.reply(it, version)?,
            Body::Metadata(it) => head.reply(it, version)?,
            Body::FindCoordinator(it) => head.reply(it, version)?,
            Body::DescribeCluster(it) => head.reply(it, version)?,
            Body::ShareFetch(it) => head.reply(it, version)?,
            Body::OffsetFetch(it) => head.reply(it, version)?,
            Body::InitProducerId(it) => head.reply(it, version)?,
            Body::AddOffsetsToTxn(it) => head.reply(it, version)?,
            Body::EndTxn(it) => head.reply(it, version)?,
            Body::AddPartitionsToTxn(it) => head.reply(it, version)?,
            Body::Partitions(it) => head.reply(it, version)?,
            Body::ShareAcknowledge(it, added) => {
                const LENGTH_AND_HEADER: usize = 9;
                let older = head.reply(it, version)?;
                let at = share_acknowledge_addition(&older, LENGTH_AND_HEADER)?;
                BytesMut::from(&[&older[..at], added, &older[at..]].concat()[..])
            }
            Body::Opaque(_) => unreachable!("nothing changes a reply that was not read"),
        };
        Ok(finish_frame(frame))
    }
}
