//! An account's calendars and address books, and the ids of events.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use postroom_calendar::{AddressBooks, Calendars, Password, Seen, Server, Stored, Zone};
use postroom_files::{Handle, HandleKind, Sha256};
use postroom_mail::net::{Proof, Secret};
use postroom_state::Memo;
use serde::{Deserialize, Serialize};

use super::{Account, Connector};
use crate::Refusal;
use crate::refusal::setting;
use crate::settings::AccountSettings;

/// What an account has besides its mail.
pub(crate) struct Dav {
    pub(crate) calendars: Option<Calendars>,
    pub(crate) address_books: Option<AddressBooks>,
}

impl Dav {
    pub(super) fn new(settings: &AccountSettings, tls: &Arc<rustls::ClientConfig>) -> Self {
        let server = |url: &Option<String>| {
            let user = settings.user.as_deref().unwrap_or(settings.address.email());
            let (url, password) = (url.as_ref()?, MailPassword(settings.secret.clone()));
            let server = Server::new(url, user, password, tls.clone()).ok()?;
            let Secret::Kept(keeper) = settings.secret.clone() else { return Some(server) };
            let name = Server::authority(url)?;
            Some(server.restricted(Arc::new(move |address| keeper.admits(&name, address))))
        };
        Self {
            calendars: server(&settings.dav.caldav).map(|it| Calendars::new(it, Zone::system)),
            address_books: server(&settings.dav.carddav).map(AddressBooks::new),
        }
    }
}

/// A saved password goes only to the servers that it was saved for, DAV servers included.
struct MailPassword(Secret);

#[async_trait]
impl Password for MailPassword {
    async fn for_server(&self, server: &str) -> Result<String, String> {
        match self.0.proof_for(server).await.map_err(|error| error.to_string())? {
            Proof::Password(password) => Ok(password),
            Proof::Token(_) => {
                Err("this mailbox signs in by OAuth, and DAV needs a password".into())
            }
        }
    }
}

impl Account {
    pub(crate) fn calendars(&self) -> Result<&Calendars, Refusal> {
        self.dav.calendars.as_ref().ok_or_else(|| {
            Refusal::new(format!("{} has no calendar{}.", self.email(), setting("POSTROOM_CALDAV")))
        })
    }

    /// The id of an event, which stays the same while it exists.
    pub(crate) fn event_id(&self, url: &str) -> Result<Handle, Refusal> {
        let digest = Sha256::of(format!("{}\n{url}", self.key));
        let number =
            digest.as_bytes().iter().fold(0, |sum, byte| (sum * 256 + u64::from(*byte)) % IDS);
        Handle::from_digits(HandleKind::Event, &number.to_string()).ok_or_else(unknown)
    }
}

/// An event that an id names, as it is now.
pub(crate) struct NamedEvent {
    pub(crate) account: Arc<Account>,
    pub(crate) stored: Stored,
    /// How it was when it was last shown.
    pub(crate) seen: Seen,
}

/// Filed under an event's id.
#[derive(Serialize, Deserialize)]
struct Shown {
    mailbox: String,
    url: String,
    seen: [u32; 5],
}

impl Memo for Shown {
    const KIND: &'static str = "event";
    const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
}

impl Connector {
    /// Makes the ids of these events usable. Each comes with its address.
    pub(crate) async fn record_events(
        &self,
        account: &Account,
        events: Vec<(String, Seen)>,
    ) -> Result<(), Refusal> {
        let mut memos = Vec::new();
        for (url, Seen(seen)) in events {
            memos
                .push((account.event_id(&url)?, Shown { mailbox: account.key.clone(), url, seen }));
        }
        let memos: Vec<_> = memos.iter().map(|(id, shown)| (id.as_str(), shown)).collect();
        Ok(self.state.remember_each(&memos).await?)
    }

    /// The account that a message's or an event's id belongs to, if it is such an id.
    pub(crate) async fn account_of(&self, typed: &str) -> Option<Arc<Account>> {
        let id = Handle::parse(typed).ok()?;
        if id.kind() != HandleKind::Event {
            return self.message(typed).await.ok().map(|named| named.account);
        }
        self.account_by_key(&self.state.recall::<Shown>(id.as_str()).await.ok()??.mailbox)
    }

    pub(crate) async fn event(&self, typed: &str) -> Result<NamedEvent, Refusal> {
        let id = Handle::parse_as(HandleKind::Event, typed)?;
        let shown = self.state.recall::<Shown>(id.as_str()).await?.ok_or_else(unknown)?;
        let account = self.account_by_key(&shown.mailbox).ok_or_else(unknown)?;
        let stored = account.calendars()?.fetch(&shown.url).await?;
        Ok(NamedEvent { account, stored, seen: Seen(shown.seen) })
    }
}

fn unknown() -> Refusal {
    Refusal::new("this id is unknown here. Find the event with list_events.")
}

const IDS: u64 = 10_u64.pow(14);
