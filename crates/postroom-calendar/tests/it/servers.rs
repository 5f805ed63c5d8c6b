use std::sync::Arc;
use std::time::Duration;

use postroom_calendar::{AddressBooks, Calendars, Error, Server};
use postroom_testkit::{ParsedCalendar, Stack, User};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use url::Url;

use crate::{berlin, calendar, edit, event, planner, span};

fn server(url: &str, user: &User) -> Result<Server, Error> {
    let tls = postroom_mail::net::client_config(Some(&user.stack.ca_file())).unwrap();
    Server::new(url, &user.address, user.password.clone(), tls)
}

fn calendars(url: &str, user: &User) -> Calendars {
    Calendars::new(server(url, user).unwrap(), berlin)
}

#[tokio::test]
async fn an_event_is_stored_found_changed_and_deleted_but_never_over_anothers_edit() {
    let user = Stack::dovecot().user();
    let (dav, ann) = (user.dav(), planner("ann"));
    let calendars = calendars(&dav.url(), &user);
    let new = ann.create("a/b <1>", &edit("title=First|start=2027-03-15T10:00")).unwrap();
    let url = calendars.store(None, new.document.as_ref()).await.unwrap().unwrap();
    assert_eq!(calendars.store(None, new.document.as_ref()).await, Err(Error::Conflict));

    let stale = calendars.find("a/b <1>").await.unwrap().unwrap();
    let changed = ann.update(&stale.document, &edit("title=Second")).unwrap();
    calendars.store(Some(&stale), changed.document.as_ref()).await.unwrap();
    assert_eq!(calendars.store(Some(&stale), new.document.as_ref()).await, Err(Error::Conflict));
    assert_eq!(calendars.store(Some(&stale), None).await, Err(Error::Conflict));
    assert_eq!(ParsedCalendar::of([&dav.events()[0]])[0].occurrences[0].title, "Second");

    calendars.store(Some(&calendars.fetch(&url).await.unwrap()), None).await.unwrap();
    assert_eq!(calendars.fetch(&url).await.unwrap_err(), Error::Gone);
}

#[tokio::test]
async fn a_listing_takes_one_request_and_survives_a_malformed_event() {
    let user = Stack::dovecot().user();
    let dav = user.dav();
    let file =
        |uid: &str, lines: &str| calendar(&event(lines).replace("UID:one", &format!("UID:{uid}")));
    dav.put(
        "work",
        &[
            ("a.ics", &file("a", "SUMMARY:Day|DTSTART;VALUE=DATE:20270316")),
            (
                "b.ics",
                &file("b", "SUMMARY:Daily|DTSTART:20260101T080000Z|DURATION:PT1H|RRULE:FREQ=DAILY"),
            ),
            ("c.ics", &file("c", "DTSTART:20270315T080000Z|RRULE:FREQ=MINUTELY;COUNT=5")),
            ("d.ics", "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nDTSTART:soon"),
        ],
    );
    let (calendars, window) = (calendars(&dav.url(), &user), span("2027-03-15", "2027-03-17"));
    calendars.list(&window).await.unwrap();
    let before = dav.requests();
    let listing = calendars.list(&window).await.unwrap();
    assert_eq!(dav.requests() - before, 1);
    let titles: Vec<_> = listing.occurrences.iter().map(|(each, _)| &each.event.title).collect();
    assert_eq!(titles, ["Daily", "Day", "Daily"]);
    assert_eq!(listing.unreadable.len(), 1);
}

#[tokio::test]
async fn cards_are_found_from_any_address_on_the_server() {
    let user = Stack::dovecot().user();
    let card = "BEGIN:VCARD|VERSION:3.0|UID:1|FN:Zoë Müller|N:Müller;Zoë;;;|NICKNAME:Zo|\
                item1.EMAIL;TYPE=WORK:zoe@example.test|TEL:+49 30 1|END:VCARD|";
    user.dav().put("contacts", &[("1.vcf", &card.replace('|', "\r\n"))]);
    let books =
        AddressBooks::new(server(&format!("{}no/such/page", user.dav().url()), &user).unwrap());
    let cards = books.cards().await.unwrap();
    assert_eq!((cards[0].name.as_str(), cards[0].other_names[0].as_str()), ("Zoë Müller", "Zo"));
    assert_eq!([&cards[0].addresses[0], &cards[0].phones[0]], ["zoe@example.test", "+49 30 1"]);
}

#[tokio::test]
async fn a_server_schedules_only_if_it_says_so_for_this_address() {
    let user = Stack::dovecot().user();
    assert_eq!(calendars(&user.dav().url(), &user).schedules_for(&user.address).await, Ok(false));
    let scheduling = calendars(&user.scheduling_dav().url(), &user);
    assert_eq!(scheduling.schedules_for(&user.address).await, Ok(true));
    assert_eq!(scheduling.schedules_for("other@example.test").await, Ok(false));
}

#[tokio::test]
async fn a_wrong_password_and_an_open_connection_are_refused() {
    let user = Stack::dovecot().user();
    let wrong = User { password: "wrong".into(), ..user.clone() };
    assert!(matches!(calendars(&user.dav().url(), &wrong).zone().await, Err(Error::Login { .. })));
    for url in ["http://dav.example.test/", "https://a:b@dav.example.test/", "ftp://localhost/"] {
        assert!(matches!(server(url, &user), Err(Error::Address)), "{url}");
    }
}

#[tokio::test]
async fn a_restricted_server_is_not_reached_by_address_or_by_name() {
    let user = Stack::dovecot().user();
    for url in [user.dav().url(), user.dav().url().replace("127.0.0.1", "localhost")] {
        let server =
            server(&url, &user).unwrap().restricted(Arc::new(|address| !address.is_loopback()));
        let refusal = Calendars::new(server, berlin).zone().await;
        assert!(matches!(refusal, Err(Error::OutOfReach { .. })), "{url}: {refusal:?}");
    }
}

#[tokio::test]
async fn the_password_does_not_follow_a_redirect_to_another_site() {
    let user = Stack::dovecot().user();
    let elsewhere = format!("{}{}/", user.dav().url(), user.address);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    let acceptor = user.stack.acceptor();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let mut socket = acceptor.accept(socket).await.unwrap();
            assert!(socket.read(&mut [0; 4096]).await.unwrap() > 0);
            let answer =
                format!("HTTP/1.1 307 Moved\r\nLocation: {elsewhere}\r\nConnection: close\r\n\r\n");
            socket.write_all(answer.as_bytes()).await.unwrap();
            let _ = socket.read_to_end(&mut Vec::new()).await;
        }
    });
    assert!(matches!(calendars(&url, &user).zone().await, Err(Error::OtherSite { .. })));
    assert_eq!(user.dav().requests(), 0);
}

#[tokio::test]
async fn events_that_would_take_too_much_memory_are_left_out_and_counted() {
    let user = Stack::dovecot().user();
    let series = |number| {
        let count = if number == 0 { 3 } else { 9_900 };
        let lines = event(&format!("DTSTART:20270101T000000Z|RRULE:FREQ=HOURLY;COUNT={count}"));
        (format!("{number}.ics"), calendar(&lines.replace("UID:one", &format!("UID:{number}"))))
    };
    let files: [_; 22] = std::array::from_fn(series);
    user.dav().put("calendar", &files.each_ref().map(|(name, text)| (&**name, &**text)));
    let calendars = calendars(&user.dav().url(), &user);
    let listing = calendars.list(&span("2026-12-31", "2029-01-01")).await.unwrap();
    assert_eq!(listing.unreadable, [Error::OverBudget("200,000 occurrences")]);
    assert_eq!(listing.occurrences.len(), 20 * 9_900 + 3);
}

#[tokio::test]
async fn a_dropped_listing_closes_its_connection_and_holds_up_no_other() {
    let user = Stack::dovecot().user();
    user.dav().put("calendar", &[("one.ics", &calendar(&event("DTSTART:20270315T100000Z")))]);
    let (dav, listener) = (user.dav().url(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (mut url, march) = (Url::parse(&dav).unwrap(), span("2027-03-01", "2027-04-01"));
    let port = url.port().unwrap();
    url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
    let calendars = calendars(url.as_str(), &user);

    let never_answered = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u8().await.unwrap();
        socket
    };
    let mut socket = tokio::select! {
        listing = calendars.list(&march) => panic!("{listing:?}"),
        socket = never_answered => socket,
    };
    // Sooner than the request's own timeout would close it.
    let mut rest = Vec::new();
    assert!(timeout(Duration::from_secs(40), socket.read_to_end(&mut rest)).await.is_ok());

    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
        }
    });
    assert_eq!(calendars.list(&march).await.unwrap().occurrences.len(), 1);
}
