use postroom_read::Hiding;

use super::files::{Package, open_document};
use super::{hidden, read};

fn deck(attributes: &str, shapes: &str) -> Package {
    let main = r#"<p:presentation><p:sldIdLst><p:sldId id="256" r:id="slide"/></p:sldIdLst><p:sldSz cx="100" cy="100"/></p:presentation>"#;
    Package::new(main).part("main", "slide", "slide", &page(attributes, shapes))
}

fn page(attributes: &str, shapes: &str) -> String {
    format!("<p:sld {attributes}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>")
}

fn body(properties: &str, text: &str) -> String {
    format!("<p:txBody><a:p><a:r>{properties}<a:t>{text}</a:t></a:r></a:p></p:txBody>")
}

fn placeholder(kind: &str, text: &str) -> String {
    format!(
        r#"<p:sp><p:nvSpPr><p:nvPr><p:ph type="{kind}"/></p:nvPr></p:nvSpPr>{}</p:sp>"#,
        body("", text)
    )
}

fn graphic(data: &str) -> String {
    format!(
        "<p:graphicFrame><a:graphic><a:graphicData>{data}</a:graphicData></a:graphic></p:graphicFrame>"
    )
}

#[test]
fn pptx_gives_title_tables_charts_and_notes() {
    let table = format!(
        "<a:tbl><a:tr><a:tc>{}</a:tc><a:tc>{}</a:tc></a:tr></a:tbl>",
        body("", "a"),
        body("", "b")
    );
    let shapes = [
        placeholder("obj", "Point"),
        placeholder("title", "Plan"),
        graphic(&table),
        graphic(r#"<c:chart r:id="chart"/>"#),
    ];
    let chart = r#"<c:chartSpace><c:title><a:p><a:t>Sales</a:t></a:p></c:title><c:ser><c:tx><c:v>Share</c:v></c:tx>
        <c:cat><c:pt idx="0"><c:v>North</c:v></c:pt></c:cat>
        <c:val><c:formatCode>0%</c:formatCode><c:pt idx="0"><c:v>0.4</c:v></c:pt></c:val></c:ser></c:chartSpace>"#;
    let notes = page("", &(placeholder("body", "Pause here") + &placeholder("sldNum", "1")));
    let file = deck(r#"show="0""#, &shapes.concat()).part("slide", "chart", "chart", chart).part(
        "slide",
        "notesSlide",
        "notes",
        &notes,
    );
    assert_eq!(
        read(&file.bytes()).text(),
        "[hidden slide]\n# Plan\n- Point\n\na | b\n\n[chart: Sales]\n | Share\nNorth | 40%\n[speaker notes: Pause here]\n"
    );
}

#[test]
fn pptx_text_that_the_audience_cannot_see_is_reported() {
    let shape = |x, fill, properties, text| {
        let frame = format!(r#"<a:xfrm><a:off x="{x}" y="0"/><a:ext cx="9" cy="9"/></a:xfrm>"#);
        format!("<p:sp><p:spPr>{frame}{fill}</p:spPr>{}</p:sp>", body(properties, text))
    };
    let white = r#"<a:rPr><a:solidFill><a:srgbClr val="FFFFFF"/></a:solidFill></a:rPr>"#;
    let shapes = [
        shape(0, "<a:solidFill/>", white, "Banner"),
        shape(50, "", white, "white"),
        shape(200, "", "", "outside"),
        shape(70, "", r#"<a:rPr sz="100"/>"#, "tiny"),
    ];
    let file = deck("", &shapes.concat())
        .part("slide", "slideLayout", "layout", "<p:sldLayout/>")
        .part(
            "layout",
            "slideMaster",
            "master",
            r#"<p:sldMaster><p:clrMap bg1="lt1"/></p:sldMaster>"#,
        )
        .part(
            "master",
            "theme",
            "theme",
            r#"<a:theme><a:lt1><a:sysClr val="window"/></a:lt1></a:theme>"#,
        );
    let document = read(&file.bytes());
    assert_eq!(document.text(), "Banner\n");
    assert_eq!(
        hidden(&document),
        [(Hiding::Colour, "white"), (Hiding::OffPage, "outside"), (Hiding::Tiny, "tiny")]
    );
}

#[test]
fn odp_goes_slide_by_slide_with_notes() {
    let styles = r#"<style:style style:name="Off"><style:drawing-page-properties presentation:visibility="hidden"/></style:style>"#;
    let body = r#"<office:presentation><draw:page><draw:frame presentation:class="title"><text:p>Plan</text:p></draw:frame>
        <presentation:notes><draw:frame><text:p>Pause here</text:p></draw:frame></presentation:notes></draw:page>
        <draw:page draw:style-name="Off"/></office:presentation>"#;
    let document = read(&open_document(styles, body));
    assert_eq!(document.parts[&1].text, "# Plan\n[speaker notes: Pause here]\n");
    assert_eq!(document.parts[&2].text, "[hidden slide]\n");
}
