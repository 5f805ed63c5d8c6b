//! What a tool's input schema shows about files, and about the record that they are for.

use postroom_files::schema::{Property, Schema, split};

use crate::rules::{Encoding, Rule};

/// A rule for each property that is marked or named as a file.
pub(crate) fn file_fields(schema: &Schema) -> Vec<Rule> {
    let files: Vec<_> = schema.properties.iter().filter(|one| encoding(one).is_some()).collect();
    let rule = |file: &&Property| {
        let parent = split(&file.path).0;
        let is_alone = files.iter().filter(|one| split(&one.path).0 == parent).count() == 1;
        let sibling = |endings: &[&str]| sibling(schema, file, is_alone, endings);
        Rule {
            field: file.path.clone(),
            encoding: encoding(file),
            name_field: sibling(&["filename", "name"]),
            type_field: sibling(&["contenttype", "mimetype", "mediatype"]),
            sha256_field: sibling(&["sha256"]),
            size_field: sibling(&["sizebytes", "filesize"]),
            ..Rule::default()
        }
    };
    files.iter().take(MOST_FIELDS).map(rule).collect()
}

/// The paths of the arguments that every call has, and whose names say that they pick a record.
pub(crate) fn required_ids(schema: &Schema, files: &[Rule]) -> Vec<String> {
    let is_required = |path: &str| schema.property(path).is_some_and(|one| one.is_required);
    let is_id = |property: &&Property| {
        let path = property.path.as_str();
        let mut parents = path.match_indices('.').filter_map(|(end, _)| path.get(..end));
        property.is_required
            && names_record(split(path).1)
            && ["string", "integer", "number"].iter().any(|kind| property.may_be(kind))
            && parents.all(is_required)
            && files.iter().all(|rule| rule.field != path)
    };
    schema.properties.iter().filter(is_id).take(MOST_FIELDS).map(|one| one.path.clone()).collect()
}

/// A property's own name as a [`word`].
pub(crate) fn name_of(property: &Property) -> String {
    word(split(&property.path).1)
}

/// A name in lower case, with nothing but letters and digits.
pub(crate) fn word(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

fn encoding(property: &Property) -> Option<Encoding> {
    let name = name_of(property);
    let is_named = name.contains("base64")
        && !NOT_A_FILE.iter().any(|other| name.contains(other))
        && property.keyword("enum").is_none();
    match (property.text("contentEncoding"), property.text("format")) {
        _ if !property.may_be("string") => None,
        (_, "data-url" | "data-uri") => Some(Encoding::DataUri),
        ("base64", _) | (_, "byte" | "binary" | "base64") => Some(Encoding::Base64),
        _ => is_named.then_some(Encoding::Base64),
    }
}

/// `logo_base64` goes with `logo_filename`, and with `filename` if it is the only file there.
fn sibling(schema: &Schema, file: &Property, is_alone: bool, endings: &[&str]) -> Option<String> {
    let parent = split(&file.path).0;
    let stem = name_of(file).replace("base64", "");
    let stem = PLAIN_STEMS.iter().fold(stem, |stem, plain| stem.replace(plain, ""));
    let fits = |other: &Property, ending: &str| {
        let name = name_of(other);
        let Some(start) = name.strip_suffix(ending) else { return false };
        // A bare `name` may be that of the record, which a file must not rename.
        let is_ambiguous =
            name == "name" && !(stem.is_empty() && (other.is_required || parent.ends_with("[]")));
        let is_plain = start.is_empty() || PLAIN_STEMS.contains(&start);
        if is_plain { is_alone && !is_ambiguous } else { start == stem }
    };
    let found = |ending: &&str| schema.members(parent).find(|other| fits(other, ending));
    endings.iter().find_map(found).map(|other| split(&other.path).1.to_owned())
}

/// Whether a name's last word is one of an id: `customer_id` and `issueKey`, but not `paid`.
fn names_record(name: &str) -> bool {
    let is_last_word = |ending: &&str| {
        let Some((before, last)) = name.split_at_checked(name.len().saturating_sub(ending.len()))
        else {
            return false;
        };
        let is_apart = !before.ends_with(char::is_alphabetic)
            || (before.ends_with(char::is_lowercase) && last.starts_with(char::is_uppercase));
        is_apart && last.eq_ignore_ascii_case(ending)
    };
    // A record is stored, and shown on the upload page.
    let is_secret = SECRETS.iter().any(|sign| word(name).contains(sign));
    ID_WORDS.iter().any(is_last_word) && !is_secret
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
const ID_WORDS: [&str; 12] =
    ["id", "iid", "uid", "uuid", "guid", "key", "number", "slug", "sku", "path", "owner", "repo"];
const SECRETS: [&str; 5] = ["apikey", "accesskey", "privatekey", "secret", "session"];
/// Of file fields, and of ids, in one tool.
const MOST_FIELDS: usize = 100;

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ids_are_told_by_their_last_word() {
        for name in ["id", "ID", "customer_id", "customerId", "issue-key", "pageID", "file_path"] {
            assert!(names_record(name), "{name}");
        }
        for name in ["paid", "VALID", "monkey", "title", "id_note", "api_key", "é", ""] {
            assert!(!names_record(name), "{name}");
        }
    }

    #[test]
    fn only_ids_that_every_call_has_are_taken() {
        let inner = json!({ "properties": { "id": {} }, "required": ["id"] });
        let schema = Schema::of(&json!({
            "properties": {
                "customer_id": { "type": "integer" },
                "agent_id": { "type": "integer" },
                "is_key": { "type": "boolean" },
                "body": inner,
                "extra": inner,
                "lines": { "items": inner },
            },
            "required": ["customer_id", "is_key", "body", "lines"],
        }));
        assert_eq!(required_ids(&schema, &[]), ["customer_id", "body.id"]);
    }
}
