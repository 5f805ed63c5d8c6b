//! Leases, by which one call at a time does a thing, in any process.

use std::time::Duration;

use postroom_state::Memo;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Connector;
use crate::Refusal;

/// It is renewed until it is dropped. A killed process's lapses after [`Lease::TERM`].
pub(crate) struct Lease {
    _renewal: DropGuard,
}

impl Lease {
    pub(crate) const TERM: Duration = Duration::from_secs(3);
}

/// Filed under what the lease is for.
#[derive(Serialize, Deserialize)]
struct Holder(String);

impl Memo for Holder {
    const KIND: &'static str = "lease";
    const LIFETIME: Duration = Lease::TERM;
}

impl Connector {
    /// Waits until no other call holds the lease on `subject`, and takes it.
    pub(crate) async fn lease(&self, subject: &str) -> Result<Lease, Refusal> {
        let (holder, subject) = (Holder(postroom_files::random_digits()), subject.to_owned());
        while !self.state.remember_unless_taken(&subject, &holder).await? {
            sleep(POLL_INTERVAL).await;
        }

        let (state, dropped) = (self.state.clone(), CancellationToken::new());
        let lease = Lease { _renewal: dropped.clone().drop_guard() };
        self.to_the_end(async move {
            // If the database fails, the lease lapses by itself.
            while dropped.run_until_cancelled(sleep(Lease::TERM / 3)).await.is_some() {
                state.remember_unless_taken(&subject, &holder).await.ok();
            }
            state.forget_if_equal(&subject, &holder).await.ok();
        });
        Ok(lease)
    }
}

const POLL_INTERVAL: Duration = Duration::from_millis(25);
