//! Rewriting an SQLite file after an erasure. Every request waits meanwhile, so it is rationed.

use std::time::Duration;

use postroom_state::{Error, Location, Memo};
use serde::{Deserialize, Serialize};

use super::Service;
use super::front::{Caller, Failure};
use super::limit::Limit;

impl Service {
    /// Removes the traces of what `caller` has erased, and says whether it did. If not, the next
    /// [`Self::compact_if_due`] does.
    pub(super) async fn compact_for(&self, caller: Caller) -> Result<bool, Error> {
        let Location::File(_) = self.settings.state_location() else { return Ok(true) };
        self.state.remember(&[""], &CompactionDue).await?;
        for limit in Limit::on_compactions(caller) {
            match limit.spend(&self.state).await {
                Ok(()) => {}
                Err(Failure::State(error)) => return Err(error),
                Err(_) => return self.state.empty_log().await.map(|_| false),
            }
        }
        self.compact().await
    }

    pub(super) async fn compact_if_due(&self) -> Result<(), Error> {
        if self.state.recall::<CompactionDue>("").await?.is_some() {
            self.compact().await?;
        }
        Ok(())
    }

    async fn compact(&self) -> Result<bool, Error> {
        // Beforehand, so that an erasure that comes meanwhile stays due.
        self.state.forget::<CompactionDue>("").await?;
        let compacted = self.state.compact().await;
        if !matches!(compacted, Ok(true)) {
            self.state.remember(&[""], &CompactionDue).await?;
        }
        compacted
    }
}

/// The file may hold traces of an erased user.
#[derive(Serialize, Deserialize)]
struct CompactionDue;

impl Memo for CompactionDue {
    const KIND: &'static str = "compaction due";
    const LIFETIME: Duration = Duration::MAX;
}
