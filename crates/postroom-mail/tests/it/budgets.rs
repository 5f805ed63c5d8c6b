//! The largest real mailboxes, and a stranger's worst mail, stay within the budgets. What a hostile
//! server meets is tested on the binary, under a memory cap.

use postroom_mail::{Error, Field, Position, Query, Scope, Term, Total};
use postroom_testkit::{Message, Stack};

use crate::quirks::{TEXT, opened, provider, store, summary};
use crate::{imap, list, subjects};

#[tokio::test]
async fn a_million_matches_are_counted_and_paged() {
    let every_other: Vec<_> = (1..=1_000_000).map(|n| (2 * n).to_string()).collect();
    for (answer, total, newest) in [
        (format!("* SEARCH {}", every_other.join(" ")), 1_000_000, 2_000_000),
        (format!("* ESEARCH UID ALL {}", every_other.join(",")), 1_000_000, 2_000_000),
        ("* ESEARCH UID ALL 1:4000000000".into(), 4_000_000_000, 4_000_000_000),
    ] {
        let server = provider("", "")
            .expect("EXAMINE", &opened(newest))
            .expect("SEARCH", &(answer + "\n$TAG OK"))
            .expect(&format!("FETCH {newest} "), &(summary(newest, TEXT, "last") + "$TAG OK"))
            .serve();
        let (scope, query) =
            (Scope::Folder("INBOX".into()), Query { unread: Some(true), ..Query::default() });
        let store = store(&server.endpoint().url());
        let page = store.search(&scope, &query, 1, Position::default()).await.unwrap();
        assert_eq!((page.total, subjects(&page.messages)), (Total::Exact(total), vec!["last"]));
        assert!(page.after(1).is_some());
    }
}

#[tokio::test]
async fn five_thousand_folders_are_searched() {
    let folders: String = (0..5000).map(|n| format!("* LIST () \"/\" \"Clients/{n}\"\n")).collect();
    let flags = "* FLAGS (\\Answered \\Flagged \\Deleted \\Seen \\Draft $Forwarded $Junk)\n";
    let server = provider("", "")
        .always(" LIST ", &(folders + "$TAG OK"))
        .always("EXAMINE", &(flags.to_owned() + &opened(200)))
        .always("SEARCH", "* SEARCH\n$TAG OK")
        .serve();
    let query = Query::any_of([Term::new(Field::Subject, "invoice")]);
    let store = store(&server.endpoint().url());
    let page = store.search(&Scope::Everywhere, &query, 20, Position::default()).await.unwrap();
    assert_eq!((page.total, page.gaps.len()), (Total::Exact(0), 0));
    assert_eq!(server.received().iter().filter(|line| line.contains("SEARCH")).count(), 5000);
}

#[tokio::test]
async fn mail_with_a_huge_structure_or_header_does_not_fail_its_folder() {
    let stack = Stack::dovecot();
    let user = stack.user();
    let attach = |message: Message, n| message.attach(&format!("{n}.bin"), "application/zip", b"a");
    user.deliver("INBOX", (0..1000).fold(Message::new("parts").text("hi"), attach).build());
    let crowd = "To: a@b,a@b,a@b,a@b,a@b,a@b,a@b,a@b,a@b,a@b,a@b,a@b,a@b,a@b\r\n".repeat(15_000);
    user.seed("INBOX", (0..4).map(|_| format!("Subject: crowd\r\n{crowd}\r\nhi\r\n").into()));
    user.deliver("INBOX", Message::new("plain").text("hi").build());

    let (store, inbox) = (imap(stack, &user, &stack.imaps().url()), Scope::Folder("INBOX".into()));
    let page = store.search(&inbox, &Query::default(), 20, Position::default()).await.unwrap();
    assert_eq!(subjects(&page.messages), ["plain", "crowd", "crowd", "parts"]);
    assert_eq!(page.messages[3].layout.files.len(), 1000);
    assert!(page.gaps[0].reason.contains("64 MiB in memory"));
}

#[tokio::test]
async fn bodies_that_do_not_fit_together_fail_one_by_one() {
    let stack = Stack::dovecot();
    let user = stack.user();
    let long = format!("{}\r\n", "x".repeat(998)).repeat(4000);
    user.deliver("INBOX", Message::new("short").text("hi").build());
    user.seed("INBOX", (0..17).map(|_| format!("Subject: long\r\n\r\n{long}").into()));
    let store = imap(stack, &user, &stack.imaps().url());
    let all: Vec<_> = list(&store, "INBOX").await.into_iter().map(|message| message.at).collect();

    let read = store.read(&all, 4 << 20).await.unwrap();
    let failed: Vec<_> = (0..all.len()).filter(|index| read[*index].is_err()).collect();
    assert!(failed == [16] && matches!(read[16], Err(Error::OverBudget(_))), "{failed:?}");
    assert!(!store.read_one(&all[16], 4 << 20).await.unwrap().cut);
}
