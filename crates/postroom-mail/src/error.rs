//! What can go wrong, grouped by whose fault it is.

use crate::{Limit, Role};

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// A failure of a mailbox or an outbox. `server` is always `host:port`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    // The connection.
    #[error("{server} cannot be reached: {cause}")]
    Unreachable { server: String, cause: String },
    #[error("the certificate of {server} is not trusted ({cause}), so no password was sent")]
    Certificate { server: String, cause: String },
    #[error("no TLS connection could be made with {server} ({cause}), so no password was sent")]
    Tls { server: String, cause: String },
    #[error("{server} did not answer within {seconds} seconds")]
    Silent { server: String, seconds: u64 },
    #[error("{server} closed the connection")]
    Lost { server: String },
    #[error("{0}, so it is unknown whether the change was made")]
    Interrupted(Box<Self>),
    #[error("{server} broke its protocol: {fault}")]
    Garbled { server: String, fault: String },
    #[error("the mail server's answer is beyond postroom's limit of {0}")]
    OverBudget(Limit),

    // The server's decisions.
    /// The login name or the secret is wrong. No other error says that.
    #[error("{server} refused the login of {user}: {reply}")]
    Login { server: String, user: String, reply: String },
    /// No password would help until the provider or an administrator allows the login.
    #[error("{server} has this way of logging in switched off: {reply}")]
    LoginDisabled { server: String, reply: String },
    /// It is down, busy or at its limit of connections. A later try may work.
    #[error("{server} is unavailable just now: {reply}")]
    Unavailable { server: String, reply: String },
    #[error("the stored login cannot be used: {0}")]
    Secret(String),
    #[error("the server refused to {action}: {reply}")]
    Refused { action: &'static str, reply: String },
    /// A refusal for now, such as SMTP's 4xx. The same request may work later.
    #[error("the server will not {action} just now: {reply}")]
    Deferred { action: &'static str, reply: String },
    #[error("the mailbox is full: {0}")]
    Full(String),
    /// The addresses that were refused for good, each with the server's reply.
    #[error("the server refused {}", describe_refusals(.0))]
    Recipients(Vec<(String, String)>),
    #[error("the encoded message is {size} bytes, and the server takes {limit} at most")]
    OverServerLimit { size: u64, limit: u64 },
    #[error("this mailbox cannot {0}")]
    Unsupported(&'static str),

    // What the caller named.
    #[error("there is no folder named {0:?}")]
    NoFolder(String),
    #[error("this mailbox has no {0} folder")]
    NoFolderFor(Role),
    #[error("a folder named {0:?} already exists")]
    FolderExists(String),
    #[error("{name:?} cannot name a folder: {fault}")]
    FolderName { name: String, fault: &'static str },
    #[error("the folder {name:?} was left as it is: {reason}")]
    FolderKept { name: String, reason: String },
    #[error(
        "the folder {name:?} was not deleted, and its name could not be given back. It is now \
         {set_aside:?}, with any mail that has arrived in it"
    )]
    FolderSetAside { name: String, set_aside: String },
    #[error("the id is stale: the server has renumbered that folder")]
    Stale,
    #[error("the message was not found: it has been moved or deleted")]
    Gone,

    // A message's content.
    #[error("the server returned nothing for a part that it lists")]
    EmptyPart,
    #[error("the file is in the transfer encoding {0:?}, which postroom cannot decode")]
    Encoding(String),
    #[error("it is larger than the limit of {limit} bytes")]
    TooLarge { limit: u64 },

    // This computer.
    #[error("a file on this computer could not be used: {0}")]
    Disk(String),
}

impl Error {
    /// Marks a broken connection as having cut off a command that changes something.
    pub(crate) fn into_interrupted(self) -> Self {
        match self {
            Self::Silent { .. }
            | Self::Lost { .. }
            | Self::Garbled { .. }
            | Self::OverBudget(_) => Self::Interrupted(Box::new(self)),
            other => other,
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Disk(error.to_string())
    }
}

pub(crate) fn describe_refusals(refusals: &[(String, String)]) -> String {
    let each: Vec<_> = refusals.iter().map(|(to, reply)| format!("{to} ({reply})")).collect();
    each.join(", ")
}
