//! Fetched bytes, in memory if they are few and in an unlinked file if not.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Debug)]
pub(crate) enum Blob {
    Memory(Cursor<Vec<u8>>),
    /// The stretch of the file that is still to be read.
    Disk(SpoolFile, Range<u64>),
}

impl Blob {
    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.get_ref().len() as u64,
            Self::Disk(_, range) => range.end - range.start,
        }
    }

    /// Its first `limit` bytes.
    pub(crate) fn truncated(mut self, limit: u64) -> Self {
        let length = self.len().min(limit);
        match &mut self {
            Self::Memory(bytes) => bytes.get_mut().truncate(length as usize),
            Self::Disk(_, range) => range.end = range.start + length,
        }
        self
    }

    pub(crate) fn into_vec(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.len() as usize);
        self.read_to_end(&mut bytes).map(|_| bytes)
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Memory(Cursor::new(bytes))
    }
}

impl Read for Blob {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Memory(bytes) => bytes.read(buffer),
            Self::Disk(spool, range) => {
                let mut file = spool.lock();
                file.seek(SeekFrom::Start(range.start))?;
                let length = (&*file).take(range.end - range.start).read(buffer)?;
                range.start += length as u64;
                Ok(length)
            }
        }
    }
}

/// One file for any number of blobs, since a process may open few.
#[derive(Clone, Debug)]
pub(crate) struct SpoolFile(Arc<Mutex<File>>);

impl SpoolFile {
    pub(crate) fn lock(&self) -> MutexGuard<'_, File> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<File> for SpoolFile {
    fn from(file: File) -> Self {
        Self(Arc::new(Mutex::new(file)))
    }
}
