//! What a hosted service holds about a user: their login, and the record of what was done.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Error, State, from_now, now};

/// A send, deletion or download.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deed {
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
    /// Keeps this user's mail login, which the caller has encrypted.
    pub async fn put_login(&self, sealed: &str) -> Result<(), Error> {
        let upsert = sqlx::query(
            "INSERT INTO guests VALUES ($1, $2) ON CONFLICT (owner) DO UPDATE SET sealed = $2",
        );
        upsert.bind(self.owner()).bind(sealed).execute(self.pool().await?).await?;
        Ok(())
    }

    /// What [`Self::put_login`] kept.
    pub async fn login(&self) -> Result<Option<String>, Error> {
        let select = sqlx::query_scalar("SELECT sealed FROM guests WHERE owner = $1");
        Ok(select.bind(self.owner()).fetch_optional(self.pool().await?).await?)
    }

    /// Records a deed for 90 days, in place of an earlier one with the same `id`.
    pub async fn record_deed(&self, id: &str, deed: &Deed) -> Result<(), Error> {
        sqlx::query("INSERT INTO deeds VALUES ($1, $2, $3, $4, $5) ON CONFLICT (owner, id) DO UPDATE SET detail = $3")
            .bind(self.owner())
            .bind(id)
            .bind(serde_json::to_string(deed)?)
            .bind(deed.at.timestamp_millis())
            .bind(from_now(DEEDS_KEPT_FOR))
            .execute(self.pool().await?)
            .await?;
        Ok(())
    }

    /// Up to `limit` of this user's deeds, newest first, after skipping `skip`.
    pub async fn deeds(&self, skip: u32, limit: u32) -> Result<Vec<Deed>, Error> {
        let details: Vec<String> = sqlx::query_scalar(
            "SELECT detail FROM deeds WHERE owner = $1 AND expires > $2 ORDER BY created DESC, id LIMIT $3 OFFSET $4",
        )
        .bind(self.owner())
        .bind(now())
        .bind(i64::from(limit))
        .bind(i64::from(skip))
        .fetch_all(self.pool().await?)
        .await?;
        details.iter().map(|detail| Ok(serde_json::from_str(detail)?)).collect()
    }

    /// Removes every row of this user's.
    pub async fn erase(&self) -> Result<(), Error> {
        let mut transaction = self.pool().await?.begin().await?;
        for table in OWNED_TABLES {
            let delete = sqlx::AssertSqlSafe(format!("DELETE FROM {table} WHERE owner = $1"));
            sqlx::query(delete).bind(self.owner()).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}

const DEEDS_KEPT_FOR: Duration = Duration::from_secs(90 * 24 * 60 * 60);
const OWNED_TABLES: &[&str] = &[
    "folders",
    "file_refs",
    "sends",
    "memos",
    "grants",
    "downloads",
    "guests",
    "consents",
    "credentials",
    "deeds",
];

#[cfg(test)]
mod tests {
    #[test]
    fn erasing_reaches_every_table_that_has_an_owner() {
        let tables =
            crate::database::MIGRATIONS.iter().flat_map(|text| text.split("CREATE TABLE ").skip(1));
        let owned = tables
            .filter(|table| table.contains("owner TEXT"))
            .filter_map(|table| table.split(' ').next());
        assert_eq!(owned.collect::<Vec<_>>(), super::OWNED_TABLES);
    }
}
