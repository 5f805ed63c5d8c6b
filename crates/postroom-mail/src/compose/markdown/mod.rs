//! Markdown to HTML, in which a reader sees every character that was typed, but for marks that
//! are plainly Markdown.
//!
//! Mail is prose first: `- 250.00` is an amount, and `\\server\share` a path. So the text is
//! parsed, each mark that is in [doubt](doubts) is masked as a character that means nothing to
//! the parser, and it is parsed again, until no doubt is left.

mod doubts;
mod inline;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use pulldown_cmark::{CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::Text;

/// `typed` as HTML that is yet to be cleaned.
pub(super) fn render(typed: &str) -> String {
    match settle(typed) {
        Some(text) => to_html(&text),
        None => Text::literal(typed).html,
    }
}

/// What is to be done at each offset of a text.
type Edits = BTreeMap<usize, Edit>;

#[derive(Clone, Copy)]
enum Edit {
    /// The character is no mark.
    Mask,
    /// The line begins a new block.
    Break,
}

/// `typed` with all doubtful marks masked, unless it is too tangled to be taken for Markdown.
fn settle(typed: &str) -> Option<String> {
    if typed.contains(is_mask) {
        return None;
    }
    let mut text = typed.replace("\r\n", "\n").replace('\r', "\n");
    text = apply(&text, &inline::never_marks(&text));
    for _ in 0..MOST_PASSES {
        let edits = doubts::find(&text)?;
        if edits.is_empty() {
            return Some(text);
        }
        text = apply(&text, &edits);
    }
    None
}

fn apply(text: &str, edits: &Edits) -> String {
    let mut edited = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        match (edits.get(&at), c) {
            (None, _) => edited.push(c),
            (Some(Edit::Break), _) => edited.extend(['\n', c]),
            (Some(Edit::Mask), ' ') => edited.push(FIXED_SPACE),
            (Some(Edit::Mask), '\t') => edited.extend([FIXED_SPACE; 4]),
            (Some(Edit::Mask), _) => edited.push(mask(c)),
        }
    }
    edited
}

fn parser(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH)
}

fn to_html(text: &str) -> String {
    let (mut events, mut in_code, mut in_brackets) = (Vec::new(), false, false);
    for mut event in parser(text) {
        match &mut event {
            Event::SoftBreak => event = Event::HardBreak,
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(words) if !in_code => {
                *words = unmasked(&words.replace("  ", &format!("{FIXED_SPACE} ")));
            }
            Event::Text(code) | Event::Code(code) => *code = unmasked(code),
            Event::Html(html) | Event::InlineHtml(html) => {
                *html = unmasked(&html.replace(mask('<'), "&lt;"));
            }
            Event::Start(
                Tag::Link { link_type, dest_url, title, .. }
                | Tag::Image { link_type, dest_url, title, .. },
            ) => {
                (*dest_url, *title) = (unmasked(dest_url), unmasked(title));
                // As in `Jane <jane@example.com>`.
                in_brackets = matches!(link_type, LinkType::Autolink | LinkType::Email);
                events.extend(in_brackets.then(|| Event::Text("<".into())));
            }
            _ => {}
        }
        let closes = event == Event::End(TagEnd::Link) && std::mem::take(&mut in_brackets);
        events.push(event);
        events.extend(closes.then(|| Event::Text(">".into())));
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    html
}

fn mask(c: char) -> char {
    MARKS.chars().zip(MASKS).find(|(mark, _)| *mark == c).map_or(c, |(_, mask)| mask)
}

fn unmask(c: char) -> char {
    if is_mask(c) {
        MARKS.chars().nth(c as usize - *MASKS.start() as usize).unwrap_or(c)
    } else {
        c
    }
}

fn unmasked(text: &str) -> CowStr<'static> {
    text.chars().map(unmask).collect::<String>().into()
}

fn is_mask(c: char) -> bool {
    MASKS.contains(&c)
}

const MARKS: &str = "!#&)*+-.:<=>[\\_`|~";
/// Unicode sets these noncharacters aside for a program's own use.
const MASKS: std::ops::RangeInclusive<char> = '\u{fdd0}'..='\u{fdef}';
const FIXED_SPACE: char = '\u{a0}';
/// Masking one mark can bring out another. Mail settles in two or three passes.
const MOST_PASSES: usize = 12;
