//! Requests to one DAV site. Its password goes nowhere else.

use std::error::Error as _;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION};
use reqwest::{Client, Method, StatusCode, redirect};
use url::{Host, Url};

use super::budget::Budget;
use super::xml::{self, Resource};
use crate::{Error, Result};

/// Says whether an IP address may be connected to.
pub type AddressFilter = Arc<dyn Fn(IpAddr) -> bool + Send + Sync>;

/// Gives the password when a request needs it.
#[async_trait]
pub trait Password: Send + Sync {
    /// The password for the server at `host:port`, or why it gets none.
    async fn for_server(&self, server: &str) -> std::result::Result<String, String>;
}

#[async_trait]
impl Password for String {
    async fn for_server(&self, _: &str) -> std::result::Result<Self, Self> {
        Ok(self.clone())
    }
}

/// A DAV server and a login to it. It has no `Debug`, so that the password cannot reach a log.
#[derive(Clone)]
pub struct Server {
    pub(super) url: Url,
    user: String,
    password: Arc<dyn Password>,
    tls: Arc<rustls::ClientConfig>,
    filter: Option<AddressFilter>,
    client: OnceLock<Client>,
}

impl Server {
    /// `url` is any address on the server: the rest is found from there.
    pub fn new(
        url: &str,
        user: &str,
        password: impl Password + 'static,
        tls: Arc<rustls::ClientConfig>,
    ) -> Result<Self> {
        let url = Url::parse(url.trim()).ok().filter(is_private_enough).ok_or(Error::Address)?;
        let (user, password) = (user.to_owned(), Arc::new(password));
        Ok(Self { url, user, password, tls, filter: None, client: OnceLock::new() })
    }

    /// The `host:port` of an address, if [`Server::new`] takes it.
    pub fn authority(url: &str) -> Option<String> {
        let url = Url::parse(url.trim()).ok().filter(is_private_enough)?;
        Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?))
    }

    /// Connects only to addresses that `filter` allows, whatever names and redirects lead to.
    pub fn restricted(self, filter: AddressFilter) -> Self {
        Self { filter: Some(filter), client: OnceLock::new(), ..self }
    }

    /// A PROPFIND or REPORT, and the resources that it answers with.
    pub(super) async fn ask(
        &self,
        method: &str,
        url: &Url,
        depth: &str,
        body: String,
    ) -> Result<Vec<Resource>> {
        self.ask_within(&Budget::new(), method, url, depth, body).await
    }

    /// The resources that one REPORT finds in all of `collections`, which share `budget`.
    pub(super) async fn report(
        &self,
        budget: &Budget,
        collections: &[Url],
        query: &str,
    ) -> Result<Vec<Resource>> {
        if collections.len() > MOST_COLLECTIONS {
            return Err(Error::OverBudget("1,000 calendars or address books"));
        }
        let reports = collections.iter().map(|url| async {
            match self.ask_within(budget, "REPORT", url, "1", query.to_owned()).await {
                // It has been deleted since it was found.
                Err(Error::Refused(404 | 410)) => Ok(Vec::new()),
                answer => answer,
            }
        });
        stream::iter(reports.collect::<Vec<_>>()).buffered(REQUESTS_AT_ONCE).try_concat().await
    }

    async fn ask_within(
        &self,
        budget: &Budget,
        method: &str,
        url: &Url,
        depth: &str,
        body: String,
    ) -> Result<Vec<Resource>> {
        let headers = [("Depth", depth), (CONTENT_TYPE.as_str(), "application/xml; charset=utf-8")];
        let reply = self.send_within(budget, method, url, &headers, body).await?;
        if reply.status != StatusCode::MULTI_STATUS {
            return Err(Error::Refused(reply.status.as_u16()));
        }
        xml::resources(&reply.text, &reply.url, budget)?
            .ok_or_else(|| self.garbled("its answer is not XML"))
    }

    /// One request, with its redirects followed as far as they stay on the site.
    pub(super) async fn send(
        &self,
        method: &str,
        url: &Url,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<Reply> {
        self.send_within(&Budget::new(), method, url, headers, body).await
    }

    async fn send_within(
        &self,
        budget: &Budget,
        method: &str,
        url: &Url,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<Reply> {
        let changes = matches!(method, "PUT" | "DELETE");
        let method = Method::from_bytes(method.as_bytes()).map_err(|_| Error::Address)?;
        let home = Self::authority(self.url.as_str()).ok_or(Error::Address)?;
        let password = self.password.for_server(&home).await.map_err(Error::NoPassword)?;
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            self.check(&url)?;
            let request = self.client()?.request(method.clone(), url.clone());
            let request = headers
                .iter()
                .fold(request, |request, (name, value)| request.header(*name, *value));
            let request = request.basic_auth(&self.user, Some(&password)).body(body.clone());
            let mut response =
                request.send().await.map_err(|error| self.failure(&error, changes))?;

            let (status, headers) = (response.status(), response.headers().clone());
            let location = headers.get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            if let Some(location) = location.filter(|_| status.is_redirection()) {
                url = location;
                continue;
            }
            if status == StatusCode::UNAUTHORIZED {
                return Err(Error::Login { server: self.name(), user: self.user.clone() });
            }
            let mut bytes = Vec::new();
            while let Some(chunk) =
                response.chunk().await.map_err(|error| self.failure(&error, changes))?
            {
                if bytes.len() + chunk.len() > MOST_BYTES {
                    return Err(Error::OverBudget("64 MiB in all"));
                }
                budget.spend(chunk.len())?;
                bytes.extend(chunk);
            }
            let text = String::from_utf8(bytes).or_else(|broken| {
                // Each stray byte becomes three.
                budget.spend(3 * broken.as_bytes().len())?;
                Ok::<_, Error>(String::from_utf8_lossy(broken.as_bytes()).into_owned())
            })?;
            return Ok(Reply { url, status, headers, text });
        }
        Err(self.garbled("it redirects without end"))
    }

    pub(super) fn name(&self) -> String {
        site_name(&self.url)
    }

    pub(super) fn garbled(&self, fault: &'static str) -> Error {
        Error::Garbled { server: self.name(), fault }
    }

    fn check(&self, url: &Url) -> Result<()> {
        if !is_private_enough(url) || !is_same_site(&self.url, url) {
            return Err(Error::OtherSite { server: self.name(), other: site_name(url) });
        }
        // An address that needs no look-up never reaches the resolver.
        match ip_address(url).zip(self.filter.as_ref()) {
            Some((address, filter)) if !filter(address) => {
                Err(Error::OutOfReach { server: self.name() })
            }
            _ => Ok(()),
        }
    }

    fn client(&self) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let builder = Client::builder()
            .tls_backend_preconfigured((*self.tls).clone())
            .no_proxy()
            .no_gzip()
            .redirect(redirect::Policy::none())
            .user_agent(concat!("postroom/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(45));
        let builder = match self.filter.clone() {
            Some(filter) => builder.dns_resolver(FilteringResolver(filter)),
            None => builder,
        };
        let client = builder.build().map_err(|error| self.failure(&error, false))?;
        Ok(self.client.get_or_init(|| client))
    }

    fn failure(&self, error: &reqwest::Error, changes: bool) -> Error {
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let (server, cause) =
            (self.name(), root.map_or_else(|| "no answer".into(), ToString::to_string));
        match root {
            Some(root) if root.is::<Filtered>() => Error::OutOfReach { server },
            _ if changes && !error.is_connect() && !error.is_builder() => {
                Error::Interrupted { server, cause }
            }
            _ => Error::Unreachable { server, cause },
        }
    }
}

pub(super) struct Reply {
    /// Where the redirects ended.
    pub(super) url: Url,
    pub(super) status: StatusCode,
    headers: HeaderMap,
    pub(super) text: String,
}

impl Reply {
    pub(super) fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        self.headers.get_all(name).iter().filter_map(|value| value.to_str().ok())
    }

    pub(super) fn successful(self) -> Result<Self> {
        match self.status {
            status if status.is_success() => Ok(self),
            StatusCode::NOT_FOUND | StatusCode::GONE => Err(Error::Gone),
            StatusCode::PRECONDITION_FAILED => Err(Error::Conflict),
            status => Err(Error::Refused(status.as_u16())),
        }
    }
}

struct FilteringResolver(AddressFilter);

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let filter = self.0.clone();
        Box::pin(async move {
            let found: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            match found.iter().all(|address| filter(address.ip())) {
                true => Ok(Box::new(found.into_iter()) as Addrs),
                false => Err(Filtered.into()),
            }
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the address is not allowed")]
struct Filtered;

/// Whether a password sent there stays between this computer and that server.
fn is_private_enough(url: &Url) -> bool {
    let is_loopback =
        url.domain() == Some("localhost") || ip_address(url).is_some_and(|ip| ip.is_loopback());
    url.password().is_none() && (url.scheme() == "https" || url.scheme() == "http" && is_loopback)
}

/// The same origin, a host below it, or another host of a provider that spreads its users.
fn is_same_site(home: &Url, other: &Url) -> bool {
    let is_below = |url: &Url, parent: &str| {
        let rest = url.domain().and_then(|host| host.strip_suffix(parent));
        url.scheme() == "https" && rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    home.origin() == other.origin()
        || home.domain().is_some_and(|host| is_below(other, host))
        || SPREAD_PROVIDERS.iter().any(|site| is_below(home, site) && is_below(other, site))
}

fn ip_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

fn site_name(url: &Url) -> String {
    url.origin().ascii_serialization()
}

const MOST_REDIRECTS: usize = 5;
const MOST_BYTES: usize = 64 << 20;
const MOST_COLLECTIONS: usize = 1000;
const REQUESTS_AT_ONCE: usize = 32;
/// iCloud answers at `caldav.icloud.com`, and keeps calendars at `p42-caldav.icloud.com`.
const SPREAD_PROVIDERS: [&str; 2] = ["icloud.com", "icloud.com.cn"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_its_host_and_those_below_it() {
        for (home, other, same) in [
            ("https://example.org", "https://dav.example.org:8443/x", true),
            ("https://caldav.icloud.com", "https://p42-caldav.icloud.com/1/", true),
            ("https://example.org", "https://badexample.org", false),
            ("https://example.org", "http://example.org", false),
            ("https://ann.example.org", "https://bob.example.org", false),
            ("https://example.org", "https://p42-caldav.icloud.com", false),
            ("http://127.0.0.1:5232", "http://127.0.0.1:5233", false),
        ] {
            assert_eq!(
                is_same_site(&home.parse().unwrap(), &other.parse().unwrap()),
                same,
                "{other}"
            );
        }
    }
}
