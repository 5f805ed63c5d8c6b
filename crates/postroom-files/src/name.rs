//! File names that can do no harm in a folder, a header or a line of text.

/// Turns any text into a plain file name that is valid on Linux, macOS and Windows.
///
/// Folders and invisible characters go, the name is not hidden or reserved, and a long one is
/// shortened and keeps its extension. A name that is already harmless comes back unchanged.
///
/// ```
/// use postroom_files::harmless_name;
///
/// assert_eq!(harmless_name("../../Résumé 2026.pdf"), "Résumé 2026.pdf");
/// assert_eq!(harmless_name(".."), "file");
/// ```
pub fn harmless_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default();
    let visible: String = last.chars().filter_map(harmless_char).collect();
    let short = shortened(trimmed(&visible));
    match trimmed(&short) {
        "" => "file".to_owned(),
        name if is_device(name) => trimmed(&shortened(&format!("_{name}"))).to_owned(),
        name => name.to_owned(),
    }
}

/// Splits `report.pdf` into `report` and `.pdf`.
pub(crate) fn split_extension(name: &str) -> (&str, &str) {
    let dot = name.rfind('.').filter(|dot| name.len() - dot <= MAX_EXTENSION_BYTES);
    name.split_at(dot.unwrap_or(name.len()))
}

fn harmless_char(c: char) -> Option<char> {
    match c {
        '<' | '>' | ':' | '"' | '|' | '?' | '*' => Some('_'),
        '\t' | '\n' | '\u{2028}' | '\u{2029}' => Some(' '),
        // Direction marks can make `exe.pdf` of `fdp.exe`, and the others hide text. The joiners
        // U+200C and U+200D stay, since Persian and emoji need them.
        '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => None,
        '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e0000}'..='\u{e007f}' => None,
        c => (!c.is_control()).then_some(c),
    }
}

/// A leading dot hides a file, and Windows drops trailing dots and spaces.
fn trimmed(name: &str) -> &str {
    name.trim_matches(|c: char| c == '.' || c.is_whitespace())
}

fn shortened(name: &str) -> String {
    let (stem, extension) = split_extension(name);
    let (stem, _) = stem.split_at(stem.floor_char_boundary(MAX_BYTES - extension.len()));
    format!("{stem}{extension}")
}

/// Windows opens a device for these names, whatever their extension.
fn is_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    port.is_some_and(|number| number.chars().count() == 1 && number.chars().all(char::is_numeric))
        || ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
}

/// File systems allow 255 bytes; the rest is room for a ` (2)`.
const MAX_BYTES: usize = 246;
const MAX_EXTENSION_BYTES: usize = 16;
