//! Upload and download links. A request on one carries no user, so its record says whose it is.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use postroom_files::{
    DownloadRecord, Downloads, Grant, HookError, StagedFile, Staging, Transfers, VerifiedFile,
};

use super::Service;
use super::consent::Leave;
use crate::connector::MailFiles;
use crate::settings::Access;

pub(super) fn routes(service: &Arc<Service>) -> Router<Arc<Service>> {
    let hooks = Arc::new(ByOwner(service.clone()));
    Transfers::new(service.state.grant_store(), hooks.clone()).with_downloads(hooks).router()
}

struct ByOwner(Arc<Service>);

impl ByOwner {
    /// Does `work` in the mailboxes of `owner`, in one of their turns.
    async fn with<T, F>(
        &self,
        owner: &str,
        work: impl FnOnce(MailFiles) -> F,
    ) -> Result<T, HookError>
    where
        F: Future<Output = Result<T, HookError>>,
    {
        let gone = || HookError::Gone("this link's mailbox is no longer connected".into());
        let user = self
            .0
            .user(owner)
            .await
            .map_err(|_| HookError::Failed("the server cannot reach its records".into()))?;
        let user = user.ok_or_else(gone)?;
        let leave = Leave { app: "A link".into(), access: Access::Draft, send_to: None };
        let connector = self.0.connector(&user, "links", &leave).ok_or_else(gone)?;
        let _turn = user.turn().await.map_err(|busy| HookError::Failed(busy.to_string()))?;
        work(MailFiles(Arc::downgrade(&connector))).await
    }
}

#[async_trait]
impl Staging for ByOwner {
    async fn stage(&self, grant: &Grant, file: &VerifiedFile) -> Result<String, HookError> {
        self.with(&grant.terms.owner, |mail| async move { mail.stage(grant, file).await }).await
    }

    async fn open(&self, grant: &Grant, file: &StagedFile) -> Result<VerifiedFile, HookError> {
        self.with(&grant.terms.owner, |mail| async move { Staging::open(&mail, grant, file).await })
            .await
    }

    async fn discard(&self, grant: &Grant, file: &StagedFile) -> Result<(), HookError> {
        self.with(&grant.terms.owner, |mail| async move { mail.discard(grant, file).await }).await
    }

    async fn discard_strays(&self, grant: &Grant) -> Result<(), HookError> {
        self.with(&grant.terms.owner, |mail| async move { mail.discard_strays(grant).await }).await
    }
}

#[async_trait]
impl Downloads for ByOwner {
    async fn open(&self, link: &DownloadRecord) -> Result<VerifiedFile, HookError> {
        self.with(&link.owner, |mail| async move { Downloads::open(&mail, link).await }).await
    }
}
