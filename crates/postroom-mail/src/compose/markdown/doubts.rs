//! Finds the marks that the parser took for Markdown, and that may have been meant as they stand.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Tag, TagEnd};

use super::inline::{self, RawTags};
use super::{Edit, Edits, is_mask, parser, unmask};

/// The edits that `text` needs. `None` if it is nested deeper than anyone writes.
pub(super) fn find(text: &str) -> Option<Edits> {
    let has_plus =
        text.lines().any(|line| line.trim_start().chars().map(unmask).take(2).eq("+ ".chars()));
    let mut doubts = Doubts { text, has_plus, ..Doubts::default() };
    let mut depth = 0_usize;
    for (event, range) in parser(text).into_offset_iter() {
        match event {
            Event::Start(_) if depth == DEEPEST => return None,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        doubts.judge(&event, range);
    }
    let mut edits = doubts.edits;
    edits.extend(doubts.tags.strays().map(|at| (at, Edit::Mask)));
    Some(edits)
}

#[derive(Default)]
struct Doubts<'a> {
    text: &'a str,
    /// Where some lines begin with a plus, a dash is a minus.
    has_plus: bool,
    edits: Edits,
    tags: RawTags,
    lists: Vec<List>,
    quotes: usize,
    last_cell_end: usize,
}

#[derive(Default)]
struct List {
    /// Where the marker of each item begins.
    items: Vec<usize>,
    has_sublist: bool,
}

impl<'a> Doubts<'a> {
    fn judge(&mut self, event: &Event<'_>, range: Range<usize>) {
        match event {
            Event::Start(Tag::Paragraph) => self.indentation(range.start),
            Event::SoftBreak | Event::HardBreak => self.next_line(range.end),
            Event::Start(Tag::Heading { level, .. }) => self.heading(*level, range),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => self.indented(range),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => self.fenced(info, range),
            // A row of underscores is a blank to fill in.
            Event::Rule => self.mask(range, "_"),
            Event::Start(Tag::BlockQuote(_)) => self.quote(range),
            Event::End(TagEnd::BlockQuote(_)) => self.quotes -= 1,
            Event::Start(Tag::List(_)) => {
                if let Some(outer) = self.lists.last_mut() {
                    outer.has_sublist = true;
                }
                self.lists.push(List::default());
            }
            Event::Start(Tag::Item) => {
                let marker = range.end
                    - self.source(&range).trim_start_matches([' ', '\t', '\n', '>']).len();
                if let Some(list) = self.lists.last_mut() {
                    list.items.push(marker);
                }
            }
            Event::End(TagEnd::List(_)) => self.list(),
            Event::End(TagEnd::TableCell) => self.last_cell_end = range.end,
            Event::End(TagEnd::TableRow) => self.surplus_cells(self.last_cell_end..range.end),
            Event::Html(_) | Event::InlineHtml(_) => self.tags.scan(self.text, range),
            _ => {
                let marks = inline::doubtful_marks(self.text, event, range);
                self.edits.extend(marks.into_iter().flatten().map(|at| (at, Edit::Mask)));
            }
        }
    }

    /// Keeps the space before `at`, where no list or quote accounts for it.
    fn indentation(&mut self, at: usize) {
        if self.lists.is_empty() && self.quotes == 0 {
            let start = self.source(&(0..at)).trim_end_matches([' ', '\t']).len();
            let rest = self.source(&(at..self.text.len())).trim_start_matches([' ', '\t']);
            self.mask(start..self.text.len() - rest.len(), " \t");
        }
    }

    /// Markdown lets a quote or a list run on into an unmarked line. In mail that line is the
    /// answer to the quote, or an item of another kind.
    fn next_line(&mut self, start: usize) {
        let line = self.line(start);
        let is_item = line.split(' ').next().is_some_and(|word| word.ends_with(is_mask));
        if self.quotes > 0 && !line.trim_start().starts_with('>')
            || !self.lists.is_empty() && is_item
        {
            self.edits.insert(start, Edit::Break);
        }
        self.indentation(start);
    }

    fn heading(&mut self, level: HeadingLevel, range: Range<usize>) {
        let source = self.source(&range).trim_end();
        let end = range.start + source.len();
        if let Some((_, underline)) = source.rsplit_once('\n') {
            // Dashes under a line begin a signature, or a sum.
            return self.mask(end - underline.len()..end, "-=");
        }
        let title = source.trim_start_matches('#').trim_start();
        // `# of seats` and `# 12` speak of numbers.
        let is_number_sign = level == HeadingLevel::H1
            && title.starts_with(|c: char| c.is_lowercase() || c.is_ascii_digit());
        if title.is_empty() || is_number_sign {
            self.mask(range, "#");
        } else {
            self.mask(end - title.len() + title.trim_end_matches('#').len()..end, "#");
        }
    }

    /// Indented lines are an address or a verse more often than code.
    fn indented(&mut self, range: Range<usize>) {
        self.mask(range.start.saturating_sub(1)..range.start, " \t");
        self.indentation(range.start);
    }

    fn fenced(&mut self, info: &str, range: Range<usize>) {
        let source = self.source(&range).trim_end();
        let mut lines = source.lines();
        let is_closed = lines.nth(1).and(lines.last()).is_some_and(|last| {
            last.ends_with("```") && last.trim_matches(['`', '>', ' ', '\t']).is_empty()
        });
        let is_language = info.len() <= LONGEST_LANGUAGE
            && info.chars().all(|c| c.is_ascii_alphanumeric() || "+#-".contains(c));
        if !(source.starts_with('`') && is_closed && is_language) {
            self.mask(range.start..range.start + self.line(range.start).len(), "`~");
        }
    }

    /// `>5`, `>= 3` and `> 100 kg` compare.
    fn quote(&mut self, range: Range<usize>) {
        self.quotes += 1;
        let source = self.source(&range);
        let words = |line: &'a str| line.trim_start_matches(['>', ' ', '\t']);
        let compares = source
            .lines()
            .filter(|line| line.contains('>'))
            .map(words)
            .all(|words| words.is_empty() || words.starts_with(is_figure));
        let mut start = range.start;
        for line in source.split_inclusive('\n') {
            let end = start + line.len() - words(line).len();
            let is_tight =
                self.source(&(start..end)).ends_with('>') && !words(line).trim().is_empty();
            if compares || is_tight {
                self.mask(start..end, ">");
            }
            start += line.len();
        }
    }

    fn list(&mut self) {
        let Some(List { items, has_sublist }) = self.lists.pop() else { return };
        let parts =
            |at: &usize| self.line(*at).split_once([' ', '\t']).unwrap_or((self.line(*at), ""));
        let (markers, texts): (Vec<_>, Vec<_>) = items.iter().map(parts).unzip();
        let is_lone = items.len() == 1 && !has_sublist && self.lists.is_empty();
        let is_plain = match markers.first().copied().unwrap_or_default() {
            _ if is_lone || texts.iter().any(|text| text.trim().is_empty()) => false,
            "*" => true,
            "-" => !self.has_plus && !texts.iter().all(|text| is_amount(text.trim())),
            // A browser counts by itself, and writes a full stop.
            first => first.trim_end_matches('.').parse().is_ok_and(|first: u64| {
                markers.iter().zip(first..).all(|(marker, number)| *marker == format!("{number}."))
            }),
        };
        if !is_plain {
            for (at, marker) in items.iter().zip(markers) {
                self.mask(*at..at + marker.len(), "-+*.)");
            }
        }
    }

    /// The parser drops the cells that have no heading, so they join the last one that has.
    fn surplus_cells(&mut self, tail: Range<usize>) {
        let cells = self.source(&tail).trim_end_matches(['|', ' ', '\t', '\n']);
        self.mask(tail.start..tail.start + cells.len(), "|");
    }

    fn mask(&mut self, range: Range<usize>, marks: &str) {
        let found = self.source(&range).match_indices(|c| marks.contains(c));
        for (at, _) in found {
            self.edits.entry(range.start + at).or_insert(Edit::Mask);
        }
    }

    fn source(&self, range: &Range<usize>) -> &'a str {
        self.text.get(range.clone()).unwrap_or_default()
    }

    fn line(&self, start: usize) -> &'a str {
        self.source(&(start..self.text.len())).lines().next().unwrap_or_default()
    }
}

/// `250`, `$5` or `13.50 fee`, before which a dash may be a minus. Not `3 apples`.
fn is_amount(text: &str) -> bool {
    let figure = text.split(' ').next().unwrap_or_default();
    let has_cents = figure.rsplit_once(['.', ',']).is_some_and(|(_, cents)| cents.len() == 2);
    text.starts_with(is_figure) && (has_cents || !text.contains(char::is_lowercase))
}

fn is_figure(c: char) -> bool {
    c.is_ascii_digit() || "$€£¥".contains(c)
}

const DEEPEST: usize = 40;
const LONGEST_LANGUAGE: usize = 12;
