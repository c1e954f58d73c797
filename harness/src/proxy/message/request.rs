//! Reads a request into what the history keeps of it.

use std::ops::Range;

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages::ApiKey;
use uuid::Uuid;

mod group;
mod reads;

use super::fields::{Fields, put_count};
use super::{FrameError, Head, finish_frame, versions};
use crate::history::{GroupOffset, IdRange, RecordId, Request, Write};
use crate::wire::{RawRecord, batch};

/// Kafka's own limit. Each write keeps a copy of its topic's name.
const TOPIC_NAME_LIMIT: usize = 249;

/// What a request does not say itself.
pub(in crate::proxy) trait Catalog {
    fn topic_name(&self, id: Uuid) -> Option<String>;
    fn record_id(&self, topic: &str, record: &RawRecord<'_>) -> Option<RecordId>;
}

/// A request's frame, with what it takes to answer or divide it.
pub(in crate::proxy) struct ParsedRequest {
    pub head: Head,
    pub frame: Bytes,
    /// False for a Produce with `acks=0`.
    pub expects_reply: bool,
    /// The mechanism of a SaslHandshake, or the token of a SaslAuthenticate.
    pub login: Bytes,
    /// The groups or transactional ids that its reply must name.
    pub(super) coordinator_keys: Vec<String>,
    pub(super) topics: Vec<Topic>,
    topics_at: Range<usize>,
}

/// A topic in a request. The ranges are positions in the frame.
pub(super) struct Topic {
    pub name: String,
    pub id: Uuid,
    pub partitions: Vec<(i32, Range<usize>)>,
    before_partitions: Range<usize>,
    after_partitions: Range<usize>,
}

impl ParsedRequest {
    /// Leaves the ids and the batches of the [`Request`] to the caller.
    pub fn read(frame: Bytes, catalog: &impl Catalog) -> Result<(Self, Request), FrameError> {
        let mut fields = Fields::new(&frame, 4, false);
        let (wire_key, version, correlation) = (fields.i16()?, fields.i16()?, fields.i32()?);
        fields.skip_string()?;
        let (api, key) = versions::classify(wire_key, version)?;
        let head = Head { api, key, version, correlation };
        fields.flexible = head.is_flexible();
        fields.skip_tags()?;

        let bytes = frame.len() as u32 - 4;
        let mut request = Request { api, key: wire_key, version, bytes, ..Request::default() };
        let mut parsed = Self {
            head,
            frame: frame.clone(),
            expects_reply: true,
            login: Bytes::new(),
            coordinator_keys: Vec::new(),
            topics: Vec::new(),
            topics_at: 0..0,
        };
        if let Some(key) = key {
            parsed.read_body(key, &mut fields, &mut request, catalog)?;
        }
        Ok((parsed, request))
    }

    fn read_body(
        &mut self,
        key: ApiKey,
        fields: &mut Fields<'_>,
        request: &mut Request,
        catalog: &impl Catalog,
    ) -> Result<(), FrameError> {
        let version = self.head.version;
        match key {
            ApiKey::Produce => self.read_produce(fields, request, catalog)?,
            ApiKey::OffsetCommit => self.read_offset_commit(fields, request, catalog)?,
            ApiKey::TxnOffsetCommit => self.read_txn_offset_commit(fields, request, catalog)?,
            ApiKey::FindCoordinator => self.read_find_coordinator(fields, request)?,
            ApiKey::InitProducerId => {
                request.transactional_id = fields.string()?;
                let timeout = fields.i32()?.try_into().ok();
                // Without a transactional id, clients send a filler.
                request.timeout_ms = timeout.filter(|_| request.transactional_id.is_some());
                request.producer = if version >= 3 { fields.producer()? } else { None };
            }
            // These versions list transactions, and are meant for brokers. A client that takes the
            // newest version, as @platformatic/kafka does, lists one.
            ApiKey::AddPartitionsToTxn if version >= 4 => {
                if fields.count()? == 0 {
                    return Ok(());
                }
                request.transactional_id = fields.string()?;
                self.coordinator_keys.extend(request.transactional_id.clone());
                request.producer = fields.producer()?;
                let _verify_only = fields.i8()?;
                self.read_topics(fields, false, catalog, |_, _, _| Ok(()))?;
            }
            ApiKey::AddPartitionsToTxn | ApiKey::AddOffsetsToTxn | ApiKey::EndTxn => {
                request.transactional_id = fields.string()?;
                request.producer = fields.producer()?;
                match key {
                    ApiKey::EndTxn => request.commit = Some(fields.i8()? != 0),
                    ApiKey::AddOffsetsToTxn => request.group = fields.string()?,
                    _ => self.read_topics(fields, false, catalog, |_, _, _| Ok(()))?,
                }
            }
            ApiKey::JoinGroup => group::join(fields, version, request)?,
            ApiKey::SyncGroup => group::sync(fields, version, request)?,
            ApiKey::ConsumerGroupHeartbeat => group::heartbeat(fields, request)?,
            // These lists only show how far the sink has read, so a bad one is for the broker to
            // refuse.
            ApiKey::Fetch => drop(reads::fetch(fields, version, request, catalog)),
            ApiKey::OffsetFetch => {
                let has_group = version < 8 || fields.count()? > 0;
                request.group = if has_group { fields.string()? } else { None };
                self.coordinator_keys.extend(request.group.clone());
                if version >= 9 {
                    fields.skip_string()?;
                    let _member_epoch = fields.i32()?;
                }
                self.read_topics(fields, version >= 10, catalog, |_, _, _| Ok(())).ok();
                request.topics = self.topics.iter().map(|topic| topic.name.clone()).collect();
            }
            ApiKey::Heartbeat | ApiKey::LeaveGroup => request.group = fields.string()?,
            ApiKey::SaslHandshake => self.login = fields.string()?.unwrap_or_default().into(),
            ApiKey::SaslAuthenticate => self.login = self.frame.slice_ref(fields.bytes()?),
            _ => {}
        }
        Ok(())
    }

    fn read_produce(
        &mut self,
        fields: &mut Fields<'_>,
        request: &mut Request,
        catalog: &impl Catalog,
    ) -> Result<(), FrameError> {
        let (frame, version) = (self.frame.clone(), self.head.version);
        request.transactional_id = if version >= 3 { fields.string()? } else { None };
        self.expects_reply = fields.i16()? != 0;
        let _timeout = fields.i32()?;
        self.read_topics(fields, version >= 13, catalog, |fields, topic, partition| {
            // Records that cannot be read are for the broker to refuse.
            let batches = batch::split(frame.slice_ref(fields.bytes()?)).map_while(Result::ok);
            request.writes.extend(batches.map(|batch| write(topic, partition, &batch, catalog)));
            fields.skip_tags()
        })?;
        request.producer = request.writes.first().and_then(|write| write.producer);
        Ok(())
    }

    fn read_offset_commit(
        &mut self,
        fields: &mut Fields<'_>,
        request: &mut Request,
        catalog: &impl Catalog,
    ) -> Result<(), FrameError> {
        let version = self.head.version;
        request.group = fields.string()?;
        if version >= 1 {
            skip_member(fields, version >= 7)?;
        }
        if (2..=4).contains(&version) {
            let _retention = fields.i64()?;
        }
        let after_offset = match version {
            1 => size_of::<i64>(),   // a timestamp
            6.. => size_of::<i32>(), // the leader's epoch
            _ => 0,
        };
        self.read_offsets(fields, version >= 10, after_offset, request, catalog)
    }

    fn read_txn_offset_commit(
        &mut self,
        fields: &mut Fields<'_>,
        request: &mut Request,
        catalog: &impl Catalog,
    ) -> Result<(), FrameError> {
        let version = self.head.version;
        request.transactional_id = fields.string()?;
        request.group = fields.string()?;
        request.producer = fields.producer()?;
        if version >= 3 {
            skip_member(fields, true)?;
        }
        let leader_epoch = if version >= 2 { size_of::<i32>() } else { 0 };
        self.read_offsets(fields, version >= 6, leader_epoch, request, catalog)
    }

    fn read_offsets(
        &mut self,
        fields: &mut Fields<'_>,
        by_id: bool,
        after_offset: usize,
        request: &mut Request,
        catalog: &impl Catalog,
    ) -> Result<(), FrameError> {
        self.read_topics(fields, by_id, catalog, |fields, topic, partition| {
            let offset = fields.i64()?;
            request.offsets.push(GroupOffset { topic: topic.to_owned(), partition, offset });
            fields.take(after_offset)?;
            fields.skip_string()?;
            fields.skip_tags()
        })
    }

    fn read_find_coordinator(
        &mut self,
        fields: &mut Fields<'_>,
        request: &mut Request,
    ) -> Result<(), FrameError> {
        let version = self.head.version;
        if version < 4 {
            self.coordinator_keys.extend(fields.string()?);
        }
        let key_type = if version >= 1 { fields.i8()? } else { 0 };
        if version >= 4 {
            for _ in 0..fields.count()? {
                self.coordinator_keys.extend(fields.string()?);
            }
        }
        match key_type {
            0 => request.group = self.coordinator_keys.first().cloned(),
            1 => request.transactional_id = self.coordinator_keys.first().cloned(),
            _ => {}
        }
        Ok(())
    }

    /// Reads a list of topics and their partitions. `read_rest` reads what follows each index.
    fn read_topics(
        &mut self,
        fields: &mut Fields<'_>,
        by_id: bool,
        catalog: &impl Catalog,
        mut read_rest: impl FnMut(&mut Fields<'_>, &str, i32) -> Result<(), FrameError>,
    ) -> Result<(), FrameError> {
        self.topics_at.start = fields.at;
        for _ in 0..fields.count()? {
            let start = fields.at;
            let (id, name) = read_topic(fields, by_id, catalog)?;
            let before_partitions = start..fields.at;
            let mut partitions = Vec::new();
            for _ in 0..fields.count()? {
                let (start, index) = (fields.at, fields.i32()?);
                read_rest(fields, &name, index)?;
                partitions.push((index, start..fields.at));
            }
            let end = fields.at;
            fields.skip_tags()?;
            let after_partitions = end..fields.at;
            self.topics.push(Topic { name, id, partitions, before_partitions, after_partitions });
        }
        self.topics_at.end = fields.at;
        Ok(())
    }

    /// The same request without these partitions, unless no other is left.
    pub(super) fn without(&self, dropped: &[i32]) -> Option<Bytes> {
        let is_kept = |(index, _): &&(i32, Range<usize>)| !dropped.contains(index);
        let count_kept = |topic: &Topic| topic.partitions.iter().filter(is_kept).count();
        let topics: Vec<_> = self.topics.iter().filter(|topic| count_kept(topic) > 0).collect();
        let flexible = self.head.is_flexible();
        let mut frame = BytesMut::from(&self.frame[..self.topics_at.start]);
        put_count(&mut frame, topics.len(), flexible);
        for topic in &topics {
            frame.extend_from_slice(&self.frame[topic.before_partitions.clone()]);
            put_count(&mut frame, count_kept(topic), flexible);
            for (_, at) in topic.partitions.iter().filter(is_kept) {
                frame.extend_from_slice(&self.frame[at.clone()]);
            }
            frame.extend_from_slice(&self.frame[topic.after_partitions.clone()]);
        }
        frame.extend_from_slice(&self.frame[self.topics_at.end..]);
        (!topics.is_empty()).then(|| finish_frame(frame))
    }
}

fn read_topic(
    fields: &mut Fields<'_>,
    by_id: bool,
    catalog: &impl Catalog,
) -> Result<(Uuid, String), FrameError> {
    let (id, name) = if by_id {
        let id = fields.uuid()?;
        (id, catalog.topic_name(id).unwrap_or_else(|| id.to_string()))
    } else {
        (Uuid::nil(), fields.string()?.unwrap_or_default())
    };
    if name.len() > TOPIC_NAME_LIMIT {
        let cause = format!("a topic's name is longer than {TOPIC_NAME_LIMIT} bytes");
        return Err(FrameError::Malformed(cause));
    }
    Ok((id, name))
}

/// Skips a group member's generation, id and, where the version has one, instance id.
fn skip_member(fields: &mut Fields<'_>, has_instance_id: bool) -> Result<(), FrameError> {
    fields.i32()?;
    fields.skip_string()?;
    if has_instance_id { fields.skip_string() } else { Ok(()) }
}

fn write(topic: &str, partition: i32, batch: &batch::RecordBatch, catalog: &impl Catalog) -> Write {
    let mut ids: Option<IdRange> = None;
    let _unreadable = batch.for_each(|record| {
        if let Some(id) = catalog.record_id(topic, &record) {
            let range = ids.get_or_insert(IdRange { first: id, last: id });
            *range = IdRange { first: range.first.min(id), last: range.last.max(id) };
        }
    });
    Write {
        topic: topic.to_owned(),
        partition,
        producer: batch.producer,
        transactional: batch.transactional,
        first_sequence: batch.first_sequence,
        records: batch.count,
        ids,
    }
}
