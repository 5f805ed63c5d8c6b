//! Tells tags from words in angle brackets, such as `<TBD>` and `x<i and y>2`, which a browser
//! would swallow.

use super::MarkupError;

/// A start or end tag that its author plainly meant as one.
pub(super) struct Tag {
    /// In lower case.
    pub(super) name: String,
    pub(super) is_end: bool,
    length: usize,
}

impl Tag {
    /// The tag that `text` starts with, if HTML has that element and its attributes have values.
    pub(super) fn at(text: &str) -> Option<Self> {
        let inside = text.strip_prefix('<')?;
        let is_end = inside.starts_with('/');
        let (name, mut rest) = split_name(inside.strip_prefix('/').unwrap_or(inside));
        let name = name.to_ascii_lowercase();
        // Word's own elements have prefixes.
        let is_office = ["o:", "v:", "w:"].iter().any(|prefix| name.starts_with(prefix));
        if !is_office && !is_among(ELEMENTS, &name) {
            return None;
        }
        for _ in 0..MOST_ATTRIBUTES {
            let next = rest.trim_ascii_start();
            if let Some(after) = next.strip_prefix('>').or_else(|| next.strip_prefix("/>")) {
                return Some(Self { name, is_end, length: text.len() - after.len() });
            }
            rest = after_attribute(next)?;
        }
        None
    }

    /// Whether it has no end tag.
    pub(super) fn is_void(&self) -> bool {
        is_among("br col hr img wbr", &self.name)
    }
}

/// `html` with each `<` that begins no markup written as the character that it is.
pub(super) fn escape_strays(html: &str) -> Result<String, MarkupError> {
    let lower = html.to_ascii_lowercase();
    // Known beforehand, so that no search for an end is made in vain, over and over.
    let last_ends = HIDING.map(|(_, end)| lower.rfind(end));
    let (mut escaped, mut rest) = (String::new(), html);
    while let Some(start) = rest.find('<') {
        let (text, markup) = rest.split_at(start);
        let (at, tag) = (html.len() - markup.len(), Tag::at(markup));
        let (_, ahead) = lower.split_at(at);
        let hiding = HIDING.iter().zip(last_ends).find(|((start, _), _)| ahead.starts_with(start));
        let length = match (tag, hiding) {
            (Some(tag), _) if is_among(UNFIT_FOR_MAIL, &tag.name) => {
                return Err(MarkupError::Unfit(tag.name));
            }
            (None, Some(_)) if !ahead.starts_with("<!") => None,
            (_, Some(((_, end), last))) if last > Some(at) => ahead.find(end),
            (Some(tag), None) => Some(tag.length),
            _ => None,
        };
        let kept;
        (kept, rest) = markup.split_at(length.unwrap_or(1));
        escaped.extend([text, if length.is_some() { kept } else { "&lt;" }]);
    }
    Ok(escaped + rest)
}

fn after_attribute(text: &str) -> Option<&str> {
    let (name, rest) = split_name(text);
    let Some(value) = rest.trim_ascii_start().strip_prefix('=') else {
        return is_among(FLAGS, &name.to_ascii_lowercase()).then_some(rest);
    };
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return None;
    }
    let value = value.trim_ascii_start();
    match value.split_at_checked(1) {
        Some((quote @ ("\"" | "'"), quoted)) => Some(quoted.split_once(quote)?.1),
        _ => Some(value.trim_start_matches(|c: char| !c.is_whitespace() && !"<>".contains(c))),
    }
}

fn split_name(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"-_:".contains(c));
    text.split_at(end.unwrap_or(text.len()))
}

/// Whether `name` is one of the words of `list`.
fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

/// What hides all up to its end, and so would hide the rest of the body if it had none.
const HIDING: [(&str, &str); 9] = [
    ("<!--", "-->"),
    ("<![endif", ">"),
    ("<![if", ">"),
    ("<!doctype", ">"),
    ("<iframe", "</iframe"),
    ("<script", "</script"),
    ("<style", "</style"),
    ("<template", "</template"),
    ("<title", "</title"),
];
const MOST_ATTRIBUTES: usize = 100;
/// Cleaning would drop their words, or run them together: ½ would become 12.
const UNFIT_FOR_MAIL: &str = "input math select svg textarea";
/// The attributes that need no value.
const FLAGS: &str = "allowfullscreen alt async autoplay border checked compact controls \
    crossorigin defer disabled download hidden itemscope loop multiple muted noshade nowrap open \
    readonly required reversed selected";
const ELEMENTS: &str = "a abbr acronym address area article aside audio b base bdi bdo big \
    blockquote body br button canvas caption center cite code col colgroup data dd del details \
    dfn div dl dt em embed fieldset figcaption figure font footer form h1 h2 h3 h4 h5 h6 head \
    header hgroup hr html i iframe img input ins kbd label legend li link main map mark math meta \
    nav nobr noscript object ol p picture pre q rp rt ruby s samp script section select small \
    source span strike strong style sub summary sup svg table tbody td template textarea tfoot \
    th thead time title tr tt u ul var video wbr";
