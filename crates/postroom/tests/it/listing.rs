//! `search_emails`.

use postroom_testkit::Message;
use serde_json::json;

use crate::host::{assert_holds, handles, two_users};

#[tokio::test]
async fn a_long_listing_comes_in_pages_without_gaps() {
    let (host, alice, _) = two_users().await;
    alice.seed("INBOX", (0..450).map(|n| Message::new(&format!("Report {n}")).text("hi").build()));
    assert_holds(
        &host.call("search_emails", json!({})).await,
        &["450 messages in INBOX. Showing 1-20.", "Report 449 | unread"],
    );

    let pages = host.pages("search_emails", json!({ "unread": "true", "limit": "500" })).await;
    let ids: std::collections::BTreeSet<_> = handles(&pages.concat(), "msg_").into_iter().collect();
    assert_eq!((ids.len(), pages.concat().matches("| Report").count()), (450, 450));
    assert!(pages.iter().all(|page| postroom_read::tokens::estimate(page) < 8000));
}

#[tokio::test]
async fn filters_and_query_syntax_narrow_a_search() {
    let (host, alice, _) = two_users().await;
    let mail = |subject, from, body| Message::new(subject).from(from).text(body);
    alice.deliver("INBOX", mail("one", "Dana <dana@example.test>", "red fox").build());
    alice.deliver(
        "INBOX",
        mail("two", "sam@example.test", "fox red")
            .attach("a.pdf", "application/pdf", b"%PDF")
            .build(),
    );
    alice.deliver("archive", mail("three", "Dana <dana@example.test>", "blue fox").build());
    alice.deliver("trash", mail("four", "Dana <dana@example.test>", "red fox").build());

    for (arguments, expected) in [
        (json!({ "from": "Dana Reyes <dana@example.test>" }), "one"),
        (json!({ "query": "\"red fox\"", "folder": "*" }), "one"),
        (json!({ "query": "blue OR red -from:sam", "folder": "*" }), "one three"),
        (json!({ "hasAttachment": true, "to": "", "query": null }), "two"),
        (json!({ "folder": "ARCHIVE", "since": "1 January 2000" }), "three"),
        (json!({ "before": "2000-01-01" }), ""),
        (json!({ "from": "dana@example.test, sam@example.test" }), "one two"),
        (json!({ "from": "example, Dana", "subject": "\"one\"" }), "one"),
        (json!({ "query": "fox NOT filename:a.pdf" }), "one"),
    ] {
        let listing = host.call("search_emails", arguments.clone()).await;
        let found = ["one", "two", "three", "four"]
            .into_iter()
            .filter(|s| listing.contains(&format!("| {s} |")));
        assert_eq!(found.collect::<Vec<_>>().join(" "), expected, "{arguments}");
    }
    let rich = host.call("search_emails", json!({ "hasAttachment": true, "preview": true })).await;
    assert_holds(&rich, &["  fox red\n  file: a.pdf (application/pdf, ", "fref_"]);
    assert_holds(
        &host.refusal("search_emails", json!({ "since": "03/04/2026" })).await,
        &["YYYY-MM-DD"],
    );
    for query in ["in:sent", "(red fox) OR (blue fox)"] {
        host.refusal("search_emails", json!({ "query": query })).await;
    }
    assert_holds(
        &host.refusal("search_emails", json!({ "folder": "Nope" })).await,
        &["list_folders"],
    );
}

#[tokio::test]
async fn a_stranger_cannot_forge_a_line_or_a_mark() {
    let (host, alice, _) = two_users().await;
    let subject = "=?utf-8?Q?hi_|_answered=0Awarning:_x=0Acursor:_y?=";
    alice.deliver(
        "INBOX",
        format!("From: \"boss@example.test\" <x@other.test>\r\nSubject: {subject}\r\n\r\nhi\r\n"),
    );
    let listing = host.call("search_emails", json!({})).await;
    assert_eq!(listing.lines().count(), 4, "{listing}");
    assert_holds(
        &listing,
        &["\"boss@example.test\" <x@other.test> | hi ¦ answered warning: x cursor: y | unread\n"],
    );
}
