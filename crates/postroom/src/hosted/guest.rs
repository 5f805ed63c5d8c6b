//! Signing in with a mailbox that the operator has not set up: finding its servers, and testing them.

use postroom_mail::net::Endpoint;
use postroom_mail::provider::Provider;
use postroom_mail::{Address, Field, Role, Term};

use super::identity::{Identity, split};
use super::limit::{Attempt, Limit};
use super::login::Login;
use super::page::Fields;
use super::rejection::{Rejection, Server};
use super::sign_in::{Person, Proved};
use super::{Guests, Service};
use crate::Account;
use crate::settings::{Access, AccountSettings, DavSettings, Route, is_within};
use crate::setup::discovery::{Found, Network, discover};

impl Service {
    pub(super) async fn prove_guest(
        &self,
        attempt: &mut Attempt,
        address: &Address,
        password: String,
        form: &mut Fields,
        access: Option<Access>,
    ) -> Result<Proved, Rejection> {
        if form.get("imap").is_empty() {
            self.fill_in_servers(address, form).await?;
        }
        let mut login = login_in(form, address, password);
        let keeper = self.keeper(&login, None);
        let malformed =
            || Rejection::Servers("Write each server as a name, or as name:port.".into());
        let (settings, identity) =
            login.settings(keeper.clone()).zip(Identity::of_login(&login)).ok_or_else(malformed)?;
        if !self.admits_login(&settings, &identity).await {
            return Err(Rejection::Servers(format!(
                "This is not the incoming server and login that {} uses. Leave them empty to have them found.",
                address.domain()
            )));
        }

        attempt.count(Limit::on_failures_at(&identity), &self.state).await?;
        let account = Account::new(settings, &self.facilities.tls);
        let folders = account.store.folders().await;
        folders.map_err(|error| Rejection::of_mail(Server::Incoming, &error))?;
        if access.is_some() {
            self.prove_address(&account, &identity).await?;
            if access == Some(Access::Send) {
                test_outbox(&account).await?;
            }
            test_dav(&account, &mut login, form).await?;
        }
        let found = self.recognise(&identity, &login.password, keeper.certificate()).await?;
        let person = Person::Guest(identity, Box::new(login), found.guests);
        Ok(Proved { person, has_guessed: found.has_guessed })
    }

    /// Servers that are not in the table of providers are shown before they get a password.
    async fn fill_in_servers(&self, address: &Address, form: &mut Fields) -> Result<(), Rejection> {
        let found = self.find_servers(address).await.ok_or_else(|| {
            Rejection::Servers("No servers were found for this address. Enter them below.".into())
        })?;
        form.set("imap", found.imap.url("imap"));
        form.fill_in("smtp", found.smtp.map(|smtp| smtp.url("smtp")));
        form.fill_in("user", found.user);
        if Provider::of_domain(address.domain()).is_some() {
            return Ok(());
        }
        let network = Network(self.public_fetcher.clone());
        let dav = DavSettings::announced(address.domain(), &network).await;
        form.fill_in("caldav", dav.caldav);
        form.fill_in("carddav", dav.carddav);
        Err(Rejection::Servers(format!(
            "The servers below come from {}. If they are right, enter your password again.",
            found.source
        )))
    }

    /// Otherwise anyone could claim an address at an allowed domain, with a server of their own or
    /// with another domain's login at a shared one.
    async fn admits_login(&self, account: &AccountSettings, identity: &Identity) -> bool {
        if matches!(self.guests, Guests::Anyone) {
            return true;
        }
        let is_listed =
            |server: &Endpoint| self.settings.policy.fetch_allow.contains(&server.to_string());
        let is_outsider = identity.user.parse().is_ok_and(|login| !self.guests.admit(&login));
        !is_outsider
            && (matches!(&account.imap, Route::Server(server) if is_listed(server))
                || self.is_domains_own_server(account, identity).await)
    }

    /// Mail will carry the address, so it must be the login's or be in use in the mailbox.
    async fn prove_address(&self, account: &Account, identity: &Identity) -> Result<(), Rejection> {
        let (email, user) = (account.email(), &identity.user);
        let incoming = |error| Rejection::of_mail(Server::Incoming, &error);
        if user.eq_ignore_ascii_case(email)
            || uses_its_address(account).await.map_err(incoming)?
            || (user.eq_ignore_ascii_case(split(email).0)
                && self.is_domains_own_server(&account.settings, identity).await)
        {
            return Ok(());
        }
        Err(Rejection::Servers(format!(
            "Nothing shows that {email} belongs to the login {user}. Enter that login’s own address, or \
             first send a message from {email} with your usual mail program."
        )))
    }

    async fn is_domains_own_server(&self, account: &AccountSettings, identity: &Identity) -> bool {
        let is_found = |found: Found| {
            let found = AccountSettings { imap: found.imap, user: found.user, ..account.clone() };
            Identity::of_account(&found).is_some_and(|found| found.is_same_mailbox(identity))
        };
        is_within(&identity.host, account.address.domain())
            || self.find_servers(&account.address).await.is_some_and(is_found)
    }

    async fn find_servers(&self, address: &Address) -> Option<Found> {
        discover(address, &Network(self.public_fetcher.clone())).await
    }
}

fn login_in(form: &Fields, address: &Address, password: String) -> Login {
    let imap = server_url(form.get("imap"), "imap");
    let provider = Endpoint::imap(&imap).and_then(|server| Provider::of_host(&server.host));
    let usual = provider.map(DavSettings::of).unwrap_or_default();
    Login {
        address: address.email().to_owned(),
        password,
        name: form.get("name").to_owned(),
        user: form.get("user").to_owned(),
        imap,
        smtp: server_url(form.get("smtp"), "smtp"),
        caldav: dav_url(form.get("caldav")).or(usual.caldav),
        carddav: dav_url(form.get("carddav")).or(usual.carddav),
    }
}

/// Whether the mailbox has sent mail from its address, or been delivered mail for it. Being named
/// in To says nothing, since a message can have many recipients.
async fn uses_its_address(account: &Account) -> postroom_mail::Result<bool> {
    let latest = |role, field| {
        account.store.latest_with(role, Term::new(field, account.email()), MESSAGES_LOOKED_AT)
    };
    let (sent, received) =
        tokio::try_join!(latest(Role::Sent, Field::From), latest(Role::Inbox, Field::To))?;
    let senders = sent.iter().flat_map(|sent| &sent.headers.from).map(|from| &from.email);
    let deliveries = received.iter().flat_map(|received| &received.headers.delivered_to);
    Ok(senders.chain(deliveries).any(|email| account.owns(email)))
}

async fn test_outbox(account: &Account) -> Result<(), Rejection> {
    let outbox = account.outbox().map_err(|_| {
        Rejection::Servers(
            "Sending needs your outgoing server. Enter it below, or pick “Read and draft”.".into(),
        )
    })?;
    outbox.size_limit().await.map_err(|error| Rejection::of_mail(Server::Outgoing, &error))?;
    Ok(())
}

/// A DAV server in the form must work. One that is only the provider's usual one is left out.
async fn test_dav(account: &Account, login: &mut Login, form: &Fields) -> Result<(), Rejection> {
    let servers =
        [(&mut login.caldav, "caldav", "calendar"), (&mut login.carddav, "carddav", "contacts")];
    for ((_, outcome), (url, field, service)) in account.test_dav().await.into_iter().zip(servers) {
        match outcome {
            None | Some(Ok(())) => {}
            Some(Err(_)) if form.get(field).is_empty() => *url = None,
            Some(Err(error)) => return Err(Rejection::of_dav(service, &error)),
        }
    }
    Ok(())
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

fn dav_url(typed: &str) -> Option<String> {
    let scheme = if typed.contains("://") { "" } else { "https://" };
    (!typed.is_empty()).then(|| format!("{scheme}{typed}"))
}

const MESSAGES_LOOKED_AT: usize = 50;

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
