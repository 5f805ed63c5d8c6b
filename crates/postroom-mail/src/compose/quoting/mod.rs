//! Quoting a message in a reply or a forward.

use std::collections::BTreeSet;

use chrono::{DateTime, FixedOffset};

use super::foreign::{address_of, enclose};
use super::markup::escape;
use super::quote::{FORWARDED, MARK};
use super::style::Remote;
use super::{Attachment, HtmlToText, MarkupError, Text};
use crate::mime::{Layout, Part};
use crate::{Body, Contact, Message};

/// What follows the author's words in a reply or a forward.
///
/// Each `date` is that of the quoted message, in the author's zone.
#[derive(Clone, Debug)]
pub struct Quote {
    /// The quote, with the lines that introduce it.
    pub text: Text,
    /// The parts of the quoted message that it shows, which must go along under their Content-IDs.
    pub pictures: Vec<Part>,
    /// How it falls short of the message.
    pub loss: Option<Loss>,
}

impl Quote {
    /// How many bytes of each stretch of a body to read for a reply.
    pub fn read_limit(layout: &Layout) -> u64 {
        (LONGEST_HTML / layout.rich.len().max(1)).max(SHORTEST_STRETCH) as u64
    }

    /// `parent` with its formatting, and with its own pictures up to `picture_bytes` in all.
    /// `shown` is its text as its reader saw it.
    ///
    /// Pictures on the web give way to their `alt` text, since they would tell the parent's
    /// sender who reads the reply.
    pub fn reply(
        parent: &Message,
        shown: &str,
        date: DateTime<FixedOffset>,
        picture_bytes: u64,
    ) -> Self {
        let plain = Self::plain_reply(parent, shown, date);
        if plain.loss != Some(Loss::Formatting) {
            return plain;
        }
        let length = parent.rich.iter().map(|(Body::Plain(text) | Body::Html(text))| text.len());
        if length.sum::<usize>() > 2 * LONGEST_HTML {
            return plain;
        }
        let Ok((html, wanted)) = rich(parent, &pictures_of(parent), Remote::Dropped) else {
            return plain;
        };
        let pictures = fitting(&wanted, picture_bytes);
        let (html, loss) = if pictures.len() == wanted.len() {
            (html, None)
        } else if let Ok((html, _)) = rich(parent, &pictures, Remote::Dropped) {
            (html + &Text::literal(PICTURES_LEFT_OUT).html, Some(Loss::Pictures))
        } else {
            return plain;
        };
        let html = cited(&attribution(parent, date), &html);
        Self { text: Text { html, ..plain.text }, pictures, loss }
    }

    /// Only the words of `shown`, so that nothing which `parent` hides is passed on.
    pub fn plain_reply(parent: &Message, shown: &str, date: DateTime<FixedOffset>) -> Self {
        let shown = shown.trim_end();
        let (words, loss) = if parent.cut || shown.len() > LONGEST_TEXT {
            (format!("{}\n\n{SHORTENED}", start_of(shown)), Some(Loss::Shortened))
        } else {
            let has_html = parent.rich.iter().any(|body| matches!(body, Body::Html(_)));
            (shown.to_owned(), has_html.then_some(Loss::Formatting))
        };
        let lines = words.lines().flat_map(|line| line.split('\r'));
        let quoted = lines.flat_map(|line| {
            [if line.is_empty() || line.starts_with('>') { "\n>" } else { "\n> " }, line]
        });
        let mut plain = attribution(parent, date);
        let html = cited(&plain, &Text::literal(&words).html);
        plain.extend(quoted);
        Self { text: Text { plain, html }, pictures: Vec::new(), loss }
    }

    /// `original` whole, under its headers. Its pictures on the web stay, as they are often all
    /// that there is to see.
    pub fn forward(original: &Message, to_text: HtmlToText, date: DateTime<FixedOffset>) -> Self {
        let headers = &original.summary.headers;
        let fields = [
            ("From", names(&headers.from)),
            ("Date", date.format(DATE).to_string()),
            ("Subject", headers.subject.replace(char::is_control, " ")),
            ("To", names(&headers.to)),
            ("Cc", names(&headers.cc)),
        ];
        let fields = fields.iter().filter(|(_, value)| !value.is_empty());
        let fields: String = fields.map(|(name, value)| format!("\n{name}: {value}")).collect();
        let mut text = Text::literal(&format!("{FORWARDED}{fields}"));
        text.html = format!("{MARK}{}<br></div>\n", text.html);

        let files = original.summary.layout.files.as_slice();
        let (html, pictures, loss) = match rich(original, files, Remote::Kept) {
            Ok((html, pictures)) => (html, pictures, None),
            Err(_) => {
                let words = Text::literal(&words_of(&original.rich, to_text));
                (words.html, Vec::new(), Some(Loss::Formatting))
            }
        };
        text.append(&Text { plain: words_of(&original.plain, to_text), html });
        Self { text, pictures, loss }
    }
}

/// What a quote leaves out. It is displayed as a sentence for a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    /// All but its start. Both forms say so.
    #[error("The quoted message is very long, so only its start is quoted, and marked as such.")]
    Shortened,
    /// Its HTML and pictures.
    #[error("The quote has the message's words, without its formatting.")]
    Formatting,
    /// The pictures that did not fit. The HTML says so.
    #[error("Some pictures of the quoted message were too large to go along.")]
    Pictures,
}

impl Text {
    /// Gives other Content-IDs to those of the `pictures` in this quote whose ids are `taken` by
    /// the author's own, so that neither is shown in the place of the other.
    pub fn give_way(&mut self, pictures: &mut [Attachment], taken: &[String]) {
        let mut used: BTreeSet<_> =
            pictures.iter().flat_map(|one| &one.content_id).chain(taken).cloned().collect();
        for id in pictures.iter_mut().filter_map(|one| one.content_id.as_mut()) {
            if !taken.contains(id) {
                continue;
            }
            let shown = format!("\"cid:{}\"", address_of(id));
            while !used.insert(id.clone()) {
                id.insert_str(0, "quoted.");
            }
            self.html = self.html.replace(&shown, &format!("\"cid:{}\"", address_of(id)));
        }
    }
}

/// The body of `message` as enclosed HTML, and those of `parts` that it shows.
fn rich(
    message: &Message,
    parts: &[Part],
    remote: Remote,
) -> Result<(String, Vec<Part>), MarkupError> {
    let ids: BTreeSet<_> = parts.iter().filter_map(|part| part.content_id.clone()).collect();
    let (mut html, mut wanted) = (String::new(), BTreeSet::new());
    for body in &message.rich {
        match body {
            Body::Plain(text) => html += &Text::literal(text).html,
            Body::Html(foreign) => {
                let enclosed = enclose(foreign, ids.clone(), remote)?;
                html += &enclosed.html;
                wanted.extend(enclosed.wanted);
            }
        }
    }
    let is_shown = |part: &&Part| part.content_id.as_ref().is_some_and(|id| wanted.remove(id));
    Ok((html, parts.iter().filter(is_shown).cloned().collect()))
}

/// Only pictures go with a reply, so that no `<img>` can make it carry a document.
fn pictures_of(message: &Message) -> Vec<Part> {
    let files = message.summary.layout.files.iter();
    files.filter(|part| part.media_type.starts_with("image/")).cloned().collect()
}

fn fitting(pictures: &[Part], mut room: u64) -> Vec<Part> {
    let mut kept = Vec::new();
    for picture in pictures {
        if picture.size() <= room && kept.len() < MOST_PICTURES {
            room -= picture.size();
            kept.push(picture.clone());
        }
    }
    kept
}

pub(super) fn words_of(bodies: &[Body], to_text: HtmlToText) -> String {
    let texts = bodies.iter().map(|body| match body {
        Body::Plain(text) => text.clone(),
        Body::Html(html) => to_text(html),
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// It ends with a whole word, since half of a number would be another number.
fn start_of(text: &str) -> &str {
    let (start, _) = text.split_at(text.floor_char_boundary(SHORTENED_TEXT));
    let whole_words = start.trim_end_matches(|c: char| c.is_ascii_graphic() || c == '\u{fffd}');
    if whole_words.is_empty() { start } else { whole_words.trim_end() }
}

fn cited(attribution: &str, html: &str) -> String {
    format!(
        "{MARK}<p>{}</p>\n<blockquote type=\"cite\" style=\"{STYLE}\">{html}</blockquote></div>\n",
        escape(attribution)
    )
}

fn attribution(parent: &Message, date: DateTime<FixedOffset>) -> String {
    format!("On {}, {} wrote:", date.format(DATE), names(&parent.summary.headers.from))
}

fn names(contacts: &[Contact]) -> String {
    let names: Vec<_> = contacts.iter().map(Contact::to_string).collect();
    names.join(", ").replace(char::is_control, " ")
}

const DATE: &str = "%a, %-d %b %Y at %H:%M";
const STYLE: &str = "margin:0 0 0 .8ex;border-left:1px solid #ccc;padding-left:1ex";
const SHORTENED: &str = "[… The rest of this long message is not quoted.]";
const PICTURES_LEFT_OUT: &str = "[Some pictures are not quoted.]";
const LONGEST_HTML: usize = 1 << 20;
const SHORTEST_STRETCH: usize = 16 << 10;
/// More than a long thread comes to.
const LONGEST_TEXT: usize = 200_000;
const SHORTENED_TEXT: usize = 20_000;
/// Each is an open file while the reply is sent.
const MOST_PICTURES: usize = 40;

#[cfg(test)]
mod tests;
