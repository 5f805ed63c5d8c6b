//! The records and strings of a BIFF stream (MS-XLS 2.1.4 and 2.5.293).

use encoding_rs::Encoding;

use crate::office::binary::{Fields, decode};

/// A record and the CONTINUE records that carry its overflow.
#[derive(Clone)]
pub(super) struct Record<'a> {
    pub(super) kind: u16,
    pub(super) body: &'a [u8],
    overflow: &'a [u8],
}

impl<'a> Record<'a> {
    pub(super) fn all(mut stream: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (kind, body) = split_record(&mut stream)?;
            let overflow = stream;
            while stream.u16_at(0) == Some(CONTINUE) {
                split_record(&mut stream)?;
            }
            Some(Self { kind, body, overflow })
        })
    }

    /// The string at this offset, whose length field is `width` bytes wide.
    pub(super) fn string_at(
        &self,
        offset: usize,
        width: usize,
        charset: Charset,
    ) -> Option<String> {
        let mut rest = self.clone();
        rest.skip(offset)?;
        rest.string(width, charset)
    }

    /// Takes a string from the front, with its formatting runs and phonetic guide.
    pub(super) fn string(&mut self, width: usize, charset: Charset) -> Option<String> {
        let length = self.number(width)?;
        if let Charset::CodePage(encoding) = charset {
            return Some(decode(self.body.split_off(..length)?, encoding));
        }
        let flags = self.number(1)?;
        let runs = if flags & 8 != 0 { self.number(2)? } else { 0 };
        let guide = if flags & 4 != 0 { self.number(4)? } else { 0 };
        let text = self.characters(length, flags & 1 != 0)?;
        self.skip(guide.saturating_add(4 * runs))?;
        Some(text)
    }

    /// Takes characters from the front. Each continuation says anew how wide they are.
    pub(super) fn characters(&mut self, length: usize, mut is_wide: bool) -> Option<String> {
        let mut units = Vec::with_capacity(length);
        while units.len() < length {
            if self.body.is_empty() {
                is_wide = self.number(1)? & 1 != 0;
            }
            units.push(self.number(if is_wide { 2 } else { 1 })? as u16);
        }
        Some(String::from_utf16_lossy(&units))
    }

    pub(super) fn skip(&mut self, mut length: usize) -> Option<()> {
        while length > self.body.len() {
            length -= self.body.len();
            self.advance()?;
        }
        self.body.split_off(..length).map(drop)
    }

    fn number(&mut self, width: usize) -> Option<usize> {
        (0..width).try_fold(0, |number, place| {
            while self.body.is_empty() {
                self.advance()?;
            }
            Some(number | usize::from(*self.body.split_off_first()?) << (8 * place))
        })
    }

    fn advance(&mut self) -> Option<()> {
        let (kind, body) = split_record(&mut self.overflow)?;
        (kind == CONTINUE).then(|| self.body = body)
    }
}

/// How a file writes strings.
#[derive(Clone, Copy)]
pub(super) enum Charset {
    /// Excel 97 and later.
    Unicode,
    /// Excel 5 and 95.
    CodePage(&'static Encoding),
}

fn split_record<'a>(stream: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let (kind, body);
    kind = stream.u16_at(0)?;
    (body, *stream) = stream.get(4..)?.split_at_checked(stream.short_at(2)?)?;
    Some((kind, body))
}

const CONTINUE: u16 = 0x3c;
