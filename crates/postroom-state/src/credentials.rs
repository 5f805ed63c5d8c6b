//! Records that are found by the digest of a secret, and the counts that slow down guessing one.
//!
//! Whoever presents a secret is not yet known as a user, so these lookups span all users.

use std::time::Duration;

use postroom_files::Sha256;
use sqlx::AnyExecutor;

use crate::{Error, State, from_now, now};

/// A record to be filed under the digest of its secret.
pub struct Credential {
    /// What finds it.
    pub digest: Sha256,
    /// What is kept, which the caller has encrypted.
    pub record: String,
    /// How long it is kept.
    pub lifetime: Duration,
}

impl State {
    /// Files `credential` as this user's, in place of what was there, and for no shorter a time.
    pub async fn put_credential(&self, credential: &Credential) -> Result<(), Error> {
        self.upsert_credential(credential, self.pool().await?).await
    }

    /// Replaces the record `old` by `spent` and files its `successors`, all or nothing. Of several
    /// callers, one succeeds.
    pub async fn rotate_credential(
        &self,
        old: &str,
        spent: &Credential,
        successors: &[Credential],
    ) -> Result<bool, Error> {
        let mut transaction = self.pool().await?.begin().await?;
        let delete = sqlx::query("DELETE FROM credentials WHERE digest = $1 AND record = $2");
        let delete = delete.bind(spent.digest.to_string()).bind(old);
        if delete.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        for credential in [spent].into_iter().chain(successors) {
            self.upsert_credential(credential, &mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// The record under `digest`, while it lasts.
    pub async fn credential(&self, digest: &Sha256) -> Result<Option<String>, Error> {
        self.one_credential(
            "SELECT record FROM credentials WHERE digest = $1 AND expires > $2",
            digest,
        )
        .await
    }

    /// Removes the record under `digest`. Of several callers, one gets it.
    pub async fn take_credential(&self, digest: &Sha256) -> Result<Option<String>, Error> {
        self.one_credential(
            "DELETE FROM credentials WHERE digest = $1 AND expires > $2 RETURNING record",
            digest,
        )
        .await
    }

    /// Replaces the record under `digest` if it is still `old`, and says whether it was.
    pub async fn swap_credential(
        &self,
        digest: &Sha256,
        old: &str,
        new: &str,
    ) -> Result<bool, Error> {
        let update =
            sqlx::query("UPDATE credentials SET record = $3 WHERE digest = $1 AND record = $2");
        let update = update.bind(digest.to_string()).bind(old).bind(new);
        Ok(update.execute(self.pool().await?).await?.rows_affected() > 0)
    }

    /// Counts an attempt on `subject`, and gives the number in the `window` that the first opened.
    pub async fn count_attempt(&self, subject: &Sha256, window: Duration) -> Result<i64, Error> {
        let counts: Vec<i64> = sqlx::query_scalar(
            "INSERT INTO attempts VALUES ($1, 1, $2) ON CONFLICT (subject) DO UPDATE SET
                 count = CASE WHEN attempts.expires > $3 THEN attempts.count + 1 ELSE 1 END,
                 expires = CASE WHEN attempts.expires > $3 THEN attempts.expires ELSE $2 END
             RETURNING count",
        )
        .bind(subject.to_string())
        .bind(from_now(window))
        .bind(now())
        .fetch_all(self.pool().await?)
        .await?;
        Ok(counts.into_iter().sum())
    }

    /// Takes back an attempt that turned out to be honest.
    pub async fn forgive_attempt(&self, subject: &Sha256) -> Result<(), Error> {
        let update = sqlx::query("UPDATE attempts SET count = count - 1 WHERE subject = $1");
        update.bind(subject.to_string()).execute(self.pool().await?).await?;
        Ok(())
    }

    async fn upsert_credential(
        &self,
        credential: &Credential,
        database: impl AnyExecutor<'_>,
    ) -> Result<(), Error> {
        sqlx::query(
            "INSERT INTO credentials VALUES ($1, $2, $3, $4) ON CONFLICT (digest) DO UPDATE SET
                 record = $3,
                 expires = CASE WHEN credentials.expires > $4 THEN credentials.expires ELSE $4 END",
        )
        .bind(credential.digest.to_string())
        .bind(self.owner())
        .bind(&credential.record)
        .bind(from_now(credential.lifetime))
        .execute(database)
        .await?;
        Ok(())
    }

    async fn one_credential(
        &self,
        statement: &'static str,
        digest: &Sha256,
    ) -> Result<Option<String>, Error> {
        let statement = sqlx::query_scalar(statement).bind(digest.to_string()).bind(now());
        Ok(statement.fetch_all(self.pool().await?).await?.pop())
    }
}
