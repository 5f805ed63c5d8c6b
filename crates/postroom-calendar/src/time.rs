//! Dates and times, as people type them and as iCalendar writes them.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use calcard::common::PartialDateTime;
use calcard::icalendar::{
    ICalendarEntry, ICalendarParameter, ICalendarProperty, ICalendarValueType,
};
use chrono::{
    DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc,
};

use crate::zone::ZoneId;
use crate::{Error, Result, Zone};

/// A stretch of time.
pub type Span = Range<DateTime<Utc>>;

/// A wall-clock time in a zone, or a whole day.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Time {
    /// What the clocks show; midnight for a whole day.
    pub local: NaiveDateTime,
    /// Where they show it.
    pub zone: Zone,
    /// It is a date with no time.
    pub all_day: bool,
}

impl Time {
    /// Reads an ISO 8601 date or time, local to `zone` unless it has an offset. A time that the
    /// clocks skip or repeat is refused.
    pub fn parse(text: &str, zone: &Zone) -> Result<Self> {
        let typed = text.trim().to_uppercase().replacen(' ', "T", 1).replace('Z', "+00:00");
        let known = |year| YEARS.contains(&year);
        if let Some(date) = typed.parse::<NaiveDate>().ok().filter(|date| known(date.year())) {
            return Ok(Self::day(date, zone));
        }
        for format in ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S%.f", "%Y%m%dT%H%M%S"] {
            match DateTime::parse_from_str(&typed, &format!("{format}%#z")) {
                Ok(exact) if known(exact.year()) => return Ok(Self::at(exact.to_utc(), zone)),
                _ => {}
            }
            match NaiveDateTime::parse_from_str(&typed, format) {
                Ok(local) if known(local.year()) => return Self::unambiguous(local, zone),
                _ => {}
            }
        }
        Err(Error::NoTime(text.to_owned()))
    }

    /// An instant, as the clocks of `zone` show it if that names it alone, and else in UTC.
    pub fn at(instant: DateTime<Utc>, zone: &Zone) -> Self {
        let zone = if zone.instant(zone.local(instant)) == instant { zone } else { &Zone::UTC };
        Self { local: zone.local(instant), zone: zone.clone(), all_day: false }
    }

    /// A whole day.
    pub fn day(date: NaiveDate, zone: &Zone) -> Self {
        Self { local: date.and_time(NaiveTime::MIN), zone: zone.floating(), all_day: true }
    }

    /// The instant at which it begins.
    pub fn instant(&self) -> DateTime<Utc> {
        self.zone.instant(self.local)
    }

    /// The same wall-clock time, some days later.
    pub fn plus_days(&self, days: i64) -> Self {
        self.with_local(self.local + TimeDelta::days(days))
    }

    pub(crate) fn with_local(&self, local: NaiveDateTime) -> Self {
        Self { local, ..self.clone() }
    }

    /// The end of something that starts here and lasts as long as `start` to `end`.
    pub(crate) fn plus_length(&self, start: &Self, end: &Self) -> Self {
        if self.all_day {
            return self.with_local(self.local + (end.local - start.local));
        }
        Self::at(self.instant() + (end.instant() - start.instant()), &self.zone)
    }

    /// Whether both name one occurrence. Some programs name a timed one by its date alone.
    pub(crate) fn names_same(&self, other: &Self) -> bool {
        if self.all_day || other.all_day {
            return self.local.date() == other.local.date();
        }
        self.instant() == other.instant()
    }

    /// A value of a property whose TZID stands for `zone`.
    pub(crate) fn read(value: &PartialDateTime, zone: &Zone, home: &Zone) -> Option<Self> {
        let read = value.to_date_time().filter(|read| YEARS.contains(&read.date_time.year()))?;
        Some(match read.offset {
            _ if !value.has_time() => Self::day(read.date_time.date(), home),
            Some(offset) => Self::at((read.date_time - offset).and_utc(), &Zone::UTC),
            None => Self { local: read.date_time, zone: zone.clone(), all_day: false },
        })
    }

    pub(crate) fn value(&self) -> PartialDateTime {
        let seconds = self.local.and_utc().timestamp();
        match self.zone.id {
            _ if self.all_day => PartialDateTime::from_date_timestamp(seconds),
            ZoneId::Utc => PartialDateTime::from_utc_timestamp(seconds),
            _ => PartialDateTime::from_naive_timestamp(seconds),
        }
    }

    pub(crate) fn entry(&self, name: ICalendarProperty) -> ICalendarEntry {
        ICalendarEntry::new(name).with_value(self.value()).with_param_opt(match &self.zone.id {
            _ if self.all_day => Some(ICalendarParameter::value(ICalendarValueType::Date)),
            ZoneId::Named(id) => Some(ICalendarParameter::tzid(id.to_string())),
            ZoneId::Utc | ZoneId::Floating => None,
        })
    }

    fn unambiguous(local: NaiveDateTime, zone: &Zone) -> Result<Self> {
        let parsed = Self { local, zone: zone.clone(), all_day: false };
        let (time, name) = (parsed.to_string(), zone.to_string());
        let readings = zone.readings(local);
        match readings.map(|reading| zone.local(reading) == local) {
            [false, false] => Err(Error::Skipped { time, zone: name }),
            [true, true] if readings[0] != readings[1] => {
                let [first, second] = readings.map(|reading| {
                    let seconds = (local - reading.naive_utc()).num_seconds() as i32;
                    let offset = FixedOffset::east_opt(seconds);
                    offset.map(|offset| format!("{time}{offset}")).unwrap_or_default()
                });
                Err(Error::Twice { time, zone: name, first, second })
            }
            _ => Ok(parsed),
        }
    }
}

/// As [`Time::parse`] reads it.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.local.format(if self.all_day { "%Y-%m-%d" } else { "%Y-%m-%dT%H:%M" }).fmt(f)
    }
}

/// What iCalendar can write. Within it, no sum of times here can overflow.
const YEARS: RangeInclusive<i32> = 1..=9999;
