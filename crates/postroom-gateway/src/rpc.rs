//! The little of JSON-RPC and MCP that routing needs.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::json::Json;
use crate::limits::MOST_REQUESTS;

/// The outside of a message.
#[derive(Deserialize)]
pub(crate) struct Envelope<'a> {
    pub(crate) jsonrpc: Option<IgnoredAny>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    pub(crate) method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) result: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        // Serde would also read a struct from an array.
        text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok())?
    }

    pub(crate) fn id(&self) -> Option<Id> {
        self.id.map(|raw| Id::of(raw.get()))
    }

    /// Parameters of an unexpected shape count as none, and are the upstream's to refuse.
    pub(crate) fn params(&self) -> Params<'a> {
        self.params.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }
}

/// The parameters that the gateway looks at, of all methods together.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Params<'a> {
    pub(crate) name: Option<String>,
    pub(crate) uri: Option<String>,
    pub(crate) task_id: Option<String>,
    pub(crate) cursor: Option<String>,
    #[serde(borrow)]
    pub(crate) arguments: Option<&'a RawValue>,
    #[serde(borrow)]
    request_id: Option<&'a RawValue>,
    #[serde(borrow)]
    progress_token: Option<&'a RawValue>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<&'a RawValue>,
}

impl Params<'_> {
    /// The request that a cancellation names.
    pub(crate) fn request_id(&self) -> Option<Id> {
        self.request_id.map(|raw| Id::of(raw.get()))
    }

    /// The token under which a notification reports progress.
    pub(crate) fn progress_token(&self) -> Option<Id> {
        self.progress_token.map(|raw| Id::of(raw.get()))
    }

    /// The token under which a request asks for progress.
    pub(crate) fn wanted_progress(&self) -> Option<Id> {
        let token = Json::parse(self.meta?.get())?.get("progressToken")?.raw();
        (token != "null").then(|| Id::of(token))
    }

    pub(crate) fn meta(&self) -> Meta {
        self.meta.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default()
    }
}

/// A request's `_meta`.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Meta(pub(crate) Map<String, Value>);

impl Meta {
    pub(crate) const REVISION: &str = "io.modelcontextprotocol/protocolVersion";

    /// The revision, which requests state from 2026-07-28 on.
    pub(crate) fn revision(&self) -> Option<&str> {
        self.0.get(Self::REVISION)?.as_str()
    }

    /// What a request of the gateway's own must carry to pass as one of this client's.
    pub(crate) fn of_client(&self) -> Map<String, Value> {
        let mut kept = self.0.clone();
        kept.retain(|key, _| key == Self::REVISION || key.starts_with(CLIENT_KEYS));
        kept
    }

    /// The response that gives a tool's `result` in this request's revision.
    pub(crate) fn answer(&self, id: &Id, mut result: Value) -> String {
        if let Some(members) = result.as_object_mut() {
            members.shift_remove("resultType");
            members.extend(self.revision().map(|_| ("resultType".into(), "complete".into())));
        }
        format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, id.0)
    }
}

/// A request's id, or its progress token, as JSON text.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Id(pub(crate) String);

impl Id {
    /// A string may come back with other escapes than it went with.
    fn of(raw: &str) -> Self {
        let text = serde_json::from_str::<String>(raw);
        Self(text.map_or_else(|_| raw.to_owned(), |text| Value::from(text).to_string()))
    }
}

/// The messages of a batch, which revision 2025-03-26 allows. A longer array is none.
pub(crate) fn batch(text: &str) -> Option<Vec<&str>> {
    if !text.starts_with('[') {
        return None;
    }
    let items: Vec<_> = Json::parse(text)?.items().take(MOST_REQUESTS + 1).map(Json::raw).collect();
    (1..=MOST_REQUESTS).contains(&items.len()).then_some(items)
}

/// A tool's result: its text, or the text of its refusal.
pub(crate) fn tool_result(outcome: Result<String, String>) -> Value {
    let is_error = outcome.is_err();
    let text = outcome.unwrap_or_else(|refusal| refusal);
    json!({ "content": [text_block(&text)], "isError": is_error })
}

pub(crate) fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

pub(crate) fn error(id: Option<&Id>, code: i32, message: &str) -> String {
    with_error(id, &json!({ "code": code, "message": message }).to_string())
}

pub(crate) fn with_error(id: Option<&Id>, error: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, id.map_or("null", |id| &id.0))
}

pub(crate) const CANCELLED: &str = "notifications/cancelled";
pub(crate) const PROGRESS: &str = "notifications/progress";
pub(crate) const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
const CLIENT_KEYS: &str = "io.modelcontextprotocol/client";
