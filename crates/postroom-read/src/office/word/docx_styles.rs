//! The styles and list definitions of a docx (ECMA-376 part 1, 17.7 and 17.9).

use std::collections::HashMap;

use crate::office::flow::Role;
use crate::office::look::{Colour, Look};
use crate::office::numbering::{Digits, Level, List};
use crate::office::xml::Element;

#[derive(Default)]
pub(super) struct Styles<'a> {
    by_id: HashMap<String, &'a Element>,
    default_paragraph: Option<&'a Element>,
    defaults: Option<&'a Element>,
}

impl<'a> Styles<'a> {
    pub(super) fn new(root: &'a Element) -> Self {
        let with_id = |style: &'a Element| Some((style.attribute("styleId")?.into_owned(), style));
        let is_default = |style: &&Element| style.has("type", "paragraph") && style.is("default");
        Self {
            by_id: root.all("style").filter_map(with_id).collect(),
            default_paragraph: root.all("style").find(is_default),
            defaults: root.at(&["docDefaults", "rPrDefault", "rPr"]),
        }
    }

    /// The styles of a paragraph, the most general first.
    pub(super) fn of_paragraph(&self, paragraph: &Element) -> Vec<&'a Element> {
        self.lineage(self.named(paragraph.child("pPr"), "pStyle").or(self.default_paragraph))
    }

    pub(super) fn paragraph_look(&self, paragraph: &Element, styles: &[&Element], look: &mut Look) {
        format(self.defaults, look);
        for style in styles {
            shade(style.child("pPr"), look);
            format(style.child("rPr"), look);
        }
        shade(paragraph.child("pPr"), look);
    }

    pub(super) fn run_look(&self, properties: Option<&Element>, look: &mut Look) {
        for style in self.lineage(self.named(properties, "rStyle")) {
            format(style.child("rPr"), look);
        }
        format(properties, look);
    }

    pub(super) fn table_look(&self, properties: Option<&Element>, look: &mut Look) {
        // Which cells a table style shades depends on their place, so none is taken to be white.
        let styles = self.lineage(self.named(properties, "tblStyle"));
        if styles.iter().any(|style| style.find("shd").is_some()) {
            look.ground = None;
        }
        shade(properties, look);
    }

    fn named(&self, properties: Option<&Element>, reference: &str) -> Option<&'a Element> {
        self.by_id.get(&*properties?.property(reference)?).copied()
    }

    fn lineage(&self, style: Option<&'a Element>) -> Vec<&'a Element> {
        let bases = std::iter::successors(style, |style| self.named(Some(style), "basedOn"));
        let mut lineage: Vec<_> = bases.take(MAX_BASES).collect();
        lineage.reverse();
        lineage
    }
}

/// Applies the shading among a paragraph's, run's, cell's or table's properties.
pub(super) fn shade(properties: Option<&Element>, look: &mut Look) {
    let Some(shading) = properties.and_then(|properties| properties.child("shd")) else { return };
    if shading.attribute("val").is_some_and(|pattern| !matches!(&*pattern, "clear" | "nil")) {
        look.ground = None;
    } else if let Some(fill) = shading.attribute("fill").and_then(|fill| Colour::parse(&fill)) {
        look.ground = Some(fill);
    }
}

fn format(properties: Option<&Element>, look: &mut Look) {
    shade(properties, look);
    for property in properties.into_iter().flat_map(Element::children) {
        match property.name() {
            "vanish" => look.invisible = property.flag("val").unwrap_or(true),
            "sz" => look.points = property.number("val").map_or(look.points, |half: f32| half / 2.),
            "color" => look.ink = property.attribute("val").and_then(|ink| Colour::parse(&ink)),
            "highlight" if property.has("val", "white") => look.ground = Some(Colour::WHITE),
            "highlight" if !property.has("val", "none") => look.ground = None,
            "outline" | "shadow" | "emboss" | "imprint" if property.flag("val") != Some(false) => {
                look.ground = None;
            }
            _ => {}
        }
    }
}

/// The lists of a document. Instances of one definition count on from each other unless restarted.
#[derive(Default)]
pub(super) struct Lists<'a> {
    definitions: HashMap<u32, List>,
    instances: HashMap<u32, Instance<'a>>,
}

struct Instance<'a> {
    definition: u32,
    /// Taken when the instance is first used.
    overrides: Vec<&'a Element>,
}

impl<'a> Lists<'a> {
    pub(super) fn new(root: &'a Element) -> Self {
        let definition = |element: &Element| {
            // A list that only names a style has its levels in the definition of that style.
            let style = element.property("numStyleLink");
            let mut all = root.all("abstractNum");
            let linked = style
                .and_then(|style| all.find(|own| own.property("styleLink") == Some(style.clone())));
            let mut list = List::default();
            linked.unwrap_or(element).all("lvl").for_each(|level| define(&mut list, level));
            Some((element.number("abstractNumId")?, list))
        };
        let instance = |element: &'a Element| {
            let definition = element.numeric_property("abstractNumId")?;
            let overrides = element.all("lvlOverride").collect();
            Some((element.number("numId")?, Instance { definition, overrides }))
        };
        Self {
            definitions: root.all("abstractNum").filter_map(definition).collect(),
            instances: root.all("num").filter_map(instance).collect(),
        }
    }

    /// A paragraph's role, by its own properties and its styles. Counts it if it is a list item.
    pub(super) fn role(&mut self, paragraph: &Element, styles: &[&Element]) -> Role {
        let (mut role, mut instance) = (Role::default(), None);
        for source in styles.iter().chain([&paragraph]) {
            let by_name = source.property("name").and_then(|name| Role::heading_of_style(&name));
            role.heading = by_name.unwrap_or(role.heading);
            let Some(properties) = source.child("pPr") else { continue };
            let outline = properties.numeric_property("outlineLvl");
            role.heading = outline.map_or(role.heading, Role::heading_of_outline);
            let Some(numbering) = properties.child("numPr") else { continue };
            instance = numbering.numeric_property("numId").or(instance);
            role.level = numbering.numeric_property("ilvl").unwrap_or(role.level);
        }
        role.label = instance.and_then(|id| self.next_label(id, role.level)).unwrap_or_default();
        role
    }

    fn next_label(&mut self, instance: u32, level: usize) -> Option<String> {
        let instance = self.instances.get_mut(&instance)?;
        let list = self.definitions.get_mut(&instance.definition)?;
        for change in instance.overrides.drain(..) {
            change.all("lvl").for_each(|level| define(list, level));
            let restart = change.number("ilvl").zip(change.numeric_property("startOverride"));
            if let Some((level, start)) = restart {
                list.restart(level, start);
            }
        }
        Some(list.next_label(level))
    }
}

fn define(list: &mut List, level: &Element) {
    let digits = match level.property("numFmt").as_deref() {
        Some("bullet") => Digits::Bullet,
        Some("none") => Digits::None,
        Some("decimalZero") => Digits::TwoDecimals,
        Some("lowerLetter") => Digits::LowerLetter,
        Some("upperLetter") => Digits::UpperLetter,
        Some("lowerRoman") => Digits::LowerRoman,
        Some("upperRoman") => Digits::UpperRoman,
        _ => Digits::Decimal,
    };
    if let Some(own) = level.number("ilvl").and_then(|index: usize| list.levels.get_mut(index)) {
        let pattern = level.property("lvlText").unwrap_or_default().into_owned();
        *own = Level { digits, start: level.numeric_property("start").unwrap_or(0), pattern };
    }
}

/// Ends a chain of styles that are based on each other in a ring.
const MAX_BASES: usize = 16;
