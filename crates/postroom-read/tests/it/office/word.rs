use postroom_read::Hiding;

use super::files::{docx, open_document};
use super::{hidden, read};

const ACCEPTED: &str = "the document has tracked changes; they are shown as accepted";

fn run(properties: &str, text: &str) -> String {
    format!("<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>")
}

fn paragraph(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr>{}</w:p>", run("", text))
}

#[test]
fn docx_keeps_headings_and_the_numbers_of_clauses() {
    let item = |level, text| {
        paragraph(
            &format!(r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="7"/></w:numPr>"#),
            text,
        )
    };
    let body = [
        paragraph(r#"<w:pStyle w:val="Titre2"/>"#, "Terms"),
        item(0, "Price"),
        item(1, "Net"),
        item(1, "Tax"),
        item(0, "Delivery"),
        item(1, "Date"),
    ];
    let styles =
        r#"<w:styles><w:style w:styleId="Titre2"><w:name w:val="heading 2"/></w:style></w:styles>"#;
    let numbering = r#"<w:numbering><w:abstractNum w:abstractNumId="1">
        <w:lvl w:ilvl="0"><w:start w:val="4"/><w:numFmt w:val="upperRoman"/><w:lvlText w:val="%1."/></w:lvl>
        <w:lvl w:ilvl="1"><w:start w:val="1"/><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl>
        </w:abstractNum><w:num w:numId="7"><w:abstractNumId w:val="1"/></w:num></w:numbering>"#;
    let file = docx(&body.concat()).part("main", "styles", "styles", styles).part(
        "main",
        "numbering",
        "numbering",
        numbering,
    );
    assert_eq!(
        read(&file.bytes()).text(),
        "## Terms\nIV. Price\n  IV(a) Net\n  IV(b) Tax\nV. Delivery\n  V(a) Date\n"
    );
}

#[test]
fn docx_tables_stay_aligned_across_merged_and_nested_cells() {
    let cell = |text| format!("<w:tc>{}</w:tc>", paragraph("", text));
    let wide = format!(
        r#"<w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>{}</w:tc>"#,
        paragraph("", "Total")
    );
    let nested =
        format!("<w:tc><w:tbl><w:tr>{}{}</w:tr></w:tbl></w:tc>", cell("red"), cell("blue"));
    let table = format!(
        "<w:tbl><w:tr>{}{nested}{}</w:tr><w:tr>{wide}{}</w:tr></w:tbl>",
        cell("Pens"),
        cell("3"),
        cell("3")
    );
    assert_eq!(read(&docx(&table).bytes()).text(), "Pens | red, blue | 3\nTotal | | 3\n\n");
}

#[test]
fn docx_notes_boxes_and_links_follow_their_paragraph() {
    let boxed = format!("<w:txbxContent>{}</w:txbxContent>", paragraph("", "Boxed"));
    let body = format!(
        r#"<w:p><w:hyperlink r:id="link">{}</w:hyperlink><w:r><w:footnoteReference w:id="2"/>
        <w:commentReference w:id="2"/><mc:AlternateContent><mc:Choice>{boxed}</mc:Choice>
        <mc:Fallback>{boxed}</mc:Fallback></mc:AlternateContent></w:r></w:p>{}"#,
        run("", "Terms"),
        paragraph("", "End")
    );
    let footnotes = format!(
        r#"<w:footnotes><w:footnote w:id="2">{}</w:footnote></w:footnotes>"#,
        paragraph("", "Of 2024")
    );
    let comments = format!(
        r#"<w:comments><w:comment w:id="2" w:author="Ana">{}</w:comment></w:comments>"#,
        paragraph("", "Old?")
    );
    let file = docx(&body)
        .link("main", "https://example.com/?a=1&amp;b=2")
        .part("main", "footnotes", "footnotes", &footnotes)
        .part("main", "comments", "comments", &comments)
        .part("main", "footer", "footer", &format!("<w:ftr>{}</w:ftr>", paragraph("", "Draft")))
        .part("", "core-properties", "core", "<core><dc:title>Offer</dc:title></core>");
    let document = read(&file.bytes());
    assert_eq!(
        document.text(),
        "[Terms](https://example.com/?a=1&b=2)[^1]\n[^1]: Of 2024\n[comment by Ana: Old?]\nBoxed\nEnd\n[header or footer: Draft]\n"
    );
    assert!(document.unshown.contains("Offer"));
}

#[test]
fn docx_changes_are_accepted_and_said_to_be_there() {
    let body = format!(
        "<w:p>{}<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>{}</w:ins></w:p>",
        run("", "Days: "),
        run("", "60")
    );
    let document = read(&docx(&body).bytes());
    assert_eq!(document.text(), "Days: 60\n");
    assert_eq!(document.notes, [ACCEPTED]);
    assert!(document.unshown.contains("30"));
}

#[test]
fn docx_hidden_runs_are_reported_whole_but_white_on_a_dark_ground_shows() {
    let white = r#"<w:color w:val="FFFFFF"/>"#;
    let runs = [
        run("", "Seen"),
        run("<w:vanish/>", "split over "),
        run(r#"<w:rStyle w:val="Secret"/>"#, "two runs"),
        run(white, "white"),
        run(r#"<w:sz w:val="2"/>"#, "tiny"),
        run(&format!(r#"{white}<w:shd w:val="clear" w:fill="000080"/>"#), " banner"),
    ];
    let styles =
        r#"<w:styles><w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style></w:styles>"#;
    let document = read(
        &docx(&format!("<w:p>{}</w:p>", runs.concat()))
            .part("main", "styles", "styles", styles)
            .bytes(),
    );
    assert_eq!(document.text(), "Seen banner\n");
    assert_eq!(
        hidden(&document),
        [
            (Hiding::Invisible, "split over two runs"),
            (Hiding::Colour, "white"),
            (Hiding::Tiny, "tiny")
        ]
    );
}

#[test]
fn odt_reads_like_a_docx() {
    let styles = r##"<style:style style:name="White"><style:text-properties fo:color="#ffffff"/></style:style>
        <text:list-style style:name="L"><text:list-level-style-number style:num-format="a" style:num-suffix=")"/></text:list-style>"##;
    let body = r#"<office:text>
        <text:tracked-changes><text:changed-region><text:deletion><text:p>gone</text:p></text:deletion></text:changed-region></text:tracked-changes>
        <text:h text:outline-level="2">Terms</text:h>
        <text:list text:style-name="L"><text:list-item><text:p>One</text:p></text:list-item><text:list-item><text:p>Two</text:p></text:list-item></text:list>
        <text:p>See<text:s/><text:a xlink:href="https://example.com">this</text:a><text:span text:style-name="White">white</text:span><text:note>
        <text:note-citation>1</text:note-citation><text:note-body><text:p>Note</text:p></text:note-body></text:note><office:annotation>
        <dc:creator>Ana</dc:creator><text:p>Why?</text:p></office:annotation></text:p>
        <table:table><table:table-row><table:table-cell><text:p>a</text:p></table:table-cell>
        <table:table-cell><text:p>b</text:p></table:table-cell></table:table-row></table:table></office:text>"#;
    let document = read(&open_document(styles, &body.replace("\n        ", "")));
    assert_eq!(
        document.text(),
        "## Terms\na) One\nb) Two\nSee [this](https://example.com)[^1]\n[^1]: Note\n[comment by Ana: Why?]\n\na | b\n\n"
    );
    assert_eq!(hidden(&document), [(Hiding::Colour, "white")]);
    assert_eq!(document.notes, [ACCEPTED]);
}

pub(super) const RTF: &str = r#"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset128 Mincho;}}
{\colortbl;\red255\green255\blue255;}{\stylesheet{\s1 heading 1;}}{\info{\title Offer}}{\*\unknown skipped}
\pard\s1 Caf\'e9 {\f1\'93\'fa\'96\'7b} \u-10179?\u-8704?\par
\pard{\listtext 1.\tab}{\field{\*\fldinst HYPERLINK "https://example.com"}{\fldrslt Terms}}{\footnote Of 2024}
{\v secret}{\cf1 white}{\deleted gone}{\*\atnauthor Ana}{\*\annotation Why?}{\pict\bin3 }}}}\par
\pard\intbl a\cell b\cell\row\pard End\par}"#;

#[test]
fn rtf_reads_like_a_docx() {
    let document = read(RTF.as_bytes());
    assert_eq!(
        document.text(),
        "# Café 日本 😀\n1. [Terms](https://example.com)[^1]\n[^1]: Of 2024\n[comment by Ana: Why?]\n\na | b\n\nEnd\n"
    );
    assert_eq!(hidden(&document), [(Hiding::Invisible, "secret"), (Hiding::Colour, "white")]);
    assert_eq!(document.notes, ["its pictures and embedded objects are not shown", ACCEPTED]);
    assert!(document.unshown.contains("Offer"));
}

#[test]
fn docx_forms_show_their_answers_and_a_field_that_never_ends_loses_nothing() {
    let mark = |kind, data| {
        format!(
            r#"<w:r><w:fldChar w:fldCharType="{kind}"><w:ffData>{data}</w:ffData></w:fldChar></w:r>"#
        )
    };
    let field = |data, instruction| mark("begin", data) + &run("", instruction) + &mark("end", "");
    let fields = [
        field("<w:checkBox><w:checked/></w:checkBox>", "FORMCHECKBOX"),
        field(
            r#"<w:ddList><w:result w:val="1"/><w:listEntry w:val="No"/><w:listEntry w:val="Yes"/></w:ddList>"#,
            "FORMDROPDOWN",
        ),
        field("", r"EQ \o\ad(\s\up 10(とうきょう),東京)"),
        mark("begin", "") + &run("", " and the rest"),
    ];
    assert_eq!(
        read(&docx(&format!("<w:p>{}</w:p>", fields.concat())).bytes()).text(),
        "☒Yes東京\nand the rest\n"
    );
}

#[test]
fn docx_offers_its_pictures_as_inner_files_but_not_its_logos() {
    let file = docx("").part("main", "image", "media/scan.png", &"x".repeat(20_000)).part(
        "main",
        "image",
        "media/logo.png",
        "x",
    );
    let files = read(&file.bytes()).files;
    assert_eq!(
        files.iter().map(|file| (&*file.name, file.size)).collect::<Vec<_>>(),
        [("scan.png", 20_000)]
    );
}
