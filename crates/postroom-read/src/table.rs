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

    let mut table = String::new();
    for row in rows.iter().map(AsRef::as_ref) {
        let Some(last) = row.iter().rposition(is_filled) else { continue };
        let cells = row.iter().take(last + 1).zip(&used).filter(|(_, used)| **used);
        for (column, (text, _)) in cells.enumerate() {
            if column > 0 {
                table.push_str(if table.ends_with(' ') { "| " } else { " | " });
            }
            table.push_str(&cell(text.as_ref()));
        }
        table.push('\n');
    }
    table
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
