//! Upload grants and download links: who may move which file, and until when.

mod claim;
mod cleanup;
mod folder;
mod hooks;
mod plain_words;
mod record;
mod refusal;
mod requests;
mod rules;
mod secret;
mod store;
mod transfers;
mod wording;

pub use claim::Claim;
pub use folder::FolderStaging;
pub use hooks::{Downloads, HookError, Staging};
pub use plain_words::field_purpose;
pub(crate) use plain_words::{kinds_taken, sentence};
pub use record::{DownloadRecord, Grant, Progress, StagedFile, Terms};
pub(crate) use refusal::Refusal;
pub(crate) use requests::Ticket;
pub(crate) use rules::{Offer, Removal};
pub use store::{GrantStore, MemoryStore, StoreError};
pub use transfers::{TransferError, Transfers};
pub use wording::{DownloadLink, UploadLink, UploadStatus};
