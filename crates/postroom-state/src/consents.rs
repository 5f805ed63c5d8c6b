//! What each user of a hosted service lets each app do.
//!
//! Ending a consent only makes it expire, which stops its tokens at once. The service then takes the
//! row, since it needs the login once more to clear away what the app left in the mailbox.
//! Its `expires` is then minus the time of its ending: past by any replica's clock, and still an
//! age for the sweep to go by.

use std::time::Duration;

use chrono::{DateTime, Utc};
use postroom_files::Sha256;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, State, from_now, now};

/// One app's permission to act for one user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consent<T> {
    /// What its tokens name.
    pub id: String,
    /// Who gave it.
    pub owner: String,
    /// The app, and what it may do.
    pub detail: T,
    /// A guest's mail login, which the caller has encrypted.
    pub login: Option<String>,
    /// When it was given.
    pub created: DateTime<Utc>,
}

impl State {
    /// Records a consent of this user's, which ends after `lifetime` unless it is renewed.
    pub async fn add_consent(
        &self,
        id: &str,
        detail: &impl Serialize,
        login: Option<&str>,
        lifetime: Duration,
    ) -> Result<(), Error> {
        sqlx::query("INSERT INTO consents VALUES ($1, $2, $3, $1, $4, $5, $6)")
            .bind(id)
            .bind(self.owner())
            .bind(serde_json::to_string(detail)?)
            .bind(now())
            .bind(from_now(lifetime))
            .bind(login.unwrap_or_default())
            .execute(self.pool().await?)
            .await?;
        Ok(())
    }

    /// A live consent, whoever gave it. This is how a token finds its user.
    pub async fn consent<T: DeserializeOwned>(
        &self,
        id: &str,
    ) -> Result<Option<Consent<T>>, Error> {
        let select =
            "SELECT id, owner, detail, login, created FROM consents WHERE id = $1 AND expires > $2";
        Ok(self.select_consents(select, id).await?.pop())
    }

    /// This user's live consents, oldest first.
    pub async fn consents<T: DeserializeOwned>(&self) -> Result<Vec<Consent<T>>, Error> {
        let select = "SELECT id, owner, detail, login, created FROM consents WHERE owner = $1 AND expires > $2 ORDER BY created";
        self.select_consents(select, self.owner()).await
    }

    /// The live consents of all users that the identity `digest` leads to. Anyone can add to those
    /// of an address, so only the oldest 1,000 are given.
    pub async fn consents_identified_by<T: DeserializeOwned>(
        &self,
        digest: &Sha256,
    ) -> Result<Vec<Consent<T>>, Error> {
        let select =
            "SELECT id, owner, detail, login, created FROM consents JOIN identities USING (owner)
             WHERE digest = $1 AND expires > $2 ORDER BY created LIMIT 1000";
        self.select_consents(select, &digest.to_string()).await
    }

    /// Gives a live consent a new lifetime and ties a family of refresh tokens to it. Says whose it is.
    pub async fn renew_consent(
        &self,
        id: &str,
        family: &str,
        lifetime: Duration,
    ) -> Result<Option<String>, Error> {
        let update = "UPDATE consents SET family = $2, expires = $3 WHERE id = $1 AND expires > $4 RETURNING owner";
        let update =
            sqlx::query_scalar(update).bind(id).bind(family).bind(from_now(lifetime)).bind(now());
        Ok(update.fetch_all(self.pool().await?).await?.pop())
    }

    /// Ends one of this user's consents, and says whether it was live.
    pub async fn end_consent(&self, id: &str) -> Result<bool, Error> {
        let update =
            "UPDATE consents SET expires = $4 WHERE owner = $1 AND id = $2 AND expires > $3";
        let update = sqlx::query(update).bind(self.owner()).bind(id).bind(now()).bind(-now());
        Ok(update.execute(self.pool().await?).await?.rows_affected() > 0)
    }

    /// Ends all of this user's consents.
    pub async fn end_consents(&self) -> Result<(), Error> {
        let update = sqlx::query("UPDATE consents SET expires = $2 WHERE owner = $1");
        update.bind(self.owner()).bind(-now()).execute(self.pool().await?).await?;
        Ok(())
    }

    /// Ends the consent that a family of refresh tokens is tied to, whoever gave it.
    pub async fn end_family(&self, family: &str) -> Result<u64, Error> {
        let update = sqlx::query("UPDATE consents SET expires = $2 WHERE family = $1");
        let update = update.bind(family).bind(-now());
        Ok(update.execute(self.pool().await?).await?.rows_affected())
    }

    /// The users for whom [`Self::take_ended_consents`] has something.
    pub async fn owners_of_ended_consents(&self) -> Result<Vec<String>, Error> {
        let select = sqlx::query_scalar("SELECT DISTINCT owner FROM consents WHERE expires <= $1");
        Ok(select.bind(now()).fetch_all(self.pool().await?).await?)
    }

    /// Removes this user's consents that have ended or expired. Of several callers, one gets each.
    pub async fn take_ended_consents<T: DeserializeOwned>(&self) -> Result<Vec<Consent<T>>, Error> {
        let delete = "DELETE FROM consents WHERE owner = $1 AND expires <= $2 RETURNING id, owner, detail, login, created";
        self.select_consents(delete, self.owner()).await
    }

    async fn select_consents<T: DeserializeOwned>(
        &self,
        select: &'static str,
        key: &str,
    ) -> Result<Vec<Consent<T>>, Error> {
        let rows: Vec<(String, String, String, String, i64)> =
            sqlx::query_as(select).bind(key).bind(now()).fetch_all(self.pool().await?).await?;
        let consent = |(id, owner, detail, login, created): (_, _, String, String, _)| {
            let created = DateTime::from_timestamp_millis(created).unwrap_or_default();
            let login = (!login.is_empty()).then_some(login);
            Ok(Consent { id, owner, detail: serde_json::from_str(&detail)?, login, created })
        };
        rows.into_iter().map(consent).collect()
    }
}
