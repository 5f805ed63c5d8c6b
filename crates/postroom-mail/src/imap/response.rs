//! Reads the server's responses (RFC 3501 §7) as loosely typed trees.
//!
//! The published parsers either buffer every literal or reject what real servers send. This one
//! knows only lists, strings and atoms, so an extension or a broken part cannot end the session.

use std::collections::VecDeque;
use std::io::Seek;

use crate::Result;
use crate::mailbox::Blob;
use crate::net::Wire;

#[derive(Debug)]
pub(super) enum Response {
    /// The server waits for more of a command.
    Continue,
    /// A command has ended.
    Tagged(String, Status),
    /// The server is about to hang up.
    Bye(Status),
    Data(Data),
}

/// An untagged response.
#[derive(Debug)]
pub(super) enum Data {
    Status(Status),
    Exists(u32),
    Expunge,
    /// The items of a FETCH: names and values in turn.
    Fetch(Vec<Value>),
    /// The numbers of a SEARCH or ESEARCH.
    Search(Vec<u32>),
    /// Any other, with its name in upper case.
    Named(String, Vec<Value>),
}

/// `OK`, `NO`, `BAD`, `BYE` or `PREAUTH`, and what follows it.
#[derive(Clone, Debug, Default)]
pub(super) struct Status {
    pub(super) ok: bool,
    /// Brackets and all.
    pub(super) text: String,
}

#[derive(Debug)]
pub(super) enum Value {
    Nil,
    /// An atom or a string: servers mix them up.
    Bytes(Vec<u8>),
    /// A literal too large for memory.
    Spooled(Blob),
    List(Vec<Self>),
}

impl Response {
    pub(super) async fn read(wire: &mut Wire) -> Result<Self> {
        // Each literal is set aside, and a line feed, which no line holds, marks its place.
        let (mut line, mut literals) = (Vec::new(), VecDeque::new());
        wire.read_line(&mut line, LONGEST_LINE).await?;
        if let Some(response) = Self::of_status_line(&line) {
            return Ok(response);
        }
        let (mut held, mut spooled) = (0_usize, 0_usize);
        while let Some((start, length)) = announced_literal(&line) {
            let total = if length <= LARGEST_IN_MEMORY { &mut held } else { &mut spooled };
            *total = total.saturating_add(length.max(size_of::<Value>()));
            if held > LONGEST_LINE || spooled > MOST_SPOOLED {
                return Err(wire.garbled("literals of impossible size"));
            }
            literals.push_back(read_literal(wire, length).await?);
            line.truncate(start);
            line.push(b'\n');
            wire.read_line(&mut line, LONGEST_LINE).await?;
        }
        Data::parse(&line, literals).map(Self::Data).ok_or_else(|| wire.garbled("it is not IMAP"))
    }

    fn of_status_line(line: &[u8]) -> Option<Self> {
        if line.starts_with(b"+") {
            return Some(Self::Continue);
        }
        let mut words = line.splitn(3, |byte| *byte == b' ');
        let (tag, word) = (words.next()?, words.next()?.to_ascii_uppercase());
        let ok = match word.as_slice() {
            b"OK" | b"PREAUTH" => true,
            b"NO" | b"BAD" | b"BYE" => false,
            _ => return None,
        };
        let text = String::from_utf8_lossy(words.next().unwrap_or_default()).into_owned();
        Some(match tag {
            b"*" if word == b"BYE" => Self::Bye(Status { ok, text }),
            b"*" => Self::Data(Data::Status(Status { ok, text })),
            _ => Self::Tagged(String::from_utf8_lossy(tag).into_owned(), Status { ok, text }),
        })
    }
}

impl Data {
    fn parse(line: &[u8], literals: VecDeque<Value>) -> Option<Self> {
        if line.is_empty() {
            return Some(Self::Named(String::new(), Vec::new()));
        }
        let mut tokens = Tokens { rest: line.strip_prefix(b"* ")?, literals };
        let first = tokens.next()?;
        if let Some(number) = first.number() {
            return Some(match tokens.next()?.upper().as_str() {
                "EXISTS" => Self::Exists(number),
                "EXPUNGE" => Self::Expunge,
                "FETCH" => Self::Fetch(tokens.next()?.into_list()),
                name => Self::Named(name.to_owned(), Vec::new()),
            });
        }
        Some(match first.upper().as_str() {
            "SEARCH" => Self::Search(tokens.filter_map(|token| token.number()).collect()),
            "ESEARCH" => match tokens.skip_while(|token| token.upper() != "ALL").nth(1) {
                Some(set) => Self::Search(expand_set(&set.upper())?),
                None => Self::Search(Vec::new()),
            },
            name => Self::Named(name.to_owned(), tokens.collect()),
        })
    }
}

impl Status {
    /// What follows `name` in the bracketed response code, if that is the code.
    pub(super) fn code(&self, name: &str) -> Option<&str> {
        let code = self.text.strip_prefix('[')?.split_once(']')?.0;
        let (found, rest) = code.split_once(' ').unwrap_or((code, ""));
        found.eq_ignore_ascii_case(name).then_some(rest)
    }

    pub(super) fn has_code(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.code(name).is_some())
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        let text = self.text.to_lowercase();
        phrases.iter().any(|phrase| text.contains(phrase))
    }
}

impl Value {
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes().unwrap_or_default()).into_owned()
    }

    pub(super) fn upper(&self) -> String {
        self.text().to_ascii_uppercase()
    }

    /// The name of a folder or label.
    pub(super) fn name(&self) -> String {
        let decoded = encodify::utf7::IMAP.decode(self.bytes().unwrap_or_default());
        decoded.unwrap_or_else(|_| self.text())
    }

    pub(super) fn number<N: std::str::FromStr>(&self) -> Option<N> {
        str::from_utf8(self.bytes()?).ok()?.parse().ok()
    }

    pub(super) fn list(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub(super) fn into_blob(self) -> Option<Blob> {
        match self {
            Self::Bytes(bytes) => Some(bytes.into()),
            Self::Spooled(blob) => Some(blob),
            Self::Nil | Self::List(_) => None,
        }
    }

    fn into_list(self) -> Vec<Self> {
        if let Self::List(items) = self { items } else { Vec::new() }
    }
}

/// The numbers of a set such as `1:3,7`, in the order given.
pub(super) fn expand_set(set: &str) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for run in set.split(',') {
        let (a, b) = run.split_once(':').unwrap_or((run, run));
        let (a, b): (u32, u32) = (a.parse().ok()?, b.parse().ok()?);
        if numbers.len() + a.abs_diff(b) as usize > LARGEST_SET {
            return None;
        }
        numbers.extend(a.min(b)..=a.max(b));
    }
    Some(numbers)
}

/// Where `{123}` or `~{123}` starts at the end of `line`, and its number.
fn announced_literal(line: &[u8]) -> Option<(usize, usize)> {
    let (before, digits) = line.strip_suffix(b"}")?.split_at(memchr::memrchr(b'{', line)?);
    let length = str::from_utf8(digits.get(1..)?).ok()?.parse().ok()?;
    Some((before.strip_suffix(b"~").unwrap_or(before).len(), length))
}

async fn read_literal(wire: &mut Wire, length: usize) -> Result<Value> {
    if length <= LARGEST_IN_MEMORY {
        let mut bytes = Vec::with_capacity(length);
        wire.read_into(length, &mut bytes).await?;
        return Ok(Value::Bytes(bytes));
    }
    let mut file = tempfile::tempfile()?;
    wire.read_into(length, &mut file).await?;
    file.rewind()?;
    Ok(Value::Spooled(Blob::Disk(file, length as u64)))
}

struct Tokens<'a> {
    rest: &'a [u8],
    literals: VecDeque<Value>,
}

impl Iterator for Tokens<'_> {
    type Item = Value;

    /// Lists are built without recursion. One that is too deep is `Nil`; one left open is closed.
    fn next(&mut self) -> Option<Value> {
        let (mut open, mut too_deep): (Vec<Vec<Value>>, usize) = (Vec::new(), 0);
        loop {
            let value = match self.rest.first() {
                None => Value::List(open.pop()?),
                Some(b'"') => self.quoted(),
                Some(&mark @ (b' ' | b'(' | b')' | b'\n')) => {
                    self.rest.split_off_first();
                    match mark {
                        b'\n' => self.literals.pop_front()?,
                        b')' if too_deep > 0 => {
                            too_deep -= 1;
                            Value::Nil
                        }
                        b')' => open.pop().map_or(Value::Nil, Value::List),
                        b'(' if open.len() == DEEPEST => {
                            too_deep += 1;
                            continue;
                        }
                        b'(' => {
                            open.push(Vec::new());
                            continue;
                        }
                        _ => continue,
                    }
                }
                Some(_) => self.atom(),
            };
            match open.last_mut() {
                None => return Some(value),
                Some(list) if too_deep == 0 => list.push(value),
                Some(_) => {}
            }
        }
    }
}

impl Tokens<'_> {
    fn quoted(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.rest.split_off_first();
        while let Some(&byte) = self.rest.split_off_first() {
            match byte {
                b'"' => break,
                b'\\' => bytes.extend(self.rest.split_off_first()),
                _ => bytes.push(byte),
            }
        }
        Value::Bytes(bytes)
    }

    /// `BODY[HEADER.FIELDS (A B)]<0>` is one atom, spaces and all.
    fn atom(&mut self) -> Value {
        let section = self.rest.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"BODY["));
        // One that is never closed ends with the line, or each would search all that follows it.
        let end_of_section = || memchr::memchr(b']', self.rest).unwrap_or(self.rest.len());
        let skip = if section { end_of_section() } else { 0 };
        let end = self.rest.iter().skip(skip).position(|byte| b" ()\"\n".contains(byte));
        let atom;
        (atom, self.rest) = self.rest.split_at(end.map_or(self.rest.len(), |end| skip + end));
        if atom == b"NIL" { Value::Nil } else { Value::Bytes(atom.to_vec()) }
    }
}

/// Room for a plain SEARCH over several million messages.
const LONGEST_LINE: usize = 64 << 20;
const LARGEST_SET: usize = 10_000_000;
const MOST_SPOOLED: usize = 1 << 30;
const LARGEST_IN_MEMORY: usize = 128 * 1024;
const DEEPEST: usize = 64;

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::imap) fn value(text: &str) -> Value {
        Tokens { rest: text.as_bytes(), literals: VecDeque::new() }.next().unwrap()
    }

    async fn read(bytes: Vec<u8>) -> Result<Response> {
        Response::read(&mut Wire::over(std::io::Cursor::new(bytes), "test".into())).await
    }

    #[tokio::test]
    async fn literals_keep_their_place_and_their_bytes() {
        let line =
            "* 1 FETCH (BODY[HEADER.FIELDS (A B)] {5}\r\n)\r\n{1 BINARY[1] ~{0}\r\n UID 7)\r\n";
        let Ok(Response::Data(Data::Fetch(items))) = read(line.into()).await else { panic!() };
        let items: Vec<_> = items.iter().map(Value::text).collect();
        assert_eq!(items, ["BODY[HEADER.FIELDS (A B)]", ")\r\n{1", "BINARY[1]", "", "UID", "7"]);
    }

    #[tokio::test]
    async fn the_text_of_a_status_announces_no_literal() {
        let response = read("a1 NO [OVERQUOTA] no room for {5}\r\n".into()).await;
        let Ok(Response::Tagged(_, status)) = response else { panic!() };
        assert_eq!((status.ok, status.code("overquota")), (false, Some("")));
    }

    #[test]
    fn nesting_past_the_limit_is_skipped_and_what_follows_is_read() {
        let deep = value(&format!("({}x{} after)", "(".repeat(100_000), ")".repeat(100_000)));
        assert_eq!(deep.list()[1].text(), "after");
    }

    #[test]
    fn a_section_that_is_never_closed_is_searched_once() {
        assert_eq!(value("(BODY[ BODY[ BODY[)").list().len(), 1);
    }

    #[tokio::test]
    async fn the_literals_of_one_response_are_bounded_together() {
        let literal = format!("{{{LARGEST_IN_MEMORY}}}\r\n{}", "x".repeat(LARGEST_IN_MEMORY));
        let line =
            format!("* 1 FETCH ({})\r\n", literal.repeat(LONGEST_LINE / LARGEST_IN_MEMORY + 1));
        assert!(matches!(read(line.into()).await, Err(crate::Error::Garbled { .. })));
    }

    #[tokio::test]
    async fn any_bytes_end_in_a_response_or_an_error() {
        let words =
            ["(", ")", "\"", "\\", "{3}\r\n", "{", " ", "BODY[", "]", "NIL", "1", "é", "\r\n"];
        let mut random = fastrand::Rng::with_seed(2);
        let mut responses = 0;
        for _ in 0..2000 {
            let noise: String = (0..20).map(|_| random.choice(words).unwrap()).collect();
            responses += usize::from(read(format!("* 1 FETCH ({noise}\r\n").into()).await.is_ok());
        }
        assert!(responses > 1500, "{responses}");
    }
}
