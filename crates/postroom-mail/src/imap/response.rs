//! Reads the server's responses (RFC 3501 §7) as loosely typed trees.
//!
//! The published parsers either buffer every literal or reject what real servers send. This one
//! knows only lists, strings and atoms, so an extension or a broken part cannot end the session.

use std::collections::VecDeque;
use std::io::{Seek, Write};
use std::ops::RangeInclusive;

use super::value::{Tokens, Value};
use crate::blob::{Blob, SpoolFile};
use crate::net::Wire;
use crate::{Result, UidSet};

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
    Search(UidSet),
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

impl Response {
    /// Reads one, and counts the memory that it takes against the budget of the exchange.
    /// Literals that do not belong in memory are added to `spool`, which is made on first need.
    pub(super) async fn read(wire: &mut Wire, spool: &mut Option<SpoolFile>) -> Result<Self> {
        // Each literal is set aside, and a line feed, which no line holds, marks its place.
        let (mut line, mut literals) = (Vec::new(), VecDeque::new());
        wire.read_line(&mut line, LONGEST_LINE).await?;
        wire.meter.memory.spend(2 * size_of::<Self>())?;
        if let Some(response) = Self::of_status_line(&line) {
            return wire.meter.memory.spend(line.len()).map(|()| response);
        }
        while let Some((start, length)) = announced_literal(&line) {
            line.truncate(start);
            let is_section = matches!(line.as_slice(), [.., b']' | b'>', b' ']);
            let literal =
                if length > LARGEST_IN_MEMORY || is_section && wire.meter.memory.is_half_spent() {
                    spool_literal(wire, length, spool).await?
                } else {
                    read_literal(wire, length).await?
                };
            wire.meter.memory.spend(literal.footprint())?;
            literals.push_back(literal);
            line.push(b'\n');
            wire.read_line(&mut line, LONGEST_LINE).await?;
        }

        let mut tokens = Tokens::new(&line, literals, wire.meter.memory.left());
        let data = Data::parse(&mut tokens);
        wire.meter.memory.spend(tokens.footprint)?;
        data.map(Self::Data).ok_or_else(|| wire.garbled("it is not IMAP"))
    }

    fn of_status_line(line: &[u8]) -> Option<Self> {
        if line.starts_with(b"+") {
            return Some(Self::Continue);
        }
        let mut words = line.splitn(3, |byte| *byte == b' ');
        let (tag, word) = (words.next()?, words.next()?);
        let word = word.get(..8).unwrap_or(word).to_ascii_uppercase();
        let ok = match word.as_slice() {
            b"OK" | b"PREAUTH" => true,
            b"NO" | b"BAD" | b"BYE" => false,
            _ => return None,
        };
        let text = words.next().unwrap_or_default();
        let text = String::from_utf8_lossy(text.get(..LONGEST_STATUS).unwrap_or(text)).into_owned();
        Some(match tag {
            b"*" if word == b"BYE" => Self::Bye(Status { ok, text }),
            b"*" => Self::Data(Data::Status(Status { ok, text })),
            _ => Self::Tagged(String::from_utf8_lossy(tag).into_owned(), Status { ok, text }),
        })
    }
}

impl Data {
    fn parse(tokens: &mut Tokens<'_>) -> Option<Self> {
        if tokens.rest.is_empty() {
            return Some(Self::Named(String::new(), Vec::new()));
        }
        tokens.rest = tokens.rest.strip_prefix(b"* ")?;
        let first = tokens.next()?;
        if let Some(number) = first.number() {
            return Some(match tokens.next()?.upper().as_str() {
                "EXISTS" => Self::Exists(number),
                "EXPUNGE" => Self::Expunge,
                "FETCH" => Self::Fetch(tokens.next()?.into_list()),
                name => Self::Named(name.to_owned(), Vec::new()),
            });
        }
        // A million numbers do not become a million values.
        let mut words = tokens.rest.split(|byte| *byte == b' ');
        let found: UidSet = match first.upper().as_str() {
            "SEARCH" => words.filter_map(number).collect(),
            "ESEARCH" => match words.find(|word| word.eq_ignore_ascii_case(b"ALL")) {
                Some(_) => runs(words.next()?).collect::<Option<_>>()?,
                None => UidSet::default(),
            },
            name => return Some(Self::Named(name.to_owned(), tokens.collect())),
        };
        tokens.footprint += found.footprint();
        Some(Self::Search(found))
    }
}

impl Status {
    /// What follows `name` in the bracketed response code, if that is the code.
    pub(super) fn code(&self, name: &str) -> Option<&str> {
        let code = self.text.strip_prefix('[')?.split_once(']')?.0;
        let (found, rest) = code.split_once(' ').unwrap_or((code, ""));
        found.eq_ignore_ascii_case(name).then_some(rest)
    }

    /// The start of its text, for an error. A batch holds a copy for each of its messages.
    pub(super) fn reply(&self) -> String {
        self.text.chars().take(LONGEST_REPLY).collect()
    }

    pub(super) fn has_code(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.code(name).is_some())
    }

    pub(super) fn mentions(&self, phrases: &[&str]) -> bool {
        let text = self.text.to_lowercase();
        phrases.iter().any(|phrase| text.contains(phrase))
    }
}

/// The runs of a set such as `1:3,7`, in the order given. One that is malformed is `None`.
pub(super) fn runs(set: &[u8]) -> impl Iterator<Item = Option<RangeInclusive<u32>>> {
    set.split(|byte| *byte == b',').map(|run| {
        let mut ends = run.splitn(2, |byte| *byte == b':').map(number);
        let one = ends.next()??;
        let other = ends.next().unwrap_or(Some(one))?;
        Some(one.min(other)..=one.max(other))
    })
}

fn number(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}

/// Where `{123}` or `~{123}` starts at the end of `line`, and its number.
fn announced_literal(line: &[u8]) -> Option<(usize, usize)> {
    let (before, digits) = line.strip_suffix(b"}")?.split_at(memchr::memrchr(b'{', line)?);
    let length = str::from_utf8(digits.get(1..)?).ok()?.parse().ok()?;
    Some((before.strip_suffix(b"~").unwrap_or(before).len(), length))
}

async fn read_literal(wire: &mut Wire, length: usize) -> Result<Value> {
    let mut bytes = Vec::with_capacity(length);
    wire.read_into(length, |piece| bytes.write_all(piece)).await?;
    Ok(Value::Bytes(bytes))
}

async fn spool_literal(
    wire: &mut Wire,
    length: usize,
    spool: &mut Option<SpoolFile>,
) -> Result<Value> {
    let file = match spool {
        Some(file) => file,
        None => spool.insert(tempfile::tempfile()?.into()),
    };
    let start = file.lock().stream_position()?;
    wire.read_into(length, |piece| file.lock().write_all(piece)).await?;
    Ok(Value::Spooled(Blob::Disk(file.clone(), start..start + length as u64)))
}

/// Room for a plain SEARCH that finds four million messages.
const LONGEST_LINE: usize = 32 << 20;
/// Room for the COPYUID of the longest command, and for thousands of PERMANENTFLAGS.
const LONGEST_STATUS: usize = 64 << 10;
const LONGEST_REPLY: usize = 500;
const LARGEST_IN_MEMORY: usize = 128 << 10;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::budget::{Budget, MEMORY};
    use crate::{Error, Limit};

    async fn read(bytes: Vec<u8>) -> Result<Response> {
        let mut wire = Wire::over(std::io::Cursor::new(bytes), "test".into());
        wire.meter = Budget::IMAP.start();
        Response::read(&mut wire, &mut None).await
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

    #[tokio::test]
    async fn a_set_stays_ranges_in_either_form() {
        for (line, count) in [
            ("* ESEARCH (TAG \"p1\") UID ALL 7,4294967295:9,3 MODSEQ 1", u32::MAX as usize - 6),
            ("* ESEARCH (TAG \"p1\") UID", 0),
            ("* SEARCH 3 1 2 9 (MODSEQ 77)", 4),
        ] {
            let response = read(format!("{line}\r\n").into()).await;
            let Ok(Response::Data(Data::Search(found))) = response else { panic!("{line}") };
            assert!(found.len() == count && found.footprint() < 100, "{line}");
        }
    }

    #[tokio::test]
    async fn sections_go_to_disk_where_other_literals_would_be_too_many() {
        let (bytes, count) = ("x".repeat(LARGEST_IN_MEMORY), MEMORY / LARGEST_IN_MEMORY + 1);
        let fetch = |name| {
            let item = format!("{name} {{{LARGEST_IN_MEMORY}}}\r\n{bytes} ");
            read(format!("* 1 FETCH ({})\r\n", item.repeat(count)).into())
        };
        assert_eq!(fetch("X").await.unwrap_err(), Error::OverBudget(Limit::Memory(MEMORY as u64)));

        let Ok(Response::Data(Data::Fetch(items))) = fetch("BODY[1]").await else { panic!() };
        let sections = items.into_iter().skip(1).step_by(2).filter_map(Value::into_blob);
        let sections = sections.map(|section| section.into_vec().unwrap());
        assert_eq!(sections.filter(|section| section == bytes.as_bytes()).count(), count);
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
