use postroom_calendar::{Answer, Document, Error};
use postroom_testkit::ParsedCalendar;

use crate::{berlin, calendar, document, edit, event, planner, span, starts};

const WEEKLY: &str = "DTSTART;TZID=Europe/Berlin:20270315T100000|DURATION:PT30M|RRULE:FREQ=WEEKLY";

#[test]
fn a_series_keeps_its_wall_clock_time_and_its_exceptions() {
    let series = event(&format!("{WEEKLY};UNTIL=20270412T080000Z|EXDATE:20270322T090000Z"));
    let moved = event("SEQUENCE:4|RECURRENCE-ID:20270405T080000Z|DTSTART:20270406T120000Z");
    assert_eq!(
        starts(&document(&format!("{series}|{moved}"))),
        ["2027-03-15T09:00Z", "2027-03-29T08:00Z", "2027-04-06T12:00Z", "2027-04-12T08:00Z"]
    );
}

#[test]
fn the_rarer_forms_of_a_series_are_understood() {
    let later = "RECURRENCE-ID;RANGE=THISANDFUTURE:20270322T090000Z|DTSTART:20270322T100000Z";
    let cancelled = "RECURRENCE-ID:20270322T090000Z|DTSTART:20270322T090000Z|STATUS:CANCELLED";
    for (series, exception, expected) in [
        (";COUNT=3", Some(later), vec!["03-15T09:00Z", "03-22T10:00Z", "03-29T09:00Z"]),
        (";COUNT=2", Some(cancelled), vec!["03-15T09:00Z"]),
        (";COUNT=2|EXDATE;VALUE=DATE:20270315", None, vec!["03-22T09:00Z"]),
        (";UNTIL=20270322", None, vec!["03-15T09:00Z", "03-22T09:00Z"]),
        (
            ";COUNT=1|RDATE:20270315T090000Z,20270601T070000Z",
            None,
            vec!["03-15T09:00Z", "06-01T07:00Z"],
        ),
    ] {
        let events = [Some(event(&format!("{WEEKLY}{series}"))), exception.map(event)];
        let found = starts(&document(&events.into_iter().flatten().collect::<Vec<_>>().join("|")));
        assert_eq!(found, expected.iter().map(|at| format!("2027-{at}")).collect::<Vec<_>>());
    }
}

#[test]
fn zones_are_read_under_windows_names_and_from_definitions() {
    let custom = "BEGIN:VTIMEZONE|TZID:Customized Time Zone|\
        BEGIN:STANDARD|DTSTART:16010101T020000|TZOFFSETFROM:-0400|TZOFFSETTO:-0500|\
        RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11|END:STANDARD|\
        BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETFROM:-0500|TZOFFSETTO:-0400|\
        RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3|END:DAYLIGHT|END:VTIMEZONE";
    for name in ["Eastern Standard Time", "Customized Time Zone"] {
        let series =
            event(&format!("DTSTART;TZID={name}:20270308T090000|RRULE:FREQ=WEEKLY;COUNT=2"));
        let found = starts(&document(&format!("{custom}|{series}")));
        assert_eq!(found, ["2027-03-08T14:00Z", "2027-03-15T13:00Z"], "{name}");
    }
}

#[test]
fn a_whole_day_lies_in_the_users_zone() {
    let birthday = document(&event("DTSTART;VALUE=DATE:19800328|RRULE:FREQ=YEARLY"));
    let found = birthday.occurrences(&span("2027-03-28T23:00", "2027-03-30")).unwrap();
    assert_eq!(found[0].span(), span("2027-03-28", "2027-03-29"));
    assert!(birthday.occurrences(&span("2027-03-29", "2027-03-30")).unwrap().is_empty());
}

#[test]
fn a_rule_without_bounds_is_refused() {
    for rule in ["20270101T000000Z|RRULE:FREQ=SECONDLY", "19000101T000000Z|RRULE:FREQ=HOURLY"] {
        let found = document(&event(&format!("DTSTART:{rule}")))
            .occurrences(&span("2027-03-01", "2027-03-02"));
        assert!(matches!(found, Err(Error::Recurrence(_))), "{rule}");
    }
}

#[test]
fn an_unrelated_program_expands_what_is_written_to_the_same_times() {
    let mut random = fastrand::Rng::with_seed(8);
    let zones =
        ["Europe/Berlin", "America/Los_Angeles", "Australia/Lord_Howe", "Asia/Kolkata", "UTC"];
    let rules = ["DAILY;INTERVAL=9;COUNT=12", "WEEKLY;UNTIL=2027-11-20", "MONTHLY;COUNT=5"];
    let documents: Vec<_> = (0..30)
        .map(|_| {
            let time = random.choice(["", "T04:00", "T12:15", "T23:30"]).unwrap();
            let start = format!("2027-0{}-{}{time}", random.u8(2..=6), random.u8(10..=28));
            let (zone, rule) = (random.choice(zones).unwrap(), random.choice(rules).unwrap());
            let new = edit(&format!("title=x|start={start}|zone={zone}|recurrence=FREQ={rule}"));
            planner("ann").create("one", &new).unwrap().document.unwrap()
        })
        .collect();
    let texts: Vec<_> = documents.iter().map(Document::to_string).collect();
    let parsed = ParsedCalendar::all(&texts.iter().map(String::as_str).collect::<Vec<_>>());
    for ((document, parsed), text) in documents.iter().zip(parsed).zip(&texts) {
        assert_eq!(starts(document), parsed.starts(), "{text}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let mut random = fastrand::Rng::with_seed(8);
    let people = "ORGANIZER:mailto:ann@example.test|ATTENDEE;CN=B:mailto:bob@example.test";
    let series = event(&format!("{WEEKLY};BYDAY=MO;BYSETPOS=1;INTERVAL=2;COUNT=9|{people}"));
    let moved = event(&format!("RECURRENCE-ID:20270329T080000Z|DTSTART:20270330T080000Z|{people}"));
    let whole = calendar(&format!("{series}|{moved}")).into_bytes();
    let mut readable = 0;
    for _ in 0..500 {
        let mut bytes = whole.clone();
        for _ in 0..4 {
            bytes[random.usize(..whole.len())] = *random.choice(b"0199-:;=,\n\"Z").unwrap();
        }
        let Ok(document) = Document::parse(&String::from_utf8_lossy(&bytes), &berlin()) else {
            continue;
        };
        readable += usize::from(document.occurrences(&span("2027-01-01", "2028-01-01")).is_ok());
        let _ = planner("bob").respond(&document, None, Answer::Accepted);
        let _ = planner("ann").update(&document, &edit("start=2027-03-15T11:00"));
    }
    assert!(readable > 100);
}

#[test]
fn a_zone_whose_rules_would_take_long_to_search_is_not_used() {
    for (rule, count) in [("YEARLY;BYMONTH=2;BYMONTHDAY=30", 100), ("DAILY;BYYEARDAY=1", 1)] {
        let observance = format!(
            "BEGIN:STANDARD|DTSTART:16010101T020000|TZOFFSETFROM:+0900|TZOFFSETTO:+0900|\
             RRULE:FREQ={rule}|END:STANDARD|"
        );
        let zone = format!("BEGIN:VTIMEZONE|TZID:Own|{}END:VTIMEZONE", observance.repeat(count));
        let lunch = event("DTSTART;TZID=Own:20270308T120000");
        assert_eq!(starts(&document(&format!("{zone}|{lunch}"))), ["2027-03-08T11:00Z"], "{rule}");
    }
}
