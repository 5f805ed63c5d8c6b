//! Finding the quote in a reply or a forward, whichever program wrote it.

use super::Text;
use super::quoting::words_of;
use crate::{Body, Message};

/// Gives the visible text of HTML.
pub type HtmlToText = fn(&str) -> String;

impl Text {
    /// The body of `message` in both forms.
    pub fn of(message: &Message, to_text: HtmlToText) -> Self {
        let html = message.rich.iter().map(|body| match body {
            Body::Plain(text) => Self::literal(text).html,
            Body::Html(html) => html.clone(),
        });
        Self { plain: words_of(&message.plain, to_text), html: html.collect() }
    }

    /// The quote that this reply or forward ends with, which stays when its author's words are
    /// rewritten.
    pub fn quote(&self, to_text: HtmlToText) -> Option<Self> {
        let from = |start| self.plain.split_at(start).1.to_owned();
        let mark = MARKS.iter().filter_map(|mark| self.html.find(mark)).min();
        let Some(start) = mark.and_then(|mark| self.html.split_at(mark + 1).0.rfind('<')) else {
            return Some(Self::literal(&from(quote_start(&self.plain)?)));
        };
        let html = self.html.split_at(start).1.to_owned();
        // postroom's own quote starts at a line that it knows exactly. In a reply, the same words
        // may stand further on, behind a `>`.
        let lines_with = |start| {
            let found = self.plain.match_indices(start).map(|(at, _)| at);
            found.filter(|at| *at == 0 || self.plain.split_at(*at).0.ends_with('\n'))
        };
        let own = lines_with(FORWARDED).next().or_else(|| lines_with("On ").last());
        let own = own.filter(|_| html.starts_with(MARK));
        Some(Self { plain: own.map_or_else(|| to_text(&html), from), html })
    }

    /// Whether its words end with those of `other`, however either is wrapped or quoted.
    pub fn ends_with(&self, other: &str) -> bool {
        let words =
            |text| str::split(text, |c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        match words(other).collect::<Vec<_>>().as_slice() {
            [] => self.plain.trim_end().ends_with(other.trim()),
            end => words(&self.plain).collect::<Vec<_>>().ends_with(end),
        }
    }

    /// What its author wrote above any quote.
    pub fn own_words(&self) -> &str {
        self.plain.split_at(quote_start(&self.plain).unwrap_or(self.plain.len())).0
    }
}

/// Where the first quoted or forwarded text begins, with the line or two that introduce it.
fn quote_start(plain: &str) -> Option<usize> {
    let lines: Vec<_> = plain.split_inclusive('\n').collect();
    let first = (0..lines.len()).find(|index| {
        let rest = lines.get(*index..).unwrap_or_default();
        let starts = |line: &&str| {
            line.starts_with('>') || line.to_lowercase().contains("- forwarded message -")
        };
        rest.first().is_some_and(starts) || begins_history(rest)
    })?;
    let mut before =
        lines.iter().take(first).enumerate().rev().skip_while(|(_, line)| line.trim().is_empty());
    let start = match (before.next(), before.next()) {
        // Gmail wraps a long attribution inside the address.
        (Some((_, last)), Some((index, wrapped)))
            if last.trim_end().ends_with(':') && wrapped.trim_end().ends_with('<') =>
        {
            index
        }
        (Some((index, last)), _) if last.trim_end().ends_with([':', '：']) => index,
        _ => first,
    };
    Some(lines.iter().take(start).map(|line| line.len()).sum())
}

/// `On …, Sam wrote:` in any language: a line with a date in it that leads into a quote.
pub(super) fn is_attribution(lines: &[&str]) -> bool {
    let Some((line, rest)) = lines.split_first() else { return false };
    let next = || rest.iter().take(2).find(|line| !line.trim().is_empty());
    line.trim_end().ends_with([':', '：'])
        && (line.contains(|c: char| c.is_ascii_digit()) && line.contains(',')
            || line.contains("wrote"))
        && next().is_some_and(|line| line.starts_with('>'))
}

/// Outlook quotes without marks, under a few header lines.
pub(super) fn begins_history(lines: &[&str]) -> bool {
    lines.first().is_some_and(|line| line.contains("-Original Message-"))
        || lines.get(..3).is_some_and(|three| {
            three.iter().all(|line| is_framing(line) && !line.starts_with('>'))
        })
}

pub(super) fn is_framing(line: &str) -> bool {
    let line = line.trim_start_matches(['>', ' ', '*']);
    line.contains("-Original Message-")
        || line
            .split_once(':')
            .is_some_and(|(name, _)| HEADER_NAMES.contains(&name.trim_end_matches([' ', '*'])))
}

pub(super) const FORWARDED: &str = "---------- Forwarded message ----------";
pub(super) const MARK: &str = "<div class=\"postroom_quote\">";
/// How postroom, Gmail, Thunderbird, Apple Mail and Outlook begin a quote.
const MARKS: &[&str] = &[
    MARK,
    "class=\"gmail_quote",
    "class=\"moz-cite-prefix",
    "class=\"moz-forward-container",
    "<blockquote type=\"cite\"",
    "id=\"divRplyFwdMsg",
];
const HEADER_NAMES: &[&str] = &[
    "From", "Sent", "Date", "To", "Cc", "Subject", "Von", "Gesendet", "An", "Betreff", "De",
    "Envoyé", "À", "Objet", "Enviado", "Para", "Asunto",
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_without_letters_is_not_taken_as_written() {
        assert!(!Text::literal("Hi").ends_with("☀") && Text::literal("Hi ☀\n").ends_with("☀"));
    }

    #[test]
    fn a_reply_to_a_forward_keeps_its_whole_quote() {
        let quote = format!("On Monday, Bob wrote:\n> See below.\n>\n> {FORWARDED}\n> Hello");
        let html = format!("<p>My words</p>{MARK}</div>");
        let draft = Text { plain: format!("My words\n\n{quote}"), html };
        assert_eq!(draft.quote(str::to_owned).unwrap().plain, quote);
    }

    #[test]
    fn the_quote_of_any_program_is_found_whole() {
        for quote in [
            "> Begin forwarded message:\n>\n> Hello\n",
            "Am 01.01.27 um 10:00 schrieb Bob:\n> Hello\n\n-- \nSignature\n",
            "On Fri, Jan 1, 2027 at 10:00 AM Bob <\nbob@example.test> wrote:\n\n> Hello\n",
            "From: Bob\nSent: Friday\nTo: Me\n\nHello\n",
        ] {
            let draft = Text::literal(&format!("My words\n\n{quote}"));
            assert_eq!(draft.quote(str::to_owned).unwrap().plain, quote);
        }
        let html = "<div class=\"gmail_quote\"><b>Hello</b></div>";
        let draft = Text { plain: String::new(), html: format!("<p>My words</p>{html}") };
        assert_eq!(draft.quote(str::to_owned).unwrap().html, html);
    }
}
