//! One transfer, from taking the ticket to spending it or giving it back.

use std::io;

use std::time::Duration;

use bytes::Bytes;
use chrono::{TimeDelta, Utc};
use futures_util::{Stream, TryStreamExt};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::secret;
use crate::{
    FileInfo, Grant, Handle, HookError, HumanSize, Sha256, SpoolError, StagedFile, StoreError,
    Transfers,
};

/// Proof that this transfer, and no other, holds a grant's ticket.
///
/// It is a lease: a process that is killed stops renewing it, and the ticket works again.
pub(crate) struct Claim<'a> {
    transfers: &'a Transfers,
    grant: Grant,
}

impl<'a> Claim<'a> {
    pub(crate) async fn take(
        transfers: &'a Transfers,
        id: &str,
        ticket: &str,
    ) -> Result<Self, Refusal> {
        let mut grant = Self::peek(transfers, id, ticket).await?;
        // A retry can arrive before the transfer that broke off has given the ticket back.
        for pause in [20, 80, 400] {
            if grant.is_claimed() {
                sleep(Duration::from_millis(pause)).await;
                grant = Self::peek(transfers, id, ticket).await?;
            }
        }
        if grant.is_claimed() {
            return Err(Refusal::NotFound);
        }
        grant.unsettled += 1;
        let mut claim = Self { transfers, grant };
        claim.renew().await?;
        Ok(claim)
    }

    /// The grant that a ticket opens, without claiming it.
    pub(crate) async fn peek(
        transfers: &Transfers,
        id: &str,
        ticket: &str,
    ) -> Result<Grant, Refusal> {
        let id = Handle::parse(id).map_err(|_| Refusal::NotFound)?;
        let grant = transfers.store.grant(&id).await?;
        grant.filter(|grant| grant.takes_ticket(&Sha256::of(ticket))).ok_or(Refusal::NotFound)
    }

    /// Takes one file and spends the ticket. With `more`, returns the next one.
    pub(crate) async fn receive(
        mut self,
        name: &str,
        declared_type: Option<&str>,
        declared_size: Option<u64>,
        body: impl Stream<Item = io::Result<Bytes>> + Unpin,
        more: bool,
    ) -> Result<(FileInfo, Option<String>), Refusal> {
        let (transfers, grant) = (self.transfers, self.grant.clone());
        let ended = Notify::new();
        let staging = async {
            let staged = stage(transfers, &grant, name, declared_type, declared_size, body).await;
            ended.notify_one();
            staged
        };
        // Neither is cut short or held up by the other. If the lease is lost, the commit finds out.
        let renewing = async {
            while timeout(RENEW_EVERY, ended.notified()).await.is_err() {
                self.renew().await.ok();
            }
        };
        let (staged, ()) = tokio::join!(staging, renewing);
        match staged {
            Ok(file) => self.commit(file, more).await,
            Err(refusal) => Err(self.release(refusal).await),
        }
    }

    /// Completes an open upload.
    pub(crate) async fn complete(mut self) -> Result<Grant, Refusal> {
        if self.grant.files.is_empty() {
            return Err(self.release(Refusal::NoFiles).await);
        }
        self.spend(None).await?;
        Ok(self.grant)
    }

    async fn commit(
        mut self,
        file: StagedFile,
        more: bool,
    ) -> Result<(FileInfo, Option<String>), Refusal> {
        let next_ticket = more.then(secret::generate);
        self.grant.files.push(file.clone());
        self.grant.expires = Utc::now() + Grant::KEPT_FOR;
        let spent = self.spend(next_ticket.as_deref()).await;
        // After a store's error the record may name the file after all, so it stays.
        if matches!(spent, Err(Refusal::NotFound)) {
            self.transfers.discard(&self.grant, &file).await;
        }
        spent.map(|()| (file.info, next_ticket))
    }

    async fn spend(&mut self, next_ticket: Option<&str>) -> Result<(), Refusal> {
        self.grant.ticket = next_ticket.map(Sha256::of);
        self.grant.claimed_until = None;
        self.grant.failure = None;
        self.grant.unsettled -= 1;
        self.save().await
    }

    async fn release(mut self, refusal: Refusal) -> Refusal {
        self.grant.claimed_until = None;
        self.grant.failure = Some(refusal.to_string());
        self.grant.unsettled -= u32::from(!matches!(refusal, Refusal::Hook(_)));
        if let Err(error) = self.save().await {
            tracing::warn!(%error, "a ticket stays claimed until its lease ends");
        }
        refusal
    }

    async fn renew(&mut self) -> Result<(), Refusal> {
        self.grant.claimed_until = Some(Utc::now() + LEASE);
        self.save().await
    }

    async fn save(&mut self) -> Result<(), Refusal> {
        self.transfers.save(&mut self.grant).await?.then_some(()).ok_or(Refusal::NotFound)
    }
}

/// Why a request on a link is refused. No message holds a file name, which a stranger may choose.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("this link is wrong, used up or expired; ask for a new one")]
    NotFound,
    #[error("the file is larger than the {} that this upload has room for", HumanSize(*.0))]
    TooLarge(u64),
    #[error("this upload has all the files that it can take ({0}); complete it")]
    TooManyFiles(usize),
    #[error("send the file itself as the body (curl -T FILE), not a multipart form")]
    Multipart,
    #[error("this upload takes only {}, and the file is something else", .0.join(", "))]
    WrongType(Vec<String>),
    #[error("the file is empty")]
    Empty,
    #[error("no file has been uploaded yet")]
    NoFiles,
    #[error("the transfer stalled and was given up; send the file again")]
    Stalled,
    #[error("the transfer broke off; send the file again")]
    BrokenOff,
    #[error(transparent)]
    Hook(#[from] HookError),
    #[error("the server cannot reach its records; try again in a minute")]
    Store(#[from] StoreError),
}

async fn stage(
    transfers: &Transfers,
    grant: &Grant,
    name: &str,
    declared_type: Option<&str>,
    declared_size: Option<u64>,
    mut body: impl Stream<Item = io::Result<Bytes>> + Unpin,
) -> Result<StagedFile, Refusal> {
    let declared_type = declared_type.map(str::to_ascii_lowercase);
    let room = grant.bytes_left();
    if declared_type.as_ref().is_some_and(|declared| declared.starts_with("multipart/")) {
        return Err(Refusal::Multipart);
    } else if declared_size.is_some_and(|size| size > room) {
        return Err(Refusal::TooLarge(room));
    } else if grant.files.len() >= grant.terms.max_files {
        return Err(Refusal::TooManyFiles(grant.terms.max_files));
    }

    let refusal = |error| match error {
        SpoolError::TooLarge { max_bytes } => Refusal::TooLarge(max_bytes),
        SpoolError::Io(error) => Refusal::Hook(error.into()),
    };
    let mut spool = transfers.staging.spool(room).map_err(refusal)?;
    while let Some(chunk) = timeout(transfers.stall_limit, body.try_next())
        .await
        .map_err(|_| Refusal::Stalled)?
        .map_err(|_| Refusal::BrokenOff)?
    {
        if Utc::now() > grant.ticket_expires + GRACE {
            return Err(Refusal::Stalled);
        }
        spool.write(&chunk).await.map_err(refusal)?;
    }
    if spool.size() == 0 {
        return Err(Refusal::Empty);
    }

    // curl calls whatever it is given with --data-binary a form.
    let declared_type = declared_type.filter(|declared| !declared.contains("form-urlencoded"));
    let file = spool.finish(name, declared_type.as_deref()).await.map_err(refusal)?;
    if !file.is_accepted_by(&grant.terms.accept) {
        return Err(Refusal::WrongType(grant.terms.accept.clone()));
    }
    let location = transfers.staging.stage(grant, &file).await?;
    Ok(StagedFile { info: file.info().clone(), location })
}

const LEASE: TimeDelta = TimeDelta::seconds(30);
const RENEW_EVERY: Duration = Duration::from_secs(10);
/// How long a transfer that began in time may run past the ticket's expiry.
const GRACE: TimeDelta = TimeDelta::minutes(10);
