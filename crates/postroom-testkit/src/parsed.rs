use serde::Deserialize;
use serde_json::json;

use crate::Stack;

/// What a recipient's mail program finds in a message, according to Python's `email` package.
#[derive(Debug, Deserialize)]
pub struct Parsed {
    /// Every header, decoded, in order.
    pub headers: Vec<(String, String)>,
    /// The plain body, with `\n` line ends.
    pub text: Option<String>,
    /// The HTML body, with `\n` line ends.
    pub html: Option<String>,
    /// Every other part, in order.
    pub files: Vec<File>,
}

impl Parsed {
    /// Parses a message from anywhere.
    pub fn of(raw: &[u8]) -> Self {
        let (mut parsed, blobs): (Self, _) = Stack::dovecot().ask(json!({"do": "parse"}), &[raw]);
        for (file, data) in parsed.files.iter_mut().zip(blobs) {
            file.data = data;
        }
        parsed
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The file of this name. Panics if there is none.
    pub fn file(&self, name: &str) -> &File {
        let names: Vec<_> = self.files.iter().map(|file| &file.name).collect();
        let found = self.files.iter().find(|file| file.name == name);
        found.unwrap_or_else(|| panic!("no file is named {name:?}; there are {names:?}"))
    }
}

/// A part that is not a body. An attached message is one file, as the parser writes it out again.
#[derive(Debug, Deserialize)]
pub struct File {
    /// Its decoded name, or nothing.
    pub name: String,
    /// Its media type, without parameters.
    pub content_type: String,
    /// Its Content-ID, without the angle brackets.
    pub content_id: Option<String>,
    /// Whether its disposition is `inline`.
    pub inline: bool,
    /// Its decoded bytes.
    pub data: Vec<u8>,
    /// Their SHA-256, in lower-case hexadecimal.
    pub sha256: String,
}
