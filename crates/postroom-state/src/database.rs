//! Opening, migrating and sweeping the database.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::error::DatabaseError;
use sqlx::{AnyPool, AssertSqlSafe, Executor};
use tokio::sync::OnceCell;

use crate::{Error, State, erasing, now};

/// Where the state is kept.
#[derive(Clone)]
pub enum Location {
    /// An SQLite file, made on first use and readable by this user only.
    File(PathBuf),
    /// A `postgres://` address.
    Postgres(String),
}

pub(crate) struct Database {
    pub(crate) location: Location,
    pool: OnceCell<AnyPool>,
}

impl Database {
    pub(crate) fn new(location: Location) -> Self {
        Self { location, pool: OnceCell::new() }
    }

    pub(crate) async fn pool(&self) -> Result<&AnyPool, Error> {
        self.pool.get_or_try_init(|| self.open()).await
    }

    async fn open(&self) -> Result<AnyPool, Error> {
        sqlx::any::install_default_drivers();
        let (pool, begin_alone) = match &self.location {
            Location::File(path) => (open_sqlite(path).await?, "BEGIN IMMEDIATE"),
            Location::Postgres(url) => (
                AnyPoolOptions::new().acquire_timeout(POSTGRES_PATIENCE).connect(url).await?,
                "BEGIN; SELECT pg_advisory_xact_lock(7068374)",
            ),
        };
        migrate(&pool, begin_alone, &self.location).await?;
        Ok(pool)
    }
}

impl State {
    /// Removes every user's expired rows.
    pub async fn sweep(&self) -> Result<(), Error> {
        let pool = self.pool().await?;
        self.remove_erased().await?;
        for (statement, grace) in SWEEPS {
            sqlx::query(*statement).bind(now() - grace).execute(pool).await?;
        }
        Ok(())
    }
}

async fn open_sqlite(path: &Path) -> Result<AnyPool, Error> {
    create_private(path)
        .map_err(|cause| Error::File { path: path.display().to_string(), cause })?;
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let pool = AnyPoolOptions::new()
        // SQLite has one writer anyway, and each connection costs a thread.
        .max_connections(1)
        .test_before_acquire(false)
        .after_connect(|connection, _| {
            Box::pin(async move {
                // On a full disk this fails. The pool would hide that and retry for half a minute,
                // whereas the next statement names the cause.
                connection
                    .execute("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
                    .await
                    .ok();
                Ok(())
            })
        })
        .connect(&format!("sqlite:{encoded}"))
        .await?;

    // Entering WAL mode ignores the busy timeout, so processes that start together take turns.
    let mut turns = 0;
    while let Err(error) = pool.execute("PRAGMA journal_mode = WAL").await {
        let busy = error.as_database_error().and_then(DatabaseError::code).as_deref() == Some("5");
        if !busy || turns == 500 {
            return Err(error.into());
        }
        turns += 1;
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(pool)
}

fn create_private(path: &Path) -> std::io::Result<()> {
    path.parent().map(postroom_files::create_private_folder).transpose()?;
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    // An existing file is left unopened: closing it would drop this process's SQLite locks.
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// sqlx's own migrator takes no lock on SQLite, so two first starts could both run a step.
async fn migrate(
    pool: &AnyPool,
    begin_alone: &'static str,
    location: &Location,
) -> Result<(), Error> {
    const VERSION: &str = "SELECT COUNT(*) FROM migrations";
    let latest = MIGRATIONS.len() as i64;
    if sqlx::query_scalar(VERSION).fetch_one(pool).await.ok() == Some(latest) {
        return Ok(());
    }

    let mut transaction = pool.begin_with(begin_alone).await?;
    transaction.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT NOT NULL)").await?;
    let current: i64 = sqlx::query_scalar(VERSION).fetch_one(&mut *transaction).await?;
    if current > latest {
        return Err(Error::Newer(current));
    }
    for version in current + 1..=latest {
        if let Some(migration) = MIGRATIONS.get(version as usize - 1) {
            transaction.execute(*migration).await?;
        }
        let record = sqlx::query("INSERT INTO migrations VALUES ($1)").bind(version);
        record.execute(&mut *transaction).await?;
    }
    transaction.execute(AssertSqlSafe(erasing::triggers(location))).await?;
    Ok(transaction.commit().await?)
}

/// A released migration is never edited: add the next one.
pub(crate) const MIGRATIONS: &[&str] =
    &[include_str!("../migrations/1.sql"), include_str!("../migrations/2.sql")];

/// Each statement, and how long its rows stay past their expiry.
const SWEEPS: &[(&str, i64)] = &[
    ("DELETE FROM credentials WHERE expires <= $1", 0),
    ("DELETE FROM memos WHERE expires <= $1", 0),
    // They stay so that a handle is reported as expired and not as unknown.
    ("DELETE FROM file_refs WHERE expires < $1", DAY),
    ("DELETE FROM sends WHERE expires < $1", DAY),
    ("DELETE FROM attempts WHERE expires < $1", DAY),
    ("DELETE FROM deeds WHERE expires < $1", DAY),
    ("DELETE FROM erased WHERE expires < $1", DAY),
    // A service takes these as it clears away after them, so this is for where none runs.
    ("DELETE FROM consents WHERE ABS(expires) < $1", 30 * DAY),
    // Those whose login is under a key that the service no longer has.
    (
        "DELETE FROM guests WHERE owner NOT IN
         (SELECT owner FROM consents WHERE expires >= $1 UNION SELECT owner FROM deeds)",
        DAY,
    ),
];

const DAY: i64 = 24 * 60 * 60 * 1000;
/// It covers the queue for a connection too, which a burst of calls can make long.
const POSTGRES_PATIENCE: Duration = Duration::from_secs(20);
