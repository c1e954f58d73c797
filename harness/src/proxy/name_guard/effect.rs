//! Reads from a request's frame what it would change on a cluster. The layouts are Kafka 4.4's.

use kafka_protocol::messages::ApiKey;

use crate::proxy::TopicNames;
use crate::proxy::message::STREAMS_GROUP_HEARTBEAT;
use crate::proxy::message::{Fields, FrameError};

// Keys that `kafka-protocol` lacks. All their versions are flexible.
const STREAMS_GROUP_DESCRIBE: i16 = 89;
const STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE: i16 = 93;

// The types of resource whose configuration may be a run's.
const TOPIC_CONFIG: i8 = 2;
const GROUP_CONFIG: i8 = 32;

const TOPIC: &str = "topic";
const GROUP: &str = "group";
const TRANSACTIONAL_ID: &str = "transactional id";

pub(super) struct Resource {
    pub kind: &'static str,
    pub name: String,
}

pub(super) enum Effect {
    /// It changes these and nothing else. A request that only reads has none.
    Changes(Vec<Resource>),
    /// A Metadata request, which creates the topics that are missing unless the byte at `flag_at`
    /// is 0. Its oldest versions have no such flag.
    MayCreate { topics: Vec<Resource>, flag_at: Option<usize> },
    /// It acts on the cluster as a whole, or its key, version or layout is not known.
    Unknown,
}

impl Effect {
    pub fn of(frame: &[u8], topics: TopicNames<'_>) -> Self {
        let fields = Fields::new(frame, 4, false);
        Reader { fields, topics, found: Vec::new() }.request().unwrap_or(Self::Unknown)
    }
}

/// Such as `DeleteTopics v6`.
pub(super) fn request_name(frame: &[u8]) -> String {
    let mut fields = Fields::new(frame, 4, false);
    let (key, version) = (fields.i16().unwrap_or(-1), fields.i16().unwrap_or(-1));
    match ApiKey::try_from(key) {
        Ok(key) => format!("{key:?} v{version}"),
        Err(_) if key == STREAMS_GROUP_HEARTBEAT => format!("StreamsGroupHeartbeat v{version}"),
        Err(_) => format!("API key {key} v{version}"),
    }
}

fn only_reads(key: ApiKey) -> bool {
    use ApiKey::*;
    matches!(
        key,
        ApiVersions
            | SaslHandshake
            | SaslAuthenticate
            | FindCoordinator
            | Fetch
            | ListOffsets
            | OffsetFetch
            | OffsetForLeaderEpoch
            | ListGroups
            | DescribeGroups
            | ConsumerGroupDescribe
            | ShareGroupDescribe
            | DescribeShareGroupOffsets
            | DescribeCluster
            | DescribeQuorum
            | DescribeTopicPartitions
            | DescribeConfigs
            | ListConfigResources
            | DescribeAcls
            | DescribeClientQuotas
            | DescribeLogDirs
            | ListPartitionReassignments
            | DescribeProducers
            | DescribeTransactions
            | ListTransactions
            | GetTelemetrySubscriptions
            | PushTelemetry
    )
}

/// These begin with a group id, and change only that group, whichever topics they go on to name.
fn acts_on_one_group(key: ApiKey) -> bool {
    use ApiKey::*;
    matches!(
        key,
        JoinGroup
            | SyncGroup
            | Heartbeat
            | LeaveGroup
            | ConsumerGroupHeartbeat
            | OffsetCommit
            | OffsetDelete
            | ShareGroupHeartbeat
            | ShareFetch
            | ShareAcknowledge
            | AlterShareGroupOffsets
            | DeleteShareGroupOffsets
    )
}

type Read = Result<(), FrameError>;

struct Reader<'a> {
    fields: Fields<'a>,
    topics: TopicNames<'a>,
    found: Vec<Resource>,
}

impl Reader<'_> {
    fn request(mut self) -> Result<Effect, FrameError> {
        use ApiKey::*;
        let (number, version) = (self.fields.i16()?, self.fields.i16()?);
        let _correlation = self.fields.i32()?;
        self.fields.skip_string()?;
        let key = ApiKey::try_from(number).ok();
        self.fields.flexible = key.is_none_or(|key| key.request_header_version(version) >= 2);
        self.fields.skip_tags()?;

        let Some(key) = key else {
            match (number, version) {
                (STREAMS_GROUP_DESCRIBE, _) => {}
                (STREAMS_GROUP_HEARTBEAT, 0..=1) => self.streams_group_heartbeat()?,
                (STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE, 0) => self.name(GROUP)?,
                _ => return Ok(Effect::Unknown),
            }
            return Ok(Effect::Changes(self.found));
        };
        match (key, version) {
            _ if only_reads(key) => {}
            _ if acts_on_one_group(key) => self.name(GROUP)?,
            (Metadata, 0..=13) => return self.metadata(version),
            (Produce, 0..=13) => self.produce(version)?,
            (InitProducerId | EndTxn, _) => self.transactional_id()?,
            (AddOffsetsToTxn, 0..=4) => {
                self.transactional_id()?;
                self.fields.producer()?;
                self.name(GROUP)?;
            }
            (TxnOffsetCommit, 0..=6) => {
                self.transactional_id()?;
                self.name(GROUP)?;
            }
            (AddPartitionsToTxn, 0..=3) => {
                self.transactional_id()?;
                self.fields.producer()?;
                self.topics_with_partitions()?;
            }
            (AddPartitionsToTxn, 4..=5) => self.each(|transaction| {
                transaction.transactional_id()?;
                transaction.fields.producer()?;
                let _verify_only = transaction.fields.i8()?;
                transaction.topics_with_partitions()
            })?,
            (CreateTopics, 0..=7) => self.create_topics()?,
            (CreatePartitions, 0..=3) => self.each(|topic| {
                topic.name(TOPIC)?;
                let _count = topic.fields.i32()?;
                topic.each(|assignment| assignment.skip_array(size_of::<i32>()))
            })?,
            (DeleteTopics, 0..=5) => self.names(TOPIC)?,
            (DeleteTopics, 6) => self.each(Self::topic_by_name_or_id)?,
            (DeleteRecords, 0..=2) => self.each(|topic| {
                topic.name(TOPIC)?;
                topic.each(|partition| partition.skip(size_of::<i32>() + size_of::<i64>()))
            })?,
            (DeleteGroups, 0..=3) => self.names(GROUP)?,
            (AlterConfigs, 0..=2) => self.alter_configs(0)?,
            (IncrementalAlterConfigs, 0..=1) => self.alter_configs(size_of::<i8>())?,
            _ => return Ok(Effect::Unknown),
        }
        Ok(Effect::Changes(self.found))
    }

    fn metadata(mut self, version: i16) -> Result<Effect, FrameError> {
        self.each(|topic| {
            topic.skip(if version >= 10 { size_of::<uuid::Uuid>() } else { 0 })?;
            topic.name(TOPIC)
        })?;
        let flag_at = (version >= 4).then_some(self.fields.at);
        self.skip(usize::from(flag_at.is_some()))?;
        Ok(Effect::MayCreate { topics: self.found, flag_at })
    }

    fn produce(&mut self, version: i16) -> Read {
        if version >= 3 {
            self.transactional_id()?;
        }
        let _acks_and_timeout = (self.fields.i16()?, self.fields.i32()?);
        self.each(|topic| {
            if version >= 13 { topic.topic_id() } else { topic.name(TOPIC) }?;
            topic.each(|partition| {
                partition.fields.i32()?;
                partition.fields.bytes().map(drop)
            })
        })
    }

    fn topics_with_partitions(&mut self) -> Read {
        self.each(|topic| {
            topic.name(TOPIC)?;
            topic.skip_array(size_of::<i32>())
        })
    }

    fn create_topics(&mut self) -> Read {
        self.each(|topic| {
            topic.name(TOPIC)?;
            let _partitions_and_replicas = (topic.fields.i32()?, topic.fields.i16()?);
            topic.each(|assignment| {
                assignment.fields.i32()?;
                assignment.skip_array(size_of::<i32>())
            })?;
            topic.skip_configs(0)
        })
    }

    fn alter_configs(&mut self, operation_size: usize) -> Read {
        self.each(|resource| {
            match resource.fields.i8()? {
                TOPIC_CONFIG => resource.name(TOPIC)?,
                GROUP_CONFIG => resource.name(GROUP)?,
                _ => return Err(FrameError::malformed("the resource is no topic or group")),
            }
            resource.skip_configs(operation_size)
        })
    }

    /// The broker creates the changelog and repartition topics that a joining member lists.
    fn streams_group_heartbeat(&mut self) -> Read {
        let created = |topic: &mut Self| {
            topic.name(TOPIC)?;
            let _partitions_and_replicas = (topic.fields.i32()?, topic.fields.i16()?);
            topic.skip_configs(0)
        };
        self.name(GROUP)?;
        let _member = self.fields.string()?;
        let _epochs = (self.fields.i32()?, self.fields.i32()?);
        let _instance_and_rack = (self.fields.string()?, self.fields.string()?);
        let _rebalance_timeout = self.fields.i32()?;
        let has_topology = self.fields.i8()? >= 0;
        if !has_topology {
            return Ok(());
        }
        let _epoch = self.fields.i32()?;
        self.each(|subtopology| {
            let _id = subtopology.fields.string()?;
            let _sources_and_patterns = (subtopology.skip_strings()?, subtopology.skip_strings()?);
            subtopology.each(created)?;
            // What it writes to these is checked in its Produce requests.
            subtopology.skip_strings()?;
            subtopology.each(created)?;
            subtopology.each(|copartitioned| {
                (0..3).try_for_each(|_| copartitioned.skip_array(size_of::<i16>()))
            })
        })
    }

    /// A null name counts as an empty one, which is never the run's.
    fn name(&mut self, kind: &'static str) -> Read {
        let name = self.fields.string()?.unwrap_or_default();
        self.found.push(Resource { kind, name });
        Ok(())
    }

    fn names(&mut self, kind: &'static str) -> Read {
        (0..self.fields.count()?).try_for_each(|_| self.name(kind))
    }

    /// A producer that is only idempotent has none.
    fn transactional_id(&mut self) -> Read {
        let id = self.fields.string()?;
        self.found.extend(id.map(|name| Resource { kind: TRANSACTIONAL_ID, name }));
        Ok(())
    }

    fn topic_id(&mut self) -> Read {
        let id = self.fields.uuid()?;
        self.found.push(self.topic_with(id));
        Ok(())
    }

    fn topic_by_name_or_id(&mut self) -> Read {
        let (name, id) = (self.fields.string()?, self.fields.uuid()?);
        self.found.extend(name.map(|name| Resource { kind: TOPIC, name }));
        if !id.is_nil() {
            self.found.push(self.topic_with(id));
        }
        Ok(())
    }

    fn topic_with(&self, id: uuid::Uuid) -> Resource {
        Resource { kind: TOPIC, name: (self.topics)(id).unwrap_or_else(|| id.to_string()) }
    }

    /// Reads each structure of an array.
    fn each(&mut self, read: impl Fn(&mut Self) -> Read) -> Read {
        (0..self.fields.count()?).try_for_each(|_| {
            read(self)?;
            self.fields.skip_tags()
        })
    }

    fn skip(&mut self, bytes: usize) -> Read {
        self.fields.take(bytes).map(drop)
    }

    fn skip_array(&mut self, element_size: usize) -> Read {
        let count = self.fields.count()?;
        self.skip(count.saturating_mul(element_size))
    }

    fn skip_strings(&mut self) -> Read {
        (0..self.fields.count()?).try_for_each(|_| self.fields.skip_string())
    }

    /// Pairs of a key and a value, with `between` bytes between the two.
    fn skip_configs(&mut self, between: usize) -> Read {
        self.each(|config| {
            config.fields.skip_string()?;
            config.skip(between)?;
            config.fields.skip_string()
        })
    }
}
