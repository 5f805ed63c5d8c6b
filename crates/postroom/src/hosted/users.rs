//! From a user's id to their mailboxes, whose connections all of their apps share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use postroom_files::Sha256;
use postroom_read::Share;
use postroom_state::Error;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Service;
use super::consent::Leave;
use super::front::Failure;
use super::guest::Login;
use crate::connector::{Facilities, Hosting};
use crate::settings::AccountSettings;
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
    calls: Places,
    transfers: Places,
}

impl User {
    /// Waits until one more call of theirs may run.
    pub(super) async fn call_turn(self: &Arc<Self>) -> Result<Turn, Failure> {
        Ok(Turn { _place: self.calls.take().await?, _user: self.clone() })
    }

    /// The same for an upload or download, which a call may be waiting for.
    pub(super) async fn transfer_turn(self: &Arc<Self>) -> Result<Turn, Failure> {
        Ok(Turn { _place: self.transfers.take().await?, _user: self.clone() })
    }
}

/// A user has few, so that nobody can fill the whole service.
struct Places {
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

impl Places {
    fn new(running: usize, waiting: usize) -> Self {
        Self { running: Arc::new(Semaphore::new(running)), waiting: Semaphore::new(waiting) }
    }

    async fn take(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let _queued = self.waiting.try_acquire().map_err(|_| Failure::TooMany)?;
        self.running.clone().acquire_owned().await.map_err(|_| Failure::TooMany)
    }
}

/// One of a user's places. While it is held, they are not idle.
pub(super) struct Turn {
    _place: OwnedSemaphorePermit,
    _user: Arc<User>,
}

impl Turn {
    /// Runs `work` to its end. Work goes on when its caller hangs up, so that must free no place.
    pub(super) async fn spend_on<T: Send + 'static>(
        self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<(T, Self), Failure> {
        tokio::spawn(async move { (work.await, self) }).await.map_err(|_| Failure::BrokenOff)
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
        let readers = Share::default();
        let account = |settings| {
            let mut account = Account::new(settings, &self.facilities.tls);
            account.readers = Some(readers.clone());
            Arc::new(account)
        };
        let user = Arc::new(User {
            id: id.to_owned(),
            sealed,
            accounts: settings.into_iter().map(account).collect(),
            connectors: Mutex::default(),
            calls: Places::new(AT_ONCE, WAITING),
            transfers: Places::new(AT_ONCE, WAITING),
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
        let hosting = Some(Hosting {
            url: self.site.0.clone(),
            app: leave.app.clone(),
            consent: id.to_owned(),
            zone: None,
            file_hosts: self.file_hosts.clone(),
            fetcher: self.facilities.fetcher.clone(),
        });
        let state = self.state.of(&user.id);
        let facilities = Facilities { state, hosting, ..self.facilities.clone() };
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

/// No critical section here can leave its map half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const AT_ONCE: usize = 6;
const WAITING: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    fn user(places: usize, queue: usize) -> Arc<User> {
        Arc::new(User {
            id: String::new(),
            sealed: None,
            accounts: Vec::new(),
            connectors: Mutex::default(),
            calls: Places::new(places, queue),
            transfers: Places::new(places, queue),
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
        let running = user.call_turn().await.unwrap();
        let mut waiting = Box::pin(user.call_turn());
        assert!(futures_util::poll!(&mut waiting).is_pending());
        assert!(matches!(user.call_turn().await, Err(Failure::TooMany)));
        assert!(user.transfer_turn().await.is_ok());
        drop(running);
        assert!(waiting.await.is_ok());
    }
}
