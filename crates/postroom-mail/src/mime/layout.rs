//! Which parts of a message are its body, and which are its files.

use std::collections::HashSet;

use super::Part;

/// A message's parts, sorted by what a reader does with them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// The body, in order, as a mail program that prefers HTML shows it.
    pub rich: Vec<Part>,
    /// The same, for a program that prefers plain text.
    pub plain: Vec<Part>,
    /// Every other part, whatever its disposition.
    pub files: Vec<Part>,
}

impl Layout {
    pub(crate) fn of(root: Part) -> Self {
        let mut files = Vec::new();
        let Texts { rich, plain } = sort(root, false, &mut files);
        // Only HTML can show a picture.
        let has_html = rich.iter().any(|part| part.media_type == "text/html");
        files.iter_mut().for_each(|file| file.embedded &= has_html);
        Self { rich, plain, files }
    }

    /// For a message whose parts cannot be told: one file, which is all of it.
    pub(crate) fn opaque(size: u64) -> Self {
        Self { files: vec![Part::whole_message("", size)], ..Self::default() }
    }

    /// The files that a person would call attachments: not the logo in a signature.
    pub fn attachments(&self) -> impl Iterator<Item = &Part> {
        self.files.iter().filter(|file| !file.embedded || file.size() > LARGEST_DECORATION)
    }

    /// Whether there is any attachment.
    pub fn has_attachments(&self) -> bool {
        self.attachments().next().is_some()
    }

    /// The part that may hold an invitation or the answer to one (RFC 6047).
    pub(crate) fn calendar(&self) -> Option<&Part> {
        let is_calendar = |part: &&Part| {
            matches!(part.media_type.as_str(), "text/calendar" | "application/ics")
                && part.size() <= LARGEST_INVITATION
        };
        self.files.iter().filter(is_calendar).min_by_key(|part| part.method.is_none())
    }

    /// The parts of both forms of the body, each once, and the calendar part.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &Part> {
        let rich: HashSet<_> = self.rich.iter().map(|part| &part.section).collect();
        let plain = self.plain.iter().filter(move |part| !rich.contains(&part.section));
        self.rich.iter().chain(plain).chain(self.calendar())
    }
}

#[derive(Clone, Default)]
struct Texts {
    rich: Vec<Part>,
    plain: Vec<Part>,
}

/// The parsers bound the depth of `part`.
fn sort(mut part: Part, related: bool, files: &mut Vec<Part>) -> Texts {
    let mut children = std::mem::take(&mut part.children);
    if children.is_empty() {
        return sort_leaf(part, related, files);
    }
    if part.media_type == "multipart/signed" {
        // The second part is the signature, which holds for no other message (RFC 1847 §2.1).
        children.truncate(1);
    }

    let related = related || part.media_type == "multipart/related";
    let each = children.into_iter().map(|child| sort(child, related, files));
    let each: Vec<_> = each.filter(|texts| !texts.rich.is_empty()).collect();
    if part.media_type != "multipart/alternative" {
        let (rich, plain): (Vec<_>, Vec<_>) = each.into_iter().map(|t| (t.rich, t.plain)).unzip();
        return Texts { rich: rich.concat(), plain: plain.concat() };
    }
    let has_html = |parts: &[Part]| parts.iter().any(|part| part.media_type == "text/html");
    let rich = each.iter().rfind(|texts| has_html(&texts.rich)).or(each.last());
    let plain = each.iter().find(|texts| !has_html(&texts.plain)).or(rich);
    Texts {
        rich: rich.map(|texts| texts.rich.clone()).unwrap_or_default(),
        plain: plain.map(|texts| texts.plain.clone()).unwrap_or_default(),
    }
}

fn sort_leaf(mut part: Part, related: bool, files: &mut Vec<Part>) -> Texts {
    let unnamed = !part.attached && part.name.is_none();
    match part.media_type.as_str() {
        "text/plain" | "text/html" if unnamed => {
            return Texts { rich: vec![part.clone()], plain: vec![part] };
        }
        // Further renderings of the same body, for Gmail and the Apple Watch.
        "text/x-amp-html" | "text/watch-html" if unnamed => {}
        _ => {
            part.embedded = part.media_type.starts_with("image/")
                && part.content_id.is_some()
                && (related || !part.attached);
            files.push(part);
        }
    }
    Texts::default()
}

/// A picture in the body that is larger than this is content, such as a pasted screenshot.
const LARGEST_DECORATION: u64 = 100_000;
const LARGEST_INVITATION: u64 = 2 << 20;
