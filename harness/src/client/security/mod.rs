//! TLS and SASL, as a client properties file asks for them.

use std::path::{Path, PathBuf};

/// How to be let into a cluster. The default is plaintext without a login.
#[derive(Debug, Clone, Default)]
pub(crate) struct Security {}

#[derive(Debug, thiserror::Error)]
#[error("{}: only plaintext connections are supported", .0.display())]
pub(crate) struct SecurityError(PathBuf);

impl Security {
    pub fn from_properties(path: &Path) -> Result<Self, SecurityError> {
        Err(SecurityError(path.into()))
    }

    pub fn is_plain(&self) -> bool {
        true
    }
}
