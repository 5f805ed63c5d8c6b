//! Staging in a private local folder.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use crate::{
    Grant, HookError, HumanSize, Spool, SpoolError, StagedFile, Staging, VerifiedFile,
    create_private_folder, random_bytes,
};

/// Keeps files in a folder that only this user can read, up to a total size.
///
/// Processes may share the folder. Files older than any grant can be, such as those that a crash
/// left, are removed when it is opened and, once a minute, when a file is added.
#[derive(Clone, Debug)]
pub struct FolderStaging {
    folder: PathBuf,
    max_total_bytes: u64,
}

impl FolderStaging {
    /// Opens `folder`, making it if need be.
    pub fn new(folder: impl Into<PathBuf>, max_total_bytes: u64) -> io::Result<Self> {
        let staging = Self::unswept(folder, max_total_bytes)?;
        staging.sweep()?;
        Ok(staging)
    }

    /// The same without reading the folder, for a caller who opens it often.
    pub fn unswept(folder: impl Into<PathBuf>, max_total_bytes: u64) -> io::Result<Self> {
        let staging = Self { folder: folder.into(), max_total_bytes };
        create_private_folder(&staging.folder)?;
        Ok(staging)
    }

    /// Removes old files. Those of other programs are left alone.
    pub fn sweep(&self) -> io::Result<()> {
        self.count().map(drop)
    }

    /// Keeps a file for at least two hours, and returns its location.
    pub async fn put(&self, file: &VerifiedFile) -> Result<String, HookError> {
        let (staging, file) = (self.clone(), file.clone());
        spawn_blocking(move || staging.write(&file)).await.map_err(io::Error::from)?
    }

    /// A file that was [put](FolderStaging::put) here, checked against its recorded digest.
    pub async fn get(&self, staged: &StagedFile) -> Result<VerifiedFile, HookError> {
        let StagedFile { info, location } = staged;
        let opened = File::open(self.path(location)?)?;
        staged.restore(Spool::from_file(opened, info.size, &info.name, None).await?)
    }

    fn write(&self, file: &VerifiedFile) -> Result<String, HookError> {
        let mut options = File::options();
        let lock = options
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join("lock"))?;
        lock.lock()?;
        let spooled_here = file.path().filter(|path| path.parent() == Some(&self.folder));
        let fits = |tally: &Tally| tally.bytes <= self.max_total_bytes && tally.files <= MOST_FILES;
        let tally = match Tally::read(&lock).map(|tally| tally.with(file.size())).filter(fits) {
            Some(tally) => tally,
            None if spooled_here.is_some() => self.count()?,
            None => self.count()?.with(file.size()),
        };
        if !fits(&tally) {
            return Err(HookError::Full(format!(
                "the {} set aside for waiting files is full, until some are used or expire",
                HumanSize(self.max_total_bytes)
            )));
        }
        tally.write(&lock)?;
        // Some file systems have no hard links.
        let location = format!("{}{SUFFIX}", hex::encode(random_bytes::<16>()));
        if spooled_here.is_some_and(|path| fs::hard_link(path, self.folder.join(&location)).is_ok())
        {
            return Ok(location);
        }
        // Taking the full length now reserves the room, so the copy can run without the lock.
        let mut copy = self.new_file()?;
        copy.as_file().set_len(file.size())?;
        drop(lock);
        file.copy_to(copy.as_file_mut())?;
        let (_, path) = copy.keep().map_err(io::Error::from)?;
        Ok(path.file_name().unwrap_or_default().to_string_lossy().into_owned())
    }

    fn new_file(&self) -> io::Result<NamedTempFile> {
        let prefix = hex::encode(random_bytes::<8>());
        tempfile::Builder::new().prefix(&prefix).suffix(SUFFIX).tempfile_in(&self.folder)
    }

    /// Removes old files, and adds up the rest.
    fn count(&self) -> io::Result<Tally> {
        let mut tally = Tally { bytes: 0, files: 0, counted: Utc::now() };
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let is_ours = entry.file_name().to_string_lossy().ends_with(SUFFIX);
            if !is_ours {
                continue;
            }
            // Another process may have just removed it.
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.modified()?.elapsed().is_ok_and(|age| age > MAX_AGE) {
                remove(&entry.path())?;
            } else {
                tally = tally.with(metadata.len());
            }
        }
        Ok(tally)
    }

    fn path(&self, location: &str) -> io::Result<PathBuf> {
        let stem = location.strip_suffix(SUFFIX);
        stem.filter(|stem| stem.bytes().all(|byte| byte.is_ascii_alphanumeric()))
            .map(|_| self.folder.join(location))
            .ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

#[async_trait]
impl Staging for FolderStaging {
    fn spool(&self, max_bytes: u64) -> Result<Spool, SpoolError> {
        Ok(Spool::named(self.new_file()?, max_bytes))
    }

    async fn stage(&self, _: &Grant, file: &VerifiedFile) -> Result<String, HookError> {
        self.put(file).await
    }

    async fn open(&self, _: &Grant, file: &StagedFile) -> Result<VerifiedFile, HookError> {
        self.get(file).await
    }

    async fn discard(&self, _: &Grant, file: &StagedFile) -> Result<(), HookError> {
        Ok(remove(&self.path(&file.location)?)?)
    }
}

/// What the folder holds at most, kept in its lock file so that adding a file need not read it.
/// Removals are not taken off: the folder is counted again before it is called full.
#[derive(Serialize, Deserialize)]
struct Tally {
    bytes: u64,
    files: u64,
    counted: DateTime<Utc>,
}

impl Tally {
    /// `None` if there is none, or it is due to be counted again.
    fn read(lock: &File) -> Option<Self> {
        let tally: Self = serde_json::from_reader(io::BufReader::new(lock)).ok()?;
        ((Utc::now() - tally.counted).abs() < COUNT_EVERY).then_some(tally)
    }

    fn with(self, size: u64) -> Self {
        Self { bytes: self.bytes.saturating_add(size), files: self.files.saturating_add(1), ..self }
    }

    /// It is padded to cover the last one, since ext4 flushes a file that is truncated and rewritten.
    fn write(&self, mut lock: &File) -> io::Result<()> {
        lock.rewind()?;
        lock.write_all(format!("{:128}", serde_json::to_string(self)?).as_bytes())
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

const SUFFIX: &str = ".staged";
/// However small they are, each takes a block and an inode.
const MOST_FILES: u64 = 100_000;
const COUNT_EVERY: TimeDelta = TimeDelta::minutes(1);
/// The longest ticket, a last transfer, and the hour for which an upload is then kept.
const MAX_AGE: Duration = Duration::from_mins(60 + 15 + 60);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_folder_is_read_again_only_when_it_seems_full() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| FolderStaging::new(folder.path(), 25).unwrap());
        let file = Spool::from_bytes(&[0; 10], "a", None).await.unwrap();
        let old = folder.path().join(first.put(&file).await.unwrap());
        let long_ago = std::time::SystemTime::now() - 2 * MAX_AGE;
        File::options().write(true).open(&old).unwrap().set_modified(long_ago).unwrap();

        second.put(&file).await.unwrap();
        assert!(old.exists());
        first.put(&file).await.unwrap();
        assert!(!old.exists());
        assert!(matches!(second.put(&file).await, Err(HookError::Full(_))));
    }
}
