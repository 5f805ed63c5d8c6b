use chrono::TimeDelta;
use postroom_calendar::{Error, Time, Zone, free_spans};

use crate::{berlin, edit, planner, span};

#[test]
fn every_spelling_of_a_time_gives_the_same_instant() {
    for text in [
        "2027-03-15T09:30",
        "2027-03-15 09:30",
        " 2027-03-15t09:30:00.000 ",
        "2027-3-15T9:30",
        "2027-03-15T08:30Z",
        "2027-03-15T04:30:00-04:00",
        "2027-03-15T09:30+01",
        "20270315T083000Z",
    ] {
        assert_eq!(Time::parse(text, &berlin()).unwrap().to_string(), "2027-03-15T09:30", "{text}");
    }
}

#[test]
fn zones_are_known_by_any_of_their_names() {
    for name in ["europe/berlin", "W. Europe Standard Time"] {
        assert_eq!(Zone::named(name), Ok(berlin()));
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (pairs, cause) in [
        ("start=2027-03-28T02:30", "does not exist in Europe/Berlin"),
        ("start=2027-10-31T02:30", "Give 2027-10-31T02:30+02:00 or 2027-10-31T02:30+01:00"),
        ("start=2027-03-14T02:30|zone=America/New_York", "does not exist in America/New_York"),
        ("end=2027-03-15T09:00", "the end is not after the start"),
        ("end=2027-03-16", "must both be dates"),
        ("start=03/04/2027", "is no date or time"),
        ("zone=Mars/Olympus", "is no time zone"),
        ("recurrence=FREQ=SECONDLY", "more often than hourly"),
        ("recurrence=FREQ=DAILY;BYSECOND=0,1,2", "more often than hourly"),
        ("recurrence=FREQ=WEEKLY;BYDAY=TU", "start is not one of its days"),
        ("recurrence=FREQ=WEEKLY;UNTIL=20260101", "lies after UNTIL"),
        ("recurrence=FREQ=WEEKLY;CUONT=3", "not an RRULE"),
        ("recurrence=FREQ=WEEKLY;COUNT=many", "not an RRULE"),
        ("recurrence=FREQ=DAILY\nATTENDEE:mailto:x@example.test", "not an RRULE"),
        ("recurrence=every other day", "not an RRULE"),
        ("title= ", "needs its title"),
    ] {
        let edit = edit(&format!("title=x|start=2027-03-15T10:00|{pairs}"));
        let refusal = planner("ann").create("one", &edit).expect_err(pairs).to_string();
        assert!(refusal.contains(cause), "{pairs}: {refusal}");
    }
}

#[test]
fn an_offset_picks_one_of_a_repeated_hour() {
    let [first, second] = ["+02:00", "+01:00"]
        .map(|offset| Time::parse(&format!("2027-10-31T02:30{offset}"), &berlin()).unwrap());
    assert_eq!(second.instant() - first.instant(), TimeDelta::hours(1));
    assert!(matches!(Time::parse("+262142-12-31", &berlin()), Err(Error::NoTime(_))));
}

#[test]
fn free_time_is_exactly_what_nothing_touches() {
    let mut random = fastrand::Rng::with_seed(8);
    let day = span("2027-03-15T08:00", "2027-03-15T18:00");
    let minute = |number: i64| day.start + TimeDelta::minutes(number);
    for _ in 0..200 {
        let starts: Vec<_> = (0..random.usize(..8)).map(|_| random.i64(-60..660)).collect();
        let busy: Vec<_> =
            starts.iter().map(|at| minute(*at)..minute(at + random.i64(0..120))).collect();
        let free = free_spans(std::slice::from_ref(&day), busy.clone(), TimeDelta::minutes(1));
        for at in (-60..660).map(minute) {
            let expected = day.contains(&at) && !busy.iter().any(|span| span.contains(&at));
            assert_eq!(free.iter().any(|span| span.contains(&at)), expected);
        }
    }
}
