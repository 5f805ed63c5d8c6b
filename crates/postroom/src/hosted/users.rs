//! From a consent to its connector. Apps of one user whose logins are equal share their connections.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use postroom_read::Share;
use postroom_state::Error;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Service;
use super::authenticate::Authenticated;
use super::consent::Consent;
use super::front::Failure;
use super::identity::account_id;
use super::login::Login;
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

    pub(super) fn get_or_add(&self, id: &str) -> Arc<User> {
        let mut users = lock(&self.0);
        let new = || (Arc::new(User::new(AT_ONCE, WAITING)), Instant::now());
        let (user, used) = users.entry(id.to_owned()).or_insert_with(new);
        *used = Instant::now();
        user.clone()
    }

    pub(super) fn forget(&self, id: &str) {
        lock(&self.0).remove(id);
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.0).len()
    }
}

pub(super) struct User {
    /// One for each consent that has been used lately, by its id.
    apps: Mutex<BTreeMap<String, App>>,
    readers: Share,
    calls: Limiter,
    transfers: Limiter,
}

struct App {
    connector: Arc<Connector>,
    /// A guest's.
    login: Option<Login>,
    /// When its accounts were made.
    opened: Instant,
}

impl User {
    fn new(running: usize, waiting: usize) -> Self {
        Self {
            apps: Mutex::default(),
            readers: Share::default(),
            calls: Limiter::new(running, waiting),
            transfers: Limiter::new(running, waiting),
        }
    }

    /// A server asks for no password on an open connection, so none is used for long.
    fn apps(&self) -> MutexGuard<'_, BTreeMap<String, App>> {
        let mut apps = lock(&self.apps);
        apps.retain(|_, app| app.opened.elapsed() < LOGIN_LIFETIME);
        apps
    }

    /// Waits until one more call of theirs may run.
    pub(super) async fn call_turn(self: &Arc<Self>) -> Result<Permit, Failure> {
        Ok(Permit { _permit: self.calls.take().await?, _user: self.clone() })
    }

    /// The same for an upload or download, which a call may be waiting for.
    pub(super) async fn transfer_turn(self: &Arc<Self>) -> Result<Permit, Failure> {
        Ok(Permit { _permit: self.transfers.take().await?, _user: self.clone() })
    }
}

/// It bounds one user's work, so that nobody can fill the whole service.
struct Limiter {
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

impl Limiter {
    fn new(running: usize, waiting: usize) -> Self {
        Self { running: Arc::new(Semaphore::new(running)), waiting: Semaphore::new(waiting) }
    }

    async fn take(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let _queued = self.waiting.try_acquire().map_err(|_| Failure::TooMany)?;
        self.running.clone().acquire_owned().await.map_err(|_| Failure::TooMany)
    }
}

/// What lets one call or transfer run. While it is held, they are not idle.
pub(super) struct Permit {
    _permit: OwnedSemaphorePermit,
    _user: Arc<User>,
}

impl Permit {
    /// Runs `work` to its end. Work goes on when its caller hangs up, so that must not free the permit.
    pub(super) async fn spend_on<T: Send + 'static>(
        self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<(T, Self), Failure> {
        tokio::spawn(async move { (work.await, self) }).await.map_err(|_| Failure::BrokenOff)
    }
}

impl Service {
    /// What the live `consent` acts through, unless its user is no longer admitted.
    pub(super) async fn admit(&self, consent: &Consent) -> Result<Option<Authenticated>, Error> {
        let user = self.users.get_or_add(&consent.owner);
        let known = user.apps().get(&consent.id).map(|app| app.connector.clone());
        if let Some(connector) = known {
            return Ok(Some(Authenticated { user, connector }));
        }
        let is_first = user.apps().is_empty();
        if is_first
            && !consent.owner.is_empty()
            && let Some(account) = self.accounts_of(&consent.owner).first()
            && self.notice_new_password(account).await?
        {
            return Ok(None);
        }
        let mut apps = user.apps();
        let Some(app) = self.open_app(consent, &user, &apps) else { return Ok(None) };
        let connector = apps.entry(consent.id.clone()).or_insert(app).connector.clone();
        drop(apps);
        Ok(Some(Authenticated { user, connector }))
    }

    /// A connector for a `consent` that has ended, which nothing keeps.
    pub(super) fn last_connector(&self, consent: &Consent) -> Option<Arc<Connector>> {
        let user = self.users.get_or_add(&consent.owner);
        let mut apps = user.apps();
        let app = apps.remove(&consent.id).or_else(|| self.open_app(consent, &user, &apps))?;
        Some(app.connector)
    }

    fn open_app(
        &self,
        consent: &Consent,
        user: &User,
        others: &BTreeMap<String, App>,
    ) -> Option<App> {
        let login = match consent.login {
            Some(_) => Some(Login::of(consent, &self.key)?),
            None => None,
        };
        let (accounts, opened) = match others.values().find(|other| other.login == login) {
            Some(other) => (other.connector.accounts.clone(), other.opened),
            None => (self.open_accounts(&consent.owner, login.as_ref(), user)?, Instant::now()),
        };
        let mut policy = consent.detail.within(&self.settings.policy)?;
        // The operator cannot waive another person's approval.
        policy.unattended &= login.is_none();
        let hosting = Some(Hosting {
            url: self.site.0.clone(),
            app: consent.detail.app.clone(),
            consent: consent.id.clone(),
            zone: consent.detail.zone.clone(),
            is_guest: login.is_some(),
            file_hosts: self.file_hosts.clone(),
            fetcher: self.facilities.fetcher.clone(),
        });
        let state = self.state.of(&consent.owner);
        let facilities = Facilities { state, hosting, ..self.facilities.clone() };
        Some(App { connector: Connector::assemble(accounts, policy, facilities), login, opened })
    }

    fn open_accounts(
        &self,
        owner: &str,
        login: Option<&Login>,
        user: &User,
    ) -> Option<Vec<Arc<Account>>> {
        let mut settings = self.accounts_of(owner);
        // The operator may since have set up a mailbox that was a guest's, under the same id.
        if settings.is_empty() {
            let guest = login.and_then(|login| login.settings(self.keeper(login, Some(owner))));
            settings.push(guest.filter(|guest| self.guests.admit(&guest.address))?);
        }
        let account = |settings| {
            let mut account = Account::new(settings, &self.facilities.tls);
            account.readers = Some(user.readers.clone());
            Arc::new(account)
        };
        Some(settings.into_iter().map(account).collect())
    }

    /// Those of the operator's accounts that the user `id` has. The empty id has them all.
    fn accounts_of(&self, id: &str) -> Vec<AccountSettings> {
        let accounts = self.settings.accounts.iter();
        accounts.filter(|account| id.is_empty() || account_id(account) == id).cloned().collect()
    }
}

/// No critical section here can leave its map half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) const IDLE_LIMIT: Duration = Duration::from_secs(5 * 60);
const LOGIN_LIFETIME: Duration = Duration::from_secs(60 * 60);
const AT_ONCE: usize = 6;
const WAITING: usize = 64;

#[cfg(test)]
mod tests {
    use super::*;

    fn user(places: usize, queue: usize) -> Arc<User> {
        Arc::new(User::new(places, queue))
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
    async fn calls_past_a_users_limit_wait_and_those_past_the_queue_are_refused() {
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
