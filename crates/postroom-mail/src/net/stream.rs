//! What a [`Wire`](super::Wire) runs over, and the socket beneath it.

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {
    /// Makes a write wait while `limit` bytes have yet to leave this computer. `None` lifts that.
    fn limit_unsent(&self, _limit: Option<u32>) -> std::io::Result<()> {
        Ok(())
    }
}

impl Stream for TcpStream {
    /// Linux would queue up to 4 MB. Unlike a small send buffer, this limit leaves out what is in
    /// flight, so it does not slow a long, fast link.
    #[cfg(target_os = "linux")]
    fn limit_unsent(&self, limit: Option<u32>) -> std::io::Result<()> {
        socket2::SockRef::from(self).set_tcp_notsent_lowat(limit.unwrap_or(0))
    }
}

impl Stream for TlsStream<Box<dyn Stream>> {
    fn limit_unsent(&self, limit: Option<u32>) -> std::io::Result<()> {
        self.get_ref().0.limit_unsent(limit)
    }
}

#[cfg(any(test, feature = "fuzzing"))]
impl Stream for tokio::io::DuplexStream {}

#[cfg(test)]
impl Stream for std::io::Cursor<Vec<u8>> {}
