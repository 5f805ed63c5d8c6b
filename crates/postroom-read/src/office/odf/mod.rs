//! OpenDocument text, presentations and spreadsheets (ODF 1.3 part 3).

mod spreadsheet;
mod styles;
mod text;

use self::styles::Styles;
use self::text::{Place, Writer};
use super::encryption;
use super::flow::{Aside, Flow};
use super::look::Look;
use super::slides::HIDDEN_SLIDE;
use super::xml::{Element, Stream};
use crate::format::{Input, Output, Zip};
use crate::{Error, Unit};

pub(super) fn read(zip: &Zip<'_>, input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let part = |name| zip.read(name).and_then(|bytes| Element::parse(&bytes)).ok();
    if part("META-INF/manifest.xml")
        .is_some_and(|manifest| manifest.find("encryption-data").is_some())
    {
        return Err(encryption::unsupported());
    }
    let shared = part("styles.xml");
    zip.stream("content.xml", |source| content(Stream::new(source), shared.as_ref(), input, out))?;
    if let Some(metadata) = part("meta.xml") {
        out.unshown(metadata.children().map(Element::lines).collect::<String>());
    }
    Ok(())
}

fn content(
    mut stream: Stream<'_>,
    shared: Option<&Element>,
    input: &Input<'_>,
    out: &Output<'_>,
) -> Result<(), Error> {
    let mut automatic = None;
    while let Some(tag) = stream.next_tag()? {
        if tag.name() == "automatic-styles" {
            automatic = Some(stream.complete(tag)?);
            continue;
        }
        let styles =
            || Styles::new(shared.into_iter().flat_map(Element::children).chain(&automatic));
        match tag.name() {
            "text" => document(&stream.complete(tag)?, shared, &styles(), out),
            "presentation" | "drawing" => presentation(&stream.complete(tag)?, &styles(), out),
            "spreadsheet" => spreadsheet::load(stream, &styles(), input)?.show(input, out)?,
            _ => continue,
        }
        return Ok(());
    }
    Err(Error::Unrecognised)
}

fn document(body: &Element, shared: Option<&Element>, styles: &Styles<'_>, out: &Output<'_>) {
    out.begin("OpenDocument text", Unit::Whole, 1);
    let mut writer = Writer::new(Flow::new(out, 1), styles);
    let look =
        if styles.has_backdrop() { Look::default().on_unknown_ground() } else { Look::default() };
    writer.content(body, Place::new(look));
    for page in shared.into_iter().flat_map(|shared| shared.find_all("master-page")) {
        for margin in page.children().filter(|margin| margin.flag("display") != Some(false)) {
            writer.aside(margin, look.on_unknown_ground(), &Aside::Margin);
        }
    }
}

fn presentation(body: &Element, styles: &Styles<'_>, out: &Output<'_>) {
    out.begin("OpenDocument presentation", Unit::Slide, body.all("page").count() as u32);
    for (number, page) in (1..).zip(body.all("page")) {
        let mut flow = Flow::new(out, number);
        if styles.properties(page).any(|own| own.has("visibility", "hidden")) {
            flow.block(HIDDEN_SLIDE);
        }
        Writer::new(flow, styles).content(page, Place::new(Look::default().on_unknown_ground()));
    }
}
