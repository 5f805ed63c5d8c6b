//! Changes to a text, each of which leaves what is around it untouched.

use std::ops::Range;

use crate::escapes::escape;

/// `content` is to stand in place of `range`.
pub(crate) struct Splice<T> {
    pub(crate) range: Range<usize>,
    pub(crate) content: T,
    /// How many JSON strings the range stands inside.
    pub(crate) quoting: usize,
    /// For how many of those `content` has its escapes already.
    pub(crate) escaped: usize,
}

impl<T> Splice<T> {
    pub(crate) fn new(range: Range<usize>, content: T) -> Self {
        Self { range, content, quoting: 0, escaped: 0 }
    }

    /// The same place, with other content.
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Splice<U> {
        let Self { range, content, quoting, escaped } = self;
        Splice { range, content: change(content), quoting, escaped }
    }

    /// How many times `content` is escaped as it is written.
    pub(crate) fn escapes(&self) -> usize {
        self.quoting.saturating_sub(self.escaped)
    }
}

/// `text` with the splices made.
pub(crate) fn apply(text: &str, splices: Vec<Splice<String>>) -> String {
    let mut changed = String::new();
    let rest = walk(text, splices, |before, splice| {
        let escapes = splice.escapes();
        changed += before;
        changed += &String::from_utf8_lossy(&escape(splice.content.into_bytes(), escapes));
    });
    changed + rest
}

/// Gives `write` each splice with the unchanged text before it, and returns the text after the last.
pub(crate) fn walk<'a, T>(
    text: &'a str,
    splices: Vec<Splice<T>>,
    mut write: impl FnMut(&'a str, Splice<T>),
) -> &'a str {
    let mut position = 0;
    for splice in in_order(splices) {
        let before = text.get(position..splice.range.start).unwrap_or_default();
        position = splice.range.end;
        write(before, splice);
    }
    text.get(position..).unwrap_or_default()
}

/// Sorts splices by place, and drops those inside a value that is replaced whole.
pub(crate) fn in_order<T>(mut splices: Vec<Splice<T>>) -> Vec<Splice<T>> {
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    splices.dedup_by(|later, earlier| later.range.start < earlier.range.end);
    splices
}
