//! The events in a user's calendars.

use std::sync::Arc;

use chrono::TimeDelta;
use futures_util::future::try_join;
use tokio::task::yield_now;
use url::Url;

use super::Server;
use super::budget::Budget;
use super::discover::{Kept, Service};
use super::xml::{Resource, escape, propfind, request};
use crate::{Document, Error, Occurrence, Result, Span, Zone};

/// All calendars of one login.
pub struct Calendars {
    server: Server,
    system_zone: fn() -> Zone,
    home: Kept<Home>,
}

/// An event as a calendar holds it.
#[derive(Clone, Debug)]
pub struct Stored {
    /// Its address.
    pub url: String,
    /// Its content.
    pub document: Document,
    etag: Option<String>,
}

/// What takes place in a stretch of time.
#[derive(Debug, Default)]
pub struct Listing {
    /// Each occurrence with its event, in order.
    pub occurrences: Vec<(Occurrence, Arc<Stored>)>,
    /// Why each event that is left out could not be read.
    pub unreadable: Vec<Error>,
}

impl Listing {
    fn add(&mut self, stored: Stored, window: &Span) -> Result<()> {
        let found = stored.document.occurrences(window)?;
        if self.occurrences.len() + found.len() > MOST_OCCURRENCES {
            return Err(Error::OverBudget("200,000 occurrences"));
        }
        let stored = Arc::new(stored);
        self.occurrences.extend(found.into_iter().map(|it| (it, stored.clone())));
        Ok(())
    }
}

struct Home {
    url: Url,
    calendars: Vec<Url>,
    /// Where new events go.
    default: Option<Url>,
    zone: Zone,
    /// The addresses for which the server sends invitations and answers.
    schedules_for: Vec<String>,
}

impl Calendars {
    /// Connects to nothing yet, and does not look for the zone yet.
    pub fn new(server: Server, system_zone: fn() -> Zone) -> Self {
        Self { server, system_zone, home: Kept::new() }
    }

    /// The user's zone: the system's, unless that is UTC, as on a server, and a calendar has one.
    pub async fn zone(&self) -> Result<Zone> {
        Ok(self.home().await?.zone.clone())
    }

    /// Whether the server itself sends the invitations and answers of this address.
    pub async fn schedules_for(&self, address: &str) -> Result<bool> {
        Ok(self.home().await?.schedules_for.iter().any(|own| own.eq_ignore_ascii_case(address)))
    }

    /// The occurrences in `window`. It takes one request for each calendar, all at once.
    pub async fn list(&self, window: &Span) -> Result<Listing> {
        // Servers place whole days and floating times in a zone of their own choice.
        let [start, end] = [window.start - TimeDelta::days(1), window.end + TimeDelta::days(1)]
            .map(|instant| instant.format("%Y%m%dT%H%M%SZ"));
        let found = self
            .query(&format!("<c:time-range start=\"{start}\" end=\"{end}\"/>"), |_| true)
            .await?;
        let mut listing = Listing::default();
        for stored in found {
            if let Err(error) = stored.and_then(|stored| listing.add(stored, window)) {
                listing.unreadable.push(error);
            }
            // Expanding a series can take long, and the caller may have cancelled.
            yield_now().await;
        }
        // The second sort is stable, so the address decides between equal times.
        listing.occurrences.sort_by(|(_, one), (_, other)| one.url.cmp(&other.url));
        listing.occurrences.sort_by_cached_key(|(it, _)| (it.start.instant(), it.end.instant()));
        Ok(listing)
    }

    /// The event at an address that this server gave.
    pub async fn fetch(&self, url: &str) -> Result<Stored> {
        let zone = self.zone().await?;
        let url = Url::parse(url).map_err(|_| Error::Gone)?;
        let reply = self.server.send("GET", &url, &[], String::new()).await?.successful()?;
        let etag = reply.headers("ETag").next().map(str::to_owned);
        Budget::new().spend_on_parsing(&reply.text)?;
        Ok(Stored { url: url.into(), document: Document::parse(&reply.text, &zone)?, etag })
    }

    /// The event with this UID, in whichever calendar.
    pub async fn find(&self, uid: &str) -> Result<Option<Stored>> {
        let filter = format!(
            "<c:prop-filter name=\"UID\"><c:text-match collation=\"i;octet\">{}</c:text-match></c:prop-filter>",
            escape(uid)
        );
        // Parsing all of a large calendar would pass the budget. Lines are folded, and text escaped.
        let bare = |text: &str| text.replace(['\r', '\n', ' ', '\t', '\\'], "");
        let may_be_it = |text: &str| bare(text).contains(&bare(uid));
        let found = match self.query(&filter, may_be_it).await {
            // Not every server searches by property.
            Err(Error::Refused(400 | 403 | 412 | 501)) => self.query("", may_be_it).await?,
            found => found?,
        };
        let mut skipped = None;
        for stored in found {
            match stored {
                Ok(stored) if stored.document.uid() == Ok(uid) => return Ok(Some(stored)),
                Err(error @ Error::OverBudget(_)) => skipped = Some(error),
                _ => {}
            }
        }
        // It may be one that there was no memory for.
        skipped.map_or(Ok(None), Err)
    }

    /// Puts `new` in place of `old`, unless that has changed since it was read. Without `old` it
    /// adds an event, and without `new` it deletes one. Returns the event's address.
    pub async fn store(
        &self,
        old: Option<&Stored>,
        new: Option<&Document>,
    ) -> Result<Option<String>> {
        let (url, condition) = match (old, new) {
            (Some(old), _) => {
                let etag = old
                    .etag
                    .as_deref()
                    .ok_or_else(|| self.server.garbled("the event has no ETag"))?;
                // A proxy that compresses marks the tag as weak, and a weak one never matches.
                (
                    Url::parse(&old.url).map_err(|_| Error::Gone)?,
                    ("If-Match", etag.trim_start_matches("W/")),
                )
            }
            (None, Some(new)) => (
                below(&self.default_calendar().await?, &file_name(new.uid()?)),
                ("If-None-Match", "*"),
            ),
            (None, None) => return Ok(None),
        };
        let reply = match new {
            Some(new) => {
                let headers = [condition, ("Content-Type", "text/calendar; charset=utf-8")];
                self.server.send("PUT", &url, &headers, new.to_string()).await?
            }
            None => self.server.send("DELETE", &url, &[condition], String::new()).await?,
        };
        reply.successful().map(|_| new.map(|_| url.into()))
    }

    /// Of the events that pass the server's `filter`, those whose text `is_wanted`.
    async fn query(
        &self,
        filter: &str,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<Result<Stored>>> {
        let query = format!(
            "<d:prop><d:getetag/><c:calendar-data/></d:prop><c:filter><c:comp-filter name=\"VCALENDAR\">\
             <c:comp-filter name=\"VEVENT\">{filter}</c:comp-filter></c:comp-filter></c:filter>"
        );
        let query = request("c:calendar-query", &query);
        let home = self.home().await?;
        let (mut found, budget) = (Vec::new(), Budget::new());
        for resource in self.server.report(&budget, &home.calendars, &query).await? {
            let Some(text) = resource.text("calendar-data").filter(|text| is_wanted(text)) else {
                continue;
            };
            let etag = resource.text("getetag").map(str::to_owned);
            // One stranger's invitation must not fail the rest, so this is its own error.
            let document = budget.spend_on_parsing(text).and_then(|()| {
                let document = Document::parse(text, &home.zone)?;
                budget.spend(document.zones_footprint()).map(|()| document)
            });
            let url = resource.url.into();
            found.push(document.map(|document| Stored { url, document, etag }));
            yield_now().await;
        }
        Ok(found)
    }

    /// Where new events go. A login that has no calendar yet is given one.
    async fn default_calendar(&self) -> Result<Url> {
        let home = self.home().await?;
        if let Some(default) = &home.default {
            return Ok(default.clone());
        }
        let url = below(&below(&home.url, "calendar"), "");
        let name = "<d:set><d:prop><d:displayname>Calendar</d:displayname></d:prop></d:set>";
        let headers = [("Content-Type", "application/xml; charset=utf-8")];
        let made =
            self.server.send("MKCALENDAR", &url, &headers, request("c:mkcalendar", name)).await;
        self.home.forget().await;
        made?.successful().map(|_| url)
    }

    async fn home(&self) -> Result<Arc<Home>> {
        let home = self.home.get(self.discover()).await?;
        if home.calendars.is_empty() {
            // The first calendar should show as soon as it is made.
            self.home.forget().await;
        }
        Ok(home)
    }

    async fn discover(&self) -> Result<Home> {
        let principal = self.server.principal(&CALDAV, &["c:calendar-user-address-set"]).await?;
        let (mut collections, options) = try_join(
            self.server.ask("PROPFIND", &principal.home, "1", propfind(&OF_A_COLLECTION)),
            self.server.send("OPTIONS", &principal.home, &[], String::new()),
        )
        .await?;

        let schedules =
            options.headers("DAV").any(|offered| offered.contains("calendar-auto-schedule"));
        let addresses = principal.resource.links("calendar-user-address-set").into_iter();
        let addresses = addresses.filter(|url| schedules && url.scheme() == "mailto");
        let named_default =
            collections.iter().flat_map(|it| it.links("schedule-default-calendar-URL")).next();

        collections.retain(|it| {
            it.lists("resourcetype", &["calendar"]) == Some(true)
                && it.lists("supported-calendar-component-set", &["VEVENT"]) != Some(false)
        });
        // First the one that the address names, then the default, then always in the same order.
        collections.sort_by_key(|it| {
            let is =
                |url: &Url| url.path().trim_end_matches('/') == it.url.path().trim_end_matches('/');
            (!is(&self.server.url), !named_default.as_ref().is_some_and(is), it.url.clone())
        });
        let is_writable = |it: &&Resource| {
            it.lists("current-user-privilege-set", &["all", "write", "bind"]) != Some(false)
        };
        let own_zone = collections.iter().filter(is_writable).find_map(|it| {
            let text = it.text("calendar-timezone")?;
            Budget::new().spend_on_parsing(text).ok()?;
            let definition = Document::parse(text, &Zone::UTC).ok()?;
            Zone::named(&definition.first_zone()?.to_string()).ok()
        });
        let system_zone = (self.system_zone)();
        Ok(Home {
            url: principal.home,
            default: collections.iter().find(is_writable).map(|it| it.url.clone()),
            calendars: collections.into_iter().map(|it| it.url).collect(),
            zone: own_zone.filter(|_| system_zone == Zone::UTC).unwrap_or(system_zone),
            schedules_for: addresses.map(|url| url.path().to_owned()).collect(),
        })
    }
}

fn below(collection: &Url, name: &str) -> Url {
    let mut url = collection.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().push(name);
    }
    url
}

/// A UID may be a stranger's text of any length, so the name is made from its digest.
fn file_name(uid: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, uid.as_bytes());
    digest
        .as_ref()
        .iter()
        .take(16)
        .map(|byte| format!("{byte:02x}"))
        .chain([".ics".into()])
        .collect()
}

const MOST_OCCURRENCES: usize = 200_000;
const CALDAV: Service = Service {
    name: "calendars",
    well_known: "/.well-known/caldav",
    home_set: "c:calendar-home-set",
};
const OF_A_COLLECTION: [&str; 5] = [
    "d:resourcetype",
    "d:current-user-privilege-set",
    "c:supported-calendar-component-set",
    "c:calendar-timezone",
    "c:schedule-default-calendar-URL",
];
