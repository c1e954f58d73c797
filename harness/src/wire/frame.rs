//! A frame: four bytes of length, then a request or a reply.

use std::io;

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use tokio::io::{AsyncRead, AsyncReadExt};

/// The largest frame that is read. It is also a broker's default limit for a request.
pub(crate) const LIMIT: usize = 100 << 20;

/// Reads one frame, without its length. `None` if the stream ends before it begins.
///
/// If this is cancelled, the stream may be left inside a frame.
pub(crate) async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Bytes>> {
    let mut length = [0; 4];
    match stream.read(&mut length).await? {
        0 => return Ok(None),
        got => stream.read_exact(&mut length[got..]).await?,
    };
    let length = u32::from_be_bytes(length) as usize;
    if length > LIMIT {
        return Err(invalid(format!(
            "a frame of {length} bytes is over the limit of {} MiB",
            LIMIT >> 20
        )));
    }
    let mut frame = BytesMut::with_capacity(length).limit(length);
    while frame.has_remaining_mut() {
        if stream.read_buf(&mut frame).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(Some(frame.into_inner().freeze()))
}

/// A request of onecopy's own as a frame, its length included.
pub(crate) fn request<R: Request>(body: &R, version: i16, correlation: i32) -> io::Result<Bytes> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(correlation)
        .with_client_id(Some(StrBytes::from_static_str("onecopy")));
    encode(&header, body, version)
}

/// A reply as a frame, its length included.
#[cfg(test)]
pub(crate) fn reply<R>(body: &R, version: i16, correlation: i32) -> io::Result<Bytes>
where
    R: Encodable + HeaderVersion,
{
    encode(&ResponseHeader::default().with_correlation_id(correlation), body, version)
}

fn encode<B>(header: &impl Encodable, body: &B, version: i16) -> io::Result<Bytes>
where
    B: Encodable + HeaderVersion,
{
    let header_version = B::header_version(version);
    let length = header.compute_size(header_version).map_err(invalid)?
        + body.compute_size(version).map_err(invalid)?;
    let mut frame = BytesMut::with_capacity(4 + length);
    frame.put_i32(i32::try_from(length).map_err(invalid)?);
    header.encode(&mut frame, header_version).map_err(invalid)?;
    body.encode(&mut frame, version).map_err(invalid)?;
    Ok(frame.freeze())
}

/// Decodes what [`read`] gave as the reply to the request with this correlation id.
pub(crate) fn parse_reply<R>(mut frame: Bytes, version: i16, correlation: i32) -> io::Result<R>
where
    R: Decodable + HeaderVersion,
{
    let header = ResponseHeader::decode(&mut frame, R::header_version(version)).map_err(invalid)?;
    if header.correlation_id != correlation {
        return Err(invalid("the reply is not to the request that was sent"));
    }
    R::decode(&mut frame, version).map_err(invalid)
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}
