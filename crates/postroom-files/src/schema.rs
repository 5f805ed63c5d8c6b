//! The properties of a tool's input schema, at every depth.

use serde_json::{Map, Value};

/// A schema's properties at all depths, in their order.
///
/// ```
/// use postroom_files::schema::Schema;
///
/// let schema = Schema::of(&serde_json::json!({
///     "properties": { "uploads": { "items": { "$ref": "#/$defs/File" } } },
///     "$defs": { "File": { "properties": { "content": { "type": "string" } } } },
/// }));
/// assert!(schema.property("uploads[].content").is_some_and(|found| found.may_be("string")));
/// ```
#[derive(Debug, Default)]
pub struct Schema {
    /// Each comes before its own members.
    pub properties: Vec<Property>,
    size: usize,
}

impl Schema {
    /// Reads a JSON schema. Whatever its references do, that stops at 5,000 steps or 4 MiB.
    pub fn of(root: &Value) -> Self {
        let mut reader = Reader { root, open: Vec::new(), steps: 0, schema: Self::default() };
        reader.read(root, "");
        reader.schema
    }

    /// About how many bytes of memory it takes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The property at a [path](Property::path).
    pub fn property(&self, path: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.path == path)
    }

    /// The declared members of the object at `parent`.
    pub fn members<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = &'a Property> {
        let members = self.properties.iter().filter(|property| !property.path.ends_with("[]"));
        members.filter(move |property| split(&property.path).0 == parent)
    }

    /// Whether the object at `parent` declares `key`, or declares nothing.
    pub fn admits(&self, parent: &str, key: &str) -> bool {
        self.property(&join(parent, key)).is_some() || self.members(parent).next().is_none()
    }
}

/// A property, or the items of one, with its references and alternatives merged.
#[derive(Debug)]
pub struct Property {
    /// Such as `uploads[].content`.
    pub path: String,
    /// Whether the object that holds it requires it.
    pub is_required: bool,
    /// The types that it may have, other than `null`. Empty if none is declared.
    pub types: Vec<String>,
    keywords: Map<String, Value>,
}

impl Property {
    /// A keyword that holds no other schema. Of one that several alternatives have, the first.
    pub fn keyword(&self, name: &str) -> Option<&Value> {
        self.keywords.get(name)
    }

    /// The same for a keyword whose value is text. Empty if it is missing.
    pub fn text(&self, keyword: &str) -> &str {
        self.keyword(keyword).and_then(Value::as_str).unwrap_or_default()
    }

    /// Whether a value of the JSON type `kind` is allowed.
    pub fn may_be(&self, kind: &str) -> bool {
        self.types.is_empty() || self.types.iter().any(|one| one == kind)
    }
}

/// The path of a member of the object at `parent`.
pub fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

/// The reverse of [`join`].
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}

struct Reader<'a> {
    root: &'a Value,
    /// The references that are being followed, so that a circle ends.
    open: Vec<&'a str>,
    steps: usize,
    schema: Schema,
}

impl<'a> Reader<'a> {
    fn read(&mut self, node: &'a Value, path: &str) {
        self.steps += 1;
        let Some(keywords) = node.as_object() else { return };
        if self.is_spent() {
            return;
        }
        self.merge(keywords, path);

        let reference = node.get("$ref").and_then(Value::as_str);
        if let Some(reference) = reference.filter(|one| !self.open.contains(one))
            && self.open.len() < MOST_REFERENCES
            && let Some(target) = self.root.pointer(reference.trim_start_matches('#'))
        {
            self.open.push(reference);
            self.read(target, path);
            self.open.pop();
        }
        for combiner in ["allOf", "anyOf", "oneOf"] {
            for alternative in node.get(combiner).and_then(Value::as_array).into_iter().flatten() {
                self.read(alternative, path);
            }
        }
        if let Some(items) = node.get("items") {
            self.enter(items, &format!("{path}[]"), false);
        }
        let required = node.get("required").and_then(Value::as_array);
        for (key, member) in node.get("properties").and_then(Value::as_object).into_iter().flatten()
        {
            if self.is_spent() {
                return;
            }
            let is_required = required.is_some_and(|all| all.iter().any(|one| one == key));
            self.enter(member, &join(path, key), is_required);
        }
    }

    fn enter(&mut self, node: &'a Value, path: &str, is_required: bool) {
        if self.schema.property(path).is_none() {
            self.schema.size += path.len() + PROPERTY_BYTES;
            let (path, types, keywords) = (path.to_owned(), Vec::new(), Map::new());
            self.schema.properties.push(Property { path, is_required, types, keywords });
        }
        self.read(node, path);
    }

    fn merge(&mut self, keywords: &Map<String, Value>, path: &str) {
        let Some(property) = self.schema.properties.iter_mut().rfind(|one| one.path == path) else {
            return;
        };
        let types = keywords.get("type").map(|kind| match kind {
            Value::Array(several) => several.as_slice(),
            one => std::slice::from_ref(one),
        });
        let types = types.into_iter().flatten().filter_map(Value::as_str);
        for kind in types.filter(|kind| *kind != "null") {
            self.schema.size += kind.len() + size_of::<String>();
            property.types.push(kind.to_owned());
        }
        for (name, value) in keywords.iter().filter(|(name, _)| !NESTING.contains(&name.as_str())) {
            property.keywords.entry(name).or_insert_with(|| {
                self.schema.size += name.len() + size_of_json(value);
                value.clone()
            });
        }
    }

    fn is_spent(&self) -> bool {
        self.steps >= MOST_STEPS || self.schema.size >= MOST_BYTES
    }
}

fn size_of_json(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size_of_json).sum(),
            Value::Object(members) => {
                members.iter().map(|(name, member)| name.len() + size_of_json(member)).sum()
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        }
}

/// The keywords that hold other schemas, or name them.
const NESTING: [&str; 8] =
    ["$defs", "$ref", "allOf", "anyOf", "definitions", "items", "oneOf", "properties"];
const MOST_BYTES: usize = 4 << 20;
const PROPERTY_BYTES: usize = 200;
const MOST_STEPS: usize = 5000;
const MOST_REFERENCES: usize = 16;
