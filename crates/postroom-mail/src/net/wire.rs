//! A connection on which no step can wait for ever, or take in without end.

use std::io;
use std::time::Duration;

use futures_util::FutureExt;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::stream::Stream;
use super::{Secret, Server};
use crate::budget::{Budget, Meter};
use crate::{Error, Limit, Result};

/// How long a server that has let us in may stay silent in the middle of a step.
pub(crate) const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Wire {
    stream: BufReader<Box<dyn Stream>>,
    server: String,
    /// The longest silence that is waited out.
    pub(crate) patience: Duration,
    /// The bytes sent since the server last spoke, which may still be on their way to it.
    unanswered: u64,
    /// What the exchange under way has taken of its budget.
    pub(crate) meter: Meter,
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
        let meter = Budget::BEFORE_LOGIN.start();
        Self { stream, server, patience: FIRST_PATIENCE, unanswered: 0, meter }
    }

    /// Begins TLS. Whatever came before it and is still unread is dropped, as it is unprotected.
    pub(crate) async fn start_tls(self, server: &Server) -> Result<Self> {
        let (name, silent) = (self.server.clone(), self.silent());
        let host = ServerName::try_from(server.endpoint.host.clone())
            .map_err(|error| Error::Tls { server: name.clone(), cause: error.to_string() })?;
        let connector = TlsConnector::from(server.tls.clone());
        let handshake = timeout(self.patience, connector.connect(host, self.stream.into_inner()));
        match handshake.await.map_err(|_| silent)? {
            Ok(stream) => {
                if let Secret::Kept(keeper) = &server.secret
                    && let Some([certificate, ..]) = stream.get_ref().1.peer_certificates()
                {
                    keeper.presented(&name, certificate);
                }
                Ok(Self::over(stream, name))
            }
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
            self.consume(used)?;
            if line.len() > limit {
                return Err(Error::OverBudget(Limit::Line(limit as u64)));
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
        mut sink: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<()> {
        self.meter.expect(length)?;
        while length > 0 {
            let arrived = self.fill().await?;
            let piece = arrived.get(..length).unwrap_or(arrived);
            sink(piece)?;
            let used = piece.len();
            self.consume(used)?;
            length -= used;
        }
        Ok(())
    }

    pub(crate) async fn send(&mut self, bytes: &[u8]) -> Result<()> {
        // In pieces, so that patience bounds a stall and not a slow line.
        for piece in bytes.chunks(BUFFER) {
            let limit = self.stall_timeout();
            let write = async {
                self.stream.write_all(piece).await?;
                self.stream.flush().await
            };
            timeout(limit, write).await.map_err(|_| self.silent())?.map_err(|_| self.lost())?;
            self.unanswered += piece.len() as u64;
            self.meter.count_sent(piece.len());
        }
        Ok(())
    }

    /// Sends a message at the pace of the link. When this returns or is dropped, little of it is
    /// still queued on this computer. `on_progress` is told how many bytes have gone so far.
    pub(crate) async fn upload(
        &mut self,
        chunks: impl Iterator<Item = io::Result<Vec<u8>>>,
        on_progress: impl Fn(u64),
    ) -> Result<()> {
        // Where the system lacks the option the message still goes, only with a longer queue.
        self.stream.get_ref().limit_unsent(Some(MOST_UNSENT)).ok();
        let mut sent = 0;
        for chunk in chunks {
            for piece in chunk?.chunks(BUFFER) {
                self.send(piece).await?;
                sent += piece.len() as u64;
                on_progress(sent);
            }
        }
        // Pipelined commands must be able to queue while the server writes their first answers.
        self.stream.get_ref().limit_unsent(None).ok();
        Ok(())
    }

    /// Whether the server has said something unasked, or has hung up. It does not wait.
    pub(crate) fn has_news(&mut self) -> bool {
        self.stream.fill_buf().now_or_never().is_some()
    }

    /// The server, as `host:port`.
    pub(crate) fn server(&self) -> &str {
        &self.server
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
        Error::Silent { server: self.server.clone(), seconds: self.stall_timeout().as_secs() }
    }

    /// Routers, tunnels and virus scanners take in an upload faster than they pass it on, and the
    /// server is not silent for as long as that may take.
    fn stall_timeout(&self) -> Duration {
        self.patience + Duration::from_secs(self.unanswered.min(MOST_IN_TRANSIT) / TRANSIT_RATE)
    }

    fn consume(&mut self, bytes: usize) -> Result<()> {
        self.stream.consume(bytes);
        self.meter.count_received(bytes)
    }

    async fn fill(&mut self) -> Result<&[u8]> {
        match timeout(self.stall_timeout(), self.stream.fill_buf()).await {
            Ok(Ok([_, ..])) => {
                self.unanswered = 0;
                Ok(self.stream.buffer())
            }
            Ok(_) => Err(self.lost()),
            Err(_) => Err(self.silent()),
        }
    }
}

/// For connecting, greeting and logging in, where a silence usually means a wrong port.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const BUFFER: usize = 32 * 1024;
const MOST_UNSENT: u32 = 32 * 1024;
const MOST_IN_TRANSIT: u64 = 2 << 20;
/// In bytes a second.
const TRANSIT_RATE: u64 = 16 * 1024;

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn an_upload_that_is_still_on_its_way_is_not_a_silent_server() {
        let (near, mut far) = tokio::io::duplex(1 << 20);
        let mut wire = Wire::over(near, "test".into());
        wire.patience = Duration::from_millis(1);
        wire.upload([Ok(vec![0; 1 << 20])].into_iter(), drop).await.unwrap();
        let slow_link = async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            far.read_exact(&mut vec![0; 1 << 20]).await.unwrap();
            far.write_all(b"OK\r\n").await.unwrap();
        };
        let mut line = Vec::new();
        assert_eq!(tokio::join!(wire.read_line(&mut line, 9), slow_link).0, Ok(()));
        assert!(matches!(wire.read_line(&mut line, 9).await, Err(Error::Silent { .. })));
    }
}
