//! Bounded access to the two containers that most formats are packed in.

use std::io::{BufRead, BufReader, Cursor, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cfb::CompoundFile;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::Error;

/// A zip archive.
pub struct Zip<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Zip<'a> {
    /// Reads the archive's directory.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        if !matches!(
            bytes,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..]
        ) {
            return Err(Error::Unrecognised);
        }
        let archive = ZipArchive::new(Cursor::new(bytes));
        archive.map(Self).map_err(|_| {
            Error::damaged("its zip directory is missing or broken, as when a file is cut short")
        })
    }

    /// The names of all entries, in the archive's order.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.0.file_names().map(|name| name.unwrap_or_default().into_owned())
    }

    /// What the directory says of each entry, in its order.
    pub(crate) fn entries(&self) -> impl Iterator<Item = Result<Entry, Error>> {
        let mut archive = self.0.clone();
        self.names().enumerate().map(move |(index, name)| {
            let entry = archive.by_index_raw(index).map_err(|_| broken())?;
            Ok(Entry { index, name, size: entry.size(), is_encrypted: entry.encrypted() })
        })
    }

    /// Whether there is an entry of this name.
    pub fn has(&self, name: &str) -> bool {
        self.index(name).is_some()
    }

    /// The stated size of the entry of this name.
    pub fn size(&self, name: &str) -> Option<u64> {
        Some(self.0.clone().by_index_raw(self.index(name)?).ok()?.size())
    }

    /// Unpacks the entry of this name.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        self.read_index(self.index(name).ok_or_else(missing)?, None)
    }

    /// Hands over the entry of this name as it is unpacked, for one too large to hold.
    pub fn stream<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut dyn BufRead) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut archive = self.0.clone();
        let entry =
            archive.by_index(self.index(name).ok_or_else(missing)?).map_err(|_| broken())?;
        read(&mut BufReader::with_capacity(64 * 1024, entry))
    }

    /// Unpacks the entry at this place in the directory.
    pub fn read_index(&self, index: usize, password: Option<&str>) -> Result<Vec<u8>, Error> {
        // A clone shares the directory, so threads can unpack side by side.
        let mut archive = self.0.clone();
        let entry = match password {
            Some(password) => archive.by_index_decrypt(index, password.as_bytes()),
            None => archive.by_index(index),
        };
        let entry = entry.map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => Error::PasswordNeeded,
            ZipError::InvalidPassword => Error::WrongPassword,
            ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
                Error::Unsupported("this kind of zip compression or encryption".into())
            }
            _ => broken(),
        })?;
        let size = entry.size();
        unpack(entry, size)
    }

    /// Office matches part names in any letter case, and some writers use backslashes.
    fn index(&self, name: &str) -> Option<usize> {
        let name = name.trim_start_matches('/');
        let loosely =
            || self.names().position(|own| own.replace('\\', "/").eq_ignore_ascii_case(name));
        self.0.index_for_name(name).or_else(loosely)
    }
}

/// A file or folder in a zip archive.
pub(crate) struct Entry {
    pub(crate) index: usize,
    pub(crate) name: String,
    pub(crate) size: u64,
    pub(crate) is_encrypted: bool,
}

/// A compound file (MS-CFB). Stream names are paths such as `ObjectPool/_1/Ole`.
pub struct Compound<'a>(Mutex<CompoundFile<Cursor<&'a [u8]>>>);

impl<'a> Compound<'a> {
    /// Reads the file's directory.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        if !bytes.starts_with(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1") {
            return Err(Error::Unrecognised);
        }
        let file = CompoundFile::open(Cursor::new(bytes))
            .map_err(|_| Error::damaged("its compound file directory is broken"))?;
        Ok(Self(Mutex::new(file)))
    }

    /// The names directly inside a storage; the root is `/`.
    pub fn names(&self, storage: &str) -> Vec<String> {
        self.file()
            .read_storage(storage)
            .into_iter()
            .flatten()
            .map(|entry| entry.name().to_owned())
            .collect()
    }

    /// The path of a storage and of all below it, parents first, and whether each is a stream.
    pub fn walk(&self, storage: &str) -> Vec<(String, bool)> {
        let path = |entry: &cfb::Entry| entry.path().to_string_lossy().replace('\\', "/");
        let file = self.file();
        let entries = file.walk_storage(storage).into_iter().flatten();
        entries.map(|entry| (path(&entry), entry.is_stream())).collect()
    }

    /// Whether there is a stream or storage of this name.
    pub fn has(&self, name: &str) -> bool {
        self.file().exists(name)
    }

    /// Loads the stream of this name.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        let stream = self.file().open_stream(name).map_err(|_| missing())?;
        let size = stream.len();
        unpack(stream, size)
    }

    fn file(&self) -> MutexGuard<'_, CompoundFile<Cursor<&'a [u8]>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The stated size is checked first and then not believed.
pub(crate) fn unpack(entry: impl Read, stated_size: u64) -> Result<Vec<u8>, Error> {
    let too_large = || {
        Error::TooLarge(format!("a part of it unpacks to more than {} MiB", MAX_ENTRY_BYTES >> 20))
    };
    if stated_size > MAX_ENTRY_BYTES {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(stated_size as usize);
    let size = entry.take(MAX_ENTRY_BYTES + 1).read_to_end(&mut bytes).map_err(|_| broken())?;
    if size as u64 > MAX_ENTRY_BYTES { Err(too_large()) } else { Ok(bytes) }
}

fn missing() -> Error {
    Error::damaged("a part that it needs is missing")
}

fn broken() -> Error {
    Error::damaged("a part of it cannot be unpacked")
}

const MAX_ENTRY_BYTES: u64 = 200 << 20;
