//! Finding an address's servers, in the order of draft-ietf-mailmaint-autoconfig.
//!
//! DNS can be forged, so what is found here must be shown to the person before it gets a password.

use async_trait::async_trait;
use hickory_resolver::proto::rr::{RData, RecordType};
use postroom_mail::Address;
use postroom_mail::net::Endpoint;
use postroom_mail::provider::Provider;

use crate::settings::Route;

/// An address's servers.
#[derive(Debug, PartialEq)]
pub(crate) struct Found {
    pub(crate) imap: Route,
    pub(crate) smtp: Option<Route>,
    /// The login name, where it is not the address.
    pub(crate) user: Option<String>,
    /// Who says so, for the person to judge.
    pub(crate) source: String,
}

/// The questions that discovery asks of the network. A failure is no answer.
#[async_trait]
pub(crate) trait Lookups: Sync {
    async fn page(&self, url: &str) -> Option<String>;

    /// The hosts and ports of the MX or SRV records of `name`, best first.
    async fn records(&self, name: &str, kind: RecordType) -> Vec<(String, u16)>;
}

pub(crate) async fn discover(address: &Address, network: &impl Lookups) -> Option<Found> {
    let domain = address.domain();
    if let Some(provider) = Provider::of_domain(domain) {
        return Found::of(provider, "postroom's table of providers".into());
    }
    // Asked all at once, so that those which do not answer cost one timeout in all.
    let (published, mx, announced) = tokio::join!(
        autoconfig(address, domain, network),
        network.records(domain, RecordType::MX),
        srv(domain, network)
    );
    if published.is_some() {
        return published;
    }
    let Some((host, _)) = mx.first() else { return announced };
    match Provider::of_mx(host) {
        Some(provider) => Found::of(provider, format!("the MX record of {domain}, {host}")),
        None => match host
            .split_once('.')
            .map(|(_, above)| above)
            .filter(|above| above.contains('.') && *above != domain)
        {
            Some(hoster) => autoconfig(address, hoster, network).await.or(announced),
            None => announced,
        },
    }
}

impl Found {
    fn of(provider: &Provider, source: String) -> Option<Self> {
        let (imap, smtp) = (
            Route::parse(provider.imap, Endpoint::imap)?,
            Route::parse(provider.smtp, Endpoint::smtp),
        );
        Some(Self { imap, smtp, user: None, source })
    }
}

async fn autoconfig(address: &Address, domain: &str, network: &impl Lookups) -> Option<Found> {
    let urls = [
        format!("https://autoconfig.{domain}/mail/config-v1.1.xml"),
        format!("https://{domain}/.well-known/autoconfig/mail/config-v1.1.xml"),
        format!("https://autoconfig.thunderbird.net/v1.1/{domain}"),
    ];
    let pages = futures_util::future::join_all(urls.iter().map(|url| network.page(url))).await;
    pages.into_iter().zip(urls).find_map(|(page, url)| read_autoconfig(&page?, address, url))
}

fn read_autoconfig(xml: &str, address: &Address, source: String) -> Option<Found> {
    let document = roxmltree::Document::parse(xml).ok()?;
    let local_part = address.email().split('@').next()?;
    let server = |kind: &str, parse: fn(&str) -> Option<Endpoint>| {
        let offers = document
            .descendants()
            .filter(|node| node.attribute("type") == Some(kind))
            .filter_map(|node| {
                let field = |name| {
                    let text =
                        node.children().find(|child| child.has_tag_name(name))?.text()?.trim();
                    let text = text
                        .replace("%EMAILADDRESS%", address.email())
                        .replace("%EMAILLOCALPART%", local_part);
                    Some(text.replace("%EMAILDOMAIN%", address.domain()))
                };
                // An offer without TLS is no offer.
                let implicit = match field("socketType")?.to_uppercase().as_str() {
                    "SSL" | "TLS" => "s",
                    "STARTTLS" => "",
                    _ => return None,
                };
                Some((
                    parse(&format!(
                        "{kind}{implicit}://{}:{}",
                        field("hostname")?,
                        field("port")?
                    ))?,
                    field("username"),
                ))
            });
        offers.min_by_key(|(endpoint, _)| endpoint.starttls)
    };
    let (imap, user) = server("imap", Endpoint::imap)?;
    let smtp = server("smtp", Endpoint::smtp).map(|(smtp, _)| Route::Server(smtp));
    Some(Found {
        imap: Route::Server(imap),
        smtp,
        user: user.filter(|user| user != address.email()),
        source,
    })
}

/// RFC 6186 and RFC 8314.
async fn srv(domain: &str, network: &impl Lookups) -> Option<Found> {
    let service = |service: &'static str, starttls| async move {
        let records = network.records(&format!("_{service}._tcp.{domain}"), RecordType::SRV).await;
        // A target of "." says that the service is not offered.
        let (host, port) = records.into_iter().find(|(host, _)| !host.is_empty())?;
        Some(Route::Server(Endpoint { host, port, starttls }))
    };
    let (imaps, imap, smtps, smtp) = tokio::join!(
        service("imaps", false),
        service("imap", true),
        service("submissions", false),
        service("submission", true)
    );
    Some(Found {
        imap: imaps.or(imap)?,
        smtp: smtps.or(smtp),
        user: None,
        source: format!("the SRV records of {domain}"),
    })
}

/// The real network.
pub(crate) struct Network(pub(crate) postroom_files::Fetcher);

#[async_trait]
impl Lookups for Network {
    async fn page(&self, url: &str) -> Option<String> {
        let page = tokio::time::timeout(
            PATIENCE,
            self.0.get(&url.parse().ok()?, 1 << 20, &postroom_files::AnyHost),
        )
        .await
        .ok()?
        .ok()?;
        Some(String::from_utf8_lossy(&page).into_owned())
    }

    async fn records(&self, name: &str, kind: RecordType) -> Vec<(String, u16)> {
        let Ok(resolver) = hickory_resolver::Resolver::builder_tokio()
            .and_then(hickory_resolver::ResolverBuilder::build)
        else {
            return Vec::new();
        };
        let Ok(Ok(lookup)) =
            tokio::time::timeout(PATIENCE, resolver.lookup(format!("{name}."), kind)).await
        else {
            return Vec::new();
        };
        let records = lookup.answers().iter().filter_map(|record| match &record.data {
            RData::MX(mx) => Some((mx.preference, mx.exchange.to_ascii(), 25)),
            RData::SRV(srv) => Some((srv.priority, srv.target.to_ascii(), srv.port)),
            _ => None,
        });
        let best_first = std::collections::BTreeSet::from_iter(records).into_iter();
        best_first
            .map(|(_, host, port)| (host.trim_end_matches('.').to_lowercase(), port))
            .collect()
    }
}

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(6);

#[cfg(test)]
mod tests {
    use super::*;

    /// Addresses and names, with what each answers.
    struct Known(&'static [(&'static str, &'static str)]);

    #[async_trait]
    impl Lookups for Known {
        async fn page(&self, url: &str) -> Option<String> {
            self.0.iter().find(|(known, _)| *known == url).map(|(_, page)| (*page).into())
        }

        async fn records(&self, name: &str, _: RecordType) -> Vec<(String, u16)> {
            self.page(name).await.map(|host| (host, 7)).into_iter().collect()
        }
    }

    const XML: &str = r#"<clientConfig><emailProvider>
        <incomingServer type="imap"><hostname>plain.test</hostname><port>143</port><socketType>plain</socketType></incomingServer>
        <incomingServer type="imap"><hostname>mail.%EMAILDOMAIN%</hostname><port>993</port><socketType>SSL</socketType>
            <username>%EMAILLOCALPART%</username></incomingServer>
        <outgoingServer type="smtp"><hostname>out.test</hostname><port>587</port><socketType>STARTTLS</socketType></outgoingServer>
        </emailProvider></clientConfig>"#;

    #[tokio::test]
    async fn dav_servers_are_announced_by_srv_records() {
        let network =
            Known(&[("_caldavs._tcp.own.test", "dav.test"), ("_carddavs._tcp.own.test", "")]);
        let dav = crate::settings::DavSettings::announced("own.test", &network).await;
        assert_eq!((dav.caldav.as_deref(), dav.carddav), (Some("https://dav.test:7/"), None));
    }

    #[tokio::test]
    async fn each_source_is_tried_in_its_turn() {
        const PUBLISHED: &str = "imaps://mail.own.test:993 smtp://out.test:587 me";
        const SRV: (&str, &str) = ("_imaps._tcp.own.test", "in.test");
        let cases: [(Known, &str); 5] = [
            (Known(&[("https://autoconfig.own.test/mail/config-v1.1.xml", XML), SRV]), PUBLISHED),
            (
                Known(&[
                    ("own.test", "mx1.host.test"),
                    ("https://autoconfig.thunderbird.net/v1.1/host.test", XML),
                ]),
                PUBLISHED,
            ),
            (
                Known(&[("own.test", "aspmx.l.google.com"), SRV]),
                "imaps://imap.gmail.com:993 smtps://smtp.gmail.com:465",
            ),
            (
                Known(&[
                    SRV,
                    ("_submissions._tcp.own.test", ""),
                    ("_submission._tcp.own.test", "out.test"),
                ]),
                "imaps://in.test:7 smtp://out.test:7",
            ),
            (
                Known(&[
                    ("own.test", "mx.notgoogle.com"),
                    ("https://autoconfig.own.test/mail/config-v1.1.xml", "<html>"),
                ]),
                "",
            ),
        ];
        for (network, expected) in cases {
            let found = discover(&"me@own.test".parse().unwrap(), &network).await;
            let found = found.map(|f| {
                format!(
                    "{} {} {}",
                    f.imap.url("imap"),
                    f.smtp.unwrap().url("smtp"),
                    f.user.unwrap_or_default()
                )
            });
            assert_eq!(found.unwrap_or_default().trim(), expected);
        }
    }
}
