//! A refusal, in words that name its cause and the route that works.

use postroom_calendar::Error as CalendarError;
use postroom_files::HandleError;
use postroom_mail::compose::MarkupError;
use postroom_mail::{AddressError, Error as MailError};
use postroom_read::one_line;

/// Why a tool did not do what it was asked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct Refusal {
    text: String,
    kind: Kind,
    mail_error: Option<Box<MailError>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    Ordinary,
    /// The text already says what became of the message.
    Outcome,
    /// The person's yes to this question would lift the refusal.
    Unconfirmed(String),
}

impl Refusal {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: Kind::Ordinary, mail_error: None }
    }

    /// For a send or a change of which "not done" would not be the whole truth.
    pub(crate) fn outcome(text: impl Into<String>) -> Self {
        Self { kind: Kind::Outcome, ..Self::new(text) }
    }

    /// `text` is for a host that cannot put `question` to the person, or a person who said no.
    pub(crate) fn unconfirmed(question: String, text: impl Into<String>) -> Self {
        Self { kind: Kind::Unconfirmed(question), ..Self::new(text) }
    }

    pub(crate) fn is_outcome(&self) -> bool {
        self.kind == Kind::Outcome
    }

    /// What the mailbox or the outbox reported, if that is the cause.
    pub fn mail_error(&self) -> Option<&MailError> {
        self.mail_error.as_deref()
    }

    pub(crate) fn question(&self) -> Option<&str> {
        if let Kind::Unconfirmed(question) = &self.kind { Some(question) } else { None }
    }

    /// Says which argument or item the refusal is about.
    pub(crate) fn about(mut self, subject: impl std::fmt::Display) -> Self {
        if self.kind != Kind::Outcome {
            self.text = format!("{subject}: {}", self.text);
        }
        self
    }
}

impl From<MailError> for Refusal {
    fn from(error: MailError) -> Self {
        let route = match &error {
            MailError::Unreachable { .. } => {
                "Check the network, and POSTROOM_IMAP and POSTROOM_SMTP"
            }
            MailError::Certificate { .. } => {
                "If it is the person's own server, POSTROOM_CA_FILE can name its certificate or authority"
            }
            MailError::Tls { .. } | MailError::Garbled { .. } | MailError::Silent { .. } => {
                "Try again. If this persists, check the port: imaps:// and smtps:// are usually \
                 993 and 465, imap:// and smtp:// 143 and 587"
            }
            MailError::Lost { .. } | MailError::EmptyPart => "Try again",
            MailError::Interrupted(_) => "Look with search_emails before trying again",
            MailError::Login { .. } | MailError::Secret(_) => {
                "Do not retry: ask the person to check POSTROOM_PASSWORD, or to run `postroom account add` \
                 again. Most providers need an app password"
            }
            MailError::Full(_) => "Ask the person to make room in the mailbox",
            MailError::Recipients(_) => {
                "Nobody got it. Correct or remove that address, and send again"
            }
            MailError::NoFolder(_) | MailError::NoFolderFor(_) => {
                "list_folders shows the names, manage_folder makes one, and \"*\" searches all"
            }
            MailError::Stale | MailError::Gone => "Find it again with search_emails (folder \"*\")",
            MailError::Encoding(_) => {
                "Attach the whole message instead, with its msg_ id as fileRef"
            }
            _ => "",
        };
        // A server's reply can repeat a stranger's words.
        let cause = one_line(&error.to_string(), LONGEST_CAUSE);
        let text = format!("{}. {route}", cause.trim_end_matches('.'));
        let text = text.trim_end().trim_end_matches('.');
        let refusal = match error {
            MailError::Interrupted(_) => Self::outcome(format!("Unknown: {text}.")),
            _ => Self::new(format!("{text}.")),
        };
        Self { mail_error: Some(Box::new(error)), ..refusal }
    }
}

impl From<CalendarError> for Refusal {
    fn from(error: CalendarError) -> Self {
        let route = match &error {
            CalendarError::Unreachable { .. } | CalendarError::NotOffered { .. } => {
                " Check the network, and POSTROOM_CALDAV and POSTROOM_CARDDAV."
            }
            CalendarError::OtherSite { .. } => {
                " If the person trusts it, they can give it as POSTROOM_CALDAV or POSTROOM_CARDDAV."
            }
            CalendarError::Login { .. } => " Do not retry: ask the person to check their password.",
            CalendarError::NoPassword(_) => " `postroom account add --caldav URL` saves a server.",
            CalendarError::Interrupted { .. }
            | CalendarError::Conflict
            | CalendarError::Gone
            | CalendarError::Outdated
            | CalendarError::NoOccurrence(_) => " Look with list_events before trying again.",
            CalendarError::NotOrganizer => " Write to them, or decline it with respond_to_invite.",
            CalendarError::OtherOrganizer => " It may be forged: tell the person.",
            _ => "",
        };
        let text = format!("{}.{route}", one_line(&error.to_string(), LONGEST_CAUSE));
        match error {
            CalendarError::Interrupted { .. } => Self::outcome(format!("Unknown: {text}")),
            _ => Self::new(text),
        }
    }
}

impl From<AddressError> for Refusal {
    fn from(error: AddressError) -> Self {
        let is_name = matches!(&error, AddressError::Malformed(typed) if !typed.contains('@'));
        let route = if is_name { " find_contacts gives the address for a name." } else { "" };
        Self::new(format!("{error}.{route}"))
    }
}

impl From<MarkupError> for Refusal {
    fn from(error: MarkupError) -> Self {
        let route = match error {
            MarkupError::TooManyElements => "Put the long part in attachments, as `text`",
            MarkupError::Tangled => {
                "Write simpler HTML, close each tag, and put pictures in attachments with inline: true"
            }
            MarkupError::RemoteContent(_) | MarkupError::MissingPicture(_) => {
                "To show a picture, put it in attachments with inline: true, and write cid:FILENAME \
                 as its address"
            }
        };
        Self::new(format!("{error}. {route}."))
    }
}

/// Errors whose own text is all there is to say.
macro_rules! as_they_are {
    ($($error:ty),*) => {$(
        impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                Self::new(format!("{}.", error.to_string().trim_end_matches('.')))
            }
        }
    )*};
}

as_they_are!(
    postroom_mail::QueryError,
    postroom_files::PathError,
    postroom_files::TransferError,
    HandleError,
    postroom_state::Error,
    std::io::Error,
    tokio::task::JoinError
);

const LONGEST_CAUSE: usize = 600;
