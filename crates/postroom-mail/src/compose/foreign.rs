//! Someone else's HTML, made fit to stand below an author's own words.
//!
//! It comes out with every element closed, nothing that runs, and styles that end at its edge.
//! What it hid stays hidden.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use percent_encoding::percent_decode_str;

use super::markup::{cleaner, has_scheme};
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
    let html = as_fragment(html);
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
    let cleaned = cleaner()
        .add_generic_attributes(["background", "class", "id"])
        .attribute_filter(move |_, attribute, value| match attribute {
            "src" | "background" => may_load(value).map(Cow::Owned),
            "href" if has_scheme(value, "data") => None,
            "style" => Some(style::confine(value, remote).into()),
            _ => Some(value.into()),
        })
        .clean(&html)
        .to_string();

    let sheet = if sheet.is_empty() { sheet } else { format!("<style>{sheet}</style>") };
    // The outer element, which the sheet cannot select, clips whatever still spills over.
    let html = format!(
        "<div style=\"overflow:auto\">{sheet}<div class=\"{SCOPE}\">{cleaned}</div></div>\n"
    );
    let wanted = std::mem::take(&mut *wanted.lock().unwrap_or_else(PoisonError::into_inner));
    Ok(Enclosed { html, wanted })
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

/// Renames the elements that a fragment would lose: `<body>` with its colours, without which its
/// text may be unreadable, and `<noscript>`, whose content mail programs show.
fn as_fragment(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut fragment = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| c.is_ascii_whitespace() || c == '>');
        let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
        let name = match name.to_ascii_lowercase().as_str() {
            // A `<div>` takes no `bgcolor`.
            "body" if rest.to_ascii_lowercase().contains("bgcolor") => "table width=100%><tr><td",
            "body" => "div",
            "noscript" => "span",
            "/noscript" => "/span",
            _ => name,
        };
        fragment.extend(["<", name, rest]);
    }
    fragment
}

/// The class of the element that stands for the body.
const SCOPE: &str = "postroom_body";
/// Room for a report with a long table, at some tens of megabytes while it is cleaned.
const MOST_ELEMENTS: usize = 100_000;
