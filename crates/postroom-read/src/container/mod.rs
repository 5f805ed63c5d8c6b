//! Files that hold other files: mail in its several forms, and archives.

mod archive;
mod eml;
mod mapi;
mod msg;
mod signed;
mod tnef;

use crate::format::{Input, Output};
use crate::{Error, one_line};

pub(crate) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    match input.bytes {
        [b'P', b'K', ..=8, ..] => archive::zip(input, out),
        [0x1f, 0x8b, 8, ..] => archive::gzip(input, out),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => msg::read(input.compound()?, out),
        [0x78, 0x9f, 0x3e, 0x22, records @ ..] => tnef::read(records, out),
        [0x30, 0x80..=0x84, ..] => signed::read(input, out),
        _ => eml::read(input, out),
    }
}

/// Writes the header lines that have a value, above a message's body.
fn heading<'a>(fields: impl IntoIterator<Item = (&'a str, String)>, out: &Output<'_>) {
    let mut lines = String::new();
    for (name, value) in fields.into_iter().filter(|(_, value)| !value.trim().is_empty()) {
        let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
        lines += &format!("{name}: {value}\n");
    }
    out.text(1, if lines.is_empty() { lines } else { lines + "\n" });
}

/// `Name <address>`, or whichever of them is known.
fn person(name: Option<&str>, address: Option<&str>) -> String {
    match (name.filter(|name| !name.is_empty()), address.filter(|address| !address.is_empty())) {
        (Some(name), Some(address)) if name != address => format!("{name} <{address}>"),
        (name, address) => address.or(name).unwrap_or_default().to_owned(),
    }
}

/// What to call a message that is attached without a name.
fn named_after(subject: Option<&str>, extension: &str) -> String {
    let subject = one_line(subject.unwrap_or_default(), 80).replace(['/', '\\'], "-");
    format!("{}.{extension}", if subject.is_empty() { "message" } else { &subject })
}
