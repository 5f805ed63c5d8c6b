//! `find_free_time`.

use chrono::{TimeDelta, Utc};
use postroom_calendar::{Occurrence, Span, Zone, free_spans};
use postroom_files::counted;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Window, own_address, without_calendar, words};
use crate::Refusal;
use crate::connector::Connector;
use crate::tools::{Call, Effect, Reply, Tool};

/// Gives the gaps in the user's own calendar.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct FindFreeTime {
    /// ISO date or time
    from: Option<String>,
    to: Option<String>,
    minutes: Option<u32>,
}

impl Tool for FindFreeTime {
    const NAME: &str = "find_free_time";
    const EFFECT: Effect = Effect::Reads;
    const TAKES_ACCOUNT: bool = true;

    fn unavailable(connector: &Connector) -> Option<&'static str> {
        without_calendar(connector)
    }

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let (account, calendars) = (&call.account, call.account.calendars()?);
        let zone = call.connector.calendar_zone(calendars).await?;
        let window = Window::read(&self.from, &self.to, &zone, 7)?;
        let minutes = self.minutes.filter(|minutes| *minutes > 0).unwrap_or(30);
        let mut span = window.span();
        let is_exact = !window.from.all_day && span.end - span.start <= TimeDelta::days(1);
        if span.contains(&Utc::now()) {
            span.start = Utc::now();
        }

        let listing = calendars.list(&span).await?;
        let busy = listing.occurrences.iter().map(|(occurrence, _)| occurrence);
        let busy = busy.filter(|it| it.event.keeps_busy(own_address(account, &it.event)));
        let (windows, hours) = match is_exact {
            true => (vec![span], String::new()),
            false => {
                (daytime(&span, &zone), format!(" between {FIRST_HOUR}:00 and {LAST_HOUR}:00"))
            }
        };
        let shortest = TimeDelta::minutes(minutes.into());
        let free = free_spans(&windows, busy.map(Occurrence::span).collect(), shortest);

        let mut text = format!(
            "{} of {minutes} minutes or more{hours}, in {zone}.\n",
            counted(free.len(), "gap")
        );
        text += &words::unreadable(&listing.unreadable);
        text.extend(free.iter().take(MOST_GAPS).map(|gap| words::stretch(gap, &zone) + "\n"));
        text.extend((free.len() > MOST_GAPS).then_some("For the rest, give a later `from`.\n"));
        text.extend((!is_exact).then_some("For other hours, give two times within one day."));
        Ok(text.into())
    }
}

/// The usual hours for meetings, on each day of `span`.
fn daytime(span: &Span, zone: &Zone) -> Vec<Span> {
    let days = zone.local(span.start).date().iter_days();
    let days = days.take_while(|day| *day <= zone.local(span.end).date());
    let hours = days.filter_map(|day| {
        let at = |hour| Some(zone.instant(day.and_hms_opt(hour, 0, 0)?));
        Some(at(FIRST_HOUR)?.max(span.start)..at(LAST_HOUR)?.min(span.end))
    });
    hours.collect()
}

const FIRST_HOUR: u32 = 8;
const LAST_HOUR: u32 = 18;
const MOST_GAPS: usize = 100;
