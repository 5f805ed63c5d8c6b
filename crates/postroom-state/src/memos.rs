//! Small facts that hold for a while.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, State, from_now, now};

/// A kind of fact, filed under a subject such as a handle or an address.
pub trait Memo: Serialize + DeserializeOwned {
    /// The stored name of this kind. It must never change.
    const KIND: &'static str;
    /// How long a fact of this kind holds.
    const LIFETIME: Duration;
}

impl State {
    /// Files `memo` under each of `subjects`, in place of what was there.
    pub async fn remember<M: Memo>(
        &self,
        subjects: &[impl AsRef<str>],
        memo: &M,
    ) -> Result<(), Error> {
        let each: Vec<_> = subjects.iter().map(|subject| (subject.as_ref(), memo)).collect();
        self.remember_each(&each).await
    }

    /// Files each memo under its own subject, all in one transaction.
    pub async fn remember_each<M: Memo>(&self, memos: &[(&str, &M)]) -> Result<(), Error> {
        let mut transaction = self.pool().await?.begin().await?;
        for (subject, memo) in memos {
            sqlx::query(
                "INSERT INTO memos VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (owner, kind, subject) DO UPDATE SET detail = $4, expires = $5",
            )
            .bind(self.owner())
            .bind(M::KIND)
            .bind(*subject)
            .bind(serde_json::to_string(memo)?)
            .bind(from_now(M::LIFETIME))
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The fact filed under `subject`, while it holds.
    pub async fn recall<M: Memo>(&self, subject: &str) -> Result<Option<M>, Error> {
        let detail: Option<String> = sqlx::query_scalar(
            "SELECT detail FROM memos
             WHERE owner = $1 AND kind = $2 AND subject = $3 AND expires > $4",
        )
        .bind(self.owner())
        .bind(M::KIND)
        .bind(subject)
        .bind(now())
        .fetch_optional(self.pool().await?)
        .await?;
        Ok(detail.as_deref().map(serde_json::from_str).transpose()?)
    }

    /// Every fact of one kind that holds, with its subject.
    pub async fn recall_all<M: Memo>(&self) -> Result<Vec<(String, M)>, Error> {
        let rows: Vec<(String, String)> = sqlx::query_as(
            "SELECT subject, detail FROM memos
             WHERE owner = $1 AND kind = $2 AND expires > $3 ORDER BY subject",
        )
        .bind(self.owner())
        .bind(M::KIND)
        .bind(now())
        .fetch_all(self.pool().await?)
        .await?;
        rows.into_iter()
            .map(|(subject, detail)| Ok((subject, serde_json::from_str(&detail)?)))
            .collect()
    }

    /// Files `memo` under `subject` unless another fact holds there, and says whether it did.
    /// Filing the same fact again renews it, so a memo that names its maker is a lease.
    pub async fn remember_unless_taken<M: Memo>(
        &self,
        subject: &str,
        memo: &M,
    ) -> Result<bool, Error> {
        let written = sqlx::query(
            "INSERT INTO memos VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (owner, kind, subject) DO UPDATE SET detail = $4, expires = $5
             WHERE memos.detail = $4 OR memos.expires <= $6",
        )
        .bind(self.owner())
        .bind(M::KIND)
        .bind(subject)
        .bind(serde_json::to_string(memo)?)
        .bind(from_now(M::LIFETIME))
        .bind(now())
        .execute(self.pool().await?)
        .await?;
        Ok(written.rows_affected() == 1)
    }

    /// Drops the fact under `subject` if it is `memo`, and says whether it was. Of several
    /// callers, one is told so.
    pub async fn forget_if_equal<M: Memo>(&self, subject: &str, memo: &M) -> Result<bool, Error> {
        let removed = sqlx::query(
            "DELETE FROM memos WHERE owner = $1 AND kind = $2 AND subject = $3 AND detail = $4",
        )
        .bind(self.owner())
        .bind(M::KIND)
        .bind(subject)
        .bind(serde_json::to_string(memo)?)
        .execute(self.pool().await?)
        .await?;
        Ok(removed.rows_affected() == 1)
    }

    /// Drops the fact filed under `subject`.
    pub async fn forget<M: Memo>(&self, subject: &str) -> Result<(), Error> {
        sqlx::query("DELETE FROM memos WHERE owner = $1 AND kind = $2 AND subject = $3")
            .bind(self.owner())
            .bind(M::KIND)
            .bind(subject)
            .execute(self.pool().await?)
            .await?;
        Ok(())
    }
}
