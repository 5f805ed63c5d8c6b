//! Why a file could not be read, or not to its end.

use serde::{Deserialize, Serialize};

/// Why reading stopped. Messages are postroom's own words and never quote the file.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The content is of no format that postroom reads.
    #[error("postroom does not read this kind of file")]
    Unrecognised,
    /// The format is known, but this file uses a feature that is not.
    #[error("postroom does not read {0}")]
    Unsupported(String),
    /// The file breaks the rules of its format.
    #[error("the file is damaged: {0}")]
    Damaged(String),
    /// The file is encrypted, and no password was given.
    #[error("the file is encrypted: ask the person for its password and pass it as `password`")]
    PasswordNeeded,
    /// The file is encrypted with another password.
    #[error("the password is wrong: ask the person for the right one")]
    WrongPassword,
    /// The file passes a limit of size or nesting.
    #[error("the file is too large to read: {0}")]
    TooLarge(String),
    /// The time allowed for one file ran out.
    #[error("the time allowed for one file ran out")]
    OutOfTime,
    /// The file holds no inner file at the place asked for.
    #[error("the file holds no such inner file: read it again for fresh references")]
    NoInnerFile,
    /// The sandbox could not be set up, so the file was not opened.
    #[error("the sandbox for reading files could not start: {0}")]
    Sandbox(String),
}

impl Error {
    /// A [`Error::Damaged`] with this cause.
    pub fn damaged(cause: impl Into<String>) -> Self {
        Self::Damaged(cause.into())
    }
}
