//! Why a request on a link is refused, in words for a program and for a person.

use std::fmt;

use super::rules::Room;
use super::{kinds_taken, sentence};
use crate::{HookError, HumanSize, StoreError, counted};

/// `Display` is for a shell or a model. No message holds a file name, which a stranger may choose.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("this link is wrong, used up or expired; ask for a new one")]
    NotFound,
    #[error(
        "the file is larger than the {} that this upload has room for{}",
        HumanSize(.0.bytes),
        WayOn(.0)
    )]
    TooLarge(Room),
    #[error("this upload has all the files that it can take ({}){}", .0.max_files, WayOn(.0))]
    TooManyFiles(Room),
    #[error("send the file itself as the body (curl -T FILE), not a multipart form")]
    Multipart,
    #[error("this upload takes only {}, and the file is something else", .0.join(", "))]
    WrongType(Vec<String>),
    #[error("this upload takes only UTF-8 text, and the file is something else")]
    NotText,
    #[error("the file is empty")]
    Empty,
    #[error("{0}")]
    Malformed(&'static str),
    #[error("no file has been uploaded yet")]
    NoFiles,
    #[error("the list of files is no longer the one that was shown; look at it again")]
    ListChanged,
    #[error("a file is still on its way; wait for it, and try again")]
    StillArriving,
    #[error("the transfer was cancelled, or a newer file of its name has arrived")]
    Withdrawn,
    #[error("this upload is busy with other files; send the file again in a minute")]
    Busy,
    #[error("the transfer stalled and was given up; send the file again")]
    Stalled,
    #[error("the transfer went on too long after the link's expiry")]
    TooLate,
    #[error("the transfer broke off; send the file again")]
    BrokenOff,
    #[error(transparent)]
    Hook(#[from] HookError),
    #[error("the server cannot reach its records; try again in a minute")]
    Store,
}

impl Refusal {
    /// The cause and the next step, for a page.
    pub(crate) fn for_person(&self) -> String {
        let text = match self {
            Self::NotFound => "This link no longer works. Ask for a new one in your conversation.",
            Self::TooLarge(Room { bytes, kept: 0, .. }) => {
                return format!("It is larger than the limit of {}.", HumanSize(*bytes));
            }
            Self::TooLarge(_) => {
                return format!("It does not fit beside the other files. {MAKE_ROOM}");
            }
            Self::TooManyFiles(room) => {
                let most = counted(room.max_files, "file");
                return format!("This link takes only {most}. {MAKE_ROOM}");
            }
            Self::WrongType(accept) => {
                let kinds = kinds_taken(accept);
                return format!("This link takes only {kinds}. Choose another file.");
            }
            Self::NotText => {
                "This link takes only plain text. Choose another file, or save this one as UTF-8 text."
            }
            Self::Multipart | Self::Malformed(_) => "This kind of file cannot be sent here.",
            Self::Empty => "It is empty, or a folder.",
            Self::NoFiles => "Add a file first.",
            Self::ListChanged => {
                "The list was changed somewhere else. Check it, then press Done again."
            }
            Self::StillArriving => "A file is still on its way. Wait for it, or cancel it.",
            Self::Withdrawn => "It was cancelled or replaced somewhere else.",
            Self::Busy => "Other files are still on their way. Try again in a minute.",
            Self::Stalled | Self::BrokenOff => {
                "The connection was lost. Check your network, then try again."
            }
            Self::TooLate => "The link ran out of time. Ask for another link for this file.",
            Self::Hook(HookError::Failed(cause)) => {
                return format!("{} Try again in a few minutes.", sentence(cause));
            }
            Self::Hook(error) => return sentence(&error.to_string()),
            Self::Store => "The service is not working just now. Try again in a few minutes.",
        };
        text.to_owned()
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "a link cannot be served");
        Self::Store
    }
}

/// How a shell ends an upload that has no room for the file which was to complete it.
struct WayOn<'a>(&'a Room);

impl fmt::Display for WayOn<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.kept == 0 {
            return Ok(());
        }
        write!(
            f,
            ". To complete it with the {} that it has, run the link's curl command with -X POST in \
             place of -T FILE, and done added to the address. Make a second upload link for the rest",
            counted(self.0.kept, "file")
        )
    }
}

const MAKE_ROOM: &str = "Remove a file, or ask for a second link for this one.";
