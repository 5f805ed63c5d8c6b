//! Where grants and download links are kept.

use std::collections::BTreeMap;
use std::error::Error;

use async_trait::async_trait;
use chrono::Utc;
use tokio::sync::Mutex;

use crate::{DownloadRecord, Grant, Handle, Sha256};

/// Keeps records and knows none of their rules. Each method is one or two SQL statements.
///
/// Every rule that must hold across processes rests on [`GrantStore::replace`] being atomic.
#[async_trait]
pub trait GrantStore: Send + Sync {
    /// Adds a new grant.
    async fn insert(&self, grant: &Grant) -> Result<(), StoreError>;

    /// The grant with this id, expired or not.
    async fn grant(&self, id: &Handle) -> Result<Option<Grant>, StoreError>;

    /// The grant whose [ticket](Grant::ticket_digest) or status secret has this digest, expired
    /// or not.
    async fn grant_by_secret(&self, digest: &Sha256) -> Result<Option<Grant>, StoreError>;

    /// Stores `grant` only if the stored version is one less than its own, and says whether it did.
    async fn replace(&self, grant: &Grant) -> Result<bool, StoreError>;

    /// The grants of one owner whose [`Grant::expires`] has passed.
    async fn expired(&self, owner: &str) -> Result<Vec<Grant>, StoreError>;

    /// Forgets a grant.
    async fn remove(&self, id: &Handle) -> Result<(), StoreError>;

    /// Adds a download link, and forgets those that have expired.
    async fn insert_download(&self, record: &DownloadRecord) -> Result<(), StoreError>;

    /// The download link whose secret has this digest, expired or not.
    async fn download(&self, digest: &Sha256) -> Result<Option<DownloadRecord>, StoreError>;
}

/// A [`GrantStore`] failed.
#[derive(Debug, thiserror::Error)]
#[error("the record of links cannot be reached: {0}")]
pub struct StoreError(Box<dyn Error + Send + Sync>);

impl StoreError {
    /// Wraps the store's own error.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}

/// A store for a single process, which ends with it.
#[derive(Debug, Default)]
pub struct MemoryStore {
    grants: Mutex<BTreeMap<Handle, Grant>>,
    downloads: Mutex<BTreeMap<Sha256, DownloadRecord>>,
}

#[async_trait]
impl GrantStore for MemoryStore {
    async fn insert(&self, grant: &Grant) -> Result<(), StoreError> {
        self.grants.lock().await.insert(grant.id.clone(), grant.clone());
        Ok(())
    }

    async fn grant(&self, id: &Handle) -> Result<Option<Grant>, StoreError> {
        Ok(self.grants.lock().await.get(id).cloned())
    }

    async fn grant_by_secret(&self, digest: &Sha256) -> Result<Option<Grant>, StoreError> {
        let has_it = |grant: &&Grant| {
            grant.ticket_digest() == Some(*digest) || grant.status_secret == *digest
        };
        Ok(self.grants.lock().await.values().find(has_it).cloned())
    }

    async fn replace(&self, grant: &Grant) -> Result<bool, StoreError> {
        let mut grants = self.grants.lock().await;
        let stored = grants.get_mut(&grant.id).filter(|stored| stored.version + 1 == grant.version);
        Ok(stored.map(|stored| stored.clone_from(grant)).is_some())
    }

    async fn expired(&self, owner: &str) -> Result<Vec<Grant>, StoreError> {
        let now = Utc::now();
        let is_due = |grant: &&Grant| grant.terms.owner == owner && grant.expires <= now;
        Ok(self.grants.lock().await.values().filter(is_due).cloned().collect())
    }

    async fn remove(&self, id: &Handle) -> Result<(), StoreError> {
        self.grants.lock().await.remove(id);
        Ok(())
    }

    async fn insert_download(&self, record: &DownloadRecord) -> Result<(), StoreError> {
        let now = Utc::now();
        let mut downloads = self.downloads.lock().await;
        downloads.retain(|_, download| now < download.expires);
        downloads.insert(record.secret, record.clone());
        Ok(())
    }

    async fn download(&self, digest: &Sha256) -> Result<Option<DownloadRecord>, StoreError> {
        Ok(self.downloads.lock().await.get(digest).cloned())
    }
}
