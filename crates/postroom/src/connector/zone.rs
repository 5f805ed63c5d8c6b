//! The user's time zone, which on a hosted service is their browser's and not the server's.

use chrono::{DateTime, FixedOffset, Local, Utc};
use postroom_calendar::{Calendars, Zone};

use super::Connector;
use crate::Refusal;

impl Connector {
    /// What the user's clocks show at `time`.
    pub(crate) fn local_time(&self, time: DateTime<Utc>) -> DateTime<FixedOffset> {
        let offset = self.browser_zone().and_then(|zone| {
            let seconds = (zone.local(time) - time.naive_utc()).num_seconds();
            FixedOffset::east_opt(seconds.try_into().ok()?)
        });
        time.with_timezone(&offset.unwrap_or_else(|| *time.with_timezone(&Local).offset()))
    }

    /// The user's zone, where no calendar can be asked.
    pub(crate) fn zone(&self) -> Zone {
        self.browser_zone().cloned().unwrap_or_else(Zone::system)
    }

    /// The zone in which the events of `calendars` are shown and typed.
    pub(crate) async fn calendar_zone(&self, calendars: &Calendars) -> Result<Zone, Refusal> {
        let own = calendars.zone().await?;
        Ok(self.browser_zone().cloned().unwrap_or(own))
    }

    fn browser_zone(&self) -> Option<&Zone> {
        let named = || Zone::named(self.hosting.as_ref()?.zone.as_deref()?).ok();
        self.browser_zone.get_or_init(named).as_ref()
    }
}
