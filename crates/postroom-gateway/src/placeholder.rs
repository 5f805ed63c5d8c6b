//! What stands in a result in place of base64, and turns back into it in a call.
//!
//! A model that edits a document writes back all that it read. Without the way back, it would
//! store the placeholder and lose the file.

use std::fmt::Write;
use std::ops::Range;

use postroom_files::{FileInfo, Handle, HandleKind};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Placeholder {
    pub(crate) file: Handle,
    /// `None` if the base64 was one line with no escapes.
    pub(crate) layout: Option<Layout>,
}

/// Base64 with line breaks or escapes, kept as it was written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layout {
    pub(crate) text: Handle,
    /// How many strings of JSON it stood inside, which its escapes depend on.
    pub(crate) quoting: usize,
}

impl Placeholder {
    /// Each placeholder in `text`, and where it stands. One that cannot be read is an error.
    pub(crate) fn all(text: &str) -> impl Iterator<Item = Result<(Range<usize>, Self), Unfit>> {
        text.match_indices(OPEN).filter_map(|(start, _)| {
            let rest = text.get(start + OPEN.len()..)?;
            if rest.starts_with(NOT_KEPT) {
                return Some(Err(Unfit::NotKept));
            }
            // Text about placeholders, such as this project's manual, has no handle in them.
            let digits = rest.strip_prefix(HandleKind::File.prefix())?;
            if !digits.get(..FEWEST_DIGITS)?.bytes().all(|byte| byte.is_ascii_digit()) {
                return None;
            }
            let read = Self::read(rest)
                .map(|(placeholder, length)| (start..start + OPEN.len() + length, placeholder));
            Some(read.ok_or(Unfit::Changed))
        })
    }

    /// The one placeholder that is all of `text`, but for a data URI's start.
    pub(crate) fn whole(text: &str) -> Option<Self> {
        let text = split_data_uri(text).map_or(text, |(_, rest)| rest).trim();
        let (range, placeholder) = Self::all(text).next()?.ok()?;
        (range == (0..text.len())).then_some(placeholder)
    }

    /// Its text. That has no character which JSON escapes.
    pub(crate) fn text(&self, info: &FileInfo) -> String {
        let mut text = format!("{OPEN}{} {info}: a file, {USES} {ADVICE}", self.file);
        if let Some(Layout { text: layout, quoting }) = &self.layout {
            // Writing to a string cannot fail.
            write!(text, "{LAYOUT}{quoting}-{}", layout.digits()).ok();
        }
        text + CLOSE
    }

    /// What stands for a file that could not be kept. A call that holds it is refused.
    pub(crate) fn not_kept(info: &FileInfo, cause: &str) -> String {
        format!("{OPEN}{NOT_KEPT}{info} came back, but {cause}{CLOSE}")
    }

    /// Reads what follows the opening, and says how long that is.
    fn read(rest: &str) -> Option<(Self, usize)> {
        let (rest, _) = rest.split_at(rest.floor_char_boundary(LONGEST));
        let (about, ending) = rest.split_once(ADVICE)?;
        let (layout, after) = ending.split_once(CLOSE)?;
        let layout = if layout.is_empty() {
            None
        } else {
            let (quoting, digits) = layout.strip_prefix(LAYOUT)?.split_once('-')?;
            let text = Handle::from_digits(HandleKind::File, digits)?;
            Some(Layout { text, quoting: quoting.parse().ok()? })
        };
        let file = Handle::parse(about.split_once(' ')?.0).ok()?;
        Some((Self { file, layout }, rest.len() - after.len()))
    }
}

/// Why a placeholder cannot turn back into its base64.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unfit {
    #[error(
        "a placeholder for base64 in it has been changed or moved, and would be written in place of \
         the file. Copy it whole, from [[ to ]], into the value where it stood."
    )]
    Changed,
    #[error(
        "it holds the placeholder of a file that could not be kept, which would be written in place \
         of the file. Read the document again, or use a tool that changes only a part of it."
    )]
    NotKept,
}

/// The media type and the base64 of a data URI.
pub(crate) fn split_data_uri(text: &str) -> Option<(&str, &str)> {
    let (media_type, base64) = text.strip_prefix("data:")?.split_once(";base64,")?;
    (media_type.len() <= LONGEST && !media_type.contains('\n')).then_some((media_type, base64))
}

/// What can be done with a file that was kept.
pub(crate) const USES: &str = "kept for an hour. read_attachment and create_download_link open its \
    fref_, and a file field takes that.";
const OPEN: &str = "[[base64 ";
const NOT_KEPT: &str = "not kept: ";
const ADVICE: &str = "Copied whole, this turns back into the base64.";
const LAYOUT: &str = " Layout ";
const CLOSE: &str = "]]";
const FEWEST_DIGITS: usize = 8;
/// Room for the longest name and media type.
const LONGEST: usize = 1024;
