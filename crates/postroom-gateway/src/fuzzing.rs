//! What holds for any input to this crate's private parsers. Each check panics if it does not.

#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use async_trait::async_trait;
use postroom_files::{Handle, HandleKind, Transfers, VerifiedFile};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::incoming::{Incoming, PARK_FROM, Parked};
use crate::json::Json;
use crate::results::{is_success, keep_files};
use crate::rpc::{self, Envelope};
use crate::schema::Schema;
use crate::upstream::events::Events;
use crate::{Host, Origin};

/// A tree reads what `serde_json` reads, and writes it back on one line with the same meaning.
pub fn json(text: &str) {
    let expected = serde_json::from_str::<Value>(text).ok();
    let Some(tree) = Json::parse(text) else {
        return assert!(!matches!(expected, Some(Value::Object(_) | Value::Array(_))));
    };
    let written = tree.to_string();
    assert!(!written.contains(['\r', '\n']));
    serde_json::from_str::<IgnoredAny>(&written).unwrap();
    let Some(expected) = expected else { return };

    assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), expected);
    let nested = Json::Nested(Box::new(tree)).to_string();
    let inside: String = serde_json::from_str(&nested).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&inside).unwrap(), expected);

    if let Some(envelope) = Envelope::parse(text) {
        assert_eq!(envelope.method.as_deref(), expected.get("method").and_then(Value::as_str));
        let answer: Result<Value, _> =
            serde_json::from_str(&rpc::error(envelope.id().as_ref(), rpc::INTERNAL_ERROR, ""));
        assert_eq!(answer.unwrap().get("id"), expected.get("id").or(Some(&Value::Null)));
    }
    let schema = Schema::of(&expected);
    assert!(schema.file_fields().iter().all(|rule| schema.property(&rule.field).is_some()));
}

/// A stream gives the same messages however it arrives, whether or not runs wait on disk.
///
/// The first two `~` each stand for a run that is long enough for that.
pub async fn events(bytes: &[u8]) {
    let read = async |size| {
        let (mut events, mut messages, mut runs) = (Events::default(), Vec::new(), 0..2);
        for piece in bytes.chunks(size) {
            let mut longer = Vec::new();
            for &byte in piece {
                let count = if byte == b'~' && runs.next().is_some() { PARK_FROM } else { 0 };
                longer.resize(longer.len() + count.max(1), if count > 0 { b'A' } else { byte });
            }
            for message in events.push(&longer).await {
                messages.push(message.unwrap().into_text().await.unwrap());
            }
        }
        (messages, events.last_id, events.retry)
    };
    let whole = read(bytes.len().max(1)).await;
    assert!(whole == read(1 + bytes.len() % 5).await, "the pieces changed what was read");
    assert!(whole.0.iter().all(|message| !message.contains('\n') && !message.contains('\r')));
}

/// A result comes through as it was, or as JSON of a like size that names a file. That is returned.
///
/// The first two `~` each stand for a file in base64.
pub async fn result(result: &str) -> String {
    let text = format!("{{\"result\":{}}}", result.replacen('~', &"aGk0".repeat(256), 2));
    let mut response = Incoming { text: text.clone(), parked: Parked::default() };
    keep_files(&mut response, &Keeping).await;
    is_success(&response.text);
    if response.text != text {
        assert!(response.text.contains("fref_") && response.text.len() < 20 * text.len());
        serde_json::from_str::<IgnoredAny>(&response.text).unwrap();
    }
    response.text
}

/// A host that has a reference for any file, and nothing else.
struct Keeping;

#[async_trait]
impl Host for Keeping {
    fn transfers(&self) -> Result<&Transfers, String> {
        Err(String::new())
    }

    async fn keep(&self, _: &VerifiedFile) -> Result<Handle, String> {
        Ok(Handle::random(HandleKind::File))
    }

    async fn origin(&self, _: &Handle) -> Result<Origin, String> {
        Ok(Origin::Kept)
    }

    async fn open(&self, _: &Handle, _: u64) -> Result<VerifiedFile, String> {
        Err(String::new())
    }

    async fn sweep(&self) {}

    fn tools(&self) -> Vec<Value> {
        Vec::new()
    }

    async fn call(&self, _: &str, _: Map<String, Value>) -> Value {
        Value::Null
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn strings_within_strings_are_opened_only_so_far() {
        // With these escapes the text grows slowly, and written plainly it doubles at each level.
        let quote = |json: String, _| {
            format!("[\"{}\"]", json.replace('\\', "\\u005c").replace('"', "\\u0022"))
        };
        for (levels, is_found) in [(3, true), (4, false), (60, false)] {
            let content = (0..levels).fold(r#"["~"]"#.to_owned(), quote);
            let answer = result(&format!(r#"{{"structuredContent":{content}}}"#)).await;
            assert_eq!(answer.contains("fref_"), is_found, "{levels}");
        }
    }
}
