//! The one way that tables are written: a line for each row, cells parted by ` | `.

/// Renders rows, leaving out empty rows, columns that are empty throughout, and trailing empty cells.
pub fn render<Row: AsRef<[Cell]>, Cell: AsRef<str>>(rows: &[Row]) -> String {
    let is_filled = |cell: &Cell| !cell.as_ref().trim().is_empty();
    let mut used = vec![false; rows.iter().map(|row| row.as_ref().len()).max().unwrap_or(0)];
    for row in rows {
        for (used, cell) in used.iter_mut().zip(row.as_ref()) {
            *used |= is_filled(cell);
        }
    }

    let line = |cells: &Row| {
        let kept = cells.as_ref().iter().zip(&used).filter(|(_, used)| **used);
        row(&kept.map(|(text, _)| text).collect::<Vec<_>>())
    };
    rows.iter().map(line).collect()
}

/// Renders one row and its line end, for tables too long to hold. An empty row gives nothing.
pub fn row<Cell: AsRef<str>>(cells: &[Cell]) -> String {
    let mut line = String::new();
    let Some(last) = cells.iter().rposition(|text| !text.as_ref().trim().is_empty()) else {
        return line;
    };
    for (column, text) in cells.iter().take(last + 1).enumerate() {
        if column > 0 {
            line.push_str(if line.ends_with(' ') { "| " } else { " | " });
        }
        line.push_str(&cell(text.as_ref()));
    }
    line + "\n"
}

/// Puts a cell's text on one line, with its own bars escaped so that it stays one cell.
pub fn cell(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for word in text.split_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    if line.contains('|') { line.replace('|', "\\|") } else { line }
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_columns_aligned_and_drops_what_is_empty() {
        let rows = [
            ["a", "", "b", "c"],
            ["", "", "", " "],
            ["x|y", "", "", "two\nlines"],
            ["", "", "z", ""],
        ];
        assert_eq!(super::render(&rows), "a | b | c\nx\\|y | | two lines\n | z\n");
    }
}
