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
    DownloadLink, DownloadRecord, Downloads, Grant, GrantStore, Handle, HookError, Sha256,
    StagedFile, Staging, StoreError, Terms, UploadLink, UploadStatus, VerifiedFile, harmless_name,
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
        let grant = Grant::new(terms, &ticket, &status_secret, port);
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
        let Grant { id, terms, .. } = self.create_upload(terms).await?.grant;
        let (grant, ()) = self.change(&terms.owner, &id, |grant| grant.unsettled = 1).await?;
        for file in files {
            let staged = match self.staging.stage(&grant, file).await {
                Ok(location) => StagedFile { info: file.info().clone(), location },
                Err(error) => {
                    self.revoke(&terms.owner, &id).await?;
                    return Err(TransferError::NotStaged(error));
                }
            };
            // Recorded one by one, so that a sweep finds them if this process ends.
            let recorded = self.update(&id, |grant| grant.files.push(staged.clone())).await?;
            if recorded.is_none() {
                self.discard(&grant, &staged).await;
                return Err(TransferError::Unknown);
            }
        }
        let complete = |grant: &mut Grant| {
            grant.unsettled = 0;
            if grant.is_open() {
                grant.complete();
            }
        };
        let (grant, ()) = self.change(&terms.owner, &id, complete).await?;
        Ok(self.status(grant).await)
    }

    /// Makes a link, good for 15 minutes, to the file that [`Downloads`] finds at `location`.
    pub async fn create_download(
        &self,
        owner: &str,
        location: &str,
        name: &str,
    ) -> Result<DownloadLink, TransferError> {
        self.create_download_under(None, owner, location, name).await
    }

    /// The same, recording the [consent](DownloadRecord::consent) under which it is made.
    pub async fn create_download_under(
        &self,
        consent: Option<&str>,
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
            consent: consent.map(str::to_owned),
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

    /// The files of a complete upload that was granted to `owner` for `scope`. It stays usable, by
    /// other calls too: [`Transfers::claim`] keeps those out.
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
        self.open_files(&self.require_usable(grant).await?).await
    }

    /// `grant`, if it is complete and neither used nor claimed. Its list of files is then final.
    pub async fn require_usable(&self, grant: Grant) -> Result<Grant, TransferError> {
        if !grant.is_usable() {
            return Err(TransferError::NotUsable(Box::new(self.status(grant).await)));
        }
        Ok(grant)
    }

    /// Whether `text` holds a ticket, status secret or download secret that still works.
    pub async fn holds_live_credential(&self, text: &str) -> Result<bool, TransferError> {
        for digest in secret::candidates(text) {
            let grant = self.store.grant_by_secret(&digest).await?;
            if grant.is_some_and(|grant| grant.shows_files(&digest) || grant.shows_status(&digest))
            {
                return Ok(true);
            }
        }
        Ok(!self.live_downloads_in(text).await?.is_empty())
    }

    /// The download links in `text` that still work.
    pub async fn live_downloads_in(
        &self,
        text: &str,
    ) -> Result<Vec<DownloadRecord>, TransferError> {
        let mut links = Vec::new();
        for digest in secret::candidates(text) {
            links.extend(self.live_download(&digest).await?);
        }
        Ok(links)
    }

    pub(crate) async fn live_download(
        &self,
        digest: &Sha256,
    ) -> Result<Option<DownloadRecord>, StoreError> {
        Ok(self.store.download(digest).await?.filter(|record| Utc::now() < record.expires))
    }

    /// Applies `change` to the stored grant, again if another request changed that first, and gives
    /// the grant as it then is. `None` if there is no such grant.
    pub(crate) async fn update<T>(
        &self,
        id: &Handle,
        mut change: impl FnMut(&mut Grant) -> T,
    ) -> Result<Option<(Grant, T)>, StoreError> {
        while let Some(stored) = self.store.grant(id).await? {
            let mut grant = stored.clone();
            let outcome = change(&mut grant);
            if grant == stored {
                return Ok(Some((grant, outcome)));
            }
            grant.version += 1;
            if self.store.replace(&grant).await? {
                return Ok(Some((grant, outcome)));
            }
        }
        Ok(None)
    }

    /// [`Self::update`], for one of `owner`'s grants.
    pub(super) async fn change<T>(
        &self,
        owner: &str,
        id: &Handle,
        mut change: impl FnMut(&mut Grant) -> T,
    ) -> Result<(Grant, T), TransferError> {
        match self.update(id, |grant| (grant.terms.owner == owner).then(|| change(grant))).await? {
            Some((grant, Some(outcome))) => Ok((grant, outcome)),
            _ => Err(TransferError::Unknown),
        }
    }

    pub(super) async fn open_files(
        &self,
        grant: &Grant,
    ) -> Result<Vec<VerifiedFile>, TransferError> {
        let open = async |file| StagedFile::restore(file, self.staging.open(grant, file).await?);
        Ok(try_join_all(grant.files.iter().map(open)).await?)
    }

    pub(super) async fn status(&self, grant: Grant) -> UploadStatus {
        let is_open = grant.is_open();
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
    /// The upload is not complete, has expired, is claimed or has been used.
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

pub(super) const POLL_EVERY: Duration = Duration::from_millis(100);
