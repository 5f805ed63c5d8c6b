//! `gateway --listen`: any number of HTTP callers share the one conversation with the upstream.
//!
//! An answer comes as JSON, or as a stream of events if the upstream says anything before it.

mod switchboard;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State as Shared};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use postroom_files::Transfers;
use postroom_gateway::{Gateway, Message, Messages};
use postroom_state::State;
use rmcp::model::JsonObject;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use self::switchboard::{Hearing, SUBSCRIBE, Switchboard};
use super::consent;
use super::front::{self, Failure, LARGEST_MESSAGE, Site, Stopping, bearer_token, read_body};
use super::metrics::Counts;
use super::sealing::random_hex;
use crate::settings::Access;

pub(crate) struct SharedGateway {
    gateway: Gateway,
    board: Arc<Switchboard>,
    state: State,
    /// The upstream's answer to the first `initialize`, which later callers get too.
    greeting: OnceCell<Message>,
}

impl SharedGateway {
    pub(crate) fn new(gateway: Gateway, state: State) -> Self {
        Self { board: Switchboard::new(gateway.clone()), gateway, state, greeting: OnceCell::new() }
    }

    /// Serves until the process is asked to stop, or the upstream ends.
    pub(crate) async fn serve(
        self,
        listener: TcpListener,
        site: &Site,
        links: &Transfers,
        messages: &mut Messages,
    ) -> Result<()> {
        let board = self.board.clone();
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/mcp", get(listen).post(answer))
            .merge(links.router());
        let routes =
            Arc::new(Counts::default()).watch(site.guard(routes.with_state(Arc::new(self))));
        let passing_on = async {
            loop {
                if let Some(message) = Message::parse(messages.next().await?) {
                    board.pass_on(message).await;
                }
            }
        };
        tokio::select! {
            served = front::serve(listener, site, routes) => served,
            ended = passing_on => ended,
        }
    }

    async fn admit(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let token = bearer_token(headers).unwrap_or_default();
        let leave = consent::of_token(&self.state, token).await?.map(|consent| consent.detail);
        // Nothing says which of another server's tools only read, or whom they reach.
        if !leave.is_some_and(|leave| leave.access == Access::Send && leave.send_to.is_none()) {
            return Err(Failure::Unauthorized("Bearer".into()));
        }
        Ok(())
    }

    /// The session's id only keeps one caller's request ids apart from another's.
    async fn welcome(&self, id: &Value, hello: Message) -> Response {
        let greeting = self.greeting.get_or_try_init(|| self.greet(hello)).await;
        let mut greeting = greeting.cloned().unwrap_or_else(|refusal| refusal);
        greeting.replace(&["id"], id);
        ([(SESSION, random_hex::<16>())], json(StatusCode::OK, greeting)).into_response()
    }

    async fn greet(&self, mut hello: Message) -> Result<Message, Message> {
        // Some servers let a client's roots replace the folders that their operator allowed.
        let path = ["params", "capabilities"];
        let mut capabilities: JsonObject = hello.get(&path).unwrap_or_default();
        capabilities.shift_remove("roots");
        hello.replace(&path, &capabilities);
        let greeting = self.board.ask(None, false, hello).await.next().await;
        let greeting = greeting.ok_or_else(|| Message::error(&Value::Null, -32603, "cancelled"))?;
        if !greeting.has(&["result"]) {
            return Err(greeting);
        }
        self.gateway.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
        Ok(greeting)
    }

    /// A stream with no end of its own. It ends with the process, or with the caller's token.
    fn standing(self: Arc<Self>, head: &Parts, events: Body) -> Body {
        let headers = Arc::new(head.headers.clone());
        let stopping = head.extensions.get::<Stopping>().cloned().unwrap_or_default();
        let admitted = events.into_data_stream().take_while(move |_| {
            let (shared, headers) = (self.clone(), headers.clone());
            async move { shared.admit(&headers).await.is_ok() }
        });
        Body::from_stream(admitted.take_until(stopping.0.cancelled_owned()))
    }
}

/// `GET /mcp`, on which a caller of the older revisions hears what the upstream says unasked.
async fn listen(
    Shared(shared): Shared<Arc<SharedGateway>>,
    head: Parts,
) -> Result<Response, Failure> {
    shared.admit(&head.headers).await?;
    let hearing = shared.board.listen(session(&head.headers));
    Ok(event_stream(shared.standing(&head, events(None, hearing))))
}

/// `POST /mcp`
async fn answer(
    Shared(shared): Shared<Arc<SharedGateway>>,
    request: Request,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    if let Err(failure) = shared.admit(&head.headers).await {
        return Err(failure.after(body).await);
    }
    let refusal = |id, code, why| Ok(json(StatusCode::BAD_REQUEST, Message::error(id, code, why)));
    let Some(message) = Message::parse(read_body(body, LARGEST_MESSAGE).await?) else {
        return refusal(&Value::Null, -32700, "this is not one JSON-RPC message");
    };
    let session = session(&head.headers);
    let (Some(method), Some(id)) = (message.method(), message.id()) else {
        shared.board.tell(session.as_deref(), message).await;
        return Ok(StatusCode::ACCEPTED.into_response());
    };
    if contradicts(&head.headers, &method, &message) {
        return refusal(&id, -32020, "a header does not match the message");
    } else if method == "initialize" {
        return Ok(shared.welcome(&id, message).await);
    }

    let accepted = head.headers.get(header::ACCEPT).and_then(|types| types.to_str().ok());
    let takes_events = method == SUBSCRIBE || accepted.is_some_and(|types| types.contains(EVENTS));
    let is_stateless = message.is_stateless();
    let mut hearing = shared.board.ask(session, takes_events, message).await;
    Ok(match hearing.next().await {
        Some(answer) if answer.method().is_none() => {
            // The older revisions give every error the status 200.
            let code = if is_stateless { answer.get(&["error", "code"]) } else { None };
            let status = match code {
                Some(-32022..=-32020) => StatusCode::BAD_REQUEST,
                Some(-32601) => StatusCode::NOT_FOUND,
                _ => StatusCode::OK,
            };
            json(status, answer)
        }
        first if method == SUBSCRIBE => {
            event_stream(shared.standing(&head, events(first, hearing)))
        }
        first => event_stream(events(first, hearing)),
    })
}

/// A proxy in front may have judged the request by these headers.
fn contradicts(headers: &HeaderMap, method: &str, request: &Message) -> bool {
    let field = match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        _ => None,
    };
    let is_named = |(named, field): (&header::HeaderValue, _)| {
        let name: String = request.get(&["params", field]).unwrap_or_default();
        *named == name
            || *named == format!("=?base64?{}?=", base64_simd::STANDARD.encode_to_string(name))
    };
    headers.get("mcp-method").is_some_and(|named| named != method)
        || !headers.get("mcp-name").zip(field).is_none_or(is_named)
}

fn session(headers: &HeaderMap) -> Option<String> {
    Some(headers.get(SESSION)?.to_str().ok()?.to_owned())
}

/// `first` and all that follows. A comment fills each silence, so that no proxy gives up.
fn events(first: Option<Message>, hearing: Hearing) -> Body {
    let rest = stream::unfold(hearing, async |mut hearing| {
        let message = timeout(LONGEST_SILENCE, hearing.next()).await;
        Some((message.map_or(Some(None), |message| message.map(Some))?, hearing))
    });
    Body::from_stream(stream::iter([first]).chain(rest).map(|message| {
        Ok::<_, Infallible>(message.map_or(":\n\n".into(), |it| format!("data: {it}\n\n")))
    }))
}

fn event_stream(events: Body) -> Response {
    ([(header::CONTENT_TYPE, EVENTS), (header::CACHE_CONTROL, "no-store")], events).into_response()
}

fn json(status: StatusCode, message: Message) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], String::from(message)).into_response()
}

const EVENTS: &str = "text/event-stream";
const SESSION: &str = "mcp-session-id";
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
