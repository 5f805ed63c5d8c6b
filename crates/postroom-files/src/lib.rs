//! Moves files to and from MCP tools without passing them through a model.

mod digest;
mod file;
mod grant;
mod handle;
mod http;
mod media_type;
mod name;
mod random;
mod size;
mod spool;

pub use async_trait::async_trait;

pub use digest::{InvalidSha256, Sha256};
pub use file::{ByteStream, FileInfo, FileReader, VerifiedFile};
pub use grant::{
    DownloadLink, DownloadRecord, Downloads, FolderStaging, Grant, GrantStore, HookError,
    MemoryStore, Progress, StagedFile, Staging, StoreError, Terms, TransferError, Transfers,
    UploadLink, UploadStatus,
};
pub use handle::{Handle, HandleError, HandleKind};
pub use media_type::MediaType;
pub use name::harmless_name;
pub use size::HumanSize;
pub use spool::{Spool, SpoolError};
