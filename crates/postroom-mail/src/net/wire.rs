//! A connection on which no step can wait for ever.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::Server;
use crate::{Error, Result};

/// How long a server that has let us in may stay silent in the middle of a step.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Wire {
    stream: BufReader<Box<dyn Stream>>,
    server: String,
    /// The longest silence that is waited out.
    pub(crate) patience: Duration,
}

impl Wire {
    /// Connects, with TLS unless the endpoint leaves that to [`Self::start_tls`].
    pub(crate) async fn connect(server: &Server) -> Result<Self> {
        let (endpoint, name) = (&server.endpoint, server.endpoint.to_string());
        let unreachable = |cause: String| Error::Unreachable { server: name.clone(), cause };

        let socket = timeout(FIRST_PATIENCE, server.connect())
            .await
            .map_err(|_| unreachable("the connection timed out".into()))?
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
            .map_err(|error| unreachable(error.to_string()))?;

        let wire = Self::over(socket, name);
        if endpoint.starttls { Ok(wire) } else { wire.start_tls(server).await }
    }

    pub(crate) fn over(stream: impl Stream + 'static, server: String) -> Self {
        let stream = BufReader::with_capacity(BUFFER, Box::new(stream) as Box<dyn Stream>);
        Self { stream, server, patience: FIRST_PATIENCE }
    }

    /// Begins TLS. Whatever came before it and is still unread is dropped, as it is unprotected.
    pub(crate) async fn start_tls(self, server: &Server) -> Result<Self> {
        let (name, silent) = (self.server.clone(), self.silent());
        let host = ServerName::try_from(server.endpoint.host.clone())
            .map_err(|error| Error::Tls { server: name.clone(), cause: error.to_string() })?;
        let connector = TlsConnector::from(server.tls.clone());
        let handshake = timeout(self.patience, connector.connect(host, self.stream.into_inner()));
        match handshake.await.map_err(|_| silent)? {
            Ok(stream) => Ok(Self::over(stream, name)),
            Err(error) => Err(match error.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(cause)) => {
                    Error::Certificate { server: name, cause: cause.to_string() }
                }
                _ => Error::Tls { server: name, cause: error.to_string() },
            }),
        }
    }

    /// Appends one line to `line`, without its end, while `line` stays within `limit` bytes.
    pub(crate) async fn read_line(&mut self, line: &mut Vec<u8>, limit: usize) -> Result<()> {
        loop {
            let arrived = self.fill().await?;
            let end = memchr::memchr(b'\n', arrived);
            let piece = end.and_then(|end| arrived.get(..end)).unwrap_or(arrived);
            line.extend_from_slice(piece);
            let used = piece.len() + usize::from(end.is_some());
            self.stream.consume(used);
            if line.len() > limit {
                return Err(self.garbled("a line without end"));
            }
            if end.is_some() {
                line.pop_if(|last| *last == b'\r');
                return Ok(());
            }
        }
    }

    /// Passes the next `length` bytes to `sink` as they arrive.
    pub(crate) async fn read_into(
        &mut self,
        mut length: usize,
        sink: &mut (impl io::Write + Send),
    ) -> Result<()> {
        while length > 0 {
            let arrived = self.fill().await?;
            let piece = arrived.get(..length).unwrap_or(arrived);
            sink.write_all(piece)?;
            let used = piece.len();
            self.stream.consume(used);
            length -= used;
        }
        Ok(())
    }

    pub(crate) async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        // In pieces, so that patience bounds a stall and not a slow line.
        for piece in bytes.chunks(BUFFER) {
            let write = async {
                self.stream.write_all(piece).await?;
                self.stream.flush().await
            };
            timeout(self.patience, write)
                .await
                .map_err(|_| self.silent())?
                .map_err(|_| self.lost())?;
        }
        Ok(())
    }

    /// Whether the server has said something unasked, or has hung up. It does not wait.
    pub(crate) fn has_news(&mut self) -> bool {
        self.stream.fill_buf().now_or_never().is_some()
    }

    pub(crate) fn lost(&self) -> Error {
        Error::Lost { server: self.server.clone() }
    }

    pub(crate) fn garbled(&self, fault: &str) -> Error {
        Error::Garbled { server: self.server.clone(), fault: fault.to_owned() }
    }

    pub(crate) fn no_starttls(&self) -> Error {
        Error::Tls { server: self.server.clone(), cause: "it does not offer STARTTLS".into() }
    }

    fn silent(&self) -> Error {
        Error::Silent { server: self.server.clone(), seconds: self.patience.as_secs() }
    }

    async fn fill(&mut self) -> Result<&[u8]> {
        match timeout(self.patience, self.stream.fill_buf()).await {
            Ok(Ok([_, ..])) => Ok(self.stream.buffer()),
            Ok(_) => Err(self.lost()),
            Err(_) => Err(self.silent()),
        }
    }
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// For connecting, greeting and logging in, where a silence usually means a wrong port.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const BUFFER: usize = 32 * 1024;
