//! What IMAP costs, and how it meets a broken connection.

use std::time::Duration;

use postroom_mail::net::client_config;
use postroom_mail::{Error, Field, Imap, Query, Role, Store, Term};
use postroom_testkit::{Message, Proxy, Setup, Stack, random_bytes};

use crate::{imap, list, search, server, subjects};

#[tokio::test]
async fn warm_work_takes_the_fewest_round_trips_and_no_file_bytes() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.imaps()));
    user.seed("INBOX", (0..600).map(|n| Message::new(&format!("n{n}")).text("hi").build()));
    let large = random_bytes(1, 1_000_000);
    user.deliver(
        "INBOX",
        Message::new("large").text("short").attach("a.bin", "application/zip", &large).build(),
    );
    let store = imap(stack, &user, &proxy.endpoint().url());
    let archive = store.folder_for(Role::Archive).await.unwrap();
    list(&store, "INBOX").await;
    let round_trips = || {
        let traffic = proxy.traffic();
        proxy.reset();
        assert!(traffic.downloaded < 64_000, "{}", traffic.downloaded);
        traffic.round_trips
    };
    round_trips();

    let newest = list(&store, "INBOX").await.remove(0);
    assert_eq!(round_trips(), 1);
    store.read_one(&newest.at, 1 << 20).await.unwrap();
    assert_eq!(round_trips(), 1);
    assert_eq!(
        search(&store, "INBOX", &Query::any_of([Term::new(Field::Subject, "n7")])).await.len(),
        11
    );
    assert_eq!(round_trips(), 2);

    user.deliver("INBOX", Message::new("unlisted").text("hi").build());
    let unlisted = postroom_mail::Locator { uid: newest.at.uid + 1, ..newest.at.clone() };
    store.read_one(&unlisted, 1 << 20).await.unwrap();
    assert_eq!(round_trips(), 2);

    let many: Vec<_> =
        (1..=500).map(|uid| postroom_mail::Locator { uid, ..newest.at.clone() }).collect();
    let moved = store.relocate(&many, &archive).await.unwrap();
    assert_eq!((moved.into_iter().flatten().flatten().count(), round_trips()), (500, 2));
}

#[tokio::test]
async fn a_search_catches_up_once_and_the_next_call_still_sees_every_change() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.imaps()));
    let [one, two] = ["n1", "n2"].map(|name| user.deliver("INBOX", Message::new(name).build()));
    let store = imap(stack, &user, &proxy.endpoint().url());
    let query = Query::any_of([Term::new(Field::Subject, "n")]);
    list(&store, "INBOX").await;

    proxy.reset();
    let found = search(&store, "INBOX", &query).await;
    let noops = || proxy.transcript().lines().filter(|line| line.ends_with(" NOOP")).count();
    assert_eq!((found.len(), noops()), (2, 1));
    for _ in 0..200 {
        if noops() == 1 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    assert_eq!(noops(), 2);

    search(&store, "INBOX", &query).await;
    user.add_flag("INBOX", one, "\\Flagged");
    user.add_flag("INBOX", two, "\\Deleted");
    assert!(matches!(store.summary(&found[0].at).await, Err(Error::Gone)));
    let left = search(&store, "INBOX", &query).await;
    assert_eq!((subjects(&left), left[0].flags.flagged), (vec!["n1"], true));
}

#[tokio::test]
async fn a_long_search_is_shared_and_finds_the_same_when_a_share_breaks() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.imaps()));
    let body = |n: usize| if n.is_multiple_of(150) { "a zeppelin" } else { "hi" };
    user.seed("INBOX", (0..2_101).map(|n| Message::new(&format!("n{n}")).text(body(n)).build()));
    let store = imap(stack, &user, &proxy.endpoint().url());
    let query = Query::any_of([Term::new(Field::Text, "zeppelin")]);
    let mut wanted: Vec<_> = (0..2_101).step_by(150).rev().map(|n| format!("n{n}")).collect();

    assert_eq!(subjects(&search(&store, "INBOX", &query).await), wanted);
    assert_eq!(proxy.traffic().connections, 2);

    user.deliver("INBOX", Message::new("late").text("Zeppelins").build());
    wanted.insert(0, "late".into());
    assert_eq!(subjects(&search(&store, "INBOX", &query).await), wanted);
    proxy.cut_before("TEXT");
    assert_eq!(subjects(&search(&store, "INBOX", &query).await), wanted);
}

#[tokio::test]
async fn a_dropped_connection_goes_unnoticed() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.imap()));
    user.deliver("INBOX", Message::new("one").build());
    let store = imap(stack, &user, &proxy.endpoint().url());
    list(&store, "INBOX").await;

    proxy.drop_connections();
    assert_eq!(subjects(&list(&store, "INBOX").await), ["one"]);
    proxy.cut_before("FETCH");
    assert_eq!(subjects(&list(&store, "INBOX").await), ["one"]);
    assert_eq!(proxy.traffic().connections, 3);
}

#[tokio::test]
async fn a_move_that_is_cut_off_is_reported_as_unknown_and_never_repeated() {
    let stack = Stack::of(Setup::BareDovecot);
    let (user, proxy) = (stack.user(), Proxy::new(stack.imaps()));
    user.deliver("INBOX", Message::new("one").build());
    let store = imap(stack, &user, &proxy.endpoint().url());
    let at = list(&store, "INBOX").await.remove(0).at;
    let trash = store.folder_for(Role::Trash).await.unwrap();

    proxy.cut_before("STORE");
    let moved = store.relocate(&[at], &trash).await.unwrap();
    assert!(matches!(moved[..], [Err(Error::Interrupted(_))]), "{moved:?}");
    assert_eq!((user.uids("INBOX").len(), user.uids("trash").len()), (1, 1));
    assert!(!proxy.transcript().contains("EXPUNGE"));
}

#[tokio::test]
async fn mail_that_another_program_marked_as_deleted_is_left_alone() {
    for setup in [Setup::Dovecot, Setup::BareDovecot] {
        let stack = Stack::of(setup);
        let user = stack.user();
        let marked = user.deliver("INBOX", Message::new("theirs").build());
        user.add_flag("INBOX", marked, "\\Deleted");
        user.deliver("INBOX", Message::new("ours").build());
        let store = imap(stack, &user, &stack.imaps().url());

        let listed = list(&store, "INBOX").await;
        assert_eq!(subjects(&listed), ["ours"]);
        store
            .relocate(&[listed[0].at.clone()], &store.folder("trash").await.unwrap())
            .await
            .unwrap();
        assert!(user.uids("INBOX").contains(&marked));
    }
}

#[tokio::test]
async fn no_password_goes_to_a_server_that_is_not_trusted() {
    let stack = Stack::dovecot();
    let user = stack.user();
    for endpoint in [stack.imaps(), stack.imap()] {
        let trusting = |file: Option<&std::path::Path>| {
            let mut server = server(stack, &user, &endpoint.url());
            server.tls = client_config(file).unwrap();
            Store::new(Imap::new(server))
        };
        assert!(matches!(trusting(None).overview().await, Err(Error::Certificate { .. })));
        assert!(trusting(Some(stack.certificate_file().as_ref())).overview().await.is_ok());
    }
}
