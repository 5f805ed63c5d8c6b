//! Works out the formulas whose file stores no value, as programs other than Excel leave them.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use ironcalc_base::Model;
use ironcalc_base::expressions::token::{Error as CellError, get_error_by_english_name};
use ironcalc_base::types::{self as engine, FormulaValue, SpillValue};

use super::formula_text::Scope;
use super::{Cell, Format, Sheet, Value, Workbook};

/// Replaces formulas by their values where it can, and says whether it did so for any.
pub(super) fn work_out(book: &mut Workbook, deadline: Instant) -> bool {
    let is_needed = book.sheets.iter().any(|sheet| sheet.formulas().next().is_some());
    if !is_needed || estimated_bytes(book) > MAX_BYTES {
        return false;
    }
    let deadline = deadline.checked_sub(TIME_TO_SHOW).unwrap_or(deadline);
    let results = results(book, deadline).unwrap_or_default();
    let is_any_known = !results.is_empty();
    for (place, mut value) in results {
        let sheet = book.sheets.get_mut(place.sheet);
        let Some(cell) = sheet.and_then(|sheet| sheet.cell(place.row, place.column)) else {
            continue;
        };
        if let Value::Number(number) = &mut value {
            *number -= epoch_shift(book.is_1904, &book.styles, cell);
        }
        cell.value = value;
    }
    is_any_known
}

/// What the workbook and the engine's copy of it would take together, by measured averages.
/// Running out of memory would lose the values that the file does store.
fn estimated_bytes(book: &Workbook) -> usize {
    let rows = book.sheets.iter().flat_map(|sheet| sheet.rows.values());
    let extra = |cell: &Cell| match &cell.value {
        Value::Formula(formula) => 350 + 2 * formula.len(),
        Value::Text(text) => (80 + 2 * text.len()) / Rc::strong_count(text),
        _ => 0,
    };
    rows.flat_map(|row| &row.cells).map(|cell| 120 + extra(cell)).sum()
}

fn results(book: &Workbook, deadline: Instant) -> Option<Vec<(Place, Value)>> {
    let (model, mut unknown) = load(book, deadline).ok()?;
    let mut model = evaluate(model, deadline)?;
    let mut results = Vec::new();
    for place in places(book) {
        match place.results(&model) {
            Some(values) => results.extend(values),
            None => unknown.push(place),
        }
    }
    if unknown.is_empty() {
        return Some(results);
    }

    // IFERROR, COUNT and others turn an unknown value into a plausible, wrong one. So the unknown
    // cells are given a value, and whatever changes with it is not known either.
    for place in unknown {
        let (sheet, row, column) = place.in_engine();
        model.update_cell_with_number(sheet, row, column, PROBE).ok()?;
    }
    let model = evaluate(model, deadline)?;
    results.retain(|(place, value)| place.value(&model).as_ref() == Some(value));
    Some(results)
}

/// The engine cannot be interrupted, so it runs on a thread that is left behind at the deadline.
fn evaluate(mut model: Model<'static>, deadline: Instant) -> Option<Model<'static>> {
    let (sender, receiver) = mpsc::channel();
    let run = move || {
        model.evaluate();
        sender.send(model).is_ok()
    };
    thread::Builder::new().stack_size(STACK_BYTES).spawn(run).ok()?;
    receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
}

/// Copies the workbook into the engine. Also returns the formulas that the engine cannot take.
fn load(book: &Workbook, deadline: Instant) -> Result<(Model<'static>, Vec<Place>), String> {
    let mut model = empty_model(book)?;
    let last_rows = book.sheets.iter().filter_map(|sheet| sheet.rows.keys().next_back());
    let last_row = last_rows.max().map_or(1, |row| *row as i32 + 1);
    let (mut unknown, mut string_indices) = (Vec::new(), HashMap::new());
    for (index, Sheet { rows, .. }) in book.sheets.iter().enumerate() {
        let scope = Scope { names: &book.names, sheet: index, last_row };
        for (row, cell) in
            rows.iter().flat_map(|(row, own)| own.cells.iter().map(move |cell| (*row, cell)))
        {
            let place = Place { sheet: index, row, column: cell.column };
            let (sheet, row, column) = place.in_engine();
            let mut set_error = |error| {
                model.workbook.worksheet_mut(sheet)?.set_cell_with_error(row, column, error, 0)
            };
            match &cell.value {
                Value::Empty => Ok(()),
                Value::Error(name) => {
                    set_error(get_error_by_english_name(name).unwrap_or(CellError::NAME))
                }
                Value::Formula(_) if Instant::now() > deadline => Err("out of time".to_owned()),
                Value::Formula(formula) => match scope.prepare(formula) {
                    Some(formula) => {
                        model.update_cell_with_formula(sheet, row, column, format!("={formula}"))
                    }
                    None => {
                        unknown.push(place);
                        set_error(CellError::NAME)
                    }
                },
                Value::Number(number) => {
                    let number = number + epoch_shift(book.is_1904, &book.styles, cell);
                    model.update_cell_with_number(sheet, row, column, number)
                }
                Value::Shown(shown) => model.update_cell_with_number(sheet, row, column, shown.0),
                // The engine's own way to set text keeps it twice and tries it as a number.
                Value::Text(text) => {
                    let strings = &mut model.workbook.shared_strings;
                    let index = *string_indices.entry(text.as_ptr()).or_insert_with(|| {
                        strings.push(text.to_string());
                        strings.len() as i32 - 1
                    });
                    model.workbook.worksheet_mut(sheet)?.set_cell_with_string(row, column, index, 0)
                }
                Value::Boolean(value) => model.update_cell_with_bool(sheet, row, column, *value),
            }?;
        }
    }
    Ok((model, unknown))
}

fn empty_model(book: &Workbook) -> Result<Model<'static>, String> {
    let mut workbook = Model::new_empty("", "en", "UTC", "en")?.workbook;
    let blank = workbook.worksheets.pop().ok_or("no sheet")?;
    for (sheet_id, sheet) in (1..).zip(&book.sheets) {
        // SUBTOTAL leaves out hidden rows.
        let hidden = sheet.rows.iter().filter(|(_, row)| row.is_hidden).map(|(index, _)| {
            let r = *index as i32 + 1;
            engine::Row {
                r,
                height: 0.,
                custom_format: false,
                custom_height: false,
                s: 0,
                hidden: true,
            }
        });
        let (name, rows) = (sheet.name.clone(), hidden.collect());
        workbook.worksheets.push(engine::Worksheet { name, sheet_id, rows, ..blank.clone() });
    }
    workbook.tables = book.tables.iter().map(|table| (table.name.clone(), table.clone())).collect();
    Model::from_workbook(workbook, "en")
}

fn places(book: &Workbook) -> impl Iterator<Item = Place> {
    book.sheets.iter().enumerate().flat_map(|(sheet, own)| {
        own.formulas().map(move |(row, column, _)| Place { sheet, row, column })
    })
}

/// The engine counts days from 1900 only.
fn epoch_shift(is_1904: bool, styles: &[super::Style], cell: &Cell) -> f64 {
    let style = styles.get(usize::from(cell.style));
    let is_date = style.is_some_and(|style| matches!(style.format, Format::Date(_)));
    if is_1904 && is_date { 1462. } else { 0. }
}

#[derive(Clone, Copy)]
struct Place {
    sheet: usize,
    row: u32,
    column: u16,
}

impl Place {
    fn in_engine(self) -> (u32, i32, i32) {
        (self.sheet as u32, self.row as i32 + 1, i32::from(self.column) + 1)
    }

    /// The value of the formula here, and of the cells that it spills into.
    fn results(self, model: &Model<'_>) -> Option<Vec<(Self, Value)>> {
        let (width, height) = match self.cell(model)? {
            engine::Cell::ArrayFormula { r: size, .. } => size,
            _ => (1, 1),
        };
        let rows = (self.row..).take(height as usize);
        let area = rows.flat_map(|row| {
            (self.column..).take(width as usize).map(move |column| Self { row, column, ..self })
        });
        area.map(|place| Some((place, place.value(model)?))).collect()
    }

    fn value(self, model: &Model<'_>) -> Option<Value> {
        let value = match self.cell(model)? {
            engine::Cell::CellFormula { v, .. } | engine::Cell::ArrayFormula { v, .. } => match v {
                FormulaValue::Unevaluated => return None,
                FormulaValue::Boolean(value) => SpillValue::Boolean(value),
                FormulaValue::Number(value) => SpillValue::Number(value),
                FormulaValue::Text(value) => SpillValue::Text(value),
                FormulaValue::Error { ei, .. } => SpillValue::Error(ei),
            },
            engine::Cell::SpillCell { v, .. } => v,
            _ => return None,
        };
        match value {
            SpillValue::Boolean(value) => Some(Value::Boolean(value)),
            SpillValue::Number(value) => Some(Value::Number(value)),
            SpillValue::Text(value) => Some(Value::Text(value.into())),
            SpillValue::Error(error @ (CellError::DIV | CellError::NA)) => {
                Some(Value::Error(error.to_string().into()))
            }
            // Any other error may be the engine's and not the workbook's.
            SpillValue::Error(_) => None,
        }
    }

    fn cell(self, model: &Model<'_>) -> Option<engine::Cell> {
        let (sheet, row, column) = self.in_engine();
        Some(model.workbook.worksheet(sheet).ok()?.cell(row, column)?.into_owned())
    }
}

const MAX_BYTES: usize = 420 << 20;
const PROBE: f64 = 7919.25;
const STACK_BYTES: usize = 16 << 20;
const TIME_TO_SHOW: Duration = Duration::from_secs(5);
