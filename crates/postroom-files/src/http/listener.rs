//! Where links point: a public address, or a listener on this computer.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OnceCell, oneshot};

use super::header_text;
use crate::Transfers;

#[derive(Clone)]
pub(crate) enum Base {
    Public(Arc<str>),
    Loopback(Arc<OnceCell<Listener>>),
}

impl Base {
    /// The start of every link, and the listener's port if there is one, starting it if need be.
    pub(crate) async fn address(&self, transfers: &Transfers) -> io::Result<(String, Option<u16>)> {
        match self {
            Self::Public(url) => Ok((url.to_string(), None)),
            Self::Loopback(cell) => {
                let port = cell.get_or_try_init(|| Listener::start(transfers)).await?.port;
                Ok((format!("http://127.0.0.1:{port}"), Some(port)))
            }
        }
    }

    pub(crate) fn port(&self) -> Option<u16> {
        match self {
            Self::Public(_) => None,
            Self::Loopback(cell) => cell.get().map(|listener| listener.port),
        }
    }
}

impl Default for Base {
    fn default() -> Self {
        Self::Loopback(Arc::default())
    }
}

/// Serves until it is dropped.
pub(crate) struct Listener {
    port: u16,
    _stop: oneshot::Sender<()>,
}

impl Listener {
    async fn start(transfers: &Transfers) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = socket.local_addr()?.port();
        let socket = socket.tap_io(|connection| drop(connection.set_nodelay(true)));
        let router = transfers.router().layer(from_fn_with_state(port, only_our_own));
        let (stop, stopped) = oneshot::channel();
        let server = axum::serve(socket, router).with_graceful_shutdown(async {
            stopped.await.ok();
        });
        tokio::spawn(server.into_future());
        Ok(Self { port, _stop: stop })
    }
}

/// Whether the listener of another process is still there.
pub(crate) async fn is_listening(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok()
}

/// Keeps out other sites' pages, and names that a DNS answer has pointed at this computer.
async fn only_our_own(State(port): State<u16>, request: Request, next: Next) -> Response {
    let host = header_text(request.headers(), header::HOST).unwrap_or_default();
    let is_our_host = ["127.0.0.1", "localhost"]
        .iter()
        .any(|name| host.eq_ignore_ascii_case(&format!("{name}:{port}")));
    let origin = request.headers().get(header::ORIGIN);
    if is_our_host && origin.is_none_or(|origin| *origin == format!("http://{host}")) {
        return next.run(request).await;
    }
    (StatusCode::FORBIDDEN, "Use the link exactly as it was given.\n").into_response()
}
