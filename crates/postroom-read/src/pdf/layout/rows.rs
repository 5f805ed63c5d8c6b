//! Writes a region as lines of text and rows of tables. Distances are in ems.

use super::columns::Region;
use super::pieces::Piece;
use super::{Rules, is_ruled, lines, script};

pub(super) fn write(region: &Region<'_>, rules: &Rules, text: &mut String) {
    let rows = rows(cells(region, rules));
    let mut above: Option<&Piece> = None;
    for table in tables(&rows) {
        let grid = Grid::new(table);
        let first = table.first().and_then(|row| row.0.first()).map(Cell::first);
        if above.zip(first).is_some_and(|(a, b)| b.top() - a.bottom() > PARAGRAPH_GAP * a.size) {
            text.push('\n');
        }
        for row in table {
            row.write(&grid, rules, text);
        }
        above = table.last().and_then(Row::lowest);
    }
}

/// Lines that were drawn one after the other, each beneath the last: a paragraph or a table's cell.
struct Cell<'p> {
    head: Line<'p>,
    rest: Vec<Line<'p>>,
    left: f32,
    right: f32,
    /// How far it could grow before it met a neighbour on any of its lines.
    room: (f32, f32),
}

impl<'p> Cell<'p> {
    fn new(line: Line<'p>) -> Self {
        Self {
            left: line.first.left,
            right: line.right(),
            head: line,
            rest: Vec::new(),
            room: line.room,
        }
    }

    fn push(&mut self, line: Line<'p>) {
        (self.left, self.right) = (self.left.min(line.first.left), self.right.max(line.right()));
        self.room = (self.room.0.max(line.room.0), self.room.1.min(line.room.1));
        self.rest.push(line);
    }

    fn lines(&self) -> impl Iterator<Item = &Line<'p>> {
        std::iter::once(&self.head).chain(&self.rest)
    }

    fn first(&self) -> &'p Piece {
        self.head.first
    }

    fn last(&self) -> &'p Piece {
        self.last_line().first
    }

    fn last_line(&self) -> &Line<'p> {
        self.rest.last().unwrap_or(&self.head)
    }

    fn overlap(&self, (left, right): (f32, f32)) -> f32 {
        self.right.min(right) - self.left.max(left)
    }

    fn span(&self) -> (f32, f32) {
        (self.left, self.right)
    }

    fn wraps_to(&self, line: &Line<'_>, rules: &Rules) -> bool {
        let (above, below) = (self.last(), line.first);
        let fits = |span: (f32, f32), room: (f32, f32)| room.0 <= span.0 && span.1 <= room.1;
        let (left, right) = (above.left.max(below.left), above.right.min(below.right));
        (0.6..MOST_LEADING).contains(&((below.baseline - above.baseline) / above.size))
            && (above.size - below.size).abs() < 0.25 * above.size
            && left < right
            && fits(self.span(), line.room)
            && fits((below.left, line.right()), self.room)
            && below.drawn.is_some()
            && !(above.is_label() && below.is_label()
                || self.last_line().is_amount()
                || line.is_amount())
            && !is_ruled(
                &rules.level,
                (above.bottom(), below.baseline - 0.5 * below.size),
                left.midpoint(right),
            )
    }
}

/// A piece, with those that follow it where justifying has torn the line apart.
#[derive(Clone, Copy)]
struct Line<'p> {
    first: &'p Piece,
    rest: &'p [&'p Piece],
    /// From the piece before it to the piece after it.
    room: (f32, f32),
}

impl Line<'_> {
    /// Whether it is a figure in a row, which is a cell of its own.
    fn is_amount(&self) -> bool {
        self.room != OPEN && self.first.is_figure()
    }

    fn right(&self) -> f32 {
        self.rest.last().unwrap_or(&self.first).right
    }
}

fn cells<'p>(region: &'p Region<'p>, rules: &Rules) -> Vec<Cell<'p>> {
    let mut lines = Vec::new();
    for (index, pieces) in region.iter().enumerate() {
        let neighbours = [-2, -1, 1, 2].map(|step| region.get(index.wrapping_add_signed(step)));
        match pieces.split_first() {
            Some((first, rest))
                if neighbours.iter().flatten().any(|it| is_justified(pieces, it, rules)) =>
            {
                lines.push(Line { first, rest, room: OPEN });
            }
            _ => lines.extend(pieces.iter().enumerate().map(|(index, first)| {
                let before = pieces.get(index.wrapping_sub(1)).map_or(OPEN.0, |it| it.right);
                let after = pieces.get(index + 1).map_or(OPEN.1, |it| it.left);
                Line { first, rest: &[], room: (before.min(first.left), after.max(first.right)) }
            })),
        }
    }
    lines.sort_by_key(|line| line.first.drawn);

    let mut cells: Vec<Cell<'p>> = Vec::new();
    for line in lines {
        match cells.last_mut() {
            Some(cell) if cell.wraps_to(&line, rules) => cell.push(line),
            _ => cells.push(Cell::new(line)),
        }
    }
    unstack(cells)
}

/// Whether the gaps in a line only stretch it to the width of an unbroken line near it.
fn is_justified(pieces: &[&Piece], neighbour: &[&Piece], rules: &Rules) -> bool {
    let ([whole], [.., last]) = (neighbour, pieces) else { return false };
    let mut pairs = pieces.iter().zip(pieces.iter().skip(1));
    let gaps = pairs.clone().map(|(a, b)| (b.left - a.right) / whole.size);
    let (least, most) =
        gaps.fold((f32::MAX, 0.0), |(least, most), gap| (gap.min(least), gap.max(most)));
    let is_even = pieces.len() > 2 && most - least < 0.1;
    (last.right - whole.right).abs() < 0.3 * whole.size
        && (last.baseline - whole.baseline).abs() < 2.8 * whole.size
        && least >= 0.0
        && most < if is_even { 5.0 } else { 2.0 }
        && !pairs.any(|(a, b)| is_ruled(&rules.upright, (a.right, b.left), a.baseline))
}

/// A table that was drawn column by column has left whole columns as cells. They are cut again
/// wherever a new cell starts beside them, or at every line if another column matches them.
fn unstack(cells: Vec<Cell<'_>>) -> Vec<Cell<'_>> {
    let mut starts: Vec<(&Piece, &Piece, usize)> =
        cells.iter().map(|cell| (cell.first(), cell.last(), cell.rest.len())).collect();
    starts.sort_by(|a, b| a.0.baseline.total_cmp(&b.0.baseline));
    let starts_beside = |piece: &Piece| {
        let first = starts.partition_point(|it| it.0.baseline < piece.baseline - 0.2 * piece.size);
        let level = starts.iter().skip(first).take_while(|it| piece.is_level_with(it.0));
        level.filter(|it| !std::ptr::eq(it.0, piece)).copied().collect::<Vec<_>>()
    };

    let mut cut = Vec::with_capacity(cells.len());
    for cell in cells {
        let beside = if cell.rest.is_empty() { Vec::new() } else { starts_beside(cell.first()) };
        if beside.is_empty() {
            cut.push(cell);
            continue;
        }
        let is_matched = cell.rest.len() >= 3
            && (beside.iter()).any(|&(_, last, rest)| {
                rest == cell.rest.len() && last.is_level_with(cell.last()) && is_list(&cell)
            });
        let mut part = Cell::new(cell.head);
        for &line in &cell.rest {
            let is_under_start = |below: &Piece| {
                beside
                    .iter()
                    .any(|(above, ..)| above.left < below.right && below.left < above.right)
            };
            if is_matched || starts_beside(line.first).iter().any(|it| is_under_start(it.0)) {
                cut.push(std::mem::replace(&mut part, Cell::new(line)));
            } else {
                part.push(line);
            }
        }
        cut.push(part);
    }
    cut
}

/// Whether a cell's lines are entries of their own, rather than one wrapped sentence.
fn is_list(cell: &Cell<'_>) -> bool {
    let goes_on = |line: &&Line<'_>| {
        line.first
            .text
            .starts_with(|letter: char| letter.is_lowercase() || script::is_unspaced(letter))
    };
    cell.rest.len() >= 12 || cell.rest.iter().filter(goes_on).count() * 4 < cell.rest.len()
}

/// Cells side by side, from left to right.
struct Row<'p>(Vec<Cell<'p>>);

/// Cells that start lower down still join a row if they fit into it, as centred ones do.
fn rows(cells: Vec<Cell<'_>>) -> Vec<Row<'_>> {
    let mut rows: Vec<Row<'_>> = Vec::new();
    for line in lines(cells, |cell| cell.first().place()) {
        match rows.last_mut() {
            Some(row) if line.iter().all(|cell| row.has_room_for(cell)) => {
                row.0.extend(line);
                row.0.sort_by(|a, b| a.left.total_cmp(&b.left));
            }
            _ => rows.push(Row(line)),
        }
    }
    rows
}

impl<'p> Row<'p> {
    fn lowest(&self) -> Option<&'p Piece> {
        self.0.iter().map(Cell::last).max_by(|a, b| a.baseline.total_cmp(&b.baseline))
    }

    fn has_room_for(&self, cell: &Cell<'_>) -> bool {
        let first = cell.first();
        self.lowest().is_some_and(|lowest| first.top() + 0.3 * first.size < lowest.bottom())
            && self.0.iter().all(|own| own.overlap(cell.span()) <= 0.0)
    }

    fn is_just_above(&self, next: &Self) -> bool {
        let lines = self.lowest().zip(next.0.first().map(Cell::first));
        lines.is_some_and(|(above, below)| below.top() - above.bottom() < TABLE_GAP * above.size)
    }

    /// Whether the line break in a cell is kept. A row keeps to one line, but what was taken for
    /// its first or last cell may include a heading above the row or text below it.
    fn stands_out(&self, index: usize, (above, below): (&Piece, &Piece), rules: &Rules) -> bool {
        let is_walled = |gap, line: &Piece| is_ruled(&rules.upright, gap, line.baseline);
        match self.0.as_slice() {
            [own, others @ ..] if index == 0 => others.first().is_none_or(|next| {
                others.iter().all(|it| {
                    it.first().top() > above.baseline && it.last().is_level_with(own.last())
                }) && !is_walled((own.right, next.left), above)
            }),
            [others @ .., own] if index == others.len() => {
                others.iter().all(|it| {
                    it.last().baseline < below.top() && it.first().is_level_with(own.first())
                }) && others
                    .last()
                    .is_some_and(|before| !is_walled((before.right, own.left), below))
            }
            _ => false,
        }
    }

    fn write(&self, grid: &Grid, rules: &Rules, text: &mut String) {
        let mut column = 0;
        for (index, (cell, own)) in self.0.iter().zip(grid.columns_of(self)).enumerate() {
            for _ in column..own {
                text.push_str(if text.is_empty() || text.ends_with([' ', '\n']) {
                    "| "
                } else {
                    " | "
                });
            }
            column = own;
            let mut above: Option<&Piece> = None;
            for line in cell.lines() {
                if let Some(above) = above {
                    let stands_out = self.stands_out(index, (above, line.first), rules);
                    break_line(text, &line.first.text, stands_out);
                }
                text.push_str(&line.first.text);
                line.rest.iter().for_each(|piece| text.extend([" ", &piece.text]));
                above = Some(line.first);
            }
        }
        text.push('\n');
    }
}

/// Groups the rows of each table. A lone cell stays in a table if it keeps to one column,
/// and is otherwise a group of its own.
fn tables<'r, 'p>(mut rows: &'r [Row<'p>]) -> impl Iterator<Item = &'r [Row<'p>]> {
    std::iter::from_fn(move || {
        let mut model = rows.first()?;
        let mut length = 1;
        for (above, row) in rows.iter().zip(rows.iter().skip(1)) {
            if model.0.len() == 1 || !above.is_just_above(row) {
                break;
            }
            match row.0.as_slice() {
                [lone] if model.0.iter().filter(|it| it.overlap(lone.span()) > 0.0).count() > 1 => {
                    break;
                }
                [_] => {}
                _ => model = row,
            }
            length += 1;
        }
        rows.split_off(..length)
    })
}

/// Ends a line, mending a word that was split at its end. An address keeps its hyphen.
fn break_line(text: &mut String, next: &str, keeps_line: bool) {
    let ending = text.rsplit([' ', '\n']).next().unwrap_or_default();
    if let Some(stem) = ending.strip_suffix(['-', '\u{2010}'])
        && stem.ends_with(char::is_alphabetic)
        && next.starts_with(char::is_lowercase)
    {
        let beginning = next.split(' ').next().unwrap_or_default();
        let is_word = |part: &str| {
            let is_technical = |it: char| it.is_ascii_digit() || "-./@_".contains(it);
            !part.trim_end_matches(|it: char| !it.is_alphanumeric()).contains(is_technical)
        };
        if is_word(stem) && is_word(beginning) {
            text.pop();
        }
    } else if keeps_line {
        text.push('\n');
    } else if !(text.ends_with(script::is_unspaced) && next.starts_with(script::is_unspaced)) {
        text.push(' ');
    }
}

/// A table's columns, so that an amount stays under its heading when the cell before it is empty.
struct Grid(Vec<(f32, f32)>);

impl Grid {
    /// Takes the columns from the fullest rows.
    fn new(table: &[Row<'_>]) -> Self {
        let most = table.iter().map(|row| row.0.len()).max().unwrap_or_default();
        let mut fullest = table.iter().filter(|row| row.0.len() == most && most > 2);
        let spans = |row: &Row<'_>| row.0.iter().map(Cell::span).collect::<Vec<_>>();
        let mut columns = fullest.next().map(spans).unwrap_or_default();
        for row in fullest {
            let both = columns.iter().zip(&row.0);
            let wider: Vec<_> =
                both.map(|(own, cell)| (own.0.min(cell.left), own.1.max(cell.right))).collect();
            if wider.is_sorted_by(|a, b| a.1 <= b.0) {
                columns = wider;
            }
        }
        Self(columns)
    }

    /// The column of each cell, or simply their order where they do not fit the columns.
    fn columns_of(&self, row: &Row<'_>) -> Vec<usize> {
        let nearest = |cell: &Cell<'_>| {
            let overlaps = self.0.iter().map(|&column| cell.overlap(column)).enumerate();
            overlaps.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(column, _)| column)
        };
        let in_order = || (0..row.0.len()).collect();
        if row.0.len() == 1 || row.0.len() == self.0.len() {
            return in_order();
        }
        let columns: Option<Vec<usize>> = row.0.iter().map(nearest).collect();
        columns.filter(|columns| columns.is_sorted_by(|a, b| a < b)).unwrap_or_else(in_order)
    }
}

const OPEN: (f32, f32) = (f32::MIN, f32::MAX);
const MOST_LEADING: f32 = 1.9;
const PARAGRAPH_GAP: f32 = 1.2;
const TABLE_GAP: f32 = 3.5;
