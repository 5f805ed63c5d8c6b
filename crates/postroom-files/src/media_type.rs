//! What kind of file something is.

use std::fmt;

use mime::Mime;
use serde::{Deserialize, Serialize};

/// A media type that is safe to put in a header, such as `text/csv; charset=utf-8`.
///
/// It is displayed with its parameters, of which only `charset` and `method` are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct MediaType(String);

impl MediaType {
    /// Reads a `Content-Type`. `None` if it is malformed or cannot be the type of one file.
    pub fn parse(text: &str) -> Option<Self> {
        let (essence, _) = text.split_once(';').unwrap_or((text, ""));
        let essence: Mime = essence.trim().parse().ok()?;
        let (top, sub) = (essence.type_(), essence.subtype());
        if top == mime::MULTIPART || top == mime::STAR || sub == mime::STAR || sub == "" {
            return None;
        }
        let mut kept = essence.essence_str().to_owned();
        for (name, value) in text.trim().parse::<Mime>().iter().flat_map(Mime::params) {
            if (name == mime::CHARSET || name == "method") && is_token(value.as_str()) {
                kept.push_str(&format!("; {name}={value}"));
            }
        }
        (kept.len() <= MAX_BYTES).then_some(Self(kept))
    }

    /// The type that a file name's extension stands for.
    pub fn from_name(name: &str) -> Option<Self> {
        mime_guess::from_path(name).first_raw().and_then(Self::parse)
    }

    /// The type of a file, from the best evidence there is: a signature at its start that cannot
    /// be chance, then what its sender declared, then its name, then the look of its content.
    pub fn detect(name: &str, declared: Option<&str>, start: &[u8]) -> Self {
        let by_content = Self::from_content(start);
        let declared = declared.and_then(Self::parse).filter(|declared| !declared.is_unknown());
        by_content
            .clone()
            .filter(Self::has_signature)
            .or(declared)
            .or_else(|| Self::from_name(name))
            .or(by_content)
            .unwrap_or_else(|| Self(if is_text(start) { "text/plain" } else { UNKNOWN }.to_owned()))
    }

    /// The type without its parameters, in lower case: `text/csv`.
    pub fn essence(&self) -> &str {
        self.0.split(';').next().unwrap_or_default()
    }

    /// The type with its parameters.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `application/octet-stream`, which says nothing.
    pub fn is_unknown(&self) -> bool {
        self.essence() == UNKNOWN
    }

    /// Whether this is `pattern`, or of the family that a pattern such as `image/*` names.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.trim().to_ascii_lowercase();
        match pattern.strip_suffix("/*") {
            Some(family) => family == "*" || family == self.family(),
            None => pattern == self.essence(),
        }
    }

    pub(crate) fn from_content(start: &[u8]) -> Option<Self> {
        infer::get(start).and_then(|kind| Self::parse(kind.mime_type()))
    }

    /// Whether a file whose content looks like `by_content` can be of this type.
    pub(crate) fn is_borne_out_by(&self, by_content: Option<&Self>) -> bool {
        if self.has_signature() {
            return by_content.is_some_and(|found| found.essence() == self.essence());
        }
        let is_bitmap = self.family() == "image" && self.essence() != "image/svg+xml";
        !is_bitmap || by_content.is_some_and(|found| found.family() == "image")
    }

    /// Whether every file of this type has a start by which its content is recognised. A PDF may
    /// have other bytes before it.
    pub(crate) fn is_binary(&self) -> bool {
        (self.has_signature() && !self.matches("application/pdf"))
            || self.matches("application/zip")
            || self.0.starts_with("application/vnd.openxmlformats-officedocument.")
    }

    /// The same type, saying that its text is UTF-8 if it is of a family that has a charset.
    pub(crate) fn in_utf8(&self) -> Self {
        if self.family() != "text" {
            return self.clone();
        }
        let kept = self.0.split("; ").filter(|part| !part.starts_with("charset="));
        Self(kept.chain(["charset=utf-8"]).collect::<Vec<_>>().join("; "))
    }

    fn family(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// Whether every file of this type, and no other, starts with a known signature.
    pub(crate) fn has_signature(&self) -> bool {
        ["application/pdf", "image/png", "image/jpeg", "image/gif", "image/webp"]
            .contains(&self.essence())
    }
}

impl fmt::Display for MediaType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Malformed text becomes `application/octet-stream`.
impl From<String> for MediaType {
    fn from(text: String) -> Self {
        Self::parse(&text).unwrap_or_else(|| Self(UNKNOWN.to_owned()))
    }
}

impl From<MediaType> for String {
    fn from(media_type: MediaType) -> Self {
        media_type.0
    }
}

fn is_token(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
}

fn is_text(start: &[u8]) -> bool {
    // The sample may end in the middle of a character.
    let is_utf8 = str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    is_utf8 && !start.is_empty() && !start.contains(&0)
}

const UNKNOWN: &str = "application/octet-stream";
const MAX_BYTES: usize = 200;
