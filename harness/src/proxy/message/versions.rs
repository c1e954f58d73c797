//! Which requests the proxy reads, up to which version, and what it does about newer ones.

use bytes::{Bytes, BytesMut};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;

use super::FrameError;
use super::fields::Fields;
use crate::history::Api;

pub(in crate::proxy) const STREAMS_GROUP_HEARTBEAT: i16 = 88;

/// What happens to versions past the newest that the proxy reads.
#[derive(Clone, Copy, PartialEq)]
enum Newer {
    /// They are not offered: the reply holds addresses, or the checks need the request.
    Capped,
    Unread,
}

/// A request's name in the history, the newest version read, and what happens to newer ones.
fn support(key: ApiKey) -> Option<(Api, i16, Newer)> {
    use Newer::{Capped, Unread};
    Some(match key {
        ApiKey::Produce => (Api::Produce, 13, Capped),
        ApiKey::Fetch => (Api::Fetch, 18, Capped),
        ApiKey::Metadata => (Api::Metadata, 13, Capped),
        ApiKey::FindCoordinator => (Api::FindCoordinator, 6, Capped),
        ApiKey::InitProducerId => (Api::InitProducerId, 6, Capped),
        ApiKey::AddOffsetsToTxn => (Api::AddOffsetsToTxn, 4, Capped),
        ApiKey::EndTxn => (Api::EndTxn, 5, Capped),
        ApiKey::TxnOffsetCommit => (Api::TxnOffsetCommit, 6, Capped),
        ApiKey::OffsetCommit => (Api::OffsetCommit, 10, Capped),
        ApiKey::SaslHandshake => (Api::SaslHandshake, 1, Capped),
        ApiKey::SaslAuthenticate => (Api::SaslAuthenticate, 2, Capped),
        ApiKey::DescribeCluster | ApiKey::ShareFetch | ApiKey::ShareAcknowledge => {
            (Api::Other, 2, Capped)
        }
        ApiKey::AddPartitionsToTxn => (Api::AddPartitionsToTxn, 5, Unread),
        // Clients open with the newest that they know, so this one cannot be capped.
        ApiKey::ApiVersions => (Api::ApiVersions, i16::MAX, Unread),
        ApiKey::ListOffsets => (Api::ListOffsets, 11, Unread),
        ApiKey::OffsetFetch => (Api::OffsetFetch, 10, Unread),
        ApiKey::JoinGroup => (Api::JoinGroup, 9, Unread),
        ApiKey::Heartbeat => (Api::Heartbeat, 4, Unread),
        ApiKey::LeaveGroup => (Api::LeaveGroup, 5, Unread),
        ApiKey::SyncGroup => (Api::SyncGroup, 5, Unread),
        ApiKey::ConsumerGroupHeartbeat => (Api::ConsumerGroupHeartbeat, 1, Unread),
        _ => return None,
    })
}

fn look_up(key: i16) -> Option<(ApiKey, (Api, i16, Newer))> {
    // `kafka-protocol` lacks it. Its request and its reply begin as a consumer group's do.
    if key == STREAMS_GROUP_HEARTBEAT {
        let support = (Api::StreamsGroupHeartbeat, 1, Newer::Unread);
        return Some((ApiKey::ConsumerGroupHeartbeat, support));
    }
    let key = ApiKey::try_from(key).ok()?;
    Some((key, support(key)?))
}

/// A request's name in the history, and its key if the proxy reads this version of it.
pub(super) fn classify(key: i16, version: i16) -> Result<(Api, Option<ApiKey>), FrameError> {
    match look_up(key) {
        None => Ok((Api::Other, None)),
        Some((key, (api, newest, _))) if version <= newest => Ok((api, Some(key))),
        Some((_, (api, _, Newer::Unread))) => Ok((api, None)),
        Some((key, (_, newest, Newer::Capped))) => Err(FrameError::TooNew { key, version, newest }),
    }
}

/// A version that the broker has and the proxy does not offer.
pub(in crate::proxy) struct Cap {
    pub key: i16,
    pub api: Api,
    pub offered: i16,
    pub broker: i16,
}

/// Lowers the versions in an ApiVersions reply where it must, and leaves all other bytes alone.
pub(super) fn cap(frame: &mut Bytes, version: i16) -> Result<Vec<Cap>, FrameError> {
    let mut fields = Fields::new(frame, 8, version >= 3);
    if fields.i16()? == ResponseError::UnsupportedVersion.code() {
        // The client will ask again, in an older version.
        return Ok(Vec::new());
    }
    let mut capped = BytesMut::from(&frame[..]);
    let mut caps = Vec::new();
    for _ in 0..fields.count()? {
        let (key, _oldest, broker) = (fields.i16()?, fields.i16()?, fields.i16()?);
        if let Some((_, (api, offered, Newer::Capped))) = look_up(key)
            && broker > offered
        {
            capped[fields.at - 2..fields.at].copy_from_slice(&offered.to_be_bytes());
            caps.push(Cap { key, api, offered, broker });
        }
        fields.skip_tags()?;
    }
    *frame = capped.freeze();
    Ok(caps)
}
