//! iCalendar (RFC 5545) and vCard (RFC 6350, and 2.1), which models read well in their own words.
//!
//! Lines are unfolded and decoded, and files that are spelled out in base64 become inner files.

use encoding_rs::{Encoding, UTF_8};
use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;

use crate::Error;
use crate::format::{Input, Output};

pub(super) fn show(input: &Input<'_>, out: &Output<'_>) {
    // A fold may fall inside a character, so it goes before the charset is told.
    let bytes = if input.bytes.contains(&0) {
        input.text().unwrap_or_default().as_bytes()
    } else {
        input.bytes
    };
    let unfolded = unfold(bytes);
    let unfolded = Input::new(&unfolded, input.name, input.options, input.deadline);

    let mut shown = String::new();
    let (mut zone_start, mut is_described) = (None, false);
    for text in unfolded.text().unwrap_or_default().lines().filter(|line| !line.trim().is_empty()) {
        let Some(line) = Line::parse(text) else {
            shown.extend([text, "\n"]);
            continue;
        };
        match (line.name.as_str(), line.value.trim()) {
            ("BEGIN", "VTIMEZONE") => zone_start = Some(shown.len()),
            ("BEGIN", "VEVENT" | "VTODO") => is_described = false,
            ("DESCRIPTION", description) => is_described |= !description.is_empty(),
            // A zone such as Europe/Berlin is known by its name.
            ("END", "VTIMEZONE") => {
                let is_known = |&start: &usize| shown.get(start..).is_some_and(is_known_zone);
                if let Some(start) = zone_start.take().filter(is_known) {
                    out.unshown(shown.split_off(start));
                    continue;
                }
            }
            ("X-ALT-DESC", html) if is_described => {
                out.unshown(unescape(html));
                continue;
            }
            _ => {}
        }
        if let Some((name, data)) = line.file() {
            let broken = || Error::damaged("the inner file is badly encoded");
            let bytes = base64_decode(data.as_bytes());
            shown += &format!("{}:(the file {name})\n", line.name);
            out.file(name, bytes.as_ref().map_or(0, Vec::len) as u64, || bytes.ok_or_else(broken));
        } else {
            shown += &line.readable();
        }
    }
    out.text(1, shown);
}

/// `NAME;PARAMETER=x:value`
struct Line<'a> {
    /// In upper case.
    name: String,
    head: &'a str,
    value: &'a str,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut is_quoted = false;
        let (head, value) = text.split_once(|letter| {
            is_quoted ^= letter == '"';
            letter == ':' && !is_quoted
        })?;
        Some(Self { name: head.split(';').next()?.to_ascii_uppercase(), head, value })
    }

    fn parameter(&self, name: &str) -> Option<&'a str> {
        let mut pairs = self.head.split(';').filter_map(|pair| pair.split_once('='));
        Some(pairs.find(|(own, _)| own.eq_ignore_ascii_case(name))?.1.trim_matches('"'))
    }

    /// vCard 2.1 may leave out the word ENCODING.
    fn has_encoding(&self, name: &str) -> bool {
        self.head.split([';', '=']).skip(1).any(|word| word.eq_ignore_ascii_case(name))
    }

    /// The name and base64 of the file that it holds.
    fn file(&self) -> Option<(String, &'a str)> {
        let (kind, data) = match self.value.strip_prefix("data:") {
            Some(address) => address.split_once(";base64")?,
            None if self.has_encoding("BASE64")
                || self.parameter("ENCODING").is_some_and(|own| own.eq_ignore_ascii_case("b")) =>
            {
                (self.parameter("FMTTYPE").or(self.parameter("TYPE")).unwrap_or("bin"), self.value)
            }
            None => return None,
        };
        let given = ["FILENAME", "X-FILENAME", "X-APPLE-FILENAME"]
            .into_iter()
            .find_map(|name| self.parameter(name));
        let made_up =
            || format!("{}.{}", self.name, kind.rsplit('/').next().unwrap_or(kind)).to_lowercase();
        Some((given.map_or_else(made_up, str::to_owned), data.trim_start_matches(['\\', ','])))
    }

    fn readable(&self) -> String {
        let encoded = self.has_encoding("QUOTED-PRINTABLE").then_some(self.value.as_bytes());
        let Some(bytes) = encoded.and_then(quoted_printable_decode) else {
            return format!("{}:{}\n", self.head, unescape(self.value));
        };
        let charset =
            self.parameter("CHARSET").and_then(|label| Encoding::for_label(label.as_bytes()));
        let is_spent = |word: &&str| {
            let word = word.to_ascii_uppercase();
            word.starts_with("CHARSET=") || word.ends_with("QUOTED-PRINTABLE")
        };
        let head: Vec<_> = self.head.split(';').filter(|word| !is_spent(word)).collect();
        format!("{}:{}\n", head.join(";"), charset.unwrap_or(UTF_8).decode(&bytes).0)
    }
}

fn unfold(bytes: &[u8]) -> Vec<u8> {
    let mut unfolded = Vec::with_capacity(bytes.len());
    let mut is_printable = false;
    for line in bytes.split(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        match line {
            // Quoted-printable has its own way to fold.
            _ if is_printable && unfolded.pop_if(|last| *last == b'=').is_some() => {
                unfolded.extend(line)
            }
            [b' ' | b'\t', rest @ ..] => unfolded.extend(rest),
            _ => {
                is_printable =
                    memchr::memmem::find(&line.to_ascii_uppercase(), b"QUOTED-PRINTABLE").is_some();
                if !unfolded.is_empty() {
                    unfolded.push(b'\n');
                }
                unfolded.extend(line);
            }
        }
    }
    unfolded
}

fn unescape(value: &str) -> String {
    let plain = |piece: &str| {
        piece.replace("\\n", "\n  ").replace("\\N", "\n  ").replace("\\,", ",").replace("\\;", ";")
    };
    value.split("\\\\").map(plain).collect::<Vec<_>>().join("\\")
}

fn is_known_zone(definition: &str) -> bool {
    definition
        .lines()
        .any(|line| line.starts_with("TZID:") && line.contains('/') && !line.contains(' '))
}
