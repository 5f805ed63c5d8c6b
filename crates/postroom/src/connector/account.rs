//! One mailbox and its way out.

use std::sync::Arc;

use postroom_mail::mime::Headers;
use postroom_mail::net::{Endpoint, Server};
use postroom_mail::provider::Provider;
use postroom_mail::{Address, Imap, Maildir, MaildirOutbox, Outbox, Smtp, Store};
use postroom_read::Share;

use super::events::Dav;
use crate::Refusal;
use crate::refusal::setting;
use crate::settings::{AccountSettings, Route};

/// A mailbox that is set up. Nothing connects until it is used.
pub struct Account {
    /// What was set up.
    pub settings: AccountSettings,
    /// Its server and login, to which its handles belong.
    pub key: String,
    /// Its mail.
    pub store: Store,
    pub(crate) dav: Dav,
    /// Its user's part of the file readers, on a hosted service.
    pub(crate) readers: Option<Share>,
    outbox: Option<Box<dyn Outbox>>,
}

impl Account {
    /// The account that `settings` describe.
    pub fn new(settings: AccountSettings, tls: &Arc<rustls::ClientConfig>) -> Self {
        let email = settings.address.email();
        let server = |endpoint: &Endpoint, usual_user: &str| Server {
            endpoint: endpoint.clone(),
            user: settings.user.as_deref().unwrap_or(usual_user).to_owned(),
            secret: settings.secret.clone(),
            tls: tls.clone(),
        };
        let (key, store) = match &settings.imap {
            Route::Maildir(root) => {
                (format!("maildir:{}", root.display()), Store::new(Maildir::new(root)))
            }
            Route::Server(endpoint) => {
                let short = Provider::of_host(&endpoint.host)
                    .is_some_and(|provider| provider.local_part_login);
                let server =
                    server(endpoint, email.split('@').next().filter(|_| short).unwrap_or(email));
                (
                    format!("{}@{endpoint}", server.user.to_lowercase()),
                    Store::new(Imap::new(server)),
                )
            }
        };
        let outbox = settings.smtp.as_ref().map(|route| match route {
            Route::Maildir(root) => Box::new(MaildirOutbox::new(root)) as Box<dyn Outbox>,
            Route::Server(endpoint) => Box::new(Smtp::new(server(endpoint, email))),
        });
        Self { dav: Dav::new(&settings, tls), readers: None, settings, key, store, outbox }
    }

    /// Its main address.
    pub fn email(&self) -> &str {
        self.settings.address.email()
    }

    /// The address or alias that `email` spells, with the name that mail from it carries.
    pub fn identity(&self, email: &str) -> Option<Address> {
        let main = &self.settings.address;
        let own = [main]
            .into_iter()
            .chain(&self.settings.aliases)
            .find(|own| own.email().eq_ignore_ascii_case(email))?;
        Address::new(if own.name().is_empty() { main.name() } else { own.name() }, own.email()).ok()
    }

    /// The address or alias that wrote the message with `headers`, or that it was written to.
    pub fn identity_in(&self, headers: &Headers) -> Address {
        let involved = headers.from.iter().chain(headers.recipients()).map(|one| &one.email);
        let identity = involved.chain(&headers.delivered_to).find_map(|email| self.identity(email));
        identity.unwrap_or_else(|| self.settings.address.clone())
    }

    /// Whether `email` is its address or an alias.
    pub fn owns(&self, email: &str) -> bool {
        self.identity(email).is_some()
    }

    /// Where its mail leaves.
    pub fn outbox(&self) -> Result<&dyn Outbox, Refusal> {
        self.outbox.as_deref().ok_or_else(|| {
            Refusal::new(format!(
                "{} has no outgoing server{}. save_draft works.",
                self.email(),
                setting("POSTROOM_SMTP")
            ))
        })
    }

    /// Whether its provider puts a copy of each sent message into this same mailbox.
    pub(crate) fn provider_files_sent(&self) -> bool {
        let (Route::Server(imap), Some(Route::Server(smtp))) =
            (&self.settings.imap, &self.settings.smtp)
        else {
            return false;
        };
        Provider::of_host(&smtp.host)
            .is_some_and(|provider| provider.files_sent && provider.imap.contains(&imap.host))
    }
}
