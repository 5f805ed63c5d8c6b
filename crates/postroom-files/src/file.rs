//! The one type in which every route ends.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::{Bound, Range, RangeBounds};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tempfile::TempPath;
use tokio::task::spawn_blocking;

use crate::{HumanSize, MediaType, Sha256, harmless_name};

/// A whole file whose size and digest are known, made by a [`Spool`](crate::Spool).
///
/// Its bytes are on disk and never change. Clones share them, and any number of readers can work
/// at once.
#[derive(Clone, Debug)]
pub struct VerifiedFile {
    info: FileInfo,
    by_content: Option<MediaType>,
    file: Arc<File>,
    path: Option<Arc<TempPath>>,
}

impl VerifiedFile {
    pub(crate) fn new(
        info: FileInfo,
        by_content: Option<MediaType>,
        file: Arc<File>,
        path: Option<TempPath>,
    ) -> Self {
        Self { info, by_content, file, path: path.map(Arc::new) }
    }

    /// Where it is, if its spool was [named](crate::Spool::named).
    pub(crate) fn path(&self) -> Option<&Path> {
        Some(self.path.as_deref()?)
    }

    /// Name, type, size and digest together.
    pub fn info(&self) -> &FileInfo {
        &self.info
    }

    /// The file's name, always [harmless](harmless_name).
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The file's type.
    pub fn media_type(&self) -> &MediaType {
        &self.info.media_type
    }

    /// The number of bytes.
    pub fn size(&self) -> u64 {
        self.info.size
    }

    /// The digest of the bytes.
    pub fn sha256(&self) -> Sha256 {
        self.info.sha256
    }

    /// Whether the file's type [matches](MediaType::matches) one of `patterns`, or there are none.
    ///
    /// A PDF or a bitmap must also start like one, so renaming a file does not get it through.
    pub fn is_accepted_by(&self, patterns: &[String]) -> bool {
        patterns.is_empty()
            || (patterns.iter().any(|pattern| self.media_type().matches(pattern))
                && self.media_type().is_borne_out_by(self.by_content.as_ref()))
    }

    /// Whether all of it is UTF-8 with no NUL, and so survives as a JSON string.
    pub async fn is_text(&self) -> io::Result<bool> {
        let (mut chunks, mut held) = (self.stream(), Vec::new());
        while let Some(chunk) = chunks.try_next().await? {
            if chunk.contains(&0) {
                return Ok(false);
            }
            held.extend_from_slice(&chunk);
            match str::from_utf8(&held) {
                Ok(_) => held.clear(),
                // A piece may end inside a character.
                Err(error) if error.error_len().is_none() => {
                    drop(held.drain(..error.valid_up_to()))
                }
                Err(_) => return Ok(false),
            }
        }
        Ok(held.is_empty())
    }

    /// Servers also label archives and pictures as HTML, and pages as PDF.
    pub(crate) fn is_web_page(&self) -> bool {
        let looks_like = |pattern| self.by_content.as_ref().map(|found| found.matches(pattern));
        if self.media_type().matches("text/html") {
            return looks_like("text/*") != Some(false);
        }
        looks_like("text/html") == Some(true)
            && (self.media_type().has_signature() || self.media_type().is_binary())
    }

    /// The same bytes and type under another name, which is made harmless.
    #[must_use]
    pub fn with_name(mut self, name: &str) -> Self {
        self.info.name = harmless_name(name);
        self
    }

    /// The same bytes and name with another type.
    #[must_use]
    pub fn with_media_type(mut self, media_type: MediaType) -> Self {
        self.info.media_type = media_type;
        self
    }

    /// All the bytes, in pieces of 256 KiB.
    pub fn stream(&self) -> ByteStream {
        self.stream_range(..)
    }

    /// Some of the bytes. A range that reaches past the end stops there.
    pub fn stream_range(&self, range: impl RangeBounds<u64>) -> ByteStream {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        stream_of(Arc::clone(&self.file), start..end.min(self.size()))
    }

    /// A blocking, unbuffered reader with a position of its own.
    pub fn reader(&self) -> FileReader {
        FileReader { file: Arc::clone(&self.file), position: 0, size: self.size() }
    }

    /// All the bytes in memory, for a caller that cannot work in pieces.
    pub async fn to_vec(&self) -> io::Result<Vec<u8>> {
        let file = Arc::clone(&self.file);
        let size = usize::try_from(self.size()).map_err(io::Error::other)?;
        spawn_blocking(move || read_exactly(file, 0, size)).await?
    }

    /// Writes all the bytes, blocking.
    pub fn copy_to(&self, writer: &mut impl Write) -> io::Result<()> {
        io::copy(&mut io::BufReader::with_capacity(CHUNK_BYTES, self.reader()), writer).map(drop)
    }
}

/// All that is known about a file, without its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileInfo {
    /// The file's name.
    #[serde(rename = "filename")]
    pub name: String,
    /// The file's type.
    #[serde(rename = "contentType")]
    pub media_type: MediaType,
    /// The number of bytes.
    pub size: u64,
    /// The digest of the bytes.
    pub sha256: Sha256,
}

/// `invoice.pdf (application/pdf, 48 KB)`
impl fmt::Display for FileInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.name, self.media_type.essence(), HumanSize(self.size))
    }
}

/// A file's bytes, piece by piece.
pub type ByteStream = BoxStream<'static, io::Result<Bytes>>;

/// Reads a [`VerifiedFile`], blocking.
#[derive(Clone, Debug)]
pub struct FileReader {
    file: Arc<File>,
    position: u64,
    size: u64,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.position)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// Streams a range of a file, reading one piece ahead. A file that ends early is an error.
pub(crate) fn stream_of(file: Arc<File>, range: Range<u64>) -> ByteStream {
    let end = range.end;
    stream::iter(range.step_by(CHUNK_BYTES))
        .map(move |position| {
            let file = Arc::clone(&file);
            let count = (end - position).min(CHUNK_BYTES as u64) as usize;
            spawn_blocking(move || read_exactly(file, position, count))
        })
        .buffered(2)
        .map(|read| Ok(Bytes::from(read??)))
        .boxed()
}

fn read_exactly(file: Arc<File>, position: u64, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    FileReader { file, position, size: position + count as u64 }.read_exact(&mut bytes)?;
    Ok(bytes)
}

pub(crate) const CHUNK_BYTES: usize = 256 * 1024;
