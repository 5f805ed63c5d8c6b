//! The ORGANIZER and ATTENDEE lines of an event.

use calcard::icalendar::{
    ICalendarComponent as Component, ICalendarEntry, ICalendarParameter,
    ICalendarParticipationStatus as Status, ICalendarProperty as Property,
    ICalendarScheduleAgentValue, Uri,
};

use crate::{Answer, Person};

/// Makes `guests` the attendees of an event of `organizer`. Those who stay keep their lines.
pub(super) fn invite(component: &mut Component, organizer: &Person, guests: &[Person]) {
    let stays =
        |entry: &ICalendarEntry| guests.iter().chain([organizer]).any(|guest| names(entry, guest));
    // A room has no mail address by which it could have been listed again.
    let is_person =
        |entry: &ICalendarEntry| Person::read(entry).is_some_and(|it| it.address.contains('@'));
    component
        .entries
        .retain(|entry| entry.name != Property::Attendee || stays(entry) || !is_person(entry));
    if guests.is_empty() {
        return;
    }
    if !component.has_property(&Property::Organizer) {
        component.entries.push(line(Property::Organizer, organizer));
        set_answer(component, organizer, Answer::Accepted);
    }
    for guest in guests {
        if !component.properties(&Property::Attendee).any(|entry| names(entry, guest)) {
            let mut entry = line(Property::Attendee, guest);
            ask(&mut entry);
            component.entries.push(entry);
        }
    }
}

/// Asks everyone anew, since their answers were for another time.
pub(super) fn ask_again(component: &mut Component, organizer: &Person) {
    component
        .properties_mut(&Property::Attendee)
        .filter(|entry| !names(entry, organizer))
        .for_each(ask);
}

/// Notes an answer. Someone who was invited through a list gets a line of their own.
pub(super) fn set_answer(component: &mut Component, person: &Person, answer: Answer) {
    if !component.properties(&Property::Attendee).any(|entry| names(entry, person)) {
        component.entries.push(line(Property::Attendee, person));
    }
    let status = match answer {
        Answer::Accepted => Status::Accepted,
        Answer::Tentative => Status::Tentative,
        Answer::Declined => Status::Declined,
    };
    for entry in component.properties_mut(&Property::Attendee).filter(|entry| names(entry, person))
    {
        set_parameter(entry, ICalendarParameter::partstat(status.clone()));
    }
}

pub(super) fn keep_attendees(component: &mut Component, people: &[Person]) {
    let is_kept = |entry: &ICalendarEntry| people.iter().any(|person| names(entry, person));
    component.entries.retain(|entry| entry.name != Property::Attendee || is_kept(entry));
}

/// Tells a server that schedules to leave the organiser to postroom.
pub(super) fn answer_by_mail(component: &mut Component) {
    for entry in component.properties_mut(&Property::Organizer) {
        set_parameter(
            entry,
            ICalendarParameter::schedule_agent(ICalendarScheduleAgentValue::Client),
        );
    }
}

fn ask(entry: &mut ICalendarEntry) {
    set_parameter(entry, ICalendarParameter::partstat(Status::NeedsAction));
    set_parameter(entry, ICalendarParameter::rsvp(true));
}

fn set_parameter(entry: &mut ICalendarEntry, parameter: ICalendarParameter) {
    entry.params.retain(|own| own.name != parameter.name);
    entry.params.push(parameter);
}

fn names(entry: &ICalendarEntry, person: &Person) -> bool {
    Person::read(entry).is_some_and(|named| named.is(&person.address))
}

fn line(property: Property, person: &Person) -> ICalendarEntry {
    // A parameter cannot hold these (RFC 5545 §3.1).
    let name = person.name.replace(|c: char| c.is_control() || matches!(c, '"' | '\\'), "");
    ICalendarEntry::new(property)
        .with_value(Uri::Location(format!("mailto:{}", person.address)))
        .with_param_opt((!name.is_empty()).then(|| ICalendarParameter::cn(name)))
}
