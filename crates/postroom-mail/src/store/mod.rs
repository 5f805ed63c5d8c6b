//! What callers want of a mailbox, built once on the steps that every kind provides.

mod deletion;
mod filing;
mod folders;
mod people;
mod read;
mod search;
mod thread;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use people::{Correspondent, Correspondents};
pub use read::{Body, Download, Message, files_in};
pub use search::{Gap, Page, Position, Scope, Total};
pub use thread::Thread;

use crate::budget::Allowance;
use crate::{Error, Folder, Known, Locator, Mailbox, Result, Summary};

/// A person's mail.
pub struct Store {
    mailbox: Box<dyn Mailbox>,
    memory: Mutex<Memory>,
    people: tokio::sync::Mutex<people::PeopleIndex>,
}

/// What saves round trips. A message's headers and layout never change, so they cannot go stale.
#[derive(Default)]
struct Memory {
    folders: Option<Arc<[Folder]>>,
    summaries: HashMap<Locator, Summary>,
    sent_copies: filing::SentCopies,
}

impl Store {
    /// The mail in `mailbox`.
    pub fn new(mailbox: impl Mailbox + 'static) -> Self {
        Self { mailbox: Box::new(mailbox), memory: Mutex::default(), people: Default::default() }
    }

    /// Each message's summary, from the mailbox itself, which proves that it is still there.
    pub async fn summaries(&self, messages: &[Locator]) -> Result<Vec<Result<Summary>>> {
        self.fetch_summaries(messages, Known::Earlier).await
    }

    async fn fetch_summaries(
        &self,
        messages: &[Locator],
        known: Known,
    ) -> Result<Vec<Result<Summary>>> {
        if messages.is_empty() {
            return Ok(Vec::new());
        }
        let summaries = self.mailbox.summaries(messages, known).await?;
        self.remember(summaries.iter().flatten());
        Ok(summaries)
    }

    /// One message's summary, as [`Self::summaries`] gives it.
    pub async fn summary(&self, at: &Locator) -> Result<Summary> {
        crate::mailbox::only(self.summaries(std::slice::from_ref(at)).await)
    }

    /// Each message's summary, from memory where it was just listed. Its flags may be old.
    pub async fn recent_summaries(&self, messages: &[Locator]) -> Result<Vec<Result<Summary>>> {
        let known: Vec<_> =
            messages.iter().map(|at| self.memory().summaries.get(at).cloned()).collect();
        let missing = messages.iter().zip(&known).filter(|(_, known)| known.is_none());
        let missing: Vec<_> = missing.map(|(at, _)| at.clone()).collect();
        let mut fetched = self.summaries(&missing).await?.into_iter();
        let summary =
            |known: Option<_>| known.map(Ok).or_else(|| fetched.next()).unwrap_or(Err(Error::Gone));
        Ok(known.into_iter().map(summary).collect())
    }

    /// One message's summary, as [`Self::recent_summaries`] gives it.
    pub async fn recent_summary(&self, at: &Locator) -> Result<Summary> {
        crate::mailbox::only(self.recent_summaries(std::slice::from_ref(at)).await)
    }

    fn remember<'a>(&self, summaries: impl IntoIterator<Item = &'a Summary>) {
        let remembered = &mut self.memory().summaries;
        if remembered.len() > REMEMBERED {
            remembered.clear();
        }
        let small = summaries.into_iter().filter(|summary| summary.footprint <= LARGEST_REMEMBERED);
        remembered.extend(small.take(REMEMBERED).map(|s| (s.at.clone(), s.clone())));
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Fails if what a call has gathered over several steps is too much to hold.
fn check_footprint(summaries: &[Summary]) -> Result<()> {
    Allowance::default().spend(summaries.iter().map(|summary| summary.footprint).sum())
}

const LARGEST_REMEMBERED: usize = 64 << 10;
const REMEMBERED: usize = 400;
