//! PDF (ISO 32000-1 §7.5). PDF libraries repair the very faults looked for here, and do not say so.

use flate2::bufread::ZlibDecoder;
use memchr::memmem;

use super::{MAX_INFLATED_BYTES, Proof, Verdict, inflate};

pub(super) fn check(file: &[u8]) -> Verdict {
    let header = memmem::find(file, b"%PDF-").ok_or("it has no PDF header")?;
    let trailer = memmem::rfind(file, b"startxref")
        .and_then(|at| file.get(at..))
        .filter(|trailer| memmem::find(trailer, b"%%EOF").is_some())
        .ok_or("the PDF has no trailer")?;
    // Where bytes precede the header, writers disagree on whether offsets count them.
    let bodies = [Some(file), file.get(header..)];
    if !bodies.into_iter().flatten().any(|body| references_hold(body, trailer).is_some()) {
        return Err("the PDF's cross-references do not match its objects");
    }
    if memmem::find(file, b"/Encrypt").is_none() && !streams_inflate(file) {
        return Err("a compressed stream of the PDF fails its checksum");
    }
    Ok(Proof::Structure)
}

/// Follows the chain of cross-reference sections. Lost or added bytes shift all that comes after.
fn references_hold(file: &[u8], trailer: &[u8]) -> Option<()> {
    let mut offset = number_after(trailer, b"startxref")?;
    for _ in 0..MAX_SECTIONS {
        let section = file.get(offset..)?.trim_ascii_start();
        let dictionary = if let Some(table) = section.strip_prefix(b"xref") {
            let (table, rest) = table.split_at(memmem::find(table, b"trailer")?);
            table_holds(file, table)?;
            before(rest, b"startxref")
        } else {
            object_number(section)?;
            before(section, b"stream")
        };
        match number_after(dictionary, b"/Prev") {
            Some(previous) if previous > 0 => offset = previous,
            _ => break,
        }
    }
    Some(())
}

/// Each subsection is a first number and a count, then `offset generation n|f` for each object.
fn table_holds(file: &[u8], table: &[u8]) -> Option<()> {
    let mut words = words(table);
    while let Some(first) = words.next() {
        number(first)?;
        for _ in 0..number(words.next()?)? {
            let (offset, _, kind) = (number(words.next()?)?, words.next()?, words.next()?);
            // macOS marks unused objects as in use, at offset 0.
            if kind == b"n" && offset > 0 {
                object_number(file.get(offset..)?)?;
            }
        }
    }
    Some(())
}

fn streams_inflate(file: &[u8]) -> bool {
    let (mut allowance, mut rest) = (MAX_INFLATED_BYTES, file);
    while let Some(at) = memmem::find(rest, b"stream") {
        let (head, tail) = rest.split_at(at);
        rest = tail.strip_prefix(b"stream").unwrap_or_default();
        let dictionary = memmem::rfind(head, b"obj").and_then(|at| head.get(at..)).unwrap_or(head);
        let data = rest.trim_ascii_start();
        // 0x78 starts nearly all zlib data, and rules out a stream with another filter on top.
        let is_zlib = dictionary.trim_ascii_end().ends_with(b">>")
            && memmem::find(dictionary, b"/FlateDecode").is_some()
            && memmem::find(dictionary, b"/ASCII").is_none()
            && data.starts_with(b"\x78");
        if is_zlib && inflate(ZlibDecoder::new(data), &mut allowance).is_err() {
            return false;
        }
    }
    true
}

/// Reads `12 0 obj`.
fn object_number(bytes: &[u8]) -> Option<usize> {
    let mut words = words(bytes.get(..bytes.len().min(64))?);
    let object = number(words.next()?)?;
    words.nth(1)?.starts_with(b"obj").then_some(object)
}

fn number_after(bytes: &[u8], key: &[u8]) -> Option<usize> {
    let rest = bytes.get(memmem::find(bytes, key)? + key.len()..)?.trim_ascii_start();
    number(rest.split(|byte| !byte.is_ascii_digit()).next()?)
}

fn before<'a>(bytes: &'a [u8], key: &[u8]) -> &'a [u8] {
    bytes.split_at(memmem::find(bytes, key).unwrap_or(bytes.len())).0
}

fn words(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn number(word: &[u8]) -> Option<usize> {
    str::from_utf8(word).ok()?.parse().ok()
}

const MAX_SECTIONS: usize = 64;
