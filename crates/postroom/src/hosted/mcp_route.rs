//! `/mcp`: Streamable HTTP without sessions.

use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::Service;
use super::authenticate::Authenticated;
use super::files_extension::Targets;
use super::front::{Failure, LARGEST_FORM, LARGEST_MESSAGE, read_body};
use crate::mcp::{Server, cancellation, malformed};

pub(super) async fn answer(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, Failure> {
    let (mut head, body) = request.into_parts();
    head.extensions.insert(cancellation::Arrival(chrono::Utc::now()));
    let Authenticated { user, connector } = match service.authenticate(&head.headers).await {
        Ok(caller) => caller,
        Err(failure) => return Err(failure.after(body).await),
    };
    // A large body waits for a permit before it is read. A cancellation must not wait at all,
    // since the calls that hold the permits may be the very ones that it ends.
    let mut permit = None;
    if body.size_hint().upper().is_none_or(|size| size > LARGEST_FORM as u64) {
        match user.call_turn().await {
            Ok(taken) => permit = Some(taken),
            Err(failure) => return Err(failure.after(body).await),
        }
    }
    let body = read_body(body, LARGEST_MESSAGE).await?;
    if let Some(id) = cancellation::cancelled_by(&body) {
        cancellation::record(&connector, &id).await?;
        return Ok(StatusCode::ACCEPTED.into_response());
    }
    let permit = match permit {
        Some(permit) => permit,
        None => user.call_turn().await?,
    };
    // The handler keeps these, so the permit lasts as long as its work, even after a hang-up.
    head.extensions.insert(Arc::new(permit));
    let targets = Targets::default();
    head.extensions.insert(targets.clone());
    // Host and Origin have been checked, as on every route.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let transport = StreamableHttpService::new(
        move || Ok(Server::new(connector.clone())),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let response = transport.handle(Request::from_parts(head, Body::from(body.clone()))).await;
    if response.status().is_client_error()
        && let Some(error) = malformed::error_for(&body)
    {
        return Ok(axum::Json(error).into_response());
    }
    targets.add_to(response.map(Body::new)).await
}
