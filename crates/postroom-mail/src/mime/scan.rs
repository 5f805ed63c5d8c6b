//! Finds a message's parts in one pass over its bytes, holding none of their content.
//!
//! mail-parser needs the whole message in memory, and 0.11 cuts a part short where its text
//! holds the boundary in the middle of a line.

use std::io::{self, BufRead, Read};

use mail_parser::MessageParser;

use super::{Encoding, Headers, Parameters, Part, Section};

/// The tree of parts of `message`, each with its byte range. With too many parts, or too much
/// in their headers, it is one file, so that none goes missing.
pub(crate) fn scan(message: impl BufRead) -> io::Result<Part> {
    let (line, boundaries) = Default::default();
    let mut scanner = Scanner { message, offset: 0, line, boundaries, parts: 0, header_bytes: 0 };
    let (root, _) = scanner.part("text/plain")?;
    Ok(if scanner.is_over_budget() { Part::whole_message("", scanner.offset) } else { root })
}

/// The lines up to and including the first empty one.
pub(crate) fn read_header_block(message: impl BufRead) -> io::Result<Vec<u8>> {
    let (mut message, mut block) = (message.take(LARGEST_HEADER_BLOCK as u64), Vec::new());
    loop {
        let start = block.len();
        message.read_until(b'\n', &mut block)?;
        if matches!(block.get(start..), Some(b"" | b"\n" | b"\r\n")) {
            return Ok(block);
        }
    }
}

struct Scanner<R> {
    message: R,
    offset: u64,
    line: Vec<u8>,
    /// Those of the enclosing multiparts, outermost first.
    boundaries: Vec<Vec<u8>>,
    /// How many have begun, at all depths.
    parts: usize,
    /// Their headers together, of which names and parameters are kept.
    header_bytes: usize,
}

/// Where a stretch of content ended, and at what.
struct Stop {
    end: u64,
    /// The depth of the boundary, and whether it closes its multipart. `None` at the very end.
    boundary: Option<(usize, bool)>,
}

impl<R: BufRead> Scanner<R> {
    fn part(&mut self, default_type: &str) -> io::Result<(Part, Stop)> {
        self.parts += 1;
        let mut block = Vec::new();
        let cut_short = self.advance(Some(&mut block))?;
        let (mut part, boundary) = describe(&block, default_type);
        let start = self.offset;

        let stop = match (cut_short, boundary) {
            (Some(stop), _) => stop,
            (None, Some(boundary)) if self.boundaries.len() < DEEPEST => {
                self.children(&mut part, boundary)?
            }
            (None, _) if part.media_type == "message/rfc822" => {
                block.clear();
                let stop = self.advance(Some(&mut block))?;
                part.name_after_subject(&Headers::parse(&block).subject);
                stop.map_or_else(|| self.content(), Ok)?
            }
            (None, _) => self.content()?,
        };
        if part.children.is_empty() && part.media_type.starts_with("multipart/") {
            part.media_type = "text/plain".into();
        }
        part.encoded_size = stop.end.saturating_sub(start);
        part.section = Section::Range { start, length: part.encoded_size };
        Ok((part, stop))
    }

    fn children(&mut self, parent: &mut Part, boundary: Vec<u8>) -> io::Result<Stop> {
        let depth = self.boundaries.len();
        let digest = parent.media_type == "multipart/digest";
        self.boundaries.push(boundary);
        let mut stop = self.content()?;
        while stop.boundary == Some((depth, false)) && !self.is_over_budget() {
            let child;
            (child, stop) = self.part(if digest { "message/rfc822" } else { "text/plain" })?;
            parent.children.push(child);
        }
        self.boundaries.pop();
        match stop.boundary {
            Some((at, _)) if at == depth => self.content(),
            _ => Ok(stop),
        }
    }

    fn is_over_budget(&self) -> bool {
        self.parts > MOST_PARTS || self.header_bytes > MOST_HEADER_BYTES
    }

    fn content(&mut self) -> io::Result<Stop> {
        Ok(self.advance(None)?.unwrap_or(Stop { end: self.offset, boundary: None }))
    }

    /// Reads to the next boundary or the end. With `header`, collects lines there, and returns
    /// `None` after an empty one.
    fn advance(&mut self, mut header: Option<&mut Vec<u8>>) -> io::Result<Option<Stop>> {
        // The line end before a boundary belongs to the boundary (RFC 2046 §5.1.1).
        let (mut end, mut at_line_start) = (self.offset, true);
        loop {
            // A very long line comes in pieces, and one may end between CR and LF.
            let after_cr = !at_line_start && self.line.ends_with(b"\r");
            self.line.clear();
            let length =
                self.message.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut self.line)?;
            self.offset += length as u64;
            if length == 0 {
                return Ok(Some(Stop { end: self.offset, boundary: None }));
            }
            if let Some(boundary) = self.boundary().filter(|_| at_line_start) {
                return Ok(Some(Stop { end, boundary: Some(boundary) }));
            }

            let line_end = match self.line.as_slice() {
                [.., b'\r', b'\n'] => 2,
                [b'\n'] if after_cr => 2,
                [.., b'\n'] => 1,
                _ => 0,
            };
            if let Some(block) = header.as_mut() {
                if block.len() < LARGEST_HEADER_BLOCK {
                    block.extend_from_slice(&self.line);
                    self.header_bytes += length;
                }
                if at_line_start && length == line_end {
                    return Ok(None);
                }
            }
            (end, at_line_start) = (self.offset - line_end as u64, line_end > 0);
        }
    }

    fn boundary(&self) -> Option<(usize, bool)> {
        let line = self.line.strip_prefix(b"--")?.trim_ascii_end();
        self.boundaries.iter().enumerate().rev().find_map(|(depth, boundary)| {
            match line.strip_prefix(boundary.as_slice())? {
                b"" => Some((depth, false)),
                b"--" => Some((depth, true)),
                _ => None,
            }
        })
    }
}

/// What a header block says of its part, and the boundary if that is a multipart.
fn describe(block: &[u8], default_type: &str) -> (Part, Option<Vec<u8>>) {
    let parsed = MessageParser::default().parse_headers(block);
    let value = |name: &str| {
        let headers = parsed.as_ref()?.headers();
        let header = headers.iter().find(|header| header.name().eq_ignore_ascii_case(name))?;
        block.get(header.offset_start as usize..header.offset_end as usize)
    };
    let content_type = Parameters::split(value("Content-Type").unwrap_or(default_type.as_bytes()));
    let boundary = content_type.1.raw("boundary").map(<[u8]>::to_vec);
    let disposition = Parameters::split(value("Content-Disposition").unwrap_or_default());

    let mut part = Part::described(content_type, disposition);
    part.encoding = Encoding::named(value("Content-Transfer-Encoding").unwrap_or_default());
    part.set_content_id(value("Content-ID").unwrap_or_default());
    let boundary = boundary.filter(|_| part.media_type.starts_with("multipart/"));
    (part, boundary)
}

const DEEPEST: usize = 100;
const MOST_PARTS: usize = 10_000;
const MOST_HEADER_BYTES: usize = 8 << 20;
const LONGEST_LINE: u64 = 1 << 20;
const LARGEST_HEADER_BLOCK: usize = 1 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(message: &str) -> Vec<&str> {
        fn walk<'a>(part: &Part, message: &'a str, found: &mut Vec<&'a str>) {
            part.children.iter().for_each(|child| walk(child, message, found));
            if let (Section::Range { start, length }, []) = (&part.section, &part.children[..]) {
                found.extend(message.get(*start as usize..(start + length) as usize));
            }
        }
        let mut found = Vec::new();
        walk(&scan(message.as_bytes()).unwrap(), message, &mut found);
        found
    }

    #[test]
    fn a_boundary_counts_only_as_a_whole_line() {
        let message = "Content-Type: multipart/mixed; boundary=b\r\n\r\npreamble\r\n--b\r\n\r\n\
            one --b\r\n--bb\r\n--b \r\nContent-Type: multipart/mixed; boundary=\"c\"\r\n\r\n\
            --c\r\n\r\nnever closed\r\n\r\n--b\r\n\r\n\r\n--b--\r\nepilogue";
        assert_eq!(contents(message), ["one --b\r\n--bb", "never closed\r\n", ""]);
    }

    #[test]
    fn a_message_whose_headers_would_fill_the_memory_is_one_file() {
        let part = format!("--b\nContent-Type: a/b; name={}\n\n\n", "n".repeat(900_000));
        let tree = |parts| {
            let message =
                format!("Content-Type: multipart/mixed; boundary=b\n\n{}", part.repeat(parts));
            scan(message.as_bytes()).unwrap()
        };
        assert_eq!((tree(2).children.len(), tree(12).section), (2, Section::Whole));
    }

    #[test]
    fn a_multipart_without_parts_is_read_as_text() {
        assert_eq!(contents("Content-Type: multipart/mixed; boundary=b\n\nhello\n"), ["hello\n"]);
    }

    #[test]
    fn a_line_end_across_two_pieces_belongs_to_the_boundary() {
        let line = "x".repeat(LONGEST_LINE as usize - 1);
        let head = "Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\n";
        assert!(contents(&format!("{head}{line}\r\n--b--")) == [line]);
    }

    #[test]
    fn a_message_with_too_many_parts_at_any_depth_is_one_whole_file() {
        let multipart = |mark: &str, part: &str, count| {
            let parts = format!("--{mark}\n{part}\n").repeat(count);
            format!("Content-Type: multipart/mixed; boundary={mark}\n\n{parts}")
        };
        for message in [multipart("a", "", 10_000), multipart("a", &multipart("b", "", 100), 100)] {
            let whole = Part::whole_message("", message.len() as u64);
            assert_eq!(scan(message.as_bytes()).unwrap(), whole);
        }
    }

    #[test]
    fn endless_nesting_ends_as_text() {
        let level = |n| format!("Content-Type: multipart/mixed; boundary=b{n}\n\n--b{n}\n");
        assert_eq!(contents(&(0..5000).map(level).collect::<String>()).len(), 1);
    }
}
