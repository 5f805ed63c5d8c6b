//! Tests through the public API, against Radicale and an unrelated iCalendar parser.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod meetings;
mod occurrences;
mod servers;
mod times;

use postroom_calendar::{Document, Edit, Person, Planner, Span, Time, Zone};

fn berlin() -> Zone {
    Zone::named("Europe/Berlin").unwrap()
}

/// An iCalendar object around these lines, which are split at `|`.
fn calendar(lines: &str) -> String {
    let all = format!("BEGIN:VCALENDAR|VERSION:2.0|PRODID:test|{lines}|END:VCALENDAR|");
    all.replace('|', "\r\n")
}

fn event(lines: &str) -> String {
    format!("BEGIN:VEVENT|UID:one|DTSTAMP:20270101T000000Z|{lines}|END:VEVENT")
}

fn document(lines: &str) -> Document {
    Document::parse(&calendar(lines), &berlin()).unwrap()
}

fn span(from: &str, to: &str) -> Span {
    let [from, to] = [from, to].map(|text| Time::parse(text, &berlin()).unwrap().instant());
    from..to
}

/// The starts in 2027, in the form of the unrelated parser.
fn starts(document: &Document) -> Vec<String> {
    let all = document.occurrences(&span("2027-01-01", "2028-01-01")).unwrap();
    let written = all.iter().map(|each| match each.start.all_day {
        true => each.start.to_string(),
        false => each.start.instant().format("%Y-%m-%dT%H:%MZ").to_string(),
    });
    written.collect()
}

fn person(name: &str) -> Person {
    Person { address: format!("{name}@example.test"), ..Person::default() }
}

fn planner(name: &str) -> Planner {
    Planner { me: person(name), home: berlin(), server_schedules: false }
}

/// An edit from pairs such as `start=2027-03-15T10:00`, split at `|`.
fn edit(pairs: &str) -> Edit {
    let value = |name: &str| {
        let mut values =
            pairs.split('|').filter_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        values.next_back().map(str::to_owned)
    };
    Edit {
        occurrence: value("occurrence"),
        title: value("title"),
        location: value("location"),
        description: value("description"),
        start: value("start"),
        end: value("end"),
        zone: value("zone"),
        attendees: value("attendees").map(|names| names.split_whitespace().map(person).collect()),
        recurrence: value("recurrence"),
    }
}
