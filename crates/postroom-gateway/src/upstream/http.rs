//! An upstream on Streamable HTTP: stateless from 2026-07-28 on, and with a session before that.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use postroom_files::HumanSize;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, redirect};
use tokio::sync::Mutex;
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};
use url::{Host, Url};

use super::events::Events;
use super::{Fault, Report, excerpt};
use crate::incoming::{Collector, Incoming};
use crate::json::Json;
use crate::limits::{Budget, MAX_ID_BYTES};
use crate::outgoing::Outgoing;
use crate::rpc::{self, Envelope, Id};

pub(super) fn start(
    url: &Url,
    headers: &HeaderMap,
    tls: &rustls::ClientConfig,
    queue: Receiver<Outgoing>,
    reports: Sender<Report>,
) -> Result<(), Fault> {
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.clone())
        .user_agent(concat!("postroom/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers.clone())
        .redirect(redirect::Policy::none())
        // Shorter than the five seconds after which uvicorn and Node close an idle connection.
        .pool_idle_timeout(Duration::from_secs(4))
        .connect_timeout(PROMPTLY);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    let client = builder.build().map_err(|error| Fault::Start(cause(error)))?;
    let (session, renewing, budget) = Default::default();
    let link = Link { client, url: url.clone(), session, renewing, budget, reports };
    tokio::spawn(Arc::new(link).run(queue));
    Ok(())
}

struct Link {
    client: Client,
    url: Url,
    session: Mutex<Session>,
    renewing: Mutex<()>,
    budget: Budget,
    reports: Sender<Report>,
}

/// What `initialize` settled. It stays empty in the stateless revision.
#[derive(Clone, Default)]
struct Session {
    hello: Option<Outgoing>,
    id: Option<HeaderValue>,
    revision: Option<String>,
}

impl Link {
    async fn run(self: Arc<Self>, mut queue: Receiver<Outgoing>) {
        let (mut tasks, mut open) = (JoinSet::new(), HashMap::<Id, AbortHandle>::new());
        while let Some(message) = queue.recv().await {
            while tasks.try_join_next().is_some() {}
            open.retain(|_, task| !task.is_finished());
            if let Some(id) = message.request_id().cloned() {
                let (link, is_hello) = (self.clone(), message.is("initialize"));
                open.insert(id, tasks.spawn(async move { link.request(&message).await }));
                // What a client sends without waiting needs the session too.
                if is_hello {
                    timeout(PROMPTLY, tasks.join_next()).await.ok();
                }
                continue;
            }
            // First, so that no more of a request is sent after its cancellation.
            message.cancels.as_ref().and_then(|id| open.remove(id)).inspect(AbortHandle::abort);
            // With no session, closing a request's stream is what cancels it.
            if message.cancels.is_none() || self.session.lock().await.revision.is_some() {
                self.tell(&message).await;
            }
            if message.is("notifications/initialized") {
                tasks.spawn(self.clone().listen());
            }
        }
        tasks.shutdown().await;
        if self.session.lock().await.id.is_some() {
            let farewell = self.build(Method::DELETE, &self.url, None).await;
            farewell.timeout(Duration::from_secs(1)).send().await.ok();
        }
    }

    async fn request(&self, request: &Outgoing) {
        if request.turn.take()
            && let Err(fault) = self.exchange(request).await
        {
            self.reports.send(Report::Failed(request.id.clone(), fault)).await.ok();
        }
    }

    /// It is waited for, so that it arrives before what follows it.
    async fn tell(&self, message: &Outgoing) {
        if let Ok(Err(fault)) = timeout(PROMPTLY, self.post(message)).await {
            eprintln!("postroom: {fault}");
        }
    }

    async fn exchange(&self, request: &Outgoing) -> Result<(), Fault> {
        if request.is("initialize") {
            *self.session.lock().await = Session::default();
        }
        let session = self.session.lock().await.id.clone();
        let mut response = self.post(request).await?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            self.renew(session.as_ref()).await?;
            response = self.post(request).await?;
        }
        let answer = self.answer(request, response).await?;
        self.reports.send(Report::Message(answer)).await.ok();
        Ok(())
    }

    /// A client on stdio cannot be told that the session is lost, so its greeting is repeated.
    async fn renew(&self, lost: Option<&HeaderValue>) -> Result<(), Fault> {
        let _turn = self.renewing.lock().await;
        let session = self.session.lock().await.clone();
        if let Some(hello) = session.hello.filter(|_| session.id.as_ref() == lost) {
            self.answer(&hello, self.post(&hello).await?).await?;
            self.tell(&Outgoing::own(rpc::INITIALIZED)).await;
        }
        Ok(())
    }

    async fn post(&self, message: &Outgoing) -> Result<Response, Fault> {
        let response = self.post_to(&self.url, message).await?;
        // Starlette sends /mcp on to /mcp/. The headers never go to another origin.
        let location = response.headers().get(LOCATION).and_then(|text| text.to_str().ok());
        match (response.status().as_u16(), location.and_then(|text| self.url.join(text).ok())) {
            (307 | 308, Some(url)) if url.origin() == self.url.origin() => {
                self.post_to(&url, message).await
            }
            _ => Ok(response),
        }
    }

    async fn post_to(&self, url: &Url, message: &Outgoing) -> Result<Response, Fault> {
        let request = (self.build(Method::POST, url, Some(message)).await)
            .header(CONTENT_TYPE, "application/json")
            .header(CONTENT_LENGTH, message.body.len().await?)
            .body(reqwest::Body::wrap_stream(message.body.stream()));
        request.send().await.map_err(|error| match message.body.file_bytes() {
            _ if error.is_connect() => Fault::Unreachable(cause(error)),
            0 => Fault::BrokenOff(cause(error)),
            // A server that refuses a body unread may close before its 413 can be read.
            _ => Fault::BrokenOff(format!("{}; perhaps {}", cause(error), too_large(message))),
        })
    }

    async fn build(&self, method: Method, url: &Url, body: Option<&Outgoing>) -> RequestBuilder {
        let mut request = self.client.request(method, url.clone()).header(ACCEPT, ACCEPTED);
        if let Some((message, revision)) = body.and_then(|one| Some((one, one.meta.revision()?))) {
            let named = [("Method", &message.method), ("Name", &message.subject)];
            for (name, value) in named {
                if let Some(value) = value {
                    request = request.header(format!("Mcp-{name}"), header_safe(value));
                }
            }
            for (name, value) in &message.mirrored {
                request = request.header(format!("Mcp-Param-{name}"), header_safe(value));
            }
            return request.header(REVISION, revision);
        }
        if !body.is_some_and(|message| message.is("initialize")) {
            let session = self.session.lock().await;
            if let Some(id) = &session.id {
                request = request.header(SESSION, id);
            }
            if let Some(revision) = &session.revision {
                request = request.header(REVISION, revision);
            }
        }
        request
    }

    /// The answer to `request`. Messages that come before it are reported.
    async fn answer(&self, request: &Outgoing, mut response: Response) -> Result<Incoming, Fault> {
        let id = response.headers().get(SESSION).cloned();
        let answer = if is_stream(&response) {
            let mut events = Events::new(&self.budget);
            loop {
                if let Some(answer) = self.relay(response, &mut events, request.id.as_ref()).await?
                {
                    break answer;
                }
                let resumed =
                    if events.last_id.is_some() { self.resume(&mut events).await } else { None };
                response = resumed.ok_or_else(|| Fault::BrokenOff("its stream ended".into()))?;
            }
        } else {
            plain_answer(request, response, &self.budget).await?
        };
        if request.is("initialize") {
            let stated =
                Json::parse(&answer.text).and_then(|all| all.at(["result", "protocolVersion"]));
            let revision = stated.and_then(Json::text).filter(|text| text.len() <= MAX_ID_BYTES);
            let (hello, revision) = (Some(request.clone()), revision.map(String::from));
            *self.session.lock().await = Session { hello, id, revision };
        }
        Ok(answer)
    }

    /// Reports a stream's messages until it ends, or gives the answer to `awaited`.
    async fn relay(
        &self,
        mut response: Response,
        events: &mut Events,
        awaited: Option<&Id>,
    ) -> Result<Option<Incoming>, Fault> {
        while let Ok(Some(chunk)) = response.chunk().await {
            let mut rest = &*chunk;
            while let Some(message) = events.next(&mut rest).await? {
                let envelope = Envelope::parse(&message.text).filter(|one| one.method.is_none());
                if awaited.is_some() && envelope.and_then(|one| one.id()).as_ref() == awaited {
                    // Only a response that was read to its end leaves its connection for the next.
                    tokio::spawn(timeout(PROMPTLY, async move { response.chunk().await }));
                    return Ok(Some(message));
                }
                self.reports.send(Report::Message(message)).await.ok();
            }
        }
        Ok(None)
    }

    /// Follows the stream on which a session's server speaks unasked, if it has one.
    async fn listen(self: Arc<Self>) {
        let mut events = Events::new(&self.budget);
        loop {
            let session = self.session.lock().await.id.clone();
            let mut stream = self.get(&events).await;
            while let Some(response) = stream {
                if let Err(fault) = self.relay(response, &mut events, None).await {
                    eprintln!("postroom: {fault}");
                    // Taking the stream up again would bring the same event.
                    events.last_id = None;
                }
                stream = self.resume(&mut events).await;
            }
            // It has none, or has gone. A renewed session is worth another try.
            while self.session.lock().await.id == session {
                sleep(RETRY).await;
            }
            events = Events::new(&self.budget);
        }
    }

    async fn resume(&self, events: &mut Events) -> Option<Response> {
        events.restart();
        sleep(events.retry.unwrap_or(RETRY).max(RETRY / 20)).await;
        self.get(events).await
    }

    async fn get(&self, events: &Events) -> Option<Response> {
        let mut request = self.build(Method::GET, &self.url, None).await;
        if let Some(id) = &events.last_id {
            request = request.header("Last-Event-ID", id);
        }
        request.send().await.ok().filter(is_stream)
    }
}

async fn plain_answer(
    request: &Outgoing,
    mut response: Response,
    budget: &Budget,
) -> Result<Incoming, Fault> {
    let (status, mut body) = (response.status().as_u16(), Collector::new(budget.clone()));
    let broken_off = |error| Fault::BrokenOff(cause(error));
    while status != 413
        && let Some(chunk) = response.chunk().await.map_err(broken_off)?
    {
        body.push(&chunk).await?;
    }
    let answer = body.finish().await?;
    let envelope = Envelope::parse(&answer.text).filter(|envelope| envelope.jsonrpc.is_some());
    let advice = match (status, envelope) {
        (413, _) => too_large(request),
        (_, Some(envelope)) if envelope.id() == request.id => return Ok(answer),
        (401 | 403, _) => "give it credentials with --header-env Header-Name=VARIABLE".into(),
        // A server that turns a request down unread does not know its id.
        (_, Some(Envelope { error: Some(error), .. })) => {
            return Ok(answer.with_text(rpc::with_error(request.id.as_ref(), error.get())));
        }
        (300..=399, _) => "it has moved; give --url the new address".into(),
        _ => format!("that is no MCP answer, so check --url. It said: {}", excerpt(&answer.text)),
    };
    Err(Fault::Status { status, advice })
}

fn too_large(request: &Outgoing) -> String {
    let files = match request.body.file_bytes() {
        0 => String::new(),
        bytes => format!(" (its files have {}, and base64 adds a third)", HumanSize(bytes)),
    };
    format!(
        "the request is too large for it{files}. Send fewer or smaller files, or run that server \
         on stdio behind the gateway, where far more fits"
    )
}

fn is_stream(response: &Response) -> bool {
    let media_type = response.headers().get(CONTENT_TYPE);
    response.status().is_success()
        && media_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// "Value Encoding" in the specification of Streamable HTTP.
fn header_safe(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim() == value
        && !(value.starts_with("=?base64?") && value.ends_with("?="));
    if is_plain {
        return value.to_owned();
    }
    format!("=?base64?{}?=", base64_simd::STANDARD.encode_to_string(value))
}

/// The innermost cause, without the address, which may hold a secret.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

const ACCEPTED: &str = "application/json, text/event-stream";
const REVISION: &str = "MCP-Protocol-Version";
const SESSION: &str = "Mcp-Session-Id";
const PROMPTLY: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(1);
