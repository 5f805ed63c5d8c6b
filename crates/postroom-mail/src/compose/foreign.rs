//! Someone else's HTML, made fit to stand below an author's own words.
//!
//! It comes out with every element closed, nothing that runs, and styles that end at its edge.
//! What it hid stays hidden.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use percent_encoding::percent_decode_str;

use super::markup::{as_fragment, cleaner, has_scheme, link_schemes};
use super::style::{self, Remote};
use super::{MarkupError, bulk};

/// HTML that cannot touch what stands around it.
pub(super) struct Enclosed {
    pub(super) html: String,
    /// The Content-IDs that it asked for, shown or not.
    pub(super) wanted: BTreeSet<String>,
}

/// Encloses `html`, in which only the parts with the Content-IDs in `pictures` stay shown.
pub(super) fn enclose(
    html: &str,
    pictures: BTreeSet<String>,
    remote: Remote,
) -> Result<Enclosed, MarkupError> {
    let sheets = sheets(html).into_iter().map(|sheet| style::scope(sheet, SCOPE, remote));
    let sheet: String = sheets.collect();
    // Word writes comments, and some programs pictures, that are longer than any tag may be.
    let (html, payloads) = Payloads::lift(html);
    let html = as_fragment(&without_comments(&html));
    bulk::check(&html, MOST_ELEMENTS)?;

    let wanted = Arc::new(Mutex::new(BTreeSet::new()));
    let found = wanted.clone();
    let may_load = move |address: &str| {
        if has_scheme(address, "cid") {
            let id = address.split_once(':').map_or("", |(_, id)| id.trim());
            let decoded = percent_decode_str(id).decode_utf8_lossy();
            let id = if pictures.contains(id) { id } else { &decoded };
            found.lock().unwrap_or_else(PoisonError::into_inner).insert(id.to_owned());
            return pictures.contains(id).then(|| format!("cid:{}", address_of(id)));
        }
        (has_scheme(address, "data") || remote == Remote::Kept).then(|| address.to_owned())
    };
    let schemes = link_schemes(&html);
    let cleaned = cleaner()
        .add_url_schemes(schemes.iter().map(String::as_str))
        // A filled-in form keeps its answers. Without `<form>`, it can send them nowhere.
        .add_tags(["input", "option", "select", "textarea"])
        .add_tag_attributes("input", ["checked", "type", "value"])
        .add_tag_attributes("option", ["selected"])
        .add_generic_attributes(["background", "class", "id"])
        .attribute_filter(move |_, attribute, value| match attribute {
            "src" | "background" => may_load(value).map(Cow::Owned),
            "href" if has_scheme(value, "data") => None,
            "style" => Some(style::confine(value, remote).into()),
            _ => Some(value.into()),
        })
        .clean(&html)
        .to_string();

    let cleaned = payloads.restore(&cleaned);
    let sheet = if sheet.is_empty() { sheet } else { format!("<style>{sheet}</style>") };
    // The outer element, which the sheet cannot select, clips whatever still spills over.
    let html = format!(
        "<div style=\"overflow:auto\">{sheet}<div class=\"{SCOPE}\">{cleaned}</div></div>\n"
    );
    let wanted = std::mem::take(&mut *wanted.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(Enclosed { html, wanted })
}

/// The base64 of `data:` addresses, which waits here while a numbered mark stands in its place.
struct Payloads<'a>(Vec<&'a str>);

impl<'a> Payloads<'a> {
    const START: &'static str = ";base64,";
    /// A noncharacter, which no text holds.
    const MARK: char = '\u{fdd0}';

    fn lift(html: &'a str) -> (String, Self) {
        let mut pieces = html.split(Self::START);
        let (mut marked, mut payloads) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && !"+/\n".contains(c));
            let (payload, rest) = piece.split_at(end.unwrap_or(piece.len()));
            marked += &format!("{}{1}{2}{1}{rest}", Self::START, Self::MARK, payloads.len());
            payloads.push(payload);
        }
        (marked, Self(payloads))
    }

    /// Each comes back once at most, and only as base64, so that a forged mark gains nothing.
    fn restore(mut self, html: &str) -> String {
        let start = format!("{}{}", Self::START, Self::MARK);
        let mut pieces = html.split(&start);
        let mut restored = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (number, rest) = piece.split_once(Self::MARK).unwrap_or(("", piece));
            let payload = number.parse().ok().and_then(|number: usize| self.0.get_mut(number));
            restored.extend([Self::START, payload.map(std::mem::take).unwrap_or_default(), rest]);
        }
        restored
    }
}

fn without_comments(mut html: &str) -> String {
    let mut kept = String::new();
    // `<!-->` is a whole comment, so its end is sought from its start.
    while let Some((before, comment)) = html.find("<!--").map(|start| html.split_at(start))
        && let Some((_, after)) = comment.split_once("-->")
    {
        kept += before;
        html = after;
    }
    kept + html
}

/// A Content-ID as it stands in a `cid:` address (RFC 2392 §2).
pub(super) fn address_of(id: &str) -> String {
    use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
    const UNSAFE: &AsciiSet =
        &CONTROLS.add(b' ').add(b'"').add(b'%').add(b'&').add(b'\'').add(b')').add(b'<').add(b'>');
    utf8_percent_encode(id, UNSAFE).to_string()
}

/// The content of each `<style>` that holds on any screen. One in a comment is for Outlook alone.
fn sheets(html: &str) -> Vec<&str> {
    let lower = html.to_ascii_lowercase();
    let find = |from: usize, mark| Some(from + lower.get(from..)?.find(mark)?);
    let (mut sheets, mut at) = (Vec::new(), 0);
    while let Some(start) = find(at, "<") {
        let (_, tag) = lower.split_at(start);
        at = if tag.starts_with("<!--") {
            find(start, "-->").unwrap_or(html.len())
        } else if tag.starts_with("<style") {
            let content = find(start, ">").map_or(html.len(), |end| end + 1);
            let end = find(content, "</style").unwrap_or(html.len());
            let (tag, _) = tag.split_at(content - start);
            if !tag.contains("print") && !tag.contains('(') {
                sheets.extend(html.get(content..end));
            }
            end
        } else {
            start + 1
        };
    }
    sheets
}

/// The class of the element that stands for the body.
const SCOPE: &str = "postroom_body";
/// Room for a report with a long table, at some tens of megabytes while it is cleaned.
const MOST_ELEMENTS: usize = 100_000;
