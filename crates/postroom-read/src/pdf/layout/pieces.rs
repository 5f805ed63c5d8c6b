//! Joins glyphs into words, and words into pieces of lines. Distances are in ems.

use std::borrow::Cow;

use hayro::kurbo::Rect;
use unicode_normalization::char::is_combining_mark;

use super::{Glyph, Rules, is_ruled, lines, script};

/// A stretch of one line with no wide gap in it: a column's line, or a line of a table's cell.
pub(super) struct Piece {
    pub(super) text: String,
    pub(super) left: f32,
    pub(super) right: f32,
    pub(super) baseline: f32,
    pub(super) size: f32,
    /// Its place in the order of drawing; `None` for a form field.
    pub(super) drawn: Option<usize>,
}

impl Piece {
    pub(super) fn field(text: &str, bounds: Rect) -> Self {
        let size = bounds.height().clamp(6.0, 12.0);
        let baseline = bounds.y0 + bounds.height().min(2.0 * size) / 2.0 + 0.3 * size;
        let [left, right, baseline, size] =
            [bounds.x0, bounds.x1, baseline, size].map(|it| it as f32);
        Self { text: text.to_owned(), left, right, baseline, size, drawn: None }
    }

    pub(super) fn place(&self) -> (f32, f32, f32) {
        (self.left, self.baseline, self.size)
    }

    pub(super) fn top(&self) -> f32 {
        self.baseline - 0.8 * self.size
    }

    pub(super) fn bottom(&self) -> f32 {
        self.baseline + 0.2 * self.size
    }

    pub(super) fn is_level_with(&self, other: &Self) -> bool {
        (self.baseline - other.baseline).abs() < 0.2 * self.size
    }

    /// Whether it is a number, an amount or a date, rather than words.
    pub(super) fn is_figure(&self) -> bool {
        let letters = self.text.chars().filter(|letter| letter.is_alphabetic()).take(4).count();
        letters == 0
            || letters < 4 && self.text.chars().filter(char::is_ascii_digit).count() >= letters
    }

    pub(super) fn is_label(&self) -> bool {
        self.text.ends_with([':', '：'])
    }

    pub(super) fn ems(&self) -> f32 {
        (self.right - self.left) / self.size
    }
}

pub(super) fn join(glyphs: &[Glyph], rules: &Rules) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let draws_spaces =
        glyphs.iter().filter(|glyph| glyph.letter == ' ').count() * 16 > glyphs.len();
    for line in lines(runs(glyphs), |run| (run.left, run.baseline, run.size)) {
        let mut joined: Vec<Run<'_>> = Vec::with_capacity(line.len());
        for run in line {
            let rest = match joined.last_mut() {
                Some(last) => last.absorb(run, rules, draws_spaces),
                None => Some(run),
            };
            joined.extend(rest);
        }
        pieces.extend(joined.into_iter().map(Run::into_piece));
    }
    pieces
}

/// Cuts the glyphs, in the order of drawing, wherever the pen jumps.
fn runs(glyphs: &[Glyph]) -> Vec<Run<'_>> {
    let mut runs = Vec::new();
    let mut rest = glyphs;
    while let Some(start) = rest.iter().position(|glyph| glyph.letter != ' ') {
        rest = rest.split_at(start).1;
        let Some(mut last) = rest.first() else { break };
        let (mut length, mut right, mut largest) = (1, last.end(), last);
        for (index, glyph) in rest.iter().enumerate().skip(1).filter(|(_, it)| it.letter != ' ') {
            let em = glyph.size.max(last.size);
            let goes_on = glyph.x > last.x + 0.3 * last.width.min(em) || is_mark_on(last, glyph);
            if !goes_on
                || glyph.x - right > WIDEST_SPACE * em
                || (glyph.y - last.y).abs() > 0.5 * em
            {
                break;
            }
            (length, right, last) = (index + 1, right.max(glyph.end()), glyph);
            if glyph.size > largest.size * 1.1 {
                largest = glyph;
            }
        }
        let (run, after) = rest.split_at(length);
        runs.push(Run {
            glyphs: Cow::Borrowed(run),
            left: run.first().map_or(right, |first| first.x),
            right,
            baseline: largest.y,
            size: largest.size.max(0.01),
            drawn: runs.len(),
            ends_bare: after.first().is_some_and(|next| next.letter != ' ' && next.ink != last.ink),
        });
        rest = after;
    }
    runs
}

/// Whether one of two glyphs in the same place is an accent or a vowel sign on the other.
fn is_mark_on(a: &Glyph, b: &Glyph) -> bool {
    let is_mark = |glyph: &Glyph| glyph.width == 0.0 || is_combining_mark(glyph.letter);
    (b.x - a.x).abs() < a.size && (is_mark(a) || is_mark(b) || accented(a, b).is_some())
}

fn accented(a: &Glyph, b: &Glyph) -> Option<char> {
    if b.x > a.x + a.width / 2.0 {
        return None;
    }
    script::accented(a.letter, b.letter).or_else(|| script::accented(b.letter, a.letter))
}

struct Run<'g> {
    glyphs: Cow<'g, [Glyph]>,
    left: f32,
    right: f32,
    baseline: f32,
    size: f32,
    drawn: usize,
    /// Whether its instruction ends with it, and no space follows.
    ends_bare: bool,
}

impl Run<'_> {
    /// Takes in the next run to the right, or gives it back if it stands apart.
    fn absorb(&mut self, mut next: Self, rules: &Rules, draws_spaces: bool) -> Option<Self> {
        let em = self.size.min(next.size);
        if next.left < self.right - 0.2 * em {
            // Bold type and shadows are made by drawing the same text again, slightly moved.
            next.glyphs.to_mut().retain(|glyph| !self.has_twin(glyph));
            next.left = next.glyphs.iter().find(|glyph| glyph.letter != ' ')?.x;
        }
        let gap = (next.left - self.right) / em;
        let middle = self.baseline - 0.3 * em;
        if gap > self.widest_gap_before(&next, draws_spaces)
            || gap > WORD_SPACE && is_ruled(&rules.upright, (self.right, next.left), middle)
            || gap < -0.5 && next.glyphs.iter().any(|glyph| self.collides(glyph))
        {
            return Some(next);
        }

        let glyphs = self.glyphs.to_mut();
        glyphs.extend_from_slice(&next.glyphs);
        if gap < -0.5 {
            glyphs.retain(|glyph| glyph.letter != ' ');
            glyphs.sort_by(|a, b| a.x.total_cmp(&b.x));
        }
        if next.size > self.size * 1.1 {
            (self.baseline, self.size) = (next.baseline, next.size);
        }
        self.right = self.right.max(next.right);
        (self.drawn, self.ends_bare) = (next.drawn, next.ends_bare);
        None
    }

    /// The glyphs that start within an em of this one.
    fn near(&self, glyph: &Glyph) -> impl Iterator<Item = &Glyph> {
        let start = self.glyphs.partition_point(|own| own.x < glyph.x - glyph.size);
        self.glyphs.iter().skip(start).take_while(|own| own.x < glyph.x + glyph.size)
    }

    fn has_twin(&self, glyph: &Glyph) -> bool {
        let reach = (0.5 * glyph.width).max(0.02 * glyph.size);
        self.near(glyph).any(|own| own.letter == glyph.letter && (own.x - glyph.x).abs() < reach)
    }

    fn collides(&self, glyph: &Glyph) -> bool {
        let middle = glyph.x + glyph.width / 2.0;
        let covers = |own: &Glyph| own.letter != ' ' && own.x < middle && middle < own.end();
        glyph.letter != ' ' && !is_combining_mark(glyph.letter) && self.near(glyph).any(covers)
    }

    /// How far away the next run may start and still continue this one.
    fn widest_gap_before(&self, next: &Self, draws_spaces: bool) -> f32 {
        let (Some(last), Some(first)) = (self.glyphs.last(), next.glyphs.first()) else {
            return 0.0;
        };
        let (length, before_word) = (self.glyphs.len(), first.letter.is_alphabetic());
        match last.letter {
            // Accountants set the currency at the far side of its cell.
            '$' | '£' | '€' | '¥' if length == 1 && !before_word => 8.0,
            '☐' | '☒' if length == 1 => 2.0,
            _ if self.drawn.abs_diff(next.drawn) > 1 => WIDEST_SPACE,
            // The number or bullet of a list's item.
            '.' | ')' if length <= 4 && before_word => 3.0,
            '•' if length == 1 => 3.0,
            bullet if length <= 2 && before_word && !bullet.is_alphanumeric() && bullet != '%' => {
                2.0
            }

            // On a page that draws its spaces, a gap without one is not between words.
            _ if draws_spaces && self.ends_bare => WIDEST_SPACE,
            '0'..='9' if first.letter.is_ascii_digit() => WIDEST_FIXED_SPACE,
            _ => 0.95,
        }
    }

    fn into_piece(self) -> Piece {
        let Self { left, right, baseline, size, drawn, .. } = self;
        let text = script::in_reading_order(self.text());
        Piece { text, left, right, baseline, size, drawn: Some(drawn) }
    }

    fn text(&self) -> String {
        let word_space = WORD_SPACE + self.letter_spacing();
        let mut text = String::with_capacity(self.glyphs.len() + 8);
        let (mut last, mut right, mut is_spaced) = (None::<&Glyph>, self.left, false);
        for glyph in self.glyphs.iter() {
            if glyph.letter == ' ' {
                is_spaced = true;
                continue;
            }
            let mut letter = glyph.letter;
            if let Some(last) = last {
                let gap = (glyph.x - right) / glyph.size.max(last.size);
                let is_unspaced =
                    || script::is_unspaced(last.letter) && script::is_unspaced(letter);
                let is_raised = || {
                    last.letter.is_ascii_digit()
                        && letter.is_ascii_digit()
                        && last.y - glyph.y > 0.2 * last.size
                };
                if is_spaced && gap > 0.03
                    || gap > word_space && (gap > WIDEST_SPACE || !is_unspaced())
                {
                    text.push(' ');
                } else if let Some(whole) = accented(last, glyph) {
                    text.pop();
                    letter = whole;
                } else if is_raised() {
                    // A footnote's number or an exponent must not become another digit.
                    text.push('^');
                }
            }
            push_unless_filler(&mut text, letter);
            (last, right, is_spaced) = (Some(glyph), right.max(glyph.end()), false);
        }
        text
    }

    /// The gap that all letters keep from each other, where a heading is spaced out.
    fn letter_spacing(&self) -> f32 {
        let pairs = self.glyphs.iter().zip(self.glyphs.iter().skip(1));
        let (mut least, mut count) = (WIDEST_SPACE, 0);
        for (a, b) in pairs.filter(|(a, b)| a.letter.is_alphabetic() && b.letter.is_alphabetic()) {
            (least, count) = (least.min((b.x - a.end()) / a.size), count + 1);
            if least <= 0.0 {
                return 0.0;
            }
        }
        if count >= 3 && least < WIDEST_SPACE { least } else { 0.0 }
    }
}

/// Shortens leaders, the blanks of a form and runs of unknown glyphs, which only cost tokens.
fn push_unless_filler(text: &mut String, letter: char) {
    match letter {
        '.' if text.ends_with(". . . ") => _ = text.pop(),
        '.' if text.ends_with("....") => {}
        '_' if text.ends_with("____") => {}
        char::REPLACEMENT_CHARACTER if text.ends_with(letter) => {}
        _ => text.push(letter),
    }
}

/// A gap between words is wider than this.
const WORD_SPACE: f32 = 0.1;
/// A gap wider than this may be one between cells or columns.
const WIDEST_SPACE: f32 = 0.45;
/// A space of a typewriter font is just narrower than this.
const WIDEST_FIXED_SPACE: f32 = 0.65;
