//! What a caller may ask of one reading.

use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// How to read a file.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Options {
    /// Opens an encrypted file.
    pub password: Option<String>,
    /// The pages, sheets or slides to show. The rest is still scanned.
    pub pages: Pages,
    /// Shows PDF pages as pictures even where they have text.
    pub as_image: bool,
}

/// A choice of pages, sheets or slides, counted from 1: `7`, `1-3`, `5-` or `1,4-6`. The default is all.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Pages(Vec<RangeInclusive<u32>>);

impl Pages {
    /// Whether this part is among the chosen.
    pub fn contains(&self, number: u32) -> bool {
        self.0.iter().any(|range| range.contains(&number))
    }

    pub(crate) fn first(&self) -> u32 {
        self.0.iter().map(|range| *range.start()).min().unwrap_or(1)
    }

    pub(crate) fn is_all(&self) -> bool {
        *self == Self::default()
    }
}

impl FromIterator<u32> for Pages {
    fn from_iter<T: IntoIterator<Item = u32>>(numbers: T) -> Self {
        Self(numbers.into_iter().map(|number| number..=number).collect())
    }
}

impl Default for Pages {
    fn default() -> Self {
        Self(vec![1..=u32::MAX])
    }
}

impl FromStr for Pages {
    type Err = InvalidPages;

    fn from_str(text: &str) -> Result<Self, InvalidPages> {
        if text.trim().is_empty() || text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::default());
        }
        let ranges: Option<Vec<_>> = text.split(',').map(range).collect();
        ranges.filter(|ranges| ranges.len() <= MAX_RANGES).map(Self).ok_or(InvalidPages)
    }
}

/// The text was no choice of pages.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("pages are counted from 1 and written like \"7\", \"1-3\", \"5-\" or \"1,4-6\"")]
pub struct InvalidPages;

fn range(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once(['-', '–']).unwrap_or((text, text));
    let first = first.trim().parse().ok()?;
    let last = if last.trim().is_empty() { u32::MAX } else { last.trim().parse().ok()? };
    (1 <= first && first <= last).then_some(first..=last)
}

const MAX_RANGES: usize = 100;
