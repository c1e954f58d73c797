//! What the proxy saw on the wire.

use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BatchId, ConnectionId, IdRange, InstanceId, Producer, RequestId, Topics};

/// A kind of request. Those to Kafka have their names in its protocol.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum Api {
    Produce,
    Fetch,
    ListOffsets,
    Metadata,
    OffsetCommit,
    OffsetFetch,
    FindCoordinator,
    JoinGroup,
    Heartbeat,
    LeaveGroup,
    SyncGroup,
    SaslHandshake,
    ApiVersions,
    InitProducerId,
    AddPartitionsToTxn,
    AddOffsetsToTxn,
    EndTxn,
    TxnOffsetCommit,
    SaslAuthenticate,
    ConsumerGroupHeartbeat,
    StreamsGroupHeartbeat,
    /// To PostgreSQL: the beginning of a transaction.
    SqlBegin,
    /// To PostgreSQL: statements that write in a transaction, and leave it open.
    SqlWrite,
    /// To PostgreSQL: the commit of a transaction that wrote, or a write in autocommit.
    SqlCommit,
    /// To PostgreSQL: any other statements.
    SqlQuery,
    /// Any request that has no name here.
    #[default]
    Other,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A request as the sink sent it. Each optional field is set where the request has it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: RequestId,
    pub connection: ConnectionId,
    pub instance: InstanceId,
    pub api: Api,
    /// The API key on the wire.
    pub key: i16,
    pub version: i16,
    pub bytes: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transactional_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Who sends a JoinGroup, a SyncGroup, or a heartbeat of the newer group protocols.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<Box<Member>>,
    /// For a Produce, the producer of its first write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub producer: Option<Producer>,
    /// Whether an EndTxn asks to commit or to abort.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<bool>,
    /// The transaction timeout of an InitProducerId, or the session timeout of a JoinGroup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Write>,
    /// The offsets that an OffsetCommit or a TxnOffsetCommit stores.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<GroupOffset>,
    /// The offsets from which a Fetch reads. One in a fetch session lists only those that changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<GroupOffset>,
    /// Whether a Fetch also asks for records of open and aborted transactions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_uncommitted: bool,
    /// The topics whose committed offsets an OffsetFetch asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<String>,
    /// The first and last batch of the workload that the request belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batches: Option<(BatchId, BatchId)>,
    /// Set for a request to PostgreSQL, which has no `key` or `version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sql: Option<Box<Sql>>,
}

/// The statements that a sink sent to PostgreSQL in one go.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sql {
    /// The beginning of their text.
    pub text: String,
    /// Whether they begin a transaction, with `BEGIN` or with a write in autocommit.
    pub begins: bool,
    /// Whether one of them writes.
    pub writes: bool,
    /// The first few tables that they write to or, for a commit, that its transaction wrote to. A
    /// function that they call counts as a table.
    pub tables: Vec<String>,
    /// Whether they read the table of `postgres.input`, or a replication slot.
    pub reads_input: bool,
    /// Whether they roll back a transaction that wrote.
    pub rolls_back: bool,
    /// The lowest and highest id among the records that they write or, for a commit, that its
    /// transaction wrote.
    pub ids: Option<IdRange>,
}

impl Request {
    /// The poll interval of a consumer that asks to join its group, in any group protocol.
    pub fn joins_with_interval(&self) -> Option<Duration> {
        let member = self.member.as_ref().filter(|it| it.epoch.is_none_or(|epoch| epoch == 0))?;
        Some(Duration::from_millis(member.poll_interval_ms?.into()))
    }

    /// The topics in which its group is to keep a position. Quix Streams and Faust subscribe to
    /// their changelogs as well, to be assigned the same partitions, and commit no offsets there.
    pub fn subscriptions(&self) -> impl Iterator<Item = &String> {
        let named = self.topics.iter().filter(|topic| !topic.contains("changelog"));
        named.chain(self.offsets.iter().map(|at| &at.topic))
    }

    pub fn reads_input(&self, topics: &Topics) -> bool {
        self.positions.iter().any(|at| topics.is_input(&at.topic))
    }

    /// Whether it is a heartbeat of a member, in any group protocol.
    pub fn is_heartbeat(&self) -> bool {
        self.api == Api::Heartbeat || self.member.as_ref().is_some_and(|it| it.epoch > Some(0))
    }
}

/// A member of a group.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Empty until the coordinator has given it one.
    pub id: String,
    /// Its `group.instance.id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub static_id: Option<String>,
    /// Set in the newer group protocols. It is 0 to join, and negative to leave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epoch: Option<i32>,
    /// Set when a consumer joins.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub poll_interval_ms: Option<u32>,
}

/// One record batch in a Produce request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Write {
    pub topic: String,
    pub partition: i32,
    /// Absent for a producer that is not idempotent.
    pub producer: Option<Producer>,
    pub transactional: bool,
    pub first_sequence: i32,
    pub records: u32,
    /// The lowest and highest id among its records.
    pub ids: Option<IdRange>,
}

/// The next offset that a consumer will read from a partition.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupOffset {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

/// A reply as it reached the proxy, whether or not it went on to the sink.
///
/// A reply that a fault rewrote appears twice: the broker's, then the proxy's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub request: RequestId,
    pub origin: Origin,
    /// The first error code in the reply, with `OPERATION_NOT_ATTEMPTED` counting last. 0 for none,
    /// and for a reply that the proxy does not read.
    pub error: i16,
    /// The producer that an InitProducerId or an EndTxn handed out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub producer: Option<Producer>,
    /// What a Fetch returned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fetched: Vec<Fetched>,
    /// The error code of PostgreSQL, such as `40001`. `error` is then -1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sqlstate: Option<String>,
    /// The request wrote to PostgreSQL, and changed no row.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_nothing: bool,
}

/// The offsets that a Fetch returned from one partition, aborted records and markers included.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fetched {
    pub topic: String,
    pub partition: i32,
    pub first: i64,
    /// The offset after the last.
    pub end: i64,
}

impl Reply {
    /// Whether the broker itself said that it applied the request.
    pub fn accepted(&self) -> bool {
        self.origin == Origin::Broker && self.error == 0
    }
}

/// Who wrote a reply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Broker,
    Proxy,
}

/// One direction of an exchange.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Request,
    Reply,
}

/// What the proxy did with a frame that it did not simply pass on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameAction {
    Held,
    Released,
    Discarded,
    Replaced,
}
