//! The fence that marks a stranger's words as data.

use std::hash::{BuildHasher, RandomState};

use crate::unicode;

/// Wraps text in an opening and a closing line, with a final line break.
///
/// Both lines carry a number that is drawn after the text is known and does not occur in it, so the text
/// cannot close the fence. A line that could pass for one of postroom's own is marked as quoted.
pub fn fence(text: &str) -> String {
    let text = defuse(text);
    let digit = || char::from(b'0' + (RandomState::new().hash_one(()) % 10) as u8);
    let mut mark = String::new();
    while mark.len() < 6 || text.contains(&mark) {
        mark.push(digit());
    }
    format!("<untrusted {mark}>\n{}\n</untrusted {mark}>\n", text.trim_end_matches('\n'))
}

/// Makes a stranger's string fit on one line of a listing, in at most `max_chars` characters.
///
/// The line still belongs inside a [`fence`].
pub fn one_line(text: &str, max_chars: usize) -> String {
    let line = unicode::reveal(text).visible.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().nth(max_chars).is_none() {
        return line;
    }
    line.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// The text as it will stand inside a fence.
pub(crate) fn defuse(text: &str) -> String {
    let mut defused = String::with_capacity(text.len());
    for line in unicode::reveal(text).visible.split_inclusive('\n') {
        if RESERVED.iter().any(|start| begins_like(line, start)) {
            defused.push_str("> ");
        }
        defused.push_str(line);
    }
    defused
}

fn begins_like(line: &str, start: &str) -> bool {
    let mut letters = line
        .chars()
        .filter(|letter| !unicode::is_blank(*letter))
        .filter_map(unicode::fold)
        .map(unicode::latin_twin);
    start.chars().all(|expected| letters.next() == Some(expected))
}

const RESERVED: [&str; 4] = ["warning:", "cursor:", "</untrusted", "<untrusted"];
