//! Ending uploads, and removing their files from staging.

use crate::{Grant, Handle, StagedFile, TransferError, Transfers};

impl Transfers {
    /// Ends a complete upload whose files have been used, and discards them. Whoever names it again
    /// is told `whereabouts`, a sentence such as "Its files are in the sent message msg_1".
    pub async fn mark_used(
        &self,
        owner: &str,
        id: &Handle,
        whereabouts: &str,
    ) -> Result<(), TransferError> {
        let (grant, ()) = self.change(owner, id, |grant| grant.spend(whereabouts)).await?;
        if grant.used.is_some() {
            self.empty_discards(&grant).await;
            if grant.unsettled > 0 && self.discard_strays(&grant).await {
                self.change(owner, id, |grant| grant.unsettled = 0).await?;
            }
        }
        Ok(())
    }

    /// Ends an upload at once, in any state: its link and its id stop working, and its files are
    /// discarded. Says whether all of them have gone. A [sweep](Transfers::sweep) tries the rest.
    pub async fn revoke(&self, owner: &str, id: &Handle) -> Result<bool, TransferError> {
        match self.change(owner, id, Grant::revoke).await {
            Ok((grant, ())) => self.forget(&grant).await,
            Err(TransferError::Unknown) => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// Discards `owner`'s expired uploads whose scope starts with `scope_prefix`.
    ///
    /// The prefix keeps programs that share a store, and stage in different places, apart.
    pub async fn sweep(&self, owner: &str, scope_prefix: &str) -> Result<(), TransferError> {
        for grant in self.store.expired(owner).await? {
            if grant.terms.scope.starts_with(scope_prefix) {
                self.forget(&grant).await?;
            }
        }
        Ok(())
    }

    /// Removes from staging the files that have left the list. What fails is tried again later.
    pub(super) async fn empty_discards(&self, grant: &Grant) {
        let mut gone = Vec::new();
        for file in &grant.discards {
            if self.discard(grant, file).await {
                gone.push(file);
            }
        }
        if gone.is_empty() {
            return;
        }
        let strike = |grant: &mut Grant| grant.discards.retain(|file| !gone.contains(&file));
        if let Err(error) = self.update(&grant.id, strike).await {
            tracing::warn!(%error, upload = %grant.id, "discarded files stay on record");
        }
    }

    /// Says whether the file has gone.
    pub(super) async fn discard(&self, grant: &Grant, file: &StagedFile) -> bool {
        let discarded = self.staging.discard(grant, file).await;
        // The error is left out, since it can quote a mail server on a person's mailbox.
        discarded.inspect_err(|_| tracing::warn!(upload = %grant.id, "a staged file stays")).is_ok()
    }

    /// Discards all that an ended upload holds, and then its record. Says whether that worked.
    async fn forget(&self, grant: &Grant) -> Result<bool, TransferError> {
        let mut is_clean = true;
        for file in grant.files.iter().chain(&grant.discards) {
            is_clean &= self.discard(grant, file).await;
        }
        if grant.unsettled > 0 {
            is_clean &= self.discard_strays(grant).await;
        }
        if is_clean {
            self.store.remove(&grant.id).await?;
        }
        Ok(is_clean)
    }

    async fn discard_strays(&self, grant: &Grant) -> bool {
        let discarded = self.staging.discard_strays(grant).await;
        discarded
            .inspect_err(|_| tracing::warn!(upload = %grant.id, "stray files may stay"))
            .is_ok()
    }
}
