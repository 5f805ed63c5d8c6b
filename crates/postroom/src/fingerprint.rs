//! Digests by which a message or a call is recognised again.

use postroom_files::Sha256;
use serde::{Deserialize, Serialize};

/// A digest of all that makes something what it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(String);

impl Fingerprint {
    pub(crate) fn of(parts: &impl Serialize) -> Self {
        Self(Sha256::of(serde_json::to_vec(parts).unwrap_or_default()).to_string())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}
