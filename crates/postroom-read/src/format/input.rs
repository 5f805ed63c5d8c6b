//! The file as a reader sees it.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::time::Instant;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::{Compound, Zip};
use crate::{Error, Options};

/// A file's bytes, and the views of them that several readers try in turn.
pub struct Input<'a> {
    /// The whole file.
    pub bytes: &'a [u8],
    /// Its name: a hint where content cannot tell, as between CSV and other text.
    pub name: &'a str,
    /// What the caller asked for.
    pub options: &'a Options,
    /// When a reader should stop and keep what it has.
    pub deadline: Instant,
    zip: OnceLock<Result<Zip<'a>, Error>>,
    compound: OnceLock<Result<Compound<'a>, Error>>,
    text: OnceLock<Option<Cow<'a, str>>>,
}

impl<'a> Input<'a> {
    /// Wraps a file, opening nothing yet.
    pub fn new(bytes: &'a [u8], name: &'a str, options: &'a Options, deadline: Instant) -> Self {
        let (zip, compound, text) = Default::default();
        Self { bytes, name, options, deadline, zip, compound, text }
    }

    /// Whether the caller asked to see this part.
    pub fn wants(&self, number: u32) -> bool {
        self.options.pages.contains(number)
    }

    /// The numbers of all parts, the wanted ones first.
    pub fn order(&self, count: u32) -> Vec<u32> {
        let mut numbers: Vec<u32> = (1..=count).collect();
        numbers.sort_by_key(|&number| !self.wants(number));
        numbers
    }

    /// Whether the deadline has passed.
    pub fn out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Whether the name ends in this extension, in any letter case.
    pub fn has_extension(&self, extension: &str) -> bool {
        self.name.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
    }

    /// The file as a zip archive.
    pub fn zip(&self) -> Result<&Zip<'a>, Error> {
        self.zip.get_or_init(|| Zip::open(self.bytes)).as_ref().map_err(Clone::clone)
    }

    /// The file as a compound file, the container of older Office formats.
    pub fn compound(&self) -> Result<&Compound<'a>, Error> {
        self.compound.get_or_init(|| Compound::open(self.bytes)).as_ref().map_err(Clone::clone)
    }

    /// The file as text, in whichever charset it is; `None` if it is not text.
    pub fn text(&self) -> Option<&str> {
        let decode = || Some(encoding(self.bytes)?.decode(self.bytes).0);
        self.text.get_or_init(decode).as_deref()
    }
}

fn encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Some(encoding);
    }
    let head = bytes.get(..4096).unwrap_or(bytes);
    let controls = head.iter().filter(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31)).count();
    if controls * 100 > head.len() {
        // In a short text, one stray control character is already over that share.
        let is_stray = controls * 20 <= head.len() && str::from_utf8(bytes).is_ok();
        return unmarked_utf16(head).or(is_stray.then_some(encoding_rs::UTF_8));
    }
    let is_legacy = || str::from_utf8(bytes).is_err();
    declared(head).filter(|_| is_legacy()).or_else(|| Some(detect(bytes)))
}

/// The charset that HTML or XML names for itself, unless that is one of Unicode's.
fn declared(head: &[u8]) -> Option<&'static Encoding> {
    let head = head.trim_ascii_start().strip_prefix(b"<")?;
    let head = String::from_utf8_lossy(head).to_ascii_lowercase();
    let (_, rest) = head.split_once("encoding=").or_else(|| head.split_once("charset="))?;
    let label = rest.split(['"', '\'', ' ', '>', '/', ';']).find(|label| !label.is_empty())?;
    Encoding::for_label_no_replacement(label.as_bytes())
        .filter(|encoding| encoding.output_encoding() != encoding_rs::UTF_8)
}

/// The likeliest charset of text that is not UTF-16.
pub(crate) fn detect(bytes: &[u8]) -> &'static Encoding {
    let head = bytes.get(..4096).unwrap_or(bytes);
    // Escape may begin ISO-2022-JP, which is also valid UTF-8.
    if !head.contains(&0x1b) && str::from_utf8(bytes).is_ok() {
        return encoding_rs::UTF_8;
    }
    let start = if head.contains(&0x1b) {
        0
    } else {
        Encoding::ascii_valid_up_to(bytes).saturating_sub(16)
    };
    let rest = bytes.get(start..).unwrap_or_default();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(rest.get(..DETECTED_BYTES).unwrap_or(rest), rest.len() <= DETECTED_BYTES);
    detector.guess(None, Utf8Detection::Allow)
}

/// chardetng never answers UTF-16, which Windows programs also write without a byte order mark.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let is_mostly_ascii = |unit: fn([u8; 2]) -> u16| {
        let units = head.as_chunks().0.iter().map(|&pair| unit(pair));
        units.clone().all(|unit| unit > 8)
            && units.filter(|&unit| unit < 128).count() * 8 > head.len()
    };
    if is_mostly_ascii(u16::from_le_bytes) {
        Some(UTF_16LE)
    } else {
        is_mostly_ascii(u16::from_be_bytes).then_some(UTF_16BE)
    }
}

const DETECTED_BYTES: usize = 64 * 1024;
