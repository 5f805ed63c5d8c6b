//! A mailbox on an IMAP server (RFC 3501), over kept, pipelined connections.

mod catch_up;
mod changes;
mod command;
mod exchange;
mod fetch;
mod folders;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod login;
mod moves;
mod response;
mod search;
mod session;
mod shares;
mod structure;
mod value;
mod visit;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::select_all;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use self::command::Command;
use self::session::Session;
use self::visit::{Visit, Visited};
use crate::compose::Outgoing;
use crate::net::Server;
use crate::{
    Change, Counts, Error, Fetched, Flags, Folder, Known, Locator, Mailbox, Matches, Newest, Query,
    Result, Summary, Want,
};

/// A mailbox on an IMAP server. It connects on first use, and again whenever it was dropped.
pub struct Imap {
    server: Server,
    /// Providers allow about 15 connections across all of a person's programs.
    slots: Arc<[Mutex<Option<Session>>; 3]>,
    /// A further connection has failed, so none is opened only for speed.
    grudges_connections: AtomicBool,
}

type Lease<'a> = MappedMutexGuard<'a, Session>;

impl Imap {
    /// A mailbox on `server`.
    pub fn new(server: Server) -> Self {
        Self { server, slots: Default::default(), grudges_connections: false.into() }
    }

    /// A live session. A second one is opened only if the first stays busy, as during a download.
    async fn lease(&self) -> Result<Lease<'_>> {
        let [first, ..] = &*self.slots;
        let slot = match tokio::time::timeout(QUEUE_PATIENCE, first.lock()).await {
            Ok(slot) => slot,
            Err(_) => select_all(self.slots.iter().map(|slot| Box::pin(slot.lock()))).await.0,
        };
        self.ready(slot).await
    }

    async fn ready<'a>(&self, mut slot: MutexGuard<'a, Option<Session>>) -> Result<Lease<'a>> {
        let mut kept = slot.take();
        if let Some(session) = &mut kept
            && !session.is_alive().await
        {
            kept = None;
        }
        let session = match kept {
            Some(session) => session,
            None => self.server.log_in(Session::open(&self.server)).await?,
        };
        Ok(MutexGuard::map(slot, |slot| slot.insert(session)))
    }

    /// Runs commands that only read.
    async fn visit(
        &self,
        plan: impl Fn(&Session) -> Vec<Visit>,
    ) -> Result<(Lease<'_>, Vec<Result<Visited>>)> {
        again_if_lost(|| async {
            let mut session = self.lease().await?;
            let visits = plan(&session);
            let visited = session.visit(&visits).await?;
            Ok((session, visited))
        })
        .await
    }

    /// A session that has just answered, for a command that must not be repeated.
    async fn proven_lease(&self) -> Result<Lease<'_>> {
        again_if_lost(|| async {
            let mut session = self.lease().await?;
            session.run(Command::new("NOOP")).await?;
            Ok(session)
        })
        .await
    }
}

#[async_trait]
impl Mailbox for Imap {
    async fn folders(&self) -> Result<Vec<Folder>> {
        again_if_lost(|| self.list()).await
    }

    async fn counts(&self, folders: &[String]) -> Result<Vec<Result<Counts>>> {
        again_if_lost(|| self.status(folders)).await
    }

    async fn newest(
        &self,
        folder: &str,
        below: Option<u32>,
        count: usize,
    ) -> Result<Option<Newest>> {
        self.fetch_last(folder, below, count).await
    }

    async fn find(&self, folders: &[String], query: &Query) -> Result<Vec<Result<Matches>>> {
        self.search(folders, query).await
    }

    async fn summaries(&self, messages: &[Locator], known: Known) -> Result<Vec<Result<Summary>>> {
        let summaries = self.fetch_summaries(messages, known).await;
        if known == Known::JustFound {
            self.catch_up_at_rest();
        }
        summaries
    }

    async fn addressees(&self, messages: &[Locator]) -> Result<Vec<Result<Summary>>> {
        self.fetch_addressees(messages).await
    }

    async fn have_files(&self, messages: &[Locator]) -> Result<Vec<Result<bool>>> {
        self.fetch_file_marks(messages).await
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Vec<Result<Fetched>>> {
        self.fetch_sections(wants).await
    }

    async fn append(
        &self,
        folder: &str,
        flags: &Flags,
        message: &Outgoing,
    ) -> Result<Option<Locator>> {
        self.lease().await?.append(folder, flags, message).await
    }

    async fn relocate(
        &self,
        messages: &[Locator],
        folder: &str,
    ) -> Result<Vec<Result<Option<Locator>>>> {
        self.change(messages, &moves::Move { to: folder }).await
    }

    async fn mark(&self, messages: &[Locator], change: &Change) -> Result<Vec<Result<()>>> {
        self.change(messages, change).await
    }

    async fn erase(&self, messages: &[Locator]) -> Result<Vec<Result<()>>> {
        self.change(messages, &changes::Erase).await
    }

    async fn create_folder(&self, name: &str) -> Result<()> {
        self.proven_lease().await?.create_folder(name).await
    }

    async fn rename_folder(&self, name: &str, new_name: &str) -> Result<()> {
        self.proven_lease().await?.rename_folder(name, new_name).await
    }

    async fn delete_folder(&self, name: &str) -> Result<()> {
        self.proven_lease().await?.delete_folder(name).await
    }
}

/// A connection can die unnoticed between two calls. What only reads is safe to repeat.
async fn again_if_lost<T, F: Future<Output = Result<T>>>(read: impl Fn() -> F) -> Result<T> {
    match read().await {
        Err(Error::Lost { .. }) => {}
        answer => return answer,
    }
    read().await
}

/// About what opening another connection would take.
const QUEUE_PATIENCE: Duration = Duration::from_millis(400);
