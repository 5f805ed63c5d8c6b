//! Tickets, status secrets and download secrets. Only their digests are stored.

use std::collections::BTreeSet;

use crate::{Sha256, random_bytes};

/// A mark and 128 random bits. Hexadecimal survives Markdown, shells and link detection.
pub(crate) fn generate() -> String {
    format!("{MARK}{}", hex::encode(random_bytes::<RANDOM_BYTES>()))
}

/// The digests of all that has a secret's shape in `text`. The mark spares ordinary text a query.
pub(crate) fn candidates(text: &str) -> BTreeSet<Sha256> {
    text.to_ascii_lowercase()
        .split(MARK)
        .skip(1)
        .filter_map(|rest| rest.get(..2 * RANDOM_BYTES))
        .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .map(|digits| Sha256::of(format!("{MARK}{digits}")))
        .collect()
}

const MARK: &str = "prk";
const RANDOM_BYTES: usize = 16;
