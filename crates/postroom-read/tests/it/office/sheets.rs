use encoding_rs::{SHIFT_JIS, WINDOWS_1252};
use postroom_read::{Hiding, Options, read_here};

use super::files::{open_document, rows, xlsx};
use super::{hidden, read};

fn shown(value: &str, code: &str, settings: &str) -> String {
    let code = quick_xml::escape::escape(code);
    let styles = format!(
        r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="{code}"/></numFmts>
        <cellXfs><xf numFmtId="164"/></cellXfs></styleSheet>"#
    );
    let file =
        xlsx(&[("Sheet", &rows(&[&[value]]))], settings).part("main", "styles", "styles", &styles);
    read(&file.bytes()).text().trim().to_owned()
}

#[test]
fn numbers_are_shown_as_formatted_and_dates_in_iso_form() {
    for (value, code, expected) in [
        ("1599.99", "#,##0.00", "1,599.99"),
        ("0.025", "0.00%", "2.50%"),
        ("1.005", "0.00", "1.01"),
        ("2.5", "0", "3"),
        ("-1234.5", r#"#,##0.00\ [$€-407];\-#,##0.00\ [$€-407]"#, "-1,234.50 €"),
        ("-1234.5", r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)"#, "$(1,234.50)"),
        ("-2", "0.00;[Red]0.00", "-2.00"),
        ("-2", "[>=1000]#,##0;0.00", "-2.00"),
        ("1999", r#"#,##0,"K""#, "2K"),
        ("1.5", "0.00 USD", "1.5"),
        ("45352.999999", "d/m/yy h:mm", "2024-03-02 00:00"),
        ("45352.5", "hh:mm dd/mm", "2024-03-01 12:00"),
        ("45352.5", "d/m/yy h:mm:ss.00", "2024-03-01 12:00:00.000"),
        ("501", "00000", "00501"),
        ("123456789012", "General", "123456789012"),
        ("0.30000000000000004", "General", "0.3"),
        ("45352", "d/m/yy", "2024-03-01"),
        ("45352", "[$-F800]dddd, mmmm dd, yyyy", "2024-03-01"),
        ("45352", "mmm-yy", "2024-03"),
        ("45352.75", "m/d/yy h:mm AM/PM", "2024-03-01 18:00"),
        ("0.5", "h:mm:ss", "12:00:00"),
        ("1.5", "[h]:mm", "36:00"),
        ("-3", "d/m/yy", "-3"),
    ] {
        assert_eq!(shown(value, code, ""), expected, "{value} as {code}");
    }
    assert_eq!(shown("43890", "d/m/yy", r#"<workbookPr date1904="1"/>"#), "2024-03-01");
}

#[test]
fn hidden_sheets_rows_and_columns_are_marked() {
    let sheet = r#"<cols><col min="3" max="3" hidden="1"/></cols><sheetData>
        <row r="2"><c r="A2" t="s"><v>0</v></c><c r="C2"><v>2</v></c><c r="XFD2" t="b"><v>1</v></c></row>
        <row r="9" hidden="1"><c r="C9"><v>3</v></c></row></sheetData>"#;
    let strings =
        "<sst><si><r><t>Two_x000D_</t></r><r><t>lines</t></r><rPh><t>guide</t></rPh></si></sst>";
    let file = xlsx(&[("Shown", sheet), ("Hidden", &rows(&[&["4"]]))], "").part(
        "main",
        "sharedStrings",
        "strings",
        strings,
    );
    let document = read(&file.bytes());
    assert_eq!(
        document.parts[&1].text,
        "Two lines | [hidden column] 2 | TRUE\n[hidden row]  | 3\n"
    );
    assert_eq!(
        (&*document.parts[&2].title, &*document.parts[&2].text),
        ("Hidden", "[hidden sheet]\n4\n")
    );
}

#[test]
fn cells_carry_their_links_and_comments_and_white_ones_are_reported() {
    let styles = r#"<styleSheet><fonts><font/><font><color rgb="FFFFFFFF"/></font></fonts>
        <fills><fill><patternFill/></fill><fill><patternFill patternType="solid"><fgColor theme="4"/></patternFill></fill></fills>
        <cellXfs><xf/><xf fontId="1" fillId="0"/><xf fontId="1" fillId="1"/></cellXfs></styleSheet>"#;
    let sheet =
        r#"<row><c s="2"><v>1</v></c><c s="1"><v>2</v></c></row><hyperlink ref="A1" r:id="link"/>"#;
    let comments = r#"<comments><author>Ana</author><comment ref="C1" authorId="0"><text><t>Why?</t></text></comment></comments>"#;
    let file = xlsx(&[("Sheet", sheet)], "").part("main", "styles", "styles", styles);
    let document = read(
        &file
            .link("Sheet", "https://example.com")
            .part("Sheet", "comments", "comments", comments)
            .bytes(),
    );
    assert_eq!(document.text(), "[1](https://example.com) | | [comment by Ana: Why?]\n");
    assert_eq!(hidden(&document), [(Hiding::Colour, "2")]);
}

#[test]
fn ods_shows_stored_text_works_out_formulas_and_skips_empty_repeats() {
    let body = r#"<office:spreadsheet><table:table table:name="My data"><table:table-row>
        <table:table-cell office:value="0.25" table:number-columns-repeated="2"><text:p>25%</text:p></table:table-cell>
        <table:table-cell office:date-value="2024-03-01"><text:p>01.03.24</text:p></table:table-cell>
        <table:table-cell table:number-columns-repeated="16381"/></table:table-row>
        <table:table-row table:visibility="collapse"><table:table-cell office:value="0" table:formula="of:=SUM([$'My data'.A1:.B1];YEAR([.C1]))"/></table:table-row>
        <table:table-row table:number-rows-repeated="1048574"><table:table-cell table:number-columns-repeated="16384"/></table:table-row>
        </table:table></office:spreadsheet>"#;
    assert_eq!(
        read(&open_document("", body)).text(),
        "25% | 25% | 2024-03-01\n[hidden row] 2024.5\n"
    );
}

fn csv(bytes: &[u8]) -> String {
    read_here(bytes, "Table.CSV", &Options::default()).text()
}

#[test]
fn csv_reads_the_same_however_it_was_saved() {
    let expected = "Name | Price\nMüller, Söhne | 1,50\nGröße | 2,00\n";
    for text in [
        "Name,Price\n\"Müller, Söhne\",\"1,50\"\nGröße,\"2,00\"",
        "Name, Price\n\"Müller, Söhne\", \"1,50\"\nGröße, \"2,00\"",
        "\u{feff}Name;Price\r\nMüller, Söhne;1,50\r\n;\r\n\r\nGröße;2,00\r\n",
        "Name\tPrice\rMüller, Söhne\t1,50\rGröße\t2,00\r",
        "sep=|\nName|Price\nMüller, Söhne|1,50\nGröße|2,00\n",
    ] {
        assert_eq!(csv(text.as_bytes()), expected, "{text:?}");
    }
    let titled = "Prices, net\n\nName;Price\nMüller, Söhne;1,50\nGröße;2,00\n";
    assert_eq!(csv(&WINDOWS_1252.encode(titled).0), format!("Prices, net\n{expected}"));
    assert_eq!(
        csv(&SHIFT_JIS.encode("名前,住所\n佐藤さん,東京都\n").0),
        "名前 | 住所\n佐藤さん | 東京都\n"
    );
}

#[test]
fn csv_does_not_split_a_lone_column_at_its_decimal_commas() {
    assert_eq!(csv(b"Price\n1,50\n2,00\n"), "Price\n1,50\n2,00\n");
}
