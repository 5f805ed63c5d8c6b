//! The marks on one page, and which of its text a person would see.

use std::collections::BTreeMap;

use hayro::kurbo::{Point, Rect, Vec2};

use super::checkbox::Checkboxes;
use super::graphics::{Colour, Path, State};
use super::layout::{Glyph, script};
use crate::Hiding;

/// An upright page, measured in points from its top left corner.
pub(super) struct Sheet {
    bounds: Rect,
    glyphs: Vec<Glyph>,
    inks: Vec<Ink>,
    /// What text may lie on or under, in the order of painting.
    areas: Vec<Area>,
    /// Thin lines, which part the cells of tables.
    rules: Vec<Rect>,
    /// The area under pictures, as a share of the page.
    pictured: f64,
    curved_shapes: usize,
    checkboxes: Checkboxes,
}

impl Sheet {
    pub(super) fn new(bounds: Rect) -> Self {
        let (glyphs, inks, areas, rules, checkboxes) = Default::default();
        Self { bounds, glyphs, inks, areas, rules, pictured: 0.0, curved_shapes: 0, checkboxes }
    }

    pub(super) fn glyph_count(&self) -> usize {
        self.glyphs.len()
    }

    pub(super) fn fill(&mut self, path: &Path, state: &State<'_>) {
        if !state.shows(&state.fill) {
            return;
        }
        let colour = state.fill.colour;
        let is_solid = path.is_rectangle() && state.clip_is_exact && state.covers(&state.fill);
        for shape in &path.shapes {
            self.curved_shapes += usize::from(shape.sides.is_none());
            self.checkboxes.add(shape, false);
            let bounds = shape.bounds.intersect(state.clip);
            if bounds.size().min_side() < THICKEST_RULE {
                self.rule(bounds);
            } else {
                let kind = if is_solid && colour.is_some() { Kind::Solid } else { Kind::Partial };
                self.areas.push(Area { bounds, colour, kind });
            }
        }
    }

    pub(super) fn stroke(&mut self, path: &Path, state: &State<'_>) {
        let width = state.line_width * state.transform.determinant().abs().sqrt();
        for shape in &path.shapes {
            self.curved_shapes += usize::from(shape.sides.is_none());
            let is_checkbox = self.checkboxes.add(shape, true);
            let Rect { x0, y0, x1, y1 } = shape.bounds;
            if width >= THICKEST_RULE {
                let bounds = shape.bounds.inflate(width / 2.0, width / 2.0).intersect(state.clip);
                self.areas.push(Area { bounds, colour: state.stroke.colour, kind: Kind::Partial });
            } else if shape.bounds.size().min_side() < THICKEST_RULE {
                self.rule(shape.bounds);
            } else if matches!(shape.sides, Some(3 | 4)) && !is_checkbox {
                let sides =
                    [(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)];
                self.rules.extend(sides.map(|(x0, y0, x1, y1)| Rect { x0, y0, x1, y1 }));
            }
        }
    }

    fn rule(&mut self, bounds: Rect) {
        if bounds.size().max_side() > THICKEST_RULE {
            self.rules.push(bounds);
        }
    }

    pub(super) fn shade(&mut self, state: &State<'_>) {
        self.areas.push(Area { bounds: state.clip, colour: None, kind: Kind::Partial });
    }

    pub(super) fn image(&mut self, state: &State<'_>) {
        let square = Rect::new(0.0, 0.0, 1.0, 1.0);
        let bounds = state.transform.transform_rect_bbox(square).intersect(state.clip);
        self.pictured += bounds.area() / self.bounds.area();
        self.areas.push(Area { bounds, colour: None, kind: Kind::Picture });
    }

    /// Replaces the glyphs from `start` on by the text that they are said to stand for, as is done
    /// for ligatures and Indic scripts. Text that is out of proportion to them is not believed.
    pub(super) fn respell(&mut self, start: usize, text: &str) {
        let drawn = self.glyphs.get(start..).unwrap_or_default();
        let (Some(&first), Some(&last)) = (drawn.first(), drawn.last()) else { return };
        let letters = script::as_drawn(text);
        let is_one_line = first.angle == 0 && (first.y - last.y).abs() < first.size;
        if !is_one_line || letters.len() > 4 * drawn.len() + 4 {
            return;
        }
        let left = drawn.iter().map(|glyph| glyph.x).fold(first.x, f32::min);
        let right = drawn.iter().map(|glyph| glyph.x + glyph.width).fold(left, f32::max);
        let width = (right - left) / letters.len() as f32;
        self.glyphs.truncate(start);
        let place =
            |(index, letter)| Glyph { letter, x: left + width * index as f32, width, ..first };
        self.glyphs.extend(letters.into_iter().enumerate().map(place));
    }

    /// Sorts the text into what shows and what does not.
    pub(super) fn view(self) -> View {
        let areas = Areas::new(&self.areas, self.bounds);
        let smallest = self.smallest_legible();
        let sights: Vec<Sight> =
            self.glyphs.iter().map(|glyph| self.sight(glyph, &areas, smallest)).collect();
        let count = |wanted| {
            let glyphs = self.glyphs.iter().zip(&sights);
            glyphs.filter(|&(glyph, &sight)| sight == wanted && glyph.letter != ' ').count()
        };
        let (plain, recognised) = (count(Sight::Plain), count(Sight::OverPicture));
        // Invisible text is a scan's text layer only where it is nearly all the text there is.
        let has_text_layer = recognised > 0
            && if plain == 0 {
                self.pictured > 0.05
            } else {
                self.pictured > MOST_OF_A_PAGE && recognised > 3 * plain
            };

        let mut shown = self.glyphs;
        let mut hidden: BTreeMap<Hiding, Vec<Glyph>> = BTreeMap::new();
        let mut sights = sights.into_iter();
        shown.retain(|&glyph| {
            let hiding = match sights.next() {
                Some(Sight::Hidden(hiding)) => hiding,
                Some(Sight::OverPicture) if !has_text_layer => Hiding::Invisible,
                _ => return true,
            };
            hidden.entry(hiding).or_default().push(glyph);
            false
        });

        let unspelled = shown.iter().filter(|glyph| script::is_unspelled(glyph.letter)).count();
        let is_drawn = if plain == 0 {
            self.pictured > 0.0 || self.curved_shapes > 0
        } else {
            plain < FEW_LETTERS && (self.pictured > MOST_OF_A_PAGE || self.curved_shapes > 200)
        };
        let nature = if unspelled * 2 > plain + recognised {
            Nature::Unspelled
        } else if unspelled * 10 > plain + recognised {
            Nature::Picture
        } else if has_text_layer {
            Nature::Recognised
        } else if is_drawn {
            Nature::Picture
        } else if self.pictured > 0.2 {
            Nature::Illustrated
        } else {
            Nature::Text
        };
        View { shown, hidden, rules: self.rules, checkboxes: self.checkboxes, nature }
    }

    /// Small print is hidden only among larger type: a wide sheet shrunk to one page is all small.
    fn smallest_legible(&self) -> f32 {
        let small = self.glyphs.iter().filter(|glyph| glyph.size < SMALL_TYPE).count();
        if small * 10 > self.glyphs.len() * 9 { TINY_TYPE } else { SMALL_TYPE }
    }

    fn sight(&self, glyph: &Glyph, areas: &Areas<'_>, smallest: f32) -> Sight {
        let Some(ink) = self.inks.get(glyph.ink as usize) else { return Sight::Plain };
        let middle = glyph.middle();
        if ink.is_clipped || !self.bounds.contains(middle) {
            return Sight::Hidden(Hiding::OffPage);
        }
        let mut here = areas.at(middle);
        let is_tiny = glyph.size < smallest || ink.is_squeezed;
        match ink.paints {
            Paints::Nothing if here.any(|(_, area)| area.kind == Kind::Picture) => {
                return Sight::OverPicture;
            }
            Paints::Nothing | Paints::OffLayer => return Sight::Hidden(Hiding::Invisible),
            Paints::Window if !areas.at(middle).any(|(index, _)| index >= ink.areas_before) => {
                return Sight::Hidden(Hiding::Invisible);
            }
            _ if is_tiny => return Sight::Hidden(Hiding::Tiny),
            _ => {}
        }

        let blends_with = |colour: Option<Colour>| match ink.paints {
            Paints::In(own) => own.zip(colour).is_some_and(|(own, other)| own.looks_like(other)),
            _ => false,
        };
        // From the top down: first what was painted over the glyph, then what lies beneath it.
        for (index, area) in here {
            if index >= ink.areas_before {
                if area.kind == Kind::Solid && area.bounds.height() > f64::from(glyph.size) * 0.7 {
                    return Sight::Hidden(Hiding::Invisible);
                } else if area.kind == Kind::Picture && self.pictured > MOST_OF_A_PAGE {
                    // Some scanners put the text layer beneath the picture.
                    return Sight::Plain;
                }
            } else if !blends_with(area.colour) {
                return Sight::Plain;
            } else if area.kind == Kind::Solid {
                return Sight::Hidden(Hiding::Colour);
            }
        }
        if blends_with(Some(Colour::PAPER)) { Sight::Hidden(Hiding::Colour) } else { Sight::Plain }
    }
}

/// A page as a person sees it.
pub(super) struct View {
    pub(super) shown: Vec<Glyph>,
    pub(super) hidden: BTreeMap<Hiding, Vec<Glyph>>,
    pub(super) rules: Vec<Rect>,
    pub(super) checkboxes: Checkboxes,
    pub(super) nature: Nature,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nature {
    Text,
    /// Text beside large pictures.
    Illustrated,
    /// A scan with a text layer.
    Recognised,
    /// A scan, a drawing or another page of which the text tells only part.
    Picture,
    /// Text in fonts that do not say which letters they draw.
    Unspelled,
}

/// Writes the glyphs of one instruction.
pub(super) struct Pen<'s> {
    sheet: &'s mut Sheet,
    ink: Ink,
    model: Glyph,
    direction: Vec2,
    /// Where a glyph's origin must be for any of it to show.
    window: Rect,
}

impl<'s> Pen<'s> {
    /// `forward` and `up` span the em square on the page.
    pub(super) fn new(
        sheet: &'s mut Sheet,
        state: &State<'_>,
        forward: Vec2,
        up: Vec2,
        is_off: bool,
    ) -> Self {
        let length = forward.length().max(f64::MIN_POSITIVE);
        let size = forward.cross(up).abs() / length;
        let fills = matches!(state.text.mode % 4, 0 | 2) && state.shows(&state.fill);
        let strokes = matches!(state.text.mode % 4, 1 | 2) && state.shows(&state.stroke);
        let (fill, stroke) = (state.fill.colour, state.stroke.colour);
        let paints = match (fills, strokes) {
            _ if is_off => Paints::OffLayer,
            (true, true) => Paints::In(fill.filter(|it| stroke.is_some_and(|s| s.looks_like(*it)))),
            (true, false) => Paints::In(fill),
            (false, true) => Paints::In(stroke),
            (false, false) if state.text.mode == 7 => Paints::Window,
            (false, false) => Paints::Nothing,
        };
        let is_squeezed = length * 10.0 < size;
        let ink = Ink { paints, areas_before: sheet.areas.len(), is_clipped: true, is_squeezed };
        let model = Glyph::new(forward, size as f32, sheet.inks.len() as u32);
        let reach = if state.clip.is_zero_area() { 0.0 } else { size / 2.0 };
        Self {
            sheet,
            ink,
            model,
            direction: forward / length,
            window: state.clip.inflate(reach, reach),
        }
    }

    pub(super) fn write(&mut self, letters: &[char], mut at: Point, advance: Vec2) {
        // A line that runs out of its cell is kept whole.
        self.ink.is_clipped &= !self.window.contains(at);
        let step = advance / letters.len() as f64;
        let width = step.dot(self.direction) as f32;
        for &letter in letters {
            self.sheet.glyphs.push(Glyph {
                letter,
                x: at.x as f32,
                y: at.y as f32,
                width,
                ..self.model
            });
            at += step;
        }
    }

    pub(super) fn lift(self) {
        self.sheet.inks.push(self.ink);
    }
}

/// What the glyphs of one instruction share.
struct Ink {
    paints: Paints,
    areas_before: usize,
    is_clipped: bool,
    is_squeezed: bool,
}

#[derive(Clone, Copy)]
enum Paints {
    In(Option<Colour>),
    /// The letters clip what is painted next.
    Window,
    Nothing,
    OffLayer,
}

#[derive(Clone, Copy, PartialEq)]
enum Sight {
    Plain,
    /// Invisible and on a picture, as the text layer of a scan is.
    OverPicture,
    Hidden(Hiding),
}

struct Area {
    bounds: Rect,
    colour: Option<Colour>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// One opaque colour all over its bounds.
    Solid,
    Partial,
    Picture,
}

/// The areas by bands of the page, so that a glyph is tested against few of them.
struct Areas<'s> {
    bands: Vec<Vec<(usize, &'s Area)>>,
    bands_per_point: f64,
}

impl<'s> Areas<'s> {
    fn new(areas: &'s [Area], page: Rect) -> Self {
        let mut bands = vec![Vec::new(); BANDS];
        let bands_per_point = BANDS as f64 / page.height();
        for (index, area) in areas.iter().enumerate().rev() {
            let [first, last] =
                [area.bounds.y0, area.bounds.y1].map(|y| (y * bands_per_point) as usize);
            for band in bands.iter_mut().take(last.saturating_add(1)).skip(first) {
                band.push((index, area));
            }
        }
        Self { bands, bands_per_point }
    }

    /// The areas at a point with their places in the order of painting, topmost first.
    fn at(&self, point: Point) -> impl Iterator<Item = (usize, &'s Area)> {
        let band = self.bands.get((point.y * self.bands_per_point) as usize);
        let band = band.map(Vec::as_slice).unwrap_or_default();
        band.iter().copied().filter(move |(_, area)| area.bounds.contains(point))
    }
}

const BANDS: usize = 64;
const THICKEST_RULE: f64 = 3.0;
const TINY_TYPE: f32 = 1.2;
const SMALL_TYPE: f32 = 2.2;
/// No more than a scanner's stamp, or a page's header and footer.
const FEW_LETTERS: usize = 150;
const MOST_OF_A_PAGE: f64 = 0.4;
