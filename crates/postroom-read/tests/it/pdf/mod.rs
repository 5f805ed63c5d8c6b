//! PDF as a file: pages, passwords, scans, attachments and damage.

mod annotations;
mod builder;
mod hidden;
mod layout;

use postroom_read::{Error, Options, Unit, read_here};

use self::builder::{Pdf, SCAN, at};
use crate::picture::{black_corner, shown};

#[test]
fn reads_two_thousand_pages_each_under_its_number() {
    let mut pdf = Pdf::default();
    for number in 1..=2000 {
        pdf.page(&at(50, 700, &format!("This is page {number}")), "");
    }
    let document = pdf.read();
    assert_eq!((document.unit, document.count, document.parts.len()), (Unit::Page, 2000, 2000));
    for (number, part) in &document.parts {
        assert_eq!(part.text, format!("This is page {number}\n"));
    }
}

#[test]
fn tells_a_missing_password_from_a_wrong_one() {
    let read = |file: &[u8], password: Option<&str>| {
        read_here(file, "", &Options { password: password.map(Into::into), ..Options::default() })
    };
    let locked = Pdf::of(&at(50, 700, "Payslip")).encrypted("sesame");
    assert_eq!(read(&locked, None).error, Some(Error::PasswordNeeded));
    assert_eq!(read(&locked, Some("barley")).error, Some(Error::WrongPassword));
    assert_eq!(read(&locked, Some("sesame")).text(), "Payslip\n");

    let restricted = Pdf::of(&at(50, 700, "Brochure")).encrypted("");
    assert_eq!(read(&restricted, None).text(), "Brochure\n");
    assert_eq!(read(&restricted, Some("meant for another file")).text(), "Brochure\n");
}

#[test]
fn a_scan_is_an_upright_picture_even_with_a_stamp_on_it() {
    let mut pdf = Pdf::of(&format!("{SCAN}{}", at(400, 20, "Scanned with a phone")));
    pdf.page(SCAN, "/Rotate 90");
    pdf.page("", "");
    let document = pdf.read();
    let [first, second] = [1, 2].map(|number| shown(&document, number));
    assert_eq!((first.dimensions(), black_corner(&first)), ((1176, 1568), "top left"));
    assert_eq!((second.dimensions(), black_corner(&second)), ((1568, 1176), "top right"));
    assert_eq!(document.parts[&1].text, "Scanned with a phone\n");
    assert!(!document.parts[&3].is_picture, "a blank page is no scan");
}

#[test]
fn as_image_draws_the_chosen_page_and_still_hands_over_all_text() {
    let mut pdf = Pdf::of(&at(50, 700, "First"));
    pdf.page(&at(50, 700, "Second"), "");
    let options = Options { as_image: true, pages: "2".parse().unwrap(), password: None };
    let document = read_here(&pdf.bytes(), "", &options);
    assert!(shown(&document, 2).pixels().any(|pixel| pixel[0] < 80));
    assert!(document.parts[&1].image.is_none());
    assert!(document.unshown.contains("First") && document.unshown.contains("Second"));
}

#[test]
fn a_page_whose_font_names_no_letters_is_a_picture() {
    let mut pdf = Pdf::of("BT /X 10 Tf 50 700 Td <000100020003> Tj ET");
    pdf.fonts = "/X << /Subtype /Type0 /Encoding /Identity-H /DescendantFonts [<< >>] >>".into();
    let document = pdf.read();
    assert!(document.parts[&1].is_picture);
    assert_eq!(document.text(), "");
}

#[test]
fn hands_over_metadata_and_lists_attached_files() {
    let mut pdf = Pdf::of(&at(50, 700, "Invoice"));
    let info = pdf.object("<< /Title <feff00dc0062006500720020> /Subject (5 \\240 due) >>");
    let xmp = pdf.stream("", "<x:xmpmeta><dc:note>said in XMP</dc:note></x:xmpmeta>");
    let file = pdf.stream("", "<invoice/>");
    pdf.trailer = format!("/Info {info}");
    pdf.catalog = format!(
        "/Metadata {xmp} /Outlines << /First << /Title (A bookmark) >> >> /Names << /EmbeddedFiles \
         << /Kids [<< /Names [(a) << /F (factur-x.xml) /EF << /F {file} >> >>] >>] >> >>"
    );
    let document = pdf.read();
    for phrase in ["Über", "5 € due", "said in XMP", "A bookmark"] {
        assert!(document.unshown.contains(phrase), "{phrase} in {}", document.unshown);
    }
    let files: Vec<_> = document.files.iter().map(|file| (file.name.as_str(), file.size)).collect();
    assert_eq!((document.text().as_str(), files), ("Invoice\n", vec![("factur-x.xml", 10)]));
}

#[test]
fn a_damaged_page_is_named_and_the_others_are_read() {
    let mut pdf = Pdf::of(&at(50, 700, "Whole"));
    let broken = pdf.stream("/Subtype /Form /Filter /DCTDecode", "nonsense");
    pdf.resources = format!("/XObject << /Broken {broken} >>");
    pdf.page("/Broken Do", "");
    pdf.page(&at(50, 700, "Also whole"), "");
    let document = pdf.read();
    assert_eq!(document.parts.keys().collect::<Vec<_>>(), [&1, &3]);
    assert_eq!(document.error, Some(Error::damaged("page 2 of the PDF cannot be read in full")));
}

#[test]
fn says_when_the_file_was_cut_short() {
    let file = Pdf::of(&at(50, 700, "Survives")).bytes();
    let document = read_here(&file[..file.len() - 150], "", &Options::default());
    assert_eq!(document.text(), "Survives\n");
    assert!(document.notes[0].contains("cut short"));
    assert!(matches!(
        read_here(&file[..30], "", &Options::default()).error,
        Some(Error::Damaged(_))
    ));
}

#[test]
fn a_form_that_draws_itself_is_drawn_once() {
    let mut pdf = Pdf::of("/Loop Do");
    let form = pdf.stream(
        "/Subtype /Form",
        format!("{} 1 0 0 1 0 -20 cm /Loop Do /Loop Do", at(50, 700, "Once")),
    );
    pdf.resources = format!("/XObject << /Loop {form} >>");
    assert_eq!(pdf.read().text(), "Once\n");
}

#[test]
fn no_instructions_make_a_page_fail() {
    let words: Vec<&str> =
        "q Q cm BT ET Tm Td TD T* Tc Tz Ts Tr re f S W n m l g EMC /P|BMC (a|b)|Tj \
        [(x)-900(y)]|TJ /F|9|Tf /F|0|Tf (z)' 0 0 1 1 -1 3 7 50 400 .00001 99999999999999999999999"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(4);
    let mut pdf = Pdf::default();
    for _ in 0..300 {
        let content: Vec<&str> = (0..200).map(|_| words[random.usize(..words.len())]).collect();
        pdf.page(&format!("{} {}", at(50, 700, "x"), content.join(" ").replace('|', " ")), "");
    }
    // Only the text is under test: no page is drawn.
    let options = Options { pages: "301".parse().unwrap(), ..Options::default() };
    let document = read_here(&pdf.bytes(), "", &options);
    assert_eq!((document.error, document.parts.len()), (None, 300));
}
