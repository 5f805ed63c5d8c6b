//! Excel 5 to 2003 (MS-XLS).

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use encoding_rs::WINDOWS_1252;

use super::xls_formulas::decompile;
use super::xls_records::{Charset, Record};
use super::{Cell, Format, Sheet, Style, Value, Workbook};
use crate::Error;
use crate::format::Input;
use crate::office::binary::{Fields, code_page, utf16};
use crate::office::encryption;
use crate::office::look::{Colour, Look};

pub(in crate::office) fn load(stream: &[u8], input: &Input<'_>) -> Result<Workbook, Error> {
    let charset = match (stream.u16_at(0), stream.u16_at(4)) {
        (Some(BOF), Some(0x500)) => Charset::CodePage(WINDOWS_1252),
        (Some(BOF), _) => Charset::Unicode,
        _ => {
            return Err(Error::Unsupported(
                "files of Excel 4 and older: ask for it as xlsx".into(),
            ));
        }
    };
    let (fonts, formats, strings, sheets, references, own_book) = Default::default();
    let book = Workbook::new("Excel workbook");
    let mut globals =
        Globals { book, charset, fonts, formats, strings, sheets, references, own_book };
    for record in Record::all(stream).take_while(|record| record.kind != EOF) {
        if record.kind == FILE_PASS {
            return Err(encryption::unsupported());
        }
        globals.record(record);
    }

    // Excel stores every result. Other writers store the same placeholder for all.
    let mut formulas = Record::all(stream).filter(|record| record.kind == FORMULA);
    let is_placeholder =
        |result: &[u8]| matches!(result, [0, 0, 0, 0, 0, 0, 0, 0] | [3, .., 0xff, 0xff]);
    let is_stale = formulas.all(|record| record.body.span(6, 8).is_some_and(is_placeholder));

    for (start, mut sheet) in std::mem::take(&mut globals.sheets) {
        let (texts, notes, object, awaiting_string) = Default::default();
        let mut loader = Loader {
            globals: &globals,
            sheet: &mut sheet,
            is_stale,
            texts,
            notes,
            object,
            awaiting_string,
        };
        sheet.error = loader.load(stream.get(start..).unwrap_or_default()).err();
        globals.book.admit(sheet.rows.values().map(|row| row.cells.len()).sum(), input)?;
        globals.book.sheets.push(sheet);
    }
    Ok(globals.book)
}

/// What the sheets share.
struct Globals {
    book: Workbook,
    charset: Charset,
    fonts: Vec<Look>,
    formats: HashMap<u16, Format>,
    strings: Vec<Rc<str>>,
    /// Each with the offset of its records.
    sheets: Vec<(usize, Sheet)>,
    /// The sheets that formulas refer to by number.
    references: Vec<Option<String>>,
    /// For each workbook that formulas refer to, whether it is this one.
    own_book: Vec<bool>,
}

impl Globals {
    fn record(&mut self, mut record: Record<'_>) -> Option<()> {
        let (body, charset) = (record.body, self.charset);
        let is_unicode = matches!(charset, Charset::Unicode);
        match record.kind {
            CODE_PAGE if !is_unicode => {
                self.charset = Charset::CodePage(code_page(body.u16_at(0)?));
            }
            DATE_1904 => self.book.is_1904 = body.u16_at(0)? == 1,
            FONT => {
                let ink = (body.u16_at(4)? == WHITE_INDEX).then_some(Colour::WHITE);
                self.fonts.push(Look {
                    points: f32::from(body.u16_at(0)?) / 20.,
                    ink,
                    ..Look::default()
                });
                // There is no font number 4.
                self.fonts.extend((self.fonts.len() == 4).then(Look::default));
            }
            FORMAT => {
                let code = record.string_at(2, if is_unicode { 2 } else { 1 }, charset)?;
                self.formats.insert(body.u16_at(0)?, Format::parse(&code));
            }
            XF => {
                let id = body.u16_at(2)?;
                let format =
                    self.formats.entry(id).or_insert_with(|| Format::built_in(id.into())).clone();
                let mut look = self.fonts.get(body.short_at(0)?).copied().unwrap_or_default();
                let is_unfilled = is_unicode && body.u32_at(14).is_some_and(|own| own >> 26 == 0);
                look.ground = look.ground.filter(|_| is_unfilled);
                self.book.styles.push(Style { format, look });
            }
            BOUND_SHEET => {
                let (name, is_hidden) = (record.string_at(6, 1, charset)?, body.u8_at(4)? & 3 != 0);
                self.sheets.push((body.long_at(0)?, Sheet { name, is_hidden, ..Sheet::default() }));
            }
            SUP_BOOK => self.own_book.push(body.u16_at(2)? == 0x401),
            EXTERN_SHEET if is_unicode => {
                let name = |entry: &[u8]| {
                    let is_own = *self.own_book.get(entry.short_at(0)?)?
                        && entry.u16_at(2) == entry.u16_at(4);
                    Some(self.sheets.get(entry.short_at(2)?).filter(|_| is_own)?.1.name.clone())
                };
                self.references = body.get(2..)?.chunks_exact(6).map(name).collect();
            }
            SST => {
                record.skip(8)?;
                self.strings.extend(std::iter::from_fn(|| record.string(2, charset)).map(Rc::from));
            }
            _ => {}
        }
        Some(())
    }
}

struct Loader<'a> {
    globals: &'a Globals,
    sheet: &'a mut Sheet,
    is_stale: bool,
    /// The text of comments and boxes, by the id of their object.
    texts: BTreeMap<u16, String>,
    /// Row, column, object and author of each comment.
    notes: Vec<(u32, u16, u16, String)>,
    object: u16,
    /// The row, column and style of a formula whose result follows in a record of its own.
    awaiting_string: Option<[u8; 6]>,
}

impl Loader<'_> {
    fn load(&mut self, stream: &[u8]) -> Result<(), Error> {
        // Charts are nested streams with cells of their own.
        let mut depth = 0;
        for record in Record::all(stream) {
            match (record.kind, depth) {
                (BOF, _) => depth += 1,
                (EOF, 1) => {
                    self.finish();
                    return Ok(());
                }
                (_, 0) => break,
                (EOF, _) => depth -= 1,
                (_, 1) => drop(self.cells(&record).or_else(|| self.layout(record))),
                _ => {}
            }
        }
        Err(Error::damaged("one of its sheets breaks off"))
    }

    fn cells(&mut self, record: &Record<'_>) -> Option<()> {
        let (body, charset) = (record.body, self.globals.charset);
        let value = match record.kind {
            NUMBER => Value::Number(body.f64_at(6)?),
            RK => packed_number(body.u32_at(6)?),
            LABEL_SST => Value::Text(self.globals.strings.get(body.long_at(6)?)?.clone()),
            LABEL | RICH_STRING => Value::Text(record.string_at(6, 2, charset)?.into()),
            BOOL_ERR if body.u8_at(7)? == 0 => Value::Boolean(body.u8_at(6)? != 0),
            BOOL_ERR => error(body.u8_at(6)?),
            FORMULA => self.formula(body)?,
            STRING => {
                let place = self.awaiting_string.take()?;
                return self.set(&place, Value::Text(record.string_at(0, 2, charset)?.into()));
            }
            MUL_RK => {
                for (column, cell) in
                    (body.u16_at(2)?..u16::MAX).zip(body.get(4..)?.chunks_exact(6))
                {
                    let value = packed_number(cell.u32_at(2)?);
                    self.sheet.set(
                        body.u16_at(0)?.into(),
                        Cell { column, style: cell.u16_at(0)?, value },
                    );
                }
                return Some(());
            }
            _ => return None,
        };
        self.set(body, value)
    }

    fn formula(&mut self, body: &[u8]) -> Option<Value> {
        if self.is_stale {
            let tokens = body
                .span(22, body.short_at(20)?)
                .filter(|_| matches!(self.globals.charset, Charset::Unicode));
            let text = tokens.and_then(|tokens| decompile(tokens, &self.globals.references));
            return Some(Value::Formula(
                text.as_deref().unwrap_or("[a formula with no stored value]").into(),
            ));
        }
        match body.array_at::<8>(6)? {
            [0, .., 0xff, 0xff] => self.awaiting_string = body.array_at(0),
            [1, _, value, .., 0xff, 0xff] => return Some(Value::Boolean(value != 0)),
            [2, _, code, .., 0xff, 0xff] => return Some(error(code)),
            [.., 0xff, 0xff] => {}
            number => return Some(Value::Number(f64::from_le_bytes(number))),
        }
        None
    }

    fn set(&mut self, place: &[u8], value: Value) -> Option<()> {
        let cell = Cell { column: place.u16_at(2)?, style: place.u16_at(4)?, value };
        self.sheet.set(place.u16_at(0)?.into(), cell);
        Some(())
    }

    fn layout(&mut self, mut record: Record<'_>) -> Option<()> {
        let (body, charset) = (record.body, self.globals.charset);
        let (row, column) = (u32::from(body.u16_at(0)?), body.u16_at(2)?);
        match record.kind {
            ROW if body.u8_at(12)? & 0x20 != 0 => {
                self.sheet.rows.entry(row).or_default().is_hidden = true;
            }
            COL_INFO if body.u8_at(8)? & 1 != 0 => {
                self.sheet.hidden_columns.push(body.u16_at(0)?..=column);
            }
            COND_FMT | BK_HIM => self.sheet.is_decorated = true,
            HLINK => drop(self.sheet.links.insert((row, body.u16_at(4)?), web_address(body)?)),
            OBJ => self.object = body.u16_at(6)?,
            TXO => {
                record.skip(body.len())?;
                self.texts.insert(self.object, record.characters(body.short_at(10)?, false)?);
            }
            NOTE if matches!(charset, Charset::Unicode) => {
                self.notes.push((row, column, body.u16_at(6)?, record.string_at(8, 2, charset)?));
            }
            NOTE => self.sheet.comment(row, column, "", &record.string_at(4, 2, charset)?),
            _ => {}
        }
        Some(())
    }

    fn finish(&mut self) {
        for (row, column, object, author) in &self.notes {
            self.sheet.comment(
                *row,
                *column,
                author,
                &self.texts.remove(object).unwrap_or_default(),
            );
        }
        for text in self.texts.values().filter(|text| !text.trim().is_empty()) {
            self.sheet.drawn_text.extend(["\n", text.trim(), "\n"]);
        }
    }
}

/// An RkNumber: 30 bits of an integer or a float, perhaps in hundredths.
fn packed_number(bits: u32) -> Value {
    let number = match bits & 2 {
        0 => f64::from_bits(u64::from(bits & !3) << 32),
        _ => f64::from(bits.cast_signed() >> 2),
    };
    Value::Number(if bits & 1 == 1 { number / 100. } else { number })
}

fn error(code: u8) -> Value {
    let name = match code {
        0x00 => "#NULL!",
        0x07 => "#DIV/0!",
        0x0f => "#VALUE!",
        0x17 => "#REF!",
        0x1d => "#NAME?",
        0x24 => "#NUM!",
        _ => "#N/A",
    };
    Value::Error(name.into())
}

/// The address in a hyperlink, which follows the class id of a URL moniker (MS-OSHARED 2.3.7.6).
fn web_address(link: &[u8]) -> Option<String> {
    let class = b"\xe0\xc9\xea\x79\xf9\xba\xce\x11\x8c\x82\x00\xaa\x00\x4b\xa9\x0b";
    let moniker = link.get(memchr::memmem::find(link, class)? + class.len()..)?;
    utf16(moniker.span(4, moniker.long_at(0)?)?).split('\0').next().map(str::to_owned)
}

const WHITE_INDEX: u16 = 9;

const BK_HIM: u16 = 0xe9;
const BOF: u16 = 0x809;
const BOOL_ERR: u16 = 0x205;
const BOUND_SHEET: u16 = 0x85;
const CODE_PAGE: u16 = 0x42;
const COL_INFO: u16 = 0x7d;
const COND_FMT: u16 = 0x1b0;
const DATE_1904: u16 = 0x22;
const EOF: u16 = 0x0a;
const EXTERN_SHEET: u16 = 0x17;
const FILE_PASS: u16 = 0x2f;
const FONT: u16 = 0x31;
const FORMAT: u16 = 0x41e;
const FORMULA: u16 = 0x06;
const HLINK: u16 = 0x1b8;
const LABEL: u16 = 0x204;
const LABEL_SST: u16 = 0xfd;
const MUL_RK: u16 = 0xbd;
const NOTE: u16 = 0x1c;
const NUMBER: u16 = 0x203;
const OBJ: u16 = 0x5d;
const RICH_STRING: u16 = 0xd6;
const RK: u16 = 0x27e;
const ROW: u16 = 0x208;
const SST: u16 = 0xfc;
const STRING: u16 = 0x207;
const SUP_BOOK: u16 = 0x1ae;
const TXO: u16 = 0x1b6;
const XF: u16 = 0xe0;
