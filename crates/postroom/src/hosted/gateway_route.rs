//! `gateway --listen`: any number of HTTP callers share the one conversation with the upstream.
//!
//! Each POST gets its own answer as JSON. Nothing else of the upstream's reaches a caller.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use axum::Router;
use axum::extract::{Request, State as Shared};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use postroom_files::Transfers;
use postroom_gateway::{Gateway, Messages};
use postroom_state::State;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

use super::consent;
use super::front::{self, Failure, LARGEST_MESSAGE, Site, bearer_token, read_body};
use super::metrics::Counts;
use super::sealing::random_hex;
use crate::settings::Access;

pub(crate) struct SharedGateway {
    gateway: Gateway,
    state: State,
    /// The upstream's answer to the first `initialize`, which later callers get too.
    greeting: OnceCell<String>,
}

/// A message's members, each as the text that it came as.
type Members = BTreeMap<String, Box<RawValue>>;

impl SharedGateway {
    pub(crate) fn new(gateway: Gateway, state: State) -> Self {
        Self { gateway, state, greeting: OnceCell::new() }
    }

    /// Serves until the process is asked to stop, or the upstream ends.
    pub(crate) async fn serve(
        self,
        listener: TcpListener,
        site: &Site,
        links: &Transfers,
        messages: &mut Messages,
    ) -> Result<()> {
        let gateway = self.gateway.clone();
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/mcp", post(answer))
            .merge(links.router());
        let routes =
            Arc::new(Counts::default()).watch(site.guard(routes.with_state(Arc::new(self))));
        let declining = async {
            loop {
                let message: Value =
                    serde_json::from_str(&messages.next().await?).unwrap_or_default();
                if let (Some(id), Some(_)) = (message.get("id"), message.get("method")) {
                    gateway.send(&error(id, -32601, "no caller can be asked over HTTP")).await;
                }
            }
        };
        tokio::select! {
            served = front::serve(listener, site, routes) => served,
            ended = declining => ended,
        }
    }

    /// Callers choose the same ids, so each request goes under a new one.
    async fn ask(&self, mut request: Members) -> Result<String> {
        request.insert("id".into(), to_raw_value(&random_hex::<8>())?);
        match self.gateway.ask(&serde_json::to_string(&request)?).await {
            Some(answer) => Ok(answer),
            None => bail!("the gateway is stopping"),
        }
    }

    async fn greet(&self, mut request: Members) -> Result<String> {
        let mut params: serde_json::Map<_, _> =
            serde_json::from_str(request.get("params").map_or("{}", |raw| raw.get()))?;
        params.insert("capabilities".into(), json!({}));
        request.insert("params".into(), to_raw_value(&params)?);
        let greeting = self.ask(request).await?;
        if let Some(error) = serde_json::from_str::<Members>(&greeting)?.get("error") {
            bail!("the server did not start a session: {error}");
        }
        self.gateway.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
        Ok(greeting)
    }

    async fn relay(&self, method: &str, id: &RawValue, request: Members) -> Result<Members> {
        let mut answer: Members = match method {
            "initialize" => {
                serde_json::from_str(self.greeting.get_or_try_init(|| self.greet(request)).await?)?
            }
            _ => serde_json::from_str(&self.ask(request).await?)?,
        };
        answer.insert("id".into(), id.to_owned());
        Ok(answer)
    }
}

async fn answer(
    Shared(shared): Shared<Arc<SharedGateway>>,
    request: Request,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let consent =
        consent::of_token(&shared.state, bearer_token(&head.headers).unwrap_or_default()).await?;
    // Nothing says which of another server's tools only read, or whom they reach.
    if !consent.is_some_and(|consent| {
        consent.detail.access == Access::Send && consent.detail.send_to.is_none()
    }) {
        return Err(Failure::Unauthorized("Bearer".into()).after(body).await);
    }
    let json = |status, text: String| {
        (status, [(header::CONTENT_TYPE, "application/json")], text).into_response()
    };
    let Ok(request) = serde_json::from_slice::<Members>(&read_body(body, LARGEST_MESSAGE).await?)
    else {
        return Ok(json(
            StatusCode::BAD_REQUEST,
            error(&(), -32700, "this is not one JSON-RPC message"),
        ));
    };
    let method =
        request.get("method").and_then(|raw| serde_json::from_str::<String>(raw.get()).ok());
    let (Some(method), Some(id)) = (method, request.get("id").cloned()) else {
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    if contradicts(&head.headers, &method, &request) {
        return Ok(json(
            StatusCode::BAD_REQUEST,
            error(&id, -32020, "a header does not match the message"),
        ));
    }
    if method == "subscriptions/listen" {
        return Ok(json(
            StatusCode::NOT_FOUND,
            error(&id, -32601, "notifications are not passed on over HTTP"),
        ));
    }
    Ok(match shared.relay(&method, &id, request).await {
        Ok(answer) => axum::Json(answer).into_response(),
        Err(fault) => json(StatusCode::OK, error(&id, -32603, &fault.to_string())),
    })
}

/// A proxy in front may have judged the request by these headers.
fn contradicts(headers: &HeaderMap, method: &str, request: &Members) -> bool {
    let named = headers.get("mcp-name").filter(|_| method == "tools/call");
    let is_tool = |named: &header::HeaderValue| {
        let params =
            request.get("params").and_then(|raw| serde_json::from_str::<Value>(raw.get()).ok());
        let name =
            params.as_ref().and_then(|params| params.get("name")?.as_str()).unwrap_or_default();
        named == name
            || *named == format!("=?base64?{}?=", base64_simd::STANDARD.encode_to_string(name))
    };
    headers.get("mcp-method").is_some_and(|named| named != method) || !named.is_none_or(is_tool)
}

fn error(id: &impl serde::Serialize, code: i32, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }).to_string()
}
