//! The lines that listings, messages and threads share. All belong inside a fence.

use postroom_files::HumanSize;
use postroom_mail::{Contact, Gap, Summary};
use postroom_read::tokens::{self, Gauge};
use postroom_read::{fence, one_line};

use crate::connector::{Offer, Referenced};

/// The tokens that fenced text may take, leaving room for the lines around it.
pub(super) const ROOM: usize = tokens::BUDGET - 400;

/// A stranger's words as one field of a line.
pub(super) fn field(text: &str, max_chars: usize) -> String {
    one_line(text, max_chars).replace('|', "¦")
}

/// The first `most` of `contacts`. A long name is cut, and the address never is.
pub(super) fn people(contacts: &[Contact], most: usize) -> String {
    let short = |one: &Contact| {
        Contact { name: field(&one.name, 60), email: field(&one.email, 254) }.to_string()
    };
    let mut people: Vec<_> = contacts.iter().take(most).map(short).collect();
    people.extend((contacts.len() > most).then(|| format!("+{}", contacts.len() - most)));
    people.join(", ")
}

pub(super) fn marks(message: &Summary) -> String {
    let flags = &message.flags;
    let marks = [
        (!flags.seen, "unread"),
        (flags.flagged, "flagged"),
        (flags.answered, "answered"),
        (flags.draft, "draft"),
        (message.layout.has_attachments(), "files"),
        (message.headers.list, "list"),
    ];
    let marks = marks.iter().filter(|(on, _)| *on).map(|(_, mark)| (*mark).to_owned());
    let labels = flags.labels.iter().take(10).map(|label| format!("label:{}", field(label, 40)));
    marks.chain(labels).collect::<Vec<_>>().join(" ")
}

pub(super) fn file(Offer { handle, file }: &Offer) -> String {
    // People see the files inside a winmail.dat, and may not know that it exists.
    let is_wrapper =
        file.media_type().ends_with("ms-tnef") || file.name().eq_ignore_ascii_case("winmail.dat");
    let hint = if is_wrapper { " (read_attachment lists the files inside)" } else { "" };
    format!("file: {} {handle}{hint}\n", described(file))
}

/// A file's name, type and size.
pub(super) fn described(file: &Referenced) -> String {
    let size =
        if file.size() == 0 { String::new() } else { format!(", {}", HumanSize(file.size())) };
    let place = if file.is_inline() { ", inline" } else { "" };
    format!("{} ({}{size}{place})", field(&file.name(), 255), field(&file.media_type(), 80))
}

pub(super) fn gaps(gaps: &[Gap]) -> String {
    let line = |gap: &Gap| {
        format!(
            "This is partial. {}: {}.\n",
            one_line(&gap.folder, 100),
            one_line(&gap.reason, 200)
        )
    };
    gaps.iter().take(10).map(line).collect()
}

/// `text` from byte `offset` on, fenced and within `room` tokens, and where it goes on if it does.
pub(super) fn excerpt(
    text: &str,
    offset: usize,
    gauge: Gauge,
    room: usize,
) -> (String, Option<usize>) {
    let (_, rest) = text.split_at(text.floor_char_boundary(offset));
    let (shown, left) = gauge.cut(rest, room);
    (fence(shown), (!left.is_empty()).then_some(text.len() - left.len()))
}
