//! Sizes as people read them.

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
