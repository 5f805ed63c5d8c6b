//! Paragraphs, lists, tables and frames, which all OpenDocument formats write alike.

use std::collections::HashMap;
use std::mem::take;

use super::styles::Styles;
use crate::office::flow::{Aside, Flow, Role};
use crate::office::look::Look;
use crate::office::numbering::List;
use crate::office::xml::{Element, Node};

pub(super) struct Writer<'a> {
    flow: Flow<'a>,
    styles: &'a Styles<'a>,
    outline: Option<List>,
    /// By the name of their style.
    lists: HashMap<String, List>,
    list_style: String,
    /// The label of a list item whose first paragraph is still to come.
    label: String,
}

/// What an element inherits from the ones around it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    look: Look,
    tables: usize,
    lists: usize,
    is_in_paragraph: bool,
    is_title: bool,
}

impl Place {
    pub(super) fn new(look: Look) -> Self {
        Self { look, tables: 0, lists: 0, is_in_paragraph: false, is_title: false }
    }
}

impl<'a> Writer<'a> {
    pub(super) fn new(flow: Flow<'a>, styles: &'a Styles<'a>) -> Self {
        let (lists, list_style, label) = Default::default();
        Self { flow, styles, outline: styles.outline(), lists, list_style, label }
    }

    pub(super) fn content(&mut self, element: &Element, place: Place) {
        for node in &element.nodes {
            match node {
                Node::Element(child) => self.element(child, place),
                Node::Text(text) if place.is_in_paragraph => {
                    self.flow.run(&text.replace(['\n', '\t'], " "), place.look.hiding());
                }
                Node::Text(_) => {}
            }
        }
    }

    pub(super) fn aside(&mut self, element: &Element, look: Look, aside: &Aside<'_>) {
        let outer = (take(&mut self.label), take(&mut self.list_style));
        self.flow.begin_aside();
        self.content(element, Place::new(look));
        self.flow.end_aside(aside);
        (self.label, self.list_style) = outer;
    }

    fn element(&mut self, element: &Element, mut place: Place) {
        if let Some(style) = element.attribute("style-name") {
            place.look = self.styles.look(&style, place.look);
        }
        place.look.invisible |= element.has("display", "none") || element.is("is-hidden");
        place.is_title |= element.has("class", "title");
        let hiding = place.look.hiding();
        match element.name() {
            "p" | "h" => self.paragraph(element, place),
            "s" => self.flow.run(" ", hiding),
            "tab" => self.flow.run("\t", hiding),
            "line-break" => self.flow.run("\n", hiding),
            "a" => {
                self.flow.begin_link(element.attribute("href").as_deref());
                self.content(element, place);
                self.flow.end_field();
            }
            "list" | "list-item" => self.list(element, place),
            "table" | "table-row" | "table-cell" | "covered-table-cell" => {
                self.table(element, place);
            }
            "note-body" => self.aside(element, Look::default(), &Aside::Footnote),
            "annotation" => {
                let author = element.child("creator").map(Element::text).unwrap_or_default();
                self.aside(element, Look::default(), &Aside::Comment(&author));
            }
            "notes" => self.aside(element, place.look, &Aside::SpeakerNotes),
            "desc" | "title" if !place.is_in_paragraph => {
                self.flow.picture(&element.text(), hiding);
                self.flow.end_paragraph(place.tables, &Role::default());
            }
            "frame" if element.has("class", "page-number") => {}
            "frame" | "custom-shape" | "g" | "rect" | "ellipse" if place.is_in_paragraph => {
                self.aside(element, place.look.on_unknown_ground(), &Aside::Box);
            }
            "frame" | "custom-shape" | "rect" | "ellipse" => {
                self.content(element, Place { look: place.look.on_unknown_ground(), ..place });
                self.flow.end_paragraph(place.tables, &Role::default());
            }
            "changed-region" => {
                self.flow
                    .delete(&element.child("deletion").map(Element::lines).unwrap_or_default());
            }
            "note-citation" | "number" | "binary-data" => {}
            _ => self.content(element, place),
        }
    }

    fn paragraph(&mut self, paragraph: &Element, place: Place) {
        let mut role = Role {
            heading: place.is_title.into(),
            label: take(&mut self.label),
            level: place.lists.saturating_sub(1),
        };
        if paragraph.name() == "h" {
            role.heading = paragraph.number("outline-level").unwrap_or(1).max(1);
            if let Some(outline) = self
                .outline
                .as_mut()
                .filter(|_| place.lists == 0 && !paragraph.is("is-list-header"))
            {
                role.label = outline.next_label(role.heading - 1);
            }
        } else if self
            .styles
            .lineage(&paragraph.attribute("style-name").unwrap_or_default())
            .iter()
            .any(|own| own.has("name", "Title"))
        {
            role.heading = 1;
        }
        self.content(paragraph, Place { is_in_paragraph: true, ..place });
        self.flow.end_paragraph(place.tables, &role);
    }

    fn list(&mut self, element: &Element, mut place: Place) {
        if element.name() == "list-item" {
            let list = self
                .lists
                .entry(self.list_style.clone())
                .or_insert_with_key(|name| self.styles.list(name));
            let level = place.lists.saturating_sub(1);
            if let Some(start) = element.number("start-value") {
                list.restart(level, start);
            }
            // An item that only holds a deeper list has no number of its own.
            if element.children().next().is_some_and(|first| first.name() != "list") {
                self.label = list.next_label(level);
            }
        } else {
            if place.lists == 0 {
                self.list_style = element.attribute("style-name").unwrap_or_default().into();
                if !element.is("continue-numbering") && element.attribute("continue-list").is_none()
                {
                    self.lists.remove(&self.list_style);
                }
            }
            place.lists += 1;
        }
        self.content(element, place);
    }

    fn table(&mut self, element: &Element, mut place: Place) {
        place.tables += usize::from(element.name() == "table");
        self.content(element, place);
        match element.name() {
            "table" => self.flow.end_table(place.tables),
            "table-row" => self.flow.end_row(place.tables),
            _ => self
                .flow
                .end_cell(place.tables, element.number("number-columns-repeated").unwrap_or(1)),
        }
    }
}
