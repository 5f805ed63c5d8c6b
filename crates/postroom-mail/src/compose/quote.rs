//! Quoting a message in a reply or a forward, and finding such quotes again.

use super::Text;
use super::markup::escape;
use crate::{Body, Contact, Message};

/// Gives the visible text of HTML.
pub type HtmlToText = fn(&str) -> String;

impl Text {
    /// The body of `message` in both forms.
    pub fn of(message: &Message, to_text: HtmlToText) -> Self {
        let plain = message.plain.iter().map(|body| match body {
            Body::Plain(text) => text.clone(),
            Body::Html(html) => to_text(html),
        });
        let html = message.rich.iter().map(|body| match body {
            Body::Plain(text) => Self::literal(text).html,
            Body::Html(html) => html.clone(),
        });
        Self { plain: plain.collect::<Vec<_>>().join("\n"), html: html.collect() }
    }

    /// `parent` as the quote under a reply. `shown` is its text as its reader saw it.
    pub fn reply_quote(parent: &Message, shown: &str) -> Self {
        let attribution =
            format!("On {}, {} wrote:", date(parent), names(&parent.summary.headers.from));
        let quoted = shown.trim_end().lines().map(|line| match line {
            _ if line.is_empty() || line.starts_with('>') => format!("\n>{line}"),
            _ => format!("\n> {line}"),
        });
        Self {
            html: format!(
                "{MARK}<p>{}</p>\n<blockquote type=\"cite\" style=\"{QUOTE_STYLE}\">{}</blockquote></div>\n",
                escape(&attribution),
                Self::literal(shown.trim_end()).html,
            ),
            plain: attribution + &quoted.collect::<String>(),
        }
    }

    /// `original` whole, under its headers, as the end of a forward.
    pub fn forward_quote(original: &Message, to_text: HtmlToText) -> Self {
        let headers = &original.summary.headers;
        let fields = [
            ("From", names(&headers.from)),
            ("Date", date(original)),
            ("Subject", headers.subject.clone()),
            ("To", names(&headers.to)),
            ("Cc", names(&headers.cc)),
        ];
        let fields = fields.iter().filter(|(_, value)| !value.is_empty());
        let fields: String = fields.map(|(name, value)| format!("\n{name}: {value}")).collect();

        let mut quote = Self::literal(&format!("{FORWARDED}{fields}"));
        quote.html = format!("{MARK}{}<br></div>\n", quote.html);
        quote.append(&Self::of(original, to_text));
        quote
    }

    /// The quote that this body ends with, which stays when its author's words are rewritten.
    pub fn quote(&self) -> Option<Self> {
        let (_, plain) = self.plain.split_at(quote_start(&self.plain)?);
        Some(match self.html.find(MARK) {
            Some(start) => {
                Self { plain: plain.to_owned(), html: self.html.split_at(start).1.to_owned() }
            }
            None => Self::literal(plain),
        })
    }

    /// What its author wrote above any quote.
    pub fn own_words(&self) -> &str {
        self.plain.split_at(quote_start(&self.plain).unwrap_or(self.plain.len())).0
    }
}

fn quote_start(plain: &str) -> Option<usize> {
    let lines: Vec<_> = plain.split_inclusive('\n').collect();
    let starts_quote = |index: &usize| {
        let rest = lines.get(*index..).unwrap_or_default();
        let only_quote_follows =
            || rest.iter().skip(1).all(|line| line.starts_with('>') || line.trim().is_empty());
        rest.first().is_some_and(|line| {
            line.contains("- Forwarded message -") || line.contains("- Forwarded Message -")
        }) || begins_history(rest)
            || is_attribution(rest) && only_quote_follows()
    };
    let index = (0..lines.len()).find(starts_quote)?;
    Some(lines.iter().take(index).map(|line| line.len()).sum())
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

fn names(contacts: &[Contact]) -> String {
    contacts.iter().map(Contact::to_string).collect::<Vec<_>>().join(", ")
}

fn date(message: &Message) -> String {
    message
        .summary
        .date()
        .with_timezone(&chrono::Local)
        .format("%a, %-d %b %Y at %H:%M")
        .to_string()
}

const FORWARDED: &str = "---------- Forwarded message ----------";
const MARK: &str = "<div class=\"postroom_quote\">";
const QUOTE_STYLE: &str = "margin:0 0 0 .8ex;border-left:1px solid #ccc;padding-left:1ex";
const HEADER_NAMES: &[&str] = &[
    "From", "Sent", "Date", "To", "Cc", "Subject", "Von", "Gesendet", "An", "Betreff", "De",
    "Envoyé", "À", "Objet", "Enviado", "Para", "Asunto",
];
