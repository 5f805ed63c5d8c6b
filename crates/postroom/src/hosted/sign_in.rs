//! How a person proves a mailbox: its own IMAP server must accept their password.

use std::time::Duration;

use maud::{Markup, PreEscaped, html};
use postroom_calendar::Zone;
use postroom_mail::Address;
use postroom_mail::net::Secret;
use tokio::time::timeout;

use super::Service;
use super::consent::{self, Consent};
use super::front::{Caller, Failure};
use super::holdings::Holdings;
use super::identity::{Identity, account_id};
use super::limit::{Attempt, Limit};
use super::login::Login;
use super::page::{Fields, ZONE_SCRIPT};
use super::rejection::{Rejection, Server};
use crate::Account;
use crate::settings::{Access, AccountSettings};

/// A person who has proved who they are.
pub(super) struct SignIn {
    pub(super) person: Person,
    pub(super) holdings: Holdings,
    /// The IANA name of their browser's time zone.
    pub(super) zone: Option<String>,
}

pub(super) enum Person {
    /// The holder of one of the operator's bearer tokens.
    Operator(Consent),
    /// Someone whose account the operator has set up, and its user's id.
    Member(Identity, String),
    /// Someone with a mailbox of their own, and the users that it is known as.
    Guest(Identity, Box<Login>, Vec<String>),
}

impl Service {
    /// Proves what an app with `access` will need, or with none only whose the mailbox is.
    /// Servers that are found for the address are written into `form`, for the person to see.
    pub(super) async fn sign_in(
        &self,
        caller: Caller,
        form: &mut Fields,
        access: Option<Access>,
    ) -> Result<SignIn, Rejection> {
        let incomplete = |_| {
            Rejection::Incomplete("Enter your whole mail address, such as sam@example.com.".into())
        };
        let address = Address::new("", form.get("address")).map_err(incomplete)?;
        let mut attempt = Attempt::default();
        let proving = async {
            self.begin(&mut attempt, caller, &address, form.get("user")).await?;
            let proving = self.prove(&mut attempt, &address, form, access);
            timeout(LONGEST_PROOF, proving).await.unwrap_or(Err(Rejection::TooSlow))
        };
        let proved = proving.await;
        if !proved.as_ref().map_or_else(Rejection::is_failed_guess, |proved| proved.has_guessed) {
            attempt.refund(&self.state).await?;
        }

        let person = proved?.person;
        let holdings = match &person {
            Person::Operator(_) => self.holdings_of_tokens(),
            Person::Member(identity, _) => {
                self.holdings(identity, identity.guests(&self.state).await?)
            }
            Person::Guest(identity, _, guests) => self.holdings(identity, guests.clone()),
        };
        if !matches!(person, Person::Operator(_)) {
            self.test_other_passwords(&holdings.users, form.exactly("password")).await?;
        }
        let zone = form.get("zone");
        Ok(SignIn { person, holdings, zone: Zone::named(zone).is_ok().then(|| zone.to_owned()) })
    }

    /// Counts `attempt` against each limit that the form alone names.
    async fn begin(
        &self,
        attempt: &mut Attempt,
        caller: Caller,
        address: &Address,
        user: &str,
    ) -> Result<(), Failure> {
        attempt.count(Limit::on_failures_from(caller), &self.state).await?;
        attempt.count(Limit::on_failures_for(address.email()), &self.state).await?;
        // A guest's password is tried on their login name, whatever address they give with it.
        if !user.is_empty() {
            attempt.count(Limit::on_failures_for(user), &self.state).await?;
        }
        Limit::on_sign_ins(caller).spend(&self.state).await
    }

    async fn prove(
        &self,
        attempt: &mut Attempt,
        address: &Address,
        form: &mut Fields,
        access: Option<Access>,
    ) -> Result<Proved, Rejection> {
        let password = form.exactly("password").to_owned();
        // Some directories take an empty password for an anonymous login, and a NUL ends one.
        if password.is_empty() || password.contains('\0') || form.get("user").contains('\0') {
            return Err(Rejection::Wrong);
        }
        if consent::is_token(password.trim()) {
            let token = consent::of_token(&self.state, password.trim()).await?;
            let person = Person::Operator(token.ok_or(Rejection::Wrong)?);
            check_can_send(&self.settings.accounts, access)?;
            return Ok(Proved { person, has_guessed: false });
        }
        match self.settings.accounts.iter().find(|account| account.address == *address) {
            Some(account) => self.prove_member(account, password, access).await,
            None if self.guests.admit(address) => {
                self.prove_guest(attempt, address, password, form, access).await
            }
            None => Err(Rejection::Wrong),
        }
    }

    async fn prove_member(
        &self,
        account: &AccountSettings,
        password: String,
        access: Option<Access>,
    ) -> Result<Proved, Rejection> {
        // A local folder would take any password.
        let identity = Identity::of_account(account).ok_or(Rejection::Wrong)?;
        let typed = AccountSettings { secret: Secret::Password(password), ..account.clone() };
        let folders = Account::new(typed, &self.facilities.tls).store.folders().await;
        folders.map_err(|error| Rejection::of_mail(Server::Incoming, &error))?;
        check_can_send(std::slice::from_ref(account), access)?;

        let id = account_id(account);
        self.state.of(&id).readmit().await?;
        self.notice_new_password(account).await?;
        Ok(Proved { person: Person::Member(identity, id), has_guessed: false })
    }

    /// The fields that [`Self::sign_in`] reads for `access`, with all that was typed but the password.
    pub(super) fn sign_in_fields(
        &self,
        form: &Fields,
        rejection: Option<&Rejection>,
        access: Option<Access>,
    ) -> Markup {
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
                    @if access.is_some() && self.guests.are_welcome() {
                        " This service keeps it, encrypted, while the app is connected, and its operator can use it."
                    }
                    @if access.is_some() && !self.settings.accounts.is_empty() {
                        " If you enter a token instead, the app gets no more than that token may do."
                    }
                }
            }
            @if self.guests.are_welcome() {
                details open[rejection.is_some_and(Rejection::is_about_servers) || !form.get("imap").is_empty()] {
                    summary { @if access.is_some() { "Your name and mail servers" } @else { "Your mail server" } }
                    @if access.is_some() { (field("name", "Your name, as recipients see it", "Optional")) }
                    (field("imap", "Incoming server (IMAP)", "Found from your address"))
                    @if access.is_some() {
                        (field("smtp", "Outgoing server (SMTP)", if form.get("imap").is_empty() { "Found from your address" } else { "Needed for sending" }))
                        (field("caldav", "Calendar server (CalDAV)", "Optional"))
                        (field("carddav", "Contacts server (CardDAV)", "Optional"))
                    }
                    (field("user", "Login name", "Your address"))
                }
            }
            input type="hidden" name="zone";
            script { (PreEscaped(ZONE_SCRIPT)) }
        }
    }
}

pub(super) struct Proved {
    pub(super) person: Person,
    /// It succeeded, and counts as a failed guess all the same.
    pub(super) has_guessed: bool,
}

/// Otherwise an app would be granted sending, and get no tool for it.
fn check_can_send(accounts: &[AccountSettings], access: Option<Access>) -> Result<(), Rejection> {
    if access == Some(Access::Send) && accounts.iter().all(|account| account.smtp.is_none()) {
        return Err(Rejection::Incomplete(
            "This mailbox is set up here without an outgoing server, so no app can send from it. Pick “Read and draft”.".into(),
        ));
    }
    Ok(())
}

/// A server that a guest names could otherwise answer slowly for ever.
const LONGEST_PROOF: Duration = Duration::from_secs(90);
