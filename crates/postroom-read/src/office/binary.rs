//! What the formats of Office 97-2003 share: little-endian fields, strings and metadata.

use encoding_rs::{Encoding, UTF_16LE, WINDOWS_1252};

use crate::format::{Compound, Output};

/// Reads fields at byte offsets. Whatever lies past the end is `None`.
pub(super) trait Fields {
    fn array_at<const N: usize>(&self, offset: usize) -> Option<[u8; N]>;

    fn span(&self, offset: usize, length: usize) -> Option<&[u8]>;

    fn u8_at(&self, offset: usize) -> Option<u8> {
        self.array_at(offset).map(u8::from_le_bytes)
    }

    fn u16_at(&self, offset: usize) -> Option<u16> {
        self.array_at(offset).map(u16::from_le_bytes)
    }

    fn u32_at(&self, offset: usize) -> Option<u32> {
        self.array_at(offset).map(u32::from_le_bytes)
    }

    fn f64_at(&self, offset: usize) -> Option<f64> {
        self.array_at(offset).map(f64::from_le_bytes)
    }

    /// A count, length or offset of 16 bits.
    fn short_at(&self, offset: usize) -> Option<usize> {
        self.u16_at(offset).map(usize::from)
    }

    /// A count, length or offset of 32 bits.
    fn long_at(&self, offset: usize) -> Option<usize> {
        self.u32_at(offset)?.try_into().ok()
    }
}

impl Fields for [u8] {
    fn array_at<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.get(offset..)?.first_chunk().copied()
    }

    fn span(&self, offset: usize, length: usize) -> Option<&[u8]> {
        self.get(offset..)?.get(..length)
    }
}

pub(super) fn utf16(bytes: &[u8]) -> String {
    decode(bytes, UTF_16LE)
}

pub(super) fn decode(bytes: &[u8], encoding: &'static Encoding) -> String {
    encoding.decode_without_bom_handling(bytes).0.into_owned()
}

pub(super) fn code_page(number: u16) -> &'static Encoding {
    codepage::to_encoding(number).unwrap_or(WINDOWS_1252)
}

/// Hands over title, author and the like for scanning.
pub(super) fn metadata(file: &Compound<'_>, out: &Output<'_>) {
    for name in ["\u{5}SummaryInformation", "\u{5}DocumentSummaryInformation"] {
        let stream = file.read(name).unwrap_or_default();
        // A stream holds one or two sets; the second has the properties that a user named.
        for header in [44, 64].into_iter().take(stream.long_at(24).unwrap_or(0)) {
            let set = stream.long_at(header).and_then(|start| stream.get(start..));
            out.unshown(set.and_then(property_strings).unwrap_or_default());
        }
    }
}

/// The strings of a property set (MS-OLEPS 2.20).
fn property_strings(set: &[u8]) -> Option<String> {
    let (mut strings, mut encoding) = (Vec::new(), WINDOWS_1252);
    for entry in set.get(8..)?.chunks_exact(8).take(set.long_at(4)?.min(1000)) {
        let value = set.get(entry.long_at(4)?..)?;
        match (entry.u32_at(0)?, value.u16_at(0)?) {
            (1, _) => encoding = code_page(value.u16_at(4)?),
            (2.., 0x1e) => strings.push(decode(value.span(8, value.long_at(4)?)?, encoding)),
            (2.., 0x1f) => strings.push(utf16(value.span(8, value.long_at(4)?.checked_mul(2)?)?)),
            _ => {}
        }
    }
    Some(strings.join("\n").replace('\0', ""))
}
