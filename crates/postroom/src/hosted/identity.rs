//! Which user a sign-in is.
//!
//! A user is a mailbox: a login name at a server. The address proves nothing, since anyone can
//! type one and run a server that accepts it. Two sign-ins are one user if they name the same
//! server and login, or if all of this holds:
//!
//! - the server of the second has a verified certificate for the name of the first, which is how
//!   HTTP/2 tells that two names are one server (RFC 9113 §9.1.1);
//! - their login names differ at most in letter case and in leaving out the domain;
//! - their addresses and passwords are equal, so whoever has one could have signed in as the other.

use postroom_files::Sha256;
use postroom_mail::Address;
use postroom_mail::net::Endpoint;
use postroom_mail::provider::Provider;
use postroom_state::{Error, State};
use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

use super::Service;
use super::login::Login;
use super::sealing::Key;
use crate::settings::{AccountSettings, Route};

/// A login name at a server, with the differences removed that cannot make it another.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) host: String,
    /// `None` for IMAP's two usual ports.
    port: Option<u16>,
    pub(super) user: String,
    address: Address,
}

impl Identity {
    /// `None` for a local folder.
    pub(super) fn of_account(account: &AccountSettings) -> Option<Self> {
        let Route::Server(server) = &account.imap else { return None };
        Some(Self::new(server, account.user.as_deref(), account.address.clone()))
    }

    /// `None` if it is malformed.
    pub(super) fn of_login(login: &Login) -> Option<Self> {
        let user = (!login.user.is_empty()).then_some(login.user.as_str());
        Some(Self::new(&Endpoint::imap(&login.imap)?, user, login.address.parse().ok()?))
    }

    fn new(server: &Endpoint, user: Option<&str>, address: Address) -> Self {
        let provider = Provider::of_host(&server.host);
        let is_short = provider.is_some_and(|provider| provider.local_part_login);
        let usual = if is_short { split(address.email()).0 } else { address.email() };
        let user = user.unwrap_or(usual);
        // Only of a known provider is it certain that `Sam` and `sam` are one person.
        let user = if provider.is_some() { user.to_lowercase() } else { user.to_owned() };
        let port = (![143, 993].contains(&server.port)).then_some(server.port);
        Self { host: server.host.trim_end_matches('.').to_owned(), port, user, address }
    }

    /// The server, as a person would name it.
    pub(super) fn server(&self) -> String {
        self.port.map_or_else(|| self.host.clone(), |port| format!("{}:{port}", self.host))
    }

    pub(super) fn is_same_mailbox(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }

    /// Lets later sign-ins find the user of `state`.
    pub(super) async fn assign_to(&self, state: &State) -> Result<(), Error> {
        state.add_identity(&self.digest()).await?;
        state.add_identity(&address_digest(&self.address)).await
    }

    /// The guests who are known to be this mailbox.
    pub(super) async fn guests(&self, state: &State) -> Result<Vec<String>, Error> {
        state.identified_by(&self.digest()).await
    }

    /// Whether all but the password says that `other` is this mailbox, whose server has `certificate`.
    fn may_be(&self, other: &Self, certificate: &CertificateDer<'_>) -> bool {
        let (Ok(certificate), Ok(name)) =
            (ParsedCertificate::try_from(certificate), ServerName::try_from(other.host.as_str()))
        else {
            return false;
        };
        verify_server_name(&certificate, &name).is_ok()
            && self.address == other.address
            && are_spellings(&self.user, &other.user)
    }

    fn digest(&self) -> Sha256 {
        Sha256::of(serde_json::json!(["login", self.host, self.port, self.user]).to_string())
    }
}

/// The guests that a sign-in has proved itself to be.
pub(super) struct Recognition {
    /// Several, if one mailbox was connected in two ways before they were known to be one.
    pub(super) guests: Vec<String>,
    /// Its password was compared with another guest's and differed, which counts as a guess.
    pub(super) has_guessed: bool,
}

impl Service {
    /// For a `password` that the server of `identity`, which has `certificate`, has just accepted.
    pub(super) async fn recognise(
        &self,
        identity: &Identity,
        password: &str,
        certificate: Option<&CertificateDer<'_>>,
    ) -> Result<Recognition, Error> {
        let guests = identity.guests(&self.state).await?;
        let mut found = Recognition { guests, has_guessed: false };
        let Some(certificate) = certificate else { return Ok(found) };

        // Digests, so that the time of a comparison says nothing of the password.
        let (password, mut compared, mut proved) = (Sha256::of(password), Vec::new(), Vec::new());
        for consent in self.state.consents_identified_by(&address_digest(&identity.address)).await?
        {
            let Some(login) = Login::of(&consent, &self.key) else { continue };
            let Some(other) = Identity::of_login(&login) else { continue };
            if found.guests.contains(&consent.owner) || !identity.may_be(&other, certificate) {
                continue;
            }
            if Sha256::of(login.password) == password {
                identity.assign_to(&self.state.of(&consent.owner)).await?;
                found.guests.push(consent.owner);
                proved.push(other);
            } else {
                compared.push(consent.owner);
            }
        }
        // The other spellings must lead to all of them too, or erasing by one would leave some.
        for other in &proved {
            for guest in &found.guests {
                other.assign_to(&self.state.of(guest)).await?;
            }
        }
        found.has_guessed = compared.iter().any(|guest| !found.guests.contains(guest));
        Ok(found)
    }
}

/// Everyone who has signed in with `address`, at whatever server. They need not be one person.
pub(super) async fn guests_with_address(
    state: &State,
    address: &Address,
) -> Result<Vec<String>, Error> {
    state.identified_by(&address_digest(address)).await
}

/// The part of migration 2 that needs the key. Under a wrong key it changes nothing.
pub(super) async fn identify_earlier_guests(state: &State, key: &Key) -> Result<(), Error> {
    for (owner, sealed) in state.unidentified_guests().await? {
        if let Some(identity) = key.open(&owner, &sealed).as_ref().and_then(Identity::of_login) {
            let state = state.of(&owner);
            identity.assign_to(&state).await?;
            state.mark_identified().await?;
        }
    }
    Ok(())
}

/// The id of the user whose mailbox the operator has set up as `account`. A guest's is random.
pub(super) fn account_id(account: &AccountSettings) -> String {
    let user = account.user.as_deref().unwrap_or_default();
    let identity = serde_json::json!([account.address.key(), account.imap.url("imap"), user]);
    Sha256::of(identity.to_string()).to_string().chars().take(32).collect()
}

fn address_digest(address: &Address) -> Sha256 {
    Sha256::of(format!("address {}", address.key()))
}

fn are_spellings(one: &str, other: &str) -> bool {
    let ((name, domain), (other_name, other_domain)) = (split(one), split(other));
    name.eq_ignore_ascii_case(other_name)
        && domain.zip(other_domain).is_none_or(|(one, other)| one.eq_ignore_ascii_case(other))
}

/// A login name, and its domain if it has one.
pub(super) fn split(user: &str) -> (&str, Option<&str>) {
    user.rsplit_once('@').map_or((user, None), |(name, domain)| (name, Some(domain)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosted::limit::Limit;

    fn identity((server, user, address): (&str, &str, &str)) -> Identity {
        let user = (!user.is_empty()).then_some(user);
        Identity::new(&Endpoint::imap(server).unwrap(), user, address.parse().unwrap())
    }

    #[test]
    fn only_what_cannot_name_another_mailbox_is_ignored() {
        let own = ("imaps://mail.a.test", "", "sam@a.test");
        let gmail = ("imaps://imap.gmail.com", "", "sam@gmail.com");
        let icloud = ("imaps://imap.mail.me.com", "sam@a.test", "sam@a.test");
        for (one, other, is_same) in [
            (own, ("imap://MAIL.a.test.:143", "sam@a.test", "sam@A.test"), true),
            (own, ("imaps://mail.a.test", "sam@a.test", "alias@a.test"), true),
            (gmail, ("imaps://imap.gmail.com:993", "", "Sam@gmail.com"), true),
            (own, ("imaps://mail.a.test:9993", "", "sam@a.test"), false),
            (own, ("imaps://mail.b.test", "", "sam@a.test"), false),
            (own, ("imaps://mail.a.test", "eve@a.test", "sam@a.test"), false),
            (own, ("imaps://mail.a.test", "sam", "sam@a.test"), false),
            (own, ("imaps://mail.a.test", "", "Sam@a.test"), false),
            // iCloud is given only `sam` here, who may be anyone.
            (icloud, ("imaps://imap.mail.me.com", "", "sam@a.test"), false),
        ] {
            assert_eq!(identity(one).is_same_mailbox(&identity(other)), is_same, "{other:?}");
        }
    }

    #[test]
    fn addresses_that_lead_to_one_login_share_its_guesses() {
        let limit = |server, address| Limit::on_failures_at(&identity((server, "", address)));
        let (icloud, own) = ("imaps://imap.mail.me.com", "imaps://mail.a.test");
        assert_eq!(limit(icloud, "sam@a1.test"), limit(icloud, "Sam@a2.test"));
        assert_ne!(limit(own, "sam@a1.test"), limit(own, "sam@a2.test"));
    }

    #[test]
    fn a_spelling_may_change_the_case_or_drop_the_domain() {
        let others = ["Sam@A.test", "sam", "sam@b.test", "eve@a.test", "eve"];
        let verdicts = others.map(|other| are_spellings("sam@a.test", other));
        assert_eq!(verdicts, [true, true, false, false, false]);
    }
}
