//! The send record, which keeps one message from going twice.

use std::time::Duration;

use crate::{Error, State, from_now, now};

/// An earlier send of the same message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EarlierSend {
    /// What became of it.
    pub status: SendStatus,
    /// How long ago it began.
    pub age: Duration,
}

/// What is known of a send. One that certainly failed leaves no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendStatus {
    /// The server accepted it.
    Sent,
    /// It is in flight, or its answer was lost. A killed process leaves this behind.
    Unknown,
}

impl State {
    /// The send of this fingerprint that still bars another.
    pub async fn earlier_send(&self, fingerprint: &str) -> Result<Option<EarlierSend>, Error> {
        let row: Option<(String, i64)> = sqlx::query_as(
            "SELECT status, started FROM sends
             WHERE owner = $1 AND fingerprint = $2 AND expires > $3",
        )
        .bind(self.owner())
        .bind(fingerprint)
        .bind(now())
        .fetch_optional(self.pool().await?)
        .await?;
        Ok(row.map(|(status, started)| EarlierSend {
            status: if status == "sent" { SendStatus::Sent } else { SendStatus::Unknown },
            age: Duration::from_millis((now() - started).try_into().unwrap_or_default()),
        }))
    }

    /// Claims `fingerprint` for the message `message_id`, and says whether the claim won.
    /// It loses to an earlier send that still bars it.
    pub async fn claim_send(&self, fingerprint: &str, message_id: &str) -> Result<bool, Error> {
        let statement = "INSERT INTO sends VALUES ($1, $2, $3, 'unknown', $4, $5)
             ON CONFLICT (owner, fingerprint) DO UPDATE
             SET message_id = $3, status = 'unknown', started = $4, expires = $5
             WHERE sends.expires <= $4";
        self.write_claim(statement, fingerprint, message_id).await
    }

    /// Claims `fingerprint` whatever went before, for a repeat that was asked for.
    pub async fn claim_send_again(&self, fingerprint: &str, message_id: &str) -> Result<(), Error> {
        // An earlier claim keeps its message id, so that it still bars if this repeat fails.
        let statement = "INSERT INTO sends VALUES ($1, $2, $3, 'unknown', $4, $5)
             ON CONFLICT (owner, fingerprint) DO UPDATE
             SET status = 'unknown', started = $4, expires = $5";
        self.write_claim(statement, fingerprint, message_id).await.map(drop)
    }

    /// Runs a claiming `statement`, and says whether it wrote the record.
    async fn write_claim(
        &self,
        statement: &'static str,
        fingerprint: &str,
        message_id: &str,
    ) -> Result<bool, Error> {
        let written = sqlx::query(statement)
            .bind(self.owner())
            .bind(fingerprint)
            .bind(message_id)
            .bind(now())
            .bind(from_now(BARRED_WHILE_UNKNOWN))
            .execute(self.pool().await?)
            .await?;
        Ok(written.rows_affected() == 1)
    }

    /// Records that the server accepted the message.
    pub async fn confirm_send(&self, fingerprint: &str) -> Result<(), Error> {
        sqlx::query(
            "UPDATE sends SET status = 'sent', expires = $3 WHERE owner = $1 AND fingerprint = $2",
        )
        .bind(self.owner())
        .bind(fingerprint)
        .bind(from_now(BARRED_ONCE_SENT))
        .execute(self.pool().await?)
        .await?;
        Ok(())
    }

    /// Withdraws the claim that `message_id` made, since that message certainly did not go.
    pub async fn release_send(&self, fingerprint: &str, message_id: &str) -> Result<(), Error> {
        sqlx::query("DELETE FROM sends WHERE owner = $1 AND fingerprint = $2 AND message_id = $3")
            .bind(self.owner())
            .bind(fingerprint)
            .bind(message_id)
            .execute(self.pool().await?)
            .await?;
        Ok(())
    }
}

const BARRED_ONCE_SENT: Duration = Duration::from_secs(10 * 60);
const BARRED_WHILE_UNKNOWN: Duration = Duration::from_secs(24 * 60 * 60);
