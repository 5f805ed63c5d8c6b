//! Checks on base64 that a model typed, which can lose or repeat a run and still be valid.

mod pdf;
mod pictures;

use std::io::{self, Cursor, Read};

use tokio::task::spawn_blocking;
use zip::ZipArchive;
use zip::result::ZipError;

use crate::{HumanSize, MediaType};

/// Decodes standard, padded base64. Line breaks and the start of a `data:` address are let by.
pub fn decode_content(text: &str, max_bytes: u64) -> Result<Vec<u8>, ContentError> {
    let after_label = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    let mut digits = after_label.map_or(text, |(_, digits)| digits).as_bytes().to_vec();
    digits.retain(|byte| !byte.is_ascii_whitespace());
    let size = digits.iter().filter(|digit| **digit != b'=').count() as u64 * 3 / 4;
    if size > max_bytes {
        return Err(ContentError::TooLarge { size, max_bytes });
    }
    let bytes = base64_simd::STANDARD.decode_to_vec(digits).ok();
    bytes.filter(|bytes| !bytes.is_empty()).ok_or(ContentError::NotBase64)
}

/// How sure it is that bytes are the file that was meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// No model typed them, or checksums cover them: `sha256`, or those inside PNG and ZIP.
    Whole,
    /// The format's structure is sound, and some damage would not show in it: JPEG, GIF, PDF.
    Structure,
    /// Nothing could check them.
    None,
}

impl Proof {
    /// Checks bytes by their own format. `expected` catches a file whose very start is damaged.
    pub async fn of(bytes: Vec<u8>, expected: Option<MediaType>) -> Result<Self, ContentError> {
        let checked = spawn_blocking(move || check(&bytes, expected.as_ref())).await;
        checked.unwrap_or(Err("it cannot be read")).map_err(ContentError::Damaged)
    }

    /// What a result should say about a file with this proof, after its name.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Structure => {
                Some("was typed as base64 without sha256; only its structure was checked")
            }
            Self::None => Some("is unverified: it was typed as base64, and no sha256 came with it"),
        }
    }
}

/// Why typed base64 is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ContentError {
    /// It is past the ceiling.
    #[error("this base64 holds {}, and the ceiling is {}", HumanSize(*size), HumanSize(*max_bytes))]
    TooLarge {
        /// The bytes that it holds.
        size: u64,
        /// The ceiling.
        max_bytes: u64,
    },
    /// It has a foreign character or the wrong length.
    #[error(
        "this is not valid base64, so it was damaged or cut short; do not type it again. A text file goes unencoded, as `text`"
    )]
    NotBase64,
    /// The format's structure is broken in this way.
    #[error("the file was damaged while it was typed as base64 ({0}); do not type it again")]
    Damaged(&'static str),
}

/// An error says what is broken.
type Verdict = Result<Proof, &'static str>;

fn check(bytes: &[u8], expected: Option<&MediaType>) -> Verdict {
    let found = MediaType::from_content(bytes);
    match (found.as_ref().map(MediaType::essence), expected) {
        (Some("image/png"), _) => pictures::png(bytes),
        (Some("image/jpeg"), _) => pictures::jpeg(bytes),
        (Some("image/gif"), _) => pictures::gif(bytes),
        (Some("application/pdf"), _) => pdf::check(bytes),
        _ if bytes.starts_with(b"PK\x03\x04") => zip(bytes),
        // An empty archive, and a PDF with other bytes before its header.
        _ if bytes.starts_with(b"PK\x05\x06") => zip(bytes),
        (None, Some(expected)) if expected.matches("application/pdf") => pdf::check(bytes),
        (None, Some(expected)) if expected.is_binary() => Err("it does not start like its type"),
        _ => Ok(Proof::None),
    }
}

/// An entry's CRC covers any archive inside it, so there is no need to go deeper.
fn zip(bytes: &[u8]) -> Verdict {
    let mut archive = ZipArchive::new(Cursor::new(bytes))
        .ok()
        .filter(|archive| archive.offset() == 0)
        .ok_or("its ZIP directory is broken")?;
    let (mut proof, mut allowance) = (Proof::Whole, MAX_INFLATED_BYTES);
    for index in 0..archive.len() {
        match archive.by_index(index) {
            Ok(entry) => inflate(entry, &mut allowance).map_err(|_| "a ZIP entry fails its CRC")?,
            Err(ZipError::InvalidArchive(_) | ZipError::Io(_)) => {
                return Err("a ZIP entry is broken");
            }
            // It is encrypted, or compressed in a rare way.
            Err(_) => proof = Proof::Structure,
        }
    }
    Ok(if allowance == 0 { Proof::Structure } else { proof })
}

/// Reads to the end, where a decoder compares its checksum, unless the allowance runs out first.
fn inflate(decoder: impl Read, allowance: &mut u64) -> io::Result<()> {
    *allowance -= io::copy(&mut decoder.take(*allowance), &mut io::sink())?;
    Ok(())
}

const MAX_INFLATED_BYTES: u64 = 32 << 20;
