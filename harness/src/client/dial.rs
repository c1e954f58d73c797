//! Opens a connection to a broker.

use std::net::SocketAddr;

use tokio::net::TcpStream;
use tokio_openssl::SslStream;
use tokio_util::either::Either;

use super::{ClientError, Security};

/// A connection to a broker, ready for any request.
pub(crate) type Stream = Either<TcpStream, SslStream<TcpStream>>;

/// Connects to `address`, or to `via` in its place.
pub(crate) async fn dial(
    address: &str,
    via: Option<SocketAddr>,
    _security: &Security,
) -> Result<Stream, ClientError> {
    let failed = |cause| ClientError::Connection { address: address.into(), cause };
    let socket = match via {
        Some(via) => TcpStream::connect(via).await,
        None => TcpStream::connect(address).await,
    };
    let socket = socket.map_err(failed)?;
    socket.set_nodelay(true).map_err(failed)?;
    Ok(Either::Left(socket))
}
