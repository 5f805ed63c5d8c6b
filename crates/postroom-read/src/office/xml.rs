//! XML as small trees, cut from a stream so that a large sheet is never held whole.
//!
//! Names are compared without their prefix, since writers choose prefixes freely.

use std::borrow::Cow;
use std::io::BufRead;
use std::str::FromStr;

use quick_xml::escape::{resolve_predefined_entity, unescape};
use quick_xml::events::{BytesStart, Event};

use crate::Error;

/// An element and all that it holds.
pub(super) struct Element {
    tag: BytesStart<'static>,
    pub(super) nodes: Vec<Node>,
}

pub(super) enum Node {
    Element(Element),
    Text(String),
}

impl Element {
    /// The root of a whole document.
    pub(super) fn parse(mut bytes: &[u8]) -> Result<Self, Error> {
        let mut stream = Stream::new(&mut bytes);
        let root = stream.next_tag()?.ok_or_else(malformed)?;
        stream.complete(root)
    }

    pub(super) fn name(&self) -> &str {
        self.tag.local_name().into_inner()
    }

    pub(super) fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        self.attribute_where(|key| key.rsplit(':').next() == Some(name))
    }

    /// The id of a relationship, which may stand beside a plain attribute of the same name.
    pub(super) fn relationship(&self, name: &str) -> Option<Cow<'_, str>> {
        self.attribute_where(|key| key.split_once(':').is_some_and(|(_, own)| own == name))
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.attribute(name)?.trim().parse().ok()
    }

    pub(super) fn has(&self, name: &str, value: &str) -> bool {
        self.attribute(name).is_some_and(|own| own == value)
    }

    pub(super) fn flag(&self, name: &str) -> Option<bool> {
        self.attribute(name).map(|value| matches!(&*value, "1" | "true" | "on"))
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    /// The `val` of a child, which is how Office Open XML writes most properties.
    pub(super) fn property(&self, name: &str) -> Option<Cow<'_, str>> {
        self.child(name)?.attribute("val")
    }

    pub(super) fn numeric_property<T: FromStr>(&self, name: &str) -> Option<T> {
        self.child(name)?.number("val")
    }

    pub(super) fn children(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children().filter(move |child| child.name() == name)
    }

    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        self.children().find(|child| child.name() == name)
    }

    pub(super) fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |element, name| element.child(name))
    }

    /// Every element below this one, in document order.
    pub(super) fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut ahead: Vec<&Self> = self.children().rev().collect();
        std::iter::from_fn(move || {
            let next = ahead.pop()?;
            ahead.extend(next.children().rev());
            Some(next)
        })
    }

    pub(super) fn find_all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.descendants().filter(move |element| element.name() == name)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Self> {
        self.descendants().find(|element| element.name() == name)
    }

    /// All text below this element, joined with nothing between.
    pub(super) fn text(&self) -> Cow<'_, str> {
        match self.nodes.as_slice() {
            [only] => only.text(),
            nodes => nodes.iter().map(Node::text).collect::<String>().into(),
        }
    }

    /// The text of each child on a line of its own.
    pub(super) fn lines(&self) -> String {
        self.children().map(Self::text).collect::<Vec<_>>().join("\n")
    }

    fn attribute_where(&self, matches: impl Fn(&str) -> bool) -> Option<Cow<'_, str>> {
        let mut attributes = self.tag.attributes();
        let found = attributes.with_checks(false).flatten().find(|found| matches(found.key.0))?;
        Some(match found.value {
            Cow::Borrowed(raw) => unescape(raw).unwrap_or(Cow::Borrowed(raw)),
            owned @ Cow::Owned(_) => owned,
        })
    }

    fn push_text(&mut self, text: &str) {
        match self.nodes.last_mut() {
            Some(Node::Text(last)) => last.push_str(text),
            _ => self.push(Node::Text(text.to_owned())),
        }
    }

    fn push(&mut self, node: Node) {
        // Most elements hold one node, and a vector's first growth would make room for four.
        if self.nodes.is_empty() {
            self.nodes.reserve_exact(1);
        }
        self.nodes.push(node);
    }
}

impl Node {
    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Element(element) => element.text(),
            Self::Text(text) => Cow::Borrowed(text),
        }
    }
}

impl From<BytesStart<'_>> for Element {
    fn from(tag: BytesStart<'_>) -> Self {
        Self { tag: tag.into_owned(), nodes: Vec::new() }
    }
}

/// Walks a document's opening tags. Entities from a DTD are never expanded.
pub(super) struct Stream<'a> {
    reader: quick_xml::Reader<&'a mut dyn BufRead>,
    buffer: Vec<u8>,
    last_tag_is_open: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn new(source: &'a mut dyn BufRead) -> Self {
        let mut reader = quick_xml::Reader::from_reader(source);
        reader.config_mut().allow_dangling_amp = true;
        Self { reader, buffer: Vec::new(), last_tag_is_open: false }
    }

    /// The next element at any depth, with its attributes and as yet no content.
    pub(super) fn next_tag(&mut self) -> Result<Option<Element>, Error> {
        loop {
            let (tag, is_open) = match self.event()? {
                Event::Start(tag) => (tag.into(), true),
                Event::Empty(tag) => (tag.into(), false),
                Event::Eof => return Ok(None),
                _ => continue,
            };
            self.last_tag_is_open = is_open;
            return Ok(Some(tag));
        }
    }

    /// Reads the content of the element that [`Self::next_tag`] has just returned.
    pub(super) fn complete(&mut self, tag: Element) -> Result<Element, Error> {
        if self.last_tag_is_open { self.content(tag, 0) } else { Ok(tag) }
    }

    fn content(&mut self, mut element: Element, depth: usize) -> Result<Element, Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooLarge(format!("its XML nests more than {MAX_DEPTH} deep")));
        }
        loop {
            match self.event()? {
                Event::Start(tag) => {
                    let child = tag.into();
                    element.push(Node::Element(self.content(child, depth + 1)?));
                }
                Event::Empty(tag) => element.push(Node::Element(tag.into())),
                Event::Text(text) => element.push_text(&text.xml10_content()),
                Event::CData(text) => element.push_text(&text.xml10_content()),
                Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                    Ok(Some(letter)) => element.push_text(letter.encode_utf8(&mut [0; 4])),
                    _ => element.push_text(resolve_predefined_entity(&entity).unwrap_or_default()),
                },
                Event::End(_) => return Ok(element),
                Event::Eof => return Err(malformed()),
                _ => {}
            }
        }
    }

    fn event(&mut self) -> Result<Event<'_>, Error> {
        self.buffer.clear();
        self.reader.read_event_into(&mut self.buffer).map_err(|_| malformed())
    }
}

fn malformed() -> Error {
    Error::damaged("a part of it is not well-formed XML")
}

/// Also the bound on every reader's recursion over a tree.
const MAX_DEPTH: usize = 200;
