//! The cell styles of an xlsx (ECMA-376 part 1, 18.8).

use std::collections::HashMap;

use super::{Format, Style};
use crate::office::look::{Colour, Look};
use crate::office::xml::Element;

pub(super) fn styles(root: &Element) -> Vec<Style> {
    let list = |name| root.child(name).into_iter().flat_map(Element::children);
    let custom = |format: &Element| {
        Some((format.number("numFmtId")?, Format::parse(&format.attribute("formatCode")?)))
    };
    let mut formats: HashMap<u32, Format> = list("numFmts").filter_map(custom).collect();
    let (fonts, fills): (Vec<_>, Vec<_>) = (list("fonts").collect(), list("fills").collect());
    let style = |style: &Element| {
        let id = style.number("numFmtId").unwrap_or(0);
        let format = formats.entry(id).or_insert_with(|| Format::built_in(id)).clone();
        let mut look = Look::default();
        if let Some(font) = style.number("fontId").and_then(|index: usize| fonts.get(index)) {
            look.points = font.numeric_property("sz").unwrap_or(look.points);
            look.ink = font.child("color").and_then(colour);
        }
        if let Some(fill) = style.number("fillId").and_then(|index: usize| fills.get(index)) {
            look.ground = fill.child("patternFill").and_then(ground);
        }
        Style { format, look }
    };
    list("cellXfs").map(style).collect()
}

fn ground(pattern: &Element) -> Option<Colour> {
    match pattern.attribute("patternType").as_deref() {
        None | Some("none") => Some(Colour::WHITE),
        Some("solid") => colour(pattern.child("fgColor")?),
        Some(_) => None,
    }
}

/// A colour given outright, or the white of the theme or the palette.
fn colour(colour: &Element) -> Option<Colour> {
    if colour.number("tint").is_some_and(|tint: f32| tint != 0.) {
        None
    } else if colour.has("theme", "0") || colour.has("indexed", "9") {
        Some(Colour::WHITE)
    } else {
        Colour::parse(&colour.attribute("rgb")?)
    }
}
