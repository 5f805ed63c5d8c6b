//! The send record, which keeps one message from going twice.

use std::time::Duration;

use sqlx::Executor;

use crate::{Error, State, from_now, now};

/// An earlier send of the same message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EarlierSend {
    /// What became of it.
    pub status: SendStatus,
    /// How long ago it began.
    pub age: Duration,
    message_id: String,
    started: i64,
    expires: i64,
}

/// What is known of a send. One that certainly failed leaves no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendStatus {
    /// The server accepted it.
    Sent,
    /// Its answer is awaited, or was lost. A killed process leaves this behind.
    Unknown,
}

impl State {
    /// The send of this fingerprint that still bars another.
    pub async fn earlier_send(&self, fingerprint: &str) -> Result<Option<EarlierSend>, Error> {
        let row: Option<(String, String, i64, i64)> = sqlx::query_as(
            "SELECT status, message_id, started, expires FROM sends
             WHERE owner = $1 AND fingerprint = $2 AND expires > $3",
        )
        .bind(self.owner())
        .bind(fingerprint)
        .bind(now())
        .fetch_optional(self.pool().await?)
        .await?;
        Ok(row.map(|(status, message_id, started, expires)| EarlierSend {
            status: if status == "sent" { SendStatus::Sent } else { SendStatus::Unknown },
            age: Duration::from_millis((now() - started).try_into().unwrap_or_default()),
            message_id,
            started,
            expires,
        }))
    }

    /// Claims `fingerprint` for the message `message_id`, and says whether the claim won. It loses
    /// to any send that still bars it, except to `replaced`, whose repeat was asked for.
    ///
    /// A claim that has won is on disk, so it outlasts a power cut.
    pub async fn claim_send(
        &self,
        fingerprint: &str,
        message_id: &str,
        replaced: Option<&EarlierSend>,
    ) -> Result<bool, Error> {
        let claim = sqlx::query(
            "INSERT INTO sends VALUES ($1, $2, $3, 'unknown', $4, $5)
             ON CONFLICT (owner, fingerprint) DO UPDATE
             SET message_id = $3, status = 'unknown', started = $4, expires = $5
             WHERE sends.expires <= $4 OR sends.message_id = $6",
        )
        .bind(self.owner())
        .bind(fingerprint)
        .bind(message_id)
        .bind(now())
        .bind(from_now(BARRED_WHILE_UNKNOWN))
        .bind(replaced.map_or("", |earlier| &earlier.message_id));

        // PostgreSQL waits for the disk at every commit. SQLite is set to do so only here.
        let mut connection = self.pool().await?.acquire().await?;
        let is_sqlite = connection.backend_name() == "SQLite";
        if is_sqlite {
            connection.execute("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON").await?;
        }
        let written = claim.execute(&mut *connection).await;
        if is_sqlite {
            connection.execute("PRAGMA synchronous = NORMAL; PRAGMA fullfsync = OFF").await?;
        }
        Ok(written?.rows_affected() == 1)
    }

    /// Records that the server accepted the message. If its sender `was_told` so, the bar is
    /// brief. Otherwise they may think that it failed, and it lasts as long as an unknown one's.
    pub async fn confirm_send(&self, fingerprint: &str, was_told: bool) -> Result<(), Error> {
        sqlx::query(
            "UPDATE sends SET status = 'sent', expires = $3 WHERE owner = $1 AND fingerprint = $2",
        )
        .bind(self.owner())
        .bind(fingerprint)
        .bind(from_now(if was_told { BARRED_ONCE_SENT } else { BARRED_WHILE_UNKNOWN }))
        .execute(self.pool().await?)
        .await?;
        Ok(())
    }

    /// Withdraws the claim that `message_id` made, since that message certainly did not go, and
    /// puts back the record that it `replaced`.
    pub async fn release_send(
        &self,
        fingerprint: &str,
        message_id: &str,
        replaced: Option<&EarlierSend>,
    ) -> Result<(), Error> {
        let statement = match replaced {
            None => "DELETE FROM sends WHERE owner = $1 AND fingerprint = $2 AND message_id = $3",
            Some(_) => {
                "UPDATE sends SET message_id = $4, status = $5, started = $6, expires = $7
                 WHERE owner = $1 AND fingerprint = $2 AND message_id = $3"
            }
        };
        let mut query =
            sqlx::query(statement).bind(self.owner()).bind(fingerprint).bind(message_id);
        if let Some(EarlierSend { status, message_id, started, expires, .. }) = replaced {
            let status = if *status == SendStatus::Sent { "sent" } else { "unknown" };
            query = query.bind(message_id).bind(status).bind(started).bind(expires);
        }
        query.execute(self.pool().await?).await?;
        Ok(())
    }
}

const BARRED_ONCE_SENT: Duration = Duration::from_secs(10 * 60);
const BARRED_WHILE_UNKNOWN: Duration = Duration::from_secs(24 * 60 * 60);
