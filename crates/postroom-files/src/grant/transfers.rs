//! Making links, following them up, and using what arrived.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep};
use url::Url;

use super::secret;
use crate::http::{Base, encode, is_listening};
use crate::{
    DownloadLink, DownloadRecord, Downloads, Grant, GrantStore, Handle, HandleKind, HookError,
    Progress, Sha256, StagedFile, Staging, StoreError, Terms, UploadLink, UploadStatus,
    VerifiedFile, harmless_name,
};

/// Upload grants and download links. Cheap to clone.
///
/// By default links name a listener on 127.0.0.1, which starts with the first link and stops with
/// the last clone. A web service [gives its address](Transfers::with_public_url) and serves the
/// [router](Transfers::router) itself.
#[derive(Clone)]
pub struct Transfers {
    pub(crate) store: Arc<dyn GrantStore>,
    pub(crate) staging: Arc<dyn Staging>,
    pub(crate) downloads: Option<Arc<dyn Downloads>>,
    pub(crate) stall_limit: Duration,
    pub(crate) base: Base,
}

impl Transfers {
    /// Keeps grants in `store` and uploaded files in `staging`.
    pub fn new(store: Arc<dyn GrantStore>, staging: Arc<dyn Staging>) -> Self {
        let stall_limit = Duration::from_secs(30);
        Self { store, staging, downloads: None, stall_limit, base: Base::default() }
    }

    /// Serves download links from `downloads`.
    #[must_use]
    pub fn with_downloads(mut self, downloads: Arc<dyn Downloads>) -> Self {
        self.downloads = Some(downloads);
        self
    }

    /// Makes links under `url`, where the application serves [`Transfers::router`].
    #[must_use]
    pub fn with_public_url(mut self, url: &Url) -> Self {
        self.base = Base::Public(url.as_str().trim_end_matches('/').into());
        self
    }

    /// Gives up an upload that sends nothing for this long. Default: 30 seconds.
    #[must_use]
    pub fn with_stall_limit(mut self, limit: Duration) -> Self {
        self.stall_limit = limit;
        self
    }

    /// Makes a grant. The link's `Display` is the text for the model.
    pub async fn create_upload(&self, mut terms: Terms) -> Result<UploadLink, TransferError> {
        if !(1..=Terms::MAX_MINUTES).contains(&terms.minutes) {
            return Err(TransferError::Minutes(terms.minutes));
        }
        terms.max_files = terms.max_files.clamp(1, Terms::MAX_FILES);
        let (base, port) = self.base.address(self).await?;
        let (ticket, status_secret) = (secret::generate(), secret::generate());
        let ticket_expires = Utc::now() + TimeDelta::minutes(terms.minutes.into());
        let grant = Grant {
            id: Handle::random(HandleKind::Upload),
            version: 0,
            terms,
            ticket: Some(Sha256::of(&ticket)),
            status_secret: Sha256::of(&status_secret),
            ticket_expires,
            expires: ticket_expires + Grant::KEPT_FOR,
            files: Vec::new(),
            claimed_until: None,
            unsettled: 0,
            failure: None,
            used: None,
            port,
        };
        self.store.insert(&grant).await?;
        Ok(UploadLink::new(grant, &base, ticket, &status_secret))
    }

    /// Makes a complete upload of files that the application has got by itself, and has checked
    /// against `terms`. If one cannot be staged, none is kept.
    pub async fn deposit(
        &self,
        terms: Terms,
        files: &[VerifiedFile],
    ) -> Result<UploadStatus, TransferError> {
        let mut grant = self.create_upload(terms).await?.grant;
        grant.unsettled = 1;
        self.save(&mut grant).await?;
        for file in files {
            match self.staging.stage(&grant, file).await {
                Ok(location) => {
                    grant.files.push(StagedFile { info: file.info().clone(), location })
                }
                Err(error) => {
                    self.discard_all(&mut grant).await;
                    return Err(TransferError::NotStaged(error));
                }
            }
            // Recorded one by one, so that a sweep finds them if this process ends.
            self.save(&mut grant).await?;
        }
        (grant.ticket, grant.expires, grant.unsettled) = (None, Utc::now() + Grant::KEPT_FOR, 0);
        self.save(&mut grant).await?;
        Ok(self.status(grant).await)
    }

    /// Makes a link, good for 15 minutes, to the file that [`Downloads`] finds at `location`.
    pub async fn create_download(
        &self,
        owner: &str,
        location: &str,
        name: &str,
    ) -> Result<DownloadLink, TransferError> {
        let (base, port) = self.base.address(self).await?;
        let secret = secret::generate();
        let record = DownloadRecord {
            secret: Sha256::of(&secret),
            owner: owner.to_owned(),
            location: location.to_owned(),
            expires: Utc::now() + TimeDelta::minutes(15),
        };
        self.store.insert_download(&record).await?;
        let url = format!("{base}/d/{secret}/{}", encode(&harmless_name(name)));
        Ok(DownloadLink { url, expires: record.expires, is_local: port.is_some() })
    }

    /// One of `owner`'s grants. Another's looks like one that never was.
    pub async fn grant(&self, owner: &str, id: &Handle) -> Result<Grant, TransferError> {
        let grant = self.store.grant(id).await?;
        grant.filter(|grant| grant.terms.owner == owner).ok_or(TransferError::Unknown)
    }

    /// How an upload stands, after waiting up to `wait` for it to [settle](UploadStatus::is_settled).
    pub async fn check(
        &self,
        owner: &str,
        id: &Handle,
        wait: Duration,
    ) -> Result<UploadStatus, TransferError> {
        let started = Instant::now();
        loop {
            let status = self.status(self.grant(owner, id).await?).await;
            if status.is_settled() || started.elapsed() >= wait {
                return Ok(status);
            }
            // Another process may be taking the upload, so only the store can tell.
            sleep(POLL_EVERY).await;
        }
    }

    /// The files of a complete upload that was granted to `owner` for `scope`. It stays usable.
    pub async fn files(
        &self,
        owner: &str,
        scope: &str,
        id: &Handle,
    ) -> Result<Vec<VerifiedFile>, TransferError> {
        let grant = self.grant(owner, id).await?;
        if grant.terms.scope != scope {
            return Err(TransferError::OtherScope);
        }
        if grant.progress() != Progress::Complete || grant.used.is_some() {
            return Err(TransferError::NotUsable(Box::new(self.status(grant).await)));
        }
        let open = async |file| StagedFile::restore(file, self.staging.open(&grant, file).await?);
        Ok(try_join_all(grant.files.iter().map(open)).await?)
    }

    /// Ends a complete upload whose files have been used, and discards them. Whoever names it again
    /// is told `whereabouts`, a sentence such as "Its files are in the sent message msg_1".
    pub async fn mark_used(
        &self,
        owner: &str,
        id: &Handle,
        whereabouts: &str,
    ) -> Result<(), TransferError> {
        let mut grant = self.grant(owner, id).await?;
        grant.used = Some(whereabouts.to_owned());
        if grant.ticket.is_none() && self.save(&mut grant).await? {
            self.discard_all(&mut grant).await;
            self.save(&mut grant).await?;
        }
        Ok(())
    }

    /// Discards `owner`'s expired uploads whose scope starts with `scope_prefix`.
    ///
    /// The prefix keeps programs that share a store, and stage in different places, apart.
    pub async fn sweep(&self, owner: &str, scope_prefix: &str) -> Result<(), TransferError> {
        for mut grant in self.store.expired(owner).await? {
            if grant.terms.scope.starts_with(scope_prefix) && !grant.is_claimed() {
                self.discard_all(&mut grant).await;
                if grant.files.is_empty() && grant.unsettled == 0 {
                    self.store.remove(&grant.id).await?;
                }
            }
        }
        Ok(())
    }

    /// Whether `text` holds a ticket, status secret or download secret that still works.
    pub async fn holds_live_credential(&self, text: &str) -> Result<bool, TransferError> {
        for digest in secret::candidates(text) {
            let grant = self.store.grant_by_secret(&digest).await?;
            if grant.is_some_and(|grant| grant.takes_ticket(&digest) || grant.shows_status(&digest))
                || self.live_download(&digest).await?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) async fn live_download(
        &self,
        digest: &Sha256,
    ) -> Result<Option<DownloadRecord>, StoreError> {
        Ok(self.store.download(digest).await?.filter(|record| Utc::now() < record.expires))
    }

    /// Stores a change, unless someone else has changed the grant since it was read.
    pub(crate) async fn save(&self, grant: &mut Grant) -> Result<bool, StoreError> {
        let next = Grant { version: grant.version + 1, ..grant.clone() };
        let saved = self.store.replace(&next).await?;
        if saved {
            *grant = next;
        }
        Ok(saved)
    }

    /// Says whether the file has gone.
    pub(crate) async fn discard(&self, grant: &Grant, file: &StagedFile) -> bool {
        let discarded = self.staging.discard(grant, file).await;
        // The error is left out, since it can quote a mail server on a person's mailbox.
        discarded.inspect_err(|_| tracing::warn!(upload = %grant.id, "a staged file stays")).is_ok()
    }

    /// Leaves in `grant` only what could not be discarded.
    async fn discard_all(&self, grant: &mut Grant) {
        let mut left = Vec::new();
        for file in &grant.files {
            if !self.discard(grant, file).await {
                left.push(file.clone());
            }
        }
        grant.files = left;
        if grant.unsettled > 0 && self.staging.discard_strays(grant).await.is_ok() {
            grant.unsettled = 0;
        }
    }

    async fn status(&self, grant: Grant) -> UploadStatus {
        let is_open = matches!(grant.progress(), Progress::Waiting | Progress::Arriving);
        let listener_gone = match grant.port {
            Some(port) if is_open && self.base.port() != Some(port) => !is_listening(port).await,
            _ => false,
        };
        UploadStatus { grant, listener_gone }
    }
}

/// Why a link could not be made, or an upload could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// The lifetime asked for is out of range.
    #[error("minutes must be from 1 to {max}, not {0}", max = Terms::MAX_MINUTES)]
    Minutes(u32),
    /// No such upload belongs to this owner.
    #[error("this upload is unknown or has expired; make a new upload link")]
    Unknown,
    /// The upload was granted for something else.
    #[error("this upload was granted for something else; make a new upload link for this use")]
    OtherScope,
    /// The upload is not complete, has expired or has been used.
    #[error("{0}")]
    NotUsable(Box<UploadStatus>),
    /// Staging did not give a file back.
    #[error("an uploaded file cannot be read back: {0}")]
    Staging(#[from] HookError),
    /// Staging did not take a file.
    #[error("a file could not be kept: {0}")]
    NotStaged(HookError),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The loopback listener could not start.
    #[error("links need a listener on 127.0.0.1, which could not start: {0}")]
    Listener(#[from] io::Error),
}

const POLL_EVERY: Duration = Duration::from_millis(100);
