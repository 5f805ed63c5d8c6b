//! The escapes of JSON strings (RFC 8259, section 7).

use std::borrow::Cow;

/// Works on bytes, as `serde_json` does not, so that a piece may end inside a character.
pub(crate) fn escape(bytes: Vec<u8>, times: usize) -> Vec<u8> {
    (0..times).fold(bytes, |bytes, _| {
        let mut escaped = Vec::with_capacity(bytes.len());
        for byte in bytes {
            match byte {
                b'"' | b'\\' => escaped.extend([b'\\', byte]),
                b'\n' => escaped.extend(b"\\n"),
                b'\r' => escaped.extend(b"\\r"),
                b'\t' => escaped.extend(b"\\t"),
                ..b' ' => escaped.extend(format!("\\u{byte:04x}").bytes()),
                _ => escaped.push(byte),
            }
        }
        escaped
    })
}

/// The text of a valid string, given without its quotes. Half a surrogate pair reads as U+FFFD.
pub(crate) fn unescape(mut written: &str) -> Cow<'_, str> {
    if !written.contains('\\') {
        return written.into();
    }
    let mut text = String::with_capacity(written.len());
    while let Some((plain, rest)) = written.find('\\').map(|index| written.split_at(index))
        && let Some((character, rest)) = split_escape(rest)
    {
        text.push_str(plain);
        text.push(character);
        written = rest;
    }
    (text + written).into()
}

/// Finds where places in a string's text are written, in one pass.
pub(crate) struct Offsets<'a> {
    rest: &'a str,
    length: usize,
    /// How much text comes before `rest`.
    passed: usize,
}

impl<'a> Offsets<'a> {
    /// `written` is a valid string without its quotes.
    pub(crate) fn new(written: &'a str) -> Self {
        Self { rest: written, length: written.len(), passed: 0 }
    }

    /// Where the text's byte at `offset` is written. Offsets must be asked for in order.
    pub(crate) fn written(&mut self, offset: usize) -> usize {
        while self.passed < offset
            && let Some((passed, rest)) = self.step(offset - self.passed)
        {
            (self.passed, self.rest) = (self.passed + passed, rest);
        }
        self.length - self.rest.len()
    }

    /// Passes one escape, or up to `most` bytes that hold none.
    fn step(&self, most: usize) -> Option<(usize, &'a str)> {
        if let Some((character, rest)) = split_escape(self.rest) {
            return Some((character.len_utf8(), rest));
        }
        let plain = memchr::memchr(b'\\', self.rest.as_bytes().get(..most)?).unwrap_or(most);
        (plain > 0).then_some((plain, self.rest.get(plain..)?))
    }
}

/// What the escape at the start of `written` stands for, and what follows it.
fn split_escape(written: &str) -> Option<(char, &str)> {
    let (letter, rest) = written.strip_prefix('\\')?.split_at_checked(1)?;
    let character = match letter {
        "b" => '\u{8}',
        "f" => '\u{c}',
        "n" => '\n',
        "r" => '\r',
        "t" => '\t',
        "u" => return split_unicode(written),
        itself => itself.chars().next()?,
    };
    Some((character, rest))
}

fn split_unicode(written: &str) -> Option<(char, &str)> {
    let unit = |index: usize| {
        let digits = written.get(index * UNIT_BYTES..)?.strip_prefix("\\u")?.get(..4)?;
        u16::from_str_radix(digits, 16).ok()
    };
    let character = char::decode_utf16((0..2).map_while(unit)).next()?;
    let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((character, written.get(character.len_utf16() * UNIT_BYTES..)?))
}

/// The length of `\uXXXX`.
const UNIT_BYTES: usize = 6;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_character_is_found_where_it_is_written() {
        let written = ["a", r"\n", "é", r"\u00E9", r"\ud83d\ude00", r"\\", "u", r"\ud83d", r"\/"];
        let whole = written.concat();
        let text = unescape(&whole);
        assert_eq!(text, "a\néé😀\\u\u{fffd}/");
        let mut offsets = Offsets::new(&whole);
        for (count, (offset, _)) in text.char_indices().enumerate() {
            assert_eq!(offsets.written(offset), written[..count].concat().len());
        }
        assert_eq!(offsets.written(text.len()), whole.len());
    }
}
