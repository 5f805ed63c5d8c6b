//! What lies on top of a page (ISO 32000-2, 12.5): form fields, comments, stamps and links.

use std::iter;

use hayro::hayro_syntax::object::{self, Array, Dict, Name, Object, Stream};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::Rect;

use super::catalog::{Catalog, child, children, text, text_of};
use super::content::Walker;
use super::layout::{self, Field, Glyph};

#[derive(Default)]
pub(super) struct Annotations {
    pub(super) fields: Vec<Field>,
    /// The text of those that are not displayed.
    pub(super) hidden: Vec<String>,
    remarks: Vec<Remark>,
}

impl Annotations {
    /// Collects them, and has the walker draw those whose text is part of the page.
    pub(super) fn read<'a>(
        page: &Page<'a>,
        catalog: &Catalog<'a>,
        walker: &mut Walker<'_, 'a>,
    ) -> Self {
        let mut all = Self::default();
        for annotation in children(page.raw(), "Annots") {
            let Some(kind) = annotation.get::<Name<'_>>("Subtype") else { continue };
            let rect = annotation.get("Rect").unwrap_or(object::Rect::ZERO);
            let is_hidden =
                annotation.get::<u32>("F").is_some_and(|flags| flags & NOT_DISPLAYED != 0)
                    || annotation.get("OC").is_some_and(|layer| catalog.is_off(&layer));
            let appearance = child(&annotation, "AP").get::<Stream<'_>>("N");
            let bounds = walker.place(rect);
            let mut draw = || {
                let before = walker.sheet.glyph_count();
                if let Some(form) = appearance.clone() {
                    walker.walk_appearance(form, rect, page);
                }
                walker.sheet.glyph_count() > before
            };
            match &*kind {
                b"Popup" => {}
                b"Widget" if is_hidden || bounds.is_zero_area() => {
                    all.hidden.extend(inherited(&annotation, "V").as_ref().and_then(text_of));
                }
                _ if is_hidden => all.hidden.extend(text(&annotation, "Contents")),
                b"Widget" => match field(&annotation) {
                    Some(text) => all.fields.push(Field { text, bounds }),
                    None => _ = draw(),
                },
                b"Link" => all.link(&annotation, bounds),
                b"FreeText" if draw() => {}
                b"Stamp" | b"Watermark" | b"Ink" => {
                    draw();
                    all.comment(&annotation, &kind, walker);
                }
                _ => all.comment(&annotation, &kind, walker),
            }
        }
        all
    }

    fn link(&mut self, annotation: &Dict<'_>, bounds: Rect) {
        let Some(target) = text(&child(annotation, "A"), "URI") else { return };
        match self.remarks.last_mut() {
            // A link that runs over a line's end is two annotations.
            Some(Remark { kind: Kind::Link(last), places }) if *last == target => {
                places.push(bounds);
            }
            _ => self.remarks.push(Remark { kind: Kind::Link(target), places: vec![bounds] }),
        }
    }

    fn comment(&mut self, annotation: &Dict<'_>, kind: &[u8], walker: &Walker<'_, '_>) {
        let says = text(annotation, "Contents");
        let what = match kind {
            b"StrikeOut" => "struck out",
            _ if says.is_some() => "comment",
            b"Highlight" => "highlighted",
            _ => return,
        };
        let corners: Vec<f64> = annotation.get("QuadPoints").unwrap_or_default();
        let places = corners.as_chunks().0.iter().map(|&[x0, y0, x1, y1, x2, y2, x3, y3]| {
            let place = |x0, y0, x1, y1| walker.place(object::Rect::new(x0, y0, x1, y1));
            place(x0, y0, x3, y3).union(place(x1, y1, x2, y2))
        });
        let kind = Kind::Comment { what, author: text(annotation, "T"), says };
        self.remarks.push(Remark { kind, places: places.collect() });
    }

    /// Adds a line for each comment, and for each link whose target the text does not show.
    pub(super) fn append_to(&self, page: &mut String, glyphs: &[Glyph]) {
        for Remark { kind, places } in &self.remarks {
            let marked = || {
                let is_marked =
                    |glyph: &&Glyph| places.iter().any(|it| it.contains(glyph.middle()));
                let marked: Vec<Glyph> = glyphs.iter().filter(is_marked).copied().collect();
                one_line(&layout::text(&marked, &[], &[]))
            };
            let line = match kind {
                Kind::Link(target) => {
                    let (target, marked) = (one_line(target), marked());
                    if spells(&marked, &target) {
                        continue;
                    }
                    format!("[link: {}]\n", format!("{marked} <{target}>").trim_start())
                }
                Kind::Comment { what, author, says } => {
                    let author = author.as_ref().map(|author| format!(" by {author}"));
                    let marked = Some(marked()).filter(|marked| !marked.is_empty());
                    let marked = marked.map(|marked| format!(" at \"{marked}\""));
                    let says = says.as_ref().map(|says| format!(": {says}"));
                    let parts: String = [author, marked, says].into_iter().flatten().collect();
                    format!("[{}]\n", one_line(&format!("{what}{parts}")))
                }
            };
            if !page.contains(&line) {
                page.push_str(&line);
            }
        }
    }
}

struct Remark {
    kind: Kind,
    /// Where the text that it is about stands.
    places: Vec<Rect>,
}

enum Kind {
    Link(String),
    Comment { what: &'static str, author: Option<String>, says: Option<String> },
}

/// A field as `[name: value]` (12.7.5), if it holds a value.
fn field(widget: &Dict<'_>) -> Option<String> {
    let flags = inherited(widget, "Ff").and_then(Object::into_i32).unwrap_or_default();
    let stored = inherited(widget, "V");
    let value = match &*inherited(widget, "FT")?.into_name()? {
        b"Btn" if flags & PUSH_BUTTON == 0 => {
            let state = text(widget, "AS").or_else(|| text_of(stored.as_ref()?));
            match state.as_deref() {
                None | Some("Off") => return Some("[ ]".to_owned()),
                Some("Yes" | "On" | "0" | "1") => "checked".to_owned(),
                Some(choice) => format!("checked, {choice}"),
            }
        }
        b"Tx" if flags & PASSWORD == 0 => text_of(&stored?)?,
        b"Ch" => {
            let chosen = items(stored?).filter_map(|choice| text_of(&choice));
            chosen.map(|choice| label(widget, choice)).reduce(|all, next| all + ", " + &next)?
        }
        _ => return None,
    };
    let name = inherited(widget, "T").as_ref().and_then(text_of).unwrap_or_default();
    Some(one_line(&format!("[{}: {value}]", name.trim_end_matches("[0]"))))
}

/// What a list shows for the value that it stores.
fn label(widget: &Dict<'_>, value: String) -> String {
    let options = inherited(widget, "Opt").into_iter().flat_map(items);
    let mut pairs = options.filter_map(|option| {
        let mut texts = items(option).filter_map(|item| text_of(&item));
        texts.next().zip(texts.next())
    });
    pairs.find(|(stored, _)| *stored == value).map_or(value, |(_, label)| label)
}

/// The items of an array, or else the object itself.
fn items(object: Object<'_>) -> impl Iterator<Item = Object<'_>> {
    let many = object.clone().into_array();
    let one = many.is_none().then_some(object);
    many.into_iter().flat_map(|array| Array::iter(&array)).chain(one)
}

fn inherited<'a>(widget: &Dict<'a>, key: &str) -> Option<Object<'a>> {
    let lineage = iter::successors(Some(widget.clone()), |field| field.get("Parent"));
    lineage.take(MAX_FIELD_DEPTH).find_map(|field| field.get(key))
}

/// Whether a link's text is its target, apart from what people leave out when they write one.
fn spells(text: &str, target: &str) -> bool {
    let bare = |address: &str| {
        let usual = [" ", "https://", "http://", "mailto:", "www."];
        usual.iter().fold(address.to_owned(), |rest, part| rest.replace(part, ""))
    };
    let (text, target) = (bare(text), bare(target));
    let target = target.trim_end_matches('/');
    text.contains(target) && !text.replace(target, "").contains(char::is_alphanumeric)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The annotation flags Hidden and NoView.
const NOT_DISPLAYED: u32 = 1 << 1 | 1 << 5;
const PASSWORD: i32 = 1 << 13;
const PUSH_BUTTON: i32 = 1 << 16;
const MAX_FIELD_DEPTH: usize = 32;
