//! A finished message, which streams any number of times.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use encodify::base64;
use postroom_files::VerifiedFile;

/// A message that is ready to leave or to be filed. Cloning is cheap.
#[derive(Clone)]
pub struct Outgoing {
    pub(super) message_id: String,
    pub(super) bcc_header: Vec<u8>,
    pub(super) segments: Arc<[Segment]>,
    pub(crate) eight_bit: bool,
}

/// Which reader a message is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edition {
    /// Its recipients, who must not see Bcc.
    Delivered,
    /// Its author, in Sent or Drafts.
    Filed,
}

pub(super) enum Segment {
    Bytes(Vec<u8>),
    Base64(VerifiedFile),
    /// A file as it is, from this offset on.
    Verbatim(VerifiedFile, u64),
}

impl Outgoing {
    /// Its Message-ID, without angle brackets.
    pub fn message_id(&self) -> &str {
        &self.message_id
    }

    /// Its exact size in bytes, as SMTP's SIZE counts them.
    pub fn size(&self, edition: Edition) -> u64 {
        self.prefix(edition).len() as u64 + self.segments.iter().map(Segment::size).sum::<u64>()
    }

    /// Its bytes, in pieces of bounded size. A file that has become unreadable is an error.
    pub fn chunks(&self, edition: Edition) -> impl Iterator<Item = io::Result<Vec<u8>>> + Send {
        let prefix = std::iter::once(Ok(self.prefix(edition).to_vec()));
        let (mut segments, mut offset) = (self.segments.as_ref(), 0);
        prefix.chain(std::iter::from_fn(move || {
            let mut chunk = Vec::new();
            while chunk.len() < CHUNK {
                let Some((segment, rest)) = segments.split_first() else { break };
                match segment.append_piece(offset, &mut chunk) {
                    Ok(Some(next)) => offset = next,
                    Ok(None) => (segments, offset) = (rest, 0),
                    Err(error) => return Some(Err(error)),
                }
            }
            (!chunk.is_empty()).then_some(Ok(chunk))
        }))
    }

    fn prefix(&self, edition: Edition) -> &[u8] {
        if edition == Edition::Filed { &self.bcc_header } else { &[] }
    }
}

impl Segment {
    fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::Base64(file) => base64_size(file.size()),
            Self::Verbatim(file, start) => file.size() - start,
        }
    }

    /// Adds the piece at `offset` to `chunk`, and gives the offset of the next if there is one.
    fn append_piece(&self, offset: u64, chunk: &mut Vec<u8>) -> io::Result<Option<u64>> {
        let (file, start) = match self {
            Self::Bytes(bytes) => {
                chunk.extend(bytes);
                return Ok(None);
            }
            Self::Base64(file) => (file, offset),
            Self::Verbatim(file, start) => (file, start + offset),
        };
        let mut piece = vec![0; (file.size() - start).min(CHUNK as u64) as usize];
        let mut reader = file.reader();
        reader.seek(SeekFrom::Start(start))?;
        reader.read_exact(&mut piece)?;
        if let Self::Verbatim(..) = self {
            chunk.extend(&piece);
        } else if !piece.is_empty() {
            base64::MIME.encode_append(&piece, chunk);
            if !chunk.ends_with(b"\r\n") {
                chunk.extend(b"\r\n");
            }
        }
        let length = piece.len() as u64;
        Ok((start + length < file.size()).then_some(offset + length))
    }
}

/// How many bytes `size` bytes take in a message.
pub fn base64_size(size: u64) -> u64 {
    size.div_ceil(3) * 4 + size.div_ceil(LINE as u64) * 2
}

/// Whether a file can go into a message as it is (RFC 2045 §2.7, §2.8).
#[derive(Clone, Copy, Default)]
pub(super) struct Lines {
    pub(super) eight_bit: bool,
    /// It holds a NUL or a lone CR or LF, which servers would change or misread.
    pub(super) binary: bool,
    pub(super) overlong: bool,
    pub(super) ends_with_line_end: bool,
}

impl Lines {
    pub(super) fn of(file: &VerifiedFile) -> io::Result<Self> {
        let mut reader = BufReader::with_capacity(CHUNK, file.reader());
        let (mut lines, mut line) = (Self::default(), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            let text = line.strip_suffix(b"\r\n");
            lines.ends_with_line_end = text.is_some();
            let text = text.unwrap_or(&line);
            lines.eight_bit |= !text.is_ascii();
            lines.binary |= memchr::memchr3(0, b'\r', b'\n', text).is_some();
            lines.overlong |= text.len() > 998;
            line.clear();
        }
        Ok(lines)
    }
}

/// The bytes that one line of base64 holds.
const LINE: usize = 57;
const CHUNK: usize = LINE * 2048;
