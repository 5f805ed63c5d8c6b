//! Workbooks: one model that every spreadsheet format is loaded into, and how it is shown.

pub(super) mod csv;
mod format;
mod formula_text;
mod formulas;
pub(super) mod xls;
mod xls_formulas;
mod xls_records;
pub(super) mod xlsx;
mod xlsx_styles;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::ops::RangeInclusive;
use std::rc::Rc;

pub(super) use self::format::Format;
use super::flow::link;
use super::look::Look;
use crate::format::{Input, Output};
use crate::{Error, Unit, table};

#[derive(Default)]
pub(super) struct Workbook {
    pub(super) kind: &'static str,
    pub(super) sheets: Vec<Sheet>,
    pub(super) styles: Vec<Style>,
    pub(super) names: Vec<Name>,
    tables: Vec<ironcalc_base::types::Table>,
    /// Dates count from 1904, as in Excel for the Mac.
    is_1904: bool,
    cells: usize,
}

impl Workbook {
    pub(super) fn new(kind: &'static str) -> Self {
        Self { kind, ..Self::default() }
    }

    /// Counts cells that are about to be stored against the limits of memory and time.
    pub(super) fn admit(&mut self, cells: usize, input: &Input<'_>) -> Result<(), Error> {
        self.cells = self.cells.saturating_add(cells);
        if self.cells > MAX_CELLS {
            return Err(Error::TooLarge(format!("it has more than {MAX_CELLS} cells")));
        }
        if input.out_of_time() { Err(Error::OutOfTime) } else { Ok(()) }
    }

    /// Delivers all that was loaded, and then the first error that loading met.
    pub(super) fn show(mut self, input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
        out.begin(self.kind, Unit::Sheet, self.sheets.len() as u32);
        let error = self.sheets.iter().find_map(|sheet| sheet.error.clone());
        // A sum over cells that were not all loaded would be wrong.
        if error.is_none() && formulas::work_out(&mut self, input.deadline) {
            out.note("the file stores no value for some formulas; postroom worked them out");
        }
        if self.sheets.iter().any(|sheet| sheet.formulas().next().is_some()) {
            out.note("formulas that could not be worked out are shown as written, starting with =");
        }
        for (number, sheet) in (1..).zip(take(&mut self.sheets)) {
            out.title(number, sheet.name.as_str());
            if sheet.error.is_some() {
                let last = sheet.rows.last_key_value().map_or(0, |(row, _)| row.saturating_add(1));
                out.note(cut_short(number, last));
            }
            self.show_sheet(sheet, number, input, out)?;
        }
        error.map_or(Ok(()), Err)
    }

    fn show_sheet(
        &self,
        mut sheet: Sheet,
        number: u32,
        input: &Input<'_>,
        out: &Output<'_>,
    ) -> Result<(), Error> {
        let cells = sheet.rows.values().flat_map(|row| &row.cells);
        let mut columns = BTreeSet::new();
        columns.extend(cells.map(|cell| cell.column));
        let columns = Vec::from_iter(columns);
        let is_hidden = |column: &u16| sheet.hidden_columns.iter().any(|own| own.contains(column));
        let mut unmarked: BTreeSet<u16> = columns.iter().copied().filter(is_hidden).collect();

        let mut text = String::from(if sheet.is_hidden { "[hidden sheet]\n" } else { "" });
        for (index, row) in take(&mut sheet.rows) {
            let mut line = Vec::new();
            for cell in &row.cells {
                let mut shown = self.visible(cell, &sheet, number, out);
                if let Some(target) = sheet.links.get(&(index, cell.column)) {
                    shown = link(&shown, target);
                }
                if let Some(comments) = sheet.comments.get(&(index, cell.column)) {
                    shown += comments;
                }
                if !shown.trim().is_empty() && unmarked.remove(&cell.column) {
                    shown.insert_str(0, "[hidden column] ");
                }
                line.resize(columns.partition_point(|own| *own < cell.column), String::new());
                line.push(shown);
            }
            let line = table::row(&line);
            if row.is_hidden && !line.is_empty() {
                text += "[hidden row] ";
            }
            text += &line;
            if text.len() > CHUNK_BYTES {
                out.text(number, take(&mut text));
                if input.out_of_time() {
                    out.note(cut_short(number, index.saturating_add(1)));
                    return Err(Error::OutOfTime);
                }
            }
        }
        out.text(number, text + &sheet.drawn_text);
        Ok(())
    }

    /// A cell's text, or nothing if it is hidden, which is then reported.
    fn visible(&self, cell: &Cell, sheet: &Sheet, number: u32, out: &Output<'_>) -> String {
        let style = self.styles.get(usize::from(cell.style));
        let text = match (&cell.value, style) {
            (Value::Number(value), Some(style)) => style.format.show(*value, self.is_1904),
            (Value::Number(value), None) => format::general(*value),
            (Value::Shown(shown), _) => shown.1.clone(),
            (Value::Text(text) | Value::Error(text), _) => text.to_string(),
            (Value::Boolean(value), _) => value.to_string().to_uppercase(),
            (Value::Formula(formula), _) => format!("={formula}"),
            (Value::Empty, _) => String::new(),
        };
        let mut look = style.map(|style| style.look).unwrap_or_default();
        look.invisible |= style.is_some_and(|style| matches!(style.format, Format::Concealing));
        look.ground = look.ground.filter(|_| !sheet.is_decorated);
        match look.hiding().filter(|_| !text.trim().is_empty()) {
            Some(hiding) => out.hidden(number, hiding, text),
            None => return text,
        }
        String::new()
    }
}

#[derive(Default)]
pub(super) struct Sheet {
    pub(super) name: String,
    pub(super) is_hidden: bool,
    /// Rows and columns count from 0.
    pub(super) rows: BTreeMap<u32, Row>,
    pub(super) hidden_columns: Vec<RangeInclusive<u16>>,
    links: BTreeMap<(u32, u16), String>,
    comments: BTreeMap<(u32, u16), String>,
    /// The text of boxes and charts that float over the cells.
    pub(super) drawn_text: String,
    /// Tables, rules or a picture colour its cells, so white type may well show.
    pub(super) is_decorated: bool,
    /// Why it was not loaded to its end.
    pub(super) error: Option<Error>,
}

impl Sheet {
    fn cell(&mut self, row: u32, column: u16) -> Option<&mut Cell> {
        self.rows.entry(row).or_default().cell(column)
    }

    fn set(&mut self, row: u32, cell: Cell) {
        self.rows.entry(row).or_default().set(cell);
    }

    pub(super) fn comment(&mut self, row: u32, column: u16, author: &str, text: &str) {
        // Excel starts a comment with its author's name.
        let text =
            text.strip_prefix(author).and_then(|rest| rest.strip_prefix(':')).unwrap_or(text);
        self.cell(row, column);
        let comments = self.comments.entry((row, column)).or_default();
        comments.extend([" ", &super::flow::comment(author, text)]);
    }

    /// The formulas that have no value, with their row and column.
    fn formulas(&self) -> impl Iterator<Item = (u32, u16, &str)> {
        self.rows.iter().flat_map(|(index, row)| {
            row.cells.iter().filter_map(|cell| match &cell.value {
                Value::Formula(formula) => Some((*index, cell.column, &**formula)),
                _ => None,
            })
        })
    }
}

#[derive(Clone, Default)]
pub(super) struct Row {
    pub(super) is_hidden: bool,
    /// In the order of their columns; empty ones are left out.
    pub(super) cells: Vec<Cell>,
}

impl Row {
    fn set(&mut self, cell: Cell) {
        if let Some(own) = self.cell(cell.column) {
            *own = cell;
        }
    }

    fn cell(&mut self, column: u16) -> Option<&mut Cell> {
        let place = self.cells.partition_point(|cell| cell.column < column);
        if self.cells.get(place).is_none_or(|cell| cell.column != column) {
            self.cells.insert(place, Cell { column, style: 0, value: Value::Empty });
        }
        self.cells.get_mut(place)
    }
}

#[derive(Clone)]
pub(super) struct Cell {
    pub(super) column: u16,
    pub(super) style: u16,
    pub(super) value: Value,
}

#[derive(Clone, PartialEq)]
pub(super) enum Value {
    Empty,
    Number(f64),
    /// A number and the text that the file says it is shown as.
    Shown(Box<(f64, String)>),
    Text(Rc<str>),
    Boolean(bool),
    /// Such as `#DIV/0!`.
    Error(Rc<str>),
    /// One with no value, in Excel's notation without the `=`.
    Formula(Rc<str>),
}

#[derive(Default)]
pub(super) struct Style {
    pub(super) format: Format,
    pub(super) look: Look,
}

/// A name that formulas may use for a range, a constant or another formula.
pub(super) struct Name {
    pub(super) name: String,
    /// The only sheet on which it holds.
    pub(super) sheet: Option<usize>,
    pub(super) formula: String,
}

fn cut_short(sheet: u32, last_row: u32) -> String {
    format!("sheet {sheet} was not read beyond row {last_row}")
}

const CHUNK_BYTES: usize = 64 * 1024;
const MAX_CELLS: usize = 5_000_000;
