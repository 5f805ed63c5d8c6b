//! A token count that errs high, without a tokenizer.
//!
//! Each character has a price that depends on the one before it. The prices were set against the
//! `o200k_base` vocabulary; `docs/reading.md` gives the measured margins.

use std::sync::LazyLock;

use encoding_rs::{BIG5, EUC_JP, EUC_KR, Encoding, GBK};

/// The most tokens that one result may have.
pub const BUDGET: usize = 8_000;

/// How many tokens the text has at most, in practice.
pub fn estimate(text: &str) -> usize {
    let mut meter = Meter::default();
    text.chars().map(|letter| meter.price(letter)).sum::<usize>().div_ceil(TOKEN)
}

/// Splits text so that the first half fits in `tokens`: after a line if one ends near there, else after a word.
///
/// The first half is never empty unless the text is, so a loop over the second half ends.
pub fn cut(text: &str, tokens: usize) -> (&str, &str) {
    Gauge::TOKENS.cut(text, tokens)
}

/// Measures text for a host that also cuts results by their bytes or lines.
///
/// Those are scaled to tokens, and the largest of the three counts. So whatever fits in [`BUDGET`]
/// is within the host's limits too.
#[derive(Clone, Copy, Debug)]
pub struct Gauge {
    /// The most bytes that one result may have.
    pub bytes: usize,
    /// The most lines.
    pub lines: usize,
}

impl Gauge {
    /// For a reader that has no limit but the tokens.
    pub const TOKENS: Self = Self { bytes: usize::MAX, lines: usize::MAX };

    /// How much of [`BUDGET`] the text takes.
    pub fn estimate(self, text: &str) -> usize {
        let scaled = |count: usize, most: usize| count.saturating_mul(BUDGET).div_ceil(most.max(1));
        let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        estimate(text).max(scaled(text.len(), self.bytes)).max(scaled(lines, self.lines))
    }

    /// As [`cut`] does, with `tokens` as a share of [`BUDGET`].
    pub fn cut(self, text: &str, tokens: usize) -> (&str, &str) {
        let share = |most: usize| most.saturating_mul(tokens) / BUDGET;
        let (most_bytes, most_lines) = (share(self.bytes), share(self.lines));
        let (mut meter, mut spent, mut lines) = (Meter::default(), 0, 0);
        let over = text.char_indices().find(|&(index, letter)| {
            spent += meter.price(letter);
            lines += usize::from(letter == '\n');
            let is_over = spent > tokens.saturating_mul(TOKEN)
                || index + letter.len_utf8() > most_bytes
                || lines > most_lines;
            index > 0 && is_over
        });
        let Some((end, _)) = over else { return (text, "") };
        let fits = text.split_at(end).0;
        let after = |border: char| {
            fits.rfind(border)
                .map(|index| index + border.len_utf8())
                .filter(|&index| index > end / 4 * 3)
        };
        text.split_at(['\n', '。', ' '].into_iter().find_map(after).unwrap_or(end))
    }
}

#[derive(Default)]
struct Meter {
    previous: char,
    /// How many characters of one kind came just before.
    run: usize,
}

impl Meter {
    /// In hundredths of a token.
    fn price(&mut self, letter: char) -> usize {
        let previous = std::mem::replace(&mut self.previous, letter);
        let continues = match letter {
            'a'..='z' => previous.is_ascii_alphabetic(),
            'A'..='Z' => previous.is_ascii_uppercase(),
            '0'..='9' => previous.is_ascii_digit(),
            _ => previous == letter,
        };
        self.run = if continues { self.run + 1 } else { 0 };
        match letter {
            // A single space is part of the next word's token, but digits never take one.
            ' ' => [0, TOKEN].get(self.run).copied().unwrap_or(7),
            '0'..='9' if self.run == 0 && previous == ' ' => 2 * TOKEN,
            '0'..='9' => TOKEN * usize::from(self.run.is_multiple_of(3)),
            'a'..='z' | 'A'..='Z' if self.run == 0 => TOKEN,
            'a'..='z' | 'A'..='Z' if !is_common_pair(previous, letter) => TOKEN,
            'A'..='Z' => 45,
            'a'..='z' if self.run < 3 => 4,
            'a'..='z' if self.run < 12 => 14,
            'a'..='z' => 55,
            '\n' | '-' | '=' | '.' | '_' | '*' if self.run > 1 => 25,
            _ if letter.is_ascii() => TOKEN,
            _ if previous == ' ' => {
                script_price(letter) + if letter.len_utf8() == 4 { TOKEN } else { 50 }
            }
            _ => script_price(letter),
        }
    }
}

fn script_price(letter: char) -> usize {
    match u32::from(letter) {
        0x410..=0x42f | 0x386..=0x3ab => 90,
        0x430..=0x44f | 0x3ac..=0x3ce | 0x561..=0x586 | 0x5d0..=0x5ea | 0x621..=0x64a => 55,
        0x900..=0x9ff | 0xa80..=0xaff | 0xb80..=0xe7f | 0x10d0..=0x10ff => 75,
        0x1000..=0x109f | 0x1780..=0x17ff | 0xa00..=0xa7f | 0x3041..=0x30ff | 0x3000..=0x3002 => {
            110
        }
        0xa0..=0x17f | 0x1ea0..=0x1ef9 | 0x2010..=0x2026 | 0x20ac | 0xff01..=0xff1f => 110,
        0x400..=0x4ff | 0x600..=0x6ff | 0xb00..=0xb7f => 130,
        0x4e00..=0xd7a3 if EVERYDAY.get(letter as usize) == Some(&true) => 125,
        // No token is shorter than a byte.
        _ => letter.len_utf8() * TOKEN,
    }
}

/// Rare pairs of letters mark codes, base64 and the languages that the vocabulary knows least.
fn is_common_pair(first: char, second: char) -> bool {
    let followers = FOLLOWERS
        .get(usize::from(first.to_ascii_lowercase() as u8).wrapping_sub(usize::from(b'a')));
    followers.is_some_and(|followers| {
        followers.as_bytes().contains(&(second.to_ascii_lowercase() as u8))
    })
}

/// For each letter from a to z, those that often follow it in English.
const FOLLOWERS: [&str; 26] = [
    "bcdgilmnprstuvy",
    "aeloruy",
    "acehiklortu",
    "aeiosu",
    "acdeflmnprstvwx",
    "aefioru",
    "ehr",
    "aeiot",
    "acdefglmnorstv",
    "",
    "e",
    "adeilosty",
    "abeiop",
    "acdegiost",
    "cdflmnoprstuvw",
    "aeloprt",
    "u",
    "adeimnorsty",
    "aehiopstu",
    "aehiorstuy",
    "celmnprst",
    "aei",
    "aehio",
    "pt",
    "o",
    "",
];

/// Marks the ideographs and syllables in daily use: the first level of each national character set.
static EVERYDAY: LazyLock<Vec<bool>> = LazyLock::new(|| {
    let levels: [(&Encoding, _); 4] =
        [(GBK, 0xb0..=0xd7), (EUC_JP, 0xb0..=0xcf), (EUC_KR, 0xb0..=0xc8), (BIG5, 0xa4..=0xc5)];
    let mut everyday = vec![false; 0xd7a4];
    for (encoding, rows) in levels {
        let first_column = if encoding == BIG5 { 0x40 } else { 0xa1 };
        let columns = (first_column..=0xfe).filter(|column| !(0x7f..=0xa0).contains(column));
        let bytes: Vec<u8> =
            rows.flat_map(|row| columns.clone().flat_map(move |column| [row, column])).collect();
        for letter in encoding.decode_without_bom_handling(&bytes).0.chars() {
            if let Some(mark) = everyday.get_mut(letter as usize) {
                *mark = true;
            }
        }
    }
    everyday
});

const TOKEN: usize = 100;
