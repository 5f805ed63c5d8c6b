//! One user's accounts, rules and state: all that a tool works with.

mod account;
mod cursors;
mod events;
mod ids;
mod referenced;
mod refs;
mod transfers;

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Instant;

use postroom_files::{AllowedFolders, Fetcher, Resolver, Transfers, VerifiedFile};
use postroom_state::State;
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

pub use account::Account;
pub(crate) use events::NamedEvent;
pub(crate) use ids::Named;
pub(crate) use referenced::Referenced;
pub(crate) use refs::Offer;
pub(crate) use transfers::LARGEST_DOWNLOAD;

use crate::Refusal;
use crate::settings::{Access, Policy, Settings, SettingsError};

/// The email connector for one user. Making one touches neither network nor disk.
pub struct Connector {
    pub(crate) accounts: Vec<Arc<Account>>,
    pub(crate) policy: Policy,
    pub(crate) state: State,
    pub(crate) resolver: Resolver,
    pub(crate) transfers: Transfers,
    /// Where the gateway keeps files.
    staging_folder: PathBuf,
    last_sweep: Mutex<Option<Instant>>,
    /// The file behind the link that was used last, until the next sweep.
    last_download: Mutex<Option<(String, VerifiedFile)>>,
    folder_numbers: ids::FolderNumbers,
    /// Calls that must not be cut off halfway.
    changes: TaskTracker,
}

impl Connector {
    /// The connector for the person at this computer.
    pub fn new(settings: Settings) -> Result<Arc<Self>, SettingsError> {
        let tls =
            postroom_mail::net::client_config(settings.ca_file.as_deref()).map_err(|error| {
                SettingsError { place: "POSTROOM_CA_FILE".into(), fault: error.to_string() }
            })?;
        let state = State::new(settings.state_location());
        let policy = &settings.policy;
        let fetcher = Fetcher::new(&tls, &policy.fetch_allow.join(",")).map_err(|error| {
            SettingsError { place: "POSTROOM_FETCH_ALLOW".into(), fault: error.to_string() }
        })?;
        let resolver = Resolver {
            max_bytes: policy.max_bytes,
            // A fetch can carry data out in its address, so it is a kind of sending.
            fetcher: Some(fetcher).filter(|_| policy.access == Access::Send),
            folders: AllowedFolders::new(policy.allow_dirs.clone()),
        };
        let transfers = |connector: &Weak<Self>| {
            let hooks = Arc::new(transfers::MailFiles(connector.clone()));
            Transfers::new(state.grant_store(), hooks.clone()).with_downloads(hooks)
        };
        Ok(Arc::new_cyclic(|connector| Self {
            transfers: transfers(connector),
            resolver,
            staging_folder: settings.home.join("staged"),
            last_sweep: Mutex::default(),
            last_download: Mutex::default(),
            accounts: settings
                .accounts
                .into_iter()
                .map(|account| Arc::new(Account::new(account, &tls)))
                .collect(),
            policy: settings.policy,
            state: state.clone(),
            folder_numbers: ids::FolderNumbers::default(),
            changes: TaskTracker::new(),
        }))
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
