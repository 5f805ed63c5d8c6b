//! Rich Text Format 1.9.

use std::collections::HashMap;
use std::mem::take;

use encoding_rs::{Encoding, WINDOWS_1252};

use super::rtf_tokens::{Token, Tokens, character, charset_code_page};
use crate::Error;
use crate::format::Output;
use crate::office::HAS_PICTURES;
use crate::office::binary::{code_page, decode};
use crate::office::flow::{Aside, Flow, Role};
use crate::office::look::{Colour, Look};
use crate::office::numbering::BULLET;

/// Appends the text of an RTF document to part 1.
pub(crate) fn body(bytes: &[u8], out: &Output<'_>) -> Result<(), Error> {
    let mut reader = Reader { flow: Flow::new(out, 1), state: State::default() };
    for token in Tokens(bytes) {
        reader.token(&token)?;
        if token == Token::Close && reader.state.outer.is_empty() {
            break;
        }
    }
    reader.flush();
    out.unshown(take(&mut reader.state.metadata));
    if reader.state.has_pictures {
        out.note(HAS_PICTURES);
    }
    if !reader.state.outer.is_empty() {
        out.note("the RTF text breaks off before its end");
    }
    Ok(())
}

struct Reader<'a> {
    flow: Flow<'a>,
    state: State,
}

#[derive(Default)]
struct State {
    group: Group,
    outer: Vec<Group>,
    /// Text is held until its run ends, since one character may take several bytes or units.
    bytes: Vec<u8>,
    units: Vec<u16>,
    /// How many stand-ins for the last `\u` character are still to be passed over.
    stand_ins: i32,
    /// The next control word names a destination that may be ignored.
    is_optional: bool,
    encoding: Option<&'static Encoding>,
    default_font: i32,
    fonts: HashMap<i32, &'static Encoding>,
    colours: Vec<Option<Colour>>,
    next_colour: Option<Colour>,
    style_names: HashMap<i32, String>,
    label: String,
    author: String,
    metadata: String,
    /// A shape lies behind the text, or the current row has shaded cells.
    has_backdrop: bool,
    has_shaded_cells: bool,
    has_pictures: bool,
}

/// The properties that last until their group closes.
#[derive(Clone, Copy, Default)]
struct Group {
    destination: Destination,
    ending: Option<Ending>,
    look: Look,
    paragraph: Paragraph,
    font: Option<i32>,
    stand_ins: Option<i32>,
    is_deleted: bool,
    is_boxed: bool,
}

#[derive(Clone, Copy, Default)]
struct Paragraph {
    style: i32,
    outline: Option<usize>,
    level: usize,
    depth: usize,
    ground: Option<Colour>,
}

/// Where a group's text goes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Destination {
    #[default]
    Text,
    Ignored,
    Fonts,
    Colours,
    Styles,
    Label,
    Author,
    Metadata,
}

/// What ends with a group.
#[derive(Clone, Copy)]
enum Ending {
    Field,
    Footnote,
    Comment,
    Margin,
    Box,
}

impl Reader<'_> {
    fn token(&mut self, token: &Token<'_>) -> Result<(), Error> {
        let state = &mut self.state;
        match *token {
            Token::Open | Token::Close => self.bracket(token)?,
            _ if state.group.destination == Destination::Ignored => {}
            _ if state.stand_ins > 0 && !matches!(token, Token::Control("u", _)) => {
                state.stand_ins -= 1;
            }
            Token::Byte(b';') if state.group.destination == Destination::Colours => {
                state.colours.push(state.next_colour.take());
            }
            Token::Byte(byte) => {
                if !state.units.is_empty() {
                    self.flush();
                }
                self.state.bytes.push(byte);
            }
            Token::Control("u", unit) => {
                state.stand_ins = state.group.stand_ins.unwrap_or(1);
                state.units.extend(unit.map(|unit| unit as u16));
            }
            Token::Control("uc", count) => state.group.stand_ins = count,
            Token::Control("*", _) => state.is_optional = true,
            Token::Control(word, number) => {
                self.flush();
                let is_optional = take(&mut self.state.is_optional);
                if !self.destination(word) {
                    match is_optional {
                        true => self.state.group.destination = Destination::Ignored,
                        false => self.control(word, number),
                    }
                }
            }
        }
        Ok(())
    }

    fn bracket(&mut self, token: &Token<'_>) -> Result<(), Error> {
        self.flush();
        let state = &mut self.state;
        state.stand_ins = 0;
        if *token == Token::Open {
            state.outer.push(state.group);
            state.group.ending = None;
            let too_deep =
                || Error::TooLarge(format!("its groups nest more than {MAX_DEPTH} deep"));
            return (state.outer.len() <= MAX_DEPTH).then_some(()).ok_or_else(too_deep);
        }
        match state.group.ending {
            Some(Ending::Field) => self.flow.end_field(),
            Some(Ending::Footnote) => self.flow.end_aside(&Aside::Footnote),
            Some(Ending::Comment) => self.flow.end_aside(&Aside::Comment(&take(&mut state.author))),
            Some(Ending::Margin) => self.flow.end_aside(&Aside::Margin),
            Some(Ending::Box) => self.flow.end_aside(&Aside::Box),
            None => {}
        }
        state.group = state.outer.pop().unwrap_or_default();
        Ok(())
    }

    /// Enters a destination, if the word names one that is known.
    fn destination(&mut self, word: &str) -> bool {
        let group = &mut self.state.group;
        match word {
            "fonttbl" => group.destination = Destination::Fonts,
            "colortbl" => group.destination = Destination::Colours,
            "stylesheet" => group.destination = Destination::Styles,
            "listtext" | "pntext" => group.destination = Destination::Label,
            "atnauthor" => group.destination = Destination::Author,
            "info" | "userprops" | "company" => group.destination = Destination::Metadata,
            "pict" | "objdata" => {
                (group.destination, self.state.has_pictures) = (Destination::Ignored, true)
            }
            "sp" | "shprslt" | "nonshppict" | "nonesttables" | "listtable"
            | "listoverridetable" | "revtbl" | "xe" | "tc" | "pn" | "ftnsep" | "ftnsepc" => {
                group.destination = Destination::Ignored;
            }
            "fldinst" | "shpinst" | "nesttableprops" | "do" => {}
            "fldrslt" => self.flow.begin_field_result(),
            _ if group.ending.is_some() => return false,
            "field" => {
                group.ending = Some(Ending::Field);
                self.flow.begin_field();
            }
            "footnote" => self.begin_aside(Ending::Footnote),
            "annotation" => self.begin_aside(Ending::Comment),
            "shptxt" | "dptxbxtext" => self.begin_aside(Ending::Box),
            "header" | "headerl" | "headerr" | "headerf" | "footer" | "footerl" | "footerr"
            | "footerf" => self.begin_aside(Ending::Margin),
            _ => return false,
        }
        true
    }

    fn begin_aside(&mut self, ending: Ending) {
        let group = &mut self.state.group;
        (group.ending, group.paragraph) = (Some(ending), Paragraph::default());
        group.is_boxed |= matches!(ending, Ending::Box);
        self.flow.begin_aside();
    }

    fn control(&mut self, word: &str, number: Option<i32>) {
        let Group { destination, paragraph, .. } = self.state.group;
        match word {
            "par" | "sect" | "cell" | "nestcell" | "row" | "nestrow"
                if destination != Destination::Text => {}
            "par" if self.state.group.is_deleted => self.flow.delete("\n"),
            "par" | "sect" => self.end_paragraph(paragraph.depth),
            "cell" | "nestcell" => {
                let depth = if word == "cell" { 1 } else { paragraph.depth.max(2) };
                self.end_paragraph(depth);
                self.flow.end_cell(depth, 1);
            }
            "row" => self.flow.end_row(1),
            "nestrow" => self.flow.end_row(paragraph.depth.max(2)),
            "revised" if number != Some(0) => self.flow.changed(),
            _ => match character(word) {
                Some(text) => self.text(text),
                None => self.state.set(word, number),
            },
        }
    }

    fn end_paragraph(&mut self, depth: usize) {
        let Paragraph { style, outline, level, .. } = self.state.group.paragraph;
        let name =
            self.state.style_names.get(&style).and_then(|name| name.split([';', ',']).next());
        let heading = outline.map(Role::heading_of_outline);
        let heading = heading.or(name.and_then(|name| Role::heading_of_style(name.trim())));
        let mut label = take(&mut self.state.label);
        // A lone sign is a bullet, often from a symbol font.
        if matches!(label.trim().chars().collect::<Vec<_>>()[..], [sign] if !sign.is_ascii_digit())
        {
            label = BULLET.into();
        }
        self.flow.end_paragraph(depth, &Role { heading: heading.unwrap_or(0), label, level });
    }

    fn flush(&mut self) {
        let state = &mut self.state;
        if state.bytes.is_empty() && state.units.is_empty() {
            return;
        }
        let font = state.fonts.get(&state.group.font.unwrap_or(state.default_font)).copied();
        let encoding = font.or(state.encoding).unwrap_or(WINDOWS_1252);
        let mut text = decode(&take(&mut state.bytes), encoding);
        text += &String::from_utf16_lossy(&take(&mut state.units));
        self.text(&text);
    }

    fn text(&mut self, text: &str) {
        let state = &mut self.state;
        match state.group.destination {
            Destination::Text if state.group.is_deleted => self.flow.delete(text),
            Destination::Text => self.flow.run(text, state.look().hiding()),
            Destination::Label => state.label += text,
            Destination::Author => state.author += text,
            Destination::Metadata => state.metadata += text,
            Destination::Styles => {
                *state.style_names.entry(state.group.paragraph.style).or_default() += text;
            }
            Destination::Ignored | Destination::Fonts | Destination::Colours => {}
        }
    }
}

impl State {
    fn set(&mut self, word: &str, number: Option<i32>) {
        let (group, value, is_on) = (&mut self.group, number.unwrap_or(0), number != Some(0));
        let index = usize::try_from(value).unwrap_or(0);
        let colour = self.colours.get(index).copied().flatten();
        match word {
            "ansicpg" => self.encoding = Some(code_page(value as u16)),
            "mac" => self.encoding = Some(encoding_rs::MACINTOSH),
            "deff" => self.default_font = value,
            "f" => group.font = number,
            "fcharset" | "cpg" => {
                let page =
                    if word == "cpg" { Some(value as u16) } else { charset_code_page(value) };
                self.fonts.extend(group.font.zip(page.map(code_page)));
            }
            "red" | "green" | "blue" => {
                let Colour([red, green, blue]) = self.next_colour.get_or_insert_default();
                let channel = match word {
                    "red" => red,
                    "green" => green,
                    _ => blue,
                };
                *channel = value as u8;
            }
            "plain" => (group.look, group.font, group.is_deleted) = (Look::default(), None, false),
            "v" => group.look.invisible = is_on,
            "fs" if value > 0 => group.look.points = value as f32 / 2.,
            "cf" => group.look.ink = colour,
            "cb" | "chcbpat" | "highlight" => group.look.ground = colour.or(Some(Colour::WHITE)),
            "deleted" => group.is_deleted = is_on,
            "pard" => group.paragraph = Paragraph::default(),
            "s" => group.paragraph.style = value,
            "outlinelevel" => group.paragraph.outline = Some(index),
            "ilvl" => group.paragraph.level = index,
            "intbl" => group.paragraph.depth = group.paragraph.depth.max(1),
            "itap" => group.paragraph.depth = index,
            "cbpat" => group.paragraph.ground = colour,
            "trowd" => self.has_shaded_cells = false,
            "clcbpat" | "clcbpatraw" | "clshdng" => self.has_shaded_cells |= is_on,
            "shpfblwtxt" | "viewbksp" | "shading" => self.has_backdrop |= is_on,
            _ if group.destination == Destination::Metadata => self.metadata.push(' '),
            _ => {}
        }
    }

    fn look(&self) -> Look {
        let Group { mut look, paragraph, is_boxed, .. } = self.group;
        if look.ground == Some(Colour::WHITE) {
            let is_unknown =
                self.has_backdrop || is_boxed || (paragraph.depth > 0 && self.has_shaded_cells);
            look.ground = paragraph.ground.or(look.ground.filter(|_| !is_unknown));
        }
        look
    }
}

const MAX_DEPTH: usize = 1000;
