//! Signed content (RFC 5652): the smime.p7m of signed mail, or a signed file such as `a.pdf.p7m`.
//!
//! Mail programs write BER with open lengths, which the crates for CMS refuse as not being DER.

use super::eml;
use crate::format::{Input, Output};
use crate::{Error, Unit};

pub(super) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let mut ber = Ber(input.bytes);
    match ber.enter(SEQUENCE).and_then(|_| ber.primitive(IDENTIFIER)?.strip_prefix(PKCS)) {
        Some([7, 2]) => {}
        Some([7, 3] | [9, 16, 1, 23]) => {
            return Err(Error::Unsupported("encrypted S/MIME, since it holds no keys".into()));
        }
        _ => return Err(Error::Unrecognised),
    }
    let broken = || Error::damaged("its signed content is cut short or broken");
    if !ber.skip_to_content().ok_or_else(broken)? {
        return Err(Error::Unsupported("a signature that comes without what it signs".into()));
    }
    let mut content = Vec::new();
    ber.octets(&mut content, 0).ok_or_else(broken)?;

    out.note("its signature is not checked");
    if eml::is_mail(&content, false) {
        out.begin("signed mail", Unit::Whole, 1);
        return eml::show(&content, out);
    }
    out.begin("signed file", Unit::Whole, 1);
    let stem = input.name.rsplit_once('.').filter(|_| input.has_extension("p7m"));
    out.file(stem.map_or("content", |(stem, _)| stem), content.len() as u64, || Ok(content));
    Ok(())
}

struct Ber<'a>(&'a [u8]);

impl<'a> Ber<'a> {
    /// Passes SignedData's version and digests, and the type of its content. Says whether there is any.
    fn skip_to_content(&mut self) -> Option<bool> {
        self.enter(FIRST_FIELD)?;
        self.enter(SEQUENCE)?;
        self.primitive(INTEGER)?;
        self.skip(0)?;
        let length = self.enter(SEQUENCE)?;
        let only_type = Some(2 + self.primitive(IDENTIFIER)?.len());
        Some(length != only_type && self.enter(FIRST_FIELD).is_some())
    }

    /// Appends a string, which may come in pieces.
    fn octets(&mut self, content: &mut Vec<u8>, depth: u8) -> Option<()> {
        if self.0.first() == Some(&OCTETS) {
            content.extend(self.primitive(OCTETS)?);
            return Some(());
        }
        let length = self.enter(OCTETS | CONSTRUCTED)?;
        self.each(length, depth, |inner| inner.octets(content, depth + 1))
    }

    fn skip(&mut self, depth: u8) -> Option<()> {
        match self.enter(*self.0.first()?)? {
            Some(length) => self.0.split_off(..length).map(drop),
            None => self.each(None, depth, |inner| inner.skip(depth + 1)),
        }
    }

    /// Takes each element within one that has been entered.
    fn each(
        &mut self,
        length: Option<usize>,
        depth: u8,
        mut take: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let left = length.map(|length| self.0.len().checked_sub(length));
        while left.map_or(!self.0.starts_with(END), |left| Some(self.0.len()) != left) {
            (depth < MAX_DEPTH).then(|| take(self))??;
        }
        self.0.split_off(..if length.is_none() { END.len() } else { 0 }).map(drop)
    }

    fn primitive(&mut self, tag: u8) -> Option<&'a [u8]> {
        let length = self.enter(tag)??;
        self.0.split_off(..length)
    }

    /// Passes an element's header, and gives its length unless that is open.
    fn enter(&mut self, tag: u8) -> Option<Option<usize>> {
        self.0 = self.0.strip_prefix(&[tag])?;
        match *self.0.split_off_first()? {
            short @ ..0x80 => Some(Some(short.into())),
            0x80 => Some(None),
            long @ 0x81..=0x84 => {
                let digits = self.0.split_off(..usize::from(long - 0x80))?;
                Some(Some(digits.iter().fold(0, |length, &digit| length << 8 | usize::from(digit))))
            }
            _ => None,
        }
    }
}

const INTEGER: u8 = 0x02;
const OCTETS: u8 = 0x04;
const IDENTIFIER: u8 = 0x06;
const CONSTRUCTED: u8 = 0x20;
const SEQUENCE: u8 = 0x30;
const FIRST_FIELD: u8 = 0xa0;
const END: &[u8] = &[0, 0];
/// 1.2.840.113549.1
const PKCS: &[u8] = b"\x2a\x86\x48\x86\xf7\x0d\x01";
const MAX_DEPTH: u8 = 16;
