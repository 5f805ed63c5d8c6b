//! A JSON tree that can hold files, and writes back what it does not understand as it came.
//!
//! `serde_json::Value` would round long numbers, and refuse a string with half a surrogate pair.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::outgoing::{Body, Placed};

#[derive(Clone)]
pub(crate) enum Json {
    Object(Members),
    Array(Vec<Self>),
    Text(String),
    /// Anything else, as it was written.
    Raw(String),
    /// A string that holds JSON.
    Nested(Box<Self>),
    /// A string that holds a file.
    File(Box<Placed>),
}

impl Json {
    /// Reads an object or an array.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::container(text.trim(), 0)
    }

    /// Reads a string that itself stands inside `quoting` strings of JSON.
    pub(crate) fn parse_string(text: &str, quoting: usize) -> Option<Self> {
        (quoting < MAX_QUOTING).then(|| Self::parse(text))?
    }

    fn container(text: &str, depth: usize) -> Option<Self> {
        if text.starts_with('{') {
            let mut reader = serde_json::Deserializer::from_str(text);
            let members = reader.deserialize_map(MembersAt(depth + 1)).ok()?;
            return reader.end().ok().map(|()| Self::Object(members));
        }
        let items: Vec<&RawValue> =
            text.starts_with('[').then(|| serde_json::from_str(text).ok())??;
        Some(Self::Array(items.into_iter().map(|item| Self::of(item, depth + 1)).collect()))
    }

    fn of(raw: &RawValue, depth: usize) -> Self {
        let raw = raw.get();
        let parsed = if raw.starts_with('"') {
            serde_json::from_str(raw).ok().map(Self::Text)
        } else {
            (depth < MAX_DEPTH).then(|| Self::container(raw, depth)).flatten()
        };
        parsed.unwrap_or_else(|| Self::Raw(raw.to_owned()))
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        if let Self::Object(members) = self { members.get(key) } else { None }
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        if let Self::Object(members) = self { members.get_mut(key) } else { None }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// A string's text, or a number as it is written: hosts send either for the other.
    pub(crate) fn plain(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text.as_str()).filter(|text| !text.is_empty()),
            Self::Raw(raw) => Some(raw.as_str()).filter(|raw| *raw != "null"),
            _ => None,
        }
    }

    pub(crate) fn to_body(&self) -> Body {
        let mut body = Body::default();
        self.write(&mut body, 0);
        body
    }

    /// `quoting` is the number of strings that this value stands inside.
    fn write(&self, body: &mut Body, quoting: usize) {
        match self {
            Self::Object(members) => {
                body.push("{", 0);
                for (index, (key, value)) in members.0.iter().enumerate() {
                    body.push(if index == 0 { "" } else { "," }, 0);
                    body.push_string(quoting, |body| body.push(key, quoting + 1));
                    body.push(":", 0);
                    value.write(body, quoting);
                }
                body.push("}", 0);
            }
            Self::Array(items) => {
                body.push("[", 0);
                for (index, item) in items.iter().enumerate() {
                    body.push(if index == 0 { "" } else { "," }, 0);
                    item.write(body, quoting);
                }
                body.push("]", 0);
            }
            Self::Raw(raw) => body.push(raw, quoting),
            Self::Text(text) => body.push_string(quoting, |body| body.push(text, quoting + 1)),
            Self::Nested(inner) => body.push_string(quoting, |body| inner.write(body, quoting + 1)),
            Self::File(file) => body.push_string(quoting, |body| body.push_file(file, quoting + 1)),
        }
    }
}

/// Its text. A file in it is left out.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_body().text())
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        if let Value::String(text) = value {
            Self::Text(text)
        } else {
            Self::Raw(value.to_string())
        }
    }
}

/// An object's members in order. Of two with one name the last counts, as in every MCP SDK.
#[derive(Clone, Default)]
pub(crate) struct Members(pub(crate) Vec<(String, Json)>);

impl Members {
    pub(crate) fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Json> {
        self.0.iter_mut().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub(crate) fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = Json::from(value.into());
        match self.get_mut(key) {
            Some(old) => *old = value,
            None => self.0.push((key.to_owned(), value)),
        }
    }
}

struct MembersAt(usize);

impl<'de> Visitor<'de> for MembersAt {
    type Value = Members;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Members, A::Error> {
        let mut members = Vec::new();
        while let Some((key, raw)) = map.next_entry::<String, &RawValue>()? {
            members.push((key, Json::of(raw, self.0)));
        }
        Ok(Members(members))
    }
}

/// The limit of `serde_json` itself. What lies deeper stays raw.
const MAX_DEPTH: usize = 128;
/// Each string around a value doubles its escapes when it is written, and allows as much depth again.
const MAX_QUOTING: usize = 3;
