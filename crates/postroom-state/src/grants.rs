//! Upload grants and download links.

use std::sync::Arc;

use postroom_files::{DownloadRecord, Grant, GrantStore, Handle, Sha256, StoreError, async_trait};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, Row, query};

use crate::{State, now};

impl State {
    /// The grants of all users. A request on a link carries a secret and no user, so
    /// [`postroom_files::Transfers`] is what keeps owners apart here.
    pub fn grant_store(&self) -> Arc<dyn GrantStore> {
        Arc::new(Grants(self.clone()))
    }

    /// This user's upload grants, expired or not.
    pub async fn grants(&self) -> Result<Vec<Grant>, StoreError> {
        let select = query("SELECT record FROM grants WHERE owner = $1");
        Grants(self.clone()).records(select.bind(self.owner())).await
    }

    /// Ends those of this user's download links that `is_meant` picks.
    pub async fn end_downloads(
        &self,
        is_meant: impl Fn(&DownloadRecord) -> bool,
    ) -> Result<(), StoreError> {
        let grants = Grants(self.clone());
        let select = query("SELECT record FROM downloads WHERE owner = $1");
        for link in grants.records(select.bind(self.owner())).await? {
            if is_meant(&link) {
                let delete = query("DELETE FROM downloads WHERE secret = $1");
                grants.change(delete.bind(link.secret.to_string())).await?;
            }
        }
        Ok(())
    }
}

struct Grants(State);

impl Grants {
    /// Says whether the statement changed a row.
    async fn change(&self, statement: Statement<'_>) -> Result<bool, StoreError> {
        let pool = self.0.pool().await.map_err(StoreError::new)?;
        Ok(statement.execute(pool).await.map_err(StoreError::new)?.rows_affected() > 0)
    }

    async fn records<T: DeserializeOwned>(
        &self,
        statement: Statement<'_>,
    ) -> Result<Vec<T>, StoreError> {
        let pool = self.0.pool().await.map_err(StoreError::new)?;
        statement.fetch_all(pool).await.map_err(StoreError::new)?.iter().map(from_row).collect()
    }
}

#[async_trait]
impl GrantStore for Grants {
    async fn insert(&self, grant: &Grant) -> Result<(), StoreError> {
        let insert = query(
            "INSERT INTO grants (id, version, ticket, record, expires, owner, status_secret)
             VALUES ($1, $2, $3, $4, $5, $6, $7)",
        );
        let insert = bind_changing(insert, grant)?
            .bind(&grant.terms.owner)
            .bind(grant.status_secret.to_string());
        self.change(insert).await.map(drop)
    }

    async fn grant(&self, id: &Handle) -> Result<Option<Grant>, StoreError> {
        let select = query("SELECT record FROM grants WHERE id = $1");
        Ok(self.records(select.bind(id.as_str())).await?.pop())
    }

    async fn grant_by_secret(&self, digest: &Sha256) -> Result<Option<Grant>, StoreError> {
        let select = query("SELECT record FROM grants WHERE ticket = $1 OR status_secret = $1");
        Ok(self.records(select.bind(digest.to_string())).await?.pop())
    }

    async fn replace(&self, grant: &Grant) -> Result<bool, StoreError> {
        let update = query(
            "UPDATE grants SET version = $2, ticket = $3, record = $4, expires = $5
             WHERE id = $1 AND version + 1 = $2",
        );
        self.change(bind_changing(update, grant)?).await
    }

    async fn expired(&self, owner: &str) -> Result<Vec<Grant>, StoreError> {
        let select = query("SELECT record FROM grants WHERE owner = $1 AND expires <= $2");
        self.records(select.bind(owner).bind(now())).await
    }

    async fn remove(&self, id: &Handle) -> Result<(), StoreError> {
        self.change(query("DELETE FROM grants WHERE id = $1").bind(id.as_str())).await.map(drop)
    }

    async fn insert_download(&self, record: &DownloadRecord) -> Result<(), StoreError> {
        self.change(query("DELETE FROM downloads WHERE expires <= $1").bind(now())).await?;
        let insert =
            query("INSERT INTO downloads (secret, owner, record, expires) VALUES ($1, $2, $3, $4)")
                .bind(record.secret.to_string())
                .bind(&record.owner)
                .bind(to_json(record)?)
                .bind(record.expires.timestamp_millis());
        self.change(insert).await.map(drop)
    }

    async fn download(&self, digest: &Sha256) -> Result<Option<DownloadRecord>, StoreError> {
        let select = query("SELECT record FROM downloads WHERE secret = $1");
        Ok(self.records(select.bind(digest.to_string())).await?.pop())
    }
}

type Statement<'a> = Query<'a, Any, AnyArguments>;

/// Binds `$1` to `$5`: the id, and all that changes in a grant's life.
fn bind_changing<'a>(statement: Statement<'a>, grant: &Grant) -> Result<Statement<'a>, StoreError> {
    Ok(statement
        .bind(grant.id.to_string())
        .bind(i64::from(grant.version))
        .bind(grant.ticket_digest().map(String::from).unwrap_or_default())
        .bind(to_json(grant)?)
        .bind(grant.expires.timestamp_millis()))
}

fn to_json(record: &impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(record).map_err(StoreError::new)
}

fn from_row<T: DeserializeOwned>(row: &AnyRow) -> Result<T, StoreError> {
    let json: String = row.try_get(0).map_err(StoreError::new)?;
    serde_json::from_str(&json).map_err(StoreError::new)
}
