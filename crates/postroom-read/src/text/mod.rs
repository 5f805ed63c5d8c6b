//! Text in any charset: web pages, calendars and contact cards, and all else as it stands.

mod card;

use crate::format::{Input, Output};
use crate::html::{self, Links};
use crate::{Error, Unit};

pub(crate) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let text = input.text().ok_or(Error::Unrecognised)?;
    let start = text.trim_start();
    let head = start.split_at(start.floor_char_boundary(HEAD_BYTES)).0.to_ascii_lowercase();
    if is_html(&head, input) {
        out.begin("web page", Unit::Whole, 1);
        show_html(text, Links::All, out);
    } else if head.starts_with("begin:vcalendar") || head.starts_with("begin:vcard") {
        out.begin(
            if head.starts_with("begin:vcard") { "vCard" } else { "iCalendar" },
            Unit::Whole,
            1,
        );
        card::show(input, out);
    } else {
        let format = match head.as_bytes() {
            [b'<', b'?', b'x', b'm', b'l', ..] => "XML",
            [b'<', ..] if input.has_extension("xml") => "XML",
            [b'{' | b'[', ..] if input.has_extension("json") => "JSON",
            _ => "text",
        };
        out.begin(format, Unit::Whole, 1);
        let mut rest = text;
        while !rest.is_empty() {
            let chunk;
            (chunk, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
            out.text(1, chunk);
        }
    }
    Ok(())
}

/// Appends the HTML body of a message to part 1.
pub(crate) fn mail_html(html: &str, out: &Output<'_>) {
    show_html(html, Links::WithinBudget, out);
}

fn show_html(html: &str, links: Links, out: &Output<'_>) {
    let page = html::convert(html, links);
    out.text(1, page.text + "\n");
    for hidden in page.hidden {
        out.hidden(1, hidden.hiding, hidden.text);
    }
    out.unshown(page.unshown);
    if page.links_left_out > 0 {
        out.note(format!("the targets of {} long links are left out", page.links_left_out));
    }
}

/// Told by its first tag, since XML may hold a table too. A fragment may need its name to tell.
fn is_html(head: &str, input: &Input<'_>) -> bool {
    let is_named_so = ["htm", "html", "xhtml"].iter().any(|own| input.has_extension(own));
    let mut tags = head.split('<').skip(1).filter(|tag| !tag.starts_with(['?', '!']));
    let first = tags.next().and_then(|tag| tag.split([' ', '>', '/', '\t', '\r', '\n']).next());
    let starts_as_page = head.starts_with("<!doctype html")
        || head.starts_with('<') && first == Some("html")
        || head.starts_with('<')
            && !input.has_extension("xml")
            && !input.has_extension("md")
            && !head.starts_with("<?xml")
            && first.is_some_and(|first| FIRST_TAGS.split(' ').any(|tag| tag == first));
    starts_as_page || is_named_so && head.contains('<')
}

const FIRST_TAGS: &str = "body div h1 head link meta p span style table title";
const HEAD_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 64 * 1024;
