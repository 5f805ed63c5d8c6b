//! Word 2007 and later (ECMA-376 part 1, 17).

use std::collections::HashMap;

use super::docx_styles::{Lists, Styles, shade};
use super::{check_box, symbol};
use crate::format::Output;
use crate::office::drawing;
use crate::office::flow::{Aside, Flow, Role};
use crate::office::look::{Colour, Look};
use crate::office::package::Part;
use crate::office::xml::Element;
use crate::{Error, Unit};

pub(in crate::office) fn read(
    main: &Part<'_>,
    document: &Element,
    out: &Output<'_>,
) -> Result<(), Error> {
    out.begin("Word document", Unit::Whole, 1);
    let (styles, numbering) = (main.first_xml("styles")?, main.first_xml("numbering")?);
    let margins = load(main, &["header", "footer"])?;
    let notes = load(main, &["footnotes", "endnotes", "comments"])?;
    let mut reader = Reader {
        out,
        flow: Flow::new(out, 1),
        styles: styles.as_ref().map(Styles::new).unwrap_or_default(),
        lists: numbering.as_ref().map(Lists::new).unwrap_or_default(),
        notes: HashMap::new(),
    };
    for (part, root) in &notes {
        let keyed = |note| Some((note_key(note)?, (part, note)));
        reader.notes.extend(root.children().filter_map(keyed));
    }

    let mut look = Look::default();
    let page = document.child("background").and_then(|page| page.attribute("color"));
    look.ground = page.and_then(|colour| Colour::parse(&colour)).or(look.ground);
    if margins.iter().map(|(_, root)| root).chain([document]).any(has_backdrop) {
        look.ground = None;
    }
    reader.children(document, Place { part: main, depth: 0, look })?;
    for (part, root) in &margins {
        reader.aside(root, part, look, &Aside::Margin)?;
    }
    for (_, unreferenced) in reader.notes.values() {
        out.unshown(unreferenced.lines());
    }
    Ok(())
}

struct Reader<'a> {
    out: &'a Output<'a>,
    flow: Flow<'a>,
    styles: Styles<'a>,
    lists: Lists<'a>,
    /// Each is taken when it is shown, so a note that refers to itself ends.
    notes: HashMap<String, (&'a Part<'a>, &'a Element)>,
}

/// What an element inherits from the ones around it.
#[derive(Clone, Copy)]
struct Place<'a> {
    part: &'a Part<'a>,
    /// How many tables it stands in.
    depth: usize,
    look: Look,
}

impl<'a> Reader<'a> {
    fn children(&mut self, element: &Element, place: Place<'a>) -> Result<(), Error> {
        element.children().try_for_each(|child| self.element(child, place))
    }

    fn element(&mut self, element: &Element, mut place: Place<'a>) -> Result<(), Error> {
        let hiding = place.look.hiding();
        match element.name() {
            "p" => self.paragraph(element, place)?,
            "r" => {
                self.styles.run_look(element.child("rPr"), &mut place.look);
                self.children(element, place)?;
            }
            "t" | "instrText" => self.flow.run(&element.text(), hiding),
            "tab" | "ptab" => self.flow.run("\t", hiding),
            "br" | "cr" => self.flow.run("\n", hiding),
            "noBreakHyphen" => self.flow.run("-", hiding),
            "sym" => {
                let code = element.attribute("char").map(|code| u32::from_str_radix(&code, 16));
                self.flow.run(code.and_then(Result::ok).map_or("", symbol), hiding);
            }
            "tbl" | "tr" | "tc" => self.table(element, place)?,
            "ins" | "moveTo" => {
                self.flow.changed();
                self.children(element, place)?;
            }
            "del" | "moveFrom" => self.flow.delete(&element.text()),
            "hyperlink" | "fldSimple" | "fldChar" => self.field(element, place)?,
            "footnoteReference" | "endnoteReference" | "commentReference" => self.note(element)?,
            "txbxContent" => {
                self.aside(element, place.part, place.look.on_unknown_ground(), &Aside::Box)?;
            }
            "docPr" => self.flow.picture(&element.attribute("descr").unwrap_or_default(), hiding),
            "textpath" => self.flow.run(&element.attribute("string").unwrap_or_default(), hiding),
            "graphicData" => match drawing::graphic(place.part, element)? {
                Some(text) => self.flow.run(&format!("\n{text}\n"), hiding),
                None => self.children(element, place)?,
            },
            "altChunk" => self.embedded(element, place.part)?,
            // The choices say the same in different markup.
            "AlternateContent" => {
                element.children().take(1).try_for_each(|first| self.children(first, place))?;
            }
            "num" | "den" | "sup" | "sub" | "rad" | "d" | "rt" => self.bracketed(element, place)?,
            name if name.ends_with("Pr") => {}
            _ => self.children(element, place)?,
        }
        Ok(())
    }

    fn paragraph(&mut self, paragraph: &Element, mut place: Place<'a>) -> Result<(), Error> {
        let styles = self.styles.of_paragraph(paragraph);
        self.styles.paragraph_look(paragraph, &styles, &mut place.look);
        self.children(paragraph, place)?;
        // Deleting a paragraph's mark joins it to the next.
        match paragraph.at(&["pPr", "rPr", "del"]).or(paragraph.at(&["pPr", "rPr", "moveFrom"])) {
            Some(_) => self.flow.delete("\n"),
            None => self.flow.end_paragraph(place.depth, &self.lists.role(paragraph, &styles)),
        }
        Ok(())
    }

    fn table(&mut self, element: &Element, mut place: Place<'a>) -> Result<(), Error> {
        match (element.name(), element.child("trPr"), element.child("tcPr")) {
            ("tbl", ..) => {
                self.flow.end_paragraph(place.depth, &Role::default());
                place.depth += 1;
                self.styles.table_look(element.child("tblPr"), &mut place.look);
                self.children(element, place)?;
                self.flow.end_table(place.depth);
            }
            ("tr", Some(row), _) if row.child("del").is_some() => {
                self.flow.delete(&element.lines());
            }
            ("tr", row, _) => {
                if let Some(skipped @ 1..) = row.and_then(|row| row.numeric_property("gridBefore"))
                {
                    self.flow.end_cell(place.depth, skipped);
                }
                self.children(element, place)?;
                self.flow.end_row(place.depth);
            }
            (.., cell) => {
                shade(cell, &mut place.look);
                self.children(element, place)?;
                let span = cell.and_then(|cell| cell.numeric_property("gridSpan"));
                self.flow.end_cell(place.depth, span.unwrap_or(1));
            }
        }
        Ok(())
    }

    fn field(&mut self, element: &Element, place: Place<'a>) -> Result<(), Error> {
        match (element.name(), element.attribute("fldCharType").as_deref()) {
            ("fldChar", Some("begin")) => {
                let answer = element.child("ffData").and_then(form_answer);
                self.flow.run(&answer.unwrap_or_default(), place.look.hiding());
                self.flow.begin_field();
            }
            ("fldChar", Some("separate")) => self.flow.begin_field_result(),
            ("fldChar", _) => self.flow.end_field(),
            (name, _) => {
                if name == "hyperlink" {
                    let anchor = element.attribute("anchor").map(|anchor| format!("#{anchor}"));
                    let address = place.part.link(element).map(str::to_owned);
                    let target = address.map(|address| address + anchor.as_deref().unwrap_or(""));
                    self.flow.begin_link(target.as_deref());
                } else {
                    self.flow.begin_field();
                    self.flow.write(&element.attribute("instr").unwrap_or_default());
                    self.flow.begin_field_result();
                }
                self.children(element, place)?;
                self.flow.end_field();
            }
        }
        Ok(())
    }

    fn note(&mut self, reference: &Element) -> Result<(), Error> {
        let Some((part, note)) = note_key(reference).and_then(|key| self.notes.remove(&key)) else {
            return Ok(());
        };
        let author = note.attribute("author").unwrap_or_default();
        let aside =
            if note.name() == "comment" { Aside::Comment(&author) } else { Aside::Footnote };
        self.aside(note, part, Look::default(), &aside)
    }

    fn aside(
        &mut self,
        content: &Element,
        part: &'a Part<'a>,
        look: Look,
        aside: &Aside<'_>,
    ) -> Result<(), Error> {
        self.flow.begin_aside();
        self.children(content, Place { part, depth: 0, look })?;
        self.flow.end_aside(aside);
        Ok(())
    }

    /// Keeps the parts of an equation, and reading aids over a word, from running together.
    fn bracketed(&mut self, element: &Element, place: Place<'a>) -> Result<(), Error> {
        if element.find("t").is_none() {
            return Ok(());
        }
        let opening = match element.name() {
            "den" => "/(",
            "sup" => "^(",
            "sub" => "_(",
            "rad" => "√(",
            _ => "(",
        };
        self.flow.run(opening, place.look.hiding());
        self.children(element, place)?;
        self.flow.run(")", place.look.hiding());
        Ok(())
    }

    /// Offers a section that is kept in another format, such as HTML, as an inner file.
    fn embedded(&mut self, reference: &Element, part: &Part<'_>) -> Result<(), Error> {
        if let Some(file) = part.follow(reference, "id")? {
            let (name, bytes) = (file.name.rsplit('/').next().unwrap_or_default(), file.bytes()?);
            self.out.note("a part of its text is in an inner file, which must be read as well");
            self.out.file(name, bytes.len() as u64, || Ok(bytes));
        }
        Ok(())
    }
}

fn load<'a>(main: &Part<'a>, kinds: &[&str]) -> Result<Vec<(Part<'a>, Element)>, Error> {
    let parts = kinds.iter().flat_map(|kind| main.related(kind));
    parts.map(|part| part.and_then(|part| part.xml().map(|root| (part, root)))).collect()
}

/// The same for a note and for a reference to it.
fn note_key(element: &Element) -> Option<String> {
    Some(format!("{} {}", element.name().trim_end_matches("Reference"), element.attribute("id")?))
}

/// Whether a picture or shape lies behind the text, as on a cover page, where white type shows.
fn has_backdrop(root: &Element) -> bool {
    root.descendants().any(|element| match element.name() {
        "anchor" => element.is("behindDoc"),
        "rect" | "roundrect" | "shape" | "group" => {
            element.attribute("style").is_some_and(|style| style.contains("z-index:-"))
        }
        _ => false,
    })
}

/// The state of a form's check box or drop-down list, which has no text of its own.
fn form_answer(field: &Element) -> Option<String> {
    if let Some(check) = field.child("checkBox") {
        let state = check.child("checked").or(check.child("default"));
        let is_checked = state.is_some_and(|state| state.flag("val").unwrap_or(true));
        return Some(check_box(is_checked).into());
    }
    let list = field.child("ddList")?;
    let entry = list.all("listEntry").nth(list.numeric_property("result").unwrap_or(0))?;
    Some(entry.attribute("val")?.into_owned())
}
