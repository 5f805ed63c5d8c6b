//! Upload grants and download links: who may move which file, and until when.

mod claim;
mod folder;
mod hooks;
mod record;
mod secret;
mod store;
mod transfers;
mod wording;

pub(crate) use claim::{Claim, Refusal};
pub use folder::FolderStaging;
pub use hooks::{Downloads, HookError, Staging};
pub use record::{DownloadRecord, Grant, Progress, StagedFile, Terms};
pub use store::{GrantStore, MemoryStore, StoreError};
pub use transfers::{TransferError, Transfers};
pub use wording::{DownloadLink, UploadLink, UploadStatus};
