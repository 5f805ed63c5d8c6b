//! Sizes and counts as people read them.

use std::fmt;

/// Shows a number of bytes in steps of 1,024.
///
/// ```
/// use postroom_files::HumanSize;
///
/// assert_eq!(HumanSize(900).to_string(), "900 B");
/// assert_eq!(HumanSize(49_000).to_string(), "48 KB");
/// assert_eq!(HumanSize(10 << 20).to_string(), "10.0 MB");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HumanSize(pub u64);

impl HumanSize {
    /// Reads a number of bytes, or a whole number of KB, MB or GB.
    ///
    /// ```
    /// use postroom_files::HumanSize;
    ///
    /// assert_eq!(HumanSize::parse("25 MiB"), Some(HumanSize(25 << 20)));
    /// assert_eq!(HumanSize::parse("1_000"), Some(HumanSize(1000)));
    /// assert_eq!(HumanSize::parse("2.5MB"), None);
    /// ```
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.replace('_', "").to_ascii_lowercase();
        let digits = text.trim_end_matches(|c: char| !c.is_ascii_digit());
        let shift = match text.strip_prefix(digits)?.trim() {
            "" | "b" => 0,
            "k" | "kb" | "kib" => 10,
            "m" | "mb" | "mib" => 20,
            "g" | "gb" | "gib" => 30,
            _ => return None,
        };
        digits.parse::<u64>().ok()?.checked_mul(1 << shift).map(Self)
    }
}

impl fmt::Display for HumanSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kilobytes = self.0 as f64 / 1024.0;
        let megabytes = kilobytes / 1024.0;
        if self.0 < 1024 {
            write!(f, "{} B", self.0)
        } else if kilobytes < 999.5 {
            write!(f, "{kilobytes:.0} KB")
        } else if megabytes < 999.95 {
            write!(f, "{megabytes:.1} MB")
        } else {
            write!(f, "{:.1} GB", megabytes / 1024.0)
        }
    }
}

/// `1 file`, or `2 files`.
pub fn counted(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
