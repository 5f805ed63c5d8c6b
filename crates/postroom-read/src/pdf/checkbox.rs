//! Checkboxes that are drawn with lines, as they are on a printed or flattened form.
//! Without them such a form reads as if every choice had been made.

use hayro::kurbo::{Rect, Vec2};

use super::graphics::Shape;
use super::layout::Glyph;

#[derive(Default)]
pub(super) struct Checkboxes {
    squares: Vec<Rect>,
    /// Small slanted or curved marks.
    ticks: Vec<Rect>,
}

impl Checkboxes {
    /// Takes note of a shape, and says whether it is a box.
    pub(super) fn add(&mut self, shape: &Shape, is_outline: bool) -> bool {
        let size = shape.bounds.size();
        if size.min_side() < SMALLEST_TICK || size.max_side() > LARGEST_BOX {
            return false;
        }
        let is_square = size.min_side() > SMALLEST_BOX && size.max_side() < 1.2 * size.min_side();
        let is_box = is_outline && is_square && matches!(shape.sides, Some(3 | 4));
        if is_box {
            self.squares.push(shape.bounds);
        } else if shape.sides.is_none() {
            self.ticks.push(shape.bounds);
        }
        is_box
    }

    /// `☒` or `☐` for each box that holds no text, provided that some box is ticked.
    pub(super) fn glyphs(&self, text: &[Glyph]) -> Vec<Glyph> {
        let is_ticked =
            |square: &Rect| self.ticks.iter().any(|tick| square.contains(tick.center()));
        if self.squares.len() > MOST_BOXES || !self.squares.iter().any(is_ticked) {
            return Vec::new();
        }
        let is_empty = |square: &&Rect| {
            !text.iter().any(|glyph| glyph.letter != ' ' && square.contains(glyph.middle()))
        };
        let glyph = |square: &Rect| Glyph {
            letter: if is_ticked(square) { '☒' } else { '☐' },
            x: square.x0 as f32,
            y: (square.y1 - 0.15 * square.height()) as f32,
            width: square.width() as f32,
            ..Glyph::new(Vec2::new(1.0, 0.0), square.height() as f32, u32::MAX)
        };
        self.squares.iter().filter(is_empty).map(glyph).collect()
    }
}

// In points.
const SMALLEST_TICK: f64 = 2.5;
const SMALLEST_BOX: f64 = 5.0;
const LARGEST_BOX: f64 = 16.0;

/// More than any form has on a page.
const MOST_BOXES: usize = 400;
