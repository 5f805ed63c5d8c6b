//! Which arguments take files, and where those stand in a call.

use rmcp::model::{CallToolRequestParams, JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

use super::{FIELD, SUFFIX, schema};
use crate::Terms;
use crate::schema::{Property, Schema, join};

/// An argument of a tool that takes a file's upload id, or an array of them.
#[derive(Clone, Debug)]
pub struct FileArgument {
    pub(super) tool: String,
    pub(super) field: String,
    pub(super) record: Option<String>,
    pub(super) max_bytes: u64,
    pub(super) accept: Vec<String>,
}

impl FileArgument {
    /// The argument `field` of `tool`, for files of any type, up to 20 MiB each.
    ///
    /// A nested one is named by its path, such as `branding.logo` or `uploads[].content`.
    pub fn new(tool: &str, field: &str) -> Self {
        let Terms { max_bytes, accept, .. } = Terms::new("", "");
        Self { tool: tool.to_owned(), field: field.to_owned(), record: None, max_bytes, accept }
    }

    /// Binds each grant to the record that the tool's argument `name` picks. The sibling takes it too.
    #[must_use]
    pub fn for_record(mut self, name: &str) -> Self {
        self.record = Some(name.to_owned());
        self
    }

    /// Another cap on the file.
    #[must_use]
    pub fn max_bytes(mut self, max_bytes: u64) -> Self {
        self.max_bytes = max_bytes;
        self
    }

    /// Adds an allowed type, such as `application/pdf` or `image/*`. All others are then refused.
    #[must_use]
    pub fn accept(mut self, media_type: &str) -> Self {
        self.accept.push(media_type.to_owned());
        self
    }

    /// What a call gives for it, each with its place, such as `uploads[1].content`.
    pub(super) fn values(&self, request: &CallToolRequestParams) -> Vec<(String, String)> {
        let mut found = Vec::new();
        if let Some(arguments) = &request.arguments {
            visit_members(arguments, "", &self.field.replace("[]", ""), &mut found);
        }
        found
    }
}

/// The tool that makes grants for `arguments`, which are all of those of `parent`.
pub(super) fn sibling(parent: &Tool, arguments: &[&FileArgument]) -> Tool {
    let declared = Schema::of(&Value::Object((*parent.input_schema).clone()));
    let (mut properties, mut required) = (JsonObject::new(), Vec::new());
    if arguments.len() > 1 {
        let paths: Vec<_> = arguments.iter().map(|argument| &argument.field).collect();
        properties.insert(FIELD.to_owned(), json!({ "type": "string", "enum": paths }));
        required.push(FIELD);
    }
    for name in arguments.iter().filter_map(|argument| argument.record.as_deref()) {
        let schema = declared.property(name).map(plain_schema).unwrap_or_default();
        let is_new = properties.insert(name.to_owned(), schema.into()).is_none();
        if is_new && arguments.iter().all(|argument| argument.record.as_deref() == Some(name)) {
            required.push(name);
        }
    }
    let minutes = json!({ "type": "integer", "minimum": 1, "maximum": Terms::MAX_MINUTES });
    properties.insert("minutes".to_owned(), minutes);

    let (fields, tool) = (fields(arguments), &parent.name);
    let description = format!(
        "Makes a link that uploads one file for {fields} of {tool}, by shell or browser. \
         Never type a file out."
    );
    Tool::new(format!("{tool}{SUFFIX}"), description, schema(&properties.into(), &required))
        .annotate(ToolAnnotations::new().read_only(false).destructive(false).open_world(false))
}

/// `contract or logo`
pub(super) fn fields(arguments: &[&FileArgument]) -> String {
    arguments.iter().map(|argument| argument.field.as_str()).collect::<Vec<_>>().join(" or ")
}

/// An argument as text. A sibling takes a nested one under its whole path, as one name.
pub(super) fn value(request: &CallToolRequestParams, path: &str) -> Option<String> {
    let arguments = request.arguments.as_ref()?;
    let nested = || {
        let mut names = path.split('.');
        let first = arguments.get(names.next()?)?;
        names.try_fold(first, |outer, name| outer.get(name))
    };
    as_text(nested().or_else(|| arguments.get(path))?)
}

/// Hosts send a number as `7` or as `"7"`, and models fill an unused argument with `""`.
fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn visit_members(members: &JsonObject, place: &str, path: &str, found: &mut Vec<(String, String)>) {
    let (name, rest) = match path.split_once('.') {
        Some((name, rest)) if !members.contains_key(path) => (name, Some(rest)),
        _ => (path, None),
    };
    if let Some(member) = members.get(name) {
        visit(member, &join(place, name), rest, found);
    }
}

/// Every array on the way is entered, so a path needs no `[]` to reach all of its files.
fn visit(value: &Value, place: &str, rest: Option<&str>, found: &mut Vec<(String, String)>) {
    match (value, rest) {
        (Value::Array(items), _) => {
            for (index, item) in items.iter().enumerate() {
                visit(item, &format!("{place}[{index}]"), rest, found);
            }
        }
        (Value::Object(members), Some(rest)) => visit_members(members, place, rest, found),
        (_, Some(_)) => {}
        (value, None) => found.extend(as_text(value).map(|text| (place.to_owned(), text))),
    }
}

/// The parent's definitions do not come along, so a schema that refers to them cannot.
fn plain_schema(property: &Property) -> JsonObject {
    let keywords = ["description", "enum", "format", "pattern"].into_iter();
    let keywords = keywords.filter_map(|name| Some((name, property.keyword(name)?.clone())));
    let kind = property.types.first().map(|kind| ("type", kind.as_str().into()));
    kind.into_iter().chain(keywords).map(|(name, value)| (name.to_owned(), value)).collect()
}
