//! A tool's schema, and arguments as hosts and models really send them.

use postroom_files::Handle;
use rmcp::model::JsonObject;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use crate::Refusal;
use crate::hosts::Host;

/// The schema of `T` with nothing that costs tokens and tells a model nothing.
pub(super) fn schema_of<T: JsonSchema>() -> JsonObject {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    trim(&mut schema);
    let mut schema = if let Value::Object(schema) = schema { schema } else { JsonObject::new() };
    schema.entry("properties").or_insert_with(|| JsonObject::new().into());
    schema
}

fn trim(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    let unwanted = ["$schema", "title", "format", "default", "minimum", "additionalProperties"];
    schema.retain(|keyword, _| !unwanted.contains(&keyword.as_str()));
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("type", kind @ Value::Array(_)) => *kind = kind.get(0).cloned().unwrap_or_default(),
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("description", Value::String(text)) => *text = text.replace('\n', " "),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(trim),
            ("items", items) => trim(items),
            _ => {}
        }
    }
}

/// Brings `arguments` into the shape of `schema` where only one reading is possible.
pub(super) fn conform(
    arguments: &mut JsonObject,
    schema: &JsonObject,
    path: &str,
) -> Result<(), Refusal> {
    let Some(properties) = schema.get("properties").and_then(Value::as_object) else {
        return Ok(());
    };
    let required = schema.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    arguments.retain(|name, value| match properties.get(name) {
        _ if value.is_null() => false,
        Some(schema) => required.iter().any(|it| it == name) || !is_left_out(name, value, schema),
        None => !(path.is_empty() && Host::all_added_arguments().any(|added| added == name)),
    });
    for (name, value) in arguments.iter_mut() {
        match properties.get(name).and_then(Value::as_object) {
            Some(schema) => conform_value(value, schema, &format!("{path}{name}"))?,
            None => return Err(unknown(&format!("{path}{name}"), name, properties)),
        }
    }
    match required.iter().filter_map(Value::as_str).find(|name| !arguments.contains_key(*name)) {
        Some(name) => Err(Refusal::new(format!("`{path}{name}` is required."))),
        None => Ok(()),
    }
}

/// Models fill in arguments that they do not mean with a blank. Each tool judges blank text itself.
fn is_left_out(name: &str, value: &Value, schema: &Value) -> bool {
    let is_text =
        schema.get("type").is_some_and(|kind| kind == "string") && schema.get("enum").is_none();
    // An empty list of `files` could mean all or none, which is for the tool to refuse.
    let is_ambiguous = name == "files" && value.as_str().is_none_or(|text| !text.trim().is_empty());
    is_blank(value) && !is_text && !is_ambiguous
}

/// Whether `value` is empty text, or a list with nothing else in it.
pub(super) fn is_blank(value: &Value) -> bool {
    match value {
        Value::String(text) => ["", "[]", "null"].contains(&text.trim()),
        Value::Array(items) => items.iter().all(is_blank),
        _ => value.is_null(),
    }
}

fn conform_value(value: &mut Value, schema: &JsonObject, path: &str) -> Result<(), Refusal> {
    let kind = schema.get("type").and_then(Value::as_str).unwrap_or_default();
    let must_be = |what: &str| Refusal::new(format!("`{path}` must be {what}."));
    // Some hosts send arrays, objects, numbers and booleans as the JSON text that spells them.
    if let Some(text) = value.as_str().map(str::trim).filter(|_| kind != "string") {
        let text = if kind == "boolean" { text.to_lowercase() } else { text.to_owned() };
        match serde_json::from_str(&text) {
            Ok(spelled) => *value = spelled,
            Err(error) if text.starts_with(['[', '{']) => {
                return Err(must_be(&format!("valid JSON ({error})")));
            }
            Err(_) if text.is_empty() && kind == "array" => *value = Value::Array(Vec::new()),
            Err(_) => {}
        }
    }

    match (kind, &mut *value) {
        // A blank list has been dropped, so from here on an empty one means this.
        ("array", Value::Array(items))
            if path == "attachments"
                && matches!(items.as_slice(), [Value::String(one)] if one.trim().eq_ignore_ascii_case("none")) =>
        {
            items.clear();
        }
        ("array", Value::Array(items)) => {
            let Some(schema) = schema.get("items").and_then(Value::as_object) else {
                return Ok(());
            };
            let mut items = items.iter_mut().enumerate();
            return items.try_for_each(|(index, item)| {
                conform_value(item, schema, &format!("{path}[{index}]"))
            });
        }
        ("array", one) => {
            *one = Value::Array(vec![one.take()]);
            return conform_value(value, schema, path);
        }
        ("object", Value::Object(fields)) => return conform(fields, schema, &format!("{path}.")),
        // A handle says what it is, so an item of `attachments` needs nothing around it.
        ("object", Value::String(text))
            if path.starts_with("attachments") && Handle::parse(text).is_ok() =>
        {
            *value = json!({ "fileRef": text });
        }
        ("object", _) => {
            let first =
                schema.get("properties").and_then(|fields| fields.as_object()?.keys().next());
            return Err(must_be(&format!(
                "an object, such as {{\"{}\": …}}",
                first.map_or("", String::as_str)
            )));
        }
        ("string", Value::Number(number)) => *value = number.to_string().into(),
        ("string", Value::Array(one)) if matches!(one.as_slice(), [Value::String(_)]) => {
            *value = one.remove(0)
        }
        ("string", Value::String(_)) | ("boolean", Value::Bool(_)) => {}
        ("integer", Value::Number(number)) => {
            match number.as_f64().filter(|n| *n >= 0.0 && n.fract() == 0.0) {
                Some(whole) => *value = (whole as u64).into(),
                None => return Err(must_be("a whole number, 0 or more")),
            }
        }
        ("string", _) => return Err(must_be("text")),
        ("boolean", _) => return Err(must_be("true or false")),
        ("integer", _) => return Err(must_be("a whole number")),
        _ => {}
    }

    if let Some(choices) = schema.get("enum").and_then(Value::as_array) {
        let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
        let typed = value.as_str().unwrap_or_default().trim();
        let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(typed));
        *value =
            (*choice.ok_or_else(|| must_be(&format!("one of {}", choices.join(", "))))?).into();
    }
    Ok(())
}

/// Models fill in arguments that they do not mean with an empty string.
pub(super) fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn unknown(path: &str, name: &str, known: &JsonObject) -> Refusal {
    let names: Vec<_> = known.keys().map(String::as_str).collect();
    let route =
        if names.is_empty() { "This takes none.".to_owned() } else { suggest(name, &names) };
    Refusal::new(format!("unknown argument `{}`. {route}", postroom_read::one_line(path, 80)))
}

/// Lists `known`, after the one that `typed` stands for if any is close.
pub(super) fn suggest(typed: &str, known: &[&str]) -> String {
    let meant = nearest(typed, known).map(|meant| format!("Did you mean `{meant}`? "));
    format!("{}All: {}.", meant.unwrap_or_default(), known.join(", "))
}

/// A wrong guess is worse than none: a model would put its value there.
fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    let plain = |name: &str| {
        name.chars().take(64).filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase()
    };
    let typed = plain(typed);
    let same =
        known.iter().find(|name| plain(name).trim_end_matches('s') == typed.trim_end_matches('s'));
    let synonym = SYNONYMS.iter().filter(|(other, _)| typed.starts_with(other));
    let synonym = synonym.filter_map(|(_, ours)| known.iter().find(|name| *name == ours)).next();
    let slips = |name: &&&str| strsim::osa_distance(&typed, &plain(name));
    let misspelt = known.iter().min_by_key(slips).filter(|name| slips(name) <= typed.len() / 4);
    let extended = known.iter().find(|name| name.len() > 3 && typed.starts_with(&plain(name)));
    same.or(synonym).or(misspelt).or(extended).copied()
}

/// What other connectors call these arguments.
const SYNONYMS: &[(&str, &str)] = &[
    ("file", "attachments"),
    ("attach", "attachments"),
    ("recipient", "to"),
    ("text", "body"),
    ("content", "body"),
    ("mailbox", "folder"),
    ("messageid", "id"),
    ("messageid", "ids"),
    ("message", "body"),
    ("emailid", "id"),
    ("emailid", "ids"),
    ("fileref", "refs"),
    ("data", "content"),
    ("base64", "content"),
    ("name", "filename"),
    ("mimetype", "contentType"),
    ("after", "since"),
    ("destination", "folder"),
    ("starred", "flagged"),
    ("summary", "title"),
    ("subject", "title"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_suggested_only_where_it_is_close() {
        let known = ["id", "to", "bcc", "end", "body", "timeZone", "attachments"];
        for (typed, meant) in [
            ("attachment", Some("attachments")),
            ("atachments", Some("attachments")),
            ("time_zone", Some("timeZone")),
            ("ids", Some("id")),
            ("bodyText", Some("body")),
            ("recipients", Some("to")),
            ("calendar", None),
            ("comment", None),
            ("subject", None),
            ("cc", None),
        ] {
            assert_eq!(nearest(typed, &known), meant, "{typed}");
        }
    }

    #[test]
    fn blanks_and_a_hosts_own_arguments_are_left_out() {
        let schema = json!({ "required": ["ids"], "properties": {
            "ids": { "type": "array" }, "cc": { "type": "array" }, "files": { "type": "array" },
            "all": { "type": "boolean" }, "limit": { "type": "integer" }, "body": { "type": "string" },
            "attachments": { "type": "array", "items": { "type": "object" } },
        }});
        let conformed = |typed: Value| {
            let mut typed = typed.as_object().unwrap().clone();
            conform(&mut typed, schema.as_object().unwrap(), "").unwrap();
            Value::from(typed)
        };
        assert_eq!(
            conformed(json!({
                "ids": [], "cc": [""], "all": "", "limit": " ", "files": "", "attachments": "[]",
                "wait_for_previous": true,
            })),
            json!({ "ids": [] })
        );
        assert_eq!(
            conformed(json!({ "ids": "a", "files": [], "attachments": "None", "body": "null" })),
            json!({ "ids": ["a"], "files": [], "attachments": [], "body": "null" })
        );
    }
}
