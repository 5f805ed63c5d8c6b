//! Header parameters and encoded words.
//!
//! mail-parser 0.11 garbles a character that is split between two sections of a parameter, and
//! cuts `O'Brien` at the apostrophe. IMAP also hands over parameters already split into pairs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mail_parser::decoders::charsets::map::charset_decoder;
use percent_encoding::percent_decode;

/// The parameters of Content-Type or Content-Disposition, with lower-case names.
#[derive(Debug, Default)]
pub(crate) struct Parameters(BTreeMap<String, Vec<u8>>);

impl Parameters {
    /// Splits a header's value, such as `text/plain; charset="utf-8"`, at its semicolons.
    pub(crate) fn split(value: &[u8]) -> (String, Self) {
        let (mut items, mut item, mut blanks) = (Vec::new(), Vec::new(), Vec::new());
        let (mut quoted, mut bytes) = (false, value.iter().copied().peekable());
        while let Some(byte) = bytes.next() {
            match byte {
                b'\r' | b'\n' => continue,
                // Outside quotes, blanks count only between two words of a value.
                b' ' | b'\t' if !quoted => {
                    blanks.extend((!item.ends_with(b"=")).then_some(byte));
                    continue;
                }
                b'"' => quoted = !quoted,
                b';' if !quoted => items.push(std::mem::take(&mut item)),
                // Old programs put Windows paths here without escaping them.
                b'\\' if quoted => {
                    item.push(bytes.next_if(|b| b"\"\\".contains(b)).unwrap_or(byte))
                }
                _ => item.extend(blanks.iter().chain([&byte])),
            }
            blanks.clear();
        }
        items.push(item);
        let first = items.first().map(|first| String::from_utf8_lossy(first).to_lowercase());
        let first = first.as_deref().and_then(|first| first.split_whitespace().next());
        let pairs = items.iter().skip(1).filter_map(|item| {
            let (name, value) = item.split_at(memchr::memchr(b'=', item)?);
            Some((name.trim_ascii(), value.get(1..)?))
        });
        (first.unwrap_or_default().to_owned(), pairs.collect())
    }

    /// The value as it stands.
    pub(crate) fn raw(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice)
    }

    /// The value as text, by RFC 2231, or by RFC 2047, which is illegal here and common.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        let (mut charset, mut bytes) = (None, Vec::new());
        for number in 0.. {
            let whole = self.raw(&format!("{name}*")).filter(|_| number == 0);
            if let Some(mut section) = self.raw(&format!("{name}*{number}*")).or(whole) {
                let fields: Vec<_> = section.splitn(3, |byte| *byte == b'\'').collect();
                if let (0, [label, _language, rest]) = (number, fields.as_slice()) {
                    (charset, section) = (Some(*label), rest);
                }
                bytes.extend(percent_decode(section));
            } else if let Some(section) = self.raw(&format!("{name}*{number}")) {
                bytes.extend(section);
            } else {
                break;
            }
        }
        let text = match charset {
            Some(charset) => decode_charset(charset, &bytes),
            None if bytes.is_empty() => decode_words(self.raw(name)?),
            None => decode_words(&bytes),
        };
        Some(text).filter(|text| !text.is_empty())
    }

    pub(crate) fn is(&self, name: &str, value: &str) -> bool {
        self.raw(name).is_some_and(|found| found.eq_ignore_ascii_case(value.as_bytes()))
    }
}

impl<'a> FromIterator<(&'a [u8], &'a [u8])> for Parameters {
    fn from_iter<I: IntoIterator<Item = (&'a [u8], &'a [u8])>>(pairs: I) -> Self {
        let owned = |(name, value): (&[u8], &[u8])| {
            (String::from_utf8_lossy(name).to_lowercase(), value.to_vec())
        };
        Self(pairs.into_iter().map(owned).collect())
    }
}

/// Unfolds a header's text and decodes its encoded words (RFC 2047).
pub(crate) fn decode_words(value: &[u8]) -> String {
    let convert = |charset: &[u8], bytes: &[u8], text: &mut String| {
        text.push_str(&decode_charset(charset, bytes));
    };
    encodify::rfc2047::decode_text(&in_utf8(value), convert).into_owned()
}

/// Raw header bytes are UTF-8 (RFC 6532), and those that cannot be are an old program's Latin-1.
/// mail-parser and encodify would put replacement characters in their place.
pub(super) fn in_utf8(header: &[u8]) -> Cow<'_, [u8]> {
    if str::from_utf8(header).is_ok() {
        return header.into();
    }
    let mend = |chunk: std::str::Utf8Chunk<'_>| {
        chunk.valid().to_owned() + &decode_charset(b"windows-1252", chunk.invalid())
    };
    header.utf8_chunks().map(mend).collect::<String>().into_bytes().into()
}

pub(super) fn decode_charset(label: &[u8], bytes: &[u8]) -> String {
    // IMAP servers report a missing charset as ASCII, and unlabelled mail today is UTF-8.
    let unlabelled = label.eq_ignore_ascii_case(b"us-ascii") && str::from_utf8(bytes).is_ok();
    match charset_decoder(label) {
        Some(decode) if !unlabelled => decode(bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_are_read_in_every_spelling() {
        for (header, expected) in [
            (r#"attachment; filename="a; \"b\".pdf""#, r#"a; "b".pdf"#),
            ("attachment;\r\n FileName = O'Brien's notes.txt", "O'Brien's notes.txt"),
            ("attachment; filename*=utf-8''O'Brien%20%C3%A9.pdf", "O'Brien é.pdf"),
            ("attachment; filename*1*=%A9.pdf; filename*0*=UTF-8'fr'caf%C3", "café.pdf"),
            ("attachment; filename*0=\"long \"; filename*1=name.pdf", "long name.pdf"),
            ("attachment; filename=fallback; filename*=iso-8859-1''%FC.pdf", "ü.pdf"),
            ("attachment; filename=\"=?utf-8?B?w6k=?= =?utf-8?Q?.pdf?=\"", "é.pdf"),
            (r#"attachment; filename="C:\docs\a.pdf""#, r"C:\docs\a.pdf"),
        ] {
            let (disposition, parameters) = Parameters::split(header.as_bytes());
            assert_eq!(disposition, "attachment");
            assert_eq!(parameters.text("filename").as_deref(), Some(expected), "{header}");
        }
    }
}
