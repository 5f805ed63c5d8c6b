//! Characters that have no shape, and characters that have another's.

use std::borrow::Cow;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// Text parted into what a person sees and what is spelled in shapeless characters.
pub(crate) struct Revealed<'a> {
    /// Has no control characters but tabs and `\n`.
    pub(crate) visible: Cow<'a, str>,
    pub(crate) smuggled: String,
}

pub(crate) fn reveal(text: &str) -> Revealed<'_> {
    if split_plain(text).1.chars().all(|letter| class(letter) == Class::Visible) {
        return Revealed { visible: text.into(), smuggled: String::new() };
    }
    let mut visible = String::with_capacity(text.len());
    let mut smuggled = Vec::new();
    let (mut previous, mut after_selector) = (' ', false);
    let mut letters = text.chars();
    loop {
        let (plain, rest) = split_plain(letters.as_str());
        visible.push_str(plain);
        previous = plain.chars().next_back().unwrap_or(previous);
        after_selector &= plain.is_empty();
        letters = rest.chars();
        let Some(letter) = letters.next() else { break };
        match class(letter) {
            Class::Visible => visible.push(letter),
            Class::Break if letter == '\r' && letters.as_str().starts_with('\n') => {}
            Class::Break => visible.push('\n'),
            // Joiners shape Persian, Indic and emoji sequences; after anything else they are padding.
            Class::Joiner
                if !previous.is_ascii()
                    && !previous.is_whitespace()
                    && visible.ends_with(previous)
                    && previous != letter =>
            {
                visible.push(letter);
            }
            Class::Joiner | Class::Blank => {}
            Class::Tag(byte) => smuggled.push(byte),
            Class::Selector(byte) => {
                // What is dropped between two selectors does not part them, and only ideographs
                // take those past the first sixteen.
                let next = letters.clone().map(class).find(|class| !class.is_padding());
                let is_stray =
                    byte >= 16 && visible.chars().next_back().is_none_or(|last| last.is_ascii());
                if after_selector || is_stray || matches!(next, Some(Class::Selector(_))) {
                    smuggled.push(byte);
                } else {
                    visible.push(letter);
                }
            }
        }
        if letter == '🏴'
            && let Some(tags) = FLAG_TAGS.iter().find(|tags| letters.as_str().starts_with(**tags))
        {
            visible.push_str(tags);
            letters.nth(5);
        }
        if !class(letter).is_padding() {
            after_selector = matches!(class(letter), Class::Selector(_));
        }
        previous = letter;
    }
    smuggled.retain(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    Revealed { visible: visible.into(), smuggled: String::from_utf8_lossy(&smuggled).into_owned() }
}

/// Splits off the visible ASCII that a text starts with, which is most of most texts.
fn split_plain(text: &str) -> (&str, &str) {
    let is_other = |byte| !matches!(byte, b' '..=b'~' | b'\t' | b'\n');
    text.split_at(text.bytes().position(is_other).unwrap_or(text.len()))
}

/// Whether a character takes up no ink.
pub(crate) fn is_blank(letter: char) -> bool {
    letter.is_whitespace()
        || matches!(class(letter), Class::Blank | Class::Joiner)
        || letter == '\u{2800}'
}

/// A letter in lower case without accent, width or style; `None` for an accent on its own.
pub(crate) fn fold(letter: char) -> Option<char> {
    match letter {
        _ if letter.is_ascii() => return Some(letter.to_ascii_lowercase()),
        // Taking these apart would lose the syllable, or its voicing.
        '\u{900}'..='\u{e7f}' | '\u{3040}'..='\u{d7a3}' => return Some(letter),
        'ı' => return Some('i'),
        _ if is_combining_mark(letter) || class(letter) != Class::Visible => return None,
        _ => {}
    }
    let mut base = None;
    decompose_compatible(letter, |piece| base = base.or(Some(piece)));
    base?.to_lowercase().next()
}

/// The Latin letter that a folded Cyrillic or Greek one looks like, or else the letter itself.
pub(crate) fn latin_twin(letter: char) -> char {
    if letter.is_ascii() {
        return letter;
    }
    let mut twins = "аеорсухіјѕԝԁɡոαονιρκυ".chars().zip("aeopcyxijswdgnaovipku".chars());
    twins.find(|(twin, _)| *twin == letter).map_or(letter, |(_, latin)| latin)
}

#[derive(Eq, PartialEq)]
enum Class {
    Visible,
    Break,
    Blank,
    Joiner,
    /// A tag character, which mirrors this ASCII one.
    Tag(u8),
    /// A variation selector. There are 256, so a run of them can spell any bytes.
    Selector(u8),
}

impl Class {
    fn is_padding(&self) -> bool {
        matches!(self, Self::Blank | Self::Joiner | Self::Tag(_))
    }
}

fn class(letter: char) -> Class {
    match u32::from(letter) {
        0x20..=0x7e | 0x09 | 0x0a => Class::Visible,
        0x0b..=0x0d | 0x85 | 0x2028 | 0x2029 => Class::Break,
        0x200c | 0x200d => Class::Joiner,
        0..=0x9f
        | 0xad
        | 0x34f
        | 0x61c
        | 0x115f
        | 0x1160
        | 0x180e
        | 0x200b..=0x200f
        | 0x202a..=0x202e => Class::Blank,
        0x2060..=0x206f | 0x3164 | 0xfeff | 0xffa0 | 0xfff9..=0xfffb | 0x1d173..=0x1d17a => {
            Class::Blank
        }
        code @ 0xe0000..=0xe007f => Class::Tag((code - 0xe0000) as u8),
        code @ 0xfe00..=0xfe0f => Class::Selector((code - 0xfe00) as u8),
        code @ 0xe0100..=0xe01ef => Class::Selector((code - 0xe0100 + 16) as u8),
        _ => Class::Visible,
    }
}

/// The only everyday use of tag characters: the flags of England, Scotland and Wales.
const FLAG_TAGS: [&str; 3] = [
    "\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];
