//! One user's accounts, rules and state: all that a tool works with.

mod account;
mod cursors;
mod events;
mod ids;
mod referenced;
mod refs;

use std::sync::Arc;

use postroom_state::State;
use tokio_util::task::TaskTracker;

pub use account::Account;
pub(crate) use events::NamedEvent;
pub(crate) use ids::Named;
pub(crate) use referenced::Referenced;
pub(crate) use refs::Offer;

use crate::Refusal;
use crate::settings::{Policy, Settings, SettingsError};

/// The email connector for one user. Making one touches neither network nor disk.
pub struct Connector {
    pub(crate) accounts: Vec<Arc<Account>>,
    pub(crate) policy: Policy,
    pub(crate) state: State,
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
        Ok(Arc::new(Self {
            accounts: settings
                .accounts
                .into_iter()
                .map(|account| Arc::new(Account::new(account, &tls)))
                .collect(),
            policy: settings.policy,
            state,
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
        "To attach a file from the mailbox, pass its fref_ from read_email as fileRef.".into()
    }

    pub(crate) async fn refuse_credentials(&self, _text: &str) -> Result<(), Refusal> {
        Ok(())
    }

    pub(crate) async fn spend_uploads(&self, _: &[postroom_files::Handle], _: Option<&str>) {}
}
