use postroom_calendar::{Answer, Document, Error, Method, Notice, Plan, Planner};
use postroom_testkit::ParsedCalendar;

use crate::{berlin, document, edit, event, planner, starts};

/// Four Mondays at ten, across the change of the clocks.
fn weekly() -> Plan {
    let new = "title=Plan, \"review\"; ü|start=2027-03-15T10:00|end=2027-03-15T10:30|\
               recurrence=FREQ=WEEKLY;UNTIL=2027-04-05T10:00:00|attendees=bob cy";
    planner("ann").create("one", &edit(new)).unwrap()
}

fn update(before: &Plan, pairs: &str) -> Plan {
    planner("ann").update(held(before), &edit(pairs)).unwrap()
}

fn held(plan: &Plan) -> &Document {
    plan.document.as_ref().unwrap()
}

fn received(notice: &Notice) -> Document {
    Document::parse(&notice.text, &berlin()).unwrap()
}

fn accept(from: &Plan, stored: Option<&Plan>) -> Result<Plan, Error> {
    planner("bob").respond(&received(&from.notices[0]), stored.map(held), Answer::Accepted)
}

fn told(plan: &Plan) -> Vec<(Method, String)> {
    let each = plan
        .notices
        .iter()
        .flat_map(|notice| notice.to.iter().map(|to| (notice.method, &to.address)));
    each.map(|(method, address)| (method, address.replace("@example.test", ""))).collect()
}

#[test]
fn both_sides_agree_after_an_occurrence_is_moved_and_another_cancelled() {
    let ann = weekly();
    assert_eq!(told(&ann), [(Method::Request, "bob".into()), (Method::Request, "cy".into())]);
    let bob = accept(&ann, None).unwrap();
    assert_eq!(told(&bob), [(Method::Reply, "ann".into())]);
    let [request, reply] = ParsedCalendar::of([&ann.notices[0].text, &bob.notices[0].text]);
    assert_eq!(request.method.as_deref(), Some("REQUEST"));
    assert_eq!(request.occurrences[0].title, "Plan, \"review\"; ü");
    assert_eq!(reply.method.as_deref(), Some("REPLY"));
    assert_eq!(
        reply.occurrences[0].answers,
        [("bob@example.test".into(), "ACCEPTED".into())].into()
    );

    let ann = update(&ann, "occurrence=2027-03-22|start=2027-03-30T10:00");
    let bob = accept(&ann, Some(&bob)).unwrap();
    let ann = planner("ann").cancel(held(&ann), Some("2027-04-05T10:00")).unwrap();
    let bob = planner("bob").withdraw(&received(&ann.notices[0]), held(&bob)).unwrap();

    let texts = [held(&ann).to_string(), held(&bob).to_string(), ann.notices[0].text.clone()];
    let [anns, bobs, cancellation] = ParsedCalendar::of(texts.each_ref().map(String::as_str));
    assert_eq!(anns.starts(), ["2027-03-15T09:00Z", "2027-03-29T08:00Z", "2027-03-30T08:00Z"]);
    assert_eq!(bobs.starts(), anns.starts());
    assert_eq!((anns.method, bobs.method), (None, None));
    assert_eq!(cancellation.method.as_deref(), Some("CANCEL"));
}

#[test]
fn each_attendee_is_told_only_of_the_dates_that_they_are_invited_to() {
    let plan = update(&weekly(), "description=For the team");
    let plan = update(&plan, "occurrence=2027-03-22|attendees=dee|description=For Dee");
    let plan = update(&plan, "location=Roof");
    let [team, guest] = plan.notices.as_slice() else { panic!("{:?}", told(&plan)) };
    assert_eq!((team.to.len(), &*guest.to[0].address), (2, "dee@example.test"));
    assert!(!team.text.contains("For Dee") && !guest.text.contains("For the team"));
    assert_eq!(
        starts(&received(team)),
        ["2027-03-15T09:00Z", "2027-03-29T08:00Z", "2027-04-05T08:00Z"]
    );
    assert_eq!(starts(&received(guest)), ["2027-03-22T09:00Z"]);

    let cancelled = planner("ann").cancel(held(&plan), None).unwrap();
    let guest = cancelled.notices.last().unwrap();
    assert!(guest.to[0].is("dee@example.test") && !guest.text.contains("For the team"));
}

#[test]
fn exceptions_and_the_last_occurrence_follow_a_series_that_moves() {
    let plan = update(&weekly(), "occurrence=2027-03-22|location=Roof");
    let plan = planner("ann").cancel(held(&plan), Some("2027-03-29")).unwrap();
    let plan = update(&plan, "start=2027-03-16T15:00|title=New");
    let [parsed] = ParsedCalendar::of([&held(&plan).to_string()]);
    assert_eq!(parsed.starts(), ["2027-03-16T14:00Z", "2027-03-23T14:00Z", "2027-04-06T13:00Z"]);
    assert!(parsed.occurrences.iter().all(|each| each.title == "New"));
    assert_eq!(held(&plan).events().unwrap()[1].location, "Roof");
    assert_eq!(plan.dropped_exceptions, 0);

    let single = update(&plan, "recurrence=");
    assert_eq!(starts(held(&single)), ["2027-03-16T14:00Z"]);
    assert_eq!(single.dropped_exceptions, 2);
}

#[test]
fn a_series_is_not_cut_short_by_the_date_of_a_later_occurrence() {
    let refusal = planner("ann").update(held(&weekly()), &edit("start=2027-03-22T09:00"));
    assert_eq!(refusal.unwrap_err(), Error::LaterStart("2027-03-15T10:00".into()));
    let plan = update(&weekly(), "start=2027-03-22T09:00|recurrence=FREQ=WEEKLY;COUNT=2");
    assert_eq!(starts(held(&plan)), ["2027-03-22T08:00Z", "2027-03-29T07:00Z"]);
}

#[test]
fn a_series_stays_in_its_zone_when_it_is_moved_from_another() {
    let new = "title=x|start=2027-03-08T09:00|zone=America/New_York|recurrence=FREQ=WEEKLY;COUNT=2";
    let plan = update(&planner("ann").create("one", &edit(new)).unwrap(), "start=2027-03-08T16:00");
    assert_eq!(starts(held(&plan)), ["2027-03-08T15:00Z", "2027-03-15T14:00Z"]);
}

#[test]
fn someone_who_is_taken_off_gets_a_cancellation_and_nothing_new() {
    let plan = update(&weekly(), "attendees=bob dee|description=About Cy");
    let expected = [(Method::Request, "bob"), (Method::Request, "dee"), (Method::Cancel, "cy")];
    assert_eq!(told(&plan), expected.map(|(method, name)| (method, name.into())));
    assert!(!plan.notices[1].text.contains("About Cy") && !plan.notices[1].text.contains("dee@"));
}

#[test]
fn lines_that_are_not_understood_are_kept_as_they_were() {
    let foreign = [
        "X-APPLE-STRUCTURED-LOCATION;VALUE=URI;X-TITLE=\"A, b\":geo:52.5,13.4",
        "URL:https://example.test/?a=1,2;b",
        "X-LIST:a,b\\,c;d",
        "BEGIN:VALARM|ACTION:DISPLAY|TRIGGER:-PT10M|END:VALARM",
    ];
    let stored = document(&event(&format!("DTSTART:20270315T090000Z|{}", foreign.join("|"))));
    let plan = planner("ann").update(&stored, &edit("title=New|attendees=bob")).unwrap();
    for line in foreign {
        assert!(held(&plan).to_string().contains(&line.replace('|', "\r\n")), "{line}");
    }
    assert!(!plan.notices[0].text.contains("VALARM"));
}

#[test]
fn typed_text_cannot_add_a_line() {
    let new = edit("title=a\r\nATTENDEE:mailto:eve@example.test|start=2027-03-15");
    let text = held(&planner("ann").create("one", &new).unwrap()).to_string();
    assert!(Document::parse(&text, &berlin()).unwrap().main_event().unwrap().attendees.is_empty());
}

#[test]
fn only_the_organisers_newest_word_changes_a_copy() {
    let first = weekly();
    let second = update(&first, "start=2027-03-15T11:00");
    let bob = accept(&second, None).unwrap();
    assert_eq!(accept(&first, Some(&bob)).unwrap_err(), Error::Outdated);

    let forged =
        planner("eve").create("one", &edit("title=x|start=2027-03-15|attendees=bob")).unwrap();
    assert_eq!(accept(&forged, Some(&bob)).unwrap_err(), Error::OtherOrganizer);
    let forged = planner("eve").cancel(held(&forged), None).unwrap();
    let refusal = planner("bob").withdraw(&received(&forged.notices[0]), held(&bob));
    assert_eq!(refusal.unwrap_err(), Error::OtherOrganizer);
    assert_eq!(
        planner("bob").update(held(&bob), &edit("title=x")).unwrap_err(),
        Error::NotOrganizer
    );

    let declined = planner("bob").cancel(held(&bob), None).unwrap();
    assert_eq!(told(&declined), [(Method::Reply, "ann".into())]);
    assert!(declined.document.is_none() && declined.notices[0].text.contains("DECLINED"));
}

#[test]
fn an_answer_counts_only_from_its_attendee_and_for_its_time() {
    let ann = weekly();
    let reply = received(&accept(&ann, None).unwrap().notices[0]);
    let note = |plan: &Plan, sender| planner("ann").note_answer(held(plan), &reply, sender);
    let bobs_answer =
        |plan: &Plan| held(plan).main_event().unwrap().attendee("bob@example.test").unwrap().answer;

    assert_eq!(note(&ann, "cy@example.test").unwrap_err(), Error::NotAttendee);
    let noted = note(&ann, "bob@example.test").unwrap();
    assert_eq!(bobs_answer(&update(&noted, "location=Roof")), Some(Answer::Accepted));
    let moved = update(&noted, "start=2027-03-15T11:00");
    assert_eq!(bobs_answer(&moved), None);
    assert_eq!(note(&moved, "bob@example.test").unwrap_err(), Error::Outdated);
}

#[test]
fn a_server_that_schedules_is_left_to_do_so() {
    let served = |name| Planner { server_schedules: true, ..planner(name) };
    let ann = served("ann").update(held(&weekly()), &edit("location=Roof")).unwrap();
    assert!(ann.notices[0].by_server);

    let invitation = received(&ann.notices[0]);
    let delivered = served("bob").respond(&invitation, Some(held(&ann)), Answer::Accepted).unwrap();
    assert!(delivered.notices[0].by_server);
    let mailed = served("bob").respond(&invitation, None, Answer::Accepted).unwrap();
    assert!(!mailed.notices[0].by_server && !mailed.notices[0].text.contains("SCHEDULE-AGENT"));
    assert!(held(&mailed).to_string().contains("SCHEDULE-AGENT=CLIENT"));
}

#[test]
fn an_edit_collides_only_with_a_change_to_what_it_writes() {
    let before = weekly();
    let (seen, now) = (held(&before).seen(), held(&update(&before, "location=Roof")).seen());
    assert!(edit("location=Cellar").collides(seen, now));
    assert!(!edit("title=New|start=2027-03-15T11:00").collides(seen, now));
}
