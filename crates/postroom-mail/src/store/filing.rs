//! Storing, moving and marking messages.

use super::{Position, Scope, Store};
use crate::compose::Outgoing;
use crate::mailbox::only;
use crate::{Change, Error, Flags, Locator, Query, Result, Role, Summary, Term};

impl Store {
    /// Stores a draft, and says where.
    pub async fn file_draft(&self, message: &Outgoing) -> Result<Locator> {
        let flags = Flags { seen: true, draft: true, ..Flags::default() };
        match self.append(Role::Drafts, &flags, message).await? {
            Some(at) => Ok(at),
            None => self.just_filed(Role::Drafts, message).await?.ok_or(Error::Gone),
        }
    }

    /// Stores a copy of a message that was sent, unless the provider has.
    pub async fn file_sent(&self, message: &Outgoing) -> Result<Option<Locator>> {
        let flags = Flags { seen: true, ..Flags::default() };
        let mut stored = Ok(None);
        // A second try is safe, since each looks for the copy first.
        for _ in 0..2 {
            if let Some(at) = self.just_filed(Role::Sent, message).await? {
                return Ok(Some(at));
            }
            stored = self.append(Role::Sent, &flags, message).await;
            if !matches!(stored, Err(Error::Interrupted(_))) {
                break;
            }
        }
        stored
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

    /// Erases the draft at `at` if it is the one, with `message_id`, that holds an upload.
    /// This is the only way in which postroom erases anything.
    pub async fn erase_upload(&self, at: &Locator, message_id: &str) -> Result<()> {
        match self.summary(at).await {
            Ok(draft)
                if draft.headers.upload.is_some()
                    && draft.headers.message_id.as_deref() == Some(message_id) =>
            {
                only(self.mailbox.erase(&[draft.at]).await)
            }
            Ok(_) | Err(Error::Gone | Error::Stale) => Ok(()),
            Err(error) => Err(error),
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
