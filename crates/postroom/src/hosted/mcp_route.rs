//! `/mcp`: Streamable HTTP without sessions.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::Service;
use super::consent::{self, Consent};
use super::files_extension::Targets;
use super::front::{Failure, LARGEST_MESSAGE, bearer_token, read_body};
use super::users::User;
use crate::Connector;
use crate::mcp::Server;

pub(super) async fn answer(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, Failure> {
    let (mut head, body) = request.into_parts();
    let (user, connector) = match service.authenticate(&head.headers).await {
        Ok(caller) => caller,
        Err(failure) => return Err(failure.after(body).await),
    };
    let turn = match user.call_turn().await {
        Ok(turn) => turn,
        Err(failure) => return Err(failure.after(body).await),
    };
    let body = Body::from(read_body(body, LARGEST_MESSAGE).await?);
    let targets = Targets::default();
    head.extensions.insert(targets.clone());
    // Host and Origin have been checked, as on every route.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let transport = StreamableHttpService::new(
        move || Ok(Server(connector.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let answering = async move { transport.handle(Request::from_parts(head, body)).await };
    let (response, _) = turn.spend_on(answering).await?;
    targets.add_to(response.map(Body::new)).await
}

impl Service {
    async fn authenticate(
        &self,
        headers: &HeaderMap,
    ) -> Result<(Arc<User>, Arc<Connector>), Failure> {
        let token = bearer_token(headers);
        let refused = || self.challenge(token.is_some());
        let consent = self.consent_of(token.ok_or_else(refused)?).await?.ok_or_else(refused)?;
        let user = self.user(&consent.owner).await?.ok_or_else(refused)?;
        let connector = self.connector(&user, &consent.id, &consent.detail).ok_or_else(refused)?;
        Ok((user, connector))
    }

    async fn consent_of(&self, token: &str) -> Result<Option<Consent>, Failure> {
        match consent::is_token(token) {
            true => Ok(consent::of_token(&self.state, token).await?),
            false => self.consent_of_access_token(token).await,
        }
    }

    /// RFC 9728 §5.1. By RFC 6750 §3.1, a request that had no token is told of no error.
    fn challenge(&self, had_token: bool) -> Failure {
        let metadata = self.site.at("/.well-known/oauth-protected-resource/mcp");
        let error = if had_token { r#", error="invalid_token""# } else { "" };
        Failure::Unauthorized(format!(r#"Bearer resource_metadata="{metadata}"{error}"#))
    }
}
