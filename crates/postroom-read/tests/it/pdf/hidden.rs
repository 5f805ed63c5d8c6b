//! Text that a person would not see, and text that only seems so.

use postroom_read::{Document, Hiding};

use super::builder::{Pdf, SCAN, at, column};

/// Reads a page with a plain paragraph, and the word `probe` drawn between two sets of instructions.
fn probe(before: &str, after: &str) -> Document {
    let paragraph =
        column(50, 700, &["An ordinary line of an ordinary letter, for all to see."; 4]);
    let mut pdf = Pdf::of(&format!("q {before} {} {after} Q {paragraph}", at(100, 100, "probe")));
    let [on, off] =
        ["(On)", "(Off)"].map(|name| pdf.object(&format!("<< /Type /OCG /Name {name} >>")));
    pdf.catalog = format!("/OCProperties << /OCGs [{on} {off}] /D << /OFF [{off}] >> >>");
    pdf.resources = format!(
        "/Properties << /On {on} /Off {off} >> /ExtGState << /Clear << /ca 0 >> \
         /Half << /ca 0.5 >> /Marker << /BM /Multiply >> >>"
    );
    pdf.read()
}

const BOX: &str = "90 90 100 30 re";

#[test]
fn leaves_out_and_reports_hidden_text() {
    let cases = [
        ("3 Tr", "", Hiding::Invisible),
        ("7 Tr", "", Hiding::Invisible),
        ("/Clear gs", "", Hiding::Invisible),
        ("/OC /Off BDC", "EMC", Hiding::Invisible),
        ("", &format!("1 g {BOX} f"), Hiding::Invisible),
        (&format!("{SCAN} 3 Tr"), "", Hiding::Invisible),
        ("1 g", "", Hiding::Colour),
        ("0.98 0.99 0.98 rg", "", Hiding::Colour),
        ("0 0 0 0 k", "", Hiding::Colour),
        (&format!("0 0 1 rg {BOX} f"), "", Hiding::Colour),
        (&format!("0 g {BOX} f 1 g {BOX} f"), "", Hiding::Colour),
        ("0.1 0 0 0.1 0 0 cm", "", Hiding::Tiny),
        ("1 Tz", "", Hiding::Tiny),
        ("1 0 0 1 -500 0 cm", "", Hiding::OffPage),
        ("1 0 0 1 0 900 cm", "", Hiding::OffPage),
        ("0 0 10 10 re W n", "", Hiding::OffPage),
    ];
    for (before, after, hiding) in cases {
        let document = probe(before, after);
        let hidden: Vec<_> =
            document.hidden.iter().map(|it| (it.part, it.hiding, &*it.text)).collect();
        assert_eq!(hidden, [(1, hiding, "probe")], "{before} … {after}");
        assert!(!document.text().contains("probe") && document.text().contains("ordinary"));
    }
}

#[test]
fn keeps_text_that_shows() {
    let cases = [
        (&*format!("0 g {BOX} f 1 g"), ""),
        ("0 g 80 80 m 200 80 200 140 80 140 c f 1 g", ""),
        ("30 w 90 103 m 200 103 l S 1 g", ""),
        (&format!("{SCAN} 1 g"), ""),
        ("1 g 0 G 2 Tr", ""),
        ("0.8 g", ""),
        ("/OC /On BDC", "EMC"),
        ("", &format!("/Half gs 1 1 0 rg {BOX} f")),
        ("", &format!("/Marker gs 1 1 0 rg {BOX} f")),
        ("", &format!("{BOX} 91 91 98 28 re f*")),
        ("0.4 0 0 0.4 0 0 cm", ""),
        ("90 90 20 30 re W n", ""),
    ];
    for (before, after) in cases {
        let document = probe(before, after);
        assert!(
            document.hidden.is_empty() && document.text().contains("probe"),
            "{before} … {after}"
        );
    }
}

#[test]
fn the_text_layer_of_a_scan_is_its_text() {
    let layer = column(50, 700, &["Recognised by", "the scanner"]);
    for content in [format!("{SCAN} 3 Tr {layer}"), format!("3 Tr {layer} {SCAN}")] {
        let mut pdf = Pdf::of(&content);
        let document = pdf.read();
        assert!(document.parts[&1].is_picture);
        (0..3).for_each(|_| pdf.page(&content, ""));
        assert!(pdf.read().parts.values().all(|part| !part.is_picture && !part.text.is_empty()));
        assert_eq!(document.text(), "Recognised by\nthe scanner\n");
        assert!(document.hidden.is_empty() && document.notes[0].contains("text layer"));
    }
}
