//! What the holder of a ticket can do: look, add, remove and confirm.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use chrono::Utc;
use futures_util::{Stream, TryStreamExt};
use ring::digest::{Context, SHA256};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::rules::{Arrived, Stored};
use super::transfers::POLL_EVERY;
use super::{Offer, Refusal, Removal};
use crate::{Grant, Handle, HookError, Sha256, SpoolError, Transfers, VerifiedFile, random_digits};

/// An upload's id with a ticket that may be its own. Each use checks that against the store.
pub(crate) struct Ticket {
    transfers: Transfers,
    id: Handle,
    digest: Sha256,
}

impl Ticket {
    pub(crate) fn new(transfers: Transfers, id: &str, ticket: &str) -> Result<Self, Refusal> {
        let id = Handle::parse(id).map_err(|_| Refusal::NotFound)?;
        Ok(Self { transfers, id, digest: Sha256::of(ticket) })
    }

    pub(crate) fn id(&self) -> &Handle {
        &self.id
    }

    /// The grant, in whatever state it is.
    pub(crate) async fn grant(&self) -> Result<Grant, Refusal> {
        self.update(|_| ()).await.map(|(grant, ())| grant)
    }

    /// Takes one file.
    pub(crate) async fn add(
        &self,
        offer: &Offer,
        mut body: impl Stream<Item = io::Result<Bytes>> + Unpin,
    ) -> Result<Stored, Refusal> {
        let (transfer, started) = (random_digits(), Instant::now());
        let grant = loop {
            match self.update(|grant| grant.begin(&transfer, offer)).await? {
                (grant, Ok(())) => break grant,
                (grant, Err(Refusal::NotFound)) => return self.repeat(&grant, offer, body).await,
                (_, Err(Refusal::Busy)) if started.elapsed() < self.transfers.stall_limit => {
                    sleep(POLL_EVERY).await;
                }
                (_, Err(refusal)) => return Err(refusal),
            }
        };

        let (ended, is_withdrawn) = (Notify::new(), AtomicBool::new(false));
        let receiving = async {
            let outcome = match self.receive(&grant, offer, &mut body, &is_withdrawn).await {
                Ok(file) => self.stage(&transfer, offer, &file).await,
                Err(refusal) => Err(refusal),
            };
            ended.notify_one();
            outcome
        };
        // Neither is cut short or held up by the other. After a store's error, the next try may work.
        let renewing = async {
            while timeout(RENEW_EVERY, ended.notified()).await.is_err() {
                let renewed = self.update(|grant| grant.renew(&transfer)).await;
                let has_ended = matches!(renewed, Ok((_, false)) | Err(Refusal::NotFound));
                is_withdrawn.store(has_ended, Ordering::Relaxed);
            }
        };
        let (outcome, ()) = tokio::join!(receiving, renewing);

        match self.update(|grant| grant.finish(&transfer, offer, outcome.clone())).await {
            Ok((grant, stored)) => {
                self.transfers.empty_discards(&grant).await;
                stored
            }
            Err(Refusal::NotFound) => {
                if let Some(file) = outcome.ok().as_ref().and_then(Arrived::staged) {
                    self.transfers.discard(&grant, &file).await;
                }
                Err(Refusal::NotFound)
            }
            // The record may name the file after all, so it stays.
            Err(refusal) => Err(refusal),
        }
    }

    pub(crate) async fn remove(&self, removal: &Removal) -> Result<(), Refusal> {
        let (grant, removed) = self.update(|grant| grant.remove(removal)).await?;
        removed?;
        self.transfers.empty_discards(&grant).await;
        Ok(())
    }

    pub(crate) async fn confirm(&self, shown: Option<Sha256>) -> Result<Grant, Refusal> {
        let (grant, confirmed) = self.update(|grant| grant.confirm(shown)).await?;
        confirmed.map(|()| grant)
    }

    async fn receive(
        &self,
        grant: &Grant,
        offer: &Offer,
        body: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
        is_withdrawn: &AtomicBool,
    ) -> Result<VerifiedFile, Refusal> {
        let room = grant.most_room_for(offer);
        let refusal = |error| match error {
            SpoolError::TooLarge { .. } => Refusal::TooLarge(room),
            SpoolError::Io(error) => Refusal::Hook(error.into()),
        };
        let mut spool = self.transfers.staging.spool(room.bytes).map_err(refusal)?;
        while let Some(chunk) = self.next_chunk(body).await? {
            if is_withdrawn.load(Ordering::Relaxed) {
                return Err(Refusal::Withdrawn);
            } else if Utc::now() > grant.cutoff() {
                return Err(Refusal::TooLate);
            }
            spool.write(&chunk).await.map_err(refusal)?;
        }
        if spool.size() == 0 {
            return Err(Refusal::Empty);
        }

        // curl calls whatever it is given with --data-binary a form.
        let declared = offer.declared_type.as_deref().filter(|it| !it.contains("form-urlencoded"));
        let file = spool.finish(&offer.name, declared).await.map_err(refusal)?;
        if !file.is_accepted_by(&grant.terms.accept) {
            return Err(Refusal::WrongType(grant.terms.accept.clone()));
        }
        if grant.terms.text_only && !file.is_text().await.map_err(HookError::from)? {
            return Err(Refusal::NotText);
        }
        Ok(file)
    }

    /// Spares staging a repeat, and a file that was withdrawn on its way.
    async fn stage(
        &self,
        transfer: &str,
        offer: &Offer,
        file: &VerifiedFile,
    ) -> Result<Arrived, Refusal> {
        let (grant, info) = (self.grant().await?, file.info().clone());
        if !grant.wants(transfer, offer, &info) {
            return Ok(Arrived { info, location: None });
        }
        Ok(Arrived { info, location: Some(self.transfers.staging.stage(&grant, file).await?) })
    }

    /// Answers a file for an upload that takes no more. Its bytes are hashed, and not kept.
    async fn repeat(
        &self,
        grant: &Grant,
        offer: &Offer,
        mut body: impl Stream<Item = io::Result<Bytes>> + Unpin,
    ) -> Result<Stored, Refusal> {
        let sizes = grant.answers_to(offer).map(|stored| stored.file.size);
        let most = sizes.filter(|size| offer.size.is_none_or(|stated| stated == *size)).max();
        let (mut left, mut hash) = (most.ok_or(Refusal::NotFound)?, Context::new(&SHA256));
        while let Some(chunk) = self.next_chunk(&mut body).await? {
            left = left.checked_sub(chunk.len() as u64).ok_or(Refusal::NotFound)?;
            hash.update(&chunk);
        }
        grant.repeat_of(offer, Sha256::from_ring(hash.finish())).ok_or(Refusal::NotFound)
    }

    async fn next_chunk(
        &self,
        body: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
    ) -> Result<Option<Bytes>, Refusal> {
        let chunk = timeout(self.transfers.stall_limit, body.try_next()).await;
        chunk.map_err(|_| Refusal::Stalled)?.map_err(|_| Refusal::BrokenOff)
    }

    /// The only way to the grant, so nothing is read or changed with a wrong ticket.
    async fn update<T>(
        &self,
        mut change: impl FnMut(&mut Grant) -> T,
    ) -> Result<(Grant, T), Refusal> {
        let if_ours =
            |grant: &mut Grant| (grant.ticket_digest() == Some(self.digest)).then(|| change(grant));
        match self.transfers.update(&self.id, if_ours).await? {
            Some((grant, Some(outcome))) => Ok((grant, outcome)),
            _ => Err(Refusal::NotFound),
        }
    }
}

const RENEW_EVERY: Duration = Duration::from_secs(10);
