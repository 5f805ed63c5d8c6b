//! postroom's state: all SQL and migrations, with one set of queries for SQLite and PostgreSQL.
//!
//! Several processes may share one database. Each rule that must hold between them (a send
//! happens once, a ticket is claimed once) is a single statement, so none needs a lock of ours.
//! Mail bodies and files are never stored here.

mod audit;
mod consents;
mod credentials;
mod database;
mod erasing;
mod file_refs;
mod folders;
mod grants;
mod identities;
mod memos;
mod sends;

use std::sync::Arc;
use std::time::Duration;

pub use audit::AuditEntry;
pub use consents::Consent;
pub use credentials::Credential;
pub use database::Location;
pub use file_refs::{FileRef, Lookup};
pub use folders::FolderRecord;
pub use memos::Memo;
pub use sends::{EarlierSend, SendStatus};

use database::Database;

/// One user's view of the database. No query made through it can reach another user's rows.
///
/// Cloning is cheap. Nothing is opened until the first query.
#[derive(Clone)]
pub struct State {
    database: Arc<Database>,
    owner: Arc<str>,
}

impl State {
    /// The state of the person at this computer.
    pub fn new(location: Location) -> Self {
        Self { database: Arc::new(Database::new(location)), owner: "".into() }
    }

    /// The state of one user of a hosted service, in the same database.
    pub fn of(&self, owner: &str) -> Self {
        Self { database: self.database.clone(), owner: owner.into() }
    }

    /// Whose state this is. Empty for the person at this computer.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// Opens and migrates the database now, so that the first query need not wait for it.
    pub async fn open(&self) -> Result<(), Error> {
        self.pool().await.map(drop)
    }

    /// Whether the database answers now.
    pub async fn ping(&self) -> Result<(), Error> {
        Ok(sqlx::query("SELECT 1").execute(self.pool().await?).await.map(drop)?)
    }

    async fn pool(&self) -> Result<&sqlx::AnyPool, Error> {
        self.database.pool().await
    }
}

/// Why the state could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The folder or file for SQLite could not be made.
    #[error("the state file {path} cannot be used: {cause}")]
    File {
        /// Where the database should be.
        path: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The database is down, full or damaged.
    #[error("the state database failed: {0}")]
    Database(#[from] sqlx::Error),
    /// A later release has migrated the database.
    #[error("the state database is in format {0}, which needs a newer postroom")]
    Newer(i64),
    /// A stored value has not the shape that its reader expects.
    #[error("the state database holds a damaged record: {0}")]
    Record(#[from] serde_json::Error),
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

fn from_now(lifetime: Duration) -> i64 {
    now().saturating_add(lifetime.as_millis().try_into().unwrap_or(i64::MAX))
}
