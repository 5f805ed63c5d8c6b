//! How a person proves a mailbox: its own IMAP server must accept their password.

use std::time::Duration;

use axum::http::StatusCode;
use maud::{Markup, html};
use postroom_files::Sha256;
use postroom_mail::net::{Endpoint, Secret};
use postroom_mail::provider::Provider;
use postroom_mail::{Address, Error as MailError};
use postroom_state::State;

use super::consent::{self, Leave};
use super::front::{Caller, Failure};
use super::page::Fields;
use super::users::{Login, user_id};
use super::{Guests, Service};
use crate::Account;
use crate::settings::{Access, AccountSettings, Route, is_within};
use crate::setup::discovery::{Found, Network, discover};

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
        let limits = [Limit::on_failures_from(caller), Limit::on_failures_for(&address)];
        for limit in &limits {
            limit.spend(&self.state).await?;
        }
        let signed_in = self.prove(&address, form).await?;
        for limit in &limits {
            self.state.forgive_attempt(&limit.subject).await?;
        }
        Ok(signed_in)
    }

    async fn prove(&self, address: &Address, form: &mut Fields) -> Result<SignIn, Rejection> {
        let password = form.exactly("password").to_owned();
        if consent::is_token(password.trim()) {
            let token =
                consent::of_token(&self.state, password.trim()).await?.ok_or(Rejection::Wrong)?;
            return Ok(SignIn { state: self.state.clone(), most: token.detail, login: None });
        }

        let (account, login) = match self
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
        let sealed = login.zip(self.key.as_ref()).map(|(login, key)| key.seal(&id, &login));
        let most = Leave { app: String::new(), access: Access::Send, send_to: None };
        Ok(SignIn {
            state: self.state.of(&id),
            most,
            login: sealed.transpose().map_err(|_| Rejection::Failed)?,
        })
    }

    async fn guest(
        &self,
        address: &Address,
        password: String,
        form: &mut Fields,
    ) -> Result<(AccountSettings, Login), Rejection> {
        if form.get("imap").is_empty() {
            let found = self.find_servers(address).await.ok_or_else(|| {
                Rejection::Servers(
                    "No servers were found for this address. Enter them below.".into(),
                )
            })?;
            form.set("imap", found.imap.url("imap"));
            form.set("smtp", found.smtp.map(|smtp| smtp.url("smtp")).unwrap_or_default());
            form.set("user", found.user.unwrap_or_default());
            if Provider::of_domain(address.domain()).is_none() {
                return Err(Rejection::Servers(format!(
                    "The servers below come from {}. If they are right, enter your password again.",
                    found.source
                )));
            }
        }
        let login = Login {
            address: address.email().to_owned(),
            password,
            name: form.get("name").to_owned(),
            user: form.get("user").to_owned(),
            imap: server_url(form.get("imap"), "imap"),
            smtp: server_url(form.get("smtp"), "smtp"),
        };
        let malformed =
            || Rejection::Servers("Write each server as a name, or as name:port.".into());
        let account = login.account(&self.settings.policy.fetch_allow).ok_or_else(malformed)?;
        if !matches!(self.guests, Guests::Anyone) && !self.speaks_for_domain(&account).await {
            return Err(Rejection::Servers(format!(
                "This is not the IMAP server and login that {} uses. Leave them empty to have them found.",
                address.domain()
            )));
        }
        Ok((account, login))
    }

    /// Otherwise anyone could claim an address at an allowed domain, with a server of their own.
    async fn speaks_for_domain(&self, account: &AccountSettings) -> bool {
        let Route::Server(server) = &account.imap else { return false };
        let is_found = |found: Found| found.imap == account.imap && found.user == account.user;
        is_within(&server.host, account.address.domain())
            || self.settings.policy.fetch_allow.contains(&server.to_string())
            || self.find_servers(&account.address).await.is_some_and(is_found)
    }

    async fn find_servers(&self, address: &Address) -> Option<Found> {
        discover(address, &Network(self.facilities.fetcher.clone())).await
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
                    (field("user", "Login name", "Your address"))
                }
            }
        }
    }
}

/// People type `imap.example.com` or `smtp.example.com:587`, and the port tells how TLS begins.
fn server_url(typed: &str, protocol: &str) -> String {
    if typed.is_empty() || typed.contains("://") {
        return typed.to_owned();
    }
    let starttls = Endpoint::imap(&format!("imaps://{typed}"))
        .is_some_and(|server| [25, 143, 587].contains(&server.port));
    format!("{protocol}{}://{typed}", if starttls { "" } else { "s" })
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

/// How often something may be tried in 15 minutes, across all replicas.
pub(super) struct Limit {
    subject: Sha256,
    most: i64,
}

impl Limit {
    /// A chat service registers all of its users' apps from a few addresses.
    pub(super) fn on_new_apps(Caller(address): Caller) -> Self {
        Self { subject: Sha256::of(format!("apps {address}")), most: 600 }
    }

    fn on_failures_from(Caller(address): Caller) -> Self {
        Self { subject: Sha256::of(format!("from {address}")), most: 40 }
    }

    fn on_failures_for(address: &Address) -> Self {
        Self { subject: Sha256::of(format!("for {}", address.key())), most: 10 }
    }

    /// Counted before the attempt is made, so that many at once do not slip through.
    pub(super) async fn spend(&self, state: &State) -> Result<(), Failure> {
        let count = state.count_attempt(&self.subject, Duration::from_secs(15 * 60)).await?;
        if count > self.most { Err(Failure::TooMany) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_understood_as_people_type_it() {
        let typed = ["mail.test", "mail.test:587", "mail.test:465", "smtp://mail.test:2525", ""];
        let meant = [
            "smtps://mail.test",
            "smtp://mail.test:587",
            "smtps://mail.test:465",
            "smtp://mail.test:2525",
            "",
        ];
        assert_eq!(typed.map(|typed| server_url(typed, "smtp")), meant);
    }
}
