//! A tool's names and media types, as a person would say them.

/// A [purpose](crate::Terms::purpose) for a file that goes into `field` of `tool`, on a record.
///
/// ```
/// let purpose = postroom_files::field_purpose("updateIssue", Some("logo_base64"), [("issue_id", "7")]);
/// assert_eq!(purpose, "“logo” in “update issue” (issue id 7)");
/// ```
pub fn field_purpose<'a>(
    tool: &str,
    field: Option<&str>,
    record: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let mut purpose = format!("“{}”", words(tool));
    if let Some(field) = field.map(words).filter(|field| !field.is_empty()) {
        purpose = format!("“{field}” in {purpose}");
    }
    let record: Vec<_> = record
        .into_iter()
        .map(|(name, value)| format!("{} {}", words(name), shortened(value)))
        .collect();
    if record.is_empty() { purpose } else { format!("{purpose} ({})", record.join(", ")) }
}

/// `application/pdf` and `image/*` are "PDF files or pictures". Empty if all files are taken.
pub(crate) fn kinds_taken(accept: &[String]) -> String {
    let mut kinds = Vec::new();
    for pattern in accept {
        let Some(kind) = kind_of(&pattern.trim().to_ascii_lowercase()) else {
            return String::new();
        };
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    match kinds.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => kinds.concat(),
    }
}

/// `text` with a capital letter and one full stop.
pub(crate) fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain(['.']).collect()
}

fn kind_of(pattern: &str) -> Option<String> {
    let known = match pattern {
        "*/*" => return None,
        "image/*" => "pictures",
        "audio/*" => "sound recordings",
        "video/*" => "videos",
        "text/*" | "text/plain" => "text files",
        "image/jpeg" => "JPEG pictures",
        "text/html" => "web pages",
        "text/markdown" => "Markdown files",
        "application/xml" | "text/xml" => "XML files",
        _ if pattern.contains("word") => "Word documents",
        _ if pattern.contains("excel") || pattern.contains("spreadsheetml") => "Excel workbooks",
        _ if pattern.contains("powerpoint") || pattern.contains("presentationml") => {
            "PowerPoint presentations"
        }
        _ => {
            let noun = if pattern.starts_with("image/") { "pictures" } else { "files" };
            return Some(match mime_guess::get_mime_extensions_str(pattern) {
                Some(all @ [first, ..]) if all.len() <= MOST_EXTENSIONS => {
                    let usual = all.iter().find(|one| pattern.ends_with(**one)).unwrap_or(first);
                    format!("{} {noun}", usual.to_ascii_uppercase())
                }
                _ => format!("certain kinds of {noun}"),
            });
        }
    };
    Some(known.to_owned())
}

/// `uploads[].contentBase64` is "uploads content".
fn words(name: &str) -> String {
    let (mut spaced, mut follows_lower_case) = (String::new(), false);
    for letter in shortened(name).chars() {
        if follows_lower_case && letter.is_uppercase() {
            spaced.push(' ');
        }
        follows_lower_case = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !["", "base64", "b64"].contains(word)).collect::<Vec<_>>().join(" ")
}

fn shortened(text: &str) -> String {
    let mut letters = text.chars();
    let start: String = letters.by_ref().take(MOST_LETTERS).collect();
    if letters.next().is_some() { start + "…" } else { start }
}

const MOST_LETTERS: usize = 80;
/// A type with more says nothing about a file's format.
const MOST_EXTENSIONS: usize = 8;
