//! Where a server is, who logs in to it, and the verified connection to it.

mod admission;
mod stream;
mod tls;
mod wire;

use std::net::IpAddr;
use std::sync::Arc;
use std::{fmt, io};

use async_trait::async_trait;
use rustls::pki_types::CertificateDer;
use tokio::net::{TcpStream, lookup_host};

pub use tls::{TrustError, client_config};
pub(crate) use wire::{PATIENCE, Wire};

use crate::{Error, Result};

/// All that is needed to reach one server and log in.
#[derive(Clone)]
pub struct Server {
    /// Where it is.
    pub endpoint: Endpoint,
    /// The login name.
    pub user: String,
    /// What proves it.
    pub secret: Secret,
    /// Whom to trust, from [`client_config`].
    pub tls: Arc<rustls::ClientConfig>,
}

impl Server {
    /// The proof for this server. It is fetched before connecting, so that no server waits while
    /// a keyring asks the person for leave.
    pub(crate) async fn proof(&self) -> Result<Proof> {
        self.secret.proof_for(&self.endpoint.to_string()).await
    }

    /// Runs `login` in its turn, and tells the secret's keeper if the server calls that wrong.
    pub(crate) async fn log_in<T>(&self, login: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.in_turn(login).await;
        if let (Err(Error::Login { server, .. }), Secret::Kept(keeper)) = (&outcome, &self.secret) {
            keeper.refused(server).await;
        }
        outcome
    }

    /// The very addresses that were judged are connected to, so a name cannot change in between.
    async fn connect(&self) -> io::Result<TcpStream> {
        let Endpoint { host, port, .. } = &self.endpoint;
        let found: Vec<_> = lookup_host((host.as_str(), *port)).await?.collect();
        if let Secret::Kept(keeper) = &self.secret
            && !found.iter().all(|address| keeper.admits(&self.endpoint.to_string(), address.ip()))
        {
            return Err(io::Error::other("it is not at a public address"));
        }
        TcpStream::connect(found.as_slice()).await
    }

    /// The SASL mechanism for `proof`, and its first message in base64.
    pub(crate) fn sasl(&self, proof: &Proof) -> (&'static str, String) {
        let user = &self.user;
        let (mechanism, message) = match proof {
            Proof::Password(password) => ("PLAIN", format!("\0{user}\0{password}")),
            Proof::Token(token) => {
                ("XOAUTH2", format!("user={user}\x01auth=Bearer {token}\x01\x01"))
            }
        };
        (mechanism, encodify::base64::STANDARD.encode(message))
    }

    /// Whether a server that asks for no login may be used all the same.
    pub(crate) fn without_login(&self) -> Result<()> {
        match &self.secret {
            Secret::Kept(keeper) if keeper.needs_login() => {
                Err(self.login_failed(LoginFailure::Disabled, "it offers no AUTH".into()))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn login_failed(&self, failure: LoginFailure, reply: String) -> Error {
        let server = self.endpoint.to_string();
        match failure {
            LoginFailure::Credentials => Error::Login { server, user: self.user.clone(), reply },
            LoginFailure::Disabled => Error::LoginDisabled { server, reply },
            LoginFailure::Unavailable => Error::Unavailable { server, reply },
        }
    }
}

/// Why a server did not let a user in.
#[derive(Clone, Copy)]
pub(crate) enum LoginFailure {
    Credentials,
    Disabled,
    Unavailable,
}

/// What proves a login. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub enum Secret {
    /// A password or app password.
    Password(String),
    /// One that is fetched for each new connection, from a keyring or an OAuth provider.
    Kept(Arc<dyn Keeper>),
}

impl Secret {
    /// The proof to show to `server`, given as `host:port`.
    pub async fn proof_for(&self, server: &str) -> Result<Proof> {
        match self {
            Self::Password(password) => Ok(Proof::Password(password.clone())),
            Self::Kept(keeper) => {
                // On a task of its own: a call that is dropped while a refresh token is being
                // replaced would lose the new one.
                let (keeper, server) = (keeper.clone(), server.to_owned());
                let proof = tokio::spawn(async move { keeper.proof_for(&server).await });
                proof.await.map_err(|error| Error::Secret(error.to_string()))?
            }
        }
    }
}

/// What is shown to a server.
#[derive(Clone)]
pub enum Proof {
    /// A password or app password.
    Password(String),
    /// An OAuth access token, for XOAUTH2.
    Token(String),
}

/// Keeps a secret, and decides which servers may see it.
#[async_trait]
pub trait Keeper: Send + Sync {
    /// A proof that is valid now, for `server`, given as `host:port`.
    async fn proof_for(&self, server: &str) -> Result<Proof>;

    /// Whether `server` may be connected to at an address that its name has led to.
    fn admits(&self, _server: &str, _address: IpAddr) -> bool {
        true
    }

    /// Hears which certificate `server` presented, once that has been verified.
    fn presented(&self, _server: &str, _certificate: &CertificateDer<'_>) {}

    /// Hears that `server` called the secret wrong, before the caller does.
    async fn refused(&self, _server: &str) {}

    /// Whether an outgoing server must accept the secret, and may not simply take mail.
    fn needs_login(&self) -> bool {
        false
    }
}

/// A host, a port and how TLS begins there. There is no way to do without TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// TLS begins with STARTTLS, and not with the first byte.
    pub starttls: bool,
}

impl Endpoint {
    /// Reads `imaps://host:port` or `imap://host:port`. The port may be left out.
    pub fn imap(url: &str) -> Option<Self> {
        Self::parse(url, ("imaps", 993), ("imap", 143))
    }

    /// Reads `smtps://host:port` or `smtp://host:port`. The port may be left out.
    pub fn smtp(url: &str) -> Option<Self> {
        Self::parse(url, ("smtps", 465), ("smtp", 587))
    }

    fn parse(url: &str, implicit: (&str, u16), upgraded: (&str, u16)) -> Option<Self> {
        let url = url::Url::parse(url).ok()?;
        let (_, usual_port) = [implicit, upgraded].into_iter().find(|(s, _)| *s == url.scheme())?;
        if !url.username().is_empty() || url.password().is_some() || url.path().len() > 1 {
            return None;
        }
        Some(Self {
            host: url.host_str()?.trim_matches(['[', ']']).to_lowercase(),
            port: url.port().unwrap_or(usual_port),
            starttls: url.scheme() == upgraded.0,
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}
