//! Changes to events, and the messages that they call for (iTIP, RFC 5546).

mod attendee;
mod edit;
mod organizer;
mod people;

use calcard::common::PartialDateTime;
use calcard::icalendar::{
    ICalendarComponent as Component, ICalendarEntry, ICalendarParameterName as Parameter,
    ICalendarProperty as Property,
};

pub use edit::{Edit, Seen};

use crate::document::{childless, set};
use crate::{Document, Event, Occurrence, Person, Result, Time, Zone};

/// Works out changes for one user.
#[derive(Clone, Debug)]
pub struct Planner {
    /// The user.
    pub me: Person,
    /// Their zone.
    pub home: Zone,
    /// Their calendar server writes to attendees and organisers by itself (RFC 6638).
    pub server_schedules: bool,
}

/// A change that has not been made yet.
#[derive(Clone, Debug)]
pub struct Plan {
    /// What the calendar is to hold. `None`: the event is to be deleted.
    pub document: Option<Document>,
    /// The series or occurrence that the change is about.
    pub event: Event,
    /// Who is told what. Nobody is in two of them.
    pub notices: Vec<Notice>,
    /// How many moved or cancelled occurrences fell on days that the series no longer has.
    pub dropped_exceptions: usize,
}

/// One message that a change calls for.
#[derive(Clone, Debug)]
pub struct Notice {
    /// What it is.
    pub method: Method,
    /// The event as it describes it.
    pub event: Event,
    /// The changed occurrences that it holds beside that.
    pub exceptions: Vec<Event>,
    /// Who gets it.
    pub to: Vec<Person>,
    /// Its `text/calendar` part.
    pub text: String,
    /// The calendar server sends it when the change is stored. Otherwise it is to be mailed.
    pub by_server: bool,
}

/// What a message about an event is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// An invitation, or an update of one.
    Request,
    /// An attendee's answer.
    Reply,
    /// A cancellation.
    Cancel,
}

impl Method {
    /// Its name in iCalendar, and in the `method` parameter of a MIME part.
    pub fn name(self) -> &'static str {
        match self {
            Self::Request => "REQUEST",
            Self::Reply => "REPLY",
            Self::Cancel => "CANCEL",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        let all = [Self::Request, Self::Reply, Self::Cancel];
        all.into_iter().find(|method| method.name().eq_ignore_ascii_case(name))
    }
}

impl Planner {
    /// Whether the event is the user's to change.
    pub fn organizes(&self, event: &Event) -> bool {
        event.organizer.as_ref().is_none_or(|organizer| organizer.is(&self.me.address))
    }

    /// `message` for those of `people` who are not the user, split by who delivers it.
    fn notices(
        &self,
        message: &Document,
        method: Method,
        people: &[Person],
    ) -> Result<Vec<Notice>> {
        let mut others: Vec<Person> = Vec::new();
        for person in people.iter().filter(|person| person.address.contains('@')) {
            if !person.is(&self.me.address) && !others.iter().any(|other| other.is(&person.address))
            {
                others.push(person.clone());
            }
        }
        let (served, mailed): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|person| self.server_schedules && !person.by_mail);
        let groups = [(served, true), (mailed, false)].into_iter().filter(|(to, _)| !to.is_empty());
        let notices = groups.map(|(to, by_server)| {
            let mut message = message.clone();
            message.set_method(Some(method));
            let (event, mut exceptions) = (message.main_event()?, message.events()?);
            exceptions.retain(|other| other.index != event.index);
            Ok(Notice { method, event, exceptions, to, text: message.to_string(), by_server })
        });
        notices.collect()
    }
}

impl Document {
    /// A copy of some events, without what concerns only this calendar.
    fn message<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut message = Self::empty(&self.home);
        message.learn_from(self);
        for component in events.into_iter().filter_map(|event| self.component(event.index)) {
            let mut component = childless(component);
            for entry in &mut component.entries {
                entry.params.retain(|parameter| !FOR_THE_SERVER.contains(&parameter.name));
            }
            stamp(&mut component);
            message.add(component);
        }
        message
    }

    /// The series itself, or the single event.
    fn series(&self) -> Result<Option<Event>> {
        Ok(self.events()?.into_iter().find(|event| event.replaces.is_none()))
    }

    fn exception(&self, slot: &Time) -> Result<Option<Event>> {
        let is_it = |event: &Event| event.replaces.as_ref().is_some_and(|own| own.names_same(slot));
        Ok(self.events()?.into_iter().find(is_it))
    }

    fn event(&self, index: u32) -> Result<Event> {
        Event::read(self, index, self.component(index).ok_or(crate::Error::Gone)?)
    }

    /// The event that stands for one occurrence alone. It is made if there is none.
    fn single_out(&mut self, occurrence: &Occurrence) -> Result<Event> {
        let Some(slot) = &occurrence.slot else { return Ok((*occurrence.event).clone()) };
        if let Some(exception) = self.exception(slot)? {
            return Ok(exception);
        }
        let mut copy = self.component(occurrence.event.index).cloned().unwrap_or_default();
        copy.entries.retain(|entry| !OF_A_SERIES.contains(&entry.name));
        set_time(&mut copy, Property::RecurrenceId, slot);
        set_times(&mut copy, &occurrence.start, &occurrence.end);
        let index = self.add(copy);
        self.event(index)
    }

    /// Takes one occurrence out, and returns what is left, if anything is.
    fn without(mut self, slot: &Time) -> Result<Option<Self>> {
        if let Some(exception) = self.exception(slot)? {
            self.remove(exception.index);
        }
        if let Some(series) = self.series()? {
            self.change(series.index, |series| series.entries.push(slot.entry(Property::Exdate)));
        }
        Ok(Some(self).filter(|left| left.components().next().is_some()))
    }
}

fn set_value(
    component: &mut Component,
    name: Property,
    value: impl Into<calcard::icalendar::ICalendarValue>,
) {
    set(component, &name.clone(), [ICalendarEntry::new(name).with_value(value)]);
}

fn set_time(component: &mut Component, name: Property, time: &Time) {
    set(component, &name.clone(), [time.entry(name)]);
}

fn set_times(component: &mut Component, start: &Time, end: &Time) {
    set_time(component, Property::Dtstart, start);
    set_time(component, Property::Dtend, end);
    set(component, &Property::Duration, None);
}

fn stamp(component: &mut Component) {
    set_value(component, Property::Dtstamp, PartialDateTime::now());
}

const OF_A_SERIES: [Property; 4] =
    [Property::Rrule, Property::Rdate, Property::Exdate, Property::Exrule];
/// RFC 6638 §7 keeps these out of messages.
const FOR_THE_SERVER: [Parameter; 3] =
    [Parameter::ScheduleAgent, Parameter::ScheduleStatus, Parameter::ScheduleForceSend];
