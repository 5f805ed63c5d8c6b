//! Fetching from addresses that a model or a stranger chose.

mod address;
mod file;

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub use address::is_public_address;
use async_trait::async_trait;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, RequestBuilder, Response, header, redirect};
use rustls::ClientConfig;
use tokio::time::timeout;
use url::{Host, Url};

use crate::SpoolError;

/// An https client that reaches only [public addresses](is_public_address). Cheap to clone.
///
/// The rule is applied to the very addresses that are connected to, at every redirect. It uses no
/// proxy, sends no cookie or referrer, and gives up after 5 redirects or 60 seconds.
#[derive(Clone, Debug)]
pub struct Fetcher {
    guarded: Client,
    unguarded: Client,
    exempt: Arc<[(Host, u16)]>,
    time_limit: Duration,
    follows_redirects: bool,
}

impl Fetcher {
    /// `exempt` is a comma-separated list of `host:port` that need not be public, or empty.
    pub fn new(tls: &ClientConfig, exempt: &str) -> Result<Self, FetchError> {
        let builder = || {
            Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .no_proxy()
                .no_gzip()
                .redirect(redirect::Policy::none())
                .connect_timeout(Duration::from_secs(15))
                .user_agent(concat!("postroom/", env!("CARGO_PKG_VERSION")))
        };
        let entries = exempt.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        Ok(Self {
            guarded: builder().dns_resolver(PublicOnly).build()?,
            unguarded: builder().build()?,
            exempt: entries.map(exemption).collect::<Result<_, _>>()?,
            time_limit: Duration::from_secs(60),
            follows_redirects: true,
        })
    }

    /// Another limit on a whole fetch, redirects included.
    #[must_use]
    pub fn with_time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Takes a redirect as a failure, for a document that counts only at its own address.
    #[must_use]
    pub fn without_redirects(mut self) -> Self {
        self.follows_redirects = false;
        self
    }

    /// A small document, such as autoconfiguration or a client's metadata.
    pub async fn get(
        &self,
        url: &Url,
        max_bytes: u64,
        hosts: &dyn HostCheck,
    ) -> Result<Vec<u8>, FetchError> {
        let spool =
            self.in_time(async { file::spool(self.follow(url, hosts).await?, max_bytes).await });
        Ok(spool.await?.finish("", None).await?.to_vec().await.map_err(SpoolError::Io)?)
    }

    /// Posts a form. A redirect is an error, since RFC 8058 §3.1 forbids one.
    pub async fn post_form(
        &self,
        url: &Url,
        fields: &[(&str, &str)],
        hosts: &dyn HostCheck,
    ) -> Result<(), FetchError> {
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.in_time(async {
            let request = self.client(url, hosts).await?.post(url.clone()).body(body);
            let request = request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
            successful(send(request).await?).map(drop)
        })
        .await
    }

    async fn follow(&self, url: &Url, hosts: &dyn HostCheck) -> Result<Response, FetchError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = send(self.client(&url, hosts).await?.get(url.clone())).await?;
            let location =
                response.headers().get(header::LOCATION).filter(|_| self.follows_redirects);
            let Some(next) = location.filter(|_| response.status().is_redirection()) else {
                return successful(response);
            };
            let next = url.join(&String::from_utf8_lossy(next.as_bytes()));
            url = next.map_err(|_| FetchError::NotHttps)?;
        }
        Err(FetchError::TooManyRedirects)
    }

    /// The client that may request `url`. An IP literal never reaches a resolver, so it is judged here.
    async fn client(&self, url: &Url, hosts: &dyn HostCheck) -> Result<&Client, FetchError> {
        let ("https", Some(host), Some(port)) =
            (url.scheme(), url.host(), url.port_or_known_default())
        else {
            return Err(FetchError::NotHttps);
        };
        hosts.permit(host.to_string().trim_end_matches('.')).await.map_err(FetchError::Host)?;
        match host {
            _ if self.exempt.contains(&(host.to_owned(), port)) => Ok(&self.unguarded),
            Host::Ipv4(address) if !is_public_address(address.into()) => Err(FetchError::NotPublic),
            Host::Ipv6(address) if !is_public_address(address.into()) => Err(FetchError::NotPublic),
            _ => Ok(&self.guarded),
        }
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, FetchError>>,
    ) -> Result<T, FetchError> {
        timeout(self.time_limit, work).await.map_err(|_| FetchError::TimedOut(self.time_limit))?
    }
}

/// The caller's own rule on hosts, asked before each request and before its name is looked up.
#[async_trait]
pub trait HostCheck: Send + Sync {
    /// `host` is in lower case, without port or final dot. An error is the refusal's text.
    async fn permit(&self, host: &str) -> Result<(), String>;
}

/// Adds nothing to the public-address rule.
#[derive(Clone, Copy, Debug)]
pub struct AnyHost;

#[async_trait]
impl HostCheck for AnyHost {
    async fn permit(&self, _: &str) -> Result<(), String> {
        Ok(())
    }
}

/// Why a fetch gave nothing. No message repeats what the server said.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// An entry of the exemption list is malformed.
    #[error("{0:?} is not of the form host:port")]
    Exemption(String),
    /// The address, or a redirect, is not https.
    #[error("only https addresses are fetched, and this is not one or redirects away from one")]
    NotHttps,
    /// The address, or a redirect, leads into a private network.
    #[error("only public addresses are fetched, and this leads to a private or local one")]
    NotPublic,
    /// The caller's [`HostCheck`] refused.
    #[error("{0}")]
    Host(String),
    /// There were more than five redirects.
    #[error("the address redirects more than {MAX_REDIRECTS} times")]
    TooManyRedirects,
    /// The time limit passed.
    #[error("the fetch did not finish within {} seconds", .0.as_secs())]
    TimedOut(Duration),
    /// The server answered with this status.
    #[error("the server answered with HTTP status {0}")]
    Status(u16),
    /// A web page came where a file was expected.
    #[error(
        "the address gave a web page, probably a sign-in or preview page, and not the file (to \
         take the page itself, give a filename that ends in .html)"
    )]
    WebPage,
    /// The body is empty.
    #[error("the server sent an empty file")]
    Empty,
    /// The name, connection, certificate or body failed.
    #[error("the fetch failed: {0}")]
    Transport(String),
    /// The body is too large, or could not be kept.
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut cause: &dyn Error = &error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        match cause.downcast_ref() {
            Some(Self::NotPublic) => Self::NotPublic,
            _ => Self::Transport(cause.to_string()),
        }
    }
}

/// The connection uses the addresses judged here, so a name cannot answer differently in between.
struct PublicOnly;

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if !found.iter().all(|address| is_public_address(address.ip())) {
                return Err(FetchError::NotPublic.into());
            }
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

async fn send(request: RequestBuilder) -> Result<Response, FetchError> {
    Ok(request.header(header::ACCEPT_ENCODING, "identity").send().await?)
}

fn successful(response: Response) -> Result<Response, FetchError> {
    let status = response.status();
    // No range was asked for, so a part is not the file.
    let is_whole = status.is_success() && status != reqwest::StatusCode::PARTIAL_CONTENT;
    is_whole.then_some(response).ok_or(FetchError::Status(status.as_u16()))
}

fn exemption(entry: &str) -> Result<(Host, u16), FetchError> {
    let parts = entry.rsplit_once(':');
    parts
        .and_then(|(host, port)| Some((Host::parse(host).ok()?, port.parse().ok()?)))
        .ok_or_else(|| FetchError::Exemption(entry.to_owned()))
}

const MAX_REDIRECTS: usize = 5;
