//! The short names that stand for messages, files and uploads in a conversation.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::random_digits;

/// A prefix, decimal digits, and four more digits that check the rest.
///
/// Digits cost a model the fewest tokens. The check catches every single wrong digit, every swap
/// of neighbours and every changed prefix, and all but one in 9,973 of other slips.
///
/// ```
/// use postroom_files::{Handle, HandleKind};
///
/// let upload = Handle::random(HandleKind::Upload);
/// assert_eq!(Handle::parse_as(HandleKind::Upload, upload.as_str()), Ok(upload));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Handle {
    kind: HandleKind,
    text: String,
}

impl Handle {
    /// The most digits that [`Handle::from_digits`] takes.
    pub const MAX_DIGITS: usize = 96;

    /// A handle of 20 random digits (66 bits).
    pub fn random(kind: HandleKind) -> Self {
        Self::checked(kind, &random_digits())
    }

    /// A handle that carries the caller's own digits, leading zeros included.
    ///
    /// `None` unless `digits` is 1 to [`Handle::MAX_DIGITS`] ASCII digits.
    pub fn from_digits(kind: HandleKind, digits: &str) -> Option<Self> {
        let valid = (1..=Self::MAX_DIGITS).contains(&digits.len())
            && digits.bytes().all(|byte| byte.is_ascii_digit());
        valid.then(|| Self::checked(kind, digits))
    }

    /// Reads a handle of any kind, forgiving surrounding space and letter case.
    pub fn parse(text: &str) -> Result<Self, HandleError> {
        let text = text.trim().to_ascii_lowercase();
        let (kind, rest) = HandleKind::ALL
            .into_iter()
            .find_map(|kind| Some((kind, text.strip_prefix(kind.prefix())?)))
            .filter(|(_, rest)| !rest.is_empty() && rest.bytes().all(|b| b.is_ascii_alphanumeric()))
            .ok_or(HandleError::NotAHandle)?;
        Self::from_digits(kind, without_check(rest))
            .filter(|handle| handle.text == text)
            .ok_or(HandleError::Mistyped(kind))
    }

    /// Reads a handle that must be of one kind.
    pub fn parse_as(expected: HandleKind, text: &str) -> Result<Self, HandleError> {
        match Self::parse(text) {
            Ok(Self { kind: found, .. }) | Err(HandleError::Mistyped(found))
                if found != expected =>
            {
                Err(HandleError::WrongKind { expected, found })
            }
            parsed => parsed,
        }
    }

    /// What the handle names.
    pub fn kind(&self) -> HandleKind {
        self.kind
    }

    /// The digits between the prefix and the check.
    pub fn digits(&self) -> &str {
        without_check(self.text.trim_start_matches(self.kind.prefix()))
    }

    /// The handle as it is written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Picks the check that makes kind, length, digits and check, read as one decimal number, a
    /// multiple of a prime. A wrong digit or a swap adds a power of ten times a number below 100,
    /// which the prime never divides.
    fn checked(kind: HandleKind, digits: &str) -> Self {
        let start = (kind as usize + 1) * 100 + digits.len();
        let remainder = digits
            .bytes()
            .chain([b'0'; CHECK_DIGITS])
            .fold(start, |sum, digit| (sum * 10 + usize::from(digit - b'0')) % CHECK_PRIME);
        let check = (CHECK_PRIME - remainder) % CHECK_PRIME;
        Self { kind, text: format!("{}{digits}{check:0CHECK_DIGITS$}", kind.prefix()) }
    }
}

impl fmt::Display for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Handle {
    type Err = HandleError;

    fn from_str(text: &str) -> Result<Self, HandleError> {
        Self::parse(text)
    }
}

impl TryFrom<String> for Handle {
    type Error = HandleError;

    fn try_from(text: String) -> Result<Self, HandleError> {
        Self::parse(&text)
    }
}

impl From<Handle> for String {
    fn from(handle: Handle) -> Self {
        handle.text
    }
}

/// What a [`Handle`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum HandleKind {
    /// `msg_`: a message.
    Message,
    /// `fref_`: a file that is already on the server's side.
    File,
    /// `upl_`: an upload.
    Upload,
    /// `cur_`: a place in a long result.
    Cursor,
    /// `evt_`: an event in a calendar.
    Event,
}

impl HandleKind {
    const ALL: [Self; 5] = [Self::Message, Self::File, Self::Upload, Self::Cursor, Self::Event];

    /// How handles of this kind begin, underscore included.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Message => "msg_",
            Self::File => "fref_",
            Self::Upload => "upl_",
            Self::Cursor => "cur_",
            Self::Event => "evt_",
        }
    }
}

impl fmt::Display for HandleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = match self {
            Self::Message => "message id",
            Self::File => "file reference",
            Self::Upload => "upload id",
            Self::Cursor => "cursor",
            Self::Event => "event id",
        };
        write!(f, "{noun} ({}…)", self.prefix())
    }
}

/// Why text is not the handle that was wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandleError {
    /// It is not a known prefix followed by letters and digits.
    #[error("this is not an id that a tool gave out; copy one exactly from a tool's result")]
    NotAHandle,
    /// It looks like a handle, and its check fails.
    #[error("this {0} is mistyped; copy it again, exactly, from the result that gave it")]
    Mistyped(HandleKind),
    /// It names another kind of thing.
    #[error("wrong kind of id: expected {expected}, found {found}")]
    WrongKind {
        /// The kind that was wanted.
        expected: HandleKind,
        /// The kind that was given.
        found: HandleKind,
    },
}

fn without_check(digits: &str) -> &str {
    digits.get(..digits.len().saturating_sub(CHECK_DIGITS)).unwrap_or_default()
}

const CHECK_DIGITS: usize = 4;
/// The largest prime of four digits.
const CHECK_PRIME: usize = 9973;
