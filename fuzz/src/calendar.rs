//! Events, as strangers send them and as people type them.

use postroom_calendar::{Answer, Document, Edit, Person, Planner, Span, Time, Zone};

/// Occurrences come in order and lie in their window, and an answer is itself iCalendar.
pub(crate) fn invitation(text: &str) {
    let planner = planner();
    let Ok(document) = Document::parse(text, &planner.home) else { return };
    spans(&document);
    let notices = planner.respond(&document, None, Answer::Accepted).map(|plan| plan.notices);
    for notice in notices.unwrap_or_default() {
        Document::parse(&notice.text, &planner.home).unwrap();
    }
}

/// A new event has the same occurrences once it is stored and read again.
pub(crate) fn typed([start, end, zone, recurrence]: [&str; 4]) {
    let given = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let edit = Edit {
        title: given("Lunch"),
        start: given(start),
        end: given(end),
        zone: given(zone),
        recurrence: given(recurrence),
        ..Edit::default()
    };
    let planner = planner();
    let Ok(plan) = planner.create("one", &edit) else { return };
    let made = plan.document.unwrap();
    assert_eq!(spans(&Document::parse(&made.to_string(), &planner.home).unwrap()), spans(&made));
}

fn spans(document: &Document) -> Option<Vec<Span>> {
    let day = |text| Time::parse(text, &Zone::UTC).unwrap().instant();
    let window = day("2027-03-01")..day("2027-04-15");
    let occurrences = document.occurrences(&window).ok()?;
    assert!(occurrences.iter().all(|occurrence| occurrence.overlaps(&window)));
    assert!(occurrences.is_sorted_by_key(|occurrence| occurrence.start.instant()));
    Some(occurrences.iter().map(postroom_calendar::Occurrence::span).collect())
}

fn planner() -> Planner {
    Planner {
        me: Person { address: "sam@example.test".into(), ..Person::default() },
        home: Zone::named("Europe/Berlin").unwrap(),
        server_schedules: false,
    }
}
