//! What the gateway adds to a page of `tools/list`.

use serde_json::{Map, Value, json};

use crate::catalogue::{Catalogue, Tool};
use crate::grants::{CHECK_UPLOAD, CREATE_LINK};
use crate::json::{Depth, Json};
use crate::limits::MOST_TOOLS;
use crate::rules::Encoding;
use crate::splice::Splice;

/// Adds each tool's sibling before it, and the gateway's own tools at the end of the last page.
pub(crate) fn extend(page: Json<'_>, catalogue: &Catalogue, host_tools: Vec<Value>) -> Splices {
    let mut splices = Vec::new();
    let Some(listed) = page.get("tools").filter(|tools| tools.raw().starts_with('[')) else {
        return splices;
    };
    for entry in listed.items().take(MOST_TOOLS) {
        let tool = entry.get("name").and_then(Json::text).and_then(|name| catalogue.tool(&name));
        let mut schemas = vec!["outputSchema"];
        if let Some(tool) = tool.filter(|tool| tool.sibling.is_some()) {
            let start = entry.range().start;
            splices.push(Splice::new(start..start, format!("{},", sibling(tool))));
            splices.push(point_to_sibling(entry, tool));
            schemas.push("inputSchema");
        }
        for schema in schemas.into_iter().filter_map(|key| entry.get(key)) {
            admit_references(schema, Depth::default(), &mut splices);
        }
    }
    if is_last(page) {
        let own = [create_link(), check_upload()].into_iter().chain(host_tools).map(|mut tool| {
            if let Some(Value::String(name)) = tool.get_mut("name") {
                *name = catalogue.name_here(name).to_owned();
            }
            tool.to_string()
        });
        splices.push(listed.append(&own.collect::<Vec<_>>().join(",")));
    }
    splices
}

type Splices = Vec<Splice<String>>;

pub(crate) fn is_last(page: Json<'_>) -> bool {
    page.get("nextCursor").and_then(Json::text).is_none()
}

/// It stands first, since hosts cut a long description short.
fn point_to_sibling(entry: Json<'_>, tool: &Tool) -> Splice<String> {
    let (sibling, fields) = (tool.sibling.as_deref().unwrap_or_default(), field_list(tool));
    let pointer = if tool.fields.iter().all(|rule| rule.encoding() == Encoding::Text) {
        format!(
            "For a text file that already exists, call {sibling} and give its upl_ id, or a \
             fref_, as the whole value of {fields}."
        )
    } else {
        format!(
            "For a file, never type base64: call {sibling} and give its upl_ id, or a fref_, as \
             the whole value of {fields}."
        )
    };
    let own = entry.get("description").and_then(Json::text).unwrap_or_default();
    entry.set("description", &format!("{pointer}\n\n{own}").trim_end().into())
}

/// A host that checks values against a schema would refuse a handle where it expects base64.
fn admit_references(schema: Json<'_>, depth: Depth, splices: &mut Splices) {
    let Some(depth) = depth.inside() else { return };
    let is_base64 = |key| {
        let value = schema.get(key).and_then(Json::text);
        matches!(value.as_deref(), Some("base64" | "byte" | "data-url" | "data-uri"))
    };
    if is_base64("contentEncoding") || is_base64("format") {
        splices.extend(schema.remove(&["format", "pattern"]));
    }
    let inner = schema.items().chain(schema.members().map(|member| member.value));
    for value in inner.filter(|value| value.is_container()) {
        admit_references(value, depth, splices);
    }
}

fn sibling(tool: &Tool) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in tool.fields.iter().flat_map(|rule| tool.record(Some(rule))) {
        let declared = tool.schema.property(argument);
        let kind = match declared.map(|property| property.types.as_slice()) {
            Some([only]) => only.as_str(),
            _ => "string",
        };
        let about = format!("As in the call of {}, which must then have this value", tool.name);
        let schema = json!({ "type": kind, "description": about });
        let is_new = properties.insert(argument.clone(), schema).is_none();
        let is_always = tool.fields.iter().all(|rule| rule.record.contains(argument));
        if is_new && is_always && tool.needs(argument) {
            required.push(argument.as_str());
        }
    }
    if tool.fields.len() > 1 {
        let fields: Vec<_> = tool.fields.iter().map(|rule| &rule.field).collect();
        properties.insert("field".into(), json!({ "type": "string", "enum": fields }));
        required.push("field");
    }
    properties.insert("minutes".into(), minutes());
    let description = format!(
        "Makes a link that takes one file for {}: a command for a shell, and a page for the person. \
         Then call {0} with the upl_ id as the value of {}. The file's name and type are filled in.",
        tool.name,
        field_list(tool)
    );
    entry(tool.sibling.as_deref().unwrap_or_default(), &description, &properties.into(), &required)
}

fn create_link() -> Value {
    let description = "Makes a link that takes one file for a tool that has no _upload tool of its \
        own. Then give base64:upl_… or text:upl_…, whichever that tool expects, as the whole value \
        of the argument.";
    let tool = json!({ "type": "string", "description": "The tool that is to get the file" });
    let record = json!({
        "type": "object",
        "description": "The ids that the tool requires, as in its call, which must then have them",
    });
    let properties = json!({ "tool": tool, "record": record, "minutes": minutes() });
    entry(CREATE_LINK, description, &properties, &["tool"])
}

fn check_upload() -> Value {
    let properties = json!({
        "uploadId": { "type": "string" },
        "waitSeconds": { "type": "integer", "description": "Wait up to this long for the file" },
    });
    entry(CHECK_UPLOAD, "Says whether an upload has arrived.", &properties, &["uploadId"])
}

fn entry(name: &str, description: &str, properties: &Value, required: &[&str]) -> Value {
    json!({
        "name": name,
        "description": description,
        "inputSchema": { "type": "object", "properties": properties, "required": required },
        "annotations": {
            "readOnlyHint": name == CHECK_UPLOAD,
            "destructiveHint": false,
            "openWorldHint": false,
        },
    })
}

fn minutes() -> Value {
    json!({ "type": "integer", "description": "How long the link works: 15 by default, 60 at most" })
}

pub(crate) fn field_list(tool: &Tool) -> String {
    tool.fields.iter().map(|rule| rule.field.as_str()).collect::<Vec<_>>().join(" or ")
}
