//! The numbers that stand for folders inside message ids.

use crate::{Error, State};

/// One generation of one folder of one mailbox.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FolderRecord {
    /// The server and login.
    pub mailbox: String,
    /// The folder's name.
    pub name: String,
    /// Its UIDVALIDITY.
    pub validity: u32,
}

impl State {
    /// Gives `number` to `folder` if it is free, and says whether it now stands for that folder.
    pub async fn number_folder(&self, number: u32, folder: &FolderRecord) -> Result<bool, Error> {
        sqlx::query("INSERT INTO folders VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING")
            .bind(self.owner())
            .bind(i64::from(number))
            .bind(&folder.mailbox)
            .bind(&folder.name)
            .bind(i64::from(folder.validity))
            .execute(self.pool().await?)
            .await?;
        Ok(self.numbered_folder(number).await?.as_ref() == Some(folder))
    }

    /// The folder that `number` stands for.
    pub async fn numbered_folder(&self, number: u32) -> Result<Option<FolderRecord>, Error> {
        let row: Option<(String, String, i64)> = sqlx::query_as(
            "SELECT mailbox, name, validity FROM folders WHERE owner = $1 AND number = $2",
        )
        .bind(self.owner())
        .bind(i64::from(number))
        .fetch_optional(self.pool().await?)
        .await?;
        Ok(row.map(|(mailbox, name, validity)| FolderRecord {
            mailbox,
            name,
            validity: validity as u32,
        }))
    }
}
