//! A body in both forms, from the Markdown or HTML that a model wrote.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::bulk::{self, MOST_ELEMENTS};

/// A body as plain text and as HTML. Without HTML it is sent as plain text alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    /// For programs that show no HTML.
    pub plain: String,
    /// For those that do.
    pub html: String,
}

impl Text {
    /// `markdown` as typed, beside `html` or else its own rendering. The HTML can load only
    /// the pictures whose ids are in `inline`.
    pub fn authored(
        markdown: &str,
        html: Option<&str>,
        inline: &[String],
    ) -> Result<Self, MarkupError> {
        let html = html.map_or_else(|| render(markdown), str::to_owned);
        bulk::check(&html, MOST_ELEMENTS)?;
        let (html, sources) = clean(&html);
        for source in &sources {
            match source.strip_prefix("cid:") {
                Some(id) if inline.iter().any(|known| known == id) => {}
                Some(id) => return Err(MarkupError::MissingPicture(id.to_owned())),
                None => return Err(MarkupError::RemoteContent(source.chars().take(80).collect())),
            }
        }
        Ok(Self { plain: markdown.to_owned(), html })
    }

    /// Adds the picture with the Content-ID `id` at the end, unless it is shown already.
    pub fn show(&mut self, id: &str) {
        if !self.shows(id) {
            self.html.push_str(&format!("<p><img src=\"cid:{}\" alt=\"\"></p>\n", escape(id)));
        }
    }

    /// Whether its HTML shows the part with the Content-ID `id`.
    pub fn shows(&self, id: &str) -> bool {
        // A `cid:` address may be percent-encoded (RFC 2392 §2).
        let addresses = self
            .html
            .split("cid:")
            .skip(1)
            .filter_map(|rest| rest.split(['"', '\'', ')', '>', ' ']).next());
        addresses
            .into_iter()
            .any(|address| address == id || percent_decode_str(address).decode_utf8_lossy() == id)
    }

    /// Text that is shown exactly as it is.
    pub fn literal(text: &str) -> Self {
        Self {
            plain: text.to_owned(),
            html: format!("<div style=\"white-space:pre-wrap\">{}</div>\n", escape(text)),
        }
    }

    /// Adds a signature, under the line by which mail programs know one (RFC 3676 §4.3).
    pub fn sign(&mut self, signature: &str) {
        self.append(&Self::literal(&format!("-- \n{}", signature.trim_end())));
    }

    /// Adds `more` as a new paragraph.
    pub fn append(&mut self, more: &Self) {
        self.plain.truncate(self.plain.trim_end().len());
        if !self.plain.is_empty() {
            self.plain.push_str("\n\n");
        }
        self.plain.push_str(&more.plain);
        self.html.push_str(&more.html);
    }
}

/// What is wrong with the HTML of a body.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MarkupError {
    /// The recipient's program would fetch something, and an address can carry data out.
    #[error("the body would load {0:?} when it is opened")]
    RemoteContent(String),
    /// The recipient would see a broken picture.
    #[error("the body shows cid:{0}, and no inline attachment has that filename")]
    MissingPicture(String),
    /// Cleaning it could take very long.
    #[error("the body has more than {MOST_ELEMENTS} paragraphs, lines, cells and other elements")]
    TooManyElements,
    /// Likewise.
    #[error("the body has a tag that is too long, or leaves too many open")]
    Tangled,
}

/// The Content-ID of the inline file called `name`: the name itself where a header can hold it.
pub fn content_id(name: &str) -> String {
    let safe = |c: char| c.is_ascii_alphanumeric() || ".-_@$+=".contains(c);
    name.chars()
        .map(|c| if safe(c) { c.to_string() } else { format!("_{:x}", u32::from(c)) })
        .collect()
}

pub(super) fn escape(text: &str) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, [Event::Text(text.into())].into_iter());
    html.replace('"', "&quot;")
}

fn render(markdown: &str) -> String {
    let tags = ammonia::Builder::default().clone_tags();
    let is_markup = |raw: &str| {
        let name = raw.trim_start().strip_prefix('<').unwrap_or_default().trim_start_matches('/');
        let name = name.split(|c: char| c.is_whitespace() || "/>".contains(c)).next();
        name.is_some_and(|name| {
            tags.contains(name.to_lowercase().as_str()) || name == "html" || name == "body"
        })
    };
    let mut in_markup = false;
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let mut written = 0;
    let events = events.into_offset_iter().flat_map(|(event, range)| {
        let (before, source) = markdown.split_at(range.start);
        let in_word =
            |before: &str| before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ':');
        let literal = |length| vec![Event::Text(source.get(..length).unwrap_or_default().into())];
        let is_escaped = range.start > written && before.strip_suffix('\\').is_some_and(in_word);
        written = if matches!(event, Event::Text(_)) { range.end } else { written };
        in_markup = matches!(&event, Event::Html(raw) if in_markup || is_markup(raw));
        let is_above_signature = || {
            let last_line = source.get(..range.len()).and_then(|own| own.lines().last());
            last_line.is_some_and(|line| line.trim() == "--")
        };
        match event {
            // In mail, `--` begins a signature, and makes no heading of the greeting above it.
            Event::Start(Tag::Heading { .. }) if is_above_signature() => {
                vec![Event::Start(Tag::Paragraph)]
            }
            Event::End(TagEnd::Heading(_)) if is_above_signature() => {
                vec![Event::HardBreak, Event::Text("--".into()), Event::End(TagEnd::Paragraph)]
            }
            Event::SoftBreak => vec![Event::HardBreak],
            // `2*3*4`, `__init__` and `C:\_dir` are no markup.
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis)
                if before.ends_with(|c: char| c.is_ascii_alphanumeric()) =>
            {
                literal(1)
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if source.starts_with("__") => {
                literal(2)
            }
            Event::Text(_) if is_escaped => vec![Event::Text("\\".into()), event],
            // `<TBD>` and `Vec<u8>` are words, which a browser would swallow as unknown tags.
            Event::InlineHtml(raw) if !is_markup(&raw) => vec![Event::Text(raw)],
            Event::Html(raw) if !in_markup => vec![Event::Text(raw), Event::HardBreak],
            event => vec![event],
        }
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

/// `html` without anything that runs, and the addresses that it would load.
fn clean(html: &str) -> (String, BTreeSet<String>) {
    let sources = Arc::new(Mutex::new(BTreeSet::new()));
    let found = sources.clone();
    let cleaned = cleaner()
        .attribute_filter(move |_, attribute, value| match attribute {
            "src" => {
                let source = match value.trim().strip_prefix("cid:") {
                    Some(name) => {
                        format!("cid:{}", content_id(&percent_decode_str(name).decode_utf8_lossy()))
                    }
                    None => value.to_owned(),
                };
                found.lock().ok()?.insert(source.clone());
                Some(Cow::Owned(source))
            }
            "href" if has_scheme(value, "data") => None,
            "style" if !is_inert_style(value) => None,
            _ => Some(Cow::Borrowed(value)),
        })
        .clean(html)
        .to_string();
    (cleaned, sources.lock().map(|found| found.clone()).unwrap_or_default())
}

/// Lets through what lays text out, and leaves addresses and styles for the caller to judge.
pub(super) fn cleaner() -> ammonia::Builder<'static> {
    let mut cleaner = ammonia::Builder::default();
    cleaner
        .add_url_schemes(["cid", "data"])
        // Without its element, a block's words would run into those of the next.
        .add_tags(["address", "big", "fieldset", "font", "label", "legend"])
        .add_tags(["main", "section", "tfoot"])
        .add_clean_content_tags(["iframe", "noembed", "noframes", "title"])
        .add_generic_attributes(LAYOUT_ATTRIBUTES)
        // These decide the numbers of a list's items.
        .add_tag_attributes("ol", ["reversed", "type"])
        .add_tag_attributes("li", ["type", "value"])
        .add_tag_attributes("blockquote", ["type"])
        .add_tag_attributes("details", ["open"])
        .link_rel(None);
    cleaner
}

/// Whether a browser would read `address` as one of `scheme`.
pub(super) fn has_scheme(address: &str, scheme: &str) -> bool {
    url::Url::parse(address).is_ok_and(|url| url.scheme() == scheme)
}

/// CSS loads things only through functions, whose names escapes could disguise.
fn is_inert_style(style: &str) -> bool {
    let style = style.to_lowercase();
    let mut before_brackets = style.split('(').rev().skip(1);
    let inert = |before: &str| {
        ["rgb", "rgba", "hsl", "hsla", "calc"].iter().any(|name| before.ends_with(name))
    };
    !style.contains(['\\', '@']) && before_brackets.all(inert)
}

const LAYOUT_ATTRIBUTES: &[&str] = &[
    "align",
    "bgcolor",
    "border",
    "cellpadding",
    "cellspacing",
    "color",
    "dir",
    "face",
    "height",
    "hidden",
    "size",
    "style",
    "valign",
    "width",
];

#[cfg(test)]
mod tests {
    use super::*;

    fn html(markdown: &str) -> String {
        Text::authored(markdown, None, &[]).unwrap().html
    }

    #[test]
    fn markdown_keeps_its_line_breaks_and_its_words() {
        assert_eq!(
            html("Hi **Sam**,\nsee <b>this</b>"),
            "<p>Hi <strong>Sam</strong>,<br>\nsee <b>this</b></p>\n"
        );
        assert_eq!(html("a Vec<u8> by <TBD>"), "<p>a Vec&lt;u8&gt; by &lt;TBD&gt;</p>\n");
        for literal in [r"C:\Users\_x\*.txt", "2*3*4", "__init__.py"] {
            assert_eq!(html(literal), format!("<p>{literal}</p>\n"));
        }
        assert!(html("<script>alert(1)</script>").contains("&lt;script&gt;alert(1)"));
    }

    #[test]
    fn a_signature_line_makes_no_heading() {
        assert_eq!(html("Regards,\n-- \nAnn"), "<p>Regards,<br>\n--</p>\n<p>Ann</p>\n");
        assert_eq!(html("Plan\n----"), "<h2>Plan</h2>\n");
    }

    #[test]
    fn endless_nesting_is_refused_before_it_is_cleaned() {
        let (quotes, blocks) = (">".repeat(30_000), "<div>".repeat(30_000));
        for (markdown, html) in [(quotes.as_str(), None), ("", Some(blocks.as_str()))] {
            assert_eq!(Text::authored(markdown, html, &[]), Err(MarkupError::Tangled));
        }
    }

    #[test]
    fn unclosed_formatting_is_counted_as_often_as_it_is_repeated() {
        let many: String = (0..200).map(|n| format!("<b title={n}>")).collect();
        let long = format!("<b title={}>", "x".repeat(50_000));
        for (unclosed, error) in
            [(many, MarkupError::TooManyElements), (long, MarkupError::Tangled)]
        {
            let authored = |paragraphs| {
                let html = format!("<p>{unclosed}{}", "<p>x".repeat(paragraphs));
                Text::authored("", Some(&html), &[]).map(drop)
            };
            assert_eq!([authored(10), authored(200)], [Ok(()), Err(error)]);
        }
    }

    #[test]
    fn endless_attributes_are_refused_and_endless_words_are_not() {
        let names = || (0..6_000).map(|n| format!("a{n}"));
        let authored = |html: String| Text::authored("", Some(&html), &[]).map(drop);
        for gap in [" ", "/", "='>'", "><html "] {
            let attributes = names().collect::<Vec<_>>().join(gap);
            assert_eq!(authored(format!("<p {attributes}>")), Err(MarkupError::Tangled), "{gap}");
        }
        assert_eq!(authored(format!("<p>{}", "word ".repeat(6_000))), Ok(()));
    }

    #[test]
    fn a_body_of_the_most_elements_is_kept_whole() {
        let html = "<br>".repeat(MOST_ELEMENTS);
        assert_eq!(Text::authored("", Some(&html), &[]).unwrap().html, html);
        assert_eq!(
            Text::authored("", Some(&(html + "<br>")), &[]),
            Err(MarkupError::TooManyElements)
        );
    }

    #[test]
    fn html_loads_nothing_but_its_own_pictures() {
        let authored =
            |html| Text::authored("", Some(html), &[content_id("é 1.png")]).map(|text| text.html);
        let shown = "<img src=\"cid:_e9_201.png\">";
        let sly = r#"<p style="background:u\72l(//x)" background="//x"><link href="//x"><style>@import "//x"</style>
            <img srcset="//x" src="cid:%C3%A9%201.png"><video poster="//x"></video></p>"#;
        assert!(authored(sly).is_ok_and(|html| html.contains(shown) && !html.contains("//x")));
        assert_eq!(
            authored("<img src=\"//x/a.png\">"),
            Err(MarkupError::RemoteContent("//x/a.png".into()))
        );
        assert_eq!(
            authored("<img src=\"cid:b.png\">"),
            Err(MarkupError::MissingPicture("b.png".into()))
        );
    }
}
