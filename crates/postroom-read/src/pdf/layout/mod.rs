//! From glyphs to text in reading order.
//!
//! Glyphs are joined into [`pieces`] of lines. The page is then cut along the gutters between
//! [`columns`] that are read one after the other, and what remains is written as [`rows`].
//! Position decides; the order in which the page was drawn is evidence where position is not enough.

mod columns;
mod pieces;
mod rows;
pub(super) mod script;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hayro::kurbo::{Affine, Point, Rect, Vec2};

use self::pieces::Piece;

/// The text of a page, a line for each line or table row.
pub(super) fn text(glyphs: &[Glyph], fields: &[Field], rules: &[Rect]) -> String {
    let mut counts = BTreeMap::from([(0, 0)]);
    for run in glyphs.chunk_by(|a, b| a.angle == b.angle) {
        *counts.entry(run.first().map_or(0, |glyph| glyph.angle)).or_default() += run.len();
    }
    let mut angles: Vec<(i16, usize)> = counts.into_iter().collect();
    angles.sort_by_key(|&(_, count)| Reverse(count));

    // Text in each direction is turned level and read on its own, the commonest first.
    let mut text = String::with_capacity(glyphs.len() * 5 / 4);
    let mut fields = fields;
    for (angle, count) in angles {
        let turn = Affine::rotate(-f64::from(angle).to_radians());
        let turned: Vec<Glyph>;
        let level = if angle == 0 && count == glyphs.len() {
            glyphs
        } else {
            let own = glyphs.iter().filter(|glyph| glyph.angle == angle);
            turned = own.map(|glyph| glyph.moved(turn)).collect();
            &turned
        };
        let mut rules = Rules::new(if angle % 90 == 0 { rules } else { &[] }, turn);
        let mut pieces = pieces::join(level, &rules);
        let fields = std::mem::take(&mut fields).iter();
        pieces.extend(fields.map(|it| Piece::field(&it.text, turn.transform_rect_bbox(it.bounds))));

        // A right-to-left page is read as its mirror image.
        if script::is_right_to_left(level.iter().map(|glyph| glyph.letter)) {
            pieces
                .iter_mut()
                .for_each(|piece| (piece.left, piece.right) = (-piece.right, -piece.left));
            rules.mirror();
        }
        for region in columns::split(pieces.iter().collect()) {
            if !text.is_empty() {
                text.push('\n');
            }
            rows::write(&region, &rules, &mut text);
        }
    }
    text
}

/// One character on the page. Sizes are in points.
#[derive(Clone, Copy)]
pub(super) struct Glyph {
    pub(super) letter: char,
    /// Where it starts on the baseline.
    pub(super) x: f32,
    pub(super) y: f32,
    pub(super) width: f32,
    pub(super) size: f32,
    /// The direction of writing, in degrees clockwise.
    pub(super) angle: i16,
    /// Which instruction drew it.
    pub(super) ink: u32,
}

impl Glyph {
    /// A space at the origin. A slight slope, as the text of a crooked scan has, counts as none.
    pub(super) fn new(forward: Vec2, size: f32, ink: u32) -> Self {
        let degrees =
            if forward.y == 0.0 && forward.x >= 0.0 { 0.0 } else { forward.atan2().to_degrees() };
        let square = (degrees / 90.0).round() * 90.0;
        let angle = if (degrees - square).abs() < 6.0 { square } else { degrees.round() };
        Self {
            letter: ' ',
            x: 0.0,
            y: 0.0,
            width: 0.0,
            size,
            angle: (angle as i16).rem_euclid(360),
            ink,
        }
    }

    pub(super) fn middle(&self) -> Point {
        let mut offset = Point::new(f64::from(self.width) / 2.0, f64::from(self.size) * -0.3);
        if self.angle != 0 {
            offset = Affine::rotate(f64::from(self.angle).to_radians()) * offset;
        }
        offset + Vec2::new(self.x.into(), self.y.into())
    }

    fn end(&self) -> f32 {
        self.x + self.width
    }

    fn moved(&self, by: Affine) -> Self {
        let Point { x, y } = by * Point::new(self.x.into(), self.y.into());
        Self { x: x as f32, y: y as f32, ..*self }
    }
}

/// A filled form field, which is read where it stands.
pub(super) struct Field {
    pub(super) text: String,
    pub(super) bounds: Rect,
}

/// The lines drawn on a page, each list in ascending order of position.
struct Rules {
    level: Vec<Rule>,
    upright: Vec<Rule>,
}

impl Rules {
    fn new(lines: &[Rect], turn: Affine) -> Self {
        let (mut level, mut upright) = (Vec::new(), Vec::new());
        for line in lines.iter().map(|&line| turn.transform_rect_bbox(line)) {
            let [x0, y0, x1, y1] = [line.x0, line.y0, line.x1, line.y1].map(|it| it as f32);
            if line.width() > line.height() {
                level.push(Rule { at: y0.midpoint(y1), from: x0, to: x1 });
            } else {
                upright.push(Rule { at: x0.midpoint(x1), from: y0, to: y1 });
            }
        }
        for rules in [&mut level, &mut upright] {
            rules.sort_unstable_by(|a, b| a.at.total_cmp(&b.at));
        }
        Self { level, upright }
    }

    fn mirror(&mut self) {
        self.level.iter_mut().for_each(|rule| (rule.from, rule.to) = (-rule.to, -rule.from));
        self.upright.iter_mut().for_each(|rule| rule.at = -rule.at);
        self.upright.reverse();
    }
}

struct Rule {
    at: f32,
    from: f32,
    to: f32,
}

/// Whether one of the rules lies between two positions and reaches past `point`.
fn is_ruled(rules: &[Rule], (low, high): (f32, f32), point: f32) -> bool {
    let start = rules.partition_point(|rule| rule.at < low);
    let mut between = rules.iter().skip(start).take_while(|rule| rule.at <= high);
    between.any(|rule| rule.from <= point && point <= rule.to)
}

/// Groups things that share a baseline, top to bottom and each line from left to right.
/// `place` gives a thing's left edge, baseline and type size.
fn lines<T>(mut things: Vec<T>, place: impl Fn(&T) -> (f32, f32, f32)) -> Vec<Vec<T>> {
    things.sort_by(|a, b| place(a).1.total_cmp(&place(b).1));
    let mut lines: Vec<Vec<T>> = Vec::new();
    for thing in things {
        let (_, baseline, size) = place(&thing);
        let is_level = |first: &T| baseline - place(first).1 <= 0.45 * size.min(place(first).2);
        match lines.last_mut() {
            Some(line) if line.first().is_some_and(is_level) => line.push(thing),
            _ => lines.push(vec![thing]),
        }
    }
    for line in &mut lines {
        line.sort_by(|a, b| place(a).0.total_cmp(&place(b).0));
    }
    lines
}
