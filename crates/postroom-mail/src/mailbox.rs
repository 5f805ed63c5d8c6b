//! The steps that every kind of mailbox provides.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::blob::Blob;
use crate::compose::Outgoing;
use crate::mime::{Headers, Layout, Section};
use crate::{Counts, Folder, Query, Result, UidSet};

/// A place that holds mail in folders.
///
/// Steps take batches, so that many messages cost the round trips of one. The answer to a batch
/// has one result for each item, in order; the outer error means that the whole step failed.
/// Mail marked `\Deleted` is treated as gone, and no step that reads marks anything as read.
#[async_trait]
pub trait Mailbox: Send + Sync {
    /// Every folder, with the roles that the mailbox itself declares.
    async fn folders(&self) -> Result<Vec<Folder>>;

    /// How much mail each folder holds.
    async fn counts(&self, folders: &[String]) -> Result<Vec<Result<Counts>>>;

    /// The last `count` messages before the UID `below`, at a cost that does not grow with the
    /// folder. `None` where there is no quicker way than [`Self::find`].
    async fn newest(
        &self,
        _folder: &str,
        _below: Option<u32>,
        _count: usize,
    ) -> Result<Option<Newest>> {
        Ok(None)
    }

    /// What matches `query` in each folder, leaving `has_files` to [`Self::have_files`].
    async fn find(&self, folders: &[String], query: &Query) -> Result<Vec<Result<Matches>>>;

    /// The headers, flags and layout of each message.
    async fn summaries(&self, messages: &[Locator], known: Known) -> Result<Vec<Result<Summary>>>;

    /// The same, but sure only of flags, dates and people. No body has to be read for those.
    async fn addressees(&self, messages: &[Locator]) -> Result<Vec<Result<Summary>>> {
        self.summaries(messages, Known::Earlier).await
    }

    /// Whether each message carries a file.
    async fn have_files(&self, messages: &[Locator]) -> Result<Vec<Result<bool>>>;

    /// Sections of messages, still in their transfer encoding.
    async fn fetch(&self, wants: &[Want]) -> Result<Vec<Result<Fetched>>>;

    /// Stores the filed copy of `message`, and says where if the mailbox tells.
    async fn append(
        &self,
        folder: &str,
        flags: &Flags,
        message: &Outgoing,
    ) -> Result<Option<Locator>>;

    /// Moves each message, and says where it now is if that can be learnt.
    async fn relocate(
        &self,
        messages: &[Locator],
        folder: &str,
    ) -> Result<Vec<Result<Option<Locator>>>>;

    /// Changes the flags and labels of each message.
    async fn mark(&self, messages: &[Locator], change: &Change) -> Result<Vec<Result<()>>>;

    /// Removes messages for good, and no others. Only for what postroom stored for itself.
    async fn erase(&self, messages: &[Locator]) -> Result<Vec<Result<()>>>;

    /// Makes a folder.
    async fn create_folder(&self, name: &str) -> Result<()>;

    /// Renames a folder and those below it.
    async fn rename_folder(&self, name: &str, new_name: &str) -> Result<()>;

    /// Removes a folder, unless it holds anything.
    async fn delete_folder(&self, name: &str) -> Result<()>;
}

/// Where a message is. It never comes to name another message (RFC 3501 §2.3.1.1).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Locator {
    /// The folder's name.
    pub folder: Arc<str>,
    /// The folder's UIDVALIDITY.
    pub validity: u32,
    /// The message's UID.
    pub uid: u32,
}

/// What a listing needs of one message.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Where it is.
    pub at: Locator,
    /// Its flags when it was fetched.
    pub flags: Flags,
    /// When it reached the mailbox.
    pub received: DateTime<Utc>,
    /// Its size in bytes, which some servers only estimate.
    pub size: u64,
    /// Its decoded headers.
    pub headers: Headers,
    /// Which parts are its body, and which are files.
    pub layout: Layout,
    /// The conversation that the server puts it in, on Gmail.
    pub thread: Option<u64>,
    /// About how many bytes it takes in memory, which its sender and its server decide.
    pub footprint: usize,
}

impl Summary {
    /// About what a header block takes once it is parsed, where each address and id is a value
    /// of its own.
    pub(crate) fn footprint_of(header_block: &[u8]) -> usize {
        let items = header_block.iter().filter(|byte| b",;<\n".contains(byte)).count();
        2 * header_block.len() + 100 * items
    }

    /// When it was written, or else received.
    pub fn date(&self) -> DateTime<Utc> {
        self.headers.date.unwrap_or(self.received)
    }
}

/// The marks on a message.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the system flags of RFC 3501 §2.3.2")]
pub struct Flags {
    pub seen: bool,
    pub answered: bool,
    pub flagged: bool,
    pub draft: bool,
    pub deleted: bool,
    /// Keywords, or Gmail's labels.
    pub labels: Vec<String>,
}

/// A change to the marks on a message. What is `None` stays as it is.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "as in `Flags`")]
pub struct Change {
    pub seen: Option<bool>,
    pub answered: Option<bool>,
    pub flagged: Option<bool>,
    pub add_label: Option<String>,
    pub remove_label: Option<String>,
}

/// The end of a folder.
pub struct Newest {
    /// How many messages the folder holds.
    pub total: usize,
    /// The messages asked for, newest first.
    pub messages: Vec<Summary>,
    /// Older messages remain.
    pub more: bool,
}

/// What a search found in one folder.
pub struct Matches {
    /// The folder's UIDVALIDITY.
    pub validity: u32,
    /// The matches.
    pub uids: UidSet,
    /// The mailbox could not judge all of the query: these are only candidates.
    pub unverified: bool,
    /// Why there may be matches that were not found.
    pub partial: Option<String>,
}

/// When the messages that are asked for were last seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    /// At any time, so their folder may have changed.
    Earlier,
    /// By [`Mailbox::find`] in the same call, so their folder needs no new look.
    JustFound,
}

/// A section of a message to fetch.
#[derive(Clone, Debug)]
pub struct Want {
    /// The message.
    pub at: Locator,
    /// Which of its bytes.
    pub section: Section,
    /// The section is raw binary, whose line ends and NULs must be left alone.
    pub binary: bool,
    /// How many bytes of it are needed at most.
    pub limit: Option<u64>,
}

/// A fetched section.
pub struct Fetched {
    /// The message's flags now.
    pub flags: Flags,
    pub(crate) bytes: Blob,
}

/// The answer to a batch of one.
pub(crate) fn only<T>(answers: Result<Vec<Result<T>>>) -> Result<T> {
    answers?.pop().unwrap_or(Err(crate::Error::Gone))
}

/// Runs work that reads or writes whole files away from the threads that serve requests.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}
