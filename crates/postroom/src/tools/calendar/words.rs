//! Events in words.

use postroom_calendar::{Error, Event, Person, Span, Time, Zone};
use postroom_files::counted;
use postroom_mail::Contact;
use postroom_read::{Findings, one_line};

use crate::tools::lines;

/// From when to when, on the clocks of `zone`.
pub(super) fn when(start: &Time, end: &Time, zone: &Zone) -> String {
    if !start.all_day {
        return stretch(&(start.instant()..end.instant()), zone);
    }
    let (first, last) = (start.local.date(), end.plus_days(-1).local.date());
    match last > first {
        true => format!("{} to {}, all day", first.format(DAY), last.format(DAY)),
        false => format!("{} all day", first.format(DAY)),
    }
}

pub(super) fn stretch(span: &Span, zone: &Zone) -> String {
    let (start, end) = (zone.local(span.start), zone.local(span.end));
    match start.date() == end.date() {
        true => format!("{}-{}", start.format(TIME), end.format("%R")),
        false => format!("{} to {}", start.format(TIME), end.format(TIME)),
    }
}

/// When, where and how often, a line each. They belong inside a fence.
pub(super) fn essentials(event: &Event, zone: &Zone) -> String {
    let zone_name = if event.start.all_day { String::new() } else { format!(" ({zone})") };
    labelled([
        ("What", one_line(&event.title, 200)),
        ("When", when(&event.start, &event.end, zone) + &zone_name),
        ("Repeats", one_line(&event.recurrence().unwrap_or_default(), 200)),
        (
            "In place of",
            event.replaces.as_ref().map(|slot| former(slot, event, zone)).unwrap_or_default(),
        ),
        ("Where", one_line(&event.location, 300)),
    ])
}

/// Who is in it, and what they have answered. The lines belong inside a fence.
pub(super) fn people(event: &Event) -> String {
    let name = |person: &Person| {
        let contact = Contact { name: person.name.clone(), email: person.address.clone() };
        let answer = person.answer.map(|answer| format!(" ({answer})")).unwrap_or_default();
        lines::people(&[contact], 1) + &answer
    };
    let mut attendees: Vec<_> = event.attendees.iter().take(MOST_PEOPLE).map(name).collect();
    let more = event.attendees.len() - attendees.len();
    attendees.extend((more > 0).then(|| format!("+{more}")));
    labelled([
        ("Organiser", event.organizer.as_ref().map(name).unwrap_or_default()),
        ("Attendees", attendees.join(", ")),
    ])
}

pub(super) fn labelled<const N: usize>(fields: [(&str, String); N]) -> String {
    let present = fields.into_iter().filter(|(_, value)| !value.is_empty());
    present.map(|(label, value)| format!("{label}: {value}\n")).collect()
}

/// Scans all that someone else may have written in `event`.
pub(super) fn scan(findings: &mut Findings, place: &str, event: &Event) {
    let people = event.organizer.iter().chain(&event.attendees);
    let people: String = people.map(|it| format!("{} {}.\n", it.name, it.address)).collect();
    for text in [&event.title, &event.location, &event.description, &people] {
        findings.plain(place, text);
    }
}

/// postroom's own line about events that a result leaves out.
pub(super) fn unreadable(errors: &[Error]) -> String {
    let line = |first| {
        format!(
            "This leaves out {} that could not be read: {first}.\n",
            counted(errors.len(), "event")
        )
    };
    errors.first().map(line).unwrap_or_default()
}

/// Nothing, for an occurrence that has kept its time.
fn former(slot: &Time, event: &Event, zone: &Zone) -> String {
    match slot.all_day {
        _ if slot.instant() == event.start.instant() => String::new(),
        true => slot.local.format(DAY).to_string(),
        false => zone.local(slot.instant()).format(TIME).to_string(),
    }
}

const DAY: &str = "%a %F";
const TIME: &str = "%a %F %R";
const MOST_PEOPLE: usize = 30;
