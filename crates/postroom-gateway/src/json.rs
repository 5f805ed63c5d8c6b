//! A view of JSON text that knows where each value stands, so that one can be replaced and all
//! else stays as it was written.
//!
//! `serde_json::Value` would lose layout and escapes, round long numbers, refuse a string with half
//! a surrogate pair, and take many times the text's memory.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

use crate::escapes::{Offsets, unescape};
use crate::splice::{self, Splice};

/// One valid value.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    raw: &'a str,
    /// Where it begins in the text that was parsed.
    start: usize,
}

impl<'a> Json<'a> {
    pub(crate) const EMPTY: Json<'static> = Json { raw: "{}", start: 0 };

    /// Reads an object or an array.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let rest = text.trim_start();
        if !rest.starts_with(['{', '[']) {
            return None;
        }
        let raw = serde_json::from_str::<&RawValue>(rest.trim_end()).ok()?.get();
        Some(Self { raw, start: text.len() - rest.len() })
    }

    /// The value as it is written.
    pub(crate) fn raw(self) -> &'a str {
        self.raw
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.start + self.raw.len()
    }

    pub(crate) fn is_container(self) -> bool {
        self.raw.starts_with(['{', '['])
    }

    /// Of two members with one name the last counts, as in every MCP SDK.
    pub(crate) fn get(self, key: &str) -> Option<Self> {
        self.members().filter(|member| member.key == key).last().map(|member| member.value)
    }

    /// The value that a path of keys leads to.
    pub(crate) fn at<'k>(self, path: impl IntoIterator<Item = &'k str>) -> Option<Self> {
        path.into_iter().try_fold(self, Self::get)
    }

    /// An object's members. Any other value has none.
    pub(crate) fn members(self) -> impl Iterator<Item = Member<'a>> {
        let mut values = self.inside('{', '}');
        std::iter::from_fn(move || {
            let (key, value) = (values.next()?, values.next()?);
            Some(Member { key: key.text()?, start: key.start, value })
        })
    }

    /// An array's items. Any other value has none.
    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        self.inside('[', ']')
    }

    /// A string's text.
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        self.between('"', '"').map(unescape)
    }

    /// A string's text, or a number as it is written: hosts send either for the other. `None` for
    /// what counts as left out.
    pub(crate) fn plain(self) -> Option<Cow<'a, str>> {
        if self.is_container() || matches!(self.raw, "null" | "\"\"") {
            return None;
        }
        self.text().or(Some(self.raw.into()))
    }

    /// Turns splices of this string's text into splices of the text in which the string stands.
    pub(crate) fn lift<T>(self, splices: Vec<Splice<T>>) -> Vec<Splice<T>> {
        let mut offsets = Offsets::new(self.between('"', '"').unwrap_or_default());
        let mut written = |offset| self.start + 1 + offsets.written(offset);
        let mut splices = splice::in_order(splices);
        for splice in &mut splices {
            splice.range = written(splice.range.start)..written(splice.range.end);
            splice.quoting += 1;
        }
        splices
    }

    /// Gives an object's member a value, adding the member if need be.
    pub(crate) fn set(self, key: &str, value: &Value) -> Splice<String> {
        match self.get(key) {
            Some(old) => Splice::new(old.range(), value.to_string()),
            None => self.append(&format!("{}:{value}", Value::from(key))),
        }
    }

    /// Adds the text of members to an object, or of items to an array.
    pub(crate) fn append(self, text: &str) -> Splice<String> {
        let open = self.raw.strip_suffix(['}', ']']).unwrap_or_default().trim_end();
        let (end, comma) = (self.start + open.len(), if open.len() > 1 { "," } else { "" });
        Splice::new(end..end, format!("{comma}{text}"))
    }

    /// Takes members out of an object.
    pub(crate) fn remove(self, keys: &[&str]) -> Vec<Splice<String>> {
        let (mut splices, mut has_kept, mut previous_end) = (Vec::new(), false, 0);
        let mut members = self.members().peekable();
        while let Some(member) = members.next() {
            let end = member.value.range().end;
            if !keys.contains(&&*member.key) {
                has_kept = true;
            } else if has_kept {
                splices.push(Splice::new(previous_end..end, String::new()));
            } else {
                // There is no comma before it, so the one after it goes.
                let next = members.peek().map_or(end, |next| next.start);
                splices.push(Splice::new(member.start..next, String::new()));
            }
            previous_end = end;
        }
        splices
    }

    fn between(self, open: char, close: char) -> Option<&'a str> {
        self.raw.strip_prefix(open)?.strip_suffix(close)
    }

    /// The values between two brackets. An object's keys are among them.
    fn inside(self, open: char, close: char) -> impl Iterator<Item = Self> {
        let (mut rest, end) = (self.between(open, close).unwrap_or_default(), self.range().end - 1);
        std::iter::from_fn(move || {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
            if rest.is_empty() {
                return None;
            }
            let raw = <&RawValue>::deserialize(&mut Deserializer::from_str(rest)).ok()?.get();
            let start = end - rest.len();
            rest = rest.get(raw.len()..)?;
            Some(Self { raw, start })
        })
    }
}

/// A member of an object.
pub(crate) struct Member<'a> {
    pub(crate) key: Cow<'a, str>,
    pub(crate) value: Json<'a>,
    /// Where its key begins.
    start: usize,
}

/// How deep a walk through JSON has gone. Its limits bound the stack, and how often text is read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    nesting: usize,
    /// How many strings of JSON are open.
    pub(crate) quoting: usize,
}

impl Depth {
    /// The depth of a container's values, or `None` where the walk must stop.
    pub(crate) fn inside(self) -> Option<Self> {
        (self.nesting < MAX_NESTING).then_some(Self { nesting: self.nesting + 1, ..self })
    }

    /// The JSON that a string's text is, and its depth.
    pub(crate) fn open(self, text: &str) -> Option<(Json<'_>, Self)> {
        if self.quoting >= MAX_QUOTING {
            return None;
        }
        Some((Json::parse(text)?, Self { quoting: self.quoting + 1, ..self }))
    }
}

/// The limit of `serde_json` itself.
const MAX_NESTING: usize = 128;
/// Each string around a value doubles its escapes when it is written.
const MAX_QUOTING: usize = 3;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_leaves_the_rest_as_it_was_written() {
        let text = " {\n \"b\" : 1.10 ,\t\"\\u0061\": [ ], \"c\":\"\\ud83d\"\n}\n";
        let object = Json::parse(text).unwrap();
        let splices = vec![
            object.set("new", &"é".into()),
            object.set("b", &2.into()),
            object.get("a").unwrap().append("true"),
        ];
        assert_eq!(
            splice::apply(text, splices),
            " {\n \"b\" : 2 ,\t\"\\u0061\": [true ], \"c\":\"\\ud83d\",\"new\":\"é\"\n}\n"
        );
    }

    #[test]
    fn any_members_can_be_removed() {
        let text = r#"{ "a":1 , "b":[2], "c":"}" }"#;
        for choice in 0..8 {
            let chosen = ["a", "b", "c"].into_iter().enumerate();
            let keys: Vec<_> =
                chosen.filter(|(i, _)| choice >> i & 1 == 1).map(|it| it.1).collect();
            let mut expected: serde_json::Map<String, Value> = serde_json::from_str(text).unwrap();
            expected.retain(|key, _| !keys.contains(&key.as_str()));
            let left = splice::apply(text, Json::parse(text).unwrap().remove(&keys));
            assert_eq!(serde_json::from_str::<Value>(&left).unwrap(), Value::Object(expected));
        }
    }
}
