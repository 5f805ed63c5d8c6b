//! Form fields, comments and links.

use postroom_read::Document;

use super::builder::{Pdf, at};

fn read(content: &str, annotations: &[&str]) -> Document {
    let mut pdf = Pdf::default();
    let annotations: String =
        annotations.iter().map(|entries| format!("<< {entries} >>")).collect();
    pdf.page(content, &format!("/Annots [{annotations}]"));
    pdf.read()
}

#[test]
fn fields_stand_beside_their_labels() {
    let labels = ["Name", "Country", "Member", "Student", "Secret"];
    let content: String =
        (0..).zip(labels).map(|(row, label)| at(50, 700 - 20 * row, label)).collect();
    let document = read(
        &content,
        &[
            "/Subtype /Widget /Rect [150 696 300 711] /Parent << /FT /Tx /T (name) /V (Zo\\353) >>",
            "/Subtype /Widget /Rect [150 676 300 691] /FT /Ch /T (land) /V (NO) /Opt [[(NO) (Norway)]]",
            "/Subtype /Widget /Rect [150 658 160 668] /FT /Btn /T (member) /AS /Yes",
            "/Subtype /Widget /Rect [150 638 160 648] /FT /Btn /T (student) /AS /Off",
            "/Subtype /Widget /Rect [150 616 300 631] /FT /Tx /T (unseen) /V (not displayed) /F 2",
        ],
    );
    assert_eq!(
        document.text(),
        "Name | [name: Zoë]\nCountry | [land: Norway]\nMember | [member: checked]\nStudent | [ ]\nSecret\n"
    );
    assert_eq!(document.hidden[0].text, "not displayed");
}

#[test]
fn drawn_checkboxes_show_which_one_is_ticked() {
    let boxes = "50 699 9 9 re 150 699 9 9 re S";
    let cross = "150 699 m 159 708 l 150 708 m 159 699 l S";
    let labels = at(65, 700, "Accept") + &at(165, 700, "Decline");
    assert_eq!(read(&format!("{boxes} {cross} {labels}"), &[]).text(), "☐ Accept | ☒ Decline\n");
    assert_eq!(read(&format!("{boxes} {labels}"), &[]).text(), "Accept | Decline\n");
}

#[test]
fn comments_name_their_author_and_their_passage() {
    let document = read(
        &(at(50, 700, "Pay within") + &at(100, 700, "thirty days")),
        &[
            "/Subtype /Highlight /T (Ana) /Contents (Too long) /QuadPoints [99 710 160 710 99 697 160 697]",
            "/Subtype /StrikeOut /QuadPoints [49 710 68 710 49 697 68 697]",
            "/Subtype /Text /Rect [0 0 20 20] /Contents (Two\\rlines)",
        ],
    );
    assert_eq!(
        document.text(),
        "Pay within thirty days\n[comment by Ana at \"thirty days\": Too long]\n\
         [struck out at \"Pay\"]\n[comment: Two lines]\n"
    );
}

#[test]
fn a_link_gives_its_target_unless_the_text_is_the_target() {
    let link = |y: i32, target| {
        format!("/Subtype /Link /Rect [48 {y} 300 {}] /A << /URI ({target}) >>", y + 11)
    };
    let document = read(
        &(at(50, 700, "www.bank.example") + &at(50, 688, "bank.example")),
        &[&link(698, "https://bank.example/"), &link(686, "https://other.example/pay")],
    );
    assert_eq!(
        document.text(),
        "www.bank.example\nbank.example\n[link: bank.example <https://other.example/pay>]\n"
    );
}

#[test]
fn text_typed_onto_a_page_is_read_where_it_stands() {
    let mut pdf = Pdf::default();
    let typed = pdf.stream("/Subtype /Form /BBox [0 0 100 15]", at(2, 4, "3 March"));
    let annotation =
        format!("<< /Subtype /FreeText /Rect [150 696 250 711] /AP << /N {typed} >> >>");
    pdf.page(&at(50, 700, "Date:"), &format!("/Annots [{annotation}]"));
    assert_eq!(pdf.read().text(), "Date: | 3 March\n");
}
