//! Moves files to and from MCP tools without passing them through a model.

mod digest;
mod fetch;
mod file;
mod grant;
mod handle;
mod http;
mod integrity;
mod media_type;
mod name;
mod random;
mod size;
mod source;
mod spool;

pub use async_trait::async_trait;

pub use digest::{InvalidSha256, Sha256};
pub use fetch::{AnyHost, FetchError, Fetcher, HostCheck, is_public_address};
pub use file::{ByteStream, FileInfo, FileReader, VerifiedFile};
pub use grant::{
    DownloadLink, DownloadRecord, Downloads, FolderStaging, Grant, GrantStore, HookError,
    MemoryStore, Progress, StagedFile, Staging, StoreError, Terms, TransferError, Transfers,
    UploadLink, UploadStatus,
};
pub use handle::{Handle, HandleError, HandleKind};
pub use integrity::{ContentError, Proof, decode_content};
pub use media_type::MediaType;
pub use name::harmless_name;
pub use size::HumanSize;
pub use source::{
    AllowedFolders, Attachment, AttachmentError, PathError, References, Resolved, Resolver, Source,
    SourceError,
};
pub use spool::{Spool, SpoolError};
