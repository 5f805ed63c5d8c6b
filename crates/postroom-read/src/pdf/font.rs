//! What the codes in a string mean, and how far each moves the pen.
//!
//! hayro unpacks and parses a font's program before it answers anything, which takes longer than
//! the rest of a short document. Most fonts state their text and widths in the dictionary, so
//! hayro is asked only about the codes that the dictionary leaves open.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use encoding_rs::{Encoding, MACINTOSH, WINDOWS_1252};
use hayro::hayro_interpret::InterpreterSettings;
use hayro::hayro_interpret::hayro_cmap::{self, BfString, CMap};
use hayro::hayro_syntax::object::{Array, Dict, Name, Object, Stream};
use hayro_font::{CharCode, FontCache, FontGlyph, StandardFont};
use rustc_hash::FxHashMap;

use super::catalog::{child, children, has_name};
use super::layout::script;

/// The fonts that one thread has met.
#[derive(Default)]
pub(super) struct Fonts<'a> {
    known: RefCell<FxHashMap<*const u8, Rc<Font<'a>>>>,
    programs: FontCache<'a>,
}

impl<'a> Fonts<'a> {
    pub(super) fn get(&self, dict: Dict<'a>) -> Rc<Font<'a>> {
        let mut known = self.known.borrow_mut();
        let font = known.entry(dict.data().as_ptr());
        Rc::clone(font.or_insert_with(|| Rc::new(Font::new(dict, self.programs.clone()))))
    }
}

pub(super) struct Font<'a> {
    /// The height of its letters at size 1.
    pub(super) em: f64,
    codes: Codes,
    to_unicode: Option<CMap>,
    encoding: Option<&'static Encoding>,
    /// The codes that depart from that encoding.
    differences: Vec<u32>,
    widths: Option<Widths>,
    letters: RefCell<FxHashMap<u32, Letter>>,
    dict: Dict<'a>,
    programs: FontCache<'a>,
    program: OnceCell<Option<hayro_font::Font<'a>>>,
}

impl<'a> Font<'a> {
    fn new(dict: Dict<'a>, programs: FontCache<'a>) -> Self {
        let (codes, widths) = if !has_name(&dict, "Subtype", "Type0") {
            (Codes::Bytes, Widths::simple(&dict))
        } else if has_name(&dict, "Encoding", "Identity-H") {
            (
                Codes::Pairs,
                children(&dict, "DescendantFonts").next().map(|it| Widths::composite(&it)),
            )
        } else {
            (Codes::Mapped, None)
        };
        let to_unicode = (dict.get::<Stream<'_>>("ToUnicode")).and_then(|stream| {
            CMap::parse(&stream.decoded_data().ok()?, hayro_cmap::load_embedded)
        });
        let custom = child(&dict, "Encoding");
        let base = dict.get::<Name<'_>>("Encoding").or_else(|| custom.get("BaseEncoding"));
        let encoding = match base.as_deref() {
            Some(b"WinAnsiEncoding") => Some(WINDOWS_1252),
            Some(b"MacRomanEncoding") => Some(MACINTOSH),
            _ => None,
        };
        // A Type 3 font has units of its own choosing, so its size shows only in its widths.
        let is_drawn = has_name(&dict, "Subtype", "Type3");
        let em = widths.as_ref().filter(|_| is_drawn).and_then(Widths::em).unwrap_or(1.0);
        let (letters, program) = Default::default();
        let differences = differences(&custom);
        Self {
            em,
            codes,
            to_unicode,
            encoding,
            differences,
            widths,
            letters,
            dict,
            programs,
            program,
        }
    }

    pub(super) fn is_vertical(&self) -> bool {
        self.codes == Codes::Mapped && self.program().is_some_and(|font| !font.is_horizontal())
    }

    /// Passes on each letter of a string.
    pub(super) fn spell(&self, mut string: &[u8], mut each: impl FnMut(&Letter)) {
        let mut letters = self.letters.borrow_mut();
        while let Some(code) = self.first_code(string) {
            each(letters.entry(code.value).or_insert_with(|| self.letter(code)));
            string = string.get(usize::from(code.len.max(1))..).unwrap_or_default();
        }
    }

    fn first_code(&self, string: &[u8]) -> Option<CharCode> {
        match (self.codes, string) {
            (_, []) => None,
            (Codes::Mapped, _) => Some(self.program()?.read_code(string, 0)),
            (Codes::Pairs, &[high, low, ..]) => {
                Some(CharCode { value: u16::from_be_bytes([high, low]).into(), len: 2 })
            }
            (_, &[byte, ..]) => Some(CharCode { value: byte.into(), len: 1 }),
        }
    }

    fn letter(&self, code: CharCode) -> Letter {
        let text = self.text(code).unwrap_or_else(|| char::REPLACEMENT_CHARACTER.into());
        let advance = match &self.widths {
            Some(widths) => widths.get(code.value),
            None => self.program().map_or(0.5, |font| {
                let advance = font.code_advance(code);
                (advance.x + advance.y) / 1000.0
            }),
        };
        let takes_word_spacing = code == CharCode { value: 32, len: 1 };
        Letter { text: script::as_drawn(&text).into(), advance, takes_word_spacing }
    }

    fn text(&self, code: CharCode) -> Option<String> {
        let string = |text| match text {
            BfString::Char('\0' | char::REPLACEMENT_CHARACTER) => None,
            BfString::Char(letter) => Some(letter.to_string()),
            BfString::String(text) => Some(text),
        };
        let byte = u8::try_from(code.value).ok().filter(|_| self.codes == Codes::Bytes);
        let stated = || string(self.to_unicode.as_ref()?.lookup_bf_string(code.value)?);
        let encoded = || {
            let is_text = |byte: &u8| *byte >= b' ' || byte.is_ascii_whitespace();
            let byte = byte.filter(|it| is_text(it) && !self.differences.contains(&code.value))?;
            // WinAnsiEncoding draws its unused codes as a bullet, and its soft hyphen as a hyphen.
            Some(match &*self.encoding?.decode_without_bom_handling(&[byte]).0 {
                "\u{ad}" => "-".to_owned(),
                text if byte >= b' ' => text.replace(char::is_control, "•"),
                _ => " ".to_owned(),
            })
        };
        let built_in = || {
            let font = self.program()?;
            string(match font.glyph(font.map_code(code), code) {
                FontGlyph::Outline(glyph) => glyph.as_unicode()?,
                FontGlyph::Type3(glyph) => glyph.as_unicode()?,
            })
        };
        // Fonts whose glyphs have made-up names, as TeX's bitmaps do, mostly keep ASCII's codes.
        let ascii = || Some(char::from(byte.filter(|byte| (b' '..=b'~').contains(byte))?).into());
        stated().or_else(encoded).or_else(built_in).or_else(ascii)
    }

    fn program(&self) -> Option<&hayro_font::Font<'a>> {
        let load = || {
            let InterpreterSettings { font_resolver, cmap_resolver, .. } = Default::default();
            match self.programs.font(&self.dict, &font_resolver, &cmap_resolver) {
                None if self.codes == Codes::Bytes => {
                    self.programs.standard_font(StandardFont::Helvetica, &font_resolver)
                }
                font => font,
            }
        };
        self.program.get_or_init(load).as_ref()
    }
}

/// One glyph of a font.
pub(super) struct Letter {
    /// What it spells, from left to right; U+FFFD where the font does not say.
    pub(super) text: Box<[char]>,
    /// How far it moves the pen at size 1.
    pub(super) advance: f64,
    pub(super) takes_word_spacing: bool,
}

/// How a string is divided into codes.
#[derive(Clone, Copy, PartialEq)]
enum Codes {
    Bytes,
    Pairs,
    Mapped,
}

/// Advances at size 1, by ascending ranges of codes.
struct Widths {
    ranges: Vec<(u32, u32, f64)>,
    default: f64,
}

impl Widths {
    /// ISO 32000-2, 9.6.2.1.
    fn simple(font: &Dict<'_>) -> Option<Self> {
        let unit = font.get::<[f64; 6]>("FontMatrix").map_or(0.001, |[scale, ..]| scale);
        let codes = font.get::<u32>("FirstChar")?.min(256)..256;
        let widths = font.get::<Array<'_>>("Widths")?.iter::<f64>();
        let missing = child(font, "FontDescriptor").get::<f64>("MissingWidth");
        Some(Self {
            ranges: codes.zip(widths).map(|(code, width)| (code, code, width * unit)).collect(),
            default: missing.unwrap_or_default() * unit,
        })
    }

    /// 9.7.4.3: each entry is `first [width…]` or `first last width`.
    fn composite(font: &Dict<'_>) -> Self {
        let mut ranges = Vec::new();
        let mut items =
            font.get::<Array<'_>>("W").into_iter().flat_map(|it| it.iter::<Object<'_>>());
        while let Some(first) = items.next().and_then(Object::into_u16).map(u32::from) {
            match items.next() {
                Some(Object::Array(widths)) => {
                    let widths = (first..).zip(widths.iter::<f64>());
                    ranges.extend(widths.map(|(code, width)| (code, code, width / 1000.0)));
                }
                Some(Object::Number(last)) => {
                    let width = items.next().and_then(Object::into_f32).unwrap_or_default();
                    ranges.push((first, last.as_i64() as u32, f64::from(width) / 1000.0));
                }
                _ => break,
            }
        }
        ranges.sort_by_key(|&(first, ..)| first);
        Self { ranges, default: font.get::<f64>("DW").unwrap_or(1000.0) / 1000.0 }
    }

    fn get(&self, code: u32) -> f64 {
        let after = self.ranges.partition_point(|&(first, ..)| first <= code);
        match self.ranges.get(after.wrapping_sub(1)) {
            Some(&(_, last, width)) if code <= last => width,
            _ => self.default,
        }
    }

    /// Twice the mean width, where that is far from the usual 1.
    fn em(&self) -> Option<f64> {
        let widths =
            self.ranges.iter().map(|&(.., width)| width.abs()).filter(|&width| width > 0.0);
        let em = 2.0 * widths.clone().sum::<f64>() / widths.count() as f64;
        (em.is_finite() && !(0.4..2.5).contains(&em)).then_some(em)
    }
}

/// 9.6.5.1: a number sets the code, and each name after it takes the next.
fn differences(encoding: &Dict<'_>) -> Vec<u32> {
    let mut codes = Vec::new();
    let mut next = 0_u32;
    for item in encoding.get::<Array<'_>>("Differences").iter().flat_map(Array::iter) {
        if let Object::Number(code) = item {
            next = code.as_i64() as u32;
        } else {
            codes.push(next);
            next = next.saturating_add(1);
        }
    }
    codes
}
