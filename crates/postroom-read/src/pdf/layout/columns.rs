//! Cuts a page along the gutters between columns that are read one after the other.
//! The gutters of a table are left alone, so that its rows stay whole.

use std::ops::Range;

use super::lines;
use super::pieces::Piece;

/// Lines from top to bottom, each from left to right.
pub(super) type Region<'p> = Vec<Vec<&'p Piece>>;

/// The regions of a page in reading order.
pub(super) fn split(pieces: Vec<&Piece>) -> Vec<Region<'_>> {
    let mut regions = Vec::new();
    let mut waiting = vec![pieces];
    let mut cuts = 0;
    while let Some(pieces) = waiting.pop() {
        let region = lines(pieces, |piece| piece.place());
        let Some(gutter) = (cuts < MAX_CUTS).then(|| tallest_divide(&region)).flatten() else {
            regions.extend(Some(region).filter(|region| !region.is_empty()));
            continue;
        };
        let [mut above, mut left, mut right, mut below] = Default::default();
        for (index, line) in region.into_iter().enumerate() {
            for piece in line {
                let part: &mut Vec<_> = match index {
                    _ if index < gutter.lines.start => &mut above,
                    _ if index >= gutter.lines.end => &mut below,
                    _ if gutter.is_right_of(piece) => &mut left,
                    _ => &mut right,
                };
                part.push(piece);
            }
        }
        waiting.extend([below, right, left, above]);
        cuts += 1;
    }
    regions
}

/// The tallest gutter that parts two columns.
fn tallest_divide(region: &Region<'_>) -> Option<Gutter> {
    let mut gutters: Vec<Gutter> = Vec::new();
    let mut open: Vec<Gutter> = Vec::new();
    for (index, line) in region.iter().enumerate() {
        open.retain(|gutter| gutter.lines.contains(&index));
        // Columns need not share baselines, so a gap is looked for in the next line too.
        let next = region.get(index + 1).map(Vec::as_slice).unwrap_or_default();
        for piece in line {
            let is_beside = |other: &&&Piece| other.left > piece.right;
            let beside = line.iter().find(is_beside).or_else(|| next.iter().find(is_beside));
            let Some(beside) = beside else { continue };
            let is_known = |it: &Gutter| piece.right <= it.left && it.right <= beside.left;
            if !open.iter().any(is_known) {
                let gutter = Gutter::grow(region, index, piece, beside);
                gutters.push(gutter.clone().trimmed(region));
                open.push(gutter);
            }
        }
    }
    gutters.sort_by_key(|gutter| std::cmp::Reverse(gutter.lines.len()));
    gutters.into_iter().find(|gutter| gutter.divides(region))
}

/// An upright strip that is empty over some lines.
#[derive(Clone)]
struct Gutter {
    left: f32,
    right: f32,
    lines: Range<usize>,
}

impl Gutter {
    /// Extends the gap between two pieces up and down, narrowing it as it must.
    fn grow(region: &Region<'_>, index: usize, before: &Piece, after: &Piece) -> Self {
        let narrowest = 0.5 * before.size.min(after.size);
        let mut gutter = Self { left: before.right, right: after.left, lines: index..index + 1 };
        while gutter.admit(region, gutter.lines.end, gutter.lines.end, narrowest) {
            gutter.lines.end += 1;
        }
        while let Some(above) = gutter.lines.start.checked_sub(1)
            && gutter.admit(region, above, above + 1, narrowest)
        {
            gutter.lines.start = above;
        }
        gutter
    }

    /// Narrows to let a line in, unless it blocks the way or a broad band lies above `boundary`.
    fn admit(
        &mut self,
        region: &Region<'_>,
        index: usize,
        boundary: usize,
        narrowest: f32,
    ) -> bool {
        let Some(line) = region.get(index) else { return false };
        let (mut left, mut right) = (self.left, self.right);
        let start = line.partition_point(|piece| piece.left < left).saturating_sub(2);
        for piece in line.iter().skip(start).take_while(|piece| piece.left < self.right) {
            if piece.left - left > right - piece.right {
                right = right.min(piece.left);
            } else {
                left = left.max(piece.right);
            }
        }
        let is_open = right - left >= narrowest && blank_above(region, boundary) < SECTION_GAP;
        if is_open {
            (self.left, self.right) = (left, right);
        }
        is_open
    }

    /// Leaves out a page's header and footer, which stand apart from its columns.
    fn trimmed(mut self, region: &Region<'_>) -> Self {
        let Range { start, end } = self.lines;
        if self.lines.len() > 8 {
            let is_apart = |index: &usize| blank_above(region, *index) > HEADER_GAP;
            self.lines = (start + 1..start + 3).rfind(is_apart).unwrap_or(start)
                ..(end - 2..end).find(is_apart).unwrap_or(end);
        }
        self
    }

    fn is_right_of(&self, piece: &Piece) -> bool {
        piece.left < self.left
    }

    /// Whether the two sides are read one after the other, rather than row by row.
    fn divides(&self, region: &Region<'_>) -> bool {
        let lines = region.get(self.lines.clone()).unwrap_or_default();
        let [mut left, mut right]: [Vec<&Piece>; 2] = Default::default();
        let mut pairs = Vec::new();
        for line in lines {
            let (before, after) = line.split_at(line.partition_point(|it| self.is_right_of(it)));
            left.extend(before.last());
            right.extend(after.first());
            pairs.extend(before.last().zip(after.first()).filter(|(a, b)| a.is_level_with(b)));
        }
        let fewer = left.len().min(right.len());
        let start_level = left.first().zip(right.first()).is_some_and(|(a, b)| a.is_level_with(b));
        // A few lines side by side are one row, such as a table's headings.
        if fewer < 2 || start_level && left.len().max(right.len()) <= 4 {
            return false;
        }
        let (switches, fields) = self.switches(lines);
        if is_prose(&left) && is_prose(&right) {
            // A table with long cells is drawn row by row, and columns of text line by line at worst.
            return switches <= 3 + fewer / 8
                || switches >= fewer && fewer >= 8 && is_running(&left);
        }
        if switches > 1 + fewer / 8 || fields * 2 >= fewer {
            return false;
        }

        // Each side was drawn on its own, as some programs also draw tables and labelled values.
        let most = |test: fn(&Piece, &Piece) -> bool| {
            pairs.iter().filter(|(a, b)| test(a, b)).count() * 2 >= pairs.len()
        };
        let is_table = pairs.len() * 4 >= fewer * 3
            && (most(|a, b| a.is_label() || a.is_figure() || b.is_figure())
                || pairs.len() >= 3 && most(|a, b| a.ems().min(b.ems()) < SHORT_CELL));
        !is_table && overlap(&left, &right)
    }

    /// How often the drawing crosses the gutter, and how many form fields there are.
    fn switches(&self, lines: &[Vec<&Piece>]) -> (usize, usize) {
        let pieces = lines.iter().flatten();
        let mut sides: Vec<_> =
            pieces.clone().filter_map(|it| Some((it.drawn?, self.is_right_of(it)))).collect();
        sides.sort_unstable();
        (sides.chunk_by(|a, b| a.1 == b.1).count().saturating_sub(1), pieces.count() - sides.len())
    }
}

/// Whether most lines are long.
fn is_prose(lines: &[&Piece]) -> bool {
    let long = lines.iter().filter(|line| line.ems() > PROSE_LINE && !line.is_figure()).count();
    lines.len() >= 4 && long * 2 > lines.len()
}

/// Whether many lines start in the middle of a sentence, as the cells of a table do not.
fn is_running(lines: &[&Piece]) -> bool {
    let goes_on = |line: &&&Piece| line.text.starts_with(char::is_lowercase);
    lines.iter().filter(goes_on).count() * 2 > lines.len()
}

/// Whether two columns stand side by side, and not one above the other.
fn overlap(left: &[&Piece], right: &[&Piece]) -> bool {
    let starts_above_end = |a: &[&Piece], b: &[&Piece]| {
        a.first().zip(b.last()).is_some_and(|(first, last)| first.top() < last.bottom())
    };
    starts_above_end(left, right) && starts_above_end(right, left)
}

/// The height of the empty band above a line, in ems.
fn blank_above(region: &Region<'_>, index: usize) -> f32 {
    let first = |index| region.get(index).and_then(|line: &Vec<&Piece>| line.first());
    let lines = first(index.wrapping_sub(1)).zip(first(index));
    lines.map_or(0.0, |(above, below)| (below.top() - above.bottom()) / above.size.max(below.size))
}

// In ems.
const SECTION_GAP: f32 = 2.5;
const HEADER_GAP: f32 = 1.0;
const PROSE_LINE: f32 = 11.0;
const SHORT_CELL: f32 = 6.0;

/// Bounds the work on a map or a diagram, whose labels have no order anyway.
const MAX_CUTS: usize = 100;
