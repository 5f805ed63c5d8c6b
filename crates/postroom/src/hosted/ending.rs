//! Ending consents and users, and clearing away what they leave.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use postroom_mail::Address;
use postroom_state::{Error, State};
use tokio::time::timeout;

use super::Service;
use super::consent::{self, Consent};
use super::front::{Caller, Failure};
use super::holdings::Holdings;
use super::identity::{guests_with_address, identify_earlier_guests};
use super::sealing::Key;

/// What could not be cleared away. Access has ended all the same.
#[derive(Default)]
pub(super) struct Leftovers {
    /// Uploads still wait in the mailbox's Drafts folder.
    pub(super) drafts: bool,
    /// The database's file may hold erased bytes until it is next written over.
    pub(super) traces: bool,
}

impl Service {
    /// Ends `app`, and the apps that signed in with it.
    pub(super) async fn disconnect(self: &Arc<Self>, app: Consent) -> Result<Leftovers, Failure> {
        let service = self.clone();
        self.to_the_end(async move {
            consent::revoke(&service.state.of(&app.owner), &app.id).await?;
            service.clear_ended(&app.owner).await
        })
        .await
    }

    /// Ends every app of a mailbox, and erases what is held for it.
    pub(super) async fn erase(
        self: &Arc<Self>,
        held: Holdings,
        caller: Caller,
    ) -> Result<Leftovers, Failure> {
        let service = self.clone();
        self.to_the_end(async move {
            let (state, owners) = (&service.state, held.owners(held.has_tokens));
            for owner in &owners {
                state.of(owner).end_consents().await?;
            }
            let left = try_join_all(owners.iter().map(|owner| service.clear_ended(owner))).await?;
            // The rest under the tokens' id is also that of the operator's own computer.
            if held.has_record_of_tokens {
                state.clear_audit_entries().await?;
            }
            for user in &held.users {
                state.of(user).erase().await?;
                service.users.forget(user);
            }
            let compacted = service.compact_for(caller).await.unwrap_or_else(|error| {
                tracing::error!(%error, "the database keeps traces of an erased user");
                false
            });
            Ok(Leftovers { drafts: left.iter().any(|left| left.drafts), traces: !compacted })
        })
        .await
    }

    /// Clears away after every consent that has expired, or has ended in any other way.
    pub(super) async fn clear_all_ended(&self) -> Result<(), Error> {
        for owners in self.state.owners_of_ended_consents().await?.chunks(USERS_AT_ONCE) {
            try_join_all(owners.iter().map(|owner| self.clear_ended(owner))).await?;
        }
        Ok(())
    }

    /// Removes the ended consents of `owner`, with their logins, links and waiting uploads.
    async fn clear_ended(&self, owner: &str) -> Result<Leftovers, Error> {
        let ended = self.state.of(owner).take_ended_consents().await?;
        if ended.is_empty() {
            return Ok(Leftovers::default());
        }
        let cleared = join_all(ended.iter().map(|consent| self.end_links_of(consent))).await;
        Ok(Leftovers { drafts: cleared.contains(&false), traces: !self.state.empty_log().await? })
    }

    /// Says whether no upload of an ended `consent` is left in the mailbox.
    async fn end_links_of(&self, consent: &Consent) -> bool {
        let Some(connector) = self.last_connector(consent) else { return true };
        matches!(timeout(CLEARING_TIMEOUT, connector.end_links()).await, Ok(Ok(0)))
    }

    /// Neither a browser that hangs up nor a request to stop cuts `work` short.
    async fn to_the_end(
        &self,
        work: impl Future<Output = Result<Leftovers, Error>> + Send + 'static,
    ) -> Result<Leftovers, Failure> {
        Ok(self.facilities.changes.spawn(work).await.map_err(|_| Failure::BrokenOff)??)
    }
}

/// Erases everyone who has signed in as a guest with `address`, and counts them.
pub(crate) async fn erase_guests(
    state: &State,
    secret_key: Option<&str>,
    address: &Address,
) -> Result<usize, Error> {
    identify_earlier_guests(state, &Key::from_secret(secret_key.unwrap_or_default())).await?;
    let guests = guests_with_address(state, address).await?;
    for guest in &guests {
        state.of(guest).erase().await?;
    }
    Ok(guests.len())
}

const USERS_AT_ONCE: usize = 16;
/// A guest's server could otherwise answer slowly for ever.
const CLEARING_TIMEOUT: Duration = Duration::from_secs(20);
