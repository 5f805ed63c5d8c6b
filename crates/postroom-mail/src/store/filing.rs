//! Storing, moving and marking messages.

use std::time::{Duration, Instant};

use super::{Position, Scope, Store};
use crate::compose::Outgoing;
use crate::{Change, Error, Field, Flags, Locator, Query, Result, Role, Summary, Term};

/// Whether the server files a copy of what is sent through it, as far as has been seen.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum SentCopies {
    #[default]
    Unknown,
    ByServer,
    NotByServer(Instant),
}

impl Store {
    /// Stores a draft, and says where if that can be learnt.
    pub async fn file_draft(&self, message: &Outgoing) -> Result<Option<Locator>> {
        let flags = Flags { seen: true, draft: true, ..Flags::default() };
        match self.file(Role::Drafts, &flags, message).await? {
            None => Ok(self.just_filed(Role::Drafts, message).await.unwrap_or(None)),
            at => Ok(at),
        }
    }

    /// Stores a copy of a message that was sent, unless the server has.
    pub async fn file_sent(&self, message: &Outgoing) -> Result<Option<Locator>> {
        let habit = self.memory().sent_copies;
        if !matches!(habit, SentCopies::NotByServer(seen) if seen.elapsed() < HABIT_TRUSTED) {
            match self.just_filed(Role::Sent, message).await {
                Ok(Some(at)) => {
                    self.memory().sent_copies = SentCopies::ByServer;
                    return Ok(Some(at));
                }
                Ok(None) if habit != SentCopies::ByServer => {
                    self.memory().sent_copies = SentCopies::NotByServer(Instant::now());
                }
                // In doubt, two copies are better than none.
                Ok(None) | Err(_) => {}
            }
        }
        self.file(Role::Sent, &Flags { seen: true, ..Flags::default() }, message).await
    }

    /// The message with `message_id` in the folder that has `role`.
    pub async fn find_in(&self, role: Role, message_id: &str) -> Result<Option<Summary>> {
        let found = self.latest_with(role, Term::new(Field::MessageId, message_id), 1).await?;
        Ok(found.into_iter().find(|found| found.headers.message_id.as_deref() == Some(message_id)))
    }

    /// The latest messages that `term` finds in the folder that has `role`.
    pub async fn latest_with(&self, role: Role, term: Term, limit: usize) -> Result<Vec<Summary>> {
        let scope = match self.folder(&role.to_string().to_lowercase()).await {
            Err(Error::NoFolderFor(_)) => return Ok(Vec::new()),
            folder => Scope::Folder(folder?),
        };
        Ok(self.search(&scope, &Query::any_of([term]), limit, Position::default()).await?.messages)
    }

    /// Moves each message to the folder with the real name `folder`, and says where it now is
    /// if the server lets that be learnt.
    pub async fn relocate(
        &self,
        messages: &[Locator],
        folder: &str,
    ) -> Result<Vec<Result<Option<Locator>>>> {
        let (staying, leaving): (Vec<_>, Vec<_>) =
            messages.iter().cloned().partition(|at| &*at.folder == folder);
        let mut stayed =
            self.summaries(&staying).await?.into_iter().map(|found| Ok(Some(found?.at)));
        let mut moved = self.mailbox.relocate(&leaving, folder).await?.into_iter();
        let outcome =
            |at: &Locator| if &*at.folder == folder { stayed.next() } else { moved.next() };
        Ok(messages.iter().filter_map(outcome).collect())
    }

    /// Changes the flags and labels of each message.
    pub async fn mark(&self, messages: &[Locator], change: &Change) -> Result<Vec<Result<()>>> {
        self.mailbox.mark(messages, change).await
    }

    /// Erases those of `drafts` that postroom stored to hold a file of `upload`.
    /// This is the only way in which postroom erases anything.
    pub async fn erase_upload(&self, upload: &str, drafts: &[Summary]) -> Result<()> {
        // Most mail programs that edit such a draft drop the header, or give it another Message-ID.
        // One that keeps both is given away by a recipient or a second file.
        let holds_it = |draft: &&Summary| {
            let id = draft.headers.message_id.as_deref().and_then(|id| id.split_once('.'));
            draft.headers.upload.as_deref() == Some(upload)
                && id.is_some_and(|(start, _)| start == upload)
                && draft.headers.recipients().next().is_none()
                && draft.layout.files.len() <= 1
        };
        let places: Vec<_> = drafts.iter().filter(holds_it).map(|draft| draft.at.clone()).collect();
        self.mailbox.erase(&places).await?.into_iter().collect()
    }

    /// If the answer is lost, it looks for the message, and stores it again only if it is absent.
    async fn file(&self, role: Role, flags: &Flags, message: &Outgoing) -> Result<Option<Locator>> {
        let interruption = match self.append(role, flags, message).await {
            Err(interruption @ Error::Interrupted(_)) => interruption,
            stored => return stored,
        };
        match self.just_filed(role, message).await {
            Ok(None) => self.append(role, flags, message).await,
            found => found.map_err(|_| interruption),
        }
    }

    /// Looks at the end of the folder only: a search would read every header in it.
    async fn just_filed(&self, role: Role, message: &Outgoing) -> Result<Option<Locator>> {
        let (scope, all) = (Scope::Folder(self.folder_for(role).await?), Query::default());
        let latest = match self.search(&scope, &all, LATEST, Position::default()).await {
            Err(Error::NoFolder(_)) => Vec::new(),
            page => page?.messages,
        };
        let is_it =
            |found: &Summary| found.headers.message_id.as_deref() == Some(message.message_id());
        Ok(latest.into_iter().find(is_it).map(|found| found.at))
    }

    async fn append(
        &self,
        role: Role,
        flags: &Flags,
        message: &Outgoing,
    ) -> Result<Option<Locator>> {
        let append =
            || async { self.mailbox.append(&self.folder_for(role).await?, flags, message).await };
        match append().await {
            // Another program has renamed or removed the folder since it was listed.
            Err(Error::NoFolder(_)) => self.memory().folders = None,
            stored => return stored,
        }
        append().await
    }
}

const LATEST: usize = 8;
/// At some providers it is a setting, which the person can change.
const HABIT_TRUSTED: Duration = Duration::from_mins(60);
