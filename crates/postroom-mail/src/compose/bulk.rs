//! What HTML comes to once it is parsed, learnt without keeping any of it.
//!
//! The parser opens unclosed formatting again in every block that follows (HTML §13.2.4.3), so
//! its result can be thousands of times its input, and its time grows with the square of nesting
//! and of a tag's attributes. ammonia has no limit on any of these.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::{StrTendril, TendrilSink};
use html5ever::{Attribute, ParseOpts, QualName, local_name, ns, parse_fragment};

use super::MarkupError;

pub(super) const MOST_ELEMENTS: usize = 20_000;

/// Refuses `html` at the first tag that makes it too much to clean.
pub(super) fn check(html: &str, most_elements: usize) -> Result<(), MarkupError> {
    let mut parser = parse_fragment(Tally::default(), ParseOpts::default(), div(), vec![], false);
    // The parser's own context and root are not the author's.
    parser.tokenizer.sink.sink.elements.set(0);
    // No piece holds two tags, or two attributes.
    let is_gap = |c: char| c.is_ascii_whitespace() || "</\"'".contains(c);
    html.split_inclusive(is_gap).try_for_each(|piece| {
        parser.process(piece.into());
        let tally = &parser.tokenizer.sink.sink;
        tally.pieces_in_tag.update(|count| count + 1);
        tally.check(most_elements)
    })
}

/// Stands in for a tree, and only counts what is made for it.
#[derive(Default)]
struct Tally {
    elements: Cell<usize>,
    attribute_bytes: Cell<usize>,
    /// Since the tree last grew, for the parser tells of a tag only at its end.
    pieces_in_tag: Cell<usize>,
    /// Those of `<html>`, which takes more each time that it is repeated.
    added_attributes: Cell<usize>,
    /// Each node holds a share, and the parser holds only the nodes that are still open.
    open: Rc<()>,
}

type Node = Rc<(QualName, Rc<()>)>;

impl Tally {
    fn check(&self, most_elements: usize) -> Result<(), MarkupError> {
        if Rc::strong_count(&self.open) > MOST_OPEN
            || self.pieces_in_tag.get() > MOST_PIECES_IN_TAG
            || self.added_attributes.get() > MOST_ADDED_ATTRIBUTES
            || self.attribute_bytes.get() > MOST_ATTRIBUTE_BYTES
        {
            return Err(MarkupError::Tangled);
        }
        if self.elements.get() > most_elements {
            return Err(MarkupError::TooManyElements);
        }
        Ok(())
    }

    fn node(&self, name: QualName) -> Node {
        Rc::new((name, self.open.clone()))
    }
}

impl TreeSink for Tally {
    type Handle = Node;
    type Output = ();
    type ElemName<'a> = &'a QualName;

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> Node {
        let written = |one: &Attribute| one.name.local.len() + one.value.len() + r#" ="""#.len();
        self.elements.update(|count| count + 1);
        self.attribute_bytes.update(|sum| sum + attributes.iter().map(written).sum::<usize>());
        self.node(name)
    }

    fn add_attrs_if_missing(&self, _: &Node, attributes: Vec<Attribute>) {
        self.added_attributes.update(|count| count + attributes.len().max(1));
    }

    fn append(&self, _: &Node, _: NodeOrText<Node>) {
        self.pieces_in_tag.set(0);
    }

    fn append_based_on_parent_node(&self, parent: &Node, _: &Node, child: NodeOrText<Node>) {
        self.append(parent, child);
    }

    fn elem_name<'a>(&'a self, node: &'a Node) -> &'a QualName {
        &node.0
    }

    fn same_node(&self, one: &Node, other: &Node) -> bool {
        Rc::ptr_eq(one, other)
    }

    fn get_document(&self) -> Node {
        self.node(div())
    }

    fn get_template_contents(&self, _: &Node) -> Node {
        self.node(div())
    }

    fn create_comment(&self, _: StrTendril) -> Node {
        self.node(div())
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> Node {
        self.node(div())
    }

    fn finish(self) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn append_before_sibling(&self, _: &Node, _: NodeOrText<Node>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn remove_from_parent(&self, _: &Node) {}
    fn reparent_children(&self, _: &Node, _: &Node) {}
}

/// The element in which ammonia parses, which also serves for every node that has no name.
fn div() -> QualName {
    QualName::new(None, ns!(html), local_name!("div"))
}

/// Four times the longest body.
const MOST_ATTRIBUTE_BYTES: usize = 4_000_000;
const MOST_OPEN: usize = 1_000;
const MOST_PIECES_IN_TAG: usize = 5_000;
const MOST_ADDED_ATTRIBUTES: usize = 1_000;
