//! The charts and diagrams that docx, xlsx and pptx embed in the same way.

use std::collections::BTreeMap;

use super::package::Part;
use super::sheet::Format;
use super::xml::Element;
use crate::{Error, table};

/// The text of the chart or diagram that a `graphicData` element of `part` refers to.
pub(super) fn graphic(part: &Part<'_>, data: &Element) -> Result<Option<String>, Error> {
    let (reference, attribute, read): (_, _, fn(&Element) -> String) =
        match (data.child("chart"), data.child("relIds")) {
            (Some(reference), _) => (reference, "id", chart),
            (_, Some(reference)) => (reference, "dm", paragraphs),
            _ => return Ok(None),
        };
    part.follow(reference, attribute)?.map(|target| Ok(read(&target.xml()?))).transpose()
}

/// Every DrawingML paragraph below this element, on a line of its own.
pub(super) fn paragraphs(element: &Element) -> String {
    let line = |paragraph: &Element| -> String {
        let pieces = paragraph.descendants().filter_map(|piece| match piece.name() {
            "t" => Some(piece.text()),
            "br" => Some(" ".into()),
            _ => None,
        });
        pieces.collect()
    };
    let lines = element.find_all("p").map(line).filter(|line| !line.trim().is_empty());
    lines.collect::<Vec<_>>().join("\n")
}

/// A chart as its titles and a table of the values that it last drew, a column for each series.
fn chart(space: &Element) -> String {
    let titles: Vec<String> =
        space.find_all("title").map(paragraphs).filter(|title| !title.is_empty()).collect();
    let mut text = match titles.as_slice() {
        [] => "[chart]\n".to_owned(),
        titles => format!("[chart: {}]\n", table::cell(&titles.join("; "))),
    };
    let series: Vec<Series> = space.find_all("ser").map(Series::parse).collect();
    for group in series.chunk_by(|one, other| one.categories == other.categories) {
        let names = group.iter().map(|series| series.name.as_str());
        let mut rows = BTreeMap::from([(None, [""].into_iter().chain(names).collect::<Vec<_>>())]);
        for series in group {
            for index in series.values.keys() {
                let columns = [&series.categories].into_iter();
                let cells = columns.chain(group.iter().map(|series| &series.values));
                let cells = cells.map(|points| points.get(index).map_or("", String::as_str));
                rows.entry(Some(*index)).or_insert_with(|| cells.collect());
            }
        }
        text += &table::render(&rows.into_values().collect::<Vec<_>>());
    }
    text
}

struct Series {
    name: String,
    categories: BTreeMap<u32, String>,
    values: BTreeMap<u32, String>,
}

impl Series {
    fn parse(series: &Element) -> Self {
        let either = |one, other| series.child(one).or(series.child(other)).map(points);
        let name = series.child("tx").and_then(|name| name.find("v"));
        Self {
            name: name.map(|name| name.text().into_owned()).unwrap_or_default(),
            categories: either("cat", "xVal").unwrap_or_default(),
            values: either("val", "yVal").unwrap_or_default(),
        }
    }
}

fn points(data: &Element) -> BTreeMap<u32, String> {
    let format = data.find("formatCode").map(|code| Format::parse(&code.text()));
    let mut points = BTreeMap::<u32, String>::new();
    for point in data.find_all("pt") {
        let value = point.child("v").map(Element::text).unwrap_or_default();
        let shown = format.as_ref().zip(value.parse().ok()).map(|(own, n)| own.show(n, false));
        // Categories may have several levels, each with points of its own.
        let text = points.entry(point.number("idx").unwrap_or(0)).or_default();
        text.extend([" ", shown.as_deref().unwrap_or(&value)]);
    }
    points
}
