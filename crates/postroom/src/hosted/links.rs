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
use super::front::Failure;
use crate::connector::{Connector, MailFiles};

pub(super) fn routes(service: &Arc<Service>) -> Router<Arc<Service>> {
    let hooks = Arc::new(ByConsent(service.clone()));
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
    let Ok(Some(owner)) = transfers.owner_of(request.method(), request.uri().path()).await else {
        return Ok(next.run(request).await);
    };
    let user = service.users.get_or_add(&owner);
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

/// Reaches a link's mailbox with the login of the consent that made the link.
struct ByConsent(Arc<Service>);

impl ByConsent {
    async fn connector(
        &self,
        owner: &str,
        consent: Option<&str>,
    ) -> Result<Arc<Connector>, HookError> {
        match self.0.link_connector(owner, consent).await {
            Ok(Some(connector)) => Ok(connector),
            Ok(None) => Err(HookError::Gone("the app that made this link is disconnected".into())),
            Err(error) => {
                tracing::error!(%error, "the database failed");
                Err(HookError::Failed("the server cannot reach its records".into()))
            }
        }
    }

    async fn connector_of(&self, grant: &Grant) -> Result<Arc<Connector>, HookError> {
        self.connector(&grant.terms.owner, grant.terms.consent.as_deref()).await
    }
}

#[async_trait]
impl Staging for ByConsent {
    async fn stage(&self, grant: &Grant, file: &VerifiedFile) -> Result<String, HookError> {
        let connector = self.connector_of(grant).await?;
        mail_files(&connector).stage(grant, file).await
    }

    async fn open(&self, grant: &Grant, file: &StagedFile) -> Result<VerifiedFile, HookError> {
        let connector = self.connector_of(grant).await?;
        Staging::open(&mail_files(&connector), grant, file).await
    }

    async fn discard(&self, grant: &Grant, file: &StagedFile) -> Result<(), HookError> {
        let connector = self.connector_of(grant).await?;
        mail_files(&connector).discard(grant, file).await
    }

    async fn discard_strays(&self, grant: &Grant) -> Result<(), HookError> {
        let connector = self.connector_of(grant).await?;
        mail_files(&connector).discard_strays(grant).await
    }
}

#[async_trait]
impl Downloads for ByConsent {
    async fn open(&self, link: &DownloadRecord) -> Result<VerifiedFile, HookError> {
        let connector = self.connector(&link.owner, link.consent.as_deref()).await?;
        Downloads::open(&mail_files(&connector), link).await
    }
}

fn mail_files(connector: &Arc<Connector>) -> MailFiles {
    MailFiles(Arc::downgrade(connector))
}
