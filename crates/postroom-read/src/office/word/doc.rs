//! Word 97-2003 (MS-DOC).

use std::collections::HashMap;
use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::WINDOWS_1252;

use super::doc_formatting::{Format, Formatting, Lists, Streams, Structure, entries, next_string};
use super::symbol;
use crate::format::{Compound, Output};
use crate::office::binary::{Fields, decode};
use crate::office::flow::{Aside, Flow, Role};
use crate::office::look::Look;
use crate::office::{HAS_PICTURES, encryption};
use crate::{Error, Unit};

pub(in crate::office) fn read(file: &Compound<'_>, out: &Output<'_>) -> Result<(), Error> {
    let main = file.read("WordDocument")?;
    let damaged = || Error::damaged("the table of its text is broken");
    let (version, flags) = main.u16_at(2).zip(main.u16_at(10)).ok_or_else(damaged)?;
    if flags & IS_ENCRYPTED != 0 {
        return Err(encryption::unsupported());
    }
    if version < WORD_97 {
        let too_old =
            || Error::Unsupported("this file from before Word 97: ask for it as PDF".into());
        return word_95(&main, flags, out).ok_or_else(too_old);
    }
    let table = file.read(if flags & USES_TABLE_1 != 0 { "1Table" } else { "0Table" })?;
    let streams = Streams { main, table, data: file.read("Data").unwrap_or_default() };
    let text = text(&streams).ok_or_else(damaged)?;
    let [body, footnotes, margins, _, comments, endnotes, boxes, margin_boxes] = stories(&streams);

    out.begin("Word document", Unit::Whole, 1);
    let mut look = Look::default();
    // White type may stand on a floating picture or shape.
    if [Structure::Shapes, Structure::MarginShapes]
        .iter()
        .any(|own| streams.structure(*own).len() > 4)
    {
        look.ground = None;
    }
    let mut reader = Reader {
        flow: Flow::new(out, 1),
        text: &text,
        formatting: Formatting::new(&streams),
        lists: Lists::new(&streams).unwrap_or_default(),
        notes: notes(&streams, footnotes.start, endnotes.start, comments.start),
        form_answer: None,
    };
    // An object at the end of a field's instruction is the field's own data.
    let is_picture = |pair: &[Character]| matches!(pair, [before, own] if own.unit == OBJECT && before.unit != u16::from(b' '));
    if !file.names("ObjectPool").is_empty() || text.windows(2).any(is_picture) {
        out.note(HAS_PICTURES);
    }
    reader.notes.retain(|reference, note| body.contains(reference) && note.text.start >= body.end);
    reader.story(body, look);
    reader.aside(boxes, look.on_unknown_ground(), &Aside::Box);
    // The first six are the rules above footnotes and endnotes.
    for (range, _) in entries(streams.structure(Structure::MarginTexts), 0).skip(6) {
        let end = (margins.start + range.end).min(margins.end);
        reader.aside(margins.start + range.start..end, look, &Aside::Margin);
    }
    reader.aside(margin_boxes, look.on_unknown_ground(), &Aside::Margin);
    Ok(())
}

/// Word 6 and 95 keep their text in one stretch, unless it was saved fast.
fn word_95(main: &[u8], flags: u16, out: &Output<'_>) -> Option<()> {
    let bytes = main
        .get(main.long_at(0x18)?..main.long_at(0x1c)?)
        .filter(|_| flags & IS_FAST_SAVED == 0)?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    out.begin("Word 95 document", Unit::Whole, 1);
    out.note("its formatting is not read, so hidden and deleted text may be shown");
    let mut flow = Flow::new(out, 1);
    for letter in decode(bytes, detector.guess(None, Utf8Detection::Deny)).chars() {
        match u16::try_from(letter).unwrap_or(u16::MAX) {
            FIELD_BEGIN => flow.begin_field(),
            FIELD_RESULT => flow.begin_field_result(),
            FIELD_END => flow.end_field(),
            PARAGRAPH_END | 11 | 12 => flow.end_paragraph(0, &Role::default()),
            CELL_END | 9 => flow.write("\t"),
            ..32 => {}
            _ => flow.write(letter.encode_utf8(&mut [0; 4])),
        }
    }
    Some(())
}

struct Reader<'a> {
    flow: Flow<'a>,
    text: &'a [Character],
    formatting: Formatting<'a>,
    lists: Lists,
    /// By the position of their reference.
    notes: HashMap<usize, Note>,
    /// Shown when its field ends.
    form_answer: Option<String>,
}

impl Reader<'_> {
    fn story(&mut self, range: Range<usize>, look: Look) {
        let mut position = range.start;
        let text = self.text.get(range.start..range.end.min(self.text.len())).unwrap_or_default();
        for paragraph in text.split_inclusive(|own| matches!(own.unit, PARAGRAPH_END | CELL_END)) {
            let Some(mark) = paragraph.last() else { continue };
            let format = self.formatting.paragraph(mark.offset as usize, look);
            let last = self.paragraph(paragraph, position, format);
            position += paragraph.len();
            self.end_paragraph(mark.unit, &last);
        }
    }

    /// Writes a paragraph's runs and returns the format of its mark.
    fn paragraph(&mut self, mut rest: &[Character], mut position: usize, base: Format) -> Format {
        let mut format = base;
        while let Some(first) = rest.first() {
            let offsets;
            (offsets, format) = self.formatting.character(first.offset as usize, base);
            let is_plain =
                |own: &&Character| own.unit >= 32 && offsets.contains(&(own.offset as usize));
            let units: Vec<u16> = rest.iter().take_while(is_plain).map(|own| own.unit).collect();
            let text = format.symbol.map_or_else(
                || String::from_utf16_lossy(&units),
                |code| symbol(code.into()).repeat(units.len()),
            );
            match first.unit {
                FIELD_BEGIN => self.flow.begin_field(),
                FIELD_RESULT => self.flow.begin_field_result(),
                FIELD_END => {
                    self.flow.end_field();
                    self.flow
                        .run(&self.form_answer.take().unwrap_or_default(), format.look.hiding());
                }
                OBJECT => self.form_answer = self.formatting.form_answer(&format),
                _ if format.is_deleted => self.flow.delete(&text),
                9 => self.flow.run("\t", format.look.hiding()),
                11 | 12 | 14 => self.flow.run("\n", format.look.hiding()),
                30 => self.flow.run("-", format.look.hiding()),
                _ => self.flow.run(&text, format.look.hiding()),
            }
            if format.is_inserted {
                self.flow.changed();
            }
            let length = units.len().max(1);
            if !format.is_deleted {
                (position..position + length).for_each(|position| self.note(position));
            }
            position += length;
            rest = rest.get(length..).unwrap_or_default();
        }
        format
    }

    fn end_paragraph(&mut self, mark: u16, format: &Format) {
        let ends_cell = mark == CELL_END || format.ends_inner_cell;
        let depth = format.depth.max(ends_cell.into());
        if format.ends_row {
            return self.flow.end_row(depth);
        }
        if format.is_deleted && !ends_cell {
            return;
        }
        let label = self.lists.next_label(format).unwrap_or_default();
        self.flow
            .end_paragraph(depth, &Role { heading: format.heading, label, level: format.level });
        if ends_cell {
            self.flow.end_cell(depth, 1);
        }
    }

    fn note(&mut self, position: usize) {
        if let Some(Note { text, author }) = self.notes.remove(&position) {
            let aside = author.as_deref().map_or(Aside::Footnote, Aside::Comment);
            self.aside(text, Look::default(), &aside);
        }
    }

    fn aside(&mut self, range: Range<usize>, look: Look, aside: &Aside<'_>) {
        self.flow.begin_aside();
        self.story(range, look);
        self.flow.end_aside(aside);
    }
}

/// A UTF-16 unit, and its offset in the main stream, by which its formatting is found.
struct Character {
    unit: u16,
    offset: u32,
}

struct Note {
    text: Range<usize>,
    /// Set for a comment.
    author: Option<String>,
}

/// All text in reading order, put together from its pieces (MS-DOC 2.4.1).
fn text(streams: &Streams) -> Option<Vec<Character>> {
    let mut table = streams.structure(Structure::Pieces);
    while table.u8_at(0)? == 1 {
        table = table.get(3 + table.short_at(1)?..)?;
    }
    let mut text = Vec::new();
    for (range, piece) in entries(table.span(5, table.long_at(1)?)?, 8) {
        let place = piece.u32_at(2)?;
        let character = |(unit, offset)| Character { unit, offset };
        if place & IS_COMPRESSED != 0 {
            let start = (place & (IS_COMPRESSED - 1)) / 2;
            let piece = decode(streams.main.span(start as usize, range.len())?, WINDOWS_1252);
            text.extend(piece.encode_utf16().zip(start..).map(character));
        } else {
            let piece = streams.main.span(place as usize, range.len().checked_mul(2)?)?;
            let units = piece.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair));
            text.extend(units.zip((place..).step_by(2)).map(character));
        }
        // Pieces that overlap could otherwise multiply the text without end.
        if text.len() > streams.main.len() {
            return None;
        }
    }
    Some(text)
}

/// The text is the body and seven further stories, one after the other.
fn stories(streams: &Streams) -> [Range<usize>; 8] {
    let mut end = 0_usize;
    std::array::from_fn(|index| {
        let start = end;
        end = start.saturating_add(streams.main.long_at(0x4c + 4 * index).unwrap_or(0));
        start..end
    })
}

fn notes(
    streams: &Streams,
    footnotes: usize,
    endnotes: usize,
    comments: usize,
) -> HashMap<usize, Note> {
    let mut rest = streams.structure(Structure::CommentAuthors);
    let authors: Vec<String> = std::iter::from_fn(|| next_string(&mut rest, 0)).collect();

    let mut notes = HashMap::new();
    for (references, size, texts, start) in [
        (Structure::FootnoteReferences, 2, Structure::FootnoteTexts, footnotes),
        (Structure::EndnoteReferences, 2, Structure::EndnoteTexts, endnotes),
        (Structure::CommentReferences, 30, Structure::CommentTexts, comments),
    ] {
        let texts = entries(streams.structure(texts), 0);
        for ((reference, item), (text, _)) in
            entries(streams.structure(references), size).zip(texts)
        {
            let author =
                item.short_at(20).map(|index| authors.get(index).cloned().unwrap_or_default());
            notes.insert(
                reference.start,
                Note { text: start + text.start..start + text.end, author },
            );
        }
    }
    notes
}

const WORD_97: u16 = 106;
const IS_FAST_SAVED: u16 = 4;
const IS_ENCRYPTED: u16 = 0x100;
const USES_TABLE_1: u16 = 0x200;
const IS_COMPRESSED: u32 = 1 << 30;

const OBJECT: u16 = 1;
const CELL_END: u16 = 7;
const PARAGRAPH_END: u16 = 13;
const FIELD_BEGIN: u16 = 19;
const FIELD_RESULT: u16 = 20;
const FIELD_END: u16 = 21;
