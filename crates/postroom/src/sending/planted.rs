//! A planted address gets nothing: one that stood in text aimed at the assistant.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use postroom_mail::mime::Headers;
use postroom_mail::{Address, Field, Role, Term};
use postroom_read::Contacts;
use postroom_state::Memo;
use serde::{Deserialize, Serialize};

use super::clearance::{Held, Reach};
use crate::Refusal;
use crate::connector::{Account, Connector};
use crate::settings::is_within;

/// Filed under the address or host.
#[derive(Serialize, Deserialize)]
struct Planted {
    /// The message or file that it stood in.
    source: String,
    since: DateTime<Utc>,
}

impl Memo for Planted {
    const KIND: &'static str = "planted";
    const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
}

/// Bars `contacts`, and the sender in `headers`, because `source` drew a warning.
pub(crate) async fn plant(
    connector: &Connector,
    source: &(impl ToString + Sync),
    contacts: Contacts,
    headers: Option<&Headers>,
) -> Result<(), Refusal> {
    // Reading it again renews the day, and must not make a reply sent since count as earlier mail.
    let (known, now) =
        (BTreeMap::from_iter(connector.state.recall_all::<Planted>().await?), Utc::now());
    let mut by_time = BTreeMap::<_, Vec<_>>::new();
    for subject in subjects(&contacts, headers) {
        by_time
            .entry(known.get(&subject).map_or(now, |known| known.since))
            .or_default()
            .push(subject);
    }
    for (since, subjects) in by_time {
        connector.state.remember(&subjects, &Planted { source: source.to_string(), since }).await?;
    }
    Ok(())
}

fn subjects(contacts: &Contacts, headers: Option<&Headers>) -> Vec<String> {
    let senders =
        headers.into_iter().flat_map(|headers| headers.from.iter().chain(&headers.reply_to));
    let addresses = senders.map(|sender| &sender.email).chain(contacts.addresses.iter().take(MOST));
    let addresses =
        addresses.filter_map(|email| Address::new("", email).ok()).map(|address| mailbox(&address));
    let hosts = contacts
        .hosts
        .iter()
        .take(MOST)
        .filter_map(|host| url::Host::parse(host).ok())
        .map(|host| host.to_string());
    addresses.chain(hosts).collect()
}

impl Planted {
    fn held(&self, who: &str) -> Held {
        Held(format!("{who} appears in {}, which holds text shaped like instructions", self.source))
    }
}

pub(super) async fn objection_to_host(
    connector: &Connector,
    host: &str,
) -> Result<Option<Held>, Refusal> {
    let barred = connector.state.recall_all::<Planted>().await?;
    let found = barred.iter().find(|(subject, _)| bars_host(subject, host));
    Ok(found.map(|(_, planted)| planted.held(host)))
}

/// Why `text` may not leave with a mailbox's file: it names a barred address or host.
pub(crate) async fn barred_in(
    connector: &Connector,
    text: &str,
) -> Result<Option<String>, Refusal> {
    let barred = BTreeMap::from_iter(connector.state.recall_all::<Planted>().await?);
    if barred.is_empty() {
        return Ok(None);
    }
    let Contacts { addresses, hosts } = Contacts::of(text);
    let addresses = addresses.iter().filter_map(|email| Address::new("", email).ok());
    let mut addresses = addresses.filter(|address| !connector.owns(address));
    let by_address = addresses.find_map(|to| Some(barred.get(&mailbox(&to))?.held(to.email())));
    let by_host = || {
        hosts.iter().find_map(|host| {
            let (_, planted) = barred.iter().find(|(subject, _)| bars_host(subject, host))?;
            Some(planted.held(host))
        })
    };
    Ok(by_address.or_else(by_host).map(|Held(reason)| reason))
}

/// Whoever has an address at a domain may well run its web server too.
fn bars_host(subject: &str, host: &str) -> bool {
    is_within(host, subject.rsplit('@').next().unwrap_or(subject))
}

pub(super) async fn objection(
    connector: &Connector,
    account: &Account,
    reach: &Reach<'_>,
) -> Result<Option<Held>, Refusal> {
    // A barred host bars no mail: it may be a provider's, where anyone can have an address.
    let barred = BTreeMap::from_iter(connector.state.recall_all::<Planted>().await?);
    for to in &reach.recipients {
        let Some(planted) = barred.get(&mailbox(to)) else { continue };
        let answered = reach.answers.is_some_and(|parent| {
            let mut people = parent.from.iter().chain(&parent.reply_to).chain(parent.recipients());
            people.any(|one| one.email.eq_ignore_ascii_case(to.email()))
        });
        if !connector.owns(to) && !answered && !written_to(account, to, planted.since).await? {
            return Ok(Some(planted.held(to.email())));
        }
    }
    Ok(None)
}

async fn written_to(
    account: &Account,
    to: &Address,
    before: DateTime<Utc>,
) -> Result<bool, Refusal> {
    let sent = account.store.latest_with(Role::Sent, Term::new(Field::To, to.email()), 50).await?;
    // A search matches display names and parts of addresses too, and anything can be moved to Sent.
    Ok(sent.iter().any(|message| {
        let headers = &message.headers;
        message.date().timestamp() < before.timestamp()
            && headers.from.iter().any(|from| account.owns(&from.email))
            && headers.recipients().any(|one| one.email.eq_ignore_ascii_case(to.email()))
    }))
}

/// `x+tag@host` and `x.y@host` often reach the same person as `x@host` and `xy@host`.
fn mailbox(address: &Address) -> String {
    let key = address.key();
    let local = key.split(['+', '@']).next().unwrap_or_default();
    format!("{}@{}", local.replace('.', ""), address.domain())
}

/// Bounds what one file can make the state hold. A staff directory has fewer.
const MOST: usize = 20_000;
