//! Moves files to and from MCP tools without passing them through a model.
//!
//! A tool makes an upload link. A person or a shell sends the file to it, and the model passes on
//! only a short id.
//!
//! ```
//! use std::sync::Arc;
//!
//! use postroom_files::{FolderStaging, MemoryStore, Terms, Transfers};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let staging = FolderStaging::new(folder.path(), 500 << 20)?;
//! let transfers = Transfers::new(Arc::new(MemoryStore::default()), Arc::new(staging))
//!     .with_public_url(&"https://crm.example.com/files".parse()?);
//! let app: axum::Router = axum::Router::new().nest("/files", transfers.router());
//!
//! // In the tool that grants an upload:
//! let link = transfers.create_upload(Terms::new("ann", "customer 7")).await?;
//! let text_for_the_model = link.to_string();
//!
//! // In the tool that takes the file. The error says what to do next.
//! let files = transfers.files("ann", "customer 7", &link.grant.id).await;
//! assert!(files.unwrap_err().to_string().contains("nothing has arrived yet"));
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | grant uploads and make download links | [`Transfers`] |
//! | derive `<tool>_upload` tools for an rmcp server | `UploadTools`, with the feature `rmcp` |
//! | let only one call use an upload | [`Transfers::claim`] |
//! | check and store uploads yourself | [`Staging`] |
//! | share grants between processes | [`GrantStore`] |
//! | take a file by reference, address, path, text or base64 | [`Attachment`], [`Resolver`] |
//! | fetch from an address that a stranger chose | [`Fetcher`] |
//! | read the result of any of these | [`VerifiedFile`] |

mod digest;
mod fetch;
mod file;
mod grant;
mod handle;
mod http;
mod integrity;
mod local;
mod media_type;
mod name;
mod random;
pub mod schema;
mod size;
mod source;
mod spool;
#[cfg(feature = "rmcp")]
mod tools;

pub use async_trait::async_trait;

pub use digest::{InvalidSha256, Sha256};
pub use fetch::{AnyHost, FetchError, Fetcher, HostCheck, is_public_address};
pub use file::{ByteStream, FileInfo, FileReader, VerifiedFile};
pub use grant::{
    Claim, DownloadLink, DownloadRecord, Downloads, FolderStaging, Grant, GrantStore, HookError,
    MemoryStore, Progress, StagedFile, Staging, StoreError, Terms, TransferError, Transfers,
    UploadLink, UploadStatus, field_purpose,
};
pub use handle::{Handle, HandleError, HandleKind};
pub use http::{STYLE_SHEET, download_error_page, inline_source, upload_app};
pub use integrity::{ContentError, Proof, decode_content};
pub use local::{create_private_folder, expand_home};
pub use media_type::MediaType;
pub use name::harmless_name;
pub use random::{random_bytes, random_digits};
pub use size::{HumanSize, counted};
pub use source::{
    AllowedFolders, Attachment, AttachmentError, PathError, References, Resolved, Resolver, Source,
    SourceError,
};
pub use spool::{Spool, SpoolError};
#[cfg(feature = "rmcp")]
pub use tools::{Authorize, FileArgument, ToolError, Upload, UploadTools};
