//! `send_email`, `reply_email` and `forward_email`.

use postroom_testkit::{Message, Setup, Stack, random_bytes, sha256};
use serde_json::json;

use crate::host::{Host, assert_holds, handle, two_users};

#[tokio::test]
async fn a_file_goes_by_reference_with_one_sent_copy_that_alone_shows_bcc() {
    let (host, alice, bob) = two_users().await;
    let (carol, bytes) = (Stack::dovecot().user(), random_bytes(1, 1_000_000));
    let file = host.file_ref(&alice, "report.bin", &bytes).await;

    let attachments = json!([{ "fileRef": file }]).to_string();
    let arguments = json!({ "to": bob.address, "bcc": [carol.address], "subject": "Report", "body": "**Hi**", "attachments": attachments });
    assert_holds(
        &host.call("send_email", arguments).await,
        &[&bob.address, &carol.address, "report.bin", &sha256(&bytes)],
    );

    let received = carol.wait_for("INBOX", 1).await[0].parse();
    assert!(received.file("report.bin").data == bytes && received.header("Bcc").is_none());
    assert_holds(received.html.as_ref().unwrap(), &["<strong>Hi</strong>"]);
    let sent = alice.messages("sent");
    assert_eq!((sent.len(), sent[0].parse().header("Bcc")), (1, Some(&*carol.address)));
}

#[tokio::test]
async fn a_reply_follows_reply_to_and_joins_the_thread() {
    let (host, alice, bob) = two_users().await;
    let carol = Stack::dovecot().user();
    let raw = format!(
        "From: nobody@example.test\r\nReply-To: {}\r\nTo: {}\r\nCc: {}\r\nSubject: RE: Plans\r\n\
         Message-ID: <2@t>\r\nReferences: <1@t>\r\n\r\nOriginal words\r\n",
        bob.address, alice.address, carol.address
    );
    alice.deliver("INBOX", raw);
    let id = handle(&host.call("search_emails", json!({})).await, "msg_");
    host.call("reply_email", json!({ "id": id, "body": "*Yes*", "all": true })).await;

    let reply = bob.wait_for("INBOX", 1).await[0].parse();
    let headers = ["To", "Cc", "Subject", "In-Reply-To", "References"]
        .map(|name| reply.header(name).unwrap());
    assert_eq!(headers, [&*bob.address, &*carol.address, "Re: Plans", "<2@t>", "<1@t> <2@t>"]);
    assert_holds(reply.text.as_ref().unwrap(), &["*Yes*", "> Original words"]);
    assert_holds(reply.html.as_ref().unwrap(), &["<em>Yes</em>", "<blockquote"]);
    assert!(alice.messages("INBOX")[0].flags.contains(&"\\Answered".to_owned()));
}

#[tokio::test]
async fn a_reply_to_another_domain_must_name_its_recipient() {
    let (host, alice, bob) = two_users().await;
    let (id, _) = host
        .receive(
            &alice,
            Message::new("Pay")
                .from("boss@company.test")
                .header("Reply-To", &bob.address)
                .text("hi"),
        )
        .await;
    assert_holds(
        &host.refusal("reply_email", json!({ "id": id, "body": "ok" })).await,
        &["Not sent", "`to`", &bob.address],
    );
    host.call("reply_email", json!({ "id": id, "body": "ok", "to": [bob.address] })).await;
    assert_eq!(bob.wait_for("INBOX", 1).await.len(), 1);
}

#[tokio::test]
async fn a_forward_keeps_both_bodies_its_pictures_and_its_files() {
    let (host, alice, bob) = two_users().await;
    let (logo, pdf) = (random_bytes(1, 900), random_bytes(2, 70_000));
    let original = Message::new("News")
        .text("plain words")
        .html("<p>rich words<img src=\"cid:logo.png\"></p>");
    let original =
        original.inline("logo.png", "image/png", &logo).attach("a.pdf", "application/pdf", &pdf);
    let (id, _) = host.receive(&alice, original).await;
    host.call("forward_email", json!({ "id": id, "to": [bob.address], "body": "See **this**", "attachments": [{ "fileRef": id }] })).await;

    let stored = bob.wait_for("INBOX", 1).await.remove(0);
    let forward = stored.parse();
    assert_eq!(forward.header("Subject"), Some("Fwd: News"));
    assert_holds(forward.text.as_ref().unwrap(), &["See **this**", "Subject: News", "plain words"]);
    assert_holds(
        forward.html.as_ref().unwrap(),
        &["<strong>this</strong>", "rich words<img src=\"cid:logo.png\">"],
    );
    assert!(forward.file("a.pdf").data == pdf && forward.file("logo.png").data == logo);
    assert!(forward.file("logo.png").content_id.as_ref().unwrap().contains("logo.png"));
    let original = String::from_utf8(alice.messages("INBOX").remove(0).raw).unwrap();
    assert!(String::from_utf8_lossy(&stored.raw).contains(&original));
}

#[tokio::test]
async fn bad_input_sends_nothing_and_says_why() {
    let (host, alice, bob) = two_users().await;
    let (good, gone) =
        (host.file_ref(&alice, "good", b"a").await, host.file_ref(&alice, "gone", b"b").await);
    alice.delete("INBOX", *alice.uids("INBOX").last().unwrap());
    let carol = Stack::dovecot().user();
    let shared_home = Host::with(&carol, &[("POSTROOM_HOME", alice.home.to_str().unwrap())]).await;
    let foreign = shared_home.file_ref(&carol, "theirs", b"c").await;

    let with = |bad: &str| json!({ "attachments": [{ "fileRef": good }, { "fileRef": bad }] });
    for (mut arguments, cause) in [
        (json!({ "attachment": [{ "fileRef": good }] }), "`attachments`"),
        (json!({ "attachments": ["a.pdf"] }), "fileRef"),
        (with(&gone), "attachments[1]: the message was not found"),
        (with(&foreign), "another mailbox"),
        (with(&format!("{good}1")), "mistyped"),
        (json!({ "attachments": [{ "fileRef": good, "sizeBytes": 2 }] }), "stated 2"),
        (json!({ "subject": "a\r\nBcc: x@example.test" }), "line break"),
        (json!({ "cc": ["a@example.test\nBcc: x@example.test"] }), "line break"),
        (json!({ "cc": ["Sam"] }), "find_contacts"),
        (json!({ "from": "boss@example.test" }), "sends as"),
        (json!({ "body": "![](https://example.test/t.png)" }), "inline: true"),
        (
            json!({ "cc": ["nobody@example.test"], "withoutAttachment": true }),
            "nobody@example.test",
        ),
    ] {
        arguments["to"] = json!([bob.address]);
        assert_holds(&host.refusal("send_email", arguments).await, &["Not sent", cause]);
    }
    assert!(bob.uids("INBOX").is_empty() && alice.uids("sent").is_empty());
}

#[tokio::test]
async fn a_refusal_over_size_names_the_figure_and_a_split_that_works() {
    let by_server = (Stack::with_size(Setup::Dovecot, 100_000), "20000000", "100000 bytes");
    for (stack, cap, figure) in [by_server, (Stack::dovecot(), "99999", "100000 bytes")] {
        let (alice, bob) = (stack.user(), stack.user());
        let host = Host::with(&alice, &[("POSTROOM_MAX_BYTES", cap)]).await;
        let a = json!({ "fileRef": host.file_ref(&alice, "a", &random_bytes(1, 50_000)).await });
        let b = json!({ "fileRef": host.file_ref(&alice, "b", &random_bytes(2, 50_000)).await });

        let refusal =
            host.refusal("send_email", json!({ "to": [bob.address], "attachments": [a, b] })).await;
        assert_holds(&refusal, &[figure, "Split it into 2 messages"]);
        host.refusal("send_email", json!({ "to": [bob.address] })).await;
        for one in [a, b] {
            host.call("send_email", json!({ "to": [bob.address], "attachments": [one] })).await;
        }
    }
}
