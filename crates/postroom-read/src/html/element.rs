//! What a tag means for the text inside it.

use super::sheet::plain_css;
use super::style::Style;

/// A start tag, with the attributes that bear on text.
#[derive(Default)]
pub(super) struct Tag {
    pub(super) name: String,
    attributes: Vec<(&'static str, String)>,
    /// Whether the value that comes next belongs to the last of `attributes`.
    awaits_value: bool,
}

impl Tag {
    pub(super) fn reset(&mut self, name: &str) {
        name.clone_into(&mut self.name);
        self.attributes.clear();
    }

    pub(super) fn add_attribute(&mut self, name: &[u8]) {
        // As in a browser, the first of two attributes of one name counts.
        let known = ATTRIBUTES
            .into_iter()
            .find(|known| known.as_bytes() == name)
            .filter(|name| self.get(name).is_none());
        self.attributes.extend(known.map(|name| (name, String::new())));
        self.awaits_value = known.is_some();
    }

    pub(super) fn set_value(&mut self, value: &[u8]) {
        if let Some((name, own)) = self.attributes.last_mut().filter(|_| self.awaits_value) {
            *own = String::from_utf8_lossy(value).trim().to_owned();
            if !matches!(*name, "href" | "alt" | "title" | "content") {
                own.make_ascii_lowercase();
            }
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(own, _)| *own == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.trim_end_matches("px").parse().ok()
    }

    /// Lays the element's own look, the sheet's layers and its `style` attribute over each other.
    pub(super) fn style(&self, [sheet, important_sheet]: &[Style; 2]) -> Style {
        let mut own = Style::default();
        match self.name.as_str() {
            "a" if self.get("href").is_some() => own.set("color", "#00e"),
            "pre" | "textarea" | "xmp" => own.set("white-space", "pre"),
            "template" | "datalist" | "noembed" => own.set("display", "none"),
            _ => {}
        }
        for (name, value) in &self.attributes {
            match (*name, self.name.as_str()) {
                ("hidden", _) => own.set("display", "none"),
                ("bgcolor", _) => own.set("background", value),
                ("background", _) if !value.is_empty() => own.set("background", "url()"),
                ("color", "font") | ("text", "body") => own.set("color", value),
                ("size", "font") => own.set("font-size", "medium"),
                _ => {}
            }
        }
        let [inline, important_inline] =
            Style::parse(&plain_css(self.get("style").unwrap_or_default()));
        own.under(sheet).under(&inline).under(important_sheet).under(&important_inline)
    }
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Role {
    Inline,
    Block,
    Paragraph,
    Heading(usize),
    Quote,
    List,
    Item,
    Table,
    Row,
    Cell,
    Anchor,
    Struck,
    Superscript,
    /// Holds code, not text.
    Code,
    Title,
    Break,
    Rule,
    Image,
    /// Any other element that has no content.
    Void,
}

impl Role {
    pub(super) fn of(name: &str) -> Self {
        match name {
            "div" | "section" | "article" | "header" | "footer" | "main" | "nav" | "aside"
            | "center" | "address" | "form" => Self::Block,
            "dl" | "dt" | "dd" | "figure" | "figcaption" | "caption" | "details" | "summary"
            | "fieldset" | "option" | "pre" => Self::Block,
            "p" => Self::Paragraph,
            "h1" => Self::Heading(1),
            "h2" => Self::Heading(2),
            "h3" | "h4" | "h5" | "h6" => Self::Heading(3),
            "blockquote" => Self::Quote,
            "ul" | "ol" | "menu" => Self::List,
            "li" => Self::Item,
            "table" => Self::Table,
            "tr" => Self::Row,
            "td" | "th" => Self::Cell,
            "a" => Self::Anchor,
            "s" | "del" | "strike" => Self::Struck,
            "sup" => Self::Superscript,
            "script" | "style" | "iframe" | "xml" => Self::Code,
            "title" => Self::Title,
            "br" => Self::Break,
            "hr" => Self::Rule,
            "img" => Self::Image,
            "meta" | "link" | "base" | "input" | "area" | "col" | "embed" | "source" | "track"
            | "wbr" | "param" => Self::Void,
            _ => Self::Inline,
        }
    }

    pub(super) fn is_void(self) -> bool {
        matches!(self, Self::Break | Self::Rule | Self::Image | Self::Void)
    }

    pub(super) fn is_block(self) -> bool {
        use Role::*;
        matches!(
            self,
            Block | Paragraph | Heading(_) | Quote | List | Item | Table | Row | Cell | Rule
        )
    }

    /// The open element that this one ends without an end tag.
    pub(super) fn implies_end_of(self) -> Option<Self> {
        match self {
            Self::Item | Self::Row | Self::Cell | Self::Anchor => Some(self),
            _ => self.is_block().then_some(Self::Paragraph),
        }
    }

    /// Whether the search for an open element of this role stops at `outer`.
    pub(super) fn is_bounded_by(self, outer: Self) -> bool {
        match self {
            Self::Table => false,
            Self::Row | Self::Cell => outer == Self::Table,
            Self::Item => matches!(outer, Self::List | Self::Table | Self::Cell),
            _ => matches!(outer, Self::Table | Self::Cell),
        }
    }
}

const ATTRIBUTES: [&str; 19] = [
    "style",
    "class",
    "id",
    "href",
    "alt",
    "title",
    "content",
    "width",
    "height",
    "hidden",
    "bgcolor",
    "background",
    "color",
    "text",
    "size",
    "border",
    "role",
    "start",
    "colspan",
];
