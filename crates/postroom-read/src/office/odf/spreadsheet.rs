//! OpenDocument spreadsheets, which store each cell's text as it is shown.

use std::collections::HashMap;

use chrono::{NaiveDate, NaiveTime};

use super::styles::Styles;
use crate::Error;
use crate::format::Input;
use crate::office::flow::{comment, link};
use crate::office::look::Look;
use crate::office::sheet::{Cell, Name, Row, Sheet, Style, Value, Workbook};
use crate::office::xml::{Element, Node, Stream};

pub(super) fn load(
    stream: Stream<'_>,
    styles: &Styles<'_>,
    input: &Input<'_>,
) -> Result<Workbook, Error> {
    let mut book = Workbook::new("OpenDocument spreadsheet");
    book.styles.push(Style::default());
    let mut loader =
        Loader { book, styles, style_numbers: HashMap::new(), next_row: 0, next_column: 0 };
    if let Err(error) = loader.load(stream, input) {
        let sheet = loader.book.sheets.last_mut().ok_or_else(|| error.clone())?;
        sheet.error = Some(error);
    }
    Ok(loader.book)
}

struct Loader<'a> {
    book: Workbook,
    styles: &'a Styles<'a>,
    style_numbers: HashMap<String, u16>,
    next_row: u32,
    next_column: u16,
}

impl Loader<'_> {
    fn load(&mut self, mut stream: Stream<'_>, input: &Input<'_>) -> Result<(), Error> {
        while let Some(tag) = stream.next_tag()? {
            match (tag.name(), self.book.sheets.last_mut()) {
                ("table", _) => {
                    let mut sheet = Sheet::default();
                    sheet.name = tag.attribute("name").unwrap_or_default().into();
                    sheet.is_hidden =
                        self.styles.properties(&tag).any(|own| own.flag("display") == Some(false));
                    self.book.sheets.push(sheet);
                    (self.next_row, self.next_column) = (0, 0);
                }
                ("table-column", Some(sheet)) => {
                    let first = self.next_column;
                    self.next_column =
                        first.saturating_add(tag.number("number-columns-repeated").unwrap_or(1));
                    sheet.hidden_columns.extend(
                        is_hidden(&tag).then(|| first..=self.next_column.saturating_sub(1)),
                    );
                }
                ("table-row", _) => self.rows(&stream.complete(tag)?, input)?,
                ("shapes", Some(sheet)) => sheet.drawn_text += &drawn_text(&stream.complete(tag)?),
                ("conditional-format", Some(sheet)) => sheet.is_decorated = true,
                ("named-range", _) => self.book.names.extend(name(&tag)),
                ("tracked-changes" | "dde-links", _) => drop(stream.complete(tag)?),
                _ => {}
            }
        }
        Ok(())
    }

    /// Empty rows and cells are repeated to the edge of the sheet, and are only counted.
    fn rows(&mut self, element: &Element, input: &Input<'_>) -> Result<(), Error> {
        let mut row = Row { is_hidden: is_hidden(element), cells: Vec::new() };
        let (mut column, mut comments, mut drawn) = (0_u16, Vec::new(), String::new());
        for cell in element.children() {
            let columns =
                column..column.saturating_add(cell.number("number-columns-repeated").unwrap_or(1));
            comments.extend(cell.all("annotation").map(|annotation| (column, annotation)));
            drawn.extend(
                cell.children()
                    .filter(|own| !matches!(own.name(), "p" | "annotation"))
                    .map(drawn_text),
            );
            column = columns.end;
            let value = value(cell);
            if value != Value::Empty {
                let style = self.style(cell);
                row.cells.extend(columns.map(|column| Cell {
                    column,
                    style,
                    value: value.clone(),
                }));
            }
        }
        let first = self.next_row;
        self.next_row = first.saturating_add(element.number("number-rows-repeated").unwrap_or(1));
        let filled = first..if row.cells.is_empty() { first } else { self.next_row };
        self.book.admit(filled.len().saturating_mul(row.cells.len()), input)?;
        let Some(sheet) = self.book.sheets.last_mut() else { return Ok(()) };
        sheet.rows.extend(filled.map(|index| (index, row.clone())));
        sheet.drawn_text += &drawn;
        for (column, annotation) in comments {
            let author = annotation.child("creator").map(Element::text).unwrap_or_default();
            sheet.comment(first, column, &author, &paragraphs(annotation));
        }
        Ok(())
    }

    fn style(&mut self, cell: &Element) -> u16 {
        let Some(name) = cell.attribute("style-name") else { return 0 };
        *self.style_numbers.entry(name.into()).or_insert_with_key(|name| {
            self.book
                .styles
                .push(Style { look: self.styles.look(name, Look::default()), ..Style::default() });
            (self.book.styles.len() - 1).try_into().unwrap_or(0)
        })
    }
}

fn is_hidden(element: &Element) -> bool {
    element.attribute("visibility").is_some_and(|visibility| visibility != "visible")
}

fn value(cell: &Element) -> Value {
    let text = paragraphs(cell);
    if let Some(date) = cell.attribute("date-value").and_then(|date| dated(&date, &text)) {
        return date;
    }
    let number = cell.number("value").or_else(|| days(&cell.attribute("time-value")?));
    // A formula that was worked out has a text; a bare zero is a placeholder.
    let number =
        number.filter(|own| *own != 0. || !text.is_empty() || cell.attribute("formula").is_none());
    match (number, cell.flag("boolean-value"), cell.attribute("formula")) {
        (Some(number), ..) if text.is_empty() => Value::Number(number),
        (Some(number), ..) => Value::Shown(Box::new((number, text))),
        (_, Some(value), _) => Value::Boolean(value),
        _ if !text.is_empty() => Value::Text(text.into()),
        (.., Some(formula))
            if cell.child("p").is_none() && cell.attribute("string-value").is_none() =>
        {
            Value::Formula(
                in_excel_notation(formula.split_once('=').map_or(&formula, |(_, own)| own)).into(),
            )
        }
        _ => cell.attribute("string-value").map_or(Value::Empty, |text| Value::Text(text.into())),
    }
}

/// A date in ISO form, with its time of day unless that is midnight and not shown.
fn dated(stored: &str, shown: &str) -> Option<Value> {
    let (date, time) = stored.split_once('T').unwrap_or((stored, "00:00:00"));
    let time = NaiveTime::parse_from_str(time.get(..8)?, "%T").ok()?;
    let moment = date.parse::<NaiveDate>().ok()?.and_time(time);
    let seconds =
        (moment - NaiveDate::from_ymd_opt(1899, 12, 30)?.and_time(NaiveTime::MIN)).num_seconds();
    let is_timed = time != NaiveTime::MIN || shown.contains(':');
    let text = if is_timed { moment.to_string() } else { date.to_owned() };
    Some(Value::Shown(Box::new((seconds as f64 / 86_400., text))))
}

/// A duration such as `PT13H30M00S`, in days.
fn days(duration: &str) -> Option<f64> {
    let fields = duration.strip_prefix("PT")?.split_terminator(['H', 'M', 'S']);
    fields
        .zip([24., 1440., 86_400.])
        .map(|(field, per_day)| Some(field.parse::<f64>().ok()? / per_day))
        .sum()
}

fn drawn_text(shape: &Element) -> String {
    shape
        .find_all("p")
        .map(|paragraph| inline(paragraph) + "\n")
        .filter(|line| line != "\n")
        .collect()
}

fn paragraphs(element: &Element) -> String {
    element.all("p").map(inline).collect::<Vec<_>>().join("\n")
}

fn inline(element: &Element) -> String {
    let piece = |node: &Node| match node {
        Node::Text(text) => text.clone(),
        Node::Element(child) => match (child.name(), child.attribute("href")) {
            ("s" | "tab" | "line-break", _) => " ".into(),
            ("annotation", _) => comment("", &paragraphs(child)),
            (_, Some(target)) => link(&inline(child), &target),
            _ => inline(child),
        },
    };
    element.nodes.iter().map(piece).collect()
}

fn name(range: &Element) -> Option<Name> {
    let formula = in_excel_notation(&format!("[{}]", range.attribute("cell-range-address")?));
    Some(Name { name: range.attribute("name")?.into(), sheet: None, formula })
}

/// Turns `SUM([$Sheet2.A1:.A9];1)` into `SUM(Sheet2!A1:A9,1)`.
fn in_excel_notation(formula: &str) -> String {
    let reference = |reference: &str| {
        let (first, last) = reference.split_once(':').unwrap_or((reference, ""));
        let (sheet, first) = first.rsplit_once('.').unwrap_or(("", first));
        // A range that ends on another sheet keeps that name, and is then not worked out.
        let last = last.strip_prefix(sheet).unwrap_or(last).trim_start_matches('.');
        let unless_empty = |part: &str, mark| if part.is_empty() { "" } else { mark };
        [
            sheet.trim_start_matches('$'),
            unless_empty(sheet, "!"),
            first,
            unless_empty(last, ":"),
            last,
        ]
        .concat()
    };
    let code = |code: &str| -> String {
        let piece = |piece: &str| match piece.split_once(']') {
            Some((inside, rest)) => reference(inside) + &rest.replace(';', ","),
            None => piece.replace(';', ","),
        };
        code.split('[').map(piece).collect()
    };
    let pieces = formula.split('"').enumerate();
    pieces
        .map(|(index, piece)| if index % 2 == 0 { code(piece) } else { piece.into() })
        .collect::<Vec<_>>()
        .join("\"")
}
