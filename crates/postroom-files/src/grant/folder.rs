//! Staging in a private local folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use tempfile::NamedTempFile;
use tokio::task::spawn_blocking;

use crate::{
    Grant, HookError, HumanSize, Spool, SpoolError, StagedFile, Staging, VerifiedFile,
    create_private_folder, random_bytes,
};

/// Keeps files in a folder that only this user can read, up to a total size.
///
/// Processes may share the folder. Files older than any grant can be, such as those that a crash
/// left, are removed when it is opened and whenever a file is added.
#[derive(Clone, Debug)]
pub struct FolderStaging {
    folder: PathBuf,
    max_total_bytes: u64,
}

impl FolderStaging {
    /// Opens `folder`, making it if need be.
    pub fn new(folder: impl Into<PathBuf>, max_total_bytes: u64) -> io::Result<Self> {
        let staging = Self { folder: folder.into(), max_total_bytes };
        create_private_folder(&staging.folder)?;
        staging.sweep()?;
        Ok(staging)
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
        let lock = File::create(self.folder.join("lock"))?;
        lock.lock()?;
        let spooled_here = file.path().filter(|path| path.parent() == Some(&self.folder));
        let more = if spooled_here.is_some() { 0 } else { file.size() };
        if self.sweep()?.saturating_add(more) > self.max_total_bytes {
            return Err(HookError::Full(format!(
                "the {} set aside for waiting files is full, until some are used or expire",
                HumanSize(self.max_total_bytes)
            )));
        }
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

    /// Removes old files, and adds up the rest. Files of other programs are left alone.
    fn sweep(&self) -> io::Result<u64> {
        let mut total = 0;
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let is_ours = entry.file_name().to_string_lossy().ends_with(SUFFIX);
            let Some(metadata) = entry.metadata().ok().filter(|_| is_ours) else { continue };
            if metadata.modified()?.elapsed().is_ok_and(|age| age > MAX_AGE) {
                remove(&entry.path())?;
            } else {
                total += metadata.len();
            }
        }
        Ok(total)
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

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

const SUFFIX: &str = ".staged";
/// The longest ticket, a last transfer, and the hour for which an upload is then kept.
const MAX_AGE: Duration = Duration::from_mins(60 + 15 + 60);
