//! Why a page did not do what it was asked, in words for a person.

use axum::http::StatusCode;
use postroom_calendar::Error as DavError;
use postroom_mail::Error as MailError;

use super::front::Failure;

#[derive(Debug, thiserror::Error)]
pub(super) enum Rejection {
    #[error("{0}")]
    Incomplete(String),
    /// The remedy is among the form's servers.
    #[error("{0}")]
    Servers(String),
    #[error("The address or password is wrong, or this mailbox may not use this service.")]
    Wrong,
    /// A further server has refused a password that the IMAP server took.
    #[error("{0}")]
    AlsoRefused(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("Your servers took too long to answer. Try again in a few minutes.")]
    TooSlow,
    #[error("There have been too many attempts. Try again in 15 minutes.")]
    TooMany,
    #[error("The service cannot reach its records. Try again in a minute.")]
    Failed,
}

impl Rejection {
    /// What a mail server's `error` means to someone who signs in. Its own words are not passed on.
    pub(super) fn of_mail(server: Server, error: &MailError) -> Self {
        let (kind, otherwise) = match server {
            Server::Incoming => ("incoming", ""),
            Server::Outgoing => ("outgoing", " You can also connect without sending."),
        };
        let about =
            |name: &str, fault: &str| format!("The {kind} server {name} {fault}{otherwise}");
        match error {
            MailError::Login { .. } if server == Server::Incoming => Self::Wrong,
            MailError::Login { server, .. } => Self::AlsoRefused(about(
                server,
                "refused this login, though the incoming server took it. Check its name.",
            )),
            MailError::LoginDisabled { server, .. } => Self::Servers(about(
                server,
                "has signing in with a password switched off. Check its name, or have it switched on at your provider.",
            )),
            MailError::Unavailable { server, .. }
            | MailError::Lost { server }
            | MailError::Silent { server, .. } => Self::Unavailable(about(
                server,
                "is unavailable just now. Try again in a few minutes.",
            )),
            MailError::Unreachable { server, cause } if cause.contains("public address") => {
                Self::Servers(about(server, "is not at a public address."))
            }
            MailError::Unreachable { server, .. } => {
                Self::Servers(about(server, "cannot be reached. Check its name and port."))
            }
            MailError::Certificate { server, .. } => Self::Servers(about(
                server,
                "has no trusted certificate for that name, so it was not given your password.",
            )),
            MailError::Tls { server, .. } => Self::Servers(about(
                server,
                "offers no secure connection there, so it was not given your password. Check its port.",
            )),
            _ => Self::Servers(format!(
                "The {kind} server did not answer as a mail server does. Check its name and port."
            )),
        }
    }

    /// The same for the server of their `service`: calendar or contacts.
    pub(super) fn of_dav(service: &str, error: &DavError) -> Self {
        let about = |fault: &str| {
            format!("The {service} server {fault}. Leave it empty to go on without it.")
        };
        match error {
            DavError::Login { .. } => Self::AlsoRefused(about("refused this login")),
            DavError::OutOfReach { .. } => {
                Self::Servers(about("is not at an address that this service may reach"))
            }
            DavError::Unreachable { .. } => Self::Servers(about("cannot be reached")),
            DavError::OtherSite { other, .. } => {
                Self::Servers(about(&format!("points to {other}. Enter that, if you trust it")))
            }
            _ => Self::Servers(about(&format!("offers no {service} for this login"))),
        }
    }

    /// Whether it tells a guesser that a password is wrong. Servers are slow to refuse one, so
    /// running out of time can tell that too.
    pub(super) fn is_failed_guess(&self) -> bool {
        matches!(self, Self::Wrong | Self::AlsoRefused(_) | Self::TooSlow)
    }

    pub(super) fn is_about_servers(&self) -> bool {
        matches!(self, Self::Servers(_) | Self::AlsoRefused(_))
    }

    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Incomplete(_) | Self::Servers(_) => StatusCode::BAD_REQUEST,
            Self::Wrong | Self::AlsoRefused(_) => StatusCode::FORBIDDEN,
            Self::TooMany => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) | Self::TooSlow | Self::Failed => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl From<postroom_state::Error> for Rejection {
    fn from(error: postroom_state::Error) -> Self {
        tracing::error!(%error, "the database failed");
        Self::Failed
    }
}

impl From<Failure> for Rejection {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::State(error) => error.into(),
            Failure::TooMany => Self::TooMany,
            Failure::TooLarge(_) => Self::Incomplete("The form is too long. Shorten it.".into()),
            Failure::BrokenOff => Self::Unavailable(
                "The service failed while it worked on this. Sign in to see what was done.".into(),
            ),
            _ => Self::Incomplete("The form did not arrive whole. Send it again.".into()),
        }
    }
}

/// One of a mailbox's two mail servers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Server {
    Incoming,
    Outgoing,
}
