//! How a person proves a mailbox: its own IMAP server must accept their password.

use std::time::Duration;

use axum::http::StatusCode;
use maud::{Markup, html};
use postroom_mail::net::Secret;
use postroom_mail::{Address, Error as MailError};
use postroom_state::State;
use tokio::time::timeout;

use super::Service;
use super::consent::{self, Leave};
use super::front::{Caller, Failure};
use super::limit::Limit;
use super::page::Fields;
use super::users::user_id;
use crate::Account;
use crate::settings::{Access, AccountSettings, Route};

/// A person who has proved who they are.
pub(super) struct SignIn {
    pub(super) state: State,
    /// The most that their proof lets them grant.
    pub(super) most: Leave,
    /// A guest's login, encrypted, to be kept if they connect an app.
    pub(super) login: Option<String>,
}

impl Service {
    /// Servers that are found for the address are written into `form`, for the person to see.
    pub(super) async fn sign_in(
        &self,
        caller: Caller,
        form: &mut Fields,
    ) -> Result<SignIn, Rejection> {
        let incomplete = |_| {
            Rejection::Incomplete("Enter your whole mail address, such as sam@example.com.".into())
        };
        let address = Address::new("", form.get("address")).map_err(incomplete)?;
        let mut limits =
            vec![Limit::on_failures_from(caller), Limit::on_failures_for(address.email())];
        // A guest's password is tried on their login name, whatever address they give with it.
        let user = form.get("user");
        if !user.is_empty() && user.to_lowercase() != address.key() {
            limits.push(Limit::on_failures_for(user));
        }
        for limit in limits.iter().chain([&Limit::on_sign_ins(caller)]) {
            limit.spend(&self.state).await?;
        }
        let too_slow = |_| Rejection::Servers("The servers took too long to answer.".into());
        let signed_in =
            timeout(LONGEST_PROOF, self.prove(&address, form)).await.map_err(too_slow)??;
        for limit in &limits {
            limit.refund(&self.state).await?;
        }
        Ok(signed_in)
    }

    async fn prove(&self, address: &Address, form: &mut Fields) -> Result<SignIn, Rejection> {
        let password = form.exactly("password").to_owned();
        // Some directories take an empty password for an anonymous login, and a NUL ends one.
        if password.is_empty() || password.contains('\0') || form.get("user").contains('\0') {
            return Err(Rejection::Wrong);
        }
        if consent::is_token(password.trim()) {
            let token =
                consent::of_token(&self.state, password.trim()).await?.ok_or(Rejection::Wrong)?;
            let most = Leave { through: Some(token.id), ..token.detail };
            return Ok(SignIn { state: self.state.clone(), most, login: None });
        }

        let (account, mut login) = match self
            .settings
            .accounts
            .iter()
            .find(|account| account.address == *address)
        {
            // A local folder would take any password.
            Some(AccountSettings { imap: Route::Maildir(_), .. }) => return Err(Rejection::Wrong),
            Some(known) => (
                AccountSettings { secret: Secret::Password(password), smtp: None, ..known.clone() },
                None,
            ),
            None if self.guests.admit(address) => {
                let (account, login) = self.guest(address, password, form).await?;
                (account, Some(login))
            }
            None => return Err(Rejection::Wrong),
        };
        let (id, account) = (user_id(&account), Account::new(account, &self.facilities.tls));
        account.store.folders().await?;
        if let Ok(outbox) = account.outbox() {
            outbox.size_limit().await?;
        }
        if let Some(login) = &mut login {
            login.test_dav(&account, form).await?;
        }
        let sealed = login.zip(self.key.as_ref()).map(|(login, key)| key.seal(&id, &login));
        let most = Leave::new("", Access::Send);
        Ok(SignIn {
            state: self.state.of(&id),
            most,
            login: sealed.transpose().map_err(|_| Rejection::Failed)?,
        })
    }

    /// The fields that [`Self::sign_in`] reads, with all that was typed but the password.
    pub(super) fn sign_in_fields(&self, form: &Fields, rejection: Option<&Rejection>) -> Markup {
        let field = |name, title, hint| {
            html! {
                label { (title) input name=(name) value=(form.get(name)) placeholder=(hint) autocapitalize="none" spellcheck="false"; }
            }
        };
        html! {
            @if let Some(rejection) = rejection { p.notice role="alert" { (rejection) } }
            label { "Mail address" input name="address" value=(form.get("address")) inputmode="email" autocomplete="username" autocapitalize="none" required; }
            label {
                "Password"
                input type="password" name="password" autocomplete="current-password" required;
                small.muted {
                    "Most providers need an app password."
                    @if self.guests.are_welcome() { " This service keeps it, encrypted, and its operator can use it." }
                }
            }
            @if self.guests.are_welcome() {
                details open[matches!(rejection, Some(Rejection::Servers(_))) || !form.get("imap").is_empty()] {
                    summary { "Your name and mail servers" }
                    (field("name", "Your name, as recipients see it", "Optional"))
                    (field("imap", "IMAP server", "Found from your address"))
                    (field("smtp", "SMTP server", "Found with the IMAP server"))
                    (field("caldav", "CalDAV server, for your calendar", "Optional"))
                    (field("carddav", "CardDAV server, for your contacts", "Optional"))
                    (field("user", "Login name", "Your address"))
                }
            }
        }
    }
}

/// Why a sign-in did not succeed, in words for the person.
#[derive(Debug, thiserror::Error)]
pub(super) enum Rejection {
    #[error("{0}")]
    Incomplete(String),
    #[error("{0}")]
    Servers(String),
    #[error("The address or password is wrong, or this mailbox may not use this service.")]
    Wrong,
    #[error("There have been too many attempts. Try again in 15 minutes.")]
    TooMany,
    #[error("The service cannot reach its records. Try again in a minute.")]
    Failed,
}

impl Rejection {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Incomplete(_) | Self::Servers(_) => StatusCode::BAD_REQUEST,
            Self::Wrong => StatusCode::FORBIDDEN,
            Self::TooMany => StatusCode::TOO_MANY_REQUESTS,
            Self::Failed => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl From<MailError> for Rejection {
    fn from(error: MailError) -> Self {
        match error {
            MailError::Login { .. } => Self::Wrong,
            MailError::Unreachable { .. } | MailError::Certificate { .. } => {
                Self::Servers(format!("Not signed in: {error}."))
            }
            // What an unknown server said is not passed on.
            _ => Self::Servers(
                "The server did not answer as a mail server does. Check its name and port.".into(),
            ),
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
            other => Self::Incomplete(format!("Not done: {other}.")),
        }
    }
}

/// A server that a guest names could otherwise answer slowly for ever.
const LONGEST_PROOF: Duration = Duration::from_secs(90);
