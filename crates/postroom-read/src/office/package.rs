//! The parts of a docx, xlsx or pptx, and the relationships between them (ECMA-376 part 2).

use std::collections::BTreeMap;

use super::xml::{Element, Stream};
use crate::Error;
use crate::format::{Output, Zip};

/// The package itself, whose relationships lead to the main part and the metadata.
pub(super) struct Package<'a>(Part<'a>);

impl<'a> Package<'a> {
    pub(super) fn open(zip: &'a Zip<'a>) -> Result<Self, Error> {
        Part::open(zip, String::new()).map(Self).map_err(|_| Error::Unrecognised)
    }

    pub(super) fn main(&self) -> Result<Part<'a>, Error> {
        self.0.first("officeDocument")?.ok_or(Error::Unrecognised)
    }

    /// Hands over title, author and the like for scanning.
    pub(super) fn metadata(&self, out: &Output<'_>) {
        let kinds = ["core-properties", "extended-properties", "custom-properties"];
        for part in kinds.into_iter().flat_map(|kind| self.0.related(kind)).flatten() {
            out.unshown(part.xml().map(|properties| properties.lines()).unwrap_or_default());
        }
    }
}

/// One file of the package.
pub(super) struct Part<'a> {
    zip: &'a Zip<'a>,
    pub(super) name: String,
    relationships: BTreeMap<String, Relationship>,
}

impl<'a> Part<'a> {
    fn open(zip: &'a Zip<'a>, name: String) -> Result<Self, Error> {
        let (folder, file) = name.rsplit_once('/').unwrap_or(("", &name));
        let listing = format!("{folder}/_rels/{file}.rels");
        let mut relationships = BTreeMap::new();
        if zip.has(&listing) {
            let listing = Element::parse(&zip.read(&listing)?)?;
            relationships.extend(listing.children().filter_map(Relationship::parse));
        }
        Ok(Self { zip, name, relationships })
    }

    pub(super) fn bytes(&self) -> Result<Vec<u8>, Error> {
        self.zip.read(&self.name)
    }

    pub(super) fn xml(&self) -> Result<Element, Error> {
        Element::parse(&self.bytes()?)
    }

    /// Reads the part as it is unpacked.
    pub(super) fn stream<T>(
        &self,
        read: impl FnOnce(Stream<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.zip.stream(&self.name, |source| read(Stream::new(source)))
    }

    /// The part that an attribute of `element` refers to, if it is in the package.
    pub(super) fn follow(&self, element: &Element, attribute: &str) -> Result<Option<Self>, Error> {
        let relationship = self.relationship(element, attribute);
        relationship.and_then(|relationship| self.resolve(relationship)).transpose()
    }

    /// Where a hyperlink leads, unless that is inside the package.
    pub(super) fn link(&self, element: &Element) -> Option<&str> {
        let relationship = self.relationship(element, "id")?;
        relationship.is_external.then_some(&relationship.target)
    }

    /// The parts of one kind, such as `comments`.
    pub(super) fn related(&self, kind: &str) -> impl Iterator<Item = Result<Self, Error>> {
        let of_kind = self.relationships.values().filter(move |own| own.kind == kind);
        of_kind.filter_map(|relationship| self.resolve(relationship))
    }

    pub(super) fn first(&self, kind: &str) -> Result<Option<Self>, Error> {
        self.related(kind).next().transpose()
    }

    pub(super) fn first_xml(&self, kind: &str) -> Result<Option<Element>, Error> {
        self.first(kind)?.map(|part| part.xml()).transpose()
    }

    fn relationship(&self, element: &Element, attribute: &str) -> Option<&Relationship> {
        self.relationships.get(&*element.relationship(attribute)?)
    }

    fn resolve(&self, relationship: &Relationship) -> Option<Result<Self, Error>> {
        let mut path: Vec<&str> = self.name.split('/').collect();
        path.pop();
        for step in relationship.target.split(['/', '\\']) {
            match step {
                "" => path.clear(),
                "." => {}
                ".." => path.truncate(path.len().saturating_sub(1)),
                _ => path.push(step),
            }
        }
        let name = path.join("/");
        (!relationship.is_external && self.zip.has(&name)).then(|| Self::open(self.zip, name))
    }
}

struct Relationship {
    /// The last step of the type's address, which the strict and transitional formats share.
    kind: String,
    target: String,
    is_external: bool,
}

impl Relationship {
    fn parse(element: &Element) -> Option<(String, Self)> {
        let relationship = Self {
            kind: element.attribute("Type")?.rsplit('/').next()?.to_owned(),
            target: element.attribute("Target")?.into_owned(),
            is_external: element.has("TargetMode", "External"),
        };
        Some((element.attribute("Id")?.into_owned(), relationship))
    }
}
