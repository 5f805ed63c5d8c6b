//! A JSON-RPC message, of which all that is not changed stays the text that it came as.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Message(BTreeMap<String, Box<RawValue>>);

impl Message {
    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        serde_json::from_slice(text).ok()
    }

    pub(super) fn error(id: &Value, code: i32, message: &str) -> Self {
        let error = json!({ "code": code, "message": message });
        Self::of(&json!({ "jsonrpc": "2.0", "id": id, "error": error }))
    }

    pub(super) fn of(message: &Value) -> Self {
        Self::parse(message.to_string().as_bytes()).unwrap_or_default()
    }

    pub(super) fn id(&self) -> Option<Value> {
        self.get(&["id"])
    }

    pub(super) fn method(&self) -> Option<String> {
        self.get(&["method"])
    }

    /// Whether it is a request of revision 2026-07-28 or later.
    pub(super) fn is_stateless(&self) -> bool {
        self.get::<Value>(&["params", "_meta", "io.modelcontextprotocol/protocolVersion"]).is_some()
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        let (first, rest) = path.split_first()?;
        let text = self.0.get(*first)?.get();
        match rest {
            [] => serde_json::from_str(text).ok(),
            rest => Self::parse(text.as_bytes())?.get(rest),
        }
    }

    /// Replaces the value at `path`, if there is one, and gives it back.
    pub(super) fn swap(&mut self, path: &[&str], new: &impl Serialize) -> Option<Value> {
        let (first, rest) = path.split_first()?;
        let member = self.0.get_mut(*first)?;
        if rest.is_empty() {
            return serde_json::from_str(std::mem::replace(member, to_raw_value(new).ok()?).get())
                .ok();
        }
        let mut inner = Self::parse(member.get().as_bytes())?;
        let old = inner.swap(rest, new)?;
        *member = to_raw_value(&inner).ok()?;
        Some(old)
    }
}

/// One line: JSON has line breaks only between its tokens.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &serde_json::to_string(self).map_err(|_| fmt::Error)?.replace(['\r', '\n'], " "),
        )
    }
}
