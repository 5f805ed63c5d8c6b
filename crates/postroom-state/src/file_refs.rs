//! What each file reference names.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, State, from_now, now};

/// A file reference and the file that it names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileRef<T> {
    /// The `fref_` handle.
    pub handle: String,
    /// What holds the file: a message's id, or a place in the gateway's staging folder.
    pub holder: String,
    /// Where in its holder the file is.
    pub detail: T,
}

/// The answer to looking up a handle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup<T> {
    /// It can be used.
    Live(T),
    /// It was this user's, and its time is up.
    Expired,
    /// It was never this user's, or expired long ago.
    Unknown,
}

impl State {
    /// Records new references, which live for `lifetime`.
    pub async fn add_file_refs<T: Serialize>(
        &self,
        refs: &[FileRef<T>],
        lifetime: Duration,
    ) -> Result<(), Error> {
        if refs.is_empty() {
            return Ok(());
        }
        let mut transaction = self.pool().await?.begin().await?;
        for file in refs {
            sqlx::query("INSERT INTO file_refs VALUES ($1, $2, $3, $4, $5)")
                .bind(self.owner())
                .bind(&file.handle)
                .bind(&file.holder)
                .bind(serde_json::to_string(&file.detail)?)
                .bind(from_now(lifetime))
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The file that `handle` names.
    pub async fn file_ref<T: DeserializeOwned>(
        &self,
        handle: &str,
    ) -> Result<Lookup<FileRef<T>>, Error> {
        let row: Option<(String, String, i64)> = sqlx::query_as(
            "SELECT holder, detail, expires FROM file_refs WHERE owner = $1 AND handle = $2",
        )
        .bind(self.owner())
        .bind(handle)
        .fetch_optional(self.pool().await?)
        .await?;
        Ok(match row {
            None => Lookup::Unknown,
            Some((_, _, expires)) if expires <= now() => Lookup::Expired,
            Some((holder, detail, _)) => {
                let detail = serde_json::from_str(&detail)?;
                Lookup::Live(FileRef { handle: handle.to_owned(), holder, detail })
            }
        })
    }

    /// Lets references follow their holders, given as pairs of old and new.
    pub async fn move_file_refs(&self, moves: &[(String, String)]) -> Result<(), Error> {
        // Few of the messages in a batch have any, and a statement for each outlasts the move.
        let holders = sqlx::query_scalar("SELECT DISTINCT holder FROM file_refs WHERE owner = $1");
        let holders: Vec<String> = holders.bind(self.owner()).fetch_all(self.pool().await?).await?;
        let holders = std::collections::HashSet::<String>::from_iter(holders);
        let mut transaction = self.pool().await?.begin().await?;
        for (old, new) in moves.iter().filter(|(old, _)| holders.contains(old)) {
            sqlx::query("UPDATE file_refs SET holder = $3 WHERE owner = $1 AND holder = $2")
                .bind(self.owner())
                .bind(old)
                .bind(new)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}
