//! All that the service holds for one mailbox, which may lie under several ids.

use futures_util::future::try_join_all;
use postroom_state::{AuditEntry, Error, State};
use serde::{Deserialize, Serialize};

use super::Service;
use super::consent::Consent;
use super::identity::{Identity, account_id};

/// What a person who has signed in may see.
#[derive(Serialize, Deserialize)]
pub(super) struct Holdings {
    /// The users that are this mailbox.
    pub(super) users: Vec<String>,
    /// The operator's tokens reach it, so they are among its apps.
    pub(super) has_tokens: bool,
    /// The tokens reach no other mailbox, so their record tells of nobody else.
    pub(super) has_record_of_tokens: bool,
}

impl Holdings {
    /// The live consents, oldest first.
    pub(super) async fn apps(&self, state: &State) -> Result<Vec<Consent>, Error> {
        let each = self.owners(self.has_tokens).into_iter().map(|id| state.of(id));
        let each = each.map(|state| async move { state.consents().await });
        let mut apps: Vec<Consent> = try_join_all(each).await?.into_iter().flatten().collect();
        apps.sort_by_key(|app| app.created);
        Ok(apps)
    }

    /// Up to `limit` lines of the record, newest first, after skipping `skip`.
    pub(super) async fn audit_entries(
        &self,
        state: &State,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<AuditEntry>, Error> {
        state.audit_entries(&self.owners(self.has_record_of_tokens), skip, limit).await
    }

    /// The ids under which its rows lie. The tokens' is empty.
    pub(super) fn owners(&self, with_tokens: bool) -> Vec<&str> {
        self.users.iter().map(String::as_str).chain(with_tokens.then_some("")).collect()
    }
}

impl Service {
    /// Those of the mailbox `identity`, which `guests` are, and which the operator may have set up.
    pub(super) fn holdings(&self, identity: &Identity, guests: Vec<String>) -> Holdings {
        let accounts = self.settings.accounts.iter().filter(|account| {
            Identity::of_account(account).is_some_and(|other| identity.is_same_mailbox(&other))
        });
        let accounts: Vec<_> = accounts.map(account_id).collect();
        let has_tokens = !accounts.is_empty();
        let has_record_of_tokens = has_tokens && accounts.len() == self.settings.accounts.len();
        Holdings { users: [guests, accounts].concat(), has_tokens, has_record_of_tokens }
    }

    /// Those of a token, which reaches every account that the operator has set up.
    pub(super) fn holdings_of_tokens(&self) -> Holdings {
        let users = self.settings.accounts.iter().map(account_id).collect();
        Holdings { users, has_tokens: true, has_record_of_tokens: true }
    }
}
