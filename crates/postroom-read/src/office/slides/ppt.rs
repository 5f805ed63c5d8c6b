//! PowerPoint 97-2003 (MS-PPT), whose shapes are OfficeArt records (MS-ODRAW).

use std::collections::{BTreeMap, BTreeSet, HashMap};

use encoding_rs::mem::decode_latin1;

use super::HIDDEN_SLIDE;
use super::ppt_records::{Directory, Record};
use crate::format::{Compound, Output};
use crate::office::binary::{Fields, utf16};
use crate::office::flow::{Aside, Flow, Role, link};
use crate::office::numbering::BULLET;
use crate::office::{HAS_PICTURES, encryption};
use crate::{Error, Unit, table};

pub(in crate::office) const STREAM: &str = "PowerPoint Document";

pub(in crate::office) fn read(file: &Compound<'_>, out: &Output<'_>) -> Result<(), Error> {
    let (user, stream) = (file.read("Current User")?, file.read(STREAM)?);
    if user.u32_at(12) == Some(ENCRYPTED_TOKEN) || file.has("EncryptedSummary") {
        return Err(encryption::unsupported());
    }
    let directory = user.long_at(16).and_then(|last_edit| Directory::new(&stream, last_edit));
    let directory = directory.ok_or_else(|| {
        Error::damaged("its directory is broken, or it is older than PowerPoint 97")
    })?;
    let link = |link: Record<'_>| {
        Some((link.child(HYPERLINK_ATOM)?.body.u32_at(0)?, utf16(link.numbered(STRING, 1)?.body)))
    };
    let links = directory.document.all(OBJECT_LIST).flat_map(|list| list.all(HYPERLINK));
    let deck = Deck { links: links.filter_map(link).collect(), directory };

    let (slides, notes) = (deck.pages(0), deck.pages(2));
    let notes: HashMap<u32, &Page<'_>> = notes.iter().map(|page| (page.id, page)).collect();
    out.begin("PowerPoint presentation", Unit::Slide, slides.len() as u32);
    if file.has("Pictures") {
        out.note(HAS_PICTURES);
    }
    for (number, slide) in (1..).zip(&slides) {
        let Some(record) = slide.record else { continue };
        let mut flow = Flow::new(out, number);
        if record
            .child(SHOW_INFO)
            .and_then(|info| info.body.u8_at(10))
            .is_some_and(|flags| flags & 4 != 0)
        {
            flow.block(HIDDEN_SLIDE);
        }
        deck.write(slide, &mut flow);
        if let Some(notes) =
            record.child(SLIDE_ATOM).and_then(|atom| notes.get(&atom.body.u32_at(16)?))
        {
            flow.begin_aside();
            deck.write(notes, &mut flow);
            flow.end_aside(&Aside::SpeakerNotes);
        }
        comments(record, &mut flow);
    }
    Ok(())
}

struct Deck<'a> {
    directory: Directory<'a>,
    links: HashMap<u32, String>,
}

/// A slide or its notes.
struct Page<'a> {
    id: u32,
    record: Option<Record<'a>>,
    /// The text of its placeholders, which is kept apart for the outline view.
    outline: Vec<Text>,
}

#[derive(Clone, Default)]
struct Text {
    kind: u32,
    text: String,
}

impl<'a> Deck<'a> {
    fn pages(&self, list: u16) -> Vec<Page<'a>> {
        let list = self.directory.document.numbered(SLIDE_LIST, list);
        let records: Vec<_> = list.into_iter().flat_map(Record::children).collect();
        let page = |records: &[Record<'a>]| {
            let entry = records.first().filter(|first| first.kind == SLIDE_PERSIST)?.body;
            let texts = records.chunk_by(|_, next| next.kind != TEXT_HEADER).skip(1);
            let outline = texts.map(|records| self.text(records.iter().copied())).collect();
            Some(Page {
                id: entry.u32_at(12)?,
                record: self.directory.object(entry.u32_at(0)?),
                outline,
            })
        };
        records.chunk_by(|_, next| next.kind != SLIDE_PERSIST).filter_map(page).collect()
    }

    fn write(&self, page: &Page<'_>, flow: &mut Flow<'_>) {
        let mut texts = Vec::new();
        let drawing = page
            .record
            .and_then(|record| record.child(DRAWING)?.child(DRAWING_CONTAINER)?.child(GROUP));
        if let Some(shapes) = drawing {
            self.group(shapes, page, &mut texts, 0);
        }
        texts.sort_by_key(|text| !TITLES.contains(&text.kind));
        // A lone star stands for a field, such as the slide's number.
        for Text { kind, text } in texts.iter().filter(|own| own.text.trim() != "*") {
            let is_title = TITLES.contains(kind);
            let label = if BODIES.contains(kind) { BULLET } else { "" };
            for paragraph in text.split('\r') {
                flow.write(&paragraph.replace('\u{b}', if is_title { " " } else { "\n" }));
                flow.end_paragraph(
                    0,
                    &Role { heading: is_title.into(), label: label.into(), level: 0 },
                );
            }
        }
    }

    fn group(&self, group: Record<'_>, page: &Page<'_>, texts: &mut Vec<Text>, depth: usize) {
        if is_table(group) {
            return texts.push(Text { kind: OTHER_TEXT, text: self.table(group, page) });
        }
        for child in group.children() {
            match child.kind {
                GROUP if depth < MAX_DEPTH => self.group(child, page, texts, depth + 1),
                SHAPE => texts.extend(self.shape(child, page)),
                _ => {}
            }
        }
    }

    /// A table is a group of boxes, whose rows and columns follow from where they lie.
    fn table(&self, group: Record<'_>, page: &Page<'_>) -> String {
        let cell = |shape: Record<'_>| {
            let anchor = shape.child(CHILD_ANCHOR)?.body;
            let (left, top) = (anchor.u32_at(0)?.cast_signed(), anchor.u32_at(4)?.cast_signed());
            Some(((top, left), self.shape(shape, page)?.text))
        };
        let cells: BTreeMap<_, _> = group.all(SHAPE).filter_map(cell).collect();
        let (tops, lefts): (BTreeSet<_>, BTreeSet<_>) = cells.keys().copied().unzip();
        let row = |top| {
            lefts.iter().map(|left| cells.get(&(top, *left)).map_or("", String::as_str)).collect()
        };
        table::render(&tops.into_iter().map(row).collect::<Vec<Vec<_>>>())
    }

    fn shape(&self, shape: Record<'_>, page: &Page<'_>) -> Option<Text> {
        let textbox = shape.child(TEXTBOX)?;
        match textbox.child(OUTLINE_REFERENCE) {
            Some(reference) => page.outline.get(reference.body.long_at(0)?).cloned(),
            None => Some(self.text(textbox.children())),
        }
    }

    fn text<'b>(&self, records: impl Iterator<Item = Record<'b>>) -> Text {
        let (mut kind, mut units, mut target) = (OTHER_TEXT, Vec::new(), None);
        let (mut text, mut written) = (String::new(), 0);
        let piece = |units: &[u16], range| units.get(range).map(String::from_utf16_lossy);
        for record in records {
            match record.kind {
                TEXT_HEADER => kind = record.body.u32_at(0).unwrap_or(kind),
                TEXT_CHARS => units = utf16(record.body).encode_utf16().collect(),
                TEXT_BYTES => units = decode_latin1(record.body).encode_utf16().collect(),
                INTERACTION => {
                    target = record
                        .children()
                        .next()
                        .and_then(|atom| self.links.get(&atom.body.u32_at(4)?));
                }
                INTERACTION_RANGE => {
                    let [start, end] =
                        [0, 4].map(|at| record.body.long_at(at).unwrap_or(0).min(units.len()));
                    if let (Some(before), Some(label), Some(target)) =
                        (piece(&units, written..start), piece(&units, start..end), target)
                    {
                        text.extend([
                            before,
                            label.replacen(label.trim(), &link(label.trim(), target), 1),
                        ]);
                        written = end;
                    }
                }
                _ => {}
            }
        }
        text.extend(piece(&units, written..units.len()));
        Text { kind, text }
    }
}

fn is_table(group: Record<'_>) -> bool {
    let options = group.child(SHAPE).and_then(|own| own.child(TERTIARY_OPTIONS));
    options.is_some_and(|options| {
        let mut properties = options.body.chunks_exact(6).take(options.instance.into());
        properties.any(|own| {
            own.u16_at(0) == Some(TABLE_PROPERTY)
                && own.u8_at(2).is_some_and(|flags| flags & 1 == 1)
        })
    })
}

fn comments(slide: Record<'_>, flow: &mut Flow<'_>) {
    let tags = slide.all(TAGS).flat_map(Record::children).flat_map(|tag| tag.all(TAG_DATA));
    for comment in tags.flat_map(|data| data.all(COMMENT)) {
        let string = |instance| {
            comment.numbered(STRING, instance).map(|own| utf16(own.body)).unwrap_or_default()
        };
        flow.begin_aside();
        flow.write(&string(1).replace('\r', "\n"));
        flow.end_aside(&Aside::Comment(&string(0)));
    }
}

const ENCRYPTED_TOKEN: u32 = 0xf3d1_c4df;
const MAX_DEPTH: usize = 64;
const TABLE_PROPERTY: u16 = 0x39f;

// Kinds of text.
const TITLES: [u32; 2] = [0, 6];
const BODIES: [u32; 3] = [1, 7, 8];
const OTHER_TEXT: u32 = 4;

// Kinds of record.
const CHILD_ANCHOR: u16 = 0xf00f;
const COMMENT: u16 = 12000;
const DRAWING: u16 = 1036;
const DRAWING_CONTAINER: u16 = 0xf002;
const GROUP: u16 = 0xf003;
const HYPERLINK: u16 = 4055;
const HYPERLINK_ATOM: u16 = 4051;
const INTERACTION: u16 = 4082;
const INTERACTION_RANGE: u16 = 4063;
const OBJECT_LIST: u16 = 1033;
const OUTLINE_REFERENCE: u16 = 3998;
const SHAPE: u16 = 0xf004;
const SHOW_INFO: u16 = 1017;
const SLIDE_ATOM: u16 = 1007;
const SLIDE_LIST: u16 = 4080;
const SLIDE_PERSIST: u16 = 1011;
const STRING: u16 = 4026;
const TAGS: u16 = 5000;
const TAG_DATA: u16 = 5003;
const TERTIARY_OPTIONS: u16 = 0xf122;
const TEXTBOX: u16 = 0xf00d;
const TEXT_BYTES: u16 = 4008;
const TEXT_CHARS: u16 = 4000;
const TEXT_HEADER: u16 = 3999;
