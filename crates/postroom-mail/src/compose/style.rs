//! CSS that can reach nothing outside its own element or quote.
//!
//! What comes out is put together from pieces that were each checked, so it is safe even where a
//! browser would have split the input otherwise.

/// Whether markup may load things from the web when it is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remote {
    Kept,
    Dropped,
}

/// The declarations of `style` that neither draw outside their element nor load what they may not.
pub(super) fn confine(style: &str, remote: Remote) -> String {
    let style = without_comments(style);
    let declarations = style.split(';').filter_map(|declaration| declaration.split_once(':'));
    let (mut kept, mut is_off_screen) = (Vec::new(), false);
    for (name, value) in declarations {
        let (name, value) = (name.trim().to_ascii_lowercase(), value.trim());
        let is_offset = name.starts_with("margin") || SIDES.contains(&name.as_str());
        let is_negative = value.contains('-');
        is_off_screen |= is_offset && value.split_whitespace().any(is_far_negative);
        if is_contained(&name) && !(is_offset && is_negative) && is_inert(value, remote) {
            kept.push(format!("{name}:{value}"));
        }
    }
    // What its offset hid must not come to light.
    if is_off_screen {
        kept.push("display:none".into());
    }
    kept.join(";")
}

/// The rules of `sheet`, made to hold only in the element of the class `scope`, which stands for
/// the body. Of the at-rules only `@media` stays: a font, for one, would hold everywhere.
pub(super) fn scope(sheet: &str, scope: &str, remote: Remote) -> String {
    let sheet = without_comments(sheet).replace("<!--", "").replace("-->", "");
    let rules = |sheet: &str| -> String {
        blocks(sheet).filter_map(|(head, style)| scoped_rule(head, style, scope, remote)).collect()
    };
    let scoped = blocks(&sheet).filter_map(|(head, body)| match head.strip_prefix("@media") {
        Some(query) => is_plain(query).then(|| format!("{head}{{{}}}", rules(body))),
        None => scoped_rule(head, body, scope, remote),
    });
    scoped.collect()
}

fn scoped_rule(selectors: &str, style: &str, scope: &str, remote: Remote) -> Option<String> {
    let scoped = |selector: &str| {
        let is_root =
            |word: &&str| ["html", "body", ":root"].contains(&word.to_lowercase().as_str());
        let inner = selector.split_whitespace().skip_while(is_root).collect::<Vec<_>>().join(" ");
        // These would select what stands beside the scope.
        let leaves = inner.starts_with(['+', '~', '|']) || inner.contains('&');
        let is_safe = is_plain(selector) && !selector.trim().is_empty() && !leaves;
        is_safe.then(|| format!(".{scope} {inner}"))
    };
    let selectors: Vec<_> = selectors.split(',').filter_map(scoped).collect();
    let style = confine(style, remote);
    (!selectors.is_empty() && !style.is_empty())
        .then(|| format!("{}{{{style}}}", selectors.join(",")))
}

/// Each outermost `head { body }`.
fn blocks(mut sheet: &str) -> impl Iterator<Item = (&str, &str)> {
    std::iter::from_fn(move || {
        let (head, rest) = sheet.split_once('{')?;
        let mut depth = 1_usize;
        let closes = |c| {
            depth = depth + usize::from(c == '{') - usize::from(c == '}');
            depth == 0
        };
        let body;
        (body, sheet) = rest.split_once(closes).unwrap_or((rest, ""));
        // A statement such as `@import` ends at its semicolon.
        Some((head.rsplit(';').next().unwrap_or(head).trim(), body))
    })
}

fn without_comments(css: &str) -> String {
    let (mut kept, mut rest) = (String::new(), css);
    while let Some((before, comment)) = rest.split_once("/*") {
        kept.extend([before, " "]);
        rest = comment.split_once("*/").map_or("", |(_, after)| after);
    }
    kept + rest
}

fn is_contained(property: &str) -> bool {
    let family = property.split('-').next().unwrap_or_default();
    property.chars().all(|c| c.is_ascii_lowercase() || c == '-')
        && FAMILIES.contains(&family)
        && !property.ends_with("-shadow")
        && !property.starts_with("border-image")
}

/// CSS loads things only through functions.
fn is_inert(value: &str, remote: Remote) -> bool {
    let value = value.to_lowercase();
    let is_allowed = |before: &str| {
        let name = before.rsplit(|c: char| !c.is_alphanumeric() && c != '-').next();
        name.is_some_and(|name| {
            FUNCTIONS.contains(&name) || name == "url" && remote == Remote::Kept
        })
    };
    is_plain(&value) && value.split('(').rev().skip(1).all(is_allowed)
}

/// Whether `css` closes all that it opens, and has no escape, block or markup.
fn is_plain(css: &str) -> bool {
    let mut open = Vec::new();
    for c in css.chars() {
        match (open.last(), c) {
            (_, '\\' | '{' | '}' | '<' | ';') => return false,
            (Some(closer), _) if *closer == c => drop(open.pop()),
            (Some('"' | '\''), _) if c.is_control() => return false,
            (Some('"' | '\''), _) => {}
            (_, '"' | '\'') => open.push(c),
            (_, '(') => open.push(')'),
            (_, '[') => open.push(']'),
            (_, ')' | ']' | '@') => return false,
            _ => {}
        }
    }
    // An address without quotes ends at its first bracket, whatever quotes it holds.
    let ends_as_it_seems = |address: &str| {
        let address = address.split(')').next().unwrap_or_default();
        ['"', '\''].iter().all(|quote| address.matches(*quote).count() % 2 == 0)
    };
    open.is_empty() && css.to_lowercase().split("url(").skip(1).all(ends_as_it_seems)
}

fn is_far_negative(length: &str) -> bool {
    let number = length.trim_end_matches(|c: char| !c.is_ascii_digit());
    number.parse::<f32>().is_ok_and(|number| number <= -500.0)
}

/// The first words of the properties that stay. Not among them: `position`, `transform`, `outline`.
const FAMILIES: &[&str] = &[
    "align",
    "background",
    "border",
    "box",
    "caption",
    "clear",
    "color",
    "column",
    "direction",
    "display",
    "empty",
    "flex",
    "float",
    "font",
    "gap",
    "grid",
    "height",
    "justify",
    "letter",
    "line",
    "list",
    "margin",
    "max",
    "min",
    "mso",
    "object",
    "opacity",
    "overflow",
    "padding",
    "table",
    "text",
    "vertical",
    "visibility",
    "white",
    "width",
    "word",
];
const FUNCTIONS: &[&str] =
    &["calc", "hsl", "hsla", "linear-gradient", "radial-gradient", "rgb", "rgba"];
const SIDES: &[&str] = &["top", "right", "bottom", "left"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_style_keeps_what_stays_in_its_element() {
        for (style, kept) in [
            ("COLOR: rgb(1, 2, 3); position: fixed; top: 0", "color:rgb(1, 2, 3)"),
            ("margin: -90px 0; margin-left: 1em; box-shadow: 0 0 0 99em #fff", "margin-left:1em"),
            ("position:absolute;left:-9999px", "display:none"),
            ("background:url(//x);font-family:'A B', serif", "font-family:'A B', serif"),
            (r"background:u\72l(//x);background:image-set('//x');color:'red", ""),
        ] {
            assert_eq!(confine(style, Remote::Dropped), kept);
        }
        assert_eq!(confine("background:url(//x)", Remote::Kept), "background:url(//x)");
    }

    #[test]
    fn a_sheet_holds_only_in_its_scope() {
        for (sheet, scoped) in [
            ("<!-- p.a, * {margin:0} -->", ".q p.a,.q *{margin:0}"),
            ("html, BODY > p {display:none}", ".q ,.q > p{display:none}"),
            ("@import 'x'; @font-face {font-family:a} b {color:red}", ".q b{color:red}"),
            ("@media (min-width:1px) {p {color:red}}", "@media (min-width:1px){.q p{color:red}}"),
            ("~ p, body + p, :is(a, b), [a='</style>'] {color:red}", ""),
            ("p {:has(&) {display:none}} i {color:red", ".q i{color:red}"),
            ("p {background:url(a')')} i {color:red}", ".q i{color:red}"),
        ] {
            assert_eq!(scope(sheet, "q", Remote::Kept), scoped);
        }
    }
}
