//! The `attachments` argument: six ways to name a file, and one way to check it.

mod attachment;
mod folders;
mod formats;

use async_trait::async_trait;
pub use attachment::{Attachment, Source, SourceError};
pub use folders::{AllowedFolders, PathError};
use futures_util::future::try_join_all;
use tokio::sync::Semaphore;

use crate::{Fetcher, Handle, HostCheck, Proof, Spool, VerifiedFile};

/// Turns [`Attachment`]s into verified files. It spends nothing, so a failed call can be repeated.
#[derive(Clone, Debug)]
pub struct Resolver {
    /// The cap on one file from the web or a folder. The caller caps the total.
    pub max_bytes: u64,
    /// Fetches a `url`. With none, that source is refused.
    pub fetcher: Option<Fetcher>,
    /// Where a `path` may lead.
    pub folders: AllowedFolders,
}

impl Resolver {
    /// The files of each item, in order, resolved up to eight at a time; or none of them. Only an
    /// upload gives more than one.
    pub async fn resolve(
        &self,
        items: &[Attachment],
        references: &dyn References,
    ) -> Result<Vec<Vec<Resolved>>, AttachmentError> {
        for (index, item) in items.iter().enumerate() {
            item.source().map_err(|cause| AttachmentError { index, cause })?;
        }
        let turns = &Semaphore::new(8);
        let mut work = Vec::new();
        for (index, item) in items.iter().enumerate() {
            work.push(async move {
                let _turn = turns.acquire().await;
                let resolved = self.resolve_one(item, references).await;
                resolved.map_err(|cause| AttachmentError { index, cause })
            });
        }
        try_join_all(work).await
    }

    async fn resolve_one(
        &self,
        item: &Attachment,
        references: &dyn References,
    ) -> Result<Vec<Resolved>, SourceError> {
        let name = item.filename().unwrap_or_default();
        let file = match item.source()? {
            Source::Upload(id) => {
                return item.finish(references.upload(&id).await.map_err(SourceError::Reference)?);
            }
            Source::Content(base64) => return item.decode(base64).await,
            Source::Reference(id) => references.file(&id).await.map_err(SourceError::Reference)?,
            Source::Url(url) => {
                let fetcher = self.fetcher.as_ref().ok_or(SourceError::NoFetching)?;
                fetcher
                    .file(&url, item.expected_type().as_ref(), self.max_bytes, references)
                    .await?
            }
            Source::Path(path) => self.folders.open(path, self.max_bytes).await?,
            Source::Text(text) => Spool::from_bytes(text.as_bytes(), name, None).await?,
        };
        item.finish(vec![file])
    }
}

/// What only the application knows. Each error is the text of a refusal.
#[async_trait]
pub trait References: HostCheck {
    /// The file that a `fref_` or `msg_` handle names.
    async fn file(&self, id: &Handle) -> Result<VerifiedFile, String>;

    /// The files of a complete upload.
    async fn upload(&self, id: &Handle) -> Result<Vec<VerifiedFile>, String>;
}

/// A file that has passed all that its item asked for.
#[derive(Clone, Debug)]
pub struct Resolved {
    /// The file, with the name and type that the item gave it.
    pub file: VerifiedFile,
    /// Whether it is to be shown in the body.
    pub inline: bool,
    /// Less than [`Proof::Whole`] only for base64. Report its [caveat](Proof::caveat).
    pub proof: Proof,
}

/// The item that stopped a call, and why.
#[derive(Debug, thiserror::Error)]
#[error("attachments[{index}]: {cause}")]
pub struct AttachmentError {
    /// Its place in the list, from 0.
    pub index: usize,
    /// What is wrong with it.
    pub cause: SourceError,
}
