//! The only local folders that are read from or saved to.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Arc;

use tokio::task::spawn_blocking;
use url::Url;

use crate::name::split_extension;
use crate::{Spool, SpoolError, VerifiedFile, expand_home};

/// Folders whose visible files may be used, once links are resolved. The default is none.
///
/// A path may start with `~` or `file://`, or be relative to one of the folders.
#[derive(Clone, Debug, Default)]
pub struct AllowedFolders(Arc<[PathBuf]>);

impl AllowedFolders {
    /// Allows these folders and all that is below them. Empty entries are left out.
    pub fn new(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let folders = folders.into_iter().filter(|folder| !folder.as_os_str().is_empty());
        Self(folders.map(|folder| expand_home(&folder)).collect())
    }

    /// The folders, as they were given.
    pub fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    /// Whether no folder is allowed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A copy of the regular file at `path`.
    pub async fn open(&self, path: &str, max_bytes: u64) -> Result<VerifiedFile, PathError> {
        let (folders, path) = (self.clone(), as_path(path));
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let opening = spawn_blocking(move || {
            let real = folders.locate(&path)?;
            // Opening a pipe would wait for ever, so the kind is checked first.
            if !real.metadata()?.is_file() {
                return Err(PathError::NotAFile);
            }
            let file = File::open(&real)?;
            // A link that was swapped in after the first look shows in the second.
            (folders.locate(&real)? == real).then_some(file).ok_or(PathError::Outside)
        });
        let file = opening.await.map_err(io::Error::from)??;
        Ok(Spool::from_file(file, max_bytes, &name, None).await?)
    }

    /// Saves a file in `directory` (default: the first folder), which is made if need be.
    ///
    /// Nothing is overwritten: a name that is taken gains a number. Returns where the file is.
    pub async fn save(
        &self,
        file: &VerifiedFile,
        directory: Option<&str>,
    ) -> Result<PathBuf, PathError> {
        let (folders, file) = (self.clone(), file.clone());
        let directory = as_path(directory.unwrap_or_default());
        let saving = spawn_blocking(move || {
            let real = folders.locate(&directory)?;
            fs::create_dir_all(&real)?;
            let path = write_new(&file, &folders.locate(&real)?)?;
            // Some file systems have no room for the mark.
            #[cfg(any(target_os = "macos", windows))]
            mark_as_download(&path).ok();
            Ok(path)
        });
        saving.await.map_err(io::Error::from)?
    }

    /// Where `path` really is, or would be. Whether a file outside exists is never told.
    fn locate(&self, path: &Path) -> Result<PathBuf, PathError> {
        if self.is_empty() {
            return Err(PathError::NoFolders);
        }
        let roots: Vec<_> = self.0.iter().filter_map(|root| root.canonicalize().ok()).collect();
        if leaves_the_disks(path) && !self.0.iter().chain(&roots).any(|root| path.starts_with(root))
        {
            return Err(PathError::Outside);
        }
        let mut candidates = roots.iter().map(|root| root.join(path));
        let first = candidates.clone().next();
        let path = candidates.find(|path| path.exists()).or(first).ok_or(PathError::Outside)?;
        let real = path
            .ancestors()
            .find_map(|known| Some((known.canonicalize().ok()?, path.strip_prefix(known).ok()?)))
            .filter(|(_, rest)| rest.components().all(|part| matches!(part, Component::Normal(_))))
            .map(|(known, rest)| known.components().chain(rest.components()).collect::<PathBuf>())
            .ok_or(PathError::Outside)?;

        let root = roots.iter().filter(|root| real.starts_with(root)).max();
        let root = root.ok_or(PathError::Outside)?;
        if real.ancestors().take_while(|part| part != root).any(is_hidden) {
            return Err(PathError::Hidden);
        }
        Ok(real)
    }
}

/// Why a local path cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PathError {
    /// No folder is allowed at all.
    #[error(
        "no local folder is allowed. If this server runs on the person's own computer, they can name one in `allow_dirs` (or POSTROOM_ALLOW_DIRS), and path then works"
    )]
    NoFolders,
    /// It is in no allowed folder.
    #[error("this path is outside the folders that `allow_dirs` opens on the server's computer")]
    Outside,
    /// It, or a folder on the way, is hidden.
    #[error("hidden files and folders are never used")]
    Hidden,
    /// It is a folder, device or pipe.
    #[error("this path is not a regular file")]
    NotAFile,
    /// The system refused.
    #[error("this path cannot be used: {0}")]
    Io(#[from] io::Error),
    /// The file is too large, or could not be copied.
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

/// Writes under a temporary name first, so that a part of a file never has the real one.
fn write_new(file: &VerifiedFile, directory: &Path) -> io::Result<PathBuf> {
    let mut copy = tempfile::NamedTempFile::new_in(directory)?;
    file.copy_to(copy.as_file_mut())?;
    let (stem, extension) = split_extension(file.name());
    let mut path = directory.join(file.name());
    for number in 2..100_000 {
        match copy.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => copy = taken.file,
            Err(failed) => return Err(failed.error),
        }
        path.set_file_name(format!("{stem} ({number}){extension}"));
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

/// As a mail program does, so that the system checks a stranger's program before it runs.
#[cfg(target_os = "macos")]
fn mark_as_download(path: &Path) -> io::Result<()> {
    let mark = format!("0081;{:08x};postroom;", chrono::Utc::now().timestamp());
    let flags = rustix::fs::XattrFlags::empty();
    Ok(rustix::fs::setxattr(path, "com.apple.quarantine", mark.as_bytes(), flags)?)
}

/// As a mail program does, so that Office opens a stranger's document with its macros blocked.
#[cfg(windows)]
fn mark_as_download(path: &Path) -> io::Result<()> {
    let mut stream = path.as_os_str().to_owned();
    stream.push(":Zone.Identifier");
    fs::write(stream, "[ZoneTransfer]\r\nZoneId=3\r\n")
}

/// Whether it names a Windows share or device. Even a look at `\\host\share` logs in to that host.
fn leaves_the_disks(path: &Path) -> bool {
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    !matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_))
}

fn as_path(text: &str) -> PathBuf {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "file");
    url.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| expand_home(Path::new(text)))
}

fn is_hidden(path: &Path) -> bool {
    #[cfg(windows)]
    {
        use std::os::windows::fs::MetadataExt;
        const HIDDEN: u32 = 0x2;
        if path.metadata().is_ok_and(|metadata| metadata.file_attributes() & HIDDEN != 0) {
            return true;
        }
    }
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

#[cfg(test)]
#[cfg(windows)]
mod tests {
    use super::*;

    #[test]
    fn shares_and_devices_are_told_from_disks() {
        for path in [r"\\a\b\c", "//a/b/c", "file://a/b/c", r"\\?\UNC\a\b", r"\\.\pipe\a"] {
            assert!(leaves_the_disks(&as_path(path)), "{path}");
        }
        for path in [r"C:\a", r"\\?\C:\a", "file:///C:/a", "a/b"] {
            assert!(!leaves_the_disks(&as_path(path)), "{path}");
        }
    }
}
