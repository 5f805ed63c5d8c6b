//! What an application plugs in: where uploads wait, and where downloads come from.

use std::io;

use async_trait::async_trait;

use crate::{DownloadRecord, Grant, Spool, SpoolError, StagedFile, VerifiedFile};

/// Where uploaded files wait, and the place for an application's own checks on them.
#[async_trait]
pub trait Staging: Send + Sync {
    /// Where a file is collected while it arrives. Default: the system's temporary folder.
    fn spool(&self, max_bytes: u64) -> Result<Spool, SpoolError> {
        Spool::new(max_bytes)
    }

    /// Keeps a file that has arrived whole and within its terms, and says where, in any form.
    ///
    /// On an error the uploader sees its message, and can try again. Several files of one upload
    /// may be staged at once.
    async fn stage(&self, grant: &Grant, file: &VerifiedFile) -> Result<String, HookError>;

    /// Gives a file back. The caller compares its digest and restores its name and type.
    async fn open(&self, grant: &Grant, file: &StagedFile) -> Result<VerifiedFile, HookError>;

    /// Removes a file; one that has already gone is no error. After an error, a later
    /// [sweep](crate::Transfers::sweep) tries again.
    async fn discard(&self, grant: &Grant, file: &StagedFile) -> Result<(), HookError>;

    /// Removes whatever is still kept for an upload that has ended. It is called only if a
    /// [`Self::stage`] failed or its process died, and so may have kept a file without saying where.
    ///
    /// Default: nothing, which suits a place that clears itself.
    async fn discard_strays(&self, _grant: &Grant) -> Result<(), HookError> {
        Ok(())
    }
}

/// Where the files behind download links come from.
#[async_trait]
pub trait Downloads: Send + Sync {
    /// The file that a live link names.
    async fn open(&self, link: &DownloadRecord) -> Result<VerifiedFile, HookError>;
}

/// Why a hook did not do its work. The message is shown to whoever holds the link, so write it
/// for a person.
#[derive(Clone, Debug, thiserror::Error)]
pub enum HookError {
    /// The application does not want this file (HTTP 422).
    #[error("{0}")]
    Refused(String),
    /// There is no room for it (HTTP 507).
    #[error("{0}")]
    Full(String),
    /// The file is no longer there (HTTP 410).
    #[error("{0}")]
    Gone(String),
    /// Something broke, and trying again may help (HTTP 503).
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for HookError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Gone("the file is no longer there".to_owned()),
            io::ErrorKind::StorageFull => Self::Full("the server's disk is full".to_owned()),
            kind => {
                tracing::warn!(%kind, "a disk failed");
                Self::Failed("the server's disk failed".to_owned())
            }
        }
    }
}

impl From<SpoolError> for HookError {
    fn from(error: SpoolError) -> Self {
        match error {
            SpoolError::TooLarge { .. } => Self::Refused(error.to_string()),
            SpoolError::Io(error) => error.into(),
        }
    }
}
