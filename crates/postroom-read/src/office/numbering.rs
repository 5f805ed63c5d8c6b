//! List labels as the writer saw them, since other text refers to "clause 4.2(b)".

/// A list's levels, and how far each has counted.
#[derive(Clone, Default)]
pub(super) struct List {
    pub(super) levels: [Level; LEVELS],
    counts: [Option<u32>; LEVELS],
}

impl List {
    /// Counts one item at this level, from 0, and returns its label.
    pub(super) fn next_label(&mut self, level: usize) -> String {
        let level = level.min(LEVELS - 1);
        for (index, (count, own)) in self.counts.iter_mut().zip(&self.levels).enumerate() {
            *count = match (index.cmp(&level), *count) {
                (std::cmp::Ordering::Greater, _) => None,
                (_, None) => Some(own.start),
                (std::cmp::Ordering::Equal, Some(count)) => Some(count.saturating_add(1)),
                (std::cmp::Ordering::Less, count) => count,
            };
        }
        let mut label = match self.levels.get(level) {
            Some(Level { digits: Digits::Bullet, .. }) | None => return BULLET.into(),
            Some(own) => own.pattern.clone(),
        };
        for (place, (count, own)) in (1..).zip(self.counts.iter().flatten().zip(&self.levels)) {
            label = label.replace(&format!("%{place}"), &own.digits.spell(*count));
        }
        label
    }

    /// Makes the next item at this level number `start`.
    pub(super) fn restart(&mut self, level: usize, start: u32) {
        if let Some(count) = self.counts.get_mut(level) {
            *count = start.checked_sub(1);
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Level {
    pub(super) digits: Digits,
    pub(super) start: u32,
    /// The label, with `%1` to `%9` for the counts of the levels.
    pub(super) pattern: String,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Digits {
    #[default]
    Bullet,
    None,
    Decimal,
    TwoDecimals,
    LowerLetter,
    UpperLetter,
    LowerRoman,
    UpperRoman,
}

impl Digits {
    pub(super) fn spell(self, number: u32) -> String {
        match (self, number) {
            (Self::Bullet | Self::None, _) => String::new(),
            (Self::TwoDecimals, _) => format!("{number:02}"),
            (Self::Decimal, _) | (_, 0 | 4000..) => number.to_string(),
            (Self::UpperLetter, _) => Self::LowerLetter.spell(number).to_uppercase(),
            (Self::UpperRoman, _) => roman(number).to_uppercase(),
            (Self::LowerRoman, _) => roman(number),
            // After z come aa, bb and so on.
            (Self::LowerLetter, _) => {
                let letter = char::from(b'a' + ((number - 1) % 26) as u8);
                letter.to_string().repeat(number.div_ceil(26) as usize)
            }
        }
    }
}

fn roman(mut number: u32) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, sign) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}

pub(super) const BULLET: &str = "-";
pub(super) const LEVELS: usize = 9;
