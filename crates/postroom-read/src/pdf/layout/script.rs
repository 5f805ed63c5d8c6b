//! What differs between writing systems: direction, ligatures, accents and spaces.

use unicode_bidi::{BidiInfo, Level};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::compose;

/// The plain letters that one glyph stands for, from left to right as they lie on the page.
pub(in crate::pdf) fn as_drawn(text: &str) -> Vec<char> {
    let mut letters = Vec::with_capacity(1);
    for letter in text.chars() {
        match letter {
            // Ligatures, Arabic positional forms, and the radicals that fonts give for ideographs.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fd5}' => {
                letters.extend(std::iter::once(letter).nfkc());
            }
            // The bullets and ticks of Symbol and Wingdings, which have only private codes.
            '\u{f0b7}' | '\u{f0a7}' | '\u{f06c}' | '\u{f06e}' | '\u{f076}' | '\u{f0d8}' => {
                letters.push('•');
            }
            '\u{f0fc}' => letters.push('✓'),
            '\u{f0fe}' | '\u{f0fd}' | '\u{f078}' => letters.push('☒'),
            '\u{f0a8}' | '\u{f06f}' | '\u{f071}' => letters.push('☐'),
            '\u{ad}' => letters.push('-'),
            '\u{f020}' | '\u{200b}' | '\u{feff}' => letters.push(' '),
            _ if letter.is_whitespace() => letters.push(' '),
            _ if letter.is_control() => letters.push(char::REPLACEMENT_CHARACTER),
            _ => letters.push(letter),
        }
    }
    if letters.iter().copied().any(runs_leftwards) {
        letters.reverse();
    }
    letters
}

/// Whether a glyph's font gave no letter for it.
pub(in crate::pdf) fn is_unspelled(letter: char) -> bool {
    matches!(letter, char::REPLACEMENT_CHARACTER | '\u{e000}'..='\u{f8ff}')
}

/// Whether most of the letters are of a right-to-left script.
pub(super) fn is_right_to_left(letters: impl Iterator<Item = char> + Clone) -> bool {
    let leftwards = letters.clone().filter(|&letter| runs_leftwards(letter)).count();
    leftwards > 0 && leftwards * 2 > letters.filter(|letter| letter.is_alphabetic()).count()
}

/// Turns a line from the order in which it lies into the order in which it is read.
/// The bidirectional algorithm goes the other way, and is nearly its own inverse.
pub(super) fn in_reading_order(line: String) -> String {
    if line.is_ascii() || !line.chars().any(runs_leftwards) {
        return line;
    }
    let level = if is_right_to_left(line.chars()) { Level::rtl() } else { Level::ltr() };
    let info = BidiInfo::new(&line, Some(level));
    let read: String =
        info.paragraphs.iter().map(|it| info.reorder_line(it, it.range.clone())).collect();
    // Some fonts name a mirrored bracket by its shape and some by its meaning.
    [('(', ')'), ('[', ']'), ('«', '»')].into_iter().fold(read, |read, (open, close)| {
        if read.find(close).zip(read.find(open)).is_none_or(|(close, open)| open < close) {
            return read;
        }
        let swap = |it| {
            [(open, close), (close, open)]
                .iter()
                .find(|pair| pair.0 == it)
                .map_or(it, |pair| pair.1)
        };
        read.chars().map(swap).collect()
    })
}

/// The letter that an accent drawn over another makes, as TeX draws them.
pub(super) fn accented(letter: char, accent: char) -> Option<char> {
    let mark = match accent {
        '`' => '\u{300}',
        '´' => '\u{301}',
        'ˆ' | '^' => '\u{302}',
        '˜' | '~' => '\u{303}',
        '¯' => '\u{304}',
        '˘' => '\u{306}',
        '˙' => '\u{307}',
        '¨' => '\u{308}',
        '˚' => '\u{30a}',
        '˝' => '\u{30b}',
        'ˇ' => '\u{30c}',
        '¸' => '\u{327}',
        '˛' => '\u{328}',
        _ => return None,
    };
    compose(if letter == 'ı' { 'i' } else { letter }, mark)
}

/// Whether a letter is of Chinese or Japanese writing, which puts no spaces between words.
pub(super) fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{2e80}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff01}'..='\u{ff0f}' | '\u{ff5b}'..='\u{ff9f}' | '：' | '；' | '？')
}

fn runs_leftwards(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{65f}' | '\u{66d}'..='\u{6ef}' | '\u{6fa}'..='\u{8ff}')
}
