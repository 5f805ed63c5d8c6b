use postroom_read::{Error, Options, read_here};

use super::files::{compound, docx, open_document, rows, xlsx, zip};
use super::legacy::{NO_RESULT, doc, ppt, xls};
use super::word::RTF;

fn error(bytes: &[u8]) -> Error {
    read_here(bytes, "attachment", &Options::default()).error.unwrap()
}

#[test]
fn files_with_other_encryption_say_so() {
    let (mut doc, mut ppt) = (doc(), ppt());
    doc[0].1[11] |= 1;
    ppt[0].1[12..16].copy_from_slice(&0xf3d1_c4df_u32.to_le_bytes());
    for file in [
        compound(&[("EncryptedPackage", vec![0])]),
        compound(&doc),
        compound(&ppt),
        compound(&[("Workbook", b"\x09\x08\x02\0\0\x06\x2f\0\0\0".to_vec())]),
        zip(&[
            ("content.xml", ""),
            ("META-INF/manifest.xml", "<manifest><encryption-data/></manifest>"),
        ]),
    ] {
        assert!(error(&file).to_string().contains("encrypted"));
    }
}

#[test]
fn endless_nesting_and_repetition_are_refused() {
    let nested = "<w:tbl><w:tr><w:tc>".repeat(1000) + &"</w:tc></w:tr></w:tbl>".repeat(1000);
    let repeated = r#"<office:spreadsheet><table:table><table:table-row table:number-rows-repeated="1000000">
        <table:table-cell office:value="1" table:number-columns-repeated="1000"/></table:table-row></table:table></office:spreadsheet>"#;
    for file in
        [docx(&nested).bytes(), "{\\rtf1".repeat(5000).into_bytes(), open_document("", repeated)]
    {
        assert!(matches!(error(&file), Error::TooLarge(_)));
    }
}

#[test]
fn a_broken_sheet_costs_only_its_own_rest() {
    let broken = rows(&[&["1"]]) + "<row><c></row>";
    let file = xlsx(&[("Broken", &broken), ("Whole", &rows(&[&["=SUM(Broken!A:A)"]]))], "");
    let document = read_here(&file.bytes(), "attachment", &Options::default());
    assert_eq!(document.text(), "1\n\n=SUM(Broken!A:A)\n");
    assert!(document.notes.contains(&"sheet 1 was not read beyond row 1".to_owned()));
    assert!(matches!(document.error, Some(Error::Damaged(_))));
}

#[test]
fn the_largest_row_numbers_overflow_nothing() {
    let sheet = r#"<row><c><f si="0">A2</f><v>1</v></c></row><row r="2147483648"><c><f si="0"/></c></row>
        <row r="4294967295"/><row><c><v>2</v></c></row><row><c></row>"#;
    let document =
        read_here(&xlsx(&[("Far", sheet)], "").bytes(), "attachment", &Options::default());
    assert!(document.text().ends_with("\n2\n"));
}

#[test]
fn random_damage_gives_text_or_an_error_and_never_a_panic() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut damage = |bytes: &mut Vec<u8>| {
        // Padding is passed over, so that most changes hit a field.
        let places: Vec<_> = (1..bytes.len()).filter(|place| bytes[place - 1] != 0).collect();
        for _ in 0..3 {
            bytes[places[random.usize(..places.len())]] = random.u8(..);
        }
    };
    for round in 0..300 {
        let mut rtf = RTF.as_bytes().to_vec();
        damage(&mut rtf);
        let binaries = [doc(), ppt(), xls(NO_RESULT)].map(|mut streams| {
            let count = streams.len();
            damage(&mut streams[round % count].1);
            compound(&streams)
        });
        for file in binaries.iter().chain([&rtf]) {
            let document = read_here(file, "attachment", &Options::default());
            assert!(document.error.is_some() || !document.format.is_empty());
        }
    }
}
