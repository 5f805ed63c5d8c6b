//! A JSON-RPC message whose ids and tokens can be exchanged, for callers who share a gateway.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::json::Json;
use crate::outgoing::without_line_break;
use crate::rpc::Meta;

/// One line of JSON. All that is not changed stays the text that it came as.
#[derive(Clone, Debug)]
pub struct Message(String);

impl Message {
    /// `None` unless `text` is one JSON object.
    pub fn parse(text: impl Into<Vec<u8>>) -> Option<Self> {
        let mut bytes = text.into();
        if !Json::parse(str::from_utf8(&bytes).ok()?)?.raw().starts_with('{') {
            return None;
        }
        bytes.iter_mut().for_each(|byte| *byte = without_line_break(*byte));
        String::from_utf8(bytes).ok().map(Self)
    }

    /// A message that is written here.
    pub fn of(message: &Value) -> Self {
        Self(message.to_string())
    }

    /// The error response to the request `id`.
    pub fn error(id: &Value, code: i32, message: &str) -> Self {
        let error = json!({ "code": code, "message": message });
        Self::of(&json!({ "jsonrpc": "2.0", "id": id, "error": error }))
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id of a request or a response.
    pub fn id(&self) -> Option<Value> {
        self.id_at(&["id"])
    }

    /// The id or token at `path`. An object or an array is none.
    pub fn id_at(&self, path: &[&str]) -> Option<Value> {
        serde_json::from_str(self.find(path).filter(|id| !id.is_container())?.raw()).ok()
    }

    /// The method of a request or a notification.
    pub fn method(&self) -> Option<String> {
        self.get(&["method"])
    }

    /// Whether it is a request of revision 2026-07-28 or later.
    pub fn is_stateless(&self) -> bool {
        self.has(&["params", "_meta", Meta::REVISION])
    }

    /// Whether there is a value at `path`.
    pub fn has(&self, path: &[&str]) -> bool {
        self.find(path).is_some()
    }

    /// The value at `path`, if it is a `T`.
    pub fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        serde_json::from_str(self.find(path)?.raw()).ok()
    }

    /// Replaces the value at `path`, if there is one.
    pub fn replace(&mut self, path: &[&str], new: &impl Serialize) {
        if let Some(range) = self.find(path).map(Json::range) {
            self.0.replace_range(range, &json!(new).to_string());
        }
    }

    fn find(&self, path: &[&str]) -> Option<Json<'_>> {
        Json::parse(&self.0)?.at(path.iter().copied())
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<Message> for String {
    fn from(message: Message) -> Self {
        message.0
    }
}
