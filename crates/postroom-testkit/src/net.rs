use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::Stack;

/// What an [`Endpoint`] speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// IMAP.
    Imap,
    /// SMTP.
    Smtp,
}

/// A port on 127.0.0.1 that presents its stack's certificate.
#[derive(Clone, Copy, Debug)]
pub struct Endpoint {
    /// What it speaks.
    pub protocol: Protocol,
    /// Whether it begins in plain text and offers STARTTLS.
    pub starttls: bool,
    /// The port.
    pub port: u16,
    /// The stack whose certificate it presents.
    pub stack: &'static Stack,
}

impl Endpoint {
    /// The address as `POSTROOM_IMAP` and `POSTROOM_SMTP` take it.
    pub fn url(&self) -> String {
        let scheme = match self.protocol {
            Protocol::Imap => "imap",
            Protocol::Smtp => "smtp",
        };
        format!("{scheme}{}://127.0.0.1:{}", if self.starttls { "" } else { "s" }, self.port)
    }
}

impl Stack {
    /// The server's side of TLS, with this stack's certificate.
    pub fn acceptor(&self) -> TlsAcceptor {
        let chain = vec![CertificateDer::from_pem_file(self.certificate_file()).expect("a chain")];
        let key = PrivateKeyDer::from_pem_file(self.key_file()).expect("a key");
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        Arc::new(config.expect("TLS settings")).into()
    }

    /// The client's side of TLS, trusting only this stack.
    pub fn connector(&self) -> TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::from_pem_file(self.ca_file()));
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("TLS settings");
        Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into()
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, which loopback does not need"
)]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// A listening port that closes, with all of its connections, when dropped.
pub(crate) struct Listener {
    pub(crate) port: u16,
    task: JoinHandle<()>,
}

impl Listener {
    /// Serves on a runtime of the kit's own, so that a test may block or have none.
    pub(crate) fn start<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output: Send> + Send + 'static,
    {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
            Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime")
        });
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        socket.set_nonblocking(true).expect("a socket that does not block");
        let port = socket.local_addr().expect("its address").port();
        let task = RUNTIME.spawn(async move {
            let listener = TcpListener::from_std(socket).expect("a listener");
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                if client.set_nodelay(true).is_ok() {
                    connections.spawn(serve(client));
                }
            }
        });
        Self { port, task }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A failed assertion in one place must not hide behind a poisoned lock in another.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
