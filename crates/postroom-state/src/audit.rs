//! The record of what a hosted service did for each user, in the table `deeds`.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::{Error, State, from_now, now};

/// A send, deletion or download.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEntry {
    /// When it began.
    pub at: DateTime<Utc>,
    /// The app that asked for it.
    pub app: String,
    /// The tool.
    pub action: String,
    /// What came of it.
    pub outcome: String,
}

impl State {
    /// Records an entry for 90 days.
    pub async fn add_audit_entry(&self, id: &str, entry: &AuditEntry) -> Result<(), Error> {
        sqlx::query("INSERT INTO deeds VALUES ($1, $2, $3, $4, $5)")
            .bind(self.owner())
            .bind(id)
            .bind(serde_json::to_string(entry)?)
            .bind(entry.at.timestamp_millis())
            .bind(from_now(ENTRIES_KEPT_FOR))
            .execute(self.pool().await?)
            .await?;
        Ok(())
    }

    /// Replaces the entry `id`, unless it has been removed meanwhile.
    pub async fn update_audit_entry(&self, id: &str, entry: &AuditEntry) -> Result<(), Error> {
        let update = sqlx::query("UPDATE deeds SET detail = $3 WHERE owner = $1 AND id = $2");
        let update = update.bind(self.owner()).bind(id).bind(serde_json::to_string(entry)?);
        update.execute(self.pool().await?).await?;
        Ok(())
    }

    /// Removes the entry `id`, which turned out not to begin.
    pub async fn remove_audit_entry(&self, id: &str) -> Result<(), Error> {
        let delete = sqlx::query("DELETE FROM deeds WHERE owner = $1 AND id = $2");
        delete.bind(self.owner()).bind(id).execute(self.pool().await?).await?;
        Ok(())
    }

    /// Up to `limit` of the entries of `owners` together, newest first, after skipping `skip`.
    pub async fn audit_entries(
        &self,
        owners: &[&str],
        skip: u32,
        limit: u32,
    ) -> Result<Vec<AuditEntry>, Error> {
        // NULL matches no row, and keeps the list from being empty.
        let places: Vec<_> = (4..4 + owners.len()).map(|number| format!(", ${number}")).collect();
        let select = format!(
            "SELECT detail FROM deeds WHERE expires > $1 AND owner IN (NULL{})
             ORDER BY created DESC, id LIMIT $2 OFFSET $3",
            places.concat()
        );
        let select = sqlx::query_scalar(AssertSqlSafe(select));
        let mut select = select.bind(now()).bind(i64::from(limit)).bind(i64::from(skip));
        for owner in owners {
            select = select.bind(*owner);
        }
        let details: Vec<String> = select.fetch_all(self.pool().await?).await?;
        details.iter().map(|detail| Ok(serde_json::from_str(detail)?)).collect()
    }

    /// Removes this user's record, and nothing else of theirs.
    pub async fn clear_audit_entries(&self) -> Result<(), Error> {
        let delete = sqlx::query("DELETE FROM deeds WHERE owner = $1").bind(self.owner());
        delete.execute(self.pool().await?).await?;
        Ok(())
    }
}

const ENTRIES_KEPT_FOR: Duration = Duration::from_secs(90 * 24 * 60 * 60);
