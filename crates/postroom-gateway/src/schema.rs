//! What a tool's input schema shows about files.

use serde_json::{Map, Value};

use crate::rules::{Encoding, Rule};

/// A schema's properties at all depths, in their order.
#[derive(Default)]
pub(crate) struct Schema {
    pub(crate) properties: Vec<Property>,
}

/// A property, or the items of one, with its references and alternatives merged.
pub(crate) struct Property {
    /// Such as `uploads[].content`.
    pub(crate) path: String,
    pub(crate) is_required: bool,
    pub(crate) types: Vec<String>,
    /// Of keywords that several alternatives have, the first.
    keywords: Map<String, Value>,
}

impl Schema {
    pub(crate) fn of(root: &Value) -> Self {
        let mut reader = Reader { root, open: Vec::new(), steps: 0, schema: Self::default() };
        reader.read(root, "");
        reader.schema
    }

    pub(crate) fn property(&self, path: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.path == path)
    }

    /// The declared members of the object at `parent`.
    pub(crate) fn members<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = &'a Property> {
        let members = self.properties.iter().filter(|property| !property.path.ends_with("[]"));
        members.filter(move |property| split(&property.path).0 == parent)
    }

    /// Whether the object at `parent` declares `key`, or declares nothing.
    pub(crate) fn admits(&self, parent: &str, key: &str) -> bool {
        self.property(&join(parent, key)).is_some() || self.members(parent).next().is_none()
    }

    /// A rule for each property that is marked or named as a file.
    pub(crate) fn file_fields(&self) -> Vec<Rule> {
        let files: Vec<_> = self.properties.iter().filter(|one| one.encoding().is_some()).collect();
        let rule = |file: &&Property| {
            let parent = split(&file.path).0;
            let is_alone = files.iter().filter(|one| split(&one.path).0 == parent).count() == 1;
            let sibling = |endings: &[&str]| self.sibling(file, is_alone, endings);
            Rule {
                field: file.path.clone(),
                encoding: file.encoding(),
                name_field: sibling(&["filename", "name"]),
                type_field: sibling(&["contenttype", "mimetype", "mediatype"]),
                sha256_field: sibling(&["sha256"]),
                size_field: sibling(&["sizebytes", "filesize"]),
                ..Rule::default()
            }
        };
        files.iter().map(rule).collect()
    }

    /// `logo_base64` goes with `logo_filename`, and with `filename` if it is the only file there.
    fn sibling(&self, file: &Property, is_alone: bool, endings: &[&str]) -> Option<String> {
        let parent = split(&file.path).0;
        let stem = file.word().replace("base64", "");
        let stem = PLAIN_STEMS.iter().fold(stem, |stem, plain| stem.replace(plain, ""));
        let fits = |other: &Property, ending: &str| {
            let word = other.word();
            let Some(start) = word.strip_suffix(ending) else { return false };
            // A bare `name` may be that of the record, which a file must not rename.
            let is_ambiguous = word == "name"
                && !(stem.is_empty() && (other.is_required || parent.ends_with("[]")));
            let is_plain = start.is_empty() || PLAIN_STEMS.contains(&start);
            if is_plain { is_alone && !is_ambiguous } else { start == stem }
        };
        let found = |ending: &&str| self.members(parent).find(|other| fits(other, ending));
        endings.iter().find_map(found).map(|other| split(&other.path).1.to_owned())
    }
}

impl Property {
    pub(crate) fn keyword(&self, name: &str) -> Option<&Value> {
        self.keywords.get(name)
    }

    pub(crate) fn text(&self, keyword: &str) -> &str {
        self.keyword(keyword).and_then(Value::as_str).unwrap_or_default()
    }

    /// Its own name in lower case, with nothing but letters and digits.
    pub(crate) fn word(&self) -> String {
        word(split(&self.path).1)
    }

    pub(crate) fn may_be(&self, kind: &str) -> bool {
        self.types.is_empty() || self.types.iter().any(|one| one == kind)
    }

    fn encoding(&self) -> Option<Encoding> {
        let word = self.word();
        let is_named = word.contains("base64")
            && !NOT_A_FILE.iter().any(|other| word.contains(other))
            && self.keyword("enum").is_none();
        match (self.text("contentEncoding"), self.text("format")) {
            _ if !self.may_be("string") => None,
            (_, "data-url" | "data-uri") => Some(Encoding::DataUri),
            ("base64", _) | (_, "byte" | "binary" | "base64") => Some(Encoding::Base64),
            _ => is_named.then_some(Encoding::Base64),
        }
    }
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
        let Some(keywords) = node.as_object().filter(|_| self.steps < MOST_STEPS) else { return };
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
            let is_required = required.is_some_and(|all| all.iter().any(|one| one == key));
            self.enter(member, &join(path, key), is_required);
        }
    }

    fn enter(&mut self, node: &'a Value, path: &str, is_required: bool) {
        if self.schema.property(path).is_none() {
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
        property.types.extend(types.filter(|kind| *kind != "null").map(str::to_owned));
        for (name, value) in keywords.iter().filter(|(name, _)| KEYWORDS.contains(&name.as_str())) {
            property.keywords.entry(name).or_insert_with(|| value.clone());
        }
    }
}

pub(crate) fn word(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

/// The path of a member of the object at `parent`.
pub(crate) fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

/// The reverse of [`join`].
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('.').unwrap_or(("", path))
}

/// Parts of a name that say no more than "a file".
const PLAIN_STEMS: [&str; 7] = ["content", "file", "data", "bytes", "blob", "attachment", "base64"];
/// With one of these, a name with `base64` is about a file, or means another alphabet.
const NOT_A_FILE: [&str; 10] = [
    "sha256",
    "sha1",
    "md5",
    "hash",
    "digest",
    "checksum",
    "filename",
    "mime",
    "contenttype",
    "base64url",
];
const KEYWORDS: [&str; 6] =
    ["contentEncoding", "description", "enum", "format", "maxLength", "x-mcp-header"];
const MOST_STEPS: usize = 5000;
const MOST_REFERENCES: usize = 16;
