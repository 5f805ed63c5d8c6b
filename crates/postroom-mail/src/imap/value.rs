//! The lists, strings and atoms that a response is made of (RFC 3501 §4).

use std::collections::VecDeque;

use crate::blob::Blob;

#[derive(Debug)]
pub(super) enum Value {
    Nil,
    /// An atom or a string: servers mix them up.
    Bytes(Vec<u8>),
    /// A literal too large for memory.
    Spooled(Blob),
    List(Vec<Self>),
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

    /// About how many bytes it takes in memory, with all that it holds.
    pub(super) fn footprint(&self) -> usize {
        self.own_footprint() + self.list().iter().map(Self::footprint).sum::<usize>()
    }

    fn own_footprint(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Nil | Self::Spooled(_) => 0,
                Self::Bytes(bytes) => ALLOCATION + bytes.len(),
                Self::List(_) => ALLOCATION,
            }
    }

    pub(super) fn into_list(self) -> Vec<Self> {
        if let Self::List(items) = self { items } else { Vec::new() }
    }
}

/// The values of a line in which a line feed stands for each of `literals`.
pub(super) struct Tokens<'a> {
    pub(super) rest: &'a [u8],
    literals: VecDeque<Value>,
    /// The memory that the values so far take, but for literals, which were counted as they came.
    pub(super) footprint: usize,
    /// The values end early once `footprint` is past this.
    pub(super) limit: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(line: &'a [u8], literals: VecDeque<Value>, limit: usize) -> Self {
        Self { rest: line, literals, footprint: 0, limit }
    }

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

impl Iterator for Tokens<'_> {
    type Item = Value;

    /// Lists are built without recursion, and one that is left open is closed. An inner list that
    /// is too deep or too large is `Nil`, so that one stranger's message cannot fail a listing.
    fn next(&mut self) -> Option<Value> {
        let mut open: Vec<Vec<Value>> = Vec::new();
        // How many of the lists that have begun are being skipped.
        let mut skipped = 0;
        let mut before_inner = self.footprint;
        while self.footprint <= self.limit {
            let is_literal = self.rest.first() == Some(&b'\n');
            let value = match self.rest.first() {
                None => closed(open.pop()?),
                Some(b'"') => self.quoted(),
                Some(&mark @ (b' ' | b'(' | b')' | b'\n')) => {
                    self.rest.split_off_first();
                    match mark {
                        b'\n' => self.literals.pop_front()?,
                        b')' if skipped > 0 => {
                            skipped -= 1;
                            Value::Nil
                        }
                        b')' => open.pop().map_or(Value::Nil, closed),
                        b'(' if skipped > 0 || open.len() == DEEPEST => {
                            skipped += 1;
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
            if skipped > 0 && !open.is_empty() {
                continue;
            }
            if !is_literal {
                self.footprint += value.own_footprint();
            }
            let Some(list) = open.last_mut() else { return Some(value) };
            list.push(value);
            if open.len() == 1 {
                before_inner = self.footprint;
            } else if self.footprint - before_inner > LARGEST_INNER_LIST {
                (skipped, self.footprint) = (open.len() - 1, before_inner);
                open.truncate(1);
            }
        }
        None
    }
}

fn closed(mut list: Vec<Value>) -> Value {
    list.shrink_to_fit();
    Value::List(list)
}

const DEEPEST: usize = 64;
/// A BODYSTRUCTURE of some 300 parts. A message with more is fetched and scanned.
const LARGEST_INNER_LIST: usize = 512 << 10;
/// What the allocator takes for a block beyond its contents, about.
const ALLOCATION: usize = 32;

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::imap) fn value(text: &str) -> Value {
        Tokens::new(text.as_bytes(), VecDeque::new(), usize::MAX).next().unwrap()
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

    #[test]
    fn an_inner_list_that_is_too_large_is_skipped_and_costs_nothing() {
        let line = format!("(before (({})) after)", "(a (b)) ".repeat(100_000));
        let mut tokens = Tokens::new(line.as_bytes(), VecDeque::new(), 2 * LARGEST_INNER_LIST);
        let list = tokens.next().unwrap();
        assert!(matches!(list.list(), [_, Value::Nil, after] if after.text() == "after"));
        assert_eq!(tokens.footprint, list.footprint());
    }
}
