//! Whom the user has written to and heard from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::Store;
use crate::budget::MEMORY;
use crate::{Contact, Locator, Matches, Query, Result, Role, Summary};

/// One address, and the mail that has passed between it and the user.
#[derive(Clone, Debug, Default)]
pub struct Correspondent {
    /// The address, in lower case.
    pub email: String,
    /// Some display names that have gone with it, the newest first. Anyone can choose any.
    pub names: Vec<String>,
    /// How many messages in Sent went to it.
    pub written: usize,
    /// How many other messages claim to be from it.
    pub heard: usize,
    /// When the last of those arrived.
    pub last: DateTime<Utc>,
    /// Higher for more mail, for newer mail, and for mail that the user wrote.
    pub closeness: f64,
}

/// Everyone in a mailbox.
#[derive(Clone, Default)]
pub struct Correspondents {
    /// In no order.
    pub people: Arc<[Correspondent]>,
    /// How many older messages there was no time or memory for. The next call goes on with them.
    pub unexamined: usize,
}

/// Who is in each message that has been examined, so that none is fetched twice.
#[derive(Default)]
pub(super) struct PeopleIndex {
    /// `None` for a message that names nobody who counts.
    messages: HashMap<Locator, Option<Exchange>>,
    /// The size of each folder at the last look, and when that was.
    looked: Option<(Vec<u64>, Instant)>,
    tally: Correspondents,
}

struct Exchange {
    people: Vec<Contact>,
    sent: bool,
    date: DateTime<Utc>,
}

impl Store {
    /// The people in all mail but Drafts, Junk and Trash. While no folder changes its size, that
    /// is one round trip.
    pub async fn correspondents(&self) -> Result<Correspondents> {
        let mut index = self.people.lock().await;
        let all = self.folders().await?;
        let sent = all.iter().find(|folder| folder.role == Some(Role::Sent)).map(|it| &it.name);
        let mut folders = Self::searchable(&all);
        folders.retain(|folder| !matches!(folder.role, Some(Role::Drafts | Role::Sent)));
        folders.sort_by_key(|folder| folder.role.is_none());
        let names = sent.into_iter().chain(folders.iter().map(|folder| &folder.name));
        let names: Vec<_> = names.take(MOST_FOLDERS).cloned().collect();

        let sizes = self.mailbox.counts(&names).await?.into_iter();
        let sizes: Vec<_> = sizes.map(|counts| counts.map_or(0, |counts| counts.total)).collect();
        let is_fresh = |(seen, at): &(Vec<u64>, Instant)| *seen == sizes && at.elapsed() < TRUSTED;
        if index.tally.unexamined == 0 && index.looked.as_ref().is_some_and(is_fresh) {
            return Ok(index.tally.clone());
        }

        let began = Instant::now();
        let mut wanted = self.newest_first(&names).await?;
        let present: std::collections::HashSet<_> = wanted.iter().collect();
        index.messages.retain(|at, _| present.contains(at));
        wanted.retain(|at| !index.messages.contains_key(at));
        let mut unexamined = wanted.len();
        for batch in wanted.chunks(BATCH) {
            if began.elapsed() >= PATIENCE || index.footprint() > MEMORY {
                break;
            }
            for (at, summary) in batch.iter().zip(self.mailbox.addressees(batch).await?) {
                let is_sent = sent.is_some_and(|sent| **sent == *at.folder);
                let exchange = summary.ok().and_then(|summary| Exchange::of(summary, is_sent));
                index.messages.insert(at.clone(), exchange);
            }
            unexamined -= batch.len();
        }
        index.tally =
            Correspondents { people: tally(index.messages.values().flatten()), unexamined };
        index.looked = Some((sizes, Instant::now()));
        Ok(index.tally.clone())
    }

    /// The newest mail of every folder comes before the older mail of any.
    async fn newest_first(&self, folders: &[String]) -> Result<Vec<Locator>> {
        let mut left = Vec::new();
        for (name, found) in
            folders.iter().zip(self.mailbox.find(folders, &Query::default()).await?)
        {
            left.extend(found.map(|found| (Arc::<str>::from(name.as_str()), found)));
        }
        let mut messages = Vec::new();
        while messages.len() < MOST_MESSAGES && !left.is_empty() {
            for (folder, Matches { validity, uids, .. }) in &mut left {
                let locate = |uid| Locator { folder: folder.clone(), validity: *validity, uid };
                messages.extend(uids.take_newest(BATCH).into_iter().map(locate));
            }
            left.retain(|(_, found)| !found.uids.is_empty());
        }
        messages.truncate(MOST_MESSAGES);
        Ok(messages)
    }
}

impl PeopleIndex {
    /// About how many bytes its people take in memory.
    fn footprint(&self) -> usize {
        let people = self.messages.values().flatten().flat_map(|exchange| &exchange.people);
        people.map(|one| 2 * size_of::<Contact>() + one.name.len() + one.email.len()).sum()
    }
}

impl Exchange {
    fn of(message: Summary, sent: bool) -> Option<Self> {
        let headers = message.headers;
        let people = match sent {
            true => headers.recipients().cloned().collect(),
            false => headers.from.into_iter().take(1).collect(),
        };
        // A sender could date a message in the future, to stay on top.
        let date = headers.date.map_or(message.received, |date| date.min(message.received));
        (!message.flags.draft).then_some(Self { people, sent, date })
    }
}

fn tally<'a>(exchanges: impl Iterator<Item = &'a Exchange>) -> Arc<[Correspondent]> {
    let mut exchanges: Vec<_> = exchanges.collect();
    exchanges.sort_by_key(|exchange| std::cmp::Reverse(exchange.date));
    let (mut people, now) = (BTreeMap::<String, Correspondent>::new(), Utc::now());
    for Exchange { people: contacts, sent, date } in exchanges {
        let freshness = 0.5_f64.powf((now - date).num_days().max(0) as f64 / HALF_LIFE_DAYS);
        let mut counted = BTreeSet::new();
        for Contact { name, email } in contacts.iter().filter(|one| counted.insert(&one.email)) {
            let email = email.to_lowercase();
            let first =
                || Correspondent { email: email.clone(), last: *date, ..Default::default() };
            let person = people.entry(email.clone()).or_insert_with(first);
            *(if *sent { &mut person.written } else { &mut person.heard }) += 1;
            person.closeness += freshness * if *sent { WRITTEN_WEIGHT } else { 1.0 };
            if !name.is_empty() && person.names.len() < MOST_NAMES && !person.names.contains(name) {
                person.names.push(name.clone());
            }
        }
    }
    people.into_values().collect()
}

const MOST_FOLDERS: usize = 100;
const MOST_MESSAGES: usize = 50_000;
const MOST_NAMES: usize = 3;
const BATCH: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(8);
/// One message may have come while another went, which leaves a folder's size as it was.
const TRUSTED: Duration = Duration::from_secs(60);
const HALF_LIFE_DAYS: f64 = 120.0;
const WRITTEN_WEIGHT: f64 = 4.0;
