//! Why a call to the broker failed.

use std::io;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error("the connection to {address} failed: {cause}")]
    Connection { address: String, cause: io::Error },
}
