//! What one VEVENT says.

use std::fmt;

use calcard::icalendar::{
    ICalendarComponent as Component, ICalendarDuration, ICalendarEntry,
    ICalendarParameterName as Parameter, ICalendarPeriod, ICalendarProperty as Property,
    ICalendarValue,
};
use chrono::TimeDelta;

use crate::rule::Rule;
use crate::{Document, Error, Result, Time};

/// A single event, a series, or an exception to a series. Its text may be a stranger's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the properties of RFC 5545 §3.8")]
pub struct Event {
    pub title: String,
    pub location: String,
    pub description: String,
    pub start: Time,
    /// Not included: a whole day ends at the start of the next.
    pub end: Time,
    pub organizer: Option<Person>,
    pub attendees: Vec<Person>,
    pub cancelled: bool,
    /// It leaves its time free.
    pub transparent: bool,
    /// The occurrence of a series that it stands in for.
    pub replaces: Option<Time>,
    pub(crate) replaces_later_ones: bool,
    pub(crate) rule: Option<Rule>,
    /// Extra occurrences, and their ends where those differ from the series'.
    pub(crate) added: Vec<(Time, Option<Time>)>,
    pub(crate) excluded: Vec<Time>,
    pub(crate) sequence: i64,
    /// Its place in its document.
    pub(crate) index: u32,
}

impl Event {
    pub(crate) fn read(document: &Document, index: u32, component: &Component) -> Result<Self> {
        let times = |name| {
            let entries = component.entries.iter().filter(move |entry| entry.name == name);
            entries.flat_map(|entry| read_times(document, entry)).collect::<Vec<_>>()
        };
        let time = |name| times(name).into_iter().next().map(|(time, _)| time);
        let string = |name| text(component, &name).unwrap_or_default().to_owned();

        let replaces = time(Property::RecurrenceId);
        let start = time(Property::Dtstart).or_else(|| replaces.clone());
        let start = start.ok_or(Error::Malformed("it has no readable start"))?;
        let end = match value(component, &Property::Duration) {
            Some(ICalendarValue::Duration(duration)) => after(&start, duration),
            _ => None,
        };
        let end = time(Property::Dtend).or(end).filter(|end| end.instant() > start.instant());
        let sequence = value(component, &Property::Sequence).and_then(ICalendarValue::as_integer);
        Ok(Self {
            title: string(Property::Summary),
            location: string(Property::Location),
            description: string(Property::Description),
            end: end.unwrap_or_else(|| start.plus_days(start.all_day.into())),
            start,
            organizer: component.property(&Property::Organizer).and_then(Person::read),
            attendees: component.properties(&Property::Attendee).filter_map(Person::read).collect(),
            cancelled: string(Property::Status).eq_ignore_ascii_case("CANCELLED"),
            transparent: string(Property::Transp).eq_ignore_ascii_case("TRANSPARENT"),
            replaces,
            replaces_later_ones: (component.property(&Property::RecurrenceId))
                .is_some_and(|entry| entry.has_parameter(&Parameter::Range)),
            rule: component.property(&Property::Rrule).map(Rule::read).transpose()?,
            added: times(Property::Rdate),
            excluded: times(Property::Exdate).into_iter().map(|(time, _)| time).collect(),
            sequence: sequence.unwrap_or(0),
            index,
        })
    }

    /// Its recurrence rule, such as `FREQ=WEEKLY;COUNT=4`.
    pub fn recurrence(&self) -> Option<String> {
        self.rule.as_ref().map(Rule::to_string)
    }

    /// The attendee with this address.
    pub fn attendee(&self, address: &str) -> Option<&Person> {
        self.attendees.iter().find(|attendee| attendee.is(address))
    }

    /// Whether it takes up the time of the person with this address.
    pub fn keeps_busy(&self, address: &str) -> bool {
        let declined = self.attendee(address).is_some_and(|me| me.answer == Some(Answer::Declined));
        !(self.transparent || self.cancelled || declined)
    }

    pub(crate) fn repeats(&self) -> bool {
        self.rule.is_some() || !self.added.is_empty()
    }
}

/// An organiser or an attendee.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Person {
    /// The display name, or nothing.
    pub name: String,
    /// The mail address. It is unchecked, and for a room it may be some other address.
    pub address: String,
    /// What they have answered.
    pub answer: Option<Answer>,
    /// A calendar server is not to write to them (RFC 6638 §7.1).
    pub by_mail: bool,
}

impl Person {
    pub(crate) fn read(entry: &ICalendarEntry) -> Option<Self> {
        let parameter = |name| entry.parameter(&name).and_then(|value| value.as_text());
        // Servers that schedule may put their own name for a person in place of the address.
        let address = entry.calendar_address()?;
        let address = if address.contains('@') { None } else { parameter(Parameter::Email) }
            .unwrap_or(address);
        Some(Self {
            name: parameter(Parameter::Cn).unwrap_or_default().to_owned(),
            address: address.trim().to_owned(),
            answer: parameter(Parameter::Partstat).and_then(Answer::named),
            by_mail: parameter(Parameter::ScheduleAgent).is_some_and(|agent| agent != "SERVER"),
        })
    }

    /// Whether this is their address.
    pub fn is(&self, address: &str) -> bool {
        self.address.eq_ignore_ascii_case(address)
    }
}

/// An answer to an invitation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "PARTSTAT of RFC 5545 §3.2.12")]
pub enum Answer {
    Accepted,
    Tentative,
    Declined,
}

impl Answer {
    fn named(name: &str) -> Option<Self> {
        let all = [Self::Accepted, Self::Tentative, Self::Declined];
        all.into_iter().find(|answer| answer.to_string().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Accepted => "accepted",
            Self::Tentative => "tentative",
            Self::Declined => "declined",
        })
    }
}

pub(crate) fn text<'a>(component: &'a Component, name: &Property) -> Option<&'a str> {
    value(component, name)?.as_text()
}

fn value<'a>(component: &'a Component, name: &Property) -> Option<&'a ICalendarValue> {
    component.property(name)?.values.first()
}

/// A property's times. A period has an end too.
fn read_times(document: &Document, entry: &ICalendarEntry) -> Vec<(Time, Option<Time>)> {
    let zone = document.zone_of(entry);
    let read = |value| Time::read(value, &zone, &document.home);
    let times = entry.values.iter().filter_map(|value| match value {
        ICalendarValue::PartialDateTime(time) => Some((read(time)?, None)),
        ICalendarValue::Period(ICalendarPeriod::Range { start, end }) => {
            Some((read(start)?, read(end)))
        }
        ICalendarValue::Period(ICalendarPeriod::Duration { start, duration }) => {
            read(start).map(|start| (start.clone(), after(&start, duration)))
        }
        _ => None,
    });
    times.collect()
}

/// Days pass on the wall clock, and hours in real time (RFC 5545 §3.3.6).
fn after(start: &Time, duration: &ICalendarDuration) -> Option<Time> {
    let whole =
        duration.to_time_delta().filter(|whole| (0..1_000_000).contains(&whole.num_days()))?;
    let days = i64::from(duration.weeks) * 7 + i64::from(duration.days);
    if start.all_day {
        return Some(start.plus_days(whole.num_days()));
    }
    Some(Time::at(start.plus_days(days).instant() + (whole - TimeDelta::days(days)), &start.zone))
}
