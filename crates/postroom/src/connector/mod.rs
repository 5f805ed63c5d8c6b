//! One user's accounts, rules and state: all that a tool works with.

mod account;
mod cursors;
mod events;
mod hosting;
mod ids;
mod lease;
mod referenced;
mod refs;
mod transfers;
mod zone;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::Instant;

use postroom_files::{AllowedFolders, Resolver, Transfers, VerifiedFile};
use postroom_state::State;
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

pub use account::Account;
pub(crate) use events::NamedEvent;
pub(crate) use hosting::{Facilities, Hosting};
pub(crate) use ids::Named;
pub(crate) use lease::Lease;
pub(crate) use referenced::Referenced;
pub(crate) use refs::{Offer, require_no_upload};
pub(crate) use transfers::{LARGEST_DOWNLOAD, MailFiles};

use crate::Refusal;
use crate::settings::{Access, Policy, Settings, SettingsError};

/// The email connector for one user. Making one touches neither network nor disk.
pub struct Connector {
    pub(crate) accounts: Vec<Arc<Account>>,
    pub(crate) policy: Policy,
    pub(crate) state: State,
    pub(crate) resolver: Resolver,
    pub(crate) transfers: Transfers,
    pub(crate) hosting: Option<Hosting>,
    /// Where the gateway keeps files.
    staging_folder: PathBuf,
    last_sweep: Mutex<Option<Instant>>,
    /// The file behind the link that was used last, until the next sweep.
    last_download: Mutex<Option<(String, VerifiedFile)>>,
    folder_numbers: ids::FolderNumbers,
    /// What the last result with a cursor left for its next page.
    set_aside: std::sync::Mutex<Option<Box<dyn std::any::Any + Send>>>,
    /// What became of sends after their calls had been answered.
    late_news: std::sync::Mutex<Vec<String>>,
    browser_zone: OnceLock<Option<postroom_calendar::Zone>>,
    /// Calls that must not be cut off halfway.
    changes: TaskTracker,
}

impl Connector {
    /// The connector for the person at this computer.
    pub fn new(settings: Settings) -> Result<Arc<Self>, SettingsError> {
        let facilities = Facilities::local(&settings)?;
        Ok(Self::with_facilities(settings, facilities))
    }

    pub(crate) fn with_facilities(settings: Settings, facilities: Facilities) -> Arc<Self> {
        let account = |account| Arc::new(Account::new(account, &facilities.tls));
        Self::assemble(
            settings.accounts.into_iter().map(account).collect(),
            settings.policy,
            facilities,
        )
    }

    pub(crate) fn assemble(
        accounts: Vec<Arc<Account>>,
        policy: Policy,
        facilities: Facilities,
    ) -> Arc<Self> {
        let Facilities { fetcher, state, changes, hosting, staging_folder, .. } = facilities;
        let resolver = Resolver {
            max_bytes: policy.max_bytes,
            // A fetch can carry data out in its address, so it is a kind of sending.
            fetcher: Some(fetcher).filter(|_| policy.access == Access::Send),
            folders: AllowedFolders::new(policy.allow_dirs.clone()),
        };
        Arc::new_cyclic(|connector| {
            let hooks = Arc::new(MailFiles(connector.clone()));
            let mut transfers =
                Transfers::new(state.grant_store(), hooks.clone()).with_downloads(hooks);
            if let Some(hosting) = &hosting {
                transfers = transfers.with_public_url(&hosting.url);
            }
            let (last_sweep, last_download, folder_numbers, set_aside) = Default::default();
            Self {
                accounts,
                policy,
                state,
                resolver,
                transfers,
                hosting,
                staging_folder,
                last_sweep,
                last_download,
                folder_numbers,
                set_aside,
                late_news: Default::default(),
                browser_zone: OnceLock::new(),
                changes,
            }
        })
    }

    /// Waits until no call is changing anything, so that the process can end.
    pub async fn finish(&self) {
        self.changes.close();
        self.changes.wait().await;
    }

    pub(crate) fn to_the_end<F>(&self, call: F) -> tokio::task::JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.changes.spawn(call)
    }

    /// Keeps `news` of a call that has been answered, for the next result to carry.
    pub(crate) fn report_later(&self, news: String) {
        self.late_news.lock().unwrap_or_else(PoisonError::into_inner).push(news);
    }

    /// What has become known since the last result, and has not been told yet.
    pub fn take_late_news(&self) -> Vec<String> {
        std::mem::take(&mut self.late_news.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The account with the address `typed`, or the first.
    pub(crate) fn account(&self, typed: Option<&str>) -> Result<Arc<Account>, Refusal> {
        let typed = typed.map(str::trim).filter(|typed| !typed.is_empty() && *typed != "default");
        let found =
            self.accounts.iter().find(|account| typed.is_none_or(|typed| account.owns(typed)));
        found.cloned().ok_or_else(|| {
            let emails: Vec<_> = self.accounts.iter().map(|account| account.email()).collect();
            Refusal::new(format!("`account` must be one of: {}.", emails.join(", ")))
        })
    }

    /// Whether `address` is that of one of its accounts, or an alias.
    pub(crate) fn owns(&self, address: &postroom_mail::Address) -> bool {
        self.accounts.iter().any(|account| account.owns(address.email()))
    }

    pub(crate) fn account_by_key(&self, key: &str) -> Option<Arc<Account>> {
        self.accounts.iter().find(|account| account.key == key).cloned()
    }

    /// The ways to attach a file that work in this set-up, best first.
    pub(crate) fn file_routes(&self) -> String {
        let path = if self.resolver.folders.is_empty() {
            ""
        } else {
            "path for one in the allowed folders, "
        };
        format!(
            "Use fileRef for a file in the mailbox, {path}and create_upload_link for one on the person's computer or in your sandbox."
        )
    }
}
