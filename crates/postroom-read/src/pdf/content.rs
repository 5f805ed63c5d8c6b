//! Walks a page's instructions (ISO 32000-2, 8 and 9) and records their marks on a [`Sheet`].
//!
//! hayro's own interpreter builds every path, colour profile and font program, and passes over the
//! text of layers that are off, which has to be scanned.

use std::borrow::Cow;
use std::rc::Rc;

use hayro::hayro_interpret::{RectExt, TransformExt};
use hayro::hayro_syntax::content::{Instruction, UntypedIter};
use hayro::hayro_syntax::object::{self, Array, Dict, Object, Stream};
use hayro::hayro_syntax::page::{Page, Resources};
use hayro::kurbo::{Affine, Point, Rect, Vec2};
use rustc_hash::FxHashMap;

use super::catalog::{Catalog, has_name, text};
use super::font::{Font, Fonts};
use super::graphics::{Path, State};
use super::sheet::{Pen, Sheet};

pub(super) struct Walker<'w, 'a> {
    pub(super) sheet: Sheet,
    /// Whether some of the page's instructions could not be unpacked.
    pub(super) is_damaged: bool,
    catalog: &'w Catalog<'a>,
    fonts: &'w Fonts<'a>,
    state: State<'a>,
    path: Path,
    line: Affine,
    cursor: Affine,
    sections: Vec<Section>,
    /// The forms being drawn, so that one that draws itself is drawn once.
    forms: Vec<Stream<'a>>,
}

impl<'w, 'a> Walker<'w, 'a> {
    pub(super) fn new(page: &Page<'a>, catalog: &'w Catalog<'a>, fonts: &'w Fonts<'a>) -> Self {
        let unit = Affine::scale(page.raw().get("UserUnit").filter(|&it| it > 0.0).unwrap_or(1.0));
        let (width, height) = page.render_dimensions();
        let bounds = unit.transform_rect_bbox(Rect::new(0.0, 0.0, width.into(), height.into()));
        Self {
            sheet: Sheet::new(bounds),
            is_damaged: false,
            catalog,
            fonts,
            state: State::new(unit * page.initial_transform(true).to_kurbo(), bounds),
            path: Path::default(),
            line: Affine::IDENTITY,
            cursor: Affine::IDENTITY,
            sections: Vec::new(),
            forms: Vec::new(),
        }
    }

    /// Unpacks the instructions afresh: hayro's page would keep them until the file is closed.
    pub(super) fn walk_page(&mut self, page: &Page<'a>) {
        let streams: Vec<Stream<'a>> = match page.raw().get("Contents") {
            Some(Object::Stream(stream)) => vec![stream],
            Some(Object::Array(streams)) => streams.filter_iter().collect(),
            other => {
                self.is_damaged = other.is_none() && page.raw().get_ref("Contents").is_some();
                return;
            }
        };
        let parts: Vec<_> = streams.iter().map(|stream| self.unpack(stream)).collect();
        match parts.as_slice() {
            [whole] => self.walk(whole, page.resources()),
            parts => self.walk(&parts.join(&b'\n'), page.resources()),
        }
        self.sections.clear();
    }

    /// Where a rectangle of the page's own space lies on the sheet.
    pub(super) fn place(&self, rect: object::Rect) -> Rect {
        self.state.transform.transform_rect_bbox(rect.to_kurbo())
    }

    /// Draws an annotation's appearance so that it fills its rectangle (12.5.5).
    pub(super) fn walk_appearance(
        &mut self,
        form: Stream<'a>,
        rect: object::Rect,
        page: &Page<'a>,
    ) {
        let Some(bounds) = form.dict().get::<object::Rect>("BBox") else { return };
        let (from, to) = (matrix(&form).transform_rect_bbox(bounds.to_kurbo()), rect.to_kurbo());
        let fit = Affine::translate(to.origin().to_vec2())
            * Affine::scale_non_uniform(to.width() / from.width(), to.height() / from.height())
            * Affine::translate(-from.origin().to_vec2());
        if fit.is_finite() {
            self.walk_form(form, fit, page.resources());
        }
    }

    fn unpack(&mut self, stream: &Stream<'a>) -> Cow<'a, [u8]> {
        let instructions = stream.decoded_data();
        self.is_damaged |= instructions.is_err();
        instructions.unwrap_or_default()
    }

    fn walk(&mut self, instructions: &[u8], resources: &Resources<'a>) {
        let outer = self.state.clone();
        let mut saved = Vec::new();
        let mut fonts: FxHashMap<Vec<u8>, Rc<Font<'a>>> = FxHashMap::default();
        let mut numbers = Vec::new();
        let mut instructions = UntypedIter::new(instructions);
        while let Some(instruction) = instructions.next() {
            numbers.clear();
            numbers.extend(instruction.operands().filter_map(|operand| match operand {
                Object::Number(number) => Some(number.as_f64()),
                _ => None,
            }));
            let operator: &[u8] = instruction.operator;
            match (operator, instruction.operands().next()) {
                (b"q", _) => saved.push(self.state.clone()),
                (b"Q", _) => {
                    if let Some(state) = saved.pop() {
                        self.state = state;
                    }
                }
                (b"Tf", Some(Object::Name(name))) => {
                    if !fonts.contains_key(&**name) {
                        let font = self.fonts.get(resources.get_font(name).unwrap_or_default());
                        fonts.insert(name.to_vec(), font);
                    }
                    self.state.text.font = fonts.get(&**name).cloned();
                    self.state.text.size = numbers.last().copied().unwrap_or_default();
                }
                (b"Tj" | b"TJ" | b"'" | b"\"", _) => {
                    self.set_text(operator, &numbers);
                    if let Some(text) = instruction.operands().last() {
                        self.show(text);
                    }
                }
                ([b'T', ..] | b"BT", _) => self.set_text(operator, &numbers),
                (b"BMC" | b"BDC", _) => self.begin_section(&instruction, resources),
                (b"EMC", _) => self.end_section(),
                (b"gs" | b"cs" | b"CS" | b"Do", Some(Object::Name(name))) => {
                    self.use_resource(operator, name, resources);
                }
                _ => self.draw(operator, &numbers),
            }
        }
        self.state = outer;
    }

    fn set_text(&mut self, operator: &[u8], numbers: &[f64]) {
        let text = &mut self.state.text;
        let next_line = Affine::translate((0.0, -text.leading));
        self.line = match (operator, numbers) {
            (b"BT", _) => Affine::IDENTITY,
            (b"Tm", &[.., a, b, c, d, e, f]) => Affine::new([a, b, c, d, e, f]),
            (b"Td", &[.., x, y]) => self.line * Affine::translate((x, y)),
            (b"TD", &[.., x, y]) => {
                text.leading = -y;
                self.line * Affine::translate((x, y))
            }
            (b"T*" | b"'", _) => self.line * next_line,
            (b"\"", &[word, letter]) => {
                (text.word_spacing, text.letter_spacing) = (word, letter);
                self.line * next_line
            }
            (b"Tc", &[.., spacing]) => return text.letter_spacing = spacing,
            (b"Tw", &[.., spacing]) => return text.word_spacing = spacing,
            (b"Tz", &[.., percent]) => return text.stretch = percent / 100.0,
            (b"TL", &[.., leading]) => return text.leading = leading,
            (b"Ts", &[.., rise]) => return text.rise = rise,
            (b"Tr", &[.., mode]) => return text.mode = mode as u8,
            _ => return,
        };
        self.cursor = self.line;
    }

    /// Shows a string, or an array of strings and of steps back between them (9.4.3, 9.4.4).
    fn show(&mut self, operand: &Object<'_>) {
        let text = &self.state.text;
        let font = text.font.clone().unwrap_or_else(|| self.fonts.get(Dict::empty()));
        let (along, across) = if font.is_vertical() {
            (Vec2::new(0.0, 1.0), Vec2::new(1.0, 0.0))
        } else {
            (Vec2::new(text.stretch, 0.0), Vec2::new(0.0, 1.0))
        };
        let to_page = self.state.transform * self.cursor;
        let origin = to_page * Point::new(0.0, text.rise);
        let linear = to_page.with_translation(Vec2::ZERO);
        let [step, up] = [along, across].map(|axis| (linear * axis.to_point()).to_vec2());
        let forward = if font.is_vertical() { -step } else { step } * text.size.signum();
        let em = (text.size * font.em).abs();

        let is_off = self.is_off();
        let mut pen = Pen::new(&mut self.sheet, &self.state, forward * em, up * em, is_off);
        let mut offset = 0.0;
        let mut show = |item: &Object<'_>| match item {
            Object::Number(back) => offset -= back.as_f64() / 1000.0 * text.size,
            Object::String(string) => font.spell(string.as_bytes(), |letter| {
                let advance = letter.advance * text.size;
                pen.write(&letter.text, origin + step * offset, step * advance);
                offset += advance + text.letter_spacing;
                if letter.takes_word_spacing {
                    offset += text.word_spacing;
                }
            }),
            _ => {}
        };
        match operand {
            Object::Array(items) => Array::iter(items).for_each(|item| show(&item)),
            string => show(string),
        }
        pen.lift();
        self.cursor *= Affine::translate(along * offset);
    }

    fn draw(&mut self, operator: &[u8], numbers: &[f64]) {
        let Self { state, path, .. } = self;
        let at = |x, y| state.transform * Point::new(x, y);
        match (operator, numbers) {
            (b"cm", &[.., a, b, c, d, e, f]) => state.transform *= Affine::new([a, b, c, d, e, f]),
            (b"w", &[width]) => state.line_width = width,
            (b"g" | b"rg" | b"k", _) => state.fill.set_device_colour(numbers),
            (b"G" | b"RG" | b"K", _) => state.stroke.set_device_colour(numbers),
            (b"sc" | b"scn", _) => state.fill.set_colour(numbers),
            (b"SC" | b"SCN", _) => state.stroke.set_colour(numbers),
            (b"m", &[x, y]) => path.move_to(at(x, y)),
            (b"l", &[x, y]) => path.line_to(at(x, y)),
            (b"c" | b"v" | b"y", _) => {
                numbers.as_chunks().0.iter().for_each(|&[x, y]| path.extend(at(x, y), false));
            }
            (b"re", &[x, y, width, height]) => {
                path.move_to(at(x, y));
                for (right, up) in [(width, 0.0), (width, height), (0.0, height)] {
                    path.line_to(at(x + right, y + up));
                }
            }
            (b"W" | b"W*", _) => path.becomes_clip = true,
            (b"f" | b"F" | b"f*", _) => self.end_path(true, false),
            (b"S" | b"s", _) => self.end_path(false, true),
            (b"B" | b"B*" | b"b" | b"b*", _) => self.end_path(true, true),
            (b"n", _) => self.end_path(false, false),
            (b"sh", _) => self.sheet.shade(&self.state),
            (b"BI", _) => self.draw_image(),
            _ => {}
        }
    }

    fn end_path(&mut self, fills: bool, strokes: bool) {
        if fills && !self.is_off() {
            self.sheet.fill(&self.path, &self.state);
        }
        if strokes && !self.is_off() {
            self.sheet.stroke(&self.path, &self.state);
        }
        if std::mem::take(&mut self.path.becomes_clip)
            && let Some(bounds) = self.path.bounds()
        {
            self.state.clip_to(bounds, self.path.is_rectangle());
        }
        self.path.shapes.clear();
    }

    fn draw_image(&mut self) {
        if !self.is_off() {
            self.sheet.image(&self.state);
        }
    }

    fn use_resource(
        &mut self,
        operator: &[u8],
        name: &object::Name<'_>,
        resources: &Resources<'a>,
    ) {
        let space = || resources.get_color_space(name).or_else(|| Some(Object::Name(name.clone())));
        match operator {
            b"gs" => self.state.set(&resources.get_ext_g_state(name).unwrap_or_default()),
            b"cs" => self.state.fill.set_space(space()),
            b"CS" => self.state.stroke.set_space(space()),
            _ => {
                let Some(object) = resources.get_x_object(name) else { return };
                let is_off = object.dict().get("OC").is_some_and(|it| self.catalog.is_off(&it));
                let depth = self.sections.len();
                self.sections.push(Section { is_off: is_off || self.is_off(), spelling: None });
                if has_name(object.dict(), "Subtype", "Image") {
                    self.draw_image();
                } else {
                    self.walk_form(object, Affine::IDENTITY, resources);
                }
                self.sections.truncate(depth);
            }
        }
    }

    /// 8.10.
    fn walk_form(&mut self, form: Stream<'a>, placement: Affine, resources: &Resources<'a>) {
        let is_open = self.forms.iter().any(|open| open.obj_id() == form.obj_id());
        if is_open || self.forms.len() >= MAX_FORM_DEPTH {
            self.is_damaged |= !is_open;
            return;
        }
        let outer = (self.state.clone(), self.line, self.cursor);
        self.state.transform *= placement * matrix(&form);
        if let Some(bounds) = form.dict().get("BBox") {
            self.state.clip_to(self.place(bounds), true);
        }
        if form.dict().contains_key("Group") {
            self.state.begin_group();
        }
        let own = form.dict().get("Resources").map(Resources::new);
        let instructions = self.unpack(&form);
        self.forms.push(form);
        self.walk(&instructions, own.as_ref().unwrap_or(resources));
        self.forms.pop();
        (self.state, self.line, self.cursor) = outer;
    }

    /// Marked content (14.6) may belong to a layer, or spell out what its glyphs stand for.
    fn begin_section(&mut self, instruction: &Instruction<'_, '_>, resources: &Resources<'a>) {
        let mut operands = instruction.operands();
        let is_layer = matches!(operands.next(), Some(Object::Name(tag)) if &**tag == b"OC");
        let properties = match operands.next() {
            Some(Object::Name(name)) => resources.properties.get(name).unwrap_or_default(),
            Some(Object::Dict(properties)) => properties.clone(),
            _ => Dict::empty(),
        };
        self.sections.push(Section {
            is_off: self.is_off() || is_layer && self.catalog.is_off(&properties),
            spelling: text(&properties, "ActualText").map(|text| (self.sheet.glyph_count(), text)),
        });
    }

    fn end_section(&mut self) {
        if let Some((start, text)) = self.sections.pop().and_then(|section| section.spelling) {
            self.sheet.respell(start, &text);
        }
    }

    fn is_off(&self) -> bool {
        self.sections.last().is_some_and(|section| section.is_off)
    }
}

struct Section {
    /// Whether it lies in a layer that is off.
    is_off: bool,
    /// The index of its first glyph, and the text that its glyphs stand for.
    spelling: Option<(usize, String)>,
}

fn matrix(form: &Stream<'_>) -> Affine {
    form.dict().get("Matrix").map_or(Affine::IDENTITY, Affine::new)
}

const MAX_FORM_DEPTH: usize = 50;
