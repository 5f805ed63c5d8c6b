//! Words, reading order, tables and scripts.

use super::builder::{Pdf, at, column, unicode_at};

fn text(content: &str) -> String {
    Pdf::of(content).read().text()
}

fn unicode_text(encoding: &str, content: &str) -> String {
    let mut pdf = Pdf::of(content);
    pdf.unicode_font(encoding);
    pdf.read().text()
}

#[test]
fn finds_words_however_they_are_drawn() {
    let cases = [
        ("[(T) 80 (o) -20 (tal) -280 (due)] TJ", "Total due"),
        ("3 Tc (SPACED OUT) Tj", "SPACED OUT"),
        ("($) Tj 50 0 Td (1,200) Tj", "$ 1,200"),
        ("[(100) -800 (200)] TJ", "100 | 200"),
        ("(Bold) Tj 0.3 0 Td (Bold) Tj", "Bold"),
        ("(1) Tj 0.3 0 Td (1) Tj 5.26 0 Td (1) Tj 0.3 0 Td (1) Tj", "11"),
        ("[(caf\\264) 440 (e)] TJ", "café"),
        ("(1200) Tj /F 6 Tf 4 Ts (3) Tj", "1200^3"),
        ("(Index . . . . . . . . . 7) Tj", "Index . . . 7"),
        ("/Span << /ActualText (ffi) >> BDC (X) Tj EMC (x) Tj", "ffix"),
        ("/Span << /ActualText (quite another sentence) >> BDC (X) Tj EMC", "X"),
        ("(\\225) Tj 18 0 Td (An item) Tj", "• An item"),
    ];
    for (drawing, expected) in cases {
        assert_eq!(text(&format!("BT /F 10 Tf 50 700 Td {drawing} ET")).trim_end(), expected);
    }
}

#[test]
fn mends_a_hyphenated_word_but_not_an_address() {
    let lines = ["an opera-", "tional note to help@north-", "wind.example"];
    assert_eq!(text(&column(50, 700, &lines)), "an operational note to help@north-wind.example\n");
}

#[test]
fn reads_columns_one_after_the_other_in_any_order_of_drawing() {
    let side = |name: &str| -> Vec<String> {
        (1..=10).map(|line| format!("the {name} column goes on in line {line}")).collect()
    };
    let (left, right) = (side("left"), side("right"));
    let draw = |x, lines: &[String]| -> Vec<String> {
        (0..).zip(lines).map(|(row, line)| at(x, 700 - 12 * row, line)).collect()
    };
    let (first, second) = (draw(50, &left), draw(230, &right));
    let title = at(120, 720, "A title that stands over both columns");
    let by_line: String = first.iter().zip(&second).map(|(a, b)| format!("{a}{b}")).collect();
    let expected = format!(
        "A title that stands over both columns\n\n{}\n\n{}\n",
        left.join("\n"),
        right.join("\n")
    );
    for body in [first.concat() + &second.concat(), second.concat() + &first.concat(), by_line] {
        assert_eq!(text(&(body + &title)), expected);
    }
}

#[test]
fn keeps_rows_and_empty_cells_in_any_order_of_drawing() {
    let table = [
        ["Date", "Details", "Debit", "Credit"],
        ["01.03.", "Rent for March", "950.00", ""],
        ["02.03.", "Salary", "", "3,100.00"],
        ["05.03.", "Groceries", "61.20", ""],
    ];
    let expected = "Date | Details | Debit | Credit\n01.03. | Rent for March | 950.00\n\
                    02.03. | Salary | | 3,100.00\n05.03. | Groceries | 61.20\n";
    let mut cells: Vec<(i32, i32)> = (0..16).map(|cell| (cell / 4, cell % 4)).collect();
    let draw = |cells: &[(i32, i32)]| -> String {
        let cell = |&(row, column): &(i32, i32)| {
            at(50 + 120 * column, 700 - 14 * row, table[row as usize][column as usize])
        };
        cells.iter().map(cell).collect()
    };
    assert_eq!(text(&draw(&cells)), expected);
    cells.sort_by_key(|&(_, column)| column);
    assert_eq!(text(&draw(&cells)), expected);
    for seed in 0..50 {
        fastrand::Rng::with_seed(seed).shuffle(&mut cells);
        assert_eq!(text(&draw(&cells)), expected, "seed {seed}");
    }
}

#[test]
fn a_wrapped_cell_stays_in_its_row() {
    let row = |y, number, lines: &[&str], price| {
        at(50, y, number) + &column(90, y, lines) + &at(300, y, price)
    };
    let content = row(700, "1", &["Oak table with", "two drawers"], "400.00")
        + &row(670, "2", &["Chair"], "90.00");
    assert_eq!(text(&content), "1 | Oak table with two drawers | 400.00\n2 | Chair | 90.00\n");
}

#[test]
fn labels_meet_the_values_that_were_drawn_later() {
    let content =
        column(50, 700, &["Invoice:", "Customer:"]) + &column(150, 700, &["A-17", "Northwind"]);
    assert_eq!(text(&content), "Invoice: | A-17\nCustomer: | Northwind\n");
}

#[test]
fn a_rule_parts_cells_that_nearly_touch() {
    let cells = at(50, 700, "100") + &at(72, 700, "200");
    assert_eq!(text(&format!("{cells} 70 695 m 70 712 l S")), "100 | 200\n");
}

#[test]
fn reads_turned_pages_and_turned_text() {
    let lines = column(50, 500, &["First line", "Second line"]);
    for rotation in [90, 180, 270] {
        let mut pdf = Pdf::default();
        pdf.page(&lines, &format!("/Rotate {rotation}"));
        assert_eq!(pdf.read().text(), "First line\nSecond line\n");
    }
    let margin = "BT /F 10 Tf 0 1 -1 0 20 480 Tm (Margin) Tj ET";
    assert_eq!(text(&format!("{margin} {lines}")), "First line\nSecond line\n\nMargin\n");
}

#[test]
fn reads_right_to_left_with_numbers_and_columns_in_order() {
    // As they lie from left to right.
    let [total, shekels] = ["סך הכל", "שקל"].map(|word| word.chars().rev().collect::<String>());
    let content = unicode_at(100, 700, &format!("{shekels} 125")) + &unicode_at(400, 700, &total);
    assert_eq!(unicode_text("Identity-H", &content), "סך הכל | 125 שקל\n");
    // Meem, a lam-alef ligature and seen, in their positional forms.
    assert_eq!(
        unicode_text("Identity-H", &unicode_at(100, 700, "\u{fee1}\u{fefc}\u{feb3}")),
        "سلام\n"
    );
}

#[test]
fn reads_japanese_across_and_down() {
    let across = format!("2 Tc {}", unicode_at(100, 700, "請求書"));
    assert_eq!(unicode_text("Identity-H", &across), "請求書\n");
    let down = unicode_at(285, 700, "次の行") + &unicode_at(300, 700, "最初の行");
    assert_eq!(unicode_text("Identity-V", &down), "最初の行\n次の行\n");
}

#[test]
fn knows_the_predefined_east_asian_encodings() {
    let mut pdf = Pdf::of("BT /J 10 Tf 50 700 Td <93fa967b> Tj ET");
    pdf.fonts = "/J << /Subtype /Type0 /Encoding /90ms-RKSJ-H /DescendantFonts [<< >>] >>".into();
    assert_eq!(pdf.read().text(), "日本\n");
}
