//! Time zones: those of the tz database, under any of their names, and those an event defines.

use std::fmt;
use std::sync::Arc;

use calcard::common::timezone::Tz as NamedTz;
use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;

use crate::{Error, Result};

/// How wall-clock time relates to UTC in one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    /// How iCalendar names it. Times without a name are in UTC or float.
    pub(crate) id: ZoneId,
    rules: Rules,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ZoneId {
    Utc,
    /// The same wall-clock time wherever the user is (RFC 5545 §3.3.5).
    Floating,
    Named(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Rules {
    Known(Tz),
    /// From each instant on, in order, this offset.
    Defined(Arc<[(DateTime<Utc>, TimeDelta)]>),
}

impl Zone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self { id: ZoneId::Utc, rules: Rules::Known(Tz::UTC) };

    /// The zone of a tz database name, in any letter case, or of a Windows name.
    pub fn named(name: &str) -> Result<Self> {
        let name = name.trim();
        let listed = chrono_tz::TZ_VARIANTS.iter().find(|tz| tz.name().eq_ignore_ascii_case(name));
        match (listed.copied(), name.parse()) {
            (Some(Tz::UTC | Tz::Etc__UTC), _) => Ok(Self::UTC),
            (Some(tz), _) | (None, Ok(NamedTz::Tz(tz))) => Ok(Self::known(tz.name(), tz)),
            _ => Err(Error::UnknownZone(name.to_owned())),
        }
    }

    /// This computer's zone: that of `TZ`, else the system's, else UTC.
    pub fn system() -> Self {
        let named = |name: String| Self::named(name.trim_start_matches(':')).ok();
        (std::env::var("TZ").ok().and_then(named))
            .or_else(|| iana_time_zone::get_timezone().ok().and_then(named))
            .unwrap_or(Self::UTC)
    }

    pub(crate) fn known(id: &str, tz: Tz) -> Self {
        Self { id: ZoneId::Named(id.into()), rules: Rules::Known(tz) }
    }

    pub(crate) fn defined(id: &str, mut changes: Vec<(DateTime<Utc>, TimeDelta)>) -> Self {
        changes.sort_unstable();
        Self { id: ZoneId::Named(id.into()), rules: Rules::Defined(changes.into()) }
    }

    pub(crate) fn floating(&self) -> Self {
        Self { id: ZoneId::Floating, rules: self.rules.clone() }
    }

    /// The bytes that its definition takes in memory.
    pub(crate) fn footprint(&self) -> usize {
        match &self.rules {
            Rules::Known(_) => 0,
            Rules::Defined(changes) => size_of_val::<[_]>(changes),
        }
    }

    /// What the clocks show at `instant`.
    pub fn local(&self, instant: DateTime<Utc>) -> NaiveDateTime {
        instant.naive_utc() + self.offset(instant)
    }

    /// When the clocks show `local`. As in RFC 5545 §3.3.5, a time that happens twice is the
    /// first, and one that is skipped is read with the offset from before the change.
    pub fn instant(&self, local: NaiveDateTime) -> DateTime<Utc> {
        let [early, late] = self.readings(local);
        if self.local(early) != local && self.local(late) == local { late } else { early }
    }

    /// `local` under the offsets of a day before and a day after. Mostly both are the same.
    pub(crate) fn readings(&self, local: NaiveDateTime) -> [DateTime<Utc>; 2] {
        let near = local.and_utc();
        [-1, 1].map(|days| near - self.offset(near + TimeDelta::days(days)))
    }

    fn offset(&self, instant: DateTime<Utc>) -> TimeDelta {
        match &self.rules {
            Rules::Known(tz) => {
                let offset = tz.offset_from_utc_datetime(&instant.naive_utc());
                TimeDelta::seconds(offset.fix().local_minus_utc().into())
            }
            Rules::Defined(changes) => {
                let passed = changes.partition_point(|(at, _)| *at <= instant);
                changes.get(passed.saturating_sub(1)).map_or(TimeDelta::zero(), |change| change.1)
            }
        }
    }
}

/// The tz database's name. The name that an event gives its zone is a stranger's text.
impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.rules {
            Rules::Known(tz) => tz.name(),
            Rules::Defined(_) => "the event's own zone",
        })
    }
}
