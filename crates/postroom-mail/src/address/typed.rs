//! Lists of addresses as people and models type them.
//!
//! A parser for headers makes the best of anything, and so may drop a recipient. Here every word
//! ends up in a name or an address, or the list is refused.

use percent_encoding::percent_decode_str;

use super::{AddressError, Contact};
use crate::mime::decode_words;

/// The people in `list`, whose addresses are yet to be checked.
pub(super) fn contacts(list: &str) -> Result<Vec<Contact>, AddressError> {
    let (mut contacts, mut names) = (Vec::new(), Vec::new());
    for (item, ends_name) in items(without_group(list)) {
        if item.contains('@') {
            contacts.push(contact(&std::mem::take(&mut names), item)?);
        } else if !item.is_empty() {
            names.push(item);
        }
        if ends_name && !names.is_empty() {
            return Err(AddressError::Malformed(names.join(", ")));
        }
    }
    Ok(contacts)
}

/// The members of `Team: a, b;` (RFC 5322 §3.4), or else all of `list`.
fn without_group(list: &str) -> &str {
    let Some((label, members)) = list.split_once(':') else { return list };
    let is_label = label.chars().all(|c| c.is_alphanumeric() || " -".contains(c))
        && !label.to_lowercase().ends_with("mailto");
    if is_label && list.ends_with(';') && !names_field(list) { members } else { list }
}

/// What stands between the separators, and whether no name can run on past its end.
fn items(list: &str) -> Vec<(&str, bool)> {
    let (mut items, mut start) = (Vec::new(), 0);
    let (mut closer, mut is_escaped) = (None, false);
    for (at, c) in list.char_indices() {
        match (closer, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some('"'), '\\') => is_escaped = true,
            (Some(end), _) if end == c => closer = None,
            (None, '"') => closer = Some('"'),
            (None, '“') => closer = Some('”'),
            (None, '(') => closer = Some(')'),
            (None, '<') => closer = Some('>'),
            (None, ',' | '，' | ';' | '；') => {
                items.extend(list.get(start..at).map(|item| (item.trim(), c != ',')));
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    items.push((list.split_at(start).1.trim(), true));
    items
}

/// `address`, `address (Name)` or `Name <address>`, after the `earlier` items that had no address.
fn contact(earlier: &[&str], item: &str) -> Result<Contact, AddressError> {
    let commented = item.strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    let (mailbox, comment) = commented.unwrap_or((item, ""));
    let bracketed = mailbox.trim_end().strip_suffix('>').and_then(|rest| rest.rsplit_once('<'));
    let (name, address) = bracketed.unwrap_or(("", mailbox));
    let (name, address) = (name.trim(), unquoted(address.trim()));

    let email = match address.split_at_checked("mailto:".len()) {
        _ if names_field(item) => return Err(AddressError::Fields(item.to_owned())),
        Some((scheme, link)) if scheme.eq_ignore_ascii_case("mailto:") => {
            if link.contains('?') {
                return Err(AddressError::Fields(item.to_owned()));
            }
            percent_decode_str(link).decode_utf8_lossy().into_owned()
        }
        _ => address,
    };
    let parts = [earlier, &[name]].concat();
    let name = match (earlier, name) {
        ([], "") => comment.to_owned(),
        ([], _) => unquoted(name),
        (_, "") => return Err(AddressError::Malformed(earlier.join(", "))),
        _ if is_one_name(&parts) => parts.join(", "),
        _ => return Err(AddressError::NameOrPeople([earlier, &[item]].concat().join(", "))),
    };
    let name = if name.contains("=?") { decode_words(name.as_bytes()) } else { name };
    let is_another = |text: &str| holds_address(text) && !text.eq_ignore_ascii_case(&email);
    if is_another(&name) || is_another(comment) {
        return Err(AddressError::Ambiguous(item.to_owned()));
    }
    Ok(Contact { name, email })
}

/// `van der Berg, Jan` and `Jo Smith, Jr.`, but not `Sam Smith, Dana Lee`.
fn is_one_name(parts: &[&str]) -> bool {
    let is_among = |list: &str, word: &str| {
        let word = word.replace('.', "").to_lowercase();
        list.split(' ').any(|known| known == word)
    };
    let suffixes = parts.iter().rev().take_while(|part| is_among(SUFFIXES, part)).count();
    match parts.split_at(parts.len() - suffixes).0 {
        _ if parts.iter().any(|part| part.starts_with(['"', '“'])) => false,
        [] | [_] => true,
        [surname, _] => surname.split(' ').rev().skip(1).all(|word| is_among(PARTICLES, word)),
        _ => false,
    }
}

fn unquoted(text: &str) -> String {
    let quotes = [('"', '"'), ('“', '”'), ('\'', '\'')];
    let inside =
        quotes.iter().find_map(|(open, close)| text.strip_prefix(*open)?.strip_suffix(*close));
    let Some(inside) = inside else { return text.to_owned() };
    let pieces: Vec<_> = inside.split(r"\\").map(|piece| piece.replace("\\\"", "\"")).collect();
    pieces.join("\\")
}

/// `Jo @ Acme` holds none.
fn holds_address(text: &str) -> bool {
    text.split_whitespace().any(|word| word.trim_matches('@').contains('@'))
}

fn names_field(text: &str) -> bool {
    let label = text.split_once(':').map(|(label, _)| label.trim().to_lowercase());
    matches!(label.as_deref(), Some("to" | "cc" | "bcc"))
}

/// What may stand before the last word of a surname.
const PARTICLES: &str = "af al bin da das de del della den der des di do dos du el het ibn la \
    las le los mac mc op st 't te ten ter und van vander vom von zu zum zur";
/// What follows a name after a comma.
const SUFFIXES: &str = "cfa cpa dds esq gmbh ii iii inc iv jd jr llc llp ltd mba md msc phd plc \
    pmp rn sr";
