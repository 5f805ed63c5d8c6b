//! PowerPoint 2007 and later (ECMA-376 part 1, 19 and 21.1).

use std::collections::HashMap;

use super::HIDDEN_SLIDE;
use super::pptx_stage::{Frame, Painted, has_white_fill};
use crate::format::{Input, Output};
use crate::office::drawing;
use crate::office::flow::{Aside, Flow, Role};
use crate::office::look::{Colour, Look};
use crate::office::numbering::{BULLET, Digits, Level, List};
use crate::office::package::Part;
use crate::office::xml::Element;
use crate::{Error, Hiding, Unit};

pub(in crate::office) fn read(
    main: &Part<'_>,
    presentation: &Element,
    input: &Input<'_>,
    out: &Output<'_>,
) -> Result<(), Error> {
    let slides: Vec<_> =
        presentation.child("sldIdLst").into_iter().flat_map(Element::children).collect();
    out.begin("PowerPoint presentation", Unit::Slide, slides.len() as u32);
    let mut authors = HashMap::new();
    for list in [main.first_xml("commentAuthors")?, main.first_xml("authors")?].iter().flatten() {
        let named = |author: &Element| {
            Some((author.attribute("id")?.into(), author.attribute("name")?.into()))
        };
        authors.extend(list.children().filter_map(named));
    }
    let deck = Deck { size: Frame::of_slides(presentation), authors };

    // One broken slide does not cost the others.
    let mut outcome = Ok(());
    for (number, entry) in (1..).zip(slides) {
        if input.out_of_time() {
            return Err(Error::OutOfTime);
        }
        let part =
            main.follow(entry, "id")?.ok_or_else(|| Error::damaged("one of its slides is missing"));
        outcome = outcome.and(part.and_then(|part| deck.slide(&part, number, out)));
    }
    outcome
}

struct Deck {
    size: Frame,
    authors: HashMap<String, String>,
}

impl Deck {
    fn slide(&self, part: &Part<'_>, number: u32, out: &Output<'_>) -> Result<(), Error> {
        let slide = part.xml()?;
        let painted = Painted::new(part, &slide)?;
        let mut flow = Flow::new(out, number);
        if slide.flag("show") == Some(false) {
            flow.block(HIDDEN_SLIDE);
        }
        let mut shapes: Vec<_> = shapes(&slide).collect();
        shapes.sort_by_key(|shape| !is_title(shape));
        for shape in shapes {
            let frame = Frame::of_shape(shape);
            let hiding = (!frame.touches(self.size)).then_some(Hiding::OffPage);
            let is_white = painted.as_ref().is_some_and(|painted| painted.is_white_at(frame));
            Writer { flow: &mut flow, part, hiding, ground: is_white.then_some(Colour::WHITE) }
                .shape(shape)?;
        }

        if let Some(part) = &part.first("notesSlide")? {
            flow.begin_aside();
            for shape in self::shapes(&part.xml()?)
                .filter(|own| placeholder(own).is_none_or(|kind| kind == "body"))
            {
                let mut writer = Writer { flow: &mut flow, part, hiding: None, ground: None };
                shape.find_all("txBody").for_each(|body| writer.text(body, 0, &Role::default()));
            }
            flow.end_aside(&Aside::SpeakerNotes);
        }
        for comments in part.related("comments") {
            for comment in
                comments?.xml()?.descendants().filter(|own| matches!(own.name(), "cm" | "reply"))
            {
                let author = comment.attribute("authorId").and_then(|id| self.authors.get(&*id));
                let modern = comment.child("txBody").map(drawing::paragraphs);
                flow.begin_aside();
                flow.write(&modern.map_or_else(
                    || comment.child("text").map(Element::text).unwrap_or_default(),
                    Into::into,
                ));
                flow.end_aside(&Aside::Comment(author.map_or("", String::as_str)));
            }
        }
        Ok(())
    }
}

/// Writes one shape, or a group of them.
struct Writer<'a, 'b> {
    flow: &'a mut Flow<'b>,
    part: &'a Part<'a>,
    /// How the whole shape is hidden.
    hiding: Option<Hiding>,
    ground: Option<Colour>,
}

impl Writer<'_, '_> {
    fn shape(&mut self, shape: &Element) -> Result<(), Error> {
        let outer_hiding = self.hiding;
        let identity = shape.children().next().and_then(|first| first.child("cNvPr"));
        if identity.is_some_and(|identity| identity.is("hidden")) {
            self.hiding = Some(Hiding::Invisible);
        }
        self.flow.begin_link(identity.and_then(|own| self.part.link(own.child("hlinkClick")?)));
        match (shape.name(), shape.at(&["graphic", "graphicData"])) {
            ("grpSp" | "Choice", _) => shape.children().try_for_each(|child| self.shape(child))?,
            // The choices say the same in different markup.
            ("AlternateContent", _) => {
                shape.children().take(1).try_for_each(|first| self.shape(first))?;
            }
            ("pic", _) => {
                let description = identity.and_then(|identity| identity.attribute("descr"));
                self.flow.picture(&description.unwrap_or_default(), self.hiding);
            }
            (_, Some(data)) => match data.child("tbl") {
                Some(table) => self.table(table),
                None => self
                    .flow
                    .run(&drawing::graphic(self.part, data)?.unwrap_or_default(), self.hiding),
            },
            _ => self.text_shape(shape),
        }
        self.flow.end_field();
        self.flow.end_paragraph(0, &Role::default());
        self.hiding = outer_hiding;
        Ok(())
    }

    fn text_shape(&mut self, shape: &Element) {
        let role = match placeholder(shape).as_deref() {
            Some("sldNum") => return,
            Some("title" | "ctrTitle") => Role { heading: 1, ..Role::default() },
            Some("obj") => Role { label: BULLET.into(), ..Role::default() },
            _ => Role::default(),
        };
        shape.all("txBody").for_each(|body| self.text(body, 0, &role));
    }

    fn table(&mut self, table: &Element) {
        for row in table.all("tr") {
            for cell in row.all("tc") {
                cell.all("txBody").for_each(|body| self.text(body, 1, &Role::default()));
                self.flow.end_cell(1, 1);
            }
            self.flow.end_row(1);
        }
        self.flow.end_table(1);
    }

    fn text(&mut self, body: &Element, depth: usize, usual: &Role) {
        let mut list = List::default();
        for paragraph in body.all("p") {
            for piece in paragraph.children() {
                match piece.name() {
                    "br" => self.flow.run(if usual.heading > 0 { " " } else { "\n" }, self.hiding),
                    _ => self.run(piece),
                }
            }
            let mut role = usual.clone();
            if let Some(properties) =
                paragraph.child("pPr").filter(|_| paragraph.find("t").is_some())
            {
                role.level = properties.number("lvl").unwrap_or(0);
                role.label = label(properties, role.level, &mut list).unwrap_or(role.label);
            }
            self.flow.end_paragraph(depth, &role);
        }
    }

    fn run(&mut self, run: &Element) {
        let mut look = Look { ground: self.ground, ..Look::default() };
        let properties = run.child("rPr");
        if let Some(properties) = properties {
            let is_outlined =
                properties.at(&["ln", "solidFill"]).or(properties.child("highlight")).is_some();
            let alpha = properties.child("solidFill").and_then(|fill| fill.find("alpha"));
            let is_clear = properties.child("noFill").is_some()
                || alpha.is_some_and(|own| own.has("val", "0"));
            look.invisible = is_clear && !is_outlined;
            look.points = properties.number("sz").map_or(look.points, |size: f32| size / 100.);
            look.ink = (has_white_fill(properties) && !is_outlined).then_some(Colour::WHITE);
        }
        self.flow.begin_link(properties.and_then(|own| self.part.link(own.child("hlinkClick")?)));
        run.find_all("t")
            .for_each(|text| self.flow.run(&text.text(), self.hiding.or(look.hiding())));
        self.flow.end_field();
    }
}

fn shapes(slide: &Element) -> impl Iterator<Item = &Element> {
    slide.at(&["cSld", "spTree"]).into_iter().flat_map(Element::children)
}

/// The kind of placeholder that a shape fills.
fn placeholder(shape: &Element) -> Option<String> {
    Some(shape.at(&["nvSpPr", "nvPr", "ph"])?.attribute("type").unwrap_or("obj".into()).into())
}

fn is_title(shape: &Element) -> bool {
    matches!(placeholder(shape).as_deref(), Some("title" | "ctrTitle"))
}

/// The label that a paragraph's own properties give it.
fn label(properties: &Element, level: usize, list: &mut List) -> Option<String> {
    let Some(numbering) = properties.child("buAutoNum") else {
        let bullet =
            properties.child("buChar").or(properties.child("buBlip")).map(|_| BULLET.into());
        return bullet.or(properties.child("buNone").map(|_| String::new()));
    };
    let scheme = numbering.attribute("type")?;
    let digits = match scheme.get(..7)? {
        "alphaLc" => Digits::LowerLetter,
        "alphaUc" => Digits::UpperLetter,
        "romanLc" => Digits::LowerRoman,
        "romanUc" => Digits::UpperRoman,
        _ => Digits::Decimal,
    };
    let own = list.levels.get_mut(level)?;
    let pattern = format!("%{}{}", level + 1, if scheme.contains("Paren") { ')' } else { '.' });
    *own = Level { digits, start: numbering.number("startAt").unwrap_or(1), pattern };
    Some(list.next_label(level))
}
