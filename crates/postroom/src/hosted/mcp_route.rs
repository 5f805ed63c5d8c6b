//! `/mcp`: Streamable HTTP without sessions.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::Service;
use super::authenticate::Authenticated;
use super::files_extension::Targets;
use super::front::{Failure, LARGEST_MESSAGE, read_body};
use crate::mcp::Server;

pub(super) async fn answer(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, Failure> {
    let (mut head, body) = request.into_parts();
    let Authenticated { user, connector } = match service.authenticate(&head.headers).await {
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
