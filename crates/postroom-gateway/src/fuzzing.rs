//! What holds for any input to this crate's private parsers. Each check panics if it does not.

#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use postroom_files::schema::Schema;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::fields::file_fields;
use crate::incoming::{Incoming, PARK_FROM};
use crate::json::Json;
use crate::limits::Budget;
use crate::memory_host::MemoryHost;
use crate::results::{is_success, keep_files};
use crate::rpc::{self, Envelope};
use crate::splice::{self, Splice};
use crate::upstream::events::Events;

/// The view reads what `serde_json` reads, and a splice changes only what it names.
pub fn json(text: &str) {
    let expected = serde_json::from_str::<Value>(text).ok();
    let Some(view) = Json::parse(text) else {
        return assert!(!matches!(expected, Some(Value::Object(_) | Value::Array(_))));
    };
    let Some(expected) = expected else { return };
    assert_eq!(read(text, view), expected);

    if let Some(envelope) = Envelope::parse(text) {
        assert_eq!(envelope.method.as_deref(), expected.get("method").and_then(Value::as_str));
        let answer: Result<Value, _> =
            serde_json::from_str(&rpc::error(envelope.id().as_ref(), rpc::INTERNAL_ERROR, ""));
        assert_eq!(answer.unwrap().get("id"), expected.get("id").or(Some(&Value::Null)));
    }
    let schema = Schema::of(&expected);
    assert!(file_fields(&schema).iter().all(|rule| schema.property(&rule.field).is_some()));
}

/// What the view makes of a value in `text`.
fn read(text: &str, value: Json<'_>) -> Value {
    assert_eq!(text.get(value.range()), Some(value.raw()));
    if let Some(string) = value.text() {
        let (start, end) = string.split_at(string.floor_char_boundary(string.len() / 2));
        let splice = Splice::new(start.len()..start.len(), "\"".to_owned());
        let changed = splice::apply(text, value.lift(vec![splice]));
        let changed = changed.get(value.range().start..value.range().end + 2).unwrap();
        assert_eq!(serde_json::from_str::<String>(changed).unwrap(), format!("{start}\"{end}"));
        string.into()
    } else if value.raw().starts_with('{') {
        value.members().map(|member| (member.key, read(text, member.value))).collect()
    } else if value.is_container() {
        value.items().map(|item| read(text, item)).collect()
    } else {
        serde_json::from_str(value.raw()).unwrap()
    }
}

/// A stream gives the same messages however it arrives, whether or not runs wait on disk.
///
/// The first two `~` each stand for a run that is long enough for that.
pub async fn events(bytes: &[u8]) {
    let read = async |size| {
        let (mut events, mut messages) = (Events::new(&Budget::default()), Vec::new());
        let mut runs = 0..2;
        for piece in bytes.chunks(size) {
            let mut longer = Vec::new();
            for &byte in piece {
                let count = if byte == b'~' && runs.next().is_some() { PARK_FROM } else { 0 };
                longer.resize(longer.len() + count.max(1), if count > 0 { b'A' } else { byte });
            }
            let mut rest = longer.as_slice();
            while let Some(message) = events.next(&mut rest).await.unwrap() {
                messages.push(message.restore().await.unwrap().into_text());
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
    let response = Incoming { text: text.clone(), ..Incoming::default() };
    let response = keep_files(response, &MemoryHost::default()).await.unwrap();
    is_success(&response.text);
    if response.text != text {
        assert!(response.text.contains("fref_") && response.text.len() < 40 * text.len());
        serde_json::from_str::<IgnoredAny>(&response.text).unwrap();
    }
    response.text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_checks_hold_for_odd_input() {
        json(" {\"id\":\"\\u00e9\",\"a\":[ ],\"a\":[-1.5e3,\"\\ud83d\\ude00\\n\",{\"\":null}] }\n");
        events(b"id: 1\r\ndata: {\"a\":\ndata: \"~\"}\n\nretry: 5\n\ndata: ~").await;
    }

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
