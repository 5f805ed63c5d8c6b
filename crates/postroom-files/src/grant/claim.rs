//! One call's exclusive hold on a complete upload.

use std::time::Duration;

use tokio::runtime;
use tokio::time::sleep;

use crate::{Grant, Handle, TransferError, Transfers, VerifiedFile};

impl Transfers {
    /// Takes a complete upload that was granted to `owner` for `scope`. Of calls at once, one wins.
    pub async fn claim(
        &self,
        owner: &str,
        scope: &str,
        id: &Handle,
    ) -> Result<Claim, TransferError> {
        let take = |grant: &mut Grant| {
            let is_free = grant.terms.scope == scope && grant.is_usable();
            grant.is_claimed |= is_free;
            is_free
        };
        let (mut grant, mut is_taken) = self.change(owner, id, take).await?;
        if grant.terms.scope != scope {
            return Err(TransferError::OtherScope);
        }
        // A retry can come before the claim that was dropped has been given back.
        for pause in [20, 80, 400] {
            if !is_taken && grant.is_claimed && grant.used.is_none() {
                sleep(Duration::from_millis(pause)).await;
                (grant, is_taken) = self.change(owner, id, take).await?;
            }
        }
        if !is_taken {
            return Err(TransferError::NotUsable(Box::new(self.status(grant).await)));
        }

        // It exists first, so that a failure or a cancellation below gives the upload back.
        let mut claim = Claim {
            transfers: self.clone(),
            owner: owner.to_owned(),
            id: id.clone(),
            files: Vec::new(),
            is_handed_over: false,
        };
        claim.files = self.open_files(&grant).await?;
        Ok(claim)
    }
}

/// Proof that this call, and no other, may use an upload's files.
///
/// Dropping it gives the upload back, until it is [handed over](Claim::hand_over). If its process
/// is killed the upload stays taken, since nobody knows what became of the files.
#[must_use]
pub struct Claim {
    transfers: Transfers,
    owner: String,
    id: Handle,
    files: Vec<VerifiedFile>,
    is_handed_over: bool,
}

impl Claim {
    /// The files, as they were confirmed.
    pub fn files(&self) -> &[VerifiedFile] {
        &self.files
    }

    /// Call it just before the files go where they cannot be taken back. From then on, only
    /// [`Claim::release`] frees the upload.
    pub fn hand_over(&mut self) {
        self.is_handed_over = true;
    }

    /// Ends the upload after a success. See [`Transfers::mark_used`].
    pub async fn used(mut self, whereabouts: &str) -> Result<(), TransferError> {
        self.hand_over();
        self.transfers.mark_used(&self.owner, &self.id, whereabouts).await
    }

    /// Gives the upload back after a call that certainly failed.
    pub async fn release(mut self) -> Result<(), TransferError> {
        // A second release, by `drop`, could free the claim of the next call.
        self.hand_over();
        release(&self.transfers, &self.owner, &self.id).await
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_handed_over {
            return;
        }
        // With no runtime the process is ending, which is as if it were killed.
        let Ok(runtime) = runtime::Handle::try_current() else { return };
        let (transfers, owner, id) = (self.transfers.clone(), self.owner.clone(), self.id.clone());
        runtime.spawn(async move {
            if let Err(error) = release(&transfers, &owner, &id).await {
                tracing::warn!(%error, upload = %id, "an upload stays claimed");
            }
        });
    }
}

async fn release(transfers: &Transfers, owner: &str, id: &Handle) -> Result<(), TransferError> {
    transfers.change(owner, id, |grant| grant.is_claimed = false).await.map(drop)
}
