//! Moving, marking and deleting mail, and managing folders.

use postroom_testkit::{Message, Setup, Stack};
use serde_json::json;

use crate::host::{Host, assert_holds, handle, handles, two_users};

#[tokio::test]
async fn a_move_can_be_undone_and_references_follow_it() {
    for setup in [Setup::Dovecot, Setup::BareDovecot, Setup::CyrusPostfix] {
        let (alice, bob) = (Stack::of(setup).user(), Stack::of(setup).user());
        let host = Host::of(&alice).await;
        let (id, text) = host
            .receive(
                &alice,
                Message::new("one").text("hi").attach("a.bin", "application/zip", b"abc"),
            )
            .await;

        let in_trash = handle(&host.call("delete_emails", json!({ "ids": [id] })).await, "msg_");
        assert_holds(&host.refusal("read_email", json!({ "ids": [id] })).await, &["not found"]);
        assert_holds(
            &host.call("delete_emails", json!({ "ids": [in_trash] })).await,
            &["Moved 0 of 1", "already"],
        );
        assert_eq!(alice.uids("trash").len(), 1);
        host.call("move_emails", json!({ "ids": [in_trash], "folder": "inbox" })).await;
        assert_holds(&host.call("search_emails", json!({})).await, &["1 message in INBOX"]);

        host.call(
            "send_email",
            json!({ "to": [bob.address], "attachments": [{ "fileRef": handle(&text, "fref_") }] }),
        )
        .await;
        assert_eq!(bob.wait_for("INBOX", 1).await[0].parse().file("a.bin").data, b"abc");
    }
}

#[tokio::test]
async fn a_batch_reports_each_message_that_failed() {
    let (host, alice, _) = two_users().await;
    alice.seed("INBOX", (0..500).map(|n| Message::new(&n.to_string()).build()));
    let ids = handles(&host.pages("search_emails", json!({ "limit": 200 })).await.concat(), "msg_");
    alice.delete("INBOX", *alice.uids("INBOX").last().unwrap());

    let marked =
        host.call("mark_emails", json!({ "ids": ids, "read": true, "addLabel": "Paid" })).await;
    assert_holds(
        &marked,
        &["Marked 499 of 500.", &format!("Failed: {}: the message was not found", ids[0])],
    );
    assert_holds(
        &host.call("search_emails", json!({ "query": "label:paid is:read" })).await,
        &["499 messages", "label:Paid"],
    );
    let moved = host.call("move_emails", json!({ "ids": ids, "folder": "archive" })).await;
    assert_eq!((handles(&moved, "msg_").len(), alice.uids("archive").len()), (500, 499));
    assert_holds(
        &host.refusal("move_emails", json!({ "ids": ids, "folder": "archive" })).await,
        &["not found"],
    );
}

#[tokio::test]
async fn only_an_empty_ordinary_folder_is_deleted() {
    let (host, alice, _) = two_users().await;
    host.call("manage_folder", json!({ "action": "Create", "name": "Entwürfe 2026" })).await;
    host.call(
        "manage_folder",
        json!({ "action": "rename", "name": "entwürfe 2026", "newName": "请求" }),
    )
    .await;
    let (id, _) = host.receive(&alice, Message::new("one")).await;
    let id =
        handle(&host.call("move_emails", json!({ "ids": [id], "folder": "请求" })).await, "msg_");

    let delete = |name| json!({ "action": "delete", "name": name });
    assert_holds(&host.refusal("manage_folder", delete("请求")).await, &["holds 1 message"]);
    assert_holds(&host.refusal("manage_folder", delete("junk")).await, &["Junk"]);
    host.call("delete_emails", json!({ "ids": [id] })).await;
    host.call("manage_folder", delete("请求")).await;
    assert!(!host.call("list_folders", json!({})).await.contains("请求"));
}

#[tokio::test]
async fn a_level_is_renamed_and_a_name_changes_its_case() {
    let (host, alice, _) = two_users().await;
    host.call("manage_folder", json!({ "action": "create", "name": "Invoices/paid" })).await;
    for (name, new) in [("Invoices", "Bills"), ("Bills/paid", "Bills/Paid")] {
        host.call("manage_folder", json!({ "action": "rename", "name": name, "newName": new }))
            .await;
    }
    assert!(alice.folders().contains(&"Bills/Paid".to_owned()), "{:?}", alice.folders());
    let delete = json!({ "action": "delete", "name": "Bills" });
    assert_holds(&host.refusal("manage_folder", delete).await, &["folders below it"]);
}
