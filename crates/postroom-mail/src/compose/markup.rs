//! A body in both forms, from the Markdown or HTML that a model wrote.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, LazyLock, Mutex};

use percent_encoding::percent_decode_str;
use pulldown_cmark::Event;

use super::bulk::{self, MOST_ELEMENTS};
use super::style::{self, Remote};
use super::{markdown, tags};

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
        let html = match html.or_else(|| is_page(markdown).then_some(markdown)) {
            Some(html) => as_fragment(&tags::escape_strays(html)?),
            None => markdown::render(markdown),
        };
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
        // A `cid:` address may be percent-encoded (RFC 2392 §2). One among the words shows nothing.
        self.html.match_indices("cid:").any(|(at, scheme)| {
            let (before, rest) = self.html.split_at(at);
            let before = before.trim_end_matches(['"', '\'', ' ']);
            // No spelling of `id` is longer than this, and looking further would be quadratic.
            let (rest, _) =
                rest.split_at(rest.floor_char_boundary(scheme.len() + 3 * id.len() + 4));
            let address = rest.split(['"', '\'', ')', '>', ' ']).next();
            let address = address.and_then(|address| address.strip_prefix(scheme));
            (before.ends_with('=') || before.ends_with("url("))
                && address.is_some_and(|address| {
                    address == id || percent_decode_str(address).decode_utf8_lossy() == id
                })
        })
    }

    /// Text that is shown exactly as it is.
    pub fn literal(text: &str) -> Self {
        // Outlook ignores `white-space`, and would run the lines together.
        let mut html = String::from("<div style=\"white-space:pre-wrap\">");
        for (index, line) in text.lines().enumerate() {
            html.extend([if index == 0 { "" } else { "<br>" }, &escape(line)]);
        }
        Self { plain: text.to_owned(), html: html + "</div>\n" }
    }

    /// Adds a signature, under the line by which mail programs know one (RFC 3676 §4.3).
    pub fn sign(&mut self, signature: &str) {
        let lines = signature.trim_end().lines().skip_while(|line| line.trim_end() == "--");
        let lines: Vec<_> = std::iter::once("-- ").chain(lines).collect();
        self.append(&Self::literal(&lines.join("\n")));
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
    /// Its words would be lost or garbled.
    #[error("the HTML has a <{0}>, which mail programs do not show. Write its content as text")]
    Unfit(String),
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

/// Whether a model has put a whole page where Markdown goes.
fn is_page(body: &str) -> bool {
    let body = body.trim().to_ascii_lowercase();
    ["<!doctype html", "<html", "<body"].iter().any(|start| body.starts_with(start))
        && ["</html>", "</body>"].iter().any(|end| body.ends_with(end))
}

/// `html` without anything that runs, and the addresses that it would load.
fn clean(html: &str) -> (String, BTreeSet<String>) {
    let sources = Arc::new(Mutex::new(BTreeSet::new()));
    let found = sources.clone();
    let schemes = link_schemes(html);
    let cleaned = cleaner()
        .add_url_schemes(schemes.iter().map(String::as_str))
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
            "style" => Some(style::confine(value, Remote::Dropped).into()),
            _ => Some(Cow::Borrowed(value)),
        })
        .clean(html)
        .to_string();
    (cleaned, sources.lock().map(|found| found.clone()).unwrap_or_default())
}

/// Renames the elements that a fragment would lose: `<body>` with its colours, without which its
/// text may be unreadable, and `<noscript>`, whose content mail programs show.
pub(super) fn as_fragment(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut fragment = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| c.is_ascii_whitespace() || c == '>');
        let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
        let name = match name.to_ascii_lowercase().as_str() {
            // A `<div>` takes no `bgcolor`.
            "body" if rest.to_ascii_lowercase().contains("bgcolor") => "table width=100%><tr><td",
            "body" => "div",
            "noscript" => "span",
            "/noscript" => "/span",
            _ => name,
        };
        fragment.extend(["<", name, rest]);
    }
    fragment
}

/// Lets through what lays text out, and leaves addresses and styles for the caller to judge.
pub(super) fn cleaner<'a>() -> ammonia::Builder<'a> {
    let mut cleaner = ammonia::Builder::default();
    cleaner
        .add_url_schemes(["cid", "data"])
        // Without its element, a block's words would run into those of the next.
        .add_tags(["address", "big", "button", "fieldset", "font", "label", "legend"])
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

/// The schemes of the links in `html`, but for those that run a script. People link to shared
/// files and to meetings by schemes that no fixed list would hold.
pub(super) fn link_schemes(html: &str) -> BTreeSet<String> {
    let lower = html.to_ascii_lowercase();
    let schemes = lower.split("href=").skip(1).filter_map(|rest| {
        let rest = rest.trim_start_matches(['"', '\'']);
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c))?;
        let (scheme, after) = rest.split_at(end);
        (after.starts_with(':') && !scheme.ends_with("script")).then(|| scheme.to_owned())
    });
    schemes.collect()
}

/// Whether a browser would read `address` as one of `scheme`.
pub(super) fn has_scheme(address: &str, scheme: &str) -> bool {
    url::Url::parse(address).is_ok_and(|url| url.scheme() == scheme)
}

/// Whether the element `name` is let through.
pub(super) fn survives_cleaning(name: &str) -> bool {
    static TAGS: LazyLock<HashSet<&str>> = LazyLock::new(|| cleaner().clone_tags());
    TAGS.contains(name)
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

    fn cleaned_html(html: &str) -> Result<String, MarkupError> {
        Text::authored("", Some(html), &[]).map(|text| text.html)
    }

    #[test]
    fn html_keeps_every_word_that_was_meant_to_be_seen() {
        for (typed, cleaned) in [
            (
                "<p>Ask <jane@example.test> by <TBD></p>",
                "<p>Ask &lt;jane@example.test&gt; by &lt;TBD&gt;</p>",
            ),
            ("x<i and y>2, and a<b", "x&lt;i and y&gt;2, and a&lt;b"),
            ("a <title> b <!-- c <style> d", "a &lt;title&gt; b &lt;!-- c &lt;style&gt; d"),
            ("<section>1</section><main>2</main>", "<section>1</section><main>2</main>"),
            ("<noscript><b>a</b></noscript><o:p>b</o:p>", "<span><b>a</b></span>b"),
            ("<ol type=a><li value=3>c</ol>", "<ol type=\"a\"><li value=\"3\">c</li></ol>"),
            ("<body style='background:#000'>a</body>", "<div style=\"background:#000\">a</div>"),
            ("<!DOCTYPE html><title>a</title><!-- <b> --><script>1<2</script>b", "b"),
        ] {
            assert_eq!(cleaned_html(typed).as_deref(), Ok(cleaned));
        }
        for name in ["svg", "math", "input", "select"] {
            assert_eq!(cleaned_html(&format!("<{name}>1")), Err(MarkupError::Unfit(name.into())));
        }
    }

    #[test]
    fn a_page_in_place_of_markdown_is_html() {
        let page = "<html><head><style>b {}</style></head>\n\n    <b>a</b></html>";
        assert_eq!(Text::authored(page, None, &[]).unwrap().html.trim(), "<b>a</b>");
    }

    #[test]
    fn a_picture_that_is_only_mentioned_is_still_shown() {
        let mut text = Text::authored("See cid:a.png below", None, &[]).unwrap();
        text.show("a.png");
        text.show("a.png");
        assert_eq!(text.html.matches("<img").count(), 1);
    }

    #[test]
    fn a_signature_has_one_line_above_it_and_keeps_its_own() {
        for signature in ["Ann\nSales\n", "-- \nAnn\r\nSales", "--\nAnn\nSales"] {
            let mut text = Text::literal("Hi");
            text.sign(signature);
            assert_eq!(text.plain, "Hi\n\n-- \nAnn\nSales");
            assert!(text.html.contains("-- <br>Ann<br>Sales"));
        }
    }

    #[test]
    fn endless_nesting_is_refused_before_it_is_cleaned() {
        assert_eq!(cleaned_html(&"<div>".repeat(30_000)), Err(MarkupError::Tangled));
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
        let checked = |html: String| bulk::check(&html, MOST_ELEMENTS);
        for gap in [" ", "/", "='>'", "><html "] {
            let attributes = names().collect::<Vec<_>>().join(gap);
            assert_eq!(checked(format!("<p {attributes}>")), Err(MarkupError::Tangled), "{gap}");
        }
        assert_eq!(checked(format!("<p>{}", "word ".repeat(6_000))), Ok(()));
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
