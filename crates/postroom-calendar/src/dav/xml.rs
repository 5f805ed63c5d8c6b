//! WebDAV's XML (RFC 4918 §14): the requests' frame, and multistatus answers.

use std::collections::BTreeMap;

use roxmltree::Node;
use url::Url;

/// One `response`: an address, and those of its properties that the server has.
pub(super) struct Resource {
    pub(super) url: Url,
    /// By local name. No two properties that are asked for here share one.
    properties: BTreeMap<String, Property>,
}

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
        hrefs.filter_map(|href| self.url.join(href).ok()).collect()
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

pub(super) fn resources(xml: &str, base: &Url) -> Option<Vec<Resource>> {
    // Servers pass on control characters from events, and one would fail the whole answer.
    let xml = xml.replace(|c| matches!(c, '\0'..='\x08' | '\x0B' | '\x0C' | '\x0E'..='\x1F' | '\u{FFFE}' | '\u{FFFF}'), "");
    let document = roxmltree::Document::parse(xml.trim_start()).ok()?;
    let resources = children(document.root_element(), "response").filter_map(|response| {
        let found = children(response, "propstat")
            .filter(|group| children(*group, "status").all(|status| text(status).contains(" 200")));
        let properties =
            found.flat_map(|group| children(group, "prop")).flat_map(|all| all.children());
        Some(Resource {
            url: base.join(text(children(response, "href").next()?).trim()).ok()?,
            properties: properties
                .map(|node| (node.tag_name().name().to_owned(), property(node)))
                .collect(),
        })
    });
    Some(resources.collect())
}

fn property(node: Node<'_, '_>) -> Property {
    let below = node.descendants().skip(1).filter(Node::is_element);
    Property {
        text: text(node),
        hrefs: children(node, "href").map(|href| text(href).trim().to_owned()).collect(),
        marks: below
            .map(|it| it.attribute("name").unwrap_or(it.tag_name().name()).to_owned())
            .collect(),
    }
}

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

fn text(node: Node<'_, '_>) -> String {
    node.text().unwrap_or_default().to_owned()
}
