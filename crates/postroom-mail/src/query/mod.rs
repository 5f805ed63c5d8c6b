//! What a search asks for, whichever mailbox answers it.

mod day;
mod language;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};

pub use self::day::{parse_day, parse_end};
use crate::{Contact, Flags, Summary};

/// A search. A message must meet every part of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Query {
    /// Each inner list is met by any one of its terms.
    pub terms: Vec<Vec<Term>>,
    /// Written on this day or later, by the sender's clock.
    pub since: Option<NaiveDate>,
    /// Written before this day.
    pub before: Option<NaiveDate>,
    /// Unread, or read.
    pub unread: Option<bool>,
    /// Flagged, or not.
    pub flagged: Option<bool>,
    /// With a file, or without.
    pub has_files: Option<bool>,
    /// In this conversation, on a server that has them. Others go by `terms`.
    pub thread: Option<u64>,
}

impl Query {
    /// A search for any one of `terms`.
    pub fn any_of(terms: impl IntoIterator<Item = Term>) -> Self {
        Self { terms: vec![terms.into_iter().collect()], ..Self::default() }
    }

    pub(crate) fn reads_bodies(&self) -> bool {
        self.terms.iter().flatten().any(|term| term.field == Field::Text)
    }

    pub(crate) fn reads_headers(&self) -> bool {
        !self.terms.is_empty() || self.since.is_some() || self.before.is_some()
    }

    pub(crate) fn admits(&self, flags: &Flags) -> bool {
        !flags.deleted
            && self.unread.is_none_or(|unread| unread != flags.seen)
            && self.flagged.is_none_or(|flagged| flagged == flags.flagged)
    }

    /// Judges a message here, as an IMAP server would.
    pub(crate) fn matches(&self, message: &Summary, body: &str) -> bool {
        let day = message.headers.day.unwrap_or(message.received.date_naive());
        let body = body.to_lowercase();
        self.admits(&message.flags)
            && self.since.is_none_or(|since| day >= since)
            && self.before.is_none_or(|before| day < before)
            && self.terms.iter().all(|any| any.iter().any(|term| term.matches(message, &body)))
    }
}

/// Text that a field must hold, or must not, in any letter case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term {
    /// Where to look.
    pub field: Field,
    /// What to look for. It is never read as syntax.
    pub text: String,
    /// The text must be absent.
    pub negated: bool,
}

impl Term {
    /// A term that `field` must hold. Line breaks count as spaces, as they do in a header.
    pub fn new(field: Field, text: &str) -> Self {
        let words: Vec<_> = text.split(char::is_control).filter(|word| !word.is_empty()).collect();
        Self { field, text: words.join(" "), negated: false }
    }

    fn matches(&self, message: &Summary, lower_body: &str) -> bool {
        let (headers, sought) = (&message.headers, self.text.to_lowercase());
        let holds = |text: &str| text.to_lowercase().contains(&sought);
        let names = |list: &[Contact]| list.iter().any(|contact| holds(&contact.to_string()));
        let addressed = || names(&headers.to) || names(&headers.cc);
        let found = match self.field {
            Field::From => names(&headers.from),
            Field::To => addressed() || names(&headers.bcc),
            Field::Subject => holds(&headers.subject),
            Field::Label => message.flags.labels.iter().any(|l| l.to_lowercase() == sought),
            Field::MessageId => headers.message_id.as_deref().is_some_and(holds),
            Field::Parent => headers.ancestors().any(|id| holds(id)),
            Field::Text => {
                lower_body.contains(&sought)
                    || holds(&headers.subject)
                    || names(&headers.from)
                    || addressed()
                    || message.layout.files.iter().any(|file| holds(&file.file_name()))
            }
        };
        found != self.negated
    }
}

/// A place in a message where a [`Term`] looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Field {
    /// The headers and the body.
    Text,
    /// The sender.
    From,
    /// Any recipient.
    To,
    /// The subject.
    Subject,
    /// A keyword or Gmail label, whole.
    Label,
    /// Its own Message-ID.
    MessageId,
    /// In-Reply-To and References.
    Parent,
}

/// Why typed text is no search.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    /// Brackets hold words that must all be found.
    #[error("brackets can only hold alternatives joined by OR. Search once for each group")]
    Brackets,
    /// OR stands beside a filter.
    #[error("OR joins words, phrases, from:, to: and subject: only. Search twice")]
    Or,
    /// It names a folder.
    #[error("name the folder in `folder`, not in `query`")]
    Folder,
    /// Day and month could stand in either order.
    #[error("{0:?} could be {1} or {2}. Write it as YYYY-MM-DD")]
    AmbiguousDay(String, NaiveDate, NaiveDate),
    /// It has not the shape of a day. The date is today's.
    #[error("{0:?} is not a date. Write YYYY-MM-DD: today is {today}", today = .1.format("%A %F"))]
    NoDay(String, NaiveDate),
}
