//! From a user's id to their mailboxes, whose connections all of their apps share.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use postroom_files::{Sha256, is_public_address};
use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Keeper, Proof, Secret};
use postroom_state::Error;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Service;
use super::consent::Leave;
use super::front::Failure;
use crate::connector::Facilities;
use crate::settings::{AccountSettings, Route};
use crate::{Account, Connector};

/// The users who have been active lately, by id.
#[derive(Default)]
pub(super) struct Users(Mutex<BTreeMap<String, (Arc<User>, Instant)>>);

impl Users {
    /// Forgets each user who has asked nothing for `limit`, which closes their mail connections.
    pub(super) fn close_idle(&self, limit: Duration) {
        lock(&self.0)
            .retain(|_, (user, used)| used.elapsed() < limit || Arc::strong_count(user) > 1);
    }

    pub(super) fn forget(&self, id: &str) {
        lock(&self.0).remove(id);
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.0).len()
    }
}

pub(super) struct User {
    id: String,
    /// A guest's stored login, by which a replica notices that it has changed.
    sealed: Option<String>,
    accounts: Vec<Arc<Account>>,
    /// One for each consent, by its id.
    connectors: Mutex<BTreeMap<String, Arc<Connector>>>,
    places: Semaphore,
    queue: Semaphore,
}

impl User {
    /// Waits for one of the user's few places, so that nobody can fill the whole service.
    pub(super) async fn turn(&self) -> Result<SemaphorePermit<'_>, Failure> {
        let _queued = self.queue.try_acquire().map_err(|_| Failure::TooMany)?;
        self.places.acquire().await.map_err(|_| Failure::TooMany)
    }
}

impl Service {
    /// The user `id`, unless they have been erased or are no longer admitted.
    ///
    /// The empty id is the operator, who has all of the accounts that are set up.
    pub(super) async fn user(&self, id: &str) -> Result<Option<Arc<User>>, Error> {
        let mut settings: Vec<_> = self
            .settings
            .accounts
            .iter()
            .filter(|account| id.is_empty() || user_id(account) == id)
            .cloned()
            .collect();
        let sealed = if settings.is_empty() { self.state.of(id).login().await? } else { None };

        let mut users = lock(&self.users.0);
        if let Some((user, used)) = users.get_mut(id).filter(|(user, _)| user.sealed == sealed) {
            *used = Instant::now();
            return Ok(Some(user.clone()));
        }
        let login = sealed.as_ref().and_then(|sealed| self.key.as_ref()?.open::<Login>(id, sealed));
        let guest = login.and_then(|login| login.account(&self.settings.policy.fetch_allow));
        settings.extend(guest.filter(|guest| self.guests.admit(&guest.address)));
        if settings.is_empty() {
            users.remove(id);
            return Ok(None);
        }
        let user = Arc::new(User {
            id: id.to_owned(),
            sealed,
            accounts: settings
                .into_iter()
                .map(|account| Arc::new(Account::new(account, &self.facilities.tls)))
                .collect(),
            connectors: Mutex::default(),
            places: Semaphore::new(CALLS_AT_ONCE),
            queue: Semaphore::new(CALLS_WAITING),
        });
        users.insert(id.to_owned(), (user.clone(), Instant::now()));
        Ok(Some(user))
    }

    /// The connector through which the consent `id` acts for `user`.
    pub(super) fn connector(&self, user: &User, id: &str, leave: &Leave) -> Option<Arc<Connector>> {
        let mut connectors = lock(&user.connectors);
        if let Some(connector) = connectors.get(id) {
            return Some(connector.clone());
        }
        let mut policy = leave.within(&self.settings.policy)?;
        // The operator cannot waive another person's approval.
        policy.unattended &= user.sealed.is_none();
        let facilities = self.facilities.hosted(&self.site.0, &leave.app, self.file_hosts.clone());
        let facilities = Facilities { state: self.state.of(&user.id), ..facilities };
        let connector = Connector::assemble(user.accounts.clone(), policy, facilities);
        connectors.insert(id.to_owned(), connector.clone());
        Some(connector)
    }
}

/// Anyone can type an address, so a user is an address together with the login that was proved.
pub(super) fn user_id(account: &AccountSettings) -> String {
    let user = account.user.as_deref().unwrap_or_default();
    let identity = serde_json::json!([account.address.key(), account.imap.url("imap"), user]);
    Sha256::of(identity.to_string()).to_string().chars().take(32).collect()
}

/// A mailbox as a guest has described it. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Login {
    pub(super) address: String,
    pub(super) password: String,
    pub(super) name: String,
    pub(super) user: String,
    pub(super) imap: String,
    pub(super) smtp: String,
}

impl Login {
    /// Its routes are servers, never local folders, and are public unless `exempt` lists them.
    pub(super) fn account(&self, exempt: &[String]) -> Option<AccountSettings> {
        let smtp = if self.smtp.is_empty() { None } else { Some(Endpoint::smtp(&self.smtp)?) };
        let secret = GuestSecret { password: self.password.clone(), exempt: exempt.to_vec() };
        Some(AccountSettings {
            address: Address::new(&self.name, &self.address).ok()?,
            aliases: Vec::new(),
            signature: None,
            user: Some(self.user.clone()).filter(|user| !user.is_empty()),
            secret: Secret::Kept(Arc::new(secret)),
            imap: Route::Server(Endpoint::imap(&self.imap)?),
            smtp: smtp.map(Route::Server),
            dav: Default::default(),
        })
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
}

/// No critical section here can leave its map half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const CALLS_AT_ONCE: usize = 6;
const CALLS_WAITING: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    fn user(places: usize, queue: usize) -> Arc<User> {
        let (places, queue) = (Semaphore::new(places), Semaphore::new(queue));
        Arc::new(User {
            id: String::new(),
            sealed: None,
            accounts: Vec::new(),
            connectors: Mutex::default(),
            places,
            queue,
        })
    }

    #[test]
    fn an_idle_user_is_let_go_and_a_busy_one_is_kept() {
        let (users, busy) = (Users::default(), user(1, 1));
        lock(&users.0).extend([
            ("idle".into(), (user(1, 1), Instant::now())),
            ("busy".into(), (busy.clone(), Instant::now())),
        ]);
        users.close_idle(IDLE_LIMIT);
        assert_eq!(users.count(), 2);
        users.close_idle(Duration::ZERO);
        assert_eq!(lock(&users.0).keys().collect::<Vec<_>>(), ["busy"]);
    }

    #[tokio::test]
    async fn calls_past_a_users_places_wait_and_those_past_the_queue_are_refused() {
        let user = user(1, 1);
        let running = user.turn().await.unwrap();
        let mut waiting = Box::pin(user.turn());
        assert!(futures_util::poll!(&mut waiting).is_pending());
        assert!(matches!(user.turn().await, Err(Failure::TooMany)));
        drop(running);
        assert!(waiting.await.is_ok());
    }
}
