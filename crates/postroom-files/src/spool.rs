//! The only way to make a [`VerifiedFile`].

use std::fs::File;
use std::io::{self, Write};
use std::mem;
use std::pin::pin;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use ring::digest::{Context, SHA256};
use tempfile::{NamedTempFile, TempPath};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::file::{CHUNK_BYTES, stream_of};
use crate::{FileInfo, HumanSize, MediaType, Sha256, VerifiedFile, harmless_name};

/// Collects bytes in a temporary file that has no name, hashing them and holding them to a cap.
///
/// The system frees the file when its last user is dropped, after a crash too.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), postroom_files::SpoolError> {
/// let mut spool = postroom_files::Spool::new(1024)?;
/// spool.write(b"a,b\n").await?;
/// let file = spool.finish("table.csv", None).await?;
/// assert_eq!((file.size(), file.media_type().essence()), (4, "text/csv"));
/// # Ok(()) }
/// ```
pub struct Spool {
    file: Arc<File>,
    path: Option<TempPath>,
    max_bytes: u64,
    size: u64,
    hash: Context,
    start: Vec<u8>,
    buffer: Vec<u8>,
    /// The write of the previous buffer, which runs while this one fills, and hands it back.
    writing: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Spool {
    /// An empty spool that takes up to `max_bytes`.
    pub fn new(max_bytes: u64) -> Result<Self, SpoolError> {
        Ok(Self::on(tempfile::tempfile()?, None, max_bytes))
    }

    /// One whose file has a name, and can therefore be kept without a copy.
    pub(crate) fn named(file: NamedTempFile, max_bytes: u64) -> Self {
        let (file, path) = file.into_parts();
        Self::on(file, Some(path), max_bytes)
    }

    fn on(file: File, path: Option<TempPath>, max_bytes: u64) -> Self {
        Self {
            file: Arc::new(file),
            path,
            max_bytes,
            size: 0,
            hash: Context::new(&SHA256),
            start: Vec::new(),
            buffer: Vec::new(),
            writing: None,
        }
    }

    /// Spools bytes that are already in memory. See [`Spool::finish`] for the other arguments.
    pub async fn from_bytes(
        bytes: &[u8],
        name: &str,
        declared_type: Option<&str>,
    ) -> Result<VerifiedFile, SpoolError> {
        let mut spool = Self::new(u64::MAX)?;
        spool.write(bytes).await?;
        spool.finish(name, declared_type).await
    }

    /// Spools a copy of an open file. See [`Spool::finish`] for the other arguments.
    pub async fn from_file(
        file: File,
        max_bytes: u64,
        name: &str,
        declared_type: Option<&str>,
    ) -> Result<VerifiedFile, SpoolError> {
        let size = file.metadata()?.len();
        if size > max_bytes {
            return Err(SpoolError::TooLarge { max_bytes });
        }
        let mut spool = Self::new(max_bytes)?;
        spool.write_stream(stream_of(Arc::new(file), 0..size)).await?;
        spool.finish(name, declared_type).await
    }

    /// Adds bytes. Pieces of any size are fine: small ones are gathered.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), SpoolError> {
        self.size = self.size.saturating_add(bytes.len() as u64);
        self.check_cap()?;
        self.start.extend(bytes.iter().take(START_BYTES - self.start.len()));
        // Only full buffers are written: the page cache takes aligned writes a quarter sooner.
        let mut rest = bytes;
        while !rest.is_empty() {
            if self.buffer.len() == CHUNK_BYTES {
                self.write_buffer().await?;
            }
            let (chunk, after) = rest.split_at(rest.len().min(CHUNK_BYTES - self.buffer.len()));
            self.hash.update(chunk);
            self.buffer.extend_from_slice(chunk);
            rest = after;
        }
        Ok(())
    }

    /// Adds all that a stream gives.
    pub async fn write_stream<B: AsRef<[u8]>>(
        &mut self,
        stream: impl Stream<Item = io::Result<B>>,
    ) -> Result<(), SpoolError> {
        let mut stream = pin!(stream);
        while let Some(chunk) = stream.try_next().await? {
            self.write(chunk.as_ref()).await?;
        }
        Ok(())
    }

    /// How many bytes have been added.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Ends the file. `name` is made [harmless](harmless_name), and the type is
    /// [detected](MediaType::detect) with the help of what the file's sender declared.
    ///
    /// Fails if any write failed or was cancelled, so a part never passes for the whole.
    pub async fn finish(
        mut self,
        name: &str,
        declared_type: Option<&str>,
    ) -> Result<VerifiedFile, SpoolError> {
        self.check_cap()?;
        self.write_buffer().await?;
        self.written_buffer().await?;
        if self.file.metadata()?.len() != self.size {
            return Err(io::Error::other("some of its bytes were not written").into());
        }
        let name = harmless_name(name);
        let media_type = MediaType::detect(&name, declared_type, &self.start);
        let sha256 = Sha256::from_ring(self.hash.finish());
        let info = FileInfo { name, media_type, size: self.size, sha256 };
        Ok(VerifiedFile::new(info, MediaType::from_content(&self.start), self.file, self.path))
    }

    fn check_cap(&self) -> Result<(), SpoolError> {
        if self.size > self.max_bytes {
            return Err(SpoolError::TooLarge { max_bytes: self.max_bytes });
        }
        Ok(())
    }

    async fn write_buffer(&mut self) -> io::Result<()> {
        let empty = self.written_buffer().await?;
        let mut full = mem::replace(&mut self.buffer, empty);
        let file = Arc::clone(&self.file);
        self.writing = Some(spawn_blocking(move || {
            (&*file).write_all(&full)?;
            full.clear();
            Ok(full)
        }));
        Ok(())
    }

    async fn written_buffer(&mut self) -> io::Result<Vec<u8>> {
        match self.writing.take() {
            Some(writing) => writing.await?,
            None => Ok(Vec::new()),
        }
    }
}

/// Why bytes could not be spooled.
#[derive(Debug, thiserror::Error)]
pub enum SpoolError {
    /// More bytes came than the cap allows.
    #[error("the file is larger than the limit of {}", HumanSize(*max_bytes))]
    TooLarge {
        /// The cap.
        max_bytes: u64,
    },
    /// The source or the temporary folder failed.
    #[error("the file could not be copied: {0}")]
    Io(#[from] io::Error),
}

/// How much of a file's start is kept, to tell its type from.
pub(crate) const START_BYTES: usize = 8192;
