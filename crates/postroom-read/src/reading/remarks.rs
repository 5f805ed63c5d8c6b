//! What postroom itself says of a file, outside the fence.

use super::Shown;
use crate::{Error, Pages, Unit, one_line};

impl Shown<'_> {
    /// Whether nothing of the file can be shown, although postroom reads its kind.
    pub fn is_failure(&self, pages: &Pages) -> bool {
        let document = &self.reading.document;
        let is_empty = document.files.is_empty()
            && document.parts.values().all(|part| part.text.is_empty() && !part.is_picture);
        match &document.error {
            Some(Error::Unrecognised) => false,
            Some(_) if is_empty => true,
            _ => self.is_past_the_end(pages),
        }
    }

    /// The first line, then findings, notes and what went wrong.
    pub(super) fn remarks(&self, pages: &Pages) -> String {
        let document = &self.reading.document;
        let mut facts = vec![one_line(&document.format, 40)];
        facts.extend(document.unit.noun().map(|noun| counted(document.count as usize, noun)));
        if !document.files.is_empty() {
            facts.push(counted(document.files.len(), "file") + " inside");
        }
        if self.position.has_begun() {
            facts.push("continued".into());
        }
        facts.retain(|fact| !fact.is_empty());

        let colon = if facts.is_empty() { "" } else { ": " };
        let mut lines = format!("{}{colon}{}\n", self.label, facts.join(", "));
        lines += &self.reading.findings;
        for note in document.notes.iter().take(MOST_NOTES) {
            lines += &format!("note: {}\n", one_line(note, LONGEST_NOTE));
        }
        if self.is_past_the_end(pages) {
            let count = counted(document.count as usize, document.unit.noun().unwrap_or("page"));
            lines += &format!("Not read: it has only {count}.\n");
        } else if document.unit == Unit::Whole && !pages.is_all() && document.error.is_none() {
            lines += "note: this file is not divided into pages, so `pages` does not apply\n";
        }
        lines + &document.error.as_ref().map(|error| self.failure(error)).unwrap_or_default()
    }

    /// Names the cause, what it cost, and the way on.
    fn failure(&self, error: &Error) -> String {
        let document = &self.reading.document;
        let lost = match (document.unit.noun(), self.unread().as_slice()) {
            _ if document.parts.is_empty() => "Not read".to_owned(),
            (Some(noun), unread @ [_, ..]) => {
                let more = if unread.len() > MOST_RANGES { " and more" } else { "" };
                let named = unread.get(..MOST_RANGES).unwrap_or(unread).join(", ");
                format!("Not read or scanned: {noun} {named}{more}")
            }
            _ => "Not read or scanned to its end".to_owned(),
        };
        let way_on = match error {
            Error::PasswordNeeded | Error::WrongPassword | Error::NoInnerFile => "",
            Error::OutOfTime if document.unit == Unit::Page && !document.parts.is_empty() => {
                "Those named in `pages` are read first."
            }
            _ => self.way_on,
        };
        let line = format!("{lost}: {}. {way_on}", one_line(&error.to_string(), LONGEST_NOTE));
        format!("{}\n", line.trim_end())
    }

    /// The ranges of parts that never came.
    fn unread(&self) -> Vec<String> {
        let document = &self.reading.document;
        let read = document.parts.keys().map(|&number| u64::from(number));
        let ends = read.clone().chain([u64::from(document.count) + 1]);
        let gaps = [0].into_iter().chain(read).zip(ends).filter(|(last, next)| last + 1 < *next);
        gaps.map(|(last, next)| match (last + 1, next - 1) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        })
        .collect()
    }

    fn is_past_the_end(&self, pages: &Pages) -> bool {
        let document = &self.reading.document;
        document.unit != Unit::Whole && pages.first() > document.count.max(1)
    }
}

impl Unit {
    pub(super) fn noun(self) -> Option<&'static str> {
        match self {
            Self::Whole => None,
            Self::Page => Some("page"),
            Self::Sheet => Some("sheet"),
            Self::Slide => Some("slide"),
        }
    }

    /// Where a finding stands.
    pub(super) fn place(self, number: u32) -> String {
        self.noun().map_or_else(|| "the file".to_owned(), |noun| format!("{noun} {number}"))
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

const MOST_NOTES: usize = 12;
const MOST_RANGES: usize = 10;
const LONGEST_NOTE: usize = 300;
