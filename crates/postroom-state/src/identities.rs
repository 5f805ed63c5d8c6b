//! How a sign-in finds the guests that it stands for. These lookups span all users.

use postroom_files::Sha256;

use crate::{Error, State};

impl State {
    /// Lets `digest` lead to this user, beside any others that it leads to.
    pub async fn add_identity(&self, digest: &Sha256) -> Result<(), Error> {
        let insert = sqlx::query("INSERT INTO identities VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(digest.to_string()).bind(self.owner()).execute(self.pool().await?).await?;
        Ok(())
    }

    /// The users that `digest` leads to, in the order of their ids.
    pub async fn identified_by(&self, digest: &Sha256) -> Result<Vec<String>, Error> {
        let select =
            sqlx::query_scalar("SELECT owner FROM identities WHERE digest = $1 ORDER BY owner");
        Ok(select.bind(digest.to_string()).fetch_all(self.pool().await?).await?)
    }

    /// Each guest from before there were identities, with their encrypted login.
    pub async fn unidentified_guests(&self) -> Result<Vec<(String, String)>, Error> {
        let select = sqlx::query_as("SELECT owner, sealed FROM guests");
        Ok(select.fetch_all(self.pool().await?).await?)
    }

    /// Takes this user off [`Self::unidentified_guests`]. Their consents keep the login.
    pub async fn mark_identified(&self) -> Result<(), Error> {
        let delete = sqlx::query("DELETE FROM guests WHERE owner = $1").bind(self.owner());
        delete.execute(self.pool().await?).await?;
        Ok(())
    }
}
