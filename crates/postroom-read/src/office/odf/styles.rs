//! The styles of an OpenDocument file, and its list definitions.

use std::collections::HashMap;

use crate::office::look::{Colour, Look};
use crate::office::numbering::{Digits, Level, List};
use crate::office::xml::Element;

pub(super) struct Styles<'a> {
    by_name: HashMap<String, &'a Element>,
    outline: Option<&'a Element>,
}

impl<'a> Styles<'a> {
    /// Gathers the styles in these sections. Of two with one name, the later holds.
    pub(super) fn new(sections: impl Iterator<Item = &'a Element>) -> Self {
        let mut styles = Self { by_name: HashMap::new(), outline: None };
        for style in sections.flat_map(Element::children) {
            match style.name() {
                "outline-style" => styles.outline = Some(style),
                "master-page" | "font-face" => {}
                _ => {
                    styles.by_name.extend(style.attribute("name").map(|name| (name.into(), style)));
                }
            }
        }
        styles
    }

    /// The style of this name and those that it is based on, the most general first.
    pub(super) fn lineage(&self, name: &str) -> Vec<&'a Element> {
        let parent =
            |style: &&Element| self.by_name.get(&*style.attribute("parent-style-name")?).copied();
        let mut lineage: Vec<_> = std::iter::successors(self.by_name.get(name).copied(), parent)
            .take(MAX_PARENTS)
            .collect();
        lineage.reverse();
        lineage
    }

    /// The sets of properties that apply to an element, the most general first.
    pub(super) fn properties(
        &self,
        element: &Element,
    ) -> impl Iterator<Item = &'a Element> + use<'a> {
        self.lineage(&element.attribute("style-name").unwrap_or_default())
            .into_iter()
            .flat_map(Element::children)
    }

    pub(super) fn look(&self, name: &str, mut look: Look) -> Look {
        for properties in self.lineage(name).into_iter().flat_map(Element::children) {
            if let Some(ground) =
                properties.attribute("background-color").filter(|own| own != "transparent")
            {
                look.ground = Colour::parse(&ground);
            }
            if properties.attribute("fill").is_some_and(|fill| fill != "none") {
                look.ground = None;
            }
            if properties.name() == "text-properties" {
                let size = properties.attribute("font-size");
                look.points = size
                    .and_then(|size| size.strip_suffix("pt")?.parse().ok())
                    .unwrap_or(look.points);
                look.ink =
                    properties.attribute("color").map_or(look.ink, |ink| Colour::parse(&ink));
                look.ink = look.ink.filter(|_| !properties.is("use-window-font-color"));
                look.invisible =
                    properties.attribute("display").map_or(look.invisible, |own| own == "none");
            }
        }
        look
    }

    /// Whether the page is coloured, or something is drawn behind the text.
    pub(super) fn has_backdrop(&self) -> bool {
        self.by_name.values().flat_map(|style| style.children()).any(|own| match own.name() {
            "page-layout-properties" => {
                let colour = own.attribute("background-color").and_then(|own| Colour::parse(&own));
                colour.is_some_and(|colour| colour != Colour::WHITE)
                    || own
                        .child("background-image")
                        .is_some_and(|own| own.attribute("href").is_some())
            }
            _ => own.has("run-through", "background"),
        })
    }

    pub(super) fn list(&self, name: &str) -> List {
        self.by_name.get(name).copied().map(list).unwrap_or_default()
    }

    /// The numbering of headings.
    pub(super) fn outline(&self) -> Option<List> {
        self.outline.map(list)
    }
}

fn list(style: &Element) -> List {
    let mut list = List::default();
    for (place, (own, level)) in (1_usize..).zip(list.levels.iter_mut().zip(style.children())) {
        let digits = match level.attribute("num-format").as_deref() {
            _ if level.name().ends_with("bullet") || level.name().ends_with("image") => continue,
            None | Some("") => Digits::None,
            Some("a") => Digits::LowerLetter,
            Some("A") => Digits::UpperLetter,
            Some("i") => Digits::LowerRoman,
            Some("I") => Digits::UpperRoman,
            Some(_) => Digits::Decimal,
        };
        let first = place.saturating_sub(level.number("display-levels").unwrap_or(1)) + 1;
        let counts: Vec<_> = (first..=place).map(|place| format!("%{place}")).collect();
        let [prefix, suffix] =
            ["num-prefix", "num-suffix"].map(|name| level.attribute(name).unwrap_or_default());
        let pattern = format!("{prefix}{}{suffix}", counts.join("."));
        *own = Level { digits, start: level.number("start-value").unwrap_or(1), pattern };
    }
    list
}

/// Ends a chain of styles that are based on each other in a ring.
const MAX_PARENTS: usize = 16;
