//! Excel 2007 and later (ECMA-376 part 1, 18).

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use ironcalc_base::types::{Table, TableColumn};

use super::formula_text::{address, shifted};
use super::xlsx_styles::styles;
use super::{Cell, Name, Row, Sheet, Value, Workbook};
use crate::Error;
use crate::format::{Input, Output};
use crate::office::drawing;
use crate::office::package::Part;
use crate::office::xml::{Element, Stream};

pub(in crate::office) fn load(
    main: &Part<'_>,
    root: &Element,
    input: &Input<'_>,
    out: &Output<'_>,
) -> Result<Workbook, Error> {
    let mut book = Workbook::new("Excel workbook");
    book.is_1904 = root.child("workbookPr").is_some_and(|properties| properties.is("date1904"));
    book.styles = main.first_xml("styles")?.as_ref().map(styles).unwrap_or_default();
    for name in root.find_all("definedName") {
        let (sheet, formula) = (name.number("localSheetId"), name.text().into_owned());
        if formula.contains('"') {
            out.unshown(formula.as_str());
        }
        book.names.extend(name.attribute("name").map(|name| Name {
            name: name.into(),
            sheet,
            formula,
        }));
    }
    let strings = main.first("sharedStrings")?.map(|part| part.stream(shared_strings));
    let strings = strings.transpose()?.unwrap_or_default();
    let is_stale = root.child("calcPr").is_some_and(|calculation| calculation.is("fullCalcOnLoad"));

    // A sheet of macros has no part.
    for entry in root.find_all("sheet").filter(|entry| !entry.has("id", "")) {
        let mut sheet = Sheet {
            name: entry.attribute("name").unwrap_or_default().into_owned(),
            is_hidden: entry.attribute("state").is_some_and(|state| state != "visible"),
            ..Sheet::default()
        };
        let (shared, arrays) = Default::default();
        let mut loader = Loader {
            book: &mut book,
            sheet: &mut sheet,
            strings: &strings,
            is_stale,
            shared,
            arrays,
        };
        let missing = || Error::damaged("one of its sheets is missing");
        sheet.error = main
            .follow(entry, "id")?
            .ok_or_else(missing)
            .and_then(|part| loader.load(&part, input))
            .err();
        book.sheets.push(sheet);
    }
    Ok(book)
}

struct Loader<'a> {
    book: &'a mut Workbook,
    sheet: &'a mut Sheet,
    strings: &'a [Rc<str>],
    /// The writer asks for recalculation, and the zeros that it stored are placeholders.
    is_stale: bool,
    /// Formulas that several cells share, each with the cell that it is written for.
    shared: HashMap<u32, (u32, u16, String)>,
    /// The first and last cell of each array formula that has no value.
    arrays: Vec<[(u32, u16); 2]>,
}

impl Loader<'_> {
    fn load(&mut self, part: &Part<'_>, input: &Input<'_>) -> Result<(), Error> {
        part.stream(|stream| self.worksheet(stream, part, input))?;
        for table in part.related("table") {
            if let Some(table) = self.table(&table?.xml()?) {
                self.name_table_in_totals(&table);
                self.book.tables.push(table);
            }
        }
        if let Some(comments) = part.first_xml("comments")? {
            self.comments(&comments);
        }
        let Some(canvas) = part.first("drawing")? else { return Ok(()) };
        for element in canvas.xml()?.descendants() {
            let text = match element.name() {
                "txBody" => Some(drawing::paragraphs(element)),
                "graphicData" => drawing::graphic(&canvas, element)?,
                _ => None,
            };
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                self.sheet.drawn_text.extend(["\n", text.trim_end(), "\n"]);
            }
        }
        Ok(())
    }

    fn worksheet(
        &mut self,
        mut stream: Stream<'_>,
        part: &Part<'_>,
        input: &Input<'_>,
    ) -> Result<(), Error> {
        let mut next_row = 0_u32;
        while let Some(tag) = stream.next_tag()? {
            match tag.name() {
                "row" => {
                    let index = tag.number("r").map_or(next_row, |row: u32| row.saturating_sub(1));
                    next_row = index.saturating_add(1);
                    let row = self.row(&stream.complete(tag)?, index);
                    self.book.admit(row.cells.len(), input)?;
                    if !row.cells.is_empty() {
                        self.add(index, row);
                    }
                }
                "col" if tag.is("hidden") => {
                    let column = |name| tag.number(name).map(|own: u16| own.saturating_sub(1));
                    self.sheet
                        .hidden_columns
                        .extend(column("min").zip(column("max")).map(|(min, max)| min..=max));
                }
                "hyperlink" => {
                    let cell = tag.attribute("ref").and_then(|cell| address(&cell));
                    self.sheet.links.extend(cell.zip(part.link(&tag).map(str::to_owned)));
                }
                "tablePart" | "conditionalFormatting" | "picture" => self.sheet.is_decorated = true,
                _ => {}
            }
        }
        Ok(())
    }

    /// Some writers give a row twice; its cells then add up.
    fn add(&mut self, index: u32, row: Row) {
        match self.sheet.rows.get_mut(&index) {
            Some(earlier) => row.cells.into_iter().for_each(|cell| earlier.set(cell)),
            None => self.sheet.rows.extend([(index, row)]),
        }
    }

    fn row(&mut self, element: &Element, index: u32) -> Row {
        let cells = Vec::with_capacity(element.nodes.len());
        let mut row = Row { is_hidden: element.is("hidden"), cells };
        let mut next_column = 0_u16;
        for cell in element.all("c") {
            let column = cell.attribute("r").and_then(|own| column_of(&own)).unwrap_or(next_column);
            next_column = column.saturating_add(1);
            let value = self.value(cell, index, column);
            if value != Value::Empty {
                row.set(Cell { column, style: cell.number("s").unwrap_or(0), value });
            }
        }
        row.cells.shrink_to_fit();
        row
    }

    fn value(&mut self, cell: &Element, row: u32, column: u16) -> Value {
        let stored = cell.child("v").map(Element::text);
        let kind = cell.attribute("t").unwrap_or_default();
        let is_missing = match stored.as_deref() {
            None => cell.child("is").is_none(),
            Some("") => kind != "str" || self.is_stale,
            Some(stored) => self.is_stale && stored == "0" && kind != "s",
        };
        if let Some(formula) =
            cell.child("f").and_then(|own| self.formula(own, row, column, is_missing))
        {
            return Value::Formula(formula.into());
        }
        let covers = |[first, last]: &[(u32, u16); 2]| {
            (first.0..=last.0).contains(&row) && (first.1..=last.1).contains(&column)
        };
        if is_missing && self.arrays.iter().any(covers) {
            return Value::Empty;
        }
        let stored = stored.unwrap_or_default();
        let text =
            |text: &str| if text.is_empty() { Value::Empty } else { Value::Text(text.into()) };
        match (&*kind, cell.child("is")) {
            (_, Some(inline)) => text(&rich_text(inline)),
            ("s", _) => {
                let string =
                    stored.trim().parse().ok().and_then(|index: usize| self.strings.get(index));
                string.filter(|own| !own.is_empty()).cloned().map_or(Value::Empty, Value::Text)
            }
            _ if stored.is_empty() => Value::Empty,
            ("b", _) => Value::Boolean(matches!(&*stored, "1" | "true")),
            ("e", _) => Value::Error(stored.into()),
            ("d", _) => text(stored.trim_end_matches('Z').trim_end_matches("T00:00:00")),
            ("str", _) => text(&unescaped(&stored)),
            _ => stored.trim().parse().map_or_else(|_| text(&stored), Value::Number),
        }
    }

    /// Remembers a shared formula, and returns this cell's own if its value `is_missing`.
    fn formula(
        &mut self,
        formula: &Element,
        row: u32,
        column: u16,
        is_missing: bool,
    ) -> Option<String> {
        let (text, shared) = (formula.text(), formula.number("si"));
        if let Some(id) = shared.filter(|_| !text.is_empty()) {
            self.shared.insert(id, (row, column, text.to_string()));
        }
        let target = text.strip_prefix("HYPERLINK(\"").and_then(|rest| rest.split_once("\","));
        if let Some((target, _)) =
            target.filter(|(own, _)| !own.contains('"') && !own.starts_with('#'))
        {
            self.sheet.links.insert((row, column), target.to_owned());
        }
        if !is_missing {
            return None;
        }
        if formula.has("t", "array") {
            let last = formula.attribute("ref").and_then(|area| address(area.split_once(':')?.1));
            self.arrays.extend(last.map(|last| [(row, column), last]));
        }
        if !text.is_empty() {
            return Some(text.trim_start_matches('=').to_owned());
        }
        let (first_row, first_column, text) = self.shared.get(&shared?)?;
        Some(shifted(
            text,
            row.wrapping_sub(*first_row) as i32,
            i32::from(column) - i32::from(*first_column),
        ))
    }

    fn comments(&mut self, root: &Element) {
        let authors: Vec<_> = root.find_all("author").map(Element::text).collect();
        for comment in root.find_all("comment") {
            let cell = comment.attribute("ref").and_then(|cell| address(&cell));
            let Some(((row, column), text)) = cell.zip(comment.child("text").map(rich_text)) else {
                continue;
            };
            let author = comment.number("authorId").and_then(|index: usize| authors.get(index));
            // A threaded comment is repeated here under a made-up author, after a notice.
            match author.map_or("", |author| author) {
                author if author.starts_with("tc=") => {
                    self.sheet.comment(
                        row,
                        column,
                        "",
                        text.split_once("\nComment:").map_or(&text, |(_, own)| own),
                    );
                }
                author => self.sheet.comment(row, column, author, &text),
            }
        }
    }

    /// A table's totals may say `SUBTOTAL(109,[Price])`, where the engine needs `Table1[Price]`.
    fn name_table_in_totals(&mut self, table: &Table) -> Option<()> {
        let (first, last) = table.reference.split_once(':')?;
        let ((_, left), (row, right)) = (address(first)?, address(last)?);
        for cell in &mut self.sheet.rows.get_mut(&row)?.cells {
            if let Value::Formula(formula) = &mut cell.value
                && formula.starts_with("SUBTOTAL(")
                && (left..=right).contains(&cell.column)
            {
                *formula = formula.replacen(",[", &format!(",{}[", table.name), 1).into();
            }
        }
        Some(())
    }

    /// A table, which formulas may refer to by its name and columns.
    fn table(&self, table: &Element) -> Option<Table> {
        let name = table.attribute("displayName")?.into_owned();
        let column = |column: &Element| {
            Some(TableColumn {
                name: unescaped(&column.attribute("name")?).into(),
                ..TableColumn::default()
            })
        };
        Some(Table {
            display_name: name.clone(),
            name,
            sheet_name: self.sheet.name.clone(),
            reference: table.attribute("ref")?.into_owned(),
            totals_row_count: table.number("totalsRowCount").unwrap_or(0),
            header_row_count: table.number("headerRowCount").unwrap_or(1),
            header_row_dxf_id: None,
            data_dxf_id: None,
            totals_row_dxf_id: None,
            columns: table.find_all("tableColumn").filter_map(column).collect(),
            style_info: Default::default(),
            has_filters: false,
        })
    }
}

fn shared_strings(mut stream: Stream<'_>) -> Result<Vec<Rc<str>>, Error> {
    let mut strings = Vec::new();
    while let Some(tag) = stream.next_tag()? {
        if tag.name() == "si" {
            strings.push(rich_text(&stream.complete(tag)?).into());
        }
    }
    Ok(strings)
}

/// A string's runs, without its phonetic guide.
fn rich_text(string: &Element) -> String {
    let runs = string.children().filter_map(|child| match child.name() {
        "t" => Some(child),
        "r" => child.child("t"),
        _ => None,
    });
    runs.fold(String::new(), |text, run| text + &unescaped(&run.text()))
}

/// Undoes `_x000D_`, which is how characters that XML forbids are written.
fn unescaped(text: &str) -> Cow<'_, str> {
    let Some((head, tail)) = text.split_once("_x") else { return text.into() };
    let mut plain = head.to_owned();
    for piece in tail.split("_x") {
        let escape = piece.split_once('_').filter(|(hex, _)| hex.len() == 4);
        let letter = |hex| char::from_u32(u32::from_str_radix(hex, 16).ok()?);
        match escape.and_then(|(hex, rest)| Some((letter(hex)?, rest))) {
            Some((letter, rest)) => plain.extend([letter].into_iter().chain(rest.chars())),
            None => plain.extend(["_x", piece]),
        }
    }
    plain.into()
}

/// The column of an address. This runs for every cell, where a full parse would double the time.
fn column_of(address: &str) -> Option<u16> {
    let mut letters = address.bytes().take_while(u8::is_ascii_uppercase);
    let add = |column: u16, letter| column.checked_mul(26)?.checked_add(u16::from(letter - b'@'));
    letters.try_fold(0, add)?.checked_sub(1)
}
