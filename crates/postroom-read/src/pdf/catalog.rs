//! What belongs to the whole file: metadata, attached files and layers.

use std::collections::BTreeSet;
use std::iter;

use encoding_rs::{Encoding, UTF_8};
use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{Array, Dict, Name, Object, ObjectIdentifier, Stream};

use crate::Error;
use crate::format::Output;

/// The root of a PDF (ISO 32000-2, 7.7.2).
pub(super) struct Catalog<'a> {
    pdf: &'a Pdf,
    root: Dict<'a>,
    layers_off: BTreeSet<ObjectIdentifier>,
}

impl<'a> Catalog<'a> {
    pub(super) fn new(pdf: &'a Pdf) -> Self {
        let root: Dict<'a> = pdf.xref().get(pdf.xref().root_id()).unwrap_or_default();
        let layers = child(&root, "OCProperties");
        let view = child(&layers, "D");
        let mut layers_off = references(&view, "OFF");
        if has_name(&view, "BaseState", "OFF") {
            layers_off.extend(&references(&layers, "OCGs") - &references(&view, "ON"));
        }
        Self { pdf, root, layers_off }
    }

    pub(super) fn page_count(&self) -> usize {
        self.pdf.pages().len()
    }

    /// Whether a layer, or a rule over layers, is off when the file is opened (8.11.2).
    pub(super) fn is_off(&self, layer: &Dict<'_>) -> bool {
        if !has_name(layer, "Type", "OCMD") {
            return layer.obj_id().is_some_and(|id| self.layers_off.contains(&id));
        }
        let mut members = references(layer, "OCGs");
        if members.is_empty() {
            members.extend(layer.get_ref("OCGs").map(ObjectIdentifier::from));
        }
        let off = members.intersection(&self.layers_off).count();
        !members.is_empty()
            && match layer.get::<Name<'_>>("P").as_deref() {
                Some(b"AllOn") => off > 0,
                Some(b"AnyOff") => off == 0,
                Some(b"AllOff") => off < members.len(),
                _ => off == members.len(),
            }
    }

    /// Hands over the metadata and lists the attached files.
    pub(super) fn report(&self, out: &Output<'_>) {
        let info = self.pdf.metadata();
        let fields = [
            &info.title,
            &info.author,
            &info.subject,
            &info.keywords,
            &info.creator,
            &info.producer,
        ];
        let fields = fields.into_iter().flatten().map(|field| decode(field));
        let bookmarks = tree(child(&self.root, "Outlines"), |node| {
            ["First", "Next"].iter().filter_map(|key| node.get(key)).collect()
        });
        let unshown = fields
            .chain(text(&self.root, "Metadata").map(|xmp| without_markup(&xmp)))
            .chain(bookmarks.filter_map(|bookmark| text(&bookmark, "Title")));
        out.unshown(unshown.collect::<Vec<_>>().join("\n"));

        for file in self.files() {
            let name = text(&file, "UF").or_else(|| text(&file, "F")).unwrap_or_default();
            let streams = child(&file, "EF");
            if let Some(stream) = streams.get("F").or_else(|| streams.get("UF")) {
                attach(name, &stream, out);
            }
        }
        self.report_xfa(out);
    }

    /// The specifications of files attached to the document (7.11.4) and to its pages (12.5.6.15).
    fn files(&self) -> impl Iterator<Item = Dict<'a>> {
        let names = child(&child(&self.root, "Names"), "EmbeddedFiles");
        let named = tree(names, |node| children(node, "Kids").collect())
            .flat_map(|node| children(&node, "Names"));
        let pinned = (self.pdf.pages().iter())
            .flat_map(|page| children(page.raw(), "Annots"))
            .filter_map(|annotation| annotation.get("FS"));
        named.chain(pinned)
    }

    /// The pages of a dynamic XFA form only ask for another viewer; its answers are XML.
    fn report_xfa(&self, out: &Output<'_>) {
        if self.root.get("NeedsRendering") != Some(true) {
            return;
        }
        out.note("this is an XFA form, whose pages only Adobe Reader draws");
        let data = match child(&self.root, "AcroForm").get("XFA") {
            Some(Object::Array(packets)) => (packets.iter::<Object<'_>>())
                .skip_while(
                    |item| !matches!(item, Object::String(name) if name.as_bytes() == b"datasets"),
                )
                .nth(1),
            whole => whole,
        };
        if let Some(Object::Stream(stream)) = data {
            attach("form-data.xml".to_owned(), &stream, out);
        }
    }
}

fn attach(name: String, stream: &Stream<'_>, out: &Output<'_>) {
    let load = || match stream.decoded() {
        Ok(bytes) => Ok(bytes.into_owned()),
        Err(_) => Err(Error::damaged("a file attached to the PDF cannot be unpacked")),
    };
    let stated = child(stream.dict(), "Params").get::<usize>("Size");
    let size = stated.unwrap_or_else(|| load().map_or(0, |bytes| bytes.len()));
    out.file(name, size as u64, load);
}

/// Visits each node once, even where the links run in a circle.
fn tree<'a>(
    root: Dict<'a>,
    links: impl Fn(&Dict<'a>) -> Vec<Dict<'a>>,
) -> impl Iterator<Item = Dict<'a>> {
    let mut seen = BTreeSet::new();
    let mut waiting = vec![root];
    iter::from_fn(move || {
        let node = waiting.pop()?;
        let unseen =
            links(&node).into_iter().rev().filter(|link| seen.insert(link.data().as_ptr()));
        waiting.extend(unseen);
        Some(node)
    })
}

/// The text and attribute values of XMP, without the markup, padding and thumbnails that are most of it.
fn without_markup(xmp: &str) -> String {
    let values = xmp.split(['<', '>', '"']).map(str::trim);
    let phrases = values
        .filter(|value| !value.ends_with('=') && (value.contains([' ', '@']) || !value.is_ascii()));
    phrases.collect::<Vec<_>>().join("\n")
}

/// The dictionary under a key, or an empty one.
pub(super) fn child<'a>(dict: &Dict<'a>, key: &str) -> Dict<'a> {
    dict.get(key).unwrap_or_default()
}

/// The dictionaries in the array under a key.
pub(super) fn children<'a>(dict: &Dict<'a>, key: &str) -> impl Iterator<Item = Dict<'a>> + use<'a> {
    dict.get::<Array<'a>>(key)
        .into_iter()
        .flat_map(|array| array.iter().filter_map(Object::into_dict))
}

pub(super) fn has_name(dict: &Dict<'_>, key: &str, name: &str) -> bool {
    dict.get::<Name<'_>>(key).as_deref() == Some(name.as_bytes())
}

/// The text under a key, if there is any.
pub(super) fn text(dict: &Dict<'_>, key: &str) -> Option<String> {
    text_of(&dict.get(key)?)
}

pub(super) fn text_of(object: &Object<'_>) -> Option<String> {
    let text = match object {
        Object::String(string) => decode(string.as_bytes()),
        Object::Name(name) => decode(name),
        Object::Stream(stream) => decode(&stream.decoded_data().ok()?),
        _ => return None,
    };
    (!text.trim().is_empty()).then_some(text)
}

/// Decodes a text string (7.9.2.2): marked Unicode, or else PDFDocEncoding, which no library has.
fn decode(bytes: &[u8]) -> String {
    if Encoding::for_bom(bytes).is_some() || str::from_utf8(bytes).is_ok() {
        // A byte order mark overrides the encoding named here.
        return UTF_8.decode(bytes).0.replace('\0', "");
    }
    let own = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    bytes.iter().map(|&byte| own(byte).unwrap_or(byte.into())).collect()
}

fn references(dict: &Dict<'_>, key: &str) -> BTreeSet<ObjectIdentifier> {
    let items = dict.get::<Array<'_>>(key).into_iter().flat_map(|array| array.raw_iter());
    items.filter_map(|item| item.as_obj_ref()).map(Into::into).collect()
}

/// Where PDFDocEncoding differs from Latin-1 (D.2).
const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
