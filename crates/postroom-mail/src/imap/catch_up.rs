//! Catching up with a folder between calls, where nobody waits for it.
//!
//! Once Dovecot has cached headers that it lacked, the next NOOP can make it list a whole Maildir
//! again: 10 ms for 10,000 messages. A search has only just caught up, so the fetch of its results
//! goes without a NOOP, and one follows when the connection has come to rest.

use std::sync::Arc;
use std::time::Duration;

use super::Imap;
use super::command::Command;
use super::session::{Session, Software};

impl Imap {
    /// Does nothing if a call comes first, since that catches up itself.
    pub(super) fn catch_up_at_rest(&self) {
        let slots = Arc::downgrade(&self.slots);
        tokio::spawn(async move {
            tokio::time::sleep(REST).await;
            let slots = slots.upgrade()?;
            let mut slot = slots.first()?.try_lock().ok()?;
            let session = slot.as_mut().filter(|session| session.software == Software::Dovecot)?;
            session.idle_time().filter(|idle| *idle >= REST)?;
            session.run(Command::new("NOOP")).await.ok()
        });
    }
}

impl Session {
    /// One that has been at rest is not the one that ran the search.
    pub(super) fn may_catch_up_later(&self) -> bool {
        self.software == Software::Dovecot && self.idle_time().is_some_and(|idle| idle < REST)
    }
}

/// Longer than a call pauses between its steps, and shorter than a model takes between calls.
const REST: Duration = Duration::from_millis(300);
