//! Lays out visible text, spending no tokens on empty space.

use crate::unicode::is_blank;

/// Collects text. Gaps wait until more text follows, and only the widest is written.
#[derive(Default)]
pub(super) struct Writer {
    pub(super) text: String,
    /// How many line breaks the text has.
    pub(super) lines: u32,
    /// How many quotations are open.
    pub(super) quotes: usize,
    /// What the next text begins with, such as a bullet.
    pub(super) marker: String,
    /// Cell borders to be written before the next text, in place of any gap.
    pub(super) bars: usize,
    gap: Gap,
}

#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Gap {
    #[default]
    None,
    Space,
    Line,
    Paragraph,
}

impl Writer {
    pub(super) fn gap(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    /// A `<br>`: two in a row leave an empty line.
    pub(super) fn line_break(&mut self) {
        self.gap = if self.gap >= Gap::Line { Gap::Paragraph } else { Gap::Line };
    }

    pub(super) fn words(&mut self, text: &str) {
        for (index, word) in
            text.split(|letter: char| letter.is_whitespace() || letter == '\u{2800}').enumerate()
        {
            if index > 0 {
                self.gap(Gap::Space);
            }
            if !word.chars().all(is_blank) {
                self.word(word);
            }
        }
    }

    pub(super) fn preformatted(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.line_break();
            }
            if line.chars().all(is_blank) && self.gap != Gap::None {
                continue;
            }
            if !line.is_empty() {
                self.word(line);
            }
        }
    }

    pub(super) fn word(&mut self, word: &str) {
        let gap = std::mem::take(&mut self.gap);
        let bars = std::mem::take(&mut self.bars);
        if bars > 0 {
            self.text.extend(std::iter::repeat_n(" |", bars).chain([" "]));
        } else if gap >= Gap::Line || self.text.is_empty() {
            self.new_line(gap);
        } else if gap == Gap::Space {
            self.text.push(' ');
        }
        // A raised number is an exponent; raised letters are the ending of an ordinal.
        let is_ordinal = self.marker == "^" && word.starts_with(char::is_alphabetic);
        self.text.extend([if is_ordinal { "" } else { self.marker.as_str() }, word]);
        self.marker.clear();
    }

    /// Starts a line now, so that cell borders can stand at its start.
    pub(super) fn new_line(&mut self, gap: Gap) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            let breaks = if gap == Gap::Paragraph { "\n\n" } else { "\n" };
            self.text.push_str(breaks);
            self.lines += breaks.len() as u32;
        }
        self.text.extend(std::iter::repeat_n("> ", self.quotes.min(MAX_QUOTE_MARKS)));
    }
}

const MAX_QUOTE_MARKS: usize = 4;
