//! Finding and testing an account's calendars and address books.

use hickory_resolver::proto::rr::RecordType;
use postroom_calendar::Error;
use postroom_mail::provider::Provider;

use super::discovery::Lookups;
use crate::Account;
use crate::settings::DavSettings;

impl DavSettings {
    /// What the table of providers says.
    pub(crate) fn of(provider: &Provider) -> Self {
        Self { caldav: provider.caldav.map(Into::into), carddav: provider.carddav.map(Into::into) }
    }

    /// What the SRV records of `domain` say (RFC 6764 §3).
    pub(crate) async fn announced(domain: &str, network: &impl Lookups) -> Self {
        let service = |service: &'static str| async move {
            let name = format!("_{service}._tcp.{domain}");
            let (host, port) = network.records(&name, RecordType::SRV).await.into_iter().next()?;
            Some(format!("https://{host}:{port}/")).filter(|_| !host.is_empty())
        };
        let (caldav, carddav) = tokio::join!(service("caldavs"), service("carddavs"));
        Self { caldav, carddav }
    }
}

impl Account {
    /// Whether the CalDAV and the CardDAV login work. One that is not set up gives `None`.
    pub(crate) async fn test_dav(&self) -> [(&'static str, Option<Result<(), Error>>); 2] {
        let (calendars, books) = tokio::join!(
            async { Some(self.dav.calendars.as_ref()?.zone().await.map(drop)) },
            async { Some(self.dav.address_books.as_ref()?.check().await) },
        );
        [("CalDAV", calendars), ("CardDAV", books)]
    }
}
