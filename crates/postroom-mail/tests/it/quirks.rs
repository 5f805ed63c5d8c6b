//! Providers that cannot run here, played by a scripted server.

use postroom_mail::{Change, Download, Error, Field, Position, Query, Scope, Store, Term};
use postroom_testkit::{Script, Stack};

use crate::{imap, letter, list, search, subjects};

pub(crate) const TEXT: &str = r#"BODYSTRUCTURE ("text" "plain" NIL NIL NIL "7bit" 4 1)"#;

pub(crate) fn provider(greeting: &str, capabilities: &str) -> Script {
    Script::imap(&format!("* OK [CAPABILITY IMAP4rev1] {greeting}"))
        .always(
            "LOGIN",
            &format!("$TAG OK [CAPABILITY IMAP4rev1 UIDPLUS LITERAL+ {capabilities}] in"),
        )
        .always("NOOP", "$TAG OK")
        .always("SEARCH DELETED", "* SEARCH\n$TAG OK")
}

pub(crate) fn opened(exists: u32) -> String {
    format!("* {exists} EXISTS\n* OK [UIDVALIDITY 7] ok\n$TAG OK")
}

pub(crate) fn summary(uid: u32, items: &str, subject: &str) -> String {
    let header = format!("{{{}}}\nSubject: {subject}\n", subject.replace('\n', "\r\n").len() + 11);
    format!("* {uid} FETCH (UID {uid} FLAGS () {items} BODY[HEADER.FIELDS (X)] {header})\n")
}

/// A script in which the inbox has been opened, and has listed its one message.
fn with_one_message(script: Script, items: &str) -> Script {
    script
        .expect("EXAMINE", &opened(1))
        .expect("FETCH 1:1", &(summary(1, items, "one") + "$TAG OK"))
}

pub(crate) fn store(url: &str) -> Store {
    imap(Stack::dovecot(), &Stack::dovecot().user(), url)
}

#[tokio::test]
async fn netease_is_told_who_we_are_before_a_folder_is_opened() {
    let server = with_one_message(provider("", "ID").expect(" ID (", "$TAG OK"), TEXT).serve();
    assert_eq!(subjects(&list(&store(&server.endpoint().url()), "INBOX").await), ["one"]);
    server.assert_finished();
}

#[tokio::test]
async fn a_refusal_is_never_taken_for_an_empty_result() {
    let server = provider("", "")
        .expect("EXAMINE", &opened(1))
        .expect("SEARCH", "$TAG NO throttled")
        .serve();
    let query = Query { unread: Some(true), ..Query::default() };
    let store = store(&server.endpoint().url());
    let page = store.search(&Scope::Folder("INBOX".into()), &query, 5, Position::default()).await;
    assert_eq!(page.err(), Some(Error::Refused { action: "search", reply: "throttled".into() }));
}

#[tokio::test]
async fn a_fetch_that_brings_nothing_or_is_refused_is_no_file() {
    let pdf = r#"BODYSTRUCTURE ("application" "pdf" NIL NIL NIL "base64" 400)"#;
    let answers = [r#""")"#, "NIL)", "\"AAAA\")\n$TAG NO cut short"];
    let fetch = |script: Script, answer: &&str| {
        let status = if answer.contains("$TAG") { "" } else { "\n$TAG OK" };
        script.expect("BODY.PEEK[1]", &format!("* 1 FETCH (UID 1 BODY[1] {answer}{status}"))
    };
    let server = answers.iter().fold(with_one_message(provider("", ""), pdf), fetch).serve();
    let store = store(&server.endpoint().url());
    let message = list(&store, "INBOX").await.remove(0);
    let part = Download { at: message.at, part: message.layout.files[0].clone() };
    let refused = Error::Refused { action: "fetch it", reply: "cut short".into() };
    for expected in [Error::EmptyPart, Error::EmptyPart, refused] {
        assert_eq!(store.download_one(part.clone(), 1000).await.err(), Some(expected));
    }
}

#[tokio::test]
async fn what_exchange_will_not_search_for_is_judged_here() {
    let bodies =
        "* 1 FETCH (UID 1 BODY[1]<0> \"none\")\n* 2 FETCH (UID 2 BODY[1]<0> \"none\")\n$TAG OK";
    let server = provider("The Microsoft Exchange IMAP4 service is ready.", "")
        .expect("EXAMINE", &opened(2))
        .expect("CHARSET UTF-8", "$TAG NO [BADCHARSET (US-ASCII)] no")
        .expect("SEARCH UNDELETED OR FROM \"a\" HEADER FROM \"a\"\r", "* SEARCH 1 2\n$TAG OK")
        .always(
            "BODYSTRUCTURE",
            &(summary(1, TEXT, "Müller\nFrom: a") + &summary(2, TEXT, "Miller") + "$TAG OK"),
        )
        .always("BODY.PEEK[1]", bodies)
        .serve();
    let terms = vec![vec![Term::new(Field::From, "a")], vec![Term::new(Field::Subject, "müller")]];
    let found =
        search(&store(&server.endpoint().url()), "INBOX", &Query { terms, ..Query::default() })
            .await;
    assert_eq!(subjects(&found), ["Müller"]);
    server.assert_finished();
}

#[tokio::test]
async fn gmail_is_searched_labelled_and_threaded_in_its_own_terms() {
    let folders = "* LIST () \"/\" INBOX\n* LIST (\\Noselect) \"/\" \"[Gmail]\"\n* LIST () \"/\" Work\n\
        * LIST (\\All) \"/\" \"[Gmail]/Alle Nachrichten\"\n$TAG OK";
    let items = format!("X-GM-THRID 77 X-GM-LABELS (\\Inbox \"B&APw-ro\") {TEXT}");
    let server = provider("Gimap ready", "X-GM-EXT-1 MOVE")
        .always(" LIST ", folders)
        .expect("EXAMINE \"[Gmail]/Alle", &opened(1))
        .expect(r#"X-GM-RAW "older_than:2d" X-GM-RAW "\"two words\"""#, "* SEARCH 1\n$TAG OK")
        .always("BODYSTRUCTURE", &(summary(1, &items, "one") + "$TAG OK"))
        .expect("X-GM-THRID 77", "* SEARCH 1\n$TAG OK")
        .expect("SELECT", &opened(1))
        .expect("(UID FLAGS)", "* 1 FETCH (UID 1 FLAGS ())\n$TAG OK")
        .expect("STORE 1 +X-GM-LABELS (\"To do\")", "$TAG OK")
        .serve();
    let store = store(&server.endpoint().url());
    let terms =
        ["older_than:2d", "two words"].map(|text| vec![Term::new(Field::Text, text)]).into();
    let page = store
        .search(&Scope::Everywhere, &Query { terms, ..Query::default() }, 5, Position::default())
        .await;
    let message = page.unwrap().messages.remove(0);
    assert_eq!(message.flags.labels, ["Büro"]);
    assert_eq!(store.folder("archive").await.unwrap(), "[Gmail]/Alle Nachrichten");
    assert_eq!(store.thread(&message.at).await.unwrap().messages.len(), 1);
    let label = Change { add_label: Some("To do".into()), ..Change::default() };
    assert_eq!(store.mark(&[message.at], &label).await, Ok(vec![Ok(())]));
    server.assert_finished();
}

#[tokio::test]
async fn icloud_without_move_expunges_only_what_was_copied() {
    let server = with_one_message(provider("", ""), TEXT)
        .expect("SELECT", &opened(1))
        .expect("(UID FLAGS)", "* 1 FETCH (UID 1 FLAGS ())\n$TAG OK")
        .expect("UID COPY 1 \"Deleted Messages\"", "$TAG OK [COPYUID 9 1 40] done")
        .expect("UID STORE 1 +FLAGS", "$TAG OK")
        .expect("UID EXPUNGE 1", "* 1 EXPUNGE\n$TAG OK")
        .serve();
    let store = store(&server.endpoint().url());
    let at = list(&store, "INBOX").await.remove(0).at;
    let moved =
        store.relocate(&[at], "Deleted Messages").await.unwrap().remove(0).unwrap().unwrap();
    assert_eq!((moved.validity, moved.uid), (9, 40));
    server.assert_finished();
}

#[tokio::test]
async fn a_copy_is_believed_only_for_the_messages_that_were_named() {
    for copyuid in ["1:4294967295 1:4294967295", "2,1 40:41"] {
        let server = with_one_message(provider("", ""), TEXT)
            .expect("SELECT", &opened(2))
            .expect("(UID FLAGS)", "* 1 FETCH (UID 1 FLAGS ())\n$TAG OK")
            .expect("UID COPY 1 ", &format!("$TAG OK [COPYUID 9 {copyuid}] done"))
            .expect("UID STORE 1 +FLAGS", "$TAG OK")
            .expect("UID EXPUNGE 1\r", "$TAG OK")
            .serve();
        let store = store(&server.endpoint().url());
        let at = list(&store, "INBOX").await.remove(0).at;
        store.relocate(&[at], "Archive").await.unwrap().remove(0).unwrap();
        server.assert_finished();
    }
}

#[tokio::test]
async fn a_search_that_yahoo_caps_says_so() {
    let server = provider("", "UIDONLY")
        .expect("EXAMINE", &opened(10_000))
        .expect("SEARCH", "$TAG OK")
        .serve();
    let query = Query { flagged: Some(true), ..Query::default() };
    let store = store(&server.endpoint().url());
    let page =
        store.search(&Scope::Folder("INBOX".into()), &query, 5, Position::default()).await.unwrap();
    assert_eq!(page.gaps[0].reason, "the server shows only its newest messages");
}

#[tokio::test]
async fn an_answer_left_over_from_a_broken_exchange_never_confirms_a_copy() {
    let bare = Script::imap("* OK [CAPABILITY IMAP4rev1] hi")
        .always("LOGIN", "$TAG OK [CAPABILITY IMAP4rev1] in")
        .always("NOOP", "$TAG OK")
        .always("SEARCH DELETED", "* SEARCH\n$TAG OK");
    let server = with_one_message(bare, TEXT)
        .expect("SELECT", &opened(1))
        .expect("(UID FLAGS)", "* 1 FETCH (UID 1 FLAGS ())\n$TAG OK")
        .expect("MESSAGE-ID", &(summary(1, TEXT, "one") + "$TAG OK"))
        .expect("STATUS", "stray OK\n$TAG OK")
        .always("COPY", "$TAG NO over quota")
        .always("STORE", "$TAG OK")
        .serve();
    let store = store(&server.endpoint().url());
    let at = list(&store, "INBOX").await.remove(0).at;
    assert!(store.relocate(&[at], "Archive").await.unwrap().remove(0).is_err());
    assert!(!server.received().concat().contains("COPY"));
    server.assert_finished();
}

#[tokio::test]
async fn a_server_that_once_filed_the_sent_copy_is_asked_every_time() {
    let stack = Stack::dovecot();
    let user = stack.user();
    let store = imap(stack, &user, &stack.imaps().url());
    for (by_server, copies) in [(true, 1), (false, 2), (true, 3)] {
        let message = letter(&user.address, &user.address, "hi").seal().unwrap();
        if by_server {
            user.deliver("sent", format!("Message-ID: <{}>\r\n\r\nhi\r\n", message.message_id()));
        }
        store.file_sent(&message).await.unwrap();
        assert_eq!(user.uids("sent").len(), copies);
    }
}
