//! A guest's login: what a consent keeps of it, and the keeper that shows it to their servers.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use postroom_files::is_public_address;
use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Keeper, Proof, Secret};
use postroom_state::{Error, State};
use rustls::pki_types::CertificateDer;
use serde::{Deserialize, Serialize};

use super::Service;
use super::consent::Consent;
use super::sealing::Key;
use crate::settings::{AccountSettings, DavSettings, Route};

/// A mailbox as a guest has described it. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Login {
    pub(super) address: String,
    pub(super) password: String,
    pub(super) name: String,
    pub(super) user: String,
    pub(super) imap: String,
    pub(super) smtp: String,
    pub(super) caldav: Option<String>,
    pub(super) carddav: Option<String>,
}

impl Login {
    /// The one that `consent` carries, if `key` opens it.
    pub(super) fn of(consent: &Consent, key: &Key) -> Option<Self> {
        key.open(&consent.owner, consent.login.as_ref()?)
    }

    /// `None` if it is malformed. Its routes are servers, never local folders.
    pub(super) fn settings(&self, keeper: Arc<GuestKeeper>) -> Option<AccountSettings> {
        let smtp = if self.smtp.is_empty() { None } else { Some(Endpoint::smtp(&self.smtp)?) };
        let dav = |url: &Option<String>| {
            url.as_deref().map_or(Some(None), |url| DavSettings::url(url).map(Some))
        };
        Some(AccountSettings {
            address: Address::new(&self.name, &self.address).ok()?,
            aliases: Vec::new(),
            signature: None,
            user: (!self.user.is_empty()).then(|| self.user.clone()),
            secret: Secret::Kept(keeper),
            imap: Route::Server(Endpoint::imap(&self.imap)?),
            smtp: smtp.map(Route::Server),
            dav: DavSettings { caldav: dav(&self.caldav)?, carddav: dav(&self.carddav)? },
        })
    }

    /// Whether `server`, given as `host:port`, hears the same name and password from both.
    fn is_same_at(&self, server: &str, other: &Self) -> bool {
        let servers = [Endpoint::imap(&self.imap), Endpoint::smtp(&self.smtp)];
        servers.into_iter().flatten().any(|own| own.to_string() == server)
            && self.name_and_password() == other.name_and_password()
    }

    pub(super) fn name_and_password(&self) -> (&str, &str) {
        (if self.user.is_empty() { &self.address } else { &self.user }, &self.password)
    }
}

impl Service {
    /// The keeper of `login`. That of a stored one knows its `owner`.
    pub(super) fn keeper(&self, login: &Login, owner: Option<&str>) -> Arc<GuestKeeper> {
        Arc::new(GuestKeeper {
            login: login.clone(),
            exempt: self.settings.policy.fetch_allow.clone(),
            stored: owner.map(|owner| (self.state.of(owner), self.key.clone())),
            certificate: OnceLock::new(),
        })
    }
}

/// Keeps a guest's connections to public servers, and notices when their password stops working.
pub(super) struct GuestKeeper {
    login: Login,
    /// Each `host:port` that need not be public.
    exempt: Vec<String>,
    /// Where the consents that carry the login are. `None` during a sign-in.
    stored: Option<(State, Key)>,
    certificate: OnceLock<CertificateDer<'static>>,
}

impl GuestKeeper {
    /// The verified certificate of the IMAP server, once a sign-in has connected to it.
    pub(super) fn certificate(&self) -> Option<&CertificateDer<'static>> {
        self.certificate.get()
    }

    async fn end_consents(&self, server: &str) -> Result<(), Error> {
        let Some((state, key)) = &self.stored else { return Ok(()) };
        for consent in state.consents().await? {
            if Login::of(&consent, key).is_some_and(|login| login.is_same_at(server, &self.login)) {
                state.end_consent(&consent.id).await?;
                tracing::info!(user = consent.owner, consent = consent.id, "password refused");
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Keeper for GuestKeeper {
    async fn proof_for(&self, _: &str) -> postroom_mail::Result<Proof> {
        Ok(Proof::Password(self.login.password.clone()))
    }

    fn admits(&self, server: &str, address: IpAddr) -> bool {
        is_public_address(address)
            || self.exempt.iter().any(|exempt| exempt.eq_ignore_ascii_case(server))
    }

    /// Otherwise a guest could name anyone's incoming server, and mail it from this service's address.
    fn needs_login(&self) -> bool {
        true
    }

    fn presented(&self, server: &str, certificate: &CertificateDer<'_>) {
        let is_imap = |imap: Endpoint| imap.to_string() == server;
        if self.stored.is_none() && Endpoint::imap(&self.login.imap).is_some_and(is_imap) {
            self.certificate.get_or_init(|| certificate.clone().into_owned());
        }
    }

    /// The app's next request then gets 401, on any replica, and it asks the person to sign in.
    async fn refused(&self, server: &str) {
        if let Err(error) = self.end_consents(server).await {
            tracing::error!(%error, "a consent outlives its password");
        }
    }
}
