//! What every request passes first: the listener, the checks on Host and Origin, and the limits.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::TryStreamExt;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use postroom_files::{HumanSize, is_public_address};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::{Host, Url};

/// The address at which users reach the service.
#[derive(Clone)]
pub(crate) struct Site(pub(crate) Url);

impl Site {
    /// Plain http will do only where no byte leaves this computer.
    pub(crate) fn new(listening: SocketAddr, public_url: Option<Url>) -> Result<Self> {
        let url = public_url.map_or_else(|| format!("http://{listening}").parse(), Ok)?;
        ensure!(
            url.scheme() == "https" || (listening.ip().is_loopback() && is_loopback_http(&url)),
            "off loopback, tokens and passwords need TLS: put a reverse proxy in front, and give its https address as --public-url"
        );
        let site = Self(url);
        ensure!(
            site.at("/") == site.0.as_str(),
            "--public-url must be a host without a path, such as {}",
            site.origin()
        );
        Ok(site)
    }

    pub(crate) fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    pub(crate) fn at(&self, path: &str) -> String {
        self.origin() + path
    }

    /// Keeps other sites' pages out of `routes`, and names that a DNS answer has pointed here.
    pub(crate) fn guard(&self, routes: Router) -> Router {
        let check = async |State(site): State<Self>, request: Request, next: Next| {
            let headers = request.headers();
            let text = |name| {
                headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default())
            };
            if !site.admits(text(header::HOST).unwrap_or_default(), text(header::ORIGIN)) {
                return Failure::Foreign.into_response();
            }
            next.run(request).await
        };
        routes.layer(from_fn_with_state(self.clone(), check))
    }

    /// A proxy or health check may name a replica by its IP address, which no DNS answer can move.
    fn admits(&self, host: &str, origin: Option<&str>) -> bool {
        let Ok(named) = Url::parse(&format!("http://{host}")) else { return false };
        let is_fixed = named.domain().is_none_or(|name| name == "localhost");
        let is_own_page = |origin| {
            origin == self.origin()
                || (is_loopback_http(&named) && origin == format!("http://{host}"))
        };
        (is_fixed || named.host() == self.0.host()) && origin.is_none_or(is_own_page)
    }
}

pub(super) fn is_loopback_http(url: &Url) -> bool {
    url.scheme() == "http"
        && match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
}

/// Where a request came from, for rate limits.
#[derive(Clone, Copy)]
pub(super) struct Caller(pub(super) IpAddr);

impl Caller {
    /// Only a peer on a private network, the reverse proxy, is believed about who called it.
    fn of(peer: IpAddr, headers: &HeaderMap) -> Self {
        let forwarded = headers.get_all("x-forwarded-for").iter().next_back();
        let forwarded =
            forwarded.and_then(|list| list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
        Self(match forwarded.filter(|_| !is_public_address(peer)).unwrap_or(peer).to_canonical() {
            // One subscriber has a whole /64.
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        })
    }
}

/// Tells a response that would never end that the process is stopping.
#[derive(Clone, Default)]
pub(super) struct Stopping(pub(super) CancellationToken);

/// Serves `routes` until the process is asked to stop, and lets the requests in flight end.
///
/// axum's own loop waits for a request's headers for ever.
pub(super) async fn serve(mut listener: TcpListener, site: &Site, routes: Router) -> Result<()> {
    tracing::info!(url = site.at("/mcp"), address = %listener.local_addr()?, "listening");
    let (stopping, connections) = (CancellationToken::new(), TaskTracker::new());
    let mut told_to_stop = pin!(told_to_stop());
    loop {
        tokio::select! {
            biased;
            asked = &mut told_to_stop => break asked?,
            (socket, peer) = axum::serve::Listener::accept(&mut listener) => {
                connections.spawn(converse(socket, peer.ip(), routes.clone(), stopping.clone()));
            }
        }
    }
    tracing::info!("stopping");
    drop(listener);
    stopping.cancel();
    connections.close();
    timeout(LAST_REQUESTS, connections.wait()).await.ok();
    Ok(())
}

async fn converse(socket: TcpStream, peer: IpAddr, routes: Router, stopping: CancellationToken) {
    socket.set_nodelay(true).ok();
    let routes = TowerToHyperService::new(routes);
    let answer = service_fn(|mut request: Request<hyper::body::Incoming>| {
        let caller = Caller::of(peer, request.headers());
        request.extensions_mut().insert(caller);
        request.extensions_mut().insert(Stopping(stopping.clone()));
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(STALL_LIMIT).max_buf_size(64 << 10);
    let mut connection = pin!(http.serve_connection(TokioIo::new(socket), answer));
    if stopping.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

/// Waits for Ctrl-C or a signal to end.
pub(crate) async fn told_to_stop() -> Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut term, mut hangup) =
            (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        tokio::select! {
            _ = term.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        }
    }
    #[cfg(windows)]
    {
        use tokio::signal::windows::{ctrl_break, ctrl_shutdown};
        let (mut broken, mut shutdown) = (ctrl_break()?, ctrl_shutdown()?);
        tokio::select! {
            _ = broken.recv() => Ok(()),
            _ = shutdown.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
        }
    }
}

/// A whole body of at most `limit` bytes, which neither stalls nor trickles.
pub(crate) async fn read_body(body: Body, limit: usize) -> Result<Bytes, Failure> {
    if body.size_hint().lower() > limit as u64 {
        return Err(Failure::TooLarge(limit));
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    let deadline = Instant::now() + 6 * STALL_LIMIT;
    loop {
        match timeout_at(deadline.min(Instant::now() + STALL_LIMIT), chunks.try_next()).await {
            Ok(Ok(None)) => return Ok(bytes.into()),
            Ok(Ok(Some(chunk))) if bytes.len() + chunk.len() > limit => {
                return Err(Failure::TooLarge(limit));
            }
            Ok(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
            _ => return Err(Failure::Stalled),
        }
    }
}

/// The token of an `Authorization: Bearer` header.
pub(crate) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// Why a request was not served.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(
        "the Host or Origin header names another site. The service answers only at its --public-url"
    )]
    Foreign,
    /// With the value for `WWW-Authenticate`.
    #[error("this needs a live bearer token. Sign in by OAuth, or use `postroom token create`")]
    Unauthorized(String),
    #[error("the request is larger than {}. Files go through an upload link", HumanSize(*.0 as u64))]
    TooLarge(usize),
    #[error("the request stalled or broke off")]
    Stalled,
    #[error(
        "the service failed while it worked on this. Look at what was done before repeating it"
    )]
    BrokenOff,
    #[error("there have been too many requests, and nothing was done. Try again later")]
    TooMany,
    #[error("the service cannot reach its database, and nothing was done. Try again in a minute")]
    State(#[from] postroom_state::Error),
}

impl Failure {
    /// Takes in a small `body` first: closing on unread bytes can cost the client this answer.
    pub(super) async fn after(self, body: Body) -> Self {
        read_body(body, LARGEST_FORM).await.ok();
        self
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, code) = match &self {
            Self::Foreign => (StatusCode::FORBIDDEN, "invalid_request"),
            Self::Unauthorized(_) => (StatusCode::UNAUTHORIZED, "invalid_token"),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "invalid_request"),
            Self::Stalled => (StatusCode::REQUEST_TIMEOUT, "invalid_request"),
            Self::BrokenOff => (StatusCode::INTERNAL_SERVER_ERROR, "server_error"),
            Self::TooMany => (StatusCode::TOO_MANY_REQUESTS, "temporarily_unavailable"),
            Self::State(error) => {
                tracing::error!(%error, "the database failed");
                (StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable")
            }
        };
        let body = Json(json!({ "error": code, "error_description": self.to_string() }));
        // The request may be partly unread, so its connection cannot carry another.
        let body = ([(header::CONNECTION, "close")], body);
        match self {
            Self::Unauthorized(challenge) => {
                (status, [(header::WWW_AUTHENTICATE, challenge)], body).into_response()
            }
            _ => (status, body).into_response(),
        }
    }
}

/// The largest JSON-RPC message.
pub(crate) const LARGEST_MESSAGE: usize = 4 << 20;
/// The largest form or OAuth request.
pub(super) const LARGEST_FORM: usize = 16 << 10;
/// It is also how long an unused connection is kept.
const STALL_LIMIT: Duration = Duration::from_secs(10);
/// Longer than a send waits for its verdict.
const LAST_REQUESTS: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use super::*;

    fn site(listening: &str, url: Option<&str>) -> Result<Site> {
        Site::new(listening.parse()?, url.map(str::parse).transpose()?)
    }

    #[test]
    fn plain_http_stays_on_this_computer() {
        assert_eq!(site("[::1]:80", None).unwrap().at("/mcp"), "http://[::1]/mcp");
        assert!(site("0.0.0.0:80", Some("https://mail.example")).is_ok());
        for (listening, url) in [
            ("0.0.0.0:80", None),
            ("0.0.0.0:80", Some("http://localhost")),
            ("127.0.0.1:80", Some("http://mail.example")),
            ("127.0.0.1:80", Some("https://mail.example/mcp")),
        ] {
            assert!(site(listening, url).is_err(), "{listening} {url:?}");
        }
    }

    #[test]
    fn only_the_sites_own_names_and_pages_are_admitted() {
        let site = site("127.0.0.1:80", Some("https://mail.example")).unwrap();
        for (host, origin, admitted) in [
            ("Mail.example:443", Some("https://mail.example"), true),
            ("10.0.0.7:8080", None, true),
            ("localhost:8080", Some("http://localhost:8080"), true),
            ("localhost:8080", Some("http://localhost:9090"), false),
            ("mail.example", Some("http://mail.example"), false),
            ("mail.example", Some("null"), false),
            ("mail.example.other.example", None, false),
            ("", None, false),
        ] {
            assert_eq!(site.admits(host, origin), admitted, "{host} {origin:?}");
        }
    }

    #[test]
    fn only_a_private_peer_is_believed_about_the_caller() {
        let headers = HeaderMap::from_iter([(
            "x-forwarded-for".parse().unwrap(),
            "1.2.3.4, 2a00:1:2:3::9".parse().unwrap(),
        )]);
        let caller = |peer: &str| Caller::of(peer.parse().unwrap(), &headers).0.to_string();
        assert_eq!([caller("127.0.0.1"), caller("5.6.7.8")], ["2a00:1:2:3::", "5.6.7.8"]);
    }
}
