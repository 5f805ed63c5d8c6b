//! Where a slide's shapes lie and what lies behind them, which decides whether their text shows.

use crate::Error;
use crate::office::look::Colour;
use crate::office::package::Part;
use crate::office::xml::Element;

/// A rectangle, in the units of the file.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    left: i64,
    top: i64,
    right: i64,
    bottom: i64,
}

impl Frame {
    /// The frame of a shape that inherits its place, which may be anywhere.
    const ANYWHERE: Self =
        Self { left: i64::MIN, top: i64::MIN, right: i64::MAX, bottom: i64::MAX };

    pub(super) fn of_slides(presentation: &Element) -> Self {
        presentation.child("sldSz").and_then(|size| Self::new(0, 0, size)).unwrap_or(Self::ANYWHERE)
    }

    pub(super) fn of_shape(shape: &Element) -> Self {
        let properties = shape.child("spPr").or(shape.child("grpSpPr")).unwrap_or(shape);
        let frame = properties.child("xfrm").and_then(|transform| {
            let corner = transform.child("off")?;
            Self::new(corner.number("x")?, corner.number("y")?, transform.child("ext")?)
        });
        frame.unwrap_or(Self::ANYWHERE)
    }

    pub(super) fn touches(self, other: Self) -> bool {
        self.left <= other.right
            && other.left <= self.right
            && self.top <= other.bottom
            && other.top <= self.bottom
    }

    fn new(left: i64, top: i64, size: &Element) -> Option<Self> {
        let (right, bottom) =
            (left.checked_add(size.number("cx")?)?, top.checked_add(size.number("cy")?)?);
        Some(Self { left, top, right, bottom })
    }
}

/// What is painted on a white slide, its layout and its master.
pub(super) struct Painted(Vec<Frame>);

impl Painted {
    /// `None` unless the slide has white type and is known to be white itself.
    pub(super) fn new(part: &Part<'_>, slide: &Element) -> Result<Option<Self>, Error> {
        if !slide.find_all("rPr").any(has_white_fill) {
            return Ok(None);
        }
        let Some(layout) = part.first("slideLayout")? else { return Ok(None) };
        let Some(master) = layout.first("slideMaster")? else { return Ok(None) };
        let theme = master.first_xml("theme")?;
        let layers = [slide, &layout.xml()?, &master.xml()?];

        let light = theme.as_ref().and_then(|theme| theme.find("lt1")?.children().next());
        let mapping = layers
            .iter()
            .find_map(|layer| layer.find("overrideClrMapping").or(layer.child("clrMap")));
        let background =
            layers.iter().find_map(|layer| layer.at(&["cSld", "bg"])?.children().next());
        let is_plain = |own: &Element| {
            has_white_fill(own) || (own.has("idx", "1001") && own.children().all(is_white))
        };
        let is_white_slide = light.is_some_and(is_white)
            && mapping.is_some_and(|mapping| mapping.has("bg1", "lt1"))
            && background.is_none_or(is_plain);

        let shapes = layers
            .iter()
            .filter_map(|layer| layer.at(&["cSld", "spTree"]))
            .flat_map(Element::children);
        Ok(is_white_slide
            .then(|| Self(shapes.filter(|shape| is_painted(shape)).map(Frame::of_shape).collect())))
    }

    pub(super) fn is_white_at(&self, frame: Frame) -> bool {
        !self.0.iter().any(|painted| painted.touches(frame))
    }
}

pub(super) fn has_white_fill(properties: &Element) -> bool {
    properties.child("solidFill").and_then(|fill| fill.children().next()).is_some_and(is_white)
}

fn is_white(colour: &Element) -> bool {
    let is_unmodified = colour.children().next().is_none();
    is_unmodified
        && colour.attribute("val").is_some_and(|name| {
            matches!(&*name, "bg1" | "lt1" | "white" | "window")
                || Colour::parse(&name).is_some_and(|own| own.blends_with(Colour::WHITE))
        })
}

fn is_painted(shape: &Element) -> bool {
    match (shape.name(), shape.child("spPr")) {
        ("sp", Some(properties)) => {
            match properties.children().find(|own| own.name().ends_with("Fill")) {
                Some(fill) => fill.name() != "noFill",
                None => shape.child("style").is_some(),
            }
        }
        (name, _) => matches!(name, "pic" | "grpSp" | "graphicFrame" | "AlternateContent"),
    }
}
