//! WebDAV's XML (RFC 4918 §14): the requests' frame, and multistatus answers.

use std::collections::BTreeMap;

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use url::Url;

use super::budget::Budget;
use crate::Result;

/// One `response`: an address, and those of its properties that the server has.
pub(super) struct Resource {
    pub(super) url: Url,
    /// By local name. No two properties that are asked for here share one.
    properties: BTreeMap<String, Property>,
}

#[derive(Default)]
struct Property {
    text: String,
    hrefs: Vec<String>,
    /// The elements below it, each by its `name` attribute or else its own name.
    marks: Vec<String>,
}

impl Resource {
    pub(super) fn text(&self, property: &str) -> Option<&str> {
        Some(&self.properties.get(property)?.text)
    }

    pub(super) fn links(&self, property: &str) -> Vec<Url> {
        let hrefs = self.properties.get(property).into_iter().flat_map(|found| &found.hrefs);
        hrefs.take(MOST_LINKS).filter_map(|href| resolve(&self.url, href)).collect()
    }

    /// Whether a property lists one of `marks`. `None` if it lists nothing.
    pub(super) fn lists(&self, property: &str, marks: &[&str]) -> Option<bool> {
        let listed = &self.properties.get(property).filter(|found| !found.marks.is_empty())?.marks;
        Some(listed.iter().any(|own| marks.iter().any(|mark| own.eq_ignore_ascii_case(mark))))
    }
}

/// A request's body. `d:` is WebDAV, `c:` CalDAV and `a:` CardDAV.
pub(super) fn request(root: &str, content: &str) -> String {
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?><{root} xmlns:d=\"DAV:\" \
         xmlns:c=\"urn:ietf:params:xml:ns:caldav\" xmlns:a=\"urn:ietf:params:xml:ns:carddav\">\
         {content}</{root}>"
    )
}

pub(super) fn propfind(properties: &[&str]) -> String {
    let properties: String = properties.iter().map(|name| format!("<{name}/>")).collect();
    request("d:propfind", &format!("<d:prop>{properties}</d:prop>"))
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The resources of a multistatus, or `None` if it is not well-formed.
///
/// It is read as a stream and by local names: a tree with namespaces can take a thousand times the
/// memory of its text.
pub(super) fn resources(xml: &str, base: &Url, budget: &Budget) -> Result<Option<Vec<Resource>>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut multistatus = Multistatus::default();
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag)) => {
                budget.spend(ELEMENT + tag.len())?;
                multistatus.open(&tag);
            }
            Ok(Event::End(_)) => {
                multistatus.close(base, budget)?;
                if multistatus.path.is_empty() {
                    return Ok(Some(multistatus.resources));
                }
            }
            Ok(Event::Text(text)) => multistatus.add_text(&text.xml10_content(), budget)?,
            Ok(Event::CData(text)) => multistatus.add_text(&text.xml10_content(), budget)?,
            Ok(Event::GeneralRef(entity)) => {
                let letter = entity.resolve_char_ref().ok().flatten().map(String::from);
                let text = letter.as_deref().or_else(|| resolve_predefined_entity(&entity));
                multistatus.add_text(text.unwrap_or_default(), budget)?;
            }
            Ok(Event::Eof) | Err(_) => return Ok(None),
            Ok(_) => {}
        }
    }
}

/// A multistatus as far as it has been read.
#[derive(Default)]
struct Multistatus {
    /// The open elements, outermost first.
    path: Vec<Place>,
    resources: Vec<Resource>,
    /// Of the open `response`.
    href: Option<String>,
    found: BTreeMap<String, Property>,
    /// Of the open `propstat`.
    status: Option<String>,
    offered: Vec<(String, Property)>,
}

/// What an element is, by where it stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Response,
    Href,
    Propstat,
    Status,
    Prop,
    Property,
    Link,
    InProperty,
    Other,
}

impl Multistatus {
    fn open(&mut self, tag: &BytesStart<'_>) {
        let name = tag.local_name().into_inner();
        let place = match (self.path.last(), name) {
            (None, _) => Place::Root,
            (Some(Place::Root), "response") => Place::Response,
            (Some(Place::Response), "href") if self.href.is_none() => Place::Href,
            (Some(Place::Response), "propstat") => Place::Propstat,
            (Some(Place::Propstat), "status") => Place::Status,
            (Some(Place::Propstat), "prop") => Place::Prop,
            (Some(Place::Prop), _) => Place::Property,
            (Some(Place::Property), "href") => Place::Link,
            (Some(Place::Property | Place::Link | Place::InProperty), _) => Place::InProperty,
            _ => Place::Other,
        };
        self.path.push(place);
        match (place, self.offered.last_mut()) {
            (Place::Property, _) => self.offered.push((name.to_owned(), Property::default())),
            (Place::Link | Place::InProperty, Some((_, property))) => {
                let mut attributes = tag.attributes();
                let named = attributes.with_checks(false).flatten().find(|it| it.key.0 == "name");
                property.marks.push(named.map_or(name.to_owned(), |it| it.value.into_owned()));
                property.hrefs.extend((place == Place::Link).then(String::new));
            }
            _ => {}
        }
    }

    fn add_text(&mut self, text: &str, budget: &Budget) -> Result<()> {
        let property = self.offered.last_mut().map(|(_, property)| property);
        let target = match self.path.last() {
            Some(Place::Href) => Some(self.href.get_or_insert_default()),
            Some(Place::Status) => Some(self.status.get_or_insert_default()),
            Some(Place::Property) => property.map(|property| &mut property.text),
            Some(Place::Link) => property.and_then(|property| property.hrefs.last_mut()),
            _ => None,
        };
        let Some(target) = target else { return Ok(()) };
        budget.spend(text.len())?;
        // Servers pass on control characters from events, which XML does not allow.
        target.extend(text.split(|c| {
            matches!(c, '\0'..='\x08' | '\x0B' | '\x0C' | '\x0E'..='\x1F' | '\u{FFFE}' | '\u{FFFF}')
        }));
        Ok(())
    }

    fn close(&mut self, base: &Url, budget: &Budget) -> Result<()> {
        match self.path.pop() {
            Some(Place::Propstat) => {
                let offered = std::mem::take(&mut self.offered);
                if self.status.take().is_none_or(|status| status.contains(" 200")) {
                    self.found.extend(offered);
                }
            }
            Some(Place::Response) => {
                let properties = std::mem::take(&mut self.found);
                if let Some(url) = self.href.take().and_then(|href| resolve(base, &href)) {
                    budget.spend(RESOURCE + url.as_str().len())?;
                    self.resources.push(Resource { url, properties });
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn resolve(base: &Url, href: &str) -> Option<Url> {
    if href.len() > LONGEST_HREF { None } else { base.join(href.trim()).ok() }
}

/// About what an element and a resource take in memory, beyond their text.
const ELEMENT: usize = 256;
const RESOURCE: usize = 1024;
const LONGEST_HREF: usize = 8192;
const MOST_LINKS: usize = 1000;

#[cfg(test)]
mod tests {
    use super::*;

    fn read(xml: &str) -> Option<Vec<Resource>> {
        resources(xml, &"https://example.test/a/".parse().unwrap(), &Budget::new()).unwrap()
    }

    #[test]
    fn only_what_the_server_has_is_read_whatever_its_prefixes() {
        let xml = "<?xml version='1.0'?>\n<multistatus xmlns='DAV:'><response><href> b%20c </href>\
            <propstat><prop><x:data>1 &amp;&#13;\r\n\x07<![CDATA[<2>]]></x:data>\
            <set><href>/d</href><y><comp name='VEVENT'/></y></set></prop>\
            <status>HTTP/1.1 200 OK</status></propstat>\
            <propstat><prop><absent/></prop><status>HTTP/1.1 404</status></propstat>\
            </response></multistatus>";
        let [resource] = &read(xml).unwrap()[..] else { panic!() };
        assert_eq!(resource.url.path(), "/a/b%20c");
        assert_eq!((resource.text("data"), resource.text("absent")), (Some("1 &\r\n<2>"), None));
        assert_eq!(resource.links("set")[0].path(), "/d");
        assert_eq!(resource.lists("set", &["vevent"]), Some(true));

        let cut_short = xml.char_indices().map(|(at, _)| xml.split_at(at).0);
        assert!(cut_short.chain(["<a></b>"]).all(|broken| read(broken).is_none()));
    }
}
