//! The formatting tables of a Word 97-2003 file (MS-DOC 2.4.6).

use std::collections::HashMap;
use std::ops::Range;

use super::check_box;
use crate::office::binary::{Fields, utf16};
use crate::office::flow::Role;
use crate::office::look::{Colour, Look};
use crate::office::numbering::{Digits, LEVELS, Level, List};

/// The streams of a document.
pub(super) struct Streams {
    pub(super) main: Vec<u8>,
    pub(super) table: Vec<u8>,
    pub(super) data: Vec<u8>,
}

impl Streams {
    pub(super) fn structure(&self, which: Structure) -> &[u8] {
        let length = self.main.long_at(which.field() + 4);
        length.and_then(|length| self.from(which)?.get(..length)).unwrap_or_default()
    }

    fn from(&self, which: Structure) -> Option<&[u8]> {
        self.table.get(self.main.long_at(which.field())?..)
    }
}

/// The structures of the table stream, by their place in FibRgFcLcb97.
#[derive(Clone, Copy)]
pub(super) enum Structure {
    Styles = 1,
    FootnoteReferences = 2,
    FootnoteTexts = 3,
    CommentReferences = 4,
    CommentTexts = 5,
    MarginTexts = 11,
    CharacterPages = 12,
    ParagraphPages = 13,
    Pieces = 33,
    CommentAuthors = 36,
    Shapes = 40,
    MarginShapes = 41,
    EndnoteReferences = 46,
    EndnoteTexts = 47,
    Lists = 73,
    ListInstances = 74,
}

impl Structure {
    fn field(self) -> usize {
        0x9a + 8 * self as usize
    }
}

/// The entries of a PLC: n + 1 positions, then n items of `size` bytes.
pub(super) fn entries(plc: &[u8], size: usize) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    let count = plc.len().saturating_sub(4) / (4 + size);
    (0..count).filter_map(move |index| {
        let range = plc.long_at(4 * index)?..plc.long_at(4 * index + 4)?;
        Some((range, plc.span(4 * (count + 1) + size * index, size)?))
    })
}

/// The properties of a paragraph and of a character in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Format {
    pub(super) look: Look,
    pub(super) is_deleted: bool,
    pub(super) is_inserted: bool,
    pub(super) symbol: Option<u16>,
    /// Where the data stream describes this picture or form field.
    pub(super) data: Option<usize>,
    pub(super) heading: usize,
    pub(super) list: usize,
    pub(super) level: usize,
    /// How many tables the paragraph stands in.
    pub(super) depth: usize,
    pub(super) ends_inner_cell: bool,
    pub(super) ends_row: bool,
}

/// Finds the format of the text at an offset in the main stream.
pub(super) struct Formatting<'a> {
    data: &'a [u8],
    styles: Vec<Option<Style<'a>>>,
    characters: Vec<(Range<usize>, &'a [u8])>,
    paragraphs: Vec<(Range<usize>, &'a [u8])>,
}

impl<'a> Formatting<'a> {
    pub(super) fn new(streams: &'a Streams) -> Self {
        let pages = |which| {
            let page = |(_, number): (_, &[u8])| {
                streams.main.span((number.long_at(0)? & 0x3f_ffff) * 512, 512)
            };
            entries(streams.structure(which), 4).filter_map(page)
        };
        let characters = pages(Structure::CharacterPages)
            .flat_map(|page| runs(page, 1, |changes| changes.span(1, changes.u8_at(0)?.into())));
        let paragraphs = pages(Structure::ParagraphPages).flat_map(|page| {
            runs(page, 13, |changes| match usize::from(changes.u8_at(0)?) {
                0 => changes.span(2, 2 * usize::from(changes.u8_at(1)?)),
                words => changes.span(1, 2 * words - 1),
            })
        });
        Self {
            data: &streams.data,
            styles: styles(streams.structure(Structure::Styles)).unwrap_or_default(),
            characters: characters.collect(),
            paragraphs: paragraphs.collect(),
        }
    }

    /// The format of the paragraph whose mark is at this offset.
    pub(super) fn paragraph(&self, offset: usize, look: Look) -> Format {
        let mut format = Format { look, ..Format::default() };
        let changes = run_at(&self.paragraphs, offset).map_or(&[][..], |(_, changes)| changes);
        self.apply_style(changes.short_at(0).unwrap_or(0), &mut format, 0);
        self.apply(changes.get(2..).unwrap_or_default(), &mut format, 0);
        // A cell's shading is stored at the end of its row, so no cell is taken to be white.
        if format.depth > 0 {
            format.look.ground = None;
        }
        format
    }

    /// The format of the character at this offset, and the offsets that share it.
    pub(super) fn character(&self, offset: usize, mut format: Format) -> (Range<usize>, Format) {
        let Some((range, changes)) = run_at(&self.characters, offset) else {
            return (offset..offset + 1, format);
        };
        self.apply(changes, &mut format, 0);
        (range.clone(), format)
    }

    /// The state of a form's check box or drop-down list, which has no text of its own (FFData).
    pub(super) fn form_answer(&self, format: &Format) -> Option<String> {
        let field = self.data.get(format.data?..)?.get(68..)?.strip_prefix(&[0xff; 4])?;
        let (flags, mut rest) = (field.short_at(0)?, field.get(6..)?);
        next_string(&mut rest, 2)?;
        let answer = match flags >> 2 & 0x1f {
            UNANSWERED => rest.short_at(0)?,
            answer => answer,
        };
        match flags & 3 {
            1 => Some(check_box(answer == 1).into()),
            2 => {
                rest = rest.get(2..)?;
                (0..5).try_for_each(|_| next_string(&mut rest, 2).map(drop))?;
                rest = rest.get(6..)?;
                std::iter::from_fn(|| next_string(&mut rest, 0)).nth(answer)
            }
            _ => None,
        }
    }

    fn apply_style(&self, index: usize, format: &mut Format, depth: usize) {
        let Some(Some(style)) = self.styles.get(index).filter(|_| depth < MAX_DEPTH) else {
            return;
        };
        self.apply_style(style.base, format, depth + 1);
        format.heading = style.heading.unwrap_or(format.heading);
        // Styles may not name further styles, which also keeps this from branching.
        style.changes.iter().for_each(|changes| self.apply(changes, format, MAX_DEPTH));
    }

    /// Applies a list of property changes (MS-DOC 2.6).
    fn apply(&self, mut changes: &[u8], format: &mut Format, depth: usize) {
        while let Some((code, operand)) = next_change(&mut changes) {
            let byte = operand.u8_at(0).unwrap_or(0);
            let word = operand.u16_at(0).unwrap_or(0);
            match code {
                0x0800 => format.is_deleted = byte & 1 == 1,
                0x0801 => format.is_inserted = byte & 1 == 1,
                // From 0x80 on, a switch is relative to the style.
                0x083c => {
                    format.look.invisible =
                        (byte >= 0x80 && format.look.invisible) ^ (byte & 1 == 1);
                }
                0x4a43 => format.look.points = f32::from(word) / 2.,
                0x2a42 => format.look.ink = (byte == WHITE_INDEX).then_some(Colour::WHITE),
                0x6870 => format.look.ink = colour(operand),
                0x2a0c if byte != 0 && byte != WHITE_INDEX => format.look.ground = None,
                0x4866 | 0x442d if !matches!(word >> 5, 0 | 8 | 0x7ff) => format.look.ground = None,
                0xca71 | 0xc64d
                    if operand
                        .u16_at(9)
                        .is_some_and(|pattern| pattern != 0 && pattern != 0xffff) =>
                {
                    format.look.ground = None;
                }
                0xca71 | 0xc64d => {
                    format.look.ground = operand.get(5..).and_then(colour).or(format.look.ground);
                }
                0x6a03 => format.data = operand.long_at(0),
                0x6a09 => format.symbol = operand.u16_at(2),
                0x4a30 => self.apply_style(word.into(), format, depth),
                0x2640 => format.heading = Role::heading_of_outline(byte.into()),
                0x260a => format.level = byte.into(),
                0x460b => format.list = word.into(),
                0x2416 => format.depth = format.depth.max(byte.into()),
                0x6649 => format.depth = word.into(),
                0x244b => format.ends_inner_cell = byte == 1,
                0x2417 | 0x244c => format.ends_row = byte == 1,
                // Changes too long for their page are kept in the data stream.
                0x6646 | 0x646b if depth < MAX_DEPTH => {
                    let stored = |at| self.data.get(at..)?.span(2, self.data.short_at(at)?);
                    let stored = operand.long_at(0).and_then(stored).unwrap_or_default();
                    self.apply(stored, format, MAX_DEPTH);
                }
                _ => {}
            }
        }
    }
}

/// The lists of a document.
#[derive(Default)]
pub(super) struct Lists {
    definitions: HashMap<u32, List>,
    /// The definition that each instance uses.
    instances: Vec<u32>,
}

impl Lists {
    pub(super) fn new(streams: &Streams) -> Option<Self> {
        // The levels follow the definitions, beyond the length that the header states.
        let all = streams.from(Structure::Lists)?;
        let count = streams.structure(Structure::Lists).short_at(0)?;
        let (definitions, mut levels) = all.get(2..)?.split_at_checked(28 * count)?;
        let mut lists = Self::default();
        for definition in definitions.chunks_exact(28) {
            let count = if definition.u8_at(26)? & 1 == 1 { 1 } else { LEVELS };
            let list = lists.definitions.entry(definition.u32_at(0)?).or_default();
            for level in list.levels.iter_mut().take(count) {
                *level = next_level(&mut levels)?;
            }
        }
        let instances = streams.structure(Structure::ListInstances);
        let instances = instances.get(4..)?.chunks_exact(16).take(instances.long_at(0)?);
        lists.instances = instances.filter_map(|instance| instance.u32_at(0)).collect();
        Some(lists)
    }

    pub(super) fn next_label(&mut self, format: &Format) -> Option<String> {
        let definition = self.instances.get(format.list.checked_sub(1)?)?;
        Some(self.definitions.get_mut(definition)?.next_label(format.level))
    }
}

struct Style<'a> {
    base: usize,
    heading: Option<usize>,
    changes: Vec<&'a [u8]>,
}

impl<'a> Style<'a> {
    fn parse(style: &'a [u8], header_length: usize) -> Option<Self> {
        let heading = match style.short_at(0)? & 0xfff {
            level @ 1..=9 => Some(level),
            TITLE_STYLE => Some(1),
            _ => None,
        };
        let after_name = style.get(header_length + 4 + 2 * style.short_at(header_length)?..)?;
        let first = after_name.span(2, after_name.short_at(0)?)?;
        let changes = match style.u16_at(2)? & 0xf {
            PARAGRAPH_STYLE => {
                let second = after_name.get(2 + first.len().next_multiple_of(2)..)?;
                vec![first.get(2..)?, second.span(2, second.short_at(0)?)?]
            }
            _ => vec![first],
        };
        Some(Self { base: style.short_at(2)? >> 4, heading, changes })
    }
}

fn styles(sheet: &[u8]) -> Option<Vec<Option<Style<'_>>>> {
    let (count, header_length) = (sheet.short_at(2)?, sheet.short_at(4)?);
    let mut rest = sheet.get(2 + sheet.short_at(0)?..)?;
    let next = || {
        let style;
        (style, rest) = rest.get(2..)?.split_at_checked(rest.short_at(0)?)?;
        Some(Style::parse(style, header_length))
    };
    Some(std::iter::from_fn(next).take(count).collect())
}

/// The runs of a formatted disk page, each with its property changes.
fn runs<'a>(
    page: &'a [u8],
    size: usize,
    changes: fn(&'a [u8]) -> Option<&'a [u8]>,
) -> impl Iterator<Item = (Range<usize>, &'a [u8])> {
    let count = usize::from(page.u8_at(511).unwrap_or(0));
    entries(page.get(..4 + count * (4 + size)).unwrap_or_default(), size).map(
        move |(range, item)| {
            let start =
                item.u8_at(0).filter(|words| *words > 0).map(|words| 2 * usize::from(words));
            (range, start.and_then(|start| changes(page.get(start..)?)).unwrap_or_default())
        },
    )
}

fn run_at<T>(runs: &[(Range<usize>, T)], offset: usize) -> Option<&(Range<usize>, T)> {
    let run = runs.get(runs.partition_point(|(range, _)| range.end <= offset))?;
    run.0.contains(&offset).then_some(run)
}

fn next_change<'a>(changes: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let code = changes.u16_at(0)?;
    let length = match code >> 13 {
        0 | 1 => 1,
        2 | 4 | 5 => 2,
        3 => 4,
        7 => 3,
        _ if code == 0xd608 => changes.short_at(2)? + 1,
        _ => usize::from(changes.u8_at(2)?) + 1,
    };
    let operand;
    (operand, *changes) = changes.get(2..)?.split_at_checked(length)?;
    Some((code, operand))
}

fn next_level(levels: &mut &[u8]) -> Option<Level> {
    let digits = match levels.u8_at(4)? {
        1 => Digits::UpperRoman,
        2 => Digits::LowerRoman,
        3 => Digits::UpperLetter,
        4 => Digits::LowerLetter,
        22 => Digits::TwoDecimals,
        23 => Digits::Bullet,
        255 => Digits::None,
        _ => Digits::Decimal,
    };
    let start = levels.u32_at(0)?;
    *levels = levels.get(28 + usize::from(levels.u8_at(24)?) + usize::from(levels.u8_at(25)?)..)?;
    let placeholder = |letter: char| match u32::from(letter) {
        level @ 0..=8 => format!("%{}", level + 1),
        _ => letter.to_string(),
    };
    Some(Level {
        digits,
        start,
        pattern: next_string(levels, 0)?.chars().map(placeholder).collect(),
    })
}

/// Takes a counted string from the front, and the `padding` bytes after it.
pub(super) fn next_string(bytes: &mut &[u8], padding: usize) -> Option<String> {
    let (text, rest) = bytes.get(2..)?.split_at_checked(2 * bytes.short_at(0)?)?;
    *bytes = rest.get(padding..)?;
    Some(utf16(text))
}

/// A COLORREF, whose last byte marks the automatic colour.
fn colour(bytes: &[u8]) -> Option<Colour> {
    let [rgb @ .., automatic] = bytes.array_at::<4>(0)?;
    (automatic == 0).then_some(Colour(rgb))
}

const MAX_DEPTH: usize = 12;
const PARAGRAPH_STYLE: u16 = 1;
const TITLE_STYLE: usize = 62;
const UNANSWERED: usize = 25;
const WHITE_INDEX: u8 = 8;
