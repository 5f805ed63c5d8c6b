//! Recurrence rules (RFC 5545 §3.3.10), expanded on the wall clock.

use std::fmt;

use calcard::common::PartialDateTime;
use calcard::common::timezone::Tz;
use calcard::icalendar::{
    ICalendar, ICalendarComponent, ICalendarComponentType, ICalendarEntry, ICalendarFrequency,
    ICalendarProperty, ICalendarRecurrenceRule, ICalendarValue,
};
use chrono::{Datelike, NaiveDateTime, TimeDelta};

use crate::document::parse_line;
use crate::zone::ZoneId;
use crate::{Error, Result, Time, Zone};

/// A rule that repeats at most hourly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rule(ICalendarRecurrenceRule);

impl Rule {
    /// Reads `FREQ=WEEKLY;COUNT=4`, with or without `RRULE:`, or a bare frequency.
    pub(crate) fn parse(text: &str, start: &Time) -> Result<Self> {
        let text = text.trim().to_uppercase();
        let text = text.trim_start_matches("RRULE:");
        let text = if text.contains('=') { text.to_owned() } else { format!("FREQ={text}") };
        let parts = text.split(';').filter(|part| !part.is_empty()).map(|part| {
            match part.split_once('=').filter(|_| !part.contains(char::is_whitespace)) {
                // Models write the end as they write every other time.
                Some(("UNTIL", end)) => Ok(format!("UNTIL={}", end.replace(['-', ':'], ""))),
                Some((name, _)) if PARTS.contains(&name) => Ok(part.to_owned()),
                _ => Err(NO_RULE),
            }
        });
        let line = format!("RRULE:{}", parts.collect::<Result<Vec<_>>>()?.join(";"));
        let mut rule = Self::read(&parse_line(&line).ok_or(NO_RULE)?)?;
        if rule.0.count.is_some() && rule.0.until.is_some() {
            return Err(Error::Recurrence("it has both COUNT and UNTIL"));
        }
        rule.move_end(start, start, TimeDelta::zero());
        Ok(rule)
    }

    pub(crate) fn read(entry: &ICalendarEntry) -> Result<Self> {
        let Some(ICalendarValue::RecurrenceRule(rule)) = entry.values.first() else {
            return Err(NO_RULE);
        };
        let too_often = rule.freq > ICalendarFrequency::Hourly;
        if too_often || rule.byminute.len() > 1 || rule.bysecond.len() > 1 {
            return Err(Error::Recurrence("it repeats more often than hourly"));
        }
        Ok(Self((**rule).clone()))
    }

    pub(crate) fn entry(&self) -> ICalendarEntry {
        ICalendarEntry::new(ICalendarProperty::Rrule).with_value(self.0.clone())
    }

    /// Refuses a series that would not begin with `start`, which programs show differently.
    pub(crate) fn check_start(&self, start: &Time) -> Result<()> {
        match self.expand(start, start.local)?.first() {
            Some(_) => Ok(()),
            None => Err(Error::Recurrence("start is not one of its days, or lies after UNTIL")),
        }
    }

    /// Moves UNTIL along with a series, and gives it the form that the new start requires.
    pub(crate) fn move_end(&mut self, old_start: &Time, start: &Time, shift: TimeDelta) {
        let Some(end) = self.end(old_start) else { return };
        let end = start.with_local(end + shift);
        let is_zoned = matches!(end.zone.id, ZoneId::Named(_));
        self.0.until =
            Some(if is_zoned { Time::at(end.instant(), &Zone::UTC) } else { end }.value());
    }

    /// The wall-clock times that the rule gives from `start` to `last`, both included.
    ///
    /// calcard is given only floating times. On a whole event it compares UNTIL with local time,
    /// and shows a moved occurrence twice when its SEQUENCE is not the series'.
    pub(crate) fn expand(&self, start: &Time, last: NaiveDateTime) -> Result<Vec<NaiveDateTime>> {
        let last = self.end(start).map_or(last, |end| end.min(last)).min(LAST_WRITABLE);
        if last < start.local {
            return Ok(Vec::new());
        }
        let floating =
            |at: NaiveDateTime| PartialDateTime::from_naive_timestamp(at.and_utc().timestamp());
        let rule = ICalendarRecurrenceRule { until: Some(floating(last)), ..self.0.clone() };
        let mut event = ICalendarComponent::new(ICalendarComponentType::VEvent);
        event.add_property(ICalendarProperty::Dtstart, floating(start.local));
        event.add_property(ICalendarProperty::Rrule, rule);

        let expanded = ICalendar { components: vec![event] }.expand_dates(Tz::Floating, MOST);
        match expanded.events.len() {
            _ if !expanded.errors.is_empty() => {
                Err(Error::Recurrence("its parts do not fit together"))
            }
            MOST => Err(Error::Recurrence("it has over 100,000 occurrences")),
            _ => Ok(expanded.events.iter().map(|event| event.start.naive_local()).collect()),
        }
    }

    /// When a zone's clocks change. The years that are searched are taken from `years_left`,
    /// since a stranger's invitation can hold a thousand rules.
    pub(crate) fn onsets(
        &self,
        start: &Time,
        last: NaiveDateTime,
        years_left: &mut usize,
    ) -> Option<Vec<NaiveDateTime>> {
        let last = self.end(start).map_or(last, |end| end.min(last));
        let Ok(years) = usize::try_from(last.year() - start.local.year()) else {
            return Some(Vec::new());
        };
        let is_yearly = self.0.freq == ICalendarFrequency::Yearly && self.0.byhour.len() <= 1;
        *years_left = years_left.checked_sub(years + LONGEST_GAP_YEARS).filter(|_| is_yearly)?;
        let onsets = self.expand(start, last).ok()?;
        if onsets.is_empty() {
            // calcard compares UNTIL only with days that match, and may have searched to its end.
            *years_left = years_left.saturating_sub(LAST_WRITABLE.year().unsigned_abs() as usize);
        }
        Some(onsets)
    }

    /// The last wall-clock time that UNTIL allows.
    fn end(&self, start: &Time) -> Option<NaiveDateTime> {
        let end = Time::read(self.0.until.as_ref()?, &start.zone, &start.zone)?;
        Some(match (end.all_day, start.all_day) {
            (true, _) => end.plus_days(1).local - TimeDelta::seconds(1),
            (false, true) => end.local,
            (false, false) => start.zone.local(end.instant()),
        })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

const MOST: usize = 100_000;
/// Between two 29ths of February on the same day of the week.
const LONGEST_GAP_YEARS: usize = 40;
const LAST_WRITABLE: NaiveDateTime = match chrono::NaiveDate::from_ymd_opt(9999, 12, 31) {
    Some(date) => date.and_time(chrono::NaiveTime::MIN),
    None => NaiveDateTime::MAX,
};
const NO_RULE: Error = Error::Recurrence("it is not an RRULE such as FREQ=WEEKLY;BYDAY=MO;COUNT=8");
const PARTS: &[&str] = &[
    "FREQ",
    "COUNT",
    "INTERVAL",
    "BYSECOND",
    "BYMINUTE",
    "BYHOUR",
    "BYDAY",
    "BYMONTHDAY",
    "BYYEARDAY",
    "BYWEEKNO",
    "BYMONTH",
    "BYSETPOS",
    "WKST",
];
