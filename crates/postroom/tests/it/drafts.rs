//! `save_draft` and `send_draft`.

use postroom_testkit::{Message, Stack, random_bytes};
use serde_json::json;

use crate::host::{assert_holds, handle, two_users};

#[tokio::test]
async fn an_edited_draft_keeps_all_that_was_left_out() {
    let (host, alice, bob) = two_users().await;
    let (carol, pdf) = (Stack::dovecot().user(), random_bytes(1, 5000));
    let (parent, text) = host
        .receive(
            &alice,
            Message::new("Plans").from(&bob.address).text("Original words").attach(
                "a.pdf",
                "application/pdf",
                &pdf,
            ),
        )
        .await;
    let picture = host.file_ref(&alice, "chart.png", b"picture").await;
    let files =
        json!([{ "fileRef": handle(&text, "fref_") }, { "fileRef": picture, "inline": true }]);

    let first = json!({ "inReplyTo": parent, "cc": [carol.address], "body": "one ![](cid:chart.png)", "attachments": files });
    let mut id = handle(&host.call("save_draft", first).await, "msg_");
    for mut edit in [
        json!({ "body": "two" }),
        json!({ "body": "three ![](cid:chart.png)" }),
        json!({ "subject": "Final" }),
    ] {
        edit["id"] = id.into();
        id = handle(&host.call("save_draft", edit).await, "msg_");
    }
    assert_eq!((alice.uids("drafts").len(), alice.uids("trash").len()), (1, 3));

    assert_holds(
        &host.refusal("send_draft", json!({ "id": id, "to": [bob.address] })).await,
        &[&carol.address],
    );
    let send = json!({ "id": id, "to": [carol.address, bob.address] });
    host.call("send_draft", send.clone()).await;
    assert_holds(&host.refusal("send_draft", send).await, &["Already sent"]);

    let received = carol.wait_for("INBOX", 1).await[0].parse();
    let parent = alice.messages("INBOX")[0].parse();
    assert_eq!(
        (received.header("Subject"), received.header("In-Reply-To")),
        (Some("Final"), parent.header("Message-ID"))
    );
    assert!(received.file("a.pdf").data == pdf && received.file("chart.png").inline);
    let text = received.text.as_ref().unwrap();
    assert!(text.starts_with("three") && text.matches("> Original words").count() == 1, "{text}");
    assert_eq!(received.html.as_ref().unwrap().matches("cid:chart.png").count(), 1);
    assert_eq!((alice.uids("drafts").len(), alice.uids("sent").len()), (0, 1));
}

#[tokio::test]
async fn another_programs_draft_goes_byte_for_byte_and_without_bcc() {
    let (host, alice, bob) = two_users().await;
    let draft =
        Message::new("Theirs").from(&alice.address).to(&alice.address).header("Bcc", &bob.address);
    let draft = draft
        .text("hi")
        .html("<p>hi</p>")
        .attach("a.pdf", "application/pdf", &random_bytes(1, 200_000))
        .build();
    alice.deliver("drafts", &draft);
    let id = handle(&host.call("search_emails", json!({ "folder": "drafts" })).await, "msg_");
    assert_holds(
        &host.call("send_draft", json!({ "id": id, "to": [alice.address, bob.address] })).await,
        &["a.pdf"],
    );

    let received = bob.wait_for("INBOX", 1).await.remove(0);
    let body = |raw: &[u8]| {
        String::from_utf8_lossy(raw).split_once("\r\n\r\n").unwrap().1.trim_end().to_owned()
    };
    assert!(
        body(&received.raw) == body(draft.as_ref()) && received.parse().header("Bcc").is_none()
    );
}

#[tokio::test]
async fn received_mail_is_never_taken_for_a_draft() {
    let (host, alice, bob) = two_users().await;
    let (id, _) = host
        .receive(&alice, Message::new("Theirs").from(&alice.address).to(&bob.address).text("hi"))
        .await;
    assert_holds(
        &host.refusal("send_draft", json!({ "id": id, "to": [bob.address] })).await,
        &["not in Drafts"],
    );
    assert_holds(
        &host.refusal("save_draft", json!({ "id": id, "body": "x" })).await,
        &["not in Drafts"],
    );
    assert_eq!(alice.uids("INBOX").len(), 1);
}

#[tokio::test]
async fn an_edit_replaces_what_it_names_and_blanks_name_nothing() {
    let (host, alice, bob) = two_users().await;
    let picture = |text| json!([{ "text": text, "filename": "c.svg", "inline": true }]);
    let body = "From: Berlin\nTo: Paris\nDate: 3 May";
    let first = json!({ "to": [bob.address], "subject": "Trip", "body": body, "attachments": picture("<svg>old</svg>") });
    let mut id = handle(&host.call("save_draft", first).await, "msg_");
    let mut edit = async |mut change: serde_json::Value| {
        change["id"] = id.clone().into();
        id = handle(&host.call("save_draft", change).await, "msg_");
        alice.messages("drafts").remove(0).parse()
    };

    let draft = edit(
        json!({ "to": [], "subject": "", "body": "", "attachments": picture("<svg>new</svg>") }),
    )
    .await;
    assert_eq!(
        (draft.header("Subject"), draft.files.len(), &draft.files[0].data[..]),
        (Some("Trip"), 1, &b"<svg>new</svg>"[..])
    );
    assert!(draft.header("To").is_some() && draft.text.as_ref().unwrap().contains("Paris"));
    let draft = edit(json!({ "body": "To Rome", "attachments": "none" })).await;
    assert_eq!((draft.text.as_ref().unwrap().trim(), draft.files.len()), ("To Rome", 0));

    host.call("send_draft", json!({ "id": id, "to": [bob.address] })).await;
    let same = json!({ "to": [bob.address], "subject": "Trip", "body": "To Rome\n" });
    assert_holds(&host.refusal("send_email", same).await, &["Already sent"]);
}

#[tokio::test]
async fn another_programs_draft_keeps_its_priority_through_an_edit() {
    let (host, alice, _) = two_users().await;
    alice.deliver("drafts", Message::new("Theirs").header("X-Priority", "1").text("hi").build());
    let id = handle(&host.call("search_emails", json!({ "folder": "drafts" })).await, "msg_");
    host.call("save_draft", json!({ "id": id, "body": "new" })).await;
    assert_eq!(alice.messages("drafts")[0].parse().header("X-Priority"), Some("1"));
}

#[tokio::test]
async fn an_edit_says_that_answers_between_quoted_lines_are_still_there() {
    let (host, alice, _) = two_users().await;
    let text = "Hi,\n\nOn 1 May, Bob wrote:\n> Price?\n\nOur floor is 500.\n\n> Date?\n";
    alice.deliver("drafts", Message::new("Re: Offer").text(text).build());
    let id = handle(&host.call("search_emails", json!({ "folder": "drafts" })).await, "msg_");
    let result = host.call("save_draft", json!({ "id": id, "body": "I will call." })).await;
    assert_holds(&result, &["earlier answers between its lines"]);
}

#[tokio::test]
async fn the_same_draft_twice_at_once_is_stored_once() {
    let (host, alice, _) = two_users().await;
    let other_process = crate::host::Host::of(&alice).await;
    let draft = || json!({ "body": "once" });
    tokio::join!(
        host.call("save_draft", draft()),
        host.call("save_draft", draft()),
        other_process.call("save_draft", draft())
    );
    assert_eq!(alice.uids("drafts").len(), 1);
}

#[tokio::test]
async fn a_bare_reference_is_an_attachment() {
    let (host, alice, _) = two_users().await;
    let file = host.file_ref(&alice, "a.bin", b"abc").await;
    host.call("save_draft", json!({ "subject": "Bare", "attachments": file })).await;
    assert_eq!(alice.messages("drafts")[0].parse().file("a.bin").data, b"abc");
}
