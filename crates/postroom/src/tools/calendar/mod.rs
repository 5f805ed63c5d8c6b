//! The calendar's tools, and invitations in mail.

mod booking;
mod change;
mod free_time;
mod invitation;
mod listing;
mod respond;
mod words;

use postroom_calendar::{Event, Person, Planner, Span, Time, Zone};

pub(super) use booking::{CancelEvent, SaveEvent};
pub(super) use free_time::FindFreeTime;
pub(super) use invitation::Invitation;
pub(super) use listing::ListEvents;
pub(super) use respond::RespondToInvite;

use super::arguments::given;
use crate::Refusal;
use crate::connector::{Account, Connector};
use crate::refusal::advice;

fn without_calendar(connector: &Connector) -> Option<&'static str> {
    let none = connector.accounts.iter().all(|account| account.dav.calendars.is_none());
    none.then(|| advice("no calendar is connected (POSTROOM_CALDAV).", "no calendar is connected."))
}

/// The address or alias by which `event` knows the user.
fn own_address<'a>(account: &'a Account, event: &'a Event) -> &'a str {
    let mut people = event.organizer.iter().chain(&event.attendees);
    people.find(|person| account.owns(&person.address)).map_or(account.email(), |me| &me.address)
}

async fn planner(
    connector: &Connector,
    account: &Account,
    event: Option<&Event>,
) -> Result<Planner, Refusal> {
    let address = event.map_or(account.email(), |event| own_address(account, event));
    let name = account.identity(address).map(|own| own.name().to_owned()).unwrap_or_default();
    let (home, server_schedules) = match &account.dav.calendars {
        Some(calendars) => {
            (connector.calendar_zone(calendars).await?, calendars.schedules_for(address).await?)
        }
        None => (connector.zone(), false),
    };
    let me = Person { name, address: address.to_owned(), ..Person::default() };
    Ok(Planner { me, home, server_schedules })
}

/// The stretch of time that `from` and `to` name.
struct Window {
    from: Time,
    /// Not included.
    to: Time,
}

impl Window {
    /// It starts today and lasts `usual_days`, unless told otherwise. A last day is included.
    fn read(
        from: &Option<String>,
        to: &Option<String>,
        zone: &Zone,
        usual_days: i64,
    ) -> Result<Self, Refusal> {
        let today = zone.local(chrono::Utc::now()).date();
        let read = |typed: &str| match Time::parse(typed, zone) {
            Err(postroom_calendar::Error::NoTime(_)) if !typed.contains(':') => {
                Ok(Time::parse(&postroom_mail::parse_day(typed, today)?.to_string(), zone)?)
            }
            parsed => parsed.map_err(Refusal::from),
        };
        let from = given(from).map(read).transpose().map_err(|refusal| refusal.about("from"))?;
        let from = from.unwrap_or_else(|| Time::day(today, zone));
        let to = match given(to).map(read).transpose().map_err(|refusal| refusal.about("to"))? {
            Some(last) if last.all_day => last.plus_days(1),
            Some(end) => end,
            None => from.plus_days(usual_days),
        };
        match to.instant() - from.instant() {
            length if length.num_seconds() <= 0 => Err(Refusal::new("`to` is not after `from`.")),
            length if length.num_days() > MOST_DAYS => {
                Err(Refusal::new("`from` and `to` are over 10 years apart. Give less at a time."))
            }
            _ => Ok(Self { from, to }),
        }
    }

    fn span(&self) -> Span {
        self.from.instant()..self.to.instant()
    }
}

/// The lease under which a calendar is looked at and then changed, so that no two calls book one event.
const CHANGING: &str = "calendar";
const MOST_DAYS: i64 = 3660;
