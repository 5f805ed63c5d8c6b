//! A mailbox that the operator has not set up: finding its servers, and keeping to public ones.

use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use postroom_files::is_public_address;
use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Keeper, Proof, Secret};
use postroom_mail::provider::Provider;
use serde::{Deserialize, Serialize};

use super::page::Fields;
use super::sign_in::Rejection;
use super::{Guests, Service};
use crate::Account;
use crate::settings::{AccountSettings, DavSettings, Route, is_within};
use crate::setup::discovery::{Found, Network, discover};

impl Service {
    /// The mailbox that `form` describes, not yet proved.
    pub(super) async fn guest(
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
                let network = Network(self.facilities.fetcher.clone());
                let dav = DavSettings::announced(address.domain(), &network).await;
                form.set("caldav", dav.caldav.unwrap_or_default());
                form.set("carddav", dav.carddav.unwrap_or_default());
                return Err(Rejection::Servers(format!(
                    "The servers below come from {}. If they are right, enter your password again.",
                    found.source
                )));
            }
        }
        let imap = server_url(form.get("imap"), "imap");
        let provider = Endpoint::imap(&imap).and_then(|server| Provider::of_host(&server.host));
        let usual = provider.map(DavSettings::of).unwrap_or_default();
        let login = Login {
            address: address.email().to_owned(),
            password,
            name: form.get("name").to_owned(),
            user: form.get("user").to_owned(),
            imap,
            smtp: server_url(form.get("smtp"), "smtp"),
            caldav: dav_url(form.get("caldav")).or(usual.caldav),
            carddav: dav_url(form.get("carddav")).or(usual.carddav),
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
}

/// A mailbox as a guest has described it. It has no `Debug`, so that it cannot reach a log.
#[derive(Serialize, Deserialize)]
pub(super) struct Login {
    address: String,
    password: String,
    name: String,
    user: String,
    imap: String,
    smtp: String,
    caldav: Option<String>,
    carddav: Option<String>,
}

impl Login {
    /// Its routes are servers, never local folders, and are public unless `exempt` lists them.
    pub(super) fn account(&self, exempt: &[String]) -> Option<AccountSettings> {
        let smtp = if self.smtp.is_empty() { None } else { Some(Endpoint::smtp(&self.smtp)?) };
        let secret = GuestSecret { password: self.password.clone(), exempt: exempt.to_vec() };
        let dav = |url: &Option<String>| {
            url.as_deref().map_or(Some(None), |url| DavSettings::url(url).map(Some))
        };
        Some(AccountSettings {
            address: Address::new(&self.name, &self.address).ok()?,
            aliases: Vec::new(),
            signature: None,
            user: Some(self.user.clone()).filter(|user| !user.is_empty()),
            secret: Secret::Kept(Arc::new(secret)),
            imap: Route::Server(Endpoint::imap(&self.imap)?),
            smtp: smtp.map(Route::Server),
            dav: DavSettings { caldav: dav(&self.caldav)?, carddav: dav(&self.carddav)? },
        })
    }

    /// A DAV server in the form must work. One that is only the provider's usual one is left out.
    pub(super) async fn test_dav(
        &mut self,
        account: &Account,
        form: &Fields,
    ) -> Result<(), Rejection> {
        let servers = [(&mut self.caldav, "caldav"), (&mut self.carddav, "carddav")];
        for ((name, outcome), (url, field)) in account.test_dav().await.into_iter().zip(servers) {
            match outcome {
                None | Some(Ok(())) => {}
                Some(Err(_)) if form.get(field).is_empty() => *url = None,
                Some(Err(error)) => {
                    return Err(Rejection::Servers(format!(
                        "Not signed in: {error}. Leave the {name} server empty to go on without it."
                    )));
                }
            }
        }
        Ok(())
    }
}

struct GuestSecret {
    password: String,
    exempt: Vec<String>,
}

#[async_trait]
impl Keeper for GuestSecret {
    async fn proof_for(&self, _: &str) -> postroom_mail::Result<Proof> {
        Ok(Proof::Password(self.password.clone()))
    }

    fn admits(&self, server: &str, address: IpAddr) -> bool {
        is_public_address(address)
            || self.exempt.iter().any(|exempt| exempt.eq_ignore_ascii_case(server))
    }

    /// Otherwise a guest could name anyone's incoming server, and mail it from this service's address.
    fn needs_login(&self) -> bool {
        true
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

fn dav_url(typed: &str) -> Option<String> {
    let scheme = if typed.contains("://") { "" } else { "https://" };
    Some(format!("{scheme}{typed}")).filter(|_| !typed.is_empty())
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
