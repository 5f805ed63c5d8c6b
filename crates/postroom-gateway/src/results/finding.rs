//! Finds the base64 in a tool's result.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use crate::fields::word;
use crate::incoming::is_base64;
use crate::json::{Depth, Json};
use crate::limits::MOST_FILES;
use crate::placeholder::split_data_uri;
use crate::splice::Splice;

/// Base64 that may be a file. Its splice names the characters of the base64 alone.
pub(super) struct Found {
    pub(super) kind: Kind,
    pub(super) label: Label,
}

pub(super) enum Kind {
    /// A blob or audio block, which stands here and becomes text.
    Block(Range<usize>),
    /// An image block, which ends here and stays.
    Picture(usize),
    /// A whole string, or a whole line of one. Within a line, base64 is part of some document.
    Value,
    /// A value too short to count, unless it repeats a block.
    Short,
}

/// All that may be a file in a tool's result, up to [`MOST_FILES`]. Any more stay as they came.
pub(super) fn find(result: Json<'_>) -> Vec<Splice<Found>> {
    let (mut finder, mut found) = (Finder { count: 0, has_short_block: false }, Vec::new());
    for block in result.get("content").into_iter().flat_map(Json::items) {
        found.extend(finder.block(block).unwrap_or_default());
    }
    if let Some(structured) = result.get("structuredContent") {
        found.extend(finder.value(structured, &Label::default(), Depth::default()));
    }
    found
}

struct Finder {
    count: usize,
    has_short_block: bool,
}

impl Finder {
    fn block(&mut self, block: Json<'_>) -> Option<Vec<Splice<Found>>> {
        let (holder, key, kind) = match &*block.get("type")?.text()? {
            "text" => {
                return Some(self.value(block.get("text")?, &Label::default(), Depth::default()));
            }
            "resource" => (block.get("resource")?, "blob", Kind::Block(block.range())),
            "audio" | "blob" => (block, "data", Kind::Block(block.range())),
            "image" => (block, "data", Kind::Picture(block.range().end)),
            _ => return None,
        };
        let base64 = holder.get(key)?;
        let length = base64.text()?.len();
        self.has_short_block |= length < SHORTEST_FILE && matches!(kind, Kind::Block(_));
        Some(base64.lift(vec![self.counted(0..length, kind, Label::of(holder))?]))
    }

    fn value(&mut self, value: Json<'_>, label: &Label, depth: Depth) -> Vec<Splice<Found>> {
        if value.raw().len() < SHORTEST_FILE && !self.has_short_block {
            return Vec::new();
        }
        if let Some(text) = value.text() {
            return value.lift(self.text(&text, label, depth));
        }
        let Some(inside) = depth.inside() else { return Vec::new() };
        let mut found = Vec::new();
        for item in value.items() {
            found.extend(self.value(item, label, inside));
        }
        // An image block, repeated in `structuredContent`, is still meant for the model.
        if depth.quoting == 0 && is_picture(value) {
            return found;
        }
        let mut label = Label::of(value);
        for member in value.members() {
            let key = word(&member.key);
            label.is_base64 = BASE64_KEYS.iter().any(|sign| key.contains(sign));
            if !OPAQUE_KEYS.iter().any(|ending| key.ends_with(ending)) {
                found.extend(self.value(member.value, &label, inside));
            }
        }
        found
    }

    fn text(&mut self, text: &str, label: &Label, depth: Depth) -> Vec<Splice<Found>> {
        if let Some((inner, depth)) = depth.open(text) {
            return self.value(inner, label, depth);
        }
        if let Some(whole) = self.file(text, 0, label) {
            return vec![whole];
        }
        let (mut found, mut start) = (Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            found.extend(self.file(line, start, label));
            start += line.len();
        }
        found
    }

    /// The base64 that is all of `text`, which begins at `start`.
    fn file(&mut self, text: &str, start: usize, label: &Label) -> Option<Splice<Found>> {
        let uri = split_data_uri(text);
        let rest = uri.map_or(text, |(_, rest)| rest).trim_start();
        let (start, base64) = (start + text.len() - rest.len(), rest.trim_end());
        let kind = if base64.len() >= SHORTEST_FILE {
            Kind::Value
        } else if self.has_short_block && label.is_base64 {
            Kind::Short
        } else {
            return None;
        };
        if !is_one_value(base64) || !(label.is_base64 || uri.is_some() || looks_encoded(base64)) {
            return None;
        }
        let mut label = label.clone();
        label.media_type = uri.map(|(media_type, _)| media_type.to_owned()).or(label.media_type);
        self.counted(start..start + base64.len(), kind, label)
    }

    fn counted(&mut self, range: Range<usize>, kind: Kind, label: Label) -> Option<Splice<Found>> {
        self.count += 1;
        (self.count <= MOST_FILES).then(|| Splice::new(range, Found { kind, label }))
    }
}

/// What the members beside a string say about it.
#[derive(Clone, Default)]
pub(super) struct Label {
    pub(super) name: Option<String>,
    pub(super) media_type: Option<String>,
    is_base64: bool,
}

impl Label {
    fn of(object: Json<'_>) -> Self {
        let mut said = LABEL_KEYS.map(|_| None);
        for member in object.members().filter(|one| one.value.raw().len() <= LONGEST_LABEL) {
            let key = word(&member.key);
            if let Some((slot, _)) = said.iter_mut().zip(LABEL_KEYS).find(|(_, own)| *own == key) {
                *slot = slot.take().or(member.value.text().map(String::from));
            }
        }
        let [filename, name, uri, path, mime_type, content_type, media_type] = said;
        let last_part = uri.or(path).and_then(|place: String| {
            let name = place.split(['?', '#']).next()?.rsplit(['/', '\\']).next()?;
            Some(percent_decode_str(name).decode_utf8_lossy().into_owned())
        });
        Self {
            name: filename.or(name).or(last_part),
            media_type: mime_type.or(content_type).or(media_type),
            is_base64: false,
        }
    }
}

fn is_picture(object: Json<'_>) -> bool {
    object.get("type").and_then(Json::text).as_deref() == Some("image")
        && object.get("mimeType").is_some()
}

/// Whether `text` is base64 on one line, or wrapped. Long lines, and padded ones, stand alone.
fn is_one_value(text: &str) -> bool {
    text.bytes().all(|byte| is_base64(byte) | (byte == b'\n') | (byte == b'\r'))
        && text.find('\n').is_none_or(|width| width < SHORTEST_FILE)
        && !text.trim_end_matches(['=', '\r', '\n']).contains('=')
}

/// A long word, a number and hexadecimal are valid base64 too.
fn looks_encoded(text: &str) -> bool {
    let sample = || text.bytes().take(SHORTEST_FILE);
    let first_line = sample().take_while(|byte| *byte != b'\n').count();
    first_line >= SHORTEST_LINE
        && sample().any(|byte| byte.is_ascii_uppercase())
        && sample().any(|byte| byte.is_ascii_lowercase())
        && sample().any(|byte| byte.is_ascii_digit())
        && !sample().all(|byte| byte.is_ascii_hexdigit())
}

/// About where a reference begins to cost far fewer tokens than the base64.
const SHORTEST_FILE: usize = 1024;
pub(super) const SHORTEST_LINE: usize = 60;
const BASE64_KEYS: [&str; 3] = ["base64", "blob", "contentbytes"];
/// The model must give these back as they are.
const OPAQUE_KEYS: [&str; 2] = ["token", "cursor"];
const LABEL_KEYS: [&str; 7] =
    ["filename", "name", "uri", "path", "mimetype", "contenttype", "mediatype"];
/// A label is copied for each file that it is about. This is room for a signed address.
const LONGEST_LABEL: usize = 4096;
