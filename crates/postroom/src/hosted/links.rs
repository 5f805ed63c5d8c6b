//! Upload and download links. A request on one carries no user, so its record says whose it is.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use postroom_files::{
    DownloadRecord, Downloads, Grant, HookError, StagedFile, Staging, Transfers, VerifiedFile,
    download_error_page,
};

use super::Service;
use super::consent::Leave;
use super::front::Failure;
use crate::connector::MailFiles;
use crate::settings::Access;

pub(super) fn routes(service: &Arc<Service>) -> Router<Arc<Service>> {
    let hooks = Arc::new(ByOwner(service.clone()));
    let transfers =
        Transfers::new(service.state.grant_store(), hooks.clone()).with_downloads(hooks);
    transfers.router().route_layer(from_fn_with_state((service.clone(), transfers), gate))
}

/// A browser that follows a download link gets a page for a refusal here, as for any other.
async fn gate(
    State((service, transfers)): State<(Arc<Service>, Transfers)>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers().clone();
    in_turn(&service, &transfers, request, next).await.unwrap_or_else(|failure| {
        let cause = match failure {
            Failure::TooMany => "too many of your files are on their way at once",
            _ => "the service is not working just now",
        };
        let refusal = failure.into_response();
        download_error_page(&headers, HookError::Failed(cause.into())).unwrap_or(refusal)
    })
}

/// A transfer takes a temporary file for as long as it lasts, so each user has only a few.
async fn in_turn(
    service: &Service,
    transfers: &Transfers,
    request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let is_upload = request.uri().path().starts_with("/u/");
    // The routes themselves refuse a link that is nobody's, and report a failure of the store.
    let user = match transfers.owner_of(request.method(), request.uri().path()).await {
        Ok(Some(owner)) => service.user(&owner).await?,
        Ok(None) | Err(_) => None,
    };
    let Some(user) = user else { return Ok(next.run(request).await) };
    let (response, turn) = user.transfer_turn().await?.spend_on(next.run(request)).await?;
    if is_upload {
        return Ok(response);
    }
    Ok(response.map(|file| {
        Body::from_stream(file.into_data_stream().inspect(move |_| {
            let _held = &turn;
        }))
    }))
}

struct ByOwner(Arc<Service>);

impl ByOwner {
    /// Does `work` in the mailboxes of `owner`.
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
        let leave = Leave::new("A link", Access::Draft);
        let connector = self.0.connector(&user, "links", &leave).ok_or_else(gone)?;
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
