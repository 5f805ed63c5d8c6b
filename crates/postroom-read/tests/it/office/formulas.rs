use super::files::{rows, xlsx};
use super::read;

/// What a row of formulas shows, beside a sheet of data and two defined names.
fn worked_out(formulas: &[&str]) -> String {
    let data = rows(&[&["pen", "2", "1.5"], &["ink", "3", "4"], &["pen", "5", "1"]]);
    let names = r#"<definedNames><definedName name="Counts">'My data'!$B$1:$B$3</definedName>
        <definedName name="Tax">0.25</definedName><definedName name="Ring">Ring+Ring</definedName></definedNames>"#;
    let table = r#"<table displayName="Stock" ref="A1:C3" headerRowCount="0">
        <tableColumn name="Item"/><tableColumn name="Count"/><tableColumn name="Price"/></table>"#;
    let file = xlsx(&[("Sums", &rows(&[formulas])), ("My data", &data)], names);
    read(&file.part("My data", "table", "table", table).bytes()).parts[&1].text.trim().to_owned()
}

#[test]
fn formulas_with_no_stored_value_are_worked_out() {
    for (formula, expected) in [
        ("=SUM(Counts)*(1+Tax)", "12.5"),
        ("=SUM(Stock[Price])", "6.5"),
        (r#"=SUMIFS('My data'!B:B,'My data'!A:A,"pen")"#, "7"),
        ("=SUMPRODUCT('My data'!B1:B3,'My data'!C1:C3)", "20"),
        (r#"=VLOOKUP("ink",'My data'!A:C,3,FALSE)"#, "4"),
        (r#"=_xlfn.XLOOKUP(5,Counts,'My data'!A1:A3)&" é""#, "pen é"),
        (r#"=TEXT(DATE(2024,1,31)+30,"yyyy-mm-dd")"#, "2024-03-01"),
        (r#"=HYPERLINK("https://example.com","Shop")"#, "[Shop](https://example.com)"),
        ("=1/0", "#DIV/0!"),
    ] {
        assert_eq!(worked_out(&[formula]), expected, "{formula}");
    }
}

#[test]
fn what_cannot_be_worked_out_is_shown_as_a_formula_and_so_is_all_that_rests_on_it() {
    let formulas = [
        "=STOCKPRICE(1)",
        "=IFERROR(A1,0)",
        "=[1]Other!A1",
        "=D1+1",
        "=Ring",
        "=IFERROR(MACRO(),0)",
    ];
    assert_eq!(worked_out(&[&formulas[..], &["=1+1"]].concat()), formulas.join(" | ") + " | 2");
}

#[test]
fn stored_values_are_believed_unless_they_are_placeholders() {
    let sheet = "<row><c><f>1+1</f><v>0</v></c><c><f>A1*2</f><v>9</v></c></row>";
    assert_eq!(read(&xlsx(&[("Sheet", sheet)], "").bytes()).text(), "0 | 9\n");
    let stale = xlsx(&[("Sheet", sheet)], r#"<calcPr fullCalcOnLoad="1"/>"#);
    assert_eq!(read(&stale.bytes()).text(), "2 | 9\n");
}

#[test]
fn shared_and_array_formulas_fill_their_cells() {
    let sheet = r#"<row><c><v>2</v></c><c><f t="shared" si="0">A1*$A$1</f></c><c><f t="array" ref="C1:C2">A1:A2+1</f></c></row>
        <row><c><v>3</v></c><c><f t="shared" si="0"/></c></row>"#;
    assert_eq!(read(&xlsx(&[("Sheet", sheet)], "").bytes()).text(), "2 | 4 | 3\n3 | 6 | 4\n");
}

#[test]
fn a_table_total_may_leave_out_the_name_of_its_table() {
    let table = r#"<table displayName="Stock" ref="A1:A4" totalsRowCount="1"><tableColumn name="Net price"/></table>"#;
    let sheet = rows(&[&["Net price"], &["2"], &["3"], &["=SUBTOTAL(109,[Net price])"]]);
    let file = xlsx(&[("Sheet", &sheet)], "").part("Sheet", "table", "table", table);
    assert_eq!(read(&file.bytes()).text(), "Net price\n2\n3\n5\n");
}
