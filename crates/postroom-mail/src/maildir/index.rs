//! One Maildir folder, with UIDs for its messages.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use postroom_files::create_private_folder;

use crate::compose::{Edition, Outgoing};
use crate::{Error, Flags, Locator, Result};

/// The messages of a folder at one moment.
///
/// Maildir has no UIDs, so a file in the folder lists its UIDVALIDITY and then every name that
/// was ever seen there. A message's UID is its line.
pub(super) struct Index {
    pub(super) validity: u32,
    pub(super) entries: BTreeMap<u32, Entry>,
}

pub(super) struct Entry {
    pub(super) path: PathBuf,
}

impl Index {
    pub(super) fn load(folder: &Path) -> io::Result<Self> {
        let mut list =
            OpenOptions::new().read(true).append(true).create(true).open(folder.join(UID_LIST))?;
        list.lock()?;
        let mut text = String::new();
        list.read_to_string(&mut text)?;
        // A crash may have left half a line, which must not run into the next.
        let mut added = match text.chars().last() {
            None => format!("{}\n", fastrand::u32(1..)),
            Some('\n') => String::new(),
            Some(_) => "\n".to_owned(),
        };
        let validity = text.lines().chain(added.lines()).next().and_then(|line| line.parse().ok());
        let known: HashMap<&str, u32> = text.lines().zip(0..).skip(1).collect();

        let (mut entries, mut newcomers) = (BTreeMap::new(), Vec::new());
        for entry in files_of(folder)? {
            match known.get(entry.name_and_letters().0) {
                Some(uid) => drop(entries.insert(*uid, entry)),
                None => newcomers.push(entry),
            }
        }
        newcomers.sort_by_cached_key(|entry| (entry.received(), entry.path.clone()));
        for (entry, uid) in newcomers.into_iter().zip(text.lines().count().max(1) as u32..) {
            added.extend([entry.name_and_letters().0, "\n"]);
            entries.insert(uid, entry);
        }
        list.write_all(added.as_bytes())?;
        Ok(Self { validity: validity.unwrap_or(1), entries })
    }

    pub(super) fn entry(&self, at: &Locator) -> Result<&Entry> {
        if at.validity != self.validity {
            return Err(Error::Stale);
        }
        self.entries.get(&at.uid).filter(|entry| !entry.flags().deleted).ok_or(Error::Gone)
    }

    /// The UID of each message by its path.
    pub(super) fn uids(&self) -> HashMap<&Path, u32> {
        self.entries.iter().map(|(uid, entry)| (entry.path.as_path(), *uid)).collect()
    }
}

impl Entry {
    pub(super) fn flags(&self) -> Flags {
        let has = |letter| self.name_and_letters().1.contains(letter);
        let (seen, answered, flagged) = (has('S'), has('R'), has('F'));
        Flags { seen, answered, flagged, draft: has('D'), deleted: has('T'), labels: Vec::new() }
    }

    pub(super) fn received(&self) -> SystemTime {
        fs::metadata(&self.path).and_then(|file| file.modified()).unwrap_or(UNIX_EPOCH)
    }

    pub(super) fn open(&self) -> Result<File> {
        File::open(&self.path).map_err(gone_if_missing)
    }

    /// Turns each flag's letter on or off, and keeps the letters that other programs added.
    pub(super) fn mark(&self, folder: &Path, changes: &[(char, Option<bool>)]) -> Result<()> {
        let (name, letters) = self.name_and_letters();
        let mut letters: std::collections::BTreeSet<_> = letters.chars().collect();
        for (letter, on) in changes {
            match on {
                Some(true) => letters.insert(*letter),
                Some(false) => letters.remove(letter),
                None => continue,
            };
        }
        let path = path_in(folder, name, &letters.into_iter().collect::<String>());
        fs::rename(&self.path, path).map_err(gone_if_missing)
    }

    /// The new name keeps a message that comes back from taking its old UID.
    pub(super) fn move_to(&self, folder: &Path) -> Result<PathBuf> {
        let path = path_in(folder, &unique_name(), self.name_and_letters().1);
        fs::rename(&self.path, &path).map_err(gone_if_missing).map(|()| path)
    }

    fn name_and_letters(&self) -> (&str, &str) {
        let name = self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        [":2,", ";2,", "!2,"].iter().find_map(|mark| name.rsplit_once(mark)).unwrap_or((name, ""))
    }
}

/// Makes the three folders of a Maildir.
pub(crate) fn create(folder: &Path) -> io::Result<()> {
    PARTS.iter().try_for_each(|part| create_private_folder(&folder.join(part)))
}

/// Removes a Maildir that holds nothing but bookkeeping, and leaves any other whole.
pub(super) fn remove_if_empty(folder: &Path) -> io::Result<()> {
    let mut bookkeeping = Vec::new();
    for child in fs::read_dir(folder)? {
        let child = child?;
        let name = child.file_name().to_string_lossy().into_owned();
        if BOOKKEEPING.iter().any(|start| name.starts_with(start)) {
            bookkeeping.push(child.path());
        } else if !PARTS.contains(&name.as_str()) {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
    }
    // The system removes a folder only while it is empty, so mail that arrives now is safe.
    let removed = PARTS.iter().try_for_each(|part| match fs::remove_dir(folder.join(part)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    });
    let removed = removed.and_then(|()| {
        for path in bookkeeping {
            // Courier keeps folders of its own.
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
        }
        fs::remove_dir(folder)
    });
    removed.or_else(|error| create(folder).and(Err(error)))
}

/// Writes a whole message under `tmp`, where no reader looks and from where a drop removes it.
pub(crate) fn stage(
    folder: &Path,
    message: &Outgoing,
    edition: Edition,
) -> io::Result<tempfile::TempPath> {
    let (file, path) = tempfile::NamedTempFile::new_in(folder.join("tmp"))?.into_parts();
    let mut writer = BufWriter::new(file);
    message.chunks(edition).try_for_each(|chunk| writer.write_all(&chunk?))?;
    writer.into_inner()?.sync_all()?;
    Ok(path)
}

pub(crate) fn unique_name() -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("{}.M{:06}R{:016x}.postroom", now.as_secs(), now.subsec_micros(), fastrand::u64(..))
}

pub(super) fn path_in(folder: &Path, name: &str, letters: &str) -> PathBuf {
    // Windows allows no colon in a name; mbsync uses the semicolon there.
    let mark = if cfg!(windows) { ';' } else { ':' };
    folder.join("cur").join(format!("{name}{mark}2,{letters}"))
}

pub(super) fn files_of(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let new = match fs::read_dir(folder.join("new")) {
        // A removal that was cut short has left `cur` alone.
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        new => Some(new?),
    };
    for file in new.into_iter().flatten().chain(fs::read_dir(folder.join("cur"))?) {
        let file = file?;
        let name = file.file_name();
        if name.to_str().is_some_and(|name| !name.starts_with('.') && !name.contains('\n')) {
            entries.push(Entry { path: file.path() });
        }
    }
    Ok(entries)
}

fn gone_if_missing(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::NotFound { Error::Gone } else { error.into() }
}

const UID_LIST: &str = "postroom-uids";
/// In the order that mail passes through them, so none can slip past a removal.
const PARTS: [&str; 3] = ["tmp", "new", "cur"];
/// How the names start of what postroom, mail servers and mbsync keep in a folder.
const BOOKKEEPING: &[&str] = &[
    UID_LIST,
    "maildirfolder",
    "dovecot.",
    "dovecot-",
    "courierimap",
    "courierpop",
    ".uidvalidity",
    ".mbsyncstate",
    ".isyncuidmap",
    ".DS_Store",
];
