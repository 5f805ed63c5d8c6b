//! An outbox that delivers into a local folder.

use std::path::PathBuf;

use async_trait::async_trait;
use tempfile::TempPath;

use super::{Envelope, Handover, Outbox, Verdict};
use crate::Result;
use crate::compose::{Edition, Outgoing};
use crate::mailbox::blocking;
use crate::maildir::index;

/// Puts each message, as its recipients would get it, into a Maildir. Nothing leaves the computer.
pub struct MaildirOutbox {
    root: PathBuf,
}

impl MaildirOutbox {
    /// An outbox at `root`, which is made on first use.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }
}

#[async_trait]
impl Outbox for MaildirOutbox {
    async fn size_limit(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    async fn hand_over(
        &self,
        _: &Envelope,
        message: &Outgoing,
        on_progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Box<dyn Handover>> {
        let size = message.size(Edition::Delivered);
        let (root, message) = (self.root.clone(), message.clone());
        let staged = blocking(move || {
            index::create(&root)?;
            let file = index::stage(&root, &message, Edition::Delivered)?;
            Ok(Staged { file, destination: root.join("new").join(index::unique_name()) })
        });
        let staged = staged.await?;
        on_progress(size);
        Ok(Box::new(staged))
    }
}

struct Staged {
    file: TempPath,
    destination: PathBuf,
}

#[async_trait]
impl Handover for Staged {
    async fn commit(self: Box<Self>) -> Verdict {
        match self.file.persist(self.destination) {
            Ok(()) => Verdict::Sent,
            Err(failure) => Verdict::NotSent(failure.error.into()),
        }
    }
}
