//! The one place at which a fault acts: the proxy asks, and gets a value back.

use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::MetadataResponse;
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::history::{ConnectionId, InstanceId, Reply, Request};

/// Decides what happens to connections and frames.
///
/// It is called in order for each connection, as frames arrive, and must not block. A treatment
/// takes effect once the frames ahead of its own have been forwarded.
pub(crate) trait Hook: Send + Sync {
    fn admit(&self, _instance: InstanceId, _connection: ConnectionId) -> Admission {
        Admission::Accept
    }

    /// Fills in `batches`, before the request is recorded.
    fn label(&self, _request: &mut Request) {}

    /// Called before [`Self::request`], with the whole frame. Returns the frame to use, whose
    /// layout must be the same. With `None` the request is treated as [`Treatment::Cut`].
    fn filter(&self, frame: Bytes, _topics: TopicNames<'_>) -> Option<Bytes> {
        Some(frame)
    }

    /// Called after the request is recorded, unless it can no longer reach the broker.
    fn request(&self, _request: &Arc<Request>) -> Decision {
        Decision::Now(Treatment::Pass)
    }

    /// Called after a reply of the broker is recorded, also when the sink has gone.
    fn reply(&self, _request: &Arc<Request>, _reply: &Reply) -> Decision {
        Decision::Now(Treatment::Pass)
    }
}

/// The name of a topic id, if a Metadata reply has shown it to the proxy.
pub(crate) type TopicNames<'a> = &'a dyn Fn(Uuid) -> Option<String>;

/// What happens to a new connection.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Admission {
    Accept,
    Reset,
    /// It is silent from the start; see [`Treatment::Discard`].
    Silence,
    Certificate(BadCertificate),
    /// It is reset after the sink's first TLS message.
    CutHandshake,
    /// Its SASL login fails, whatever the password.
    RefuseLogin,
}

/// What is wrong with a certificate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum BadCertificate {
    Untrusted,
    Expired,
    WrongName,
}

/// When a frame's treatment is known.
pub(crate) enum Decision {
    Now(Treatment),
    /// The frame is held, and so is all behind it in that direction of that connection. A dropped
    /// sender means [`Treatment::Pass`]. If the connection ends first, the frame is discarded and
    /// the receiver dropped.
    Later(oneshot::Receiver<Treatment>),
}

/// A change to a Metadata reply, whose addresses are already the proxy's.
pub(crate) type MetadataEdit = Arc<dyn Fn(&mut MetadataResponse) + Send + Sync>;

/// What happens to a frame. One that does not fit its frame passes it, and records a problem.
pub(crate) enum Treatment {
    Pass,
    /// The frame vanishes and the connection goes silent: it stays open, and nothing more passes
    /// either way. Requests that still arrive are recorded as discarded.
    Discard,
    /// The frame vanishes and the connection is reset.
    Cut,
    /// On a request: it is not forwarded, and a synthetic answer takes its turn among the replies.
    /// On a reply: the broker's is rewritten.
    ///
    /// With `partitions`, the others of a Produce or an offset commit are forwarded, and those of
    /// an AddPartitionsToTxn are not attempted. A frame with none of them passes.
    ///
    /// Fits Produce, FindCoordinator, OffsetCommit, the requests of a transaction and those of a
    /// group's member, an OffsetFetch request, and the reply to a Fetch.
    Error {
        code: i16,
        partitions: Option<Vec<i32>>,
        /// Dropped unused if the frame has none of `partitions`, or is discarded before its turn.
        /// An error that does not fit its frame still counts, or the fault would repeat it for ever.
        applied: Option<oneshot::Sender<()>>,
    },
    /// Fits a Metadata reply.
    Metadata(MetadataEdit),
    /// Fits a request. It is forwarded on `release` even if the sink's connection has ended by
    /// then, or discarded if that sender is dropped. The requests behind it wait, and are
    /// discarded if that connection ends.
    Detach {
        /// Reset the sink's connection now.
        cut: bool,
        release: oneshot::Receiver<()>,
        answered: oneshot::Sender<Reply>,
    },
}

impl Treatment {
    pub fn error(code: i16, partitions: Option<Vec<i32>>) -> Self {
        Self::Error { code, partitions, applied: None }
    }
}

/// Lets every connection and frame pass.
pub(crate) struct NoFaults;

impl Hook for NoFaults {}
