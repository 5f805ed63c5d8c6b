//! Which marks inside a line are plainly Markdown.

use std::collections::BTreeMap;
use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Tag};

use super::{Edit, Edits, unmask};
use crate::compose::markup::{has_scheme, survives_cleaning};
use crate::compose::tags;

/// Escapes, entities and the definitions of links, each of which would vanish without a trace.
pub(super) fn never_marks(text: &str) -> Edits {
    let mut edits = Edits::new();
    for (at, mark) in text.match_indices(['\\', '&', ']']) {
        let next = text.as_bytes().get(at + 1);
        let masked = match (mark, next) {
            ("]", Some(b':')) => at + 1..at + 2,
            ("]", _) => continue,
            // What it escapes is still no mark. A path may end before a backtick or a tag.
            ("\\", Some(b'*' | b'_' | b'[' | b'|' | b'~')) => at..at + 2,
            _ => at..at + 1,
        };
        edits.extend(masked.map(|at| (at, Edit::Mask)));
    }
    edits
}

/// The opening and closing marks of the span at `range`, if they are in doubt.
pub(super) fn doubtful_marks(
    text: &str,
    event: &Event<'_>,
    range: Range<usize>,
) -> [Range<usize>; 2] {
    let (before, rest) = text.split_at(range.start);
    let (source, after) = rest.split_at(range.len());
    let span = Span { before, source, after };
    let (opening, closing) = match event {
        Event::Start(Tag::Emphasis) if !span.is_emphasis() => (1, 1),
        Event::Start(Tag::Strikethrough) if !source.starts_with("~~") => (1, 1),
        Event::Start(Tag::Strong | Tag::Strikethrough) if !span.is_strong() => (2, 2),
        // A backtick also serves as an apostrophe.
        Event::Code(_) if span.is_in_word() || source.contains('\n') => {
            let ticks = source.len() - source.trim_start_matches('`').len();
            (ticks, ticks)
        }
        Event::Start(Tag::Link { link_type: LinkType::Inline, dest_url, .. })
            if !span.is_link(dest_url) =>
        {
            (1, 0)
        }
        // `Done![Details](…)` is a link after an exclamation.
        Event::Start(Tag::Image { dest_url, .. })
            if before.ends_with(char::is_alphanumeric) && span.is_link(dest_url) =>
        {
            (1, 0)
        }
        _ => (0, 0),
    };
    [range.start..range.start + opening, range.end - closing..range.end]
}

struct Span<'a> {
    before: &'a str,
    source: &'a str,
    after: &'a str,
}

impl Span<'_> {
    /// Not `2*3*4`, `*.txt,*.md` or `_first_last_@example.com`.
    fn is_emphasis(&self) -> bool {
        let words = self.source.trim_matches(['*', '_']);
        let mark = if self.source.starts_with('_') { '_' } else { '*' };
        let is_name = words.contains(mark) && !words.contains(' ');
        is_edge(self.before.chars().rev(), "([\"'*_~")
            && is_edge(self.after.trim_start_matches("'s").chars(), ".,;:!?)]\"'*_~")
            && words.starts_with(|c: char| !c.is_ascii_punctuation() || "\"'([`$~".contains(c))
            && !is_name
            && !words.contains('\n')
    }

    /// Not `2**3**4`, `src/**/a/**/b` or `__init__`. Chinese has no spaces to set it off.
    fn is_strong(&self) -> bool {
        let words = self.source.trim_matches(['*', '_', '~']);
        let is_name = self.source.starts_with('_') && !words.contains(' ');
        let is_path =
            words.starts_with(['/', '.']) && self.before.ends_with(|c: char| !c.is_whitespace());
        !self.is_in_word() && !is_name && !is_path
    }

    /// Not `table[row](x)`, whose `x` leads nowhere from a mail.
    fn is_link(&self, address: &str) -> bool {
        let address: String = address.chars().map(unmask).collect();
        let has_words = !self.source.trim_start_matches(['[', ' ']).starts_with(']');
        has_words && SCHEMES.iter().any(|scheme| has_scheme(&address, scheme))
    }

    fn is_in_word(&self) -> bool {
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        self.before.ends_with(is_letter) || self.after.starts_with(is_letter)
    }
}

/// Whether only some `punctuation` stands between a mark and the edge of its word.
fn is_edge(outwards: impl Iterator<Item = char>, punctuation: &str) -> bool {
    let mut outwards = outwards.map(unmask).take(MOST_PUNCTUATION);
    let is_edge =
        |c: char| c.is_whitespace() || "|<>".contains(c) || !c.is_ascii() && !c.is_alphanumeric();
    outwards.find(|c| !punctuation.contains(*c)).is_none_or(is_edge)
}

/// The `<` in what the parser took for HTML. A tag counts only with its partner.
#[derive(Default)]
pub(super) struct RawTags {
    open: BTreeMap<String, Vec<usize>>,
    strays: Vec<usize>,
}

impl RawTags {
    pub(super) fn scan(&mut self, text: &str, range: Range<usize>) {
        let (_, rest) = text.split_at(range.start);
        for (offset, _) in rest.split_at(range.len()).0.match_indices('<') {
            let at = range.start + offset;
            match tags::Tag::at(rest.split_at(offset).1) {
                Some(tag) if !survives_cleaning(&tag.name) => self.strays.push(at),
                Some(tag) if tag.is_end => {
                    let partner = self.open.get_mut(&tag.name).and_then(Vec::pop);
                    self.strays.extend(partner.is_none().then_some(at));
                }
                // A picture without a source is the name of a tag.
                Some(tag) if tag.is_void() && !rest.split_at(offset).1.starts_with("<img>") => {}
                Some(tag) => self.open.entry(tag.name).or_default().push(at),
                None => self.strays.push(at),
            }
        }
    }

    /// Where those stand that begin no markup.
    pub(super) fn strays(self) -> impl Iterator<Item = usize> {
        self.strays.into_iter().chain(self.open.into_values().flatten())
    }
}

const SCHEMES: &[&str] = &["ftp", "geo", "http", "https", "mailto", "sms", "tel", "webcal"];
const MOST_PUNCTUATION: usize = 8;
