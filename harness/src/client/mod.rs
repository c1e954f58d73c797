//! onecopy's own Kafka client. It talks straight to the broker, never through the proxy.

mod dial;
mod error;
mod security;

pub(crate) use dial::{Stream, dial};
pub(crate) use error::ClientError;
pub(crate) use security::{Security, SecurityError};

/// Where a cluster is, and how to be let in.
#[derive(Debug, Clone)]
pub(crate) struct Endpoint {
    /// Each is `host:port`.
    pub bootstrap: Vec<String>,
    pub security: Security,
}
