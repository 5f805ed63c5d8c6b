//! A refusal, in words that name its cause and the route that works.

use postroom_calendar::Error as CalendarError;
use postroom_files::HandleError;
use postroom_mail::compose::MarkupError;
use postroom_mail::{AddressError, Error as MailError};
use postroom_read::one_line;

use crate::approval::Question;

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
    /// The person has to answer this first.
    Asking(Box<Question>),
}

impl Refusal {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), kind: Kind::Ordinary, mail_error: None }
    }

    /// For a send or a change of which "not done" would not be the whole truth.
    pub(crate) fn outcome(text: impl Into<String>) -> Self {
        Self { kind: Kind::Outcome, ..Self::new(text) }
    }

    pub(crate) fn asking(question: Question) -> Self {
        let unanswered = Self::new("the person has not been asked yet.");
        Self { kind: Kind::Asking(Box::new(question)), ..unanswered }
    }

    pub(crate) fn is_outcome(&self) -> bool {
        self.kind == Kind::Outcome
    }

    /// What the mailbox or the outbox reported, if that is the cause.
    pub fn mail_error(&self) -> Option<&MailError> {
        self.mail_error.as_deref()
    }

    pub(crate) fn question(&self) -> Option<&Question> {
        if let Kind::Asking(question) = &self.kind { Some(question) } else { None }
    }

    /// Says which argument or item the refusal is about.
    pub(crate) fn about(mut self, subject: impl std::fmt::Display) -> Self {
        if self.kind != Kind::Outcome {
            self.text = format!("{subject}: {}", self.text);
        }
        self
    }
}

tokio::task_local! {
    static IS_GUEST: bool;
}

/// Runs `call`, whose refusals name no setting or command if it `is_guest`: a guest of a hosted
/// service has neither.
pub(crate) fn worded_for<F: Future>(is_guest: bool, call: F) -> impl Future<Output = F::Output> {
    IS_GUEST.scope(is_guest, call)
}

/// The advice that whoever makes the present call can follow.
pub(crate) fn advice<'a>(for_owner: &'a str, for_guest: &'a str) -> &'a str {
    if IS_GUEST.try_get().unwrap_or(false) { for_guest } else { for_owner }
}

/// The setting `name`, to follow what it decides.
pub(crate) fn setting(name: &str) -> String {
    advice(&format!(" ({name})"), "").to_owned()
}

impl From<MailError> for Refusal {
    fn from(error: MailError) -> Self {
        let route = match &error {
            MailError::Unreachable { .. } => {
                advice("Check the network, and POSTROOM_IMAP and POSTROOM_SMTP", "Try again later")
            }
            MailError::Certificate { .. } => advice(
                "If it is the person's own server, POSTROOM_CA_FILE can name its certificate or authority",
                "Tell the person",
            ),
            MailError::Tls { .. } | MailError::Garbled { .. } | MailError::Silent { .. } => {
                "Try again. If this persists, check the port: imaps:// and smtps:// are usually \
                 993 and 465, imap:// and smtp:// 143 and 587"
            }
            MailError::Lost { .. } | MailError::EmptyPart => "Try again",
            MailError::Unavailable { .. } | MailError::Deferred { .. } => {
                "That is temporary: try again later, with nothing changed"
            }
            MailError::Interrupted(_) => "Look with search_emails before trying again",
            MailError::Login { .. } | MailError::Secret(_) => advice(
                "Do not retry: ask the person to check POSTROOM_PASSWORD, or to run `postroom account add` \
                 again. Most providers need an app password",
                "Do not retry: ask the person to connect this app again, with their current password",
            ),
            MailError::LoginDisabled { .. } => {
                "Do not retry: the person, or their mail administrator, has to allow it at the provider"
            }
            MailError::OverBudget(_) => "Ask for fewer messages at once, or in one folder",
            MailError::FolderSetAside { .. } => "manage_folder can rename it",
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
            CalendarError::Unreachable { .. } | CalendarError::NotOffered { .. } => advice(
                " Check the network, and POSTROOM_CALDAV and POSTROOM_CARDDAV.",
                " Try again later.",
            ),
            CalendarError::OtherSite { .. } => advice(
                " If the person trusts it, they can give it as POSTROOM_CALDAV or POSTROOM_CARDDAV.",
                "",
            ),
            CalendarError::Login { .. } => " Do not retry: ask the person to check their password.",
            CalendarError::NoPassword(_) => {
                advice(" `postroom account add --caldav URL` saves a server.", "")
            }
            CalendarError::Interrupted { .. }
            | CalendarError::Conflict
            | CalendarError::Gone
            | CalendarError::Outdated
            | CalendarError::NoOccurrence(_) => " Look with list_events before trying again.",
            CalendarError::OverBudget(_) => " For events, ask for a shorter stretch of time.",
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
            MarkupError::RemoteContent(_) | MarkupError::MissingPicture(_) => {
                "To show a picture, put it in attachments with inline: true, and write cid:FILENAME \
                 as its address"
            }
            MarkupError::Tangled | MarkupError::Unfit(_) => {
                "Write simpler HTML, close each tag, and put pictures in attachments with inline: true"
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
    postroom_files::SpoolError,
    postroom_files::TransferError,
    HandleError,
    postroom_state::Error,
    std::io::Error,
    tokio::task::JoinError
);

const LONGEST_CAUSE: usize = 600;
