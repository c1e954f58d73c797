//! Opens a connection to a broker.

use std::net::SocketAddr;

use tokio::net::TcpStream;
use tokio_openssl::SslStream;
use tokio_util::either::Either;

use super::{ClientError, Security};

/// A connection to a broker, ready for any request.
pub(crate) type Stream = Either<TcpStream, SslStream<TcpStream>>;

/// Connects, then does TLS and SASL. With `via` it connects there, but the certificate must still
/// be for `address`.
pub(crate) async fn dial(
    address: &str,
    via: Option<SocketAddr>,
    security: &Security,
) -> Result<Stream, ClientError> {
    let failed = |cause| ClientError::io(address, cause);
    let socket = match via {
        Some(via) => TcpStream::connect(via).await,
        None => TcpStream::connect(address).await,
    };
    let socket = socket.map_err(failed)?;
    socket
        .set_nodelay(true)
        .map_err(|cause| ClientError::Connection { address: address.into(), cause })?;
    let mut stream = match &security.tls {
        Some(tls) => Either::Right(tls.handshake(socket, address).await?),
        None => Either::Left(socket),
    };
    if let Some(login) = &security.login {
        login.perform(&mut stream, address).await?;
    }
    Ok(stream)
}
