//! Removing a user for good: from the tables, from the file, and against calls still in flight.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Executor};

use crate::{Error, Location, State, from_now};

impl State {
    /// Removes every row of this user's, and refuses new ones until [`Self::readmit`].
    pub async fn erase(&self) -> Result<(), Error> {
        let pool = self.pool().await?;
        // Committed by itself, so that the refusal is in force before any row is deleted.
        sqlx::query("INSERT INTO erased VALUES ($1, $2) ON CONFLICT DO NOTHING")
            .bind(self.owner())
            .bind(from_now(LONGEST_CALL))
            .execute(pool)
            .await?;
        self.remove_erased().await
    }

    /// Lets a user who was erased have rows again.
    pub async fn readmit(&self) -> Result<(), Error> {
        let delete = sqlx::query("DELETE FROM erased WHERE id = $1").bind(self.owner());
        delete.execute(self.pool().await?).await?;
        Ok(())
    }

    /// Rewrites an SQLite file, since a page that was split can keep a copy of a deleted row.
    /// Says whether the file and its log now hold only live rows.
    pub async fn compact(&self) -> Result<bool, Error> {
        if let Location::File(_) = self.database.location {
            self.pool().await?.execute("VACUUM").await?;
        }
        self.empty_log().await
    }

    /// Empties SQLite's log, which holds earlier states of its pages. A reader in another process
    /// can prevent that, so it says whether it did.
    pub async fn empty_log(&self) -> Result<bool, Error> {
        let Location::File(_) = self.database.location else { return Ok(true) };
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let blocked: Vec<i64> = checkpoint.fetch_all(self.pool().await?).await?;
        Ok(blocked == [0])
    }

    /// A sweep repeats this, for an erasure that was cut short or that a transaction outlasted.
    pub(crate) async fn remove_erased(&self) -> Result<(), Error> {
        let pool = self.pool().await?;
        let erased: Vec<String> =
            sqlx::query_scalar("SELECT id FROM erased").fetch_all(pool).await?;
        if erased.is_empty() {
            return Ok(());
        }
        let mut transaction = pool.begin().await?;
        for table in OWNED_TABLES {
            let delete = format!("DELETE FROM {table} WHERE owner IN (SELECT id FROM erased)");
            transaction.execute(AssertSqlSafe(delete)).await?;
        }
        Ok(transaction.commit().await?)
    }
}

/// The triggers that refuse an erased user's rows, which the two databases spell differently.
pub(crate) fn triggers(location: &Location) -> String {
    const IS_ERASED: &str = "EXISTS (SELECT 1 FROM erased WHERE id = NEW.owner)";
    const REFUSAL: &str = "'this user has been erased'";
    let trigger = |table| match location {
        Location::File(_) => format!(
            "CREATE TRIGGER IF NOT EXISTS {table}_of_erased BEFORE INSERT ON {table}
             WHEN {IS_ERASED} BEGIN SELECT RAISE(ABORT, {REFUSAL}); END;"
        ),
        Location::Postgres(_) => format!(
            "DROP TRIGGER IF EXISTS of_erased ON {table};
             CREATE TRIGGER of_erased BEFORE INSERT ON {table}
             FOR EACH ROW EXECUTE FUNCTION refuse_erased();"
        ),
    };
    let function = match location {
        Location::File(_) => String::new(),
        Location::Postgres(_) => format!(
            "CREATE OR REPLACE FUNCTION refuse_erased() RETURNS trigger LANGUAGE plpgsql AS $$
             BEGIN IF {IS_ERASED} THEN RAISE EXCEPTION {REFUSAL}; END IF; RETURN NEW; END $$;"
        ),
    };
    [function].into_iter().chain(OWNED_TABLES.iter().map(trigger)).collect()
}

const LONGEST_CALL: Duration = Duration::from_secs(60 * 60);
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
    "identities",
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
