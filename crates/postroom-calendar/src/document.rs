//! One iCalendar object, read leniently and written back without loss.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use calcard::common::timezone::Tz;
use calcard::icalendar::{
    ICalendar, ICalendarComponent as Component, ICalendarComponentType as Kind, ICalendarEntry,
    ICalendarProperty as Property,
};
use calcard::{Entry, Parser};
use chrono::{DateTime, TimeDelta, Utc};

use crate::event::text;
use crate::rule::Rule;
use crate::{Error, Event, Method, Result, Time, Zone};

/// An event with its exceptions, as a calendar stores it or an invitation carries it.
#[derive(Clone, Debug)]
pub struct Document {
    /// Never empty: the first component is the VCALENDAR.
    calendar: ICalendar,
    /// The text that it was read from.
    source: String,
    zones: BTreeMap<String, Zone>,
    /// The user's zone, for whole days and floating times.
    pub(crate) home: Zone,
}

impl Document {
    /// The size past which a document is refused.
    pub const MAX_BYTES: usize = 4 << 20;

    /// Reads iCalendar text. `home` is the user's zone.
    pub fn parse(source: &str, home: &Zone) -> Result<Self> {
        if source.len() > Self::MAX_BYTES {
            return Err(Error::Malformed("it is larger than 4 MiB"));
        }
        match Parser::new(source.trim_start()).entry() {
            Entry::ICalendar(calendar) if is_calendar(&calendar) => {
                let zones = read_zones(&calendar);
                Ok(Self { calendar, source: source.to_owned(), zones, home: home.clone() })
            }
            _ => Err(Error::Malformed("it is not iCalendar")),
        }
    }

    pub(crate) fn empty(home: &Zone) -> Self {
        let mut root = Component::new(Kind::VCalendar);
        root.add_property(Property::Version, "2.0");
        root.add_property(Property::Prodid, "-//postroom//EN");
        let calendar = ICalendar { components: vec![root] };
        Self { calendar, source: String::new(), zones: BTreeMap::new(), home: home.clone() }
    }

    /// The bytes that its own zones take in memory, which a few lines of rules can make many.
    pub(crate) fn zones_footprint(&self) -> usize {
        self.zones.values().map(Zone::footprint).sum()
    }

    /// What a message that carries it asks for, if it is a step in arranging a meeting.
    pub fn method(&self) -> Option<Method> {
        Method::named(text(self.calendar.components.first()?, &Property::Method)?)
    }

    /// The name that the event has in everyone's calendar.
    pub fn uid(&self) -> Result<&str> {
        let uid = self.components().find_map(|(_, component)| component.uid());
        uid.ok_or(Error::Malformed("it has no UID"))
    }

    /// The series or single event, else the first occurrence that it holds.
    pub fn main_event(&self) -> Result<Event> {
        let events = self.events()?.into_iter();
        events
            .min_by_key(|event| event.replaces.is_some())
            .ok_or(Error::Malformed("it has no event"))
    }

    /// The event and each of its exceptions.
    pub fn events(&self) -> Result<Vec<Event>> {
        self.components().map(|(index, component)| Event::read(self, index, component)).collect()
    }

    /// The first zone that it defines.
    pub(crate) fn first_zone(&self) -> Option<&Zone> {
        self.zones.values().next()
    }

    /// The zone of a property's times. One that nothing explains is taken to be the user's.
    pub(crate) fn zone_of(&self, entry: &ICalendarEntry) -> Zone {
        let Some(id) = entry.tz_id() else { return self.home.floating() };
        (self.zones.get(id).cloned())
            .or_else(|| known_zone(id, id.parse().ok()?))
            .unwrap_or_else(|| self.home.floating())
    }

    /// Each VEVENT with its index.
    pub(crate) fn components(&self) -> impl Iterator<Item = (u32, &Component)> {
        let children = self.calendar.components.iter().take(1).flat_map(|root| &root.component_ids);
        let children = children.filter_map(|&index| Some((index, self.component(index)?)));
        children.filter(|(_, component)| component.component_type == Kind::VEvent)
    }

    pub(crate) fn component(&self, index: u32) -> Option<&Component> {
        self.calendar.component_by_id(index)
    }

    pub(crate) fn change(&mut self, index: u32, change: impl FnOnce(&mut Component)) {
        self.calendar.components.get_mut(index as usize).map(change);
    }

    pub(crate) fn change_all(&mut self, mut change: impl FnMut(&mut Component)) {
        let indexes: Vec<_> = self.components().map(|(index, _)| index).collect();
        indexes.into_iter().for_each(|index| self.change(index, &mut change));
    }

    pub(crate) fn add(&mut self, component: Component) -> u32 {
        let index = self.append(component);
        self.change(ROOT, |root| root.component_ids.push(index));
        index
    }

    pub(crate) fn remove(&mut self, index: u32) {
        self.change(ROOT, |root| root.component_ids.retain(|child| *child != index));
    }

    pub(crate) fn set_method(&mut self, method: Option<Method>) {
        let entry =
            method.map(|method| ICalendarEntry::new(Property::Method).with_value(method.name()));
        self.change(ROOT, |root| set(root, &Property::Method, entry));
    }

    /// Makes ready to take events of `other`: its zones, and the spelling of its lines.
    pub(crate) fn learn_from(&mut self, other: &Self) {
        self.source = format!("{}\n{}", self.source, other.source);
        for definition in other.calendar.timezones() {
            let id = text(definition, &Property::Tzid);
            if self.calendar.timezones().any(|own| text(own, &Property::Tzid) == id) {
                continue;
            }
            let rules = definition.component_ids.iter().filter_map(|index| other.component(*index));
            let component_ids = rules.map(|rule| self.append(childless(rule))).collect();
            let index = self.append(Component { component_ids, ..definition.clone() });
            self.change(ROOT, |root| root.component_ids.insert(0, index));
        }
        self.zones = read_zones(&self.calendar);
    }

    fn append(&mut self, component: Component) -> u32 {
        self.calendar.components.push(component);
        self.calendar.components.len() as u32 - 1
    }
}

/// The iCalendar text, with a definition of every zone that it uses.
impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // calcard escapes the commas of addresses and of values whose type it does not know, so a
        // line that is unchanged is written as it was read.
        let mut as_read = HashMap::new();
        for line in content_lines(&self.source) {
            let mut rewritten = String::new();
            if parse_line(line).is_some_and(|entry| entry.write_to(&mut rewritten).is_ok()) {
                as_read.insert(rewritten, line);
            }
        }
        let mut calendar = self.calendar.clone();
        calendar.add_missing_timezones();
        for line in content_lines(&calendar.to_string()) {
            for piece in as_read.get(line).unwrap_or(&line).lines() {
                write!(f, "{}\r\n", piece.replace('\r', ""))?;
            }
        }
        Ok(())
    }
}

/// Puts `entries` in place of a property.
pub(crate) fn set(
    component: &mut Component,
    name: &Property,
    entries: impl IntoIterator<Item = ICalendarEntry>,
) {
    component.entries.retain(|entry| entry.name != *name);
    component.entries.extend(entries);
}

/// A component without its alarms, which are each person's own.
pub(crate) fn childless(component: &Component) -> Component {
    Component { component_ids: Vec::new(), ..component.clone() }
}

pub(crate) fn parse_line(line: &str) -> Option<ICalendarEntry> {
    match Parser::new(&format!("BEGIN:VEVENT\r\n{}\r\n", line.trim_end_matches(['\r', '\n'])))
        .entry()
    {
        Entry::ICalendar(parsed) => parsed.components.into_iter().next()?.entries.pop(),
        _ => None,
    }
}

/// Each property's text, folds and line end included.
fn content_lines(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut ends = rest.match_indices('\n').map(|(at, _)| at + 1);
        let end = ends.find(|end| !matches!(rest.as_bytes().get(*end), Some(b' ' | b'\t')));
        let (line, after) = rest.split_at(end.unwrap_or(rest.len()));
        rest = after;
        (!line.is_empty()).then_some(line)
    })
}

fn is_calendar(calendar: &ICalendar) -> bool {
    calendar.components.first().is_some_and(|root| root.component_type == Kind::VCalendar)
}

fn read_zones(calendar: &ICalendar) -> BTreeMap<String, Zone> {
    let mut years_left = MOST_YEARS;
    let zones = calendar.timezones().take(MOST_ZONES).filter_map(|definition| {
        let id = text(definition, &Property::Tzid)?;
        // The tz database is more often right than a definition, which stops at today's rules.
        let known = definition.timezone().and_then(|(_, tz)| known_zone(id, tz));
        let zone = known.or_else(|| defined_zone(id, calendar, definition, &mut years_left));
        Some((id.to_owned(), zone?))
    });
    zones.collect()
}

fn known_zone(id: &str, tz: Tz) -> Option<Zone> {
    if let Tz::Tz(tz) = tz { Some(Zone::known(id, tz)) } else { None }
}

/// A zone with a name of its own, such as Outlook's "Customized Time Zone" (RFC 5545 §3.6.5).
fn defined_zone(
    id: &str,
    calendar: &ICalendar,
    definition: &Component,
    years_left: &mut usize,
) -> Option<Zone> {
    let horizon = (Utc::now() + TimeDelta::days(50 * 365)).naive_utc();
    let mut changes: Vec<(DateTime<Utc>, TimeDelta)> = Vec::new();
    for index in definition.component_ids.iter().take(MOST_OBSERVANCES) {
        let observance = calendar.component_by_id(*index)?;
        let values = |name| {
            let entries = observance.entries.iter().filter(move |entry| entry.name == name);
            entries.flat_map(|entry| &entry.values).filter_map(|value| value.as_partial_date_time())
        };
        let offset = |name| {
            let offset = values(name).next()?;
            let minutes =
                i64::from(offset.tz_hour?) * 60 + i64::from(offset.tz_minute.unwrap_or(0));
            Some(TimeDelta::minutes(if offset.tz_minus { -minutes } else { minutes }))
        };
        let (before, after) = (offset(Property::Tzoffsetfrom)?, offset(Property::Tzoffsetto)?);
        let times = values(Property::Dtstart).chain(values(Property::Rdate));
        let times: Vec<_> = times.filter_map(|at| Time::read(at, &Zone::UTC, &Zone::UTC)).collect();
        let mut onsets: Vec<_> = times.iter().map(|time| time.local).collect();
        if let Some(rule) = observance.property(&Property::Rrule) {
            onsets.extend(Rule::read(rule).ok()?.onsets(times.first()?, horizon, years_left)?);
        }
        changes.extend(onsets.into_iter().map(|onset| ((onset - before).and_utc(), after)));
        if changes.len() > MOST_CHANGES {
            return None;
        }
    }
    (!changes.is_empty()).then(|| Zone::defined(id, changes))
}

const ROOT: u32 = 0;
const MOST_ZONES: usize = 16;
const MOST_OBSERVANCES: usize = 100;
const MOST_CHANGES: usize = 5000;
/// For the rules of all zones together. Outlook starts each of a zone's two in 1601.
const MOST_YEARS: usize = 20_000;
