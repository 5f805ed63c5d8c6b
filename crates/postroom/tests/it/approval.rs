//! Nothing leaves without the person's yes, and a yes covers what they were shown.

use postroom_testkit::{Message, Proxy, Stack, random_bytes};
use serde_json::json;

use crate::calendar::invitation;
use crate::host::{Host, assert_holds, handle, postroom, two_users};
use crate::raw_host::{RawHost, Revision, yes};

const BOTH: [Revision; 2] = [Revision::Old, Revision::Current];

#[tokio::test]
async fn the_question_shows_everyone_and_every_file_and_a_yes_sends_once() {
    for revision in BOTH {
        let (reader, alice, bob) = two_users().await;
        let (cc, bcc, bytes) = (alice.stack.user(), alice.stack.user(), random_bytes(1, 50_000));
        let file = reader.file_ref(&alice, "passport.bin", &bytes).await;
        let mut host = RawHost::start(&alice, revision, "test", &[]).await;
        let message = json!({
            "to": [bob.address], "cc": [cc.address], "bcc": [bcc.address], "subject": "Invoice",
            "body": "Hello,\nplease pay.", "attachments": [{ "fileRef": file, "filename": "invoice.bin" }],
        });

        let form = host.ask("send_email", &message).await;
        let expected = format!(
            "Send this message to 3 recipients, with 1 file?\nFrom: {}\nTo: {}\nCc: {}\nBcc: {}\n\
             Subject: Invoice\nFile: invoice.bin (49 KB), renamed from passport.bin\nText: Hello, please pay.",
            alice.address, bob.address, cc.address, bcc.address
        );
        assert_eq!(form.text(), expected);
        let field = json!({ "type": "boolean", "title": "Send it", "default": false });
        let schema = &form.params["requestedSchema"];
        assert_eq!(
            (&schema["properties"], &schema["required"]),
            (&json!({ "send": field }), &json!(["send"]))
        );
        assert!(bob.uids("INBOX").is_empty());

        host.answer(&form, yes()).await;
        assert!(host.result().await.starts_with("Sent"));
        assert!(bcc.wait_for("INBOX", 1).await[0].parse().file("invoice.bin").data == bytes);
        assert!(host.call("send_email", &message).await.starts_with("Already sent"));
        assert!(alice.uids("drafts").is_empty());
    }
}

#[tokio::test]
async fn anything_but_true_keeps_a_draft_until_the_message_does_go() {
    for revision in BOTH {
        let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
        let mut host = RawHost::start(&alice, revision, "test", &[]).await;
        let message = json!({ "to": [bob.address], "body": "hi" });
        for answer in [
            json!({ "action": "decline" }),
            json!({ "action": "cancel", "content": { "send": true } }),
            json!({ "action": "accept" }),
            json!({ "action": "accept", "content": {} }),
            json!({ "action": "accept", "content": { "send": false } }),
            json!({ "action": "accept", "content": { "send": "true" } }),
        ] {
            let form = host.ask("send_email", &message).await;
            host.answer(&form, answer).await;
            let result = host.result().await;
            assert!(result.starts_with("Not sent") && !result.contains("POSTROOM_"), "{result}");
            assert_holds(&result, &["postroom doctor", "own mail program", "Saved as draft"]);
        }
        assert_eq!((bob.uids("INBOX").len(), alice.uids("drafts").len()), (0, 1));

        assert_holds(&host.approve("send_email", &message).await.1, &["Sent from", "Trash"]);
        assert_eq!((bob.uids("INBOX").len(), alice.uids("drafts").len()), (1, 0));
    }
}

#[tokio::test]
async fn where_nobody_can_be_asked_only_the_persons_own_word_sends() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let unasked = ("POSTROOM_HOST_ASKS", "");
    let message = |body| json!({ "to": [bob.address], "body": body });
    let host = Host::with(&alice, &[unasked]).await;
    let refusal = host.refusal("send_email", message("one")).await;
    assert_holds(&refusal, &["Not sent", "cannot ask", "postroom doctor", "Saved as draft"]);
    assert!(!refusal.contains("POSTROOM_") && !refusal.contains("postroom call"), "{refusal}");
    let draft = json!({ "id": handle(&refusal, "msg_"), "to": [bob.address] });
    assert_holds(&host.refusal("send_draft", draft).await, &["Not sent", "stays a draft"]);
    assert_eq!((bob.uids("INBOX").len(), alice.uids("drafts").len()), (0, 1));

    Host::with(&alice, &[unasked, ("POSTROOM_UNATTENDED", "1")])
        .await
        .call("send_email", message("two"))
        .await;
    let mut command = postroom(&alice.env());
    command.envs([unasked]).args(["call", "send_email", &message("three").to_string()]);
    assert!(command.output().await.unwrap().status.success());
    assert_eq!(bob.uids("INBOX").len(), 2);
}

#[tokio::test]
async fn a_host_that_can_show_a_form_is_not_told_to_ask_as_well() {
    let mut host = RawHost::start(&Stack::dovecot().user(), Revision::Current, "test", &[]).await;
    host.request("tools/list", json!({})).await;
    let tools = host.next().await.to_string();
    assert!(tools.contains("send_email") && !tools.contains("requiresUserInteraction"));
}

#[tokio::test]
async fn a_yes_counts_once_and_for_no_other_message_file_or_user() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let folder = tempfile::TempDir::with_prefix("shared").unwrap();
    let (path, allowed) = (folder.path().join("a.txt"), folder.path().to_str().unwrap());
    let settings = [("POSTROOM_ALLOW_DIRS", allowed)];
    let mut host = RawHost::start(&alice, Revision::Current, "test", &settings).await;
    let message = json!({ "to": [bob.address], "again": true, "attachments": [{ "path": path }] });
    let call = json!({ "name": "send_email", "arguments": message });

    std::fs::write(&path, "public").unwrap();
    let first = host.ask("send_email", &message).await;
    std::fs::write(&path, "secret").unwrap();
    host.answer(&first, yes()).await;
    let second = host.form(call.clone()).await;

    let mut stranger = RawHost::start(&bob, Revision::Current, "test", &settings).await;
    stranger.answer(&second, yes()).await;
    stranger.form(call.clone()).await;
    let mut forged = call.clone();
    forged["inputResponses"] = json!({ "approval": yes() });
    host.request("tools/call", forged).await;
    host.form(call.clone()).await;
    assert!(bob.uids("INBOX").is_empty());

    let mut other_process = RawHost::start(&alice, Revision::Current, "test", &settings).await;
    other_process.answer(&second, yes()).await;
    assert!(other_process.result().await.starts_with("Sent"));
    host.answer(&second, yes()).await;
    host.form(call).await;
    assert_eq!(bob.uids("INBOX").len(), 1);
}

#[tokio::test]
async fn a_yes_after_a_cancellation_sends_nothing() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let mut host = RawHost::start(&alice, Revision::Old, "test", &[]).await;
    let form = host.ask("send_email", &json!({ "to": [bob.address], "body": "hi" })).await;
    host.cancel(form.call).await;
    host.answer(&form, yes()).await;
    host.input.take();
    assert!(host.server.wait().await.unwrap().success());
    assert!(bob.uids("INBOX").is_empty());
}

#[tokio::test]
async fn every_tool_that_reaches_someone_asks_and_names_them() {
    let (reader, alice, bob) = two_users().await;
    let (carol, dav) = (alice.stack.user(), alice.dav().url());
    let mail =
        Message::new("Plans").from(&bob.address).to(&alice.address).header("Cc", &carol.address);
    let mail = mail.header("List-Unsubscribe", &format!("<mailto:{}>", bob.address));
    let (id, _) =
        reader.receive(&alice, mail.text("hi").attach("a.bin", "application/zip", b"abc")).await;
    let (invited, _) = reader
        .receive(&alice, invitation(&bob.address, &bob.address, &alice, "SUMMARY:Talk"))
        .await;
    let draft = json!({ "to": [bob.address], "bcc": [carol.address], "body": "Drafted words" });
    let draft = handle(&reader.call("save_draft", draft).await, "msg_");
    let mut host =
        RawHost::start(&alice, Revision::Current, "test", &[("POSTROOM_CALDAV", &dav)]).await;
    let private = json!({ "title": "Dentist", "start": "2040-03-20T10:00" });
    let event = handle(&host.call("save_event", &private).await, "evt_");

    let (to_bob, cc, bcc) = (
        format!("To: {}", bob.address),
        format!("Cc: {}", carol.address),
        format!("Bcc: {}", carol.address),
    );
    for (sent, (tool, arguments, shown)) in [
        ("reply_email", json!({ "id": id, "body": "Yes", "all": true }), &*cc),
        ("forward_email", json!({ "id": id, "to": [bob.address] }), "File: a.bin"),
        ("send_draft", json!({ "id": draft, "to": [bob.address, carol.address] }), &bcc),
        ("unsubscribe", json!({ "id": id }), "mailing list"),
        ("respond_to_invite", json!({ "id": invited, "response": "accept" }), "Accepted: Talk"),
        (
            "save_event",
            json!({ "id": event, "attendees": [bob.address] }),
            "When: Tue 2040-03-20 10:00",
        ),
        ("cancel_event", json!({ "id": event }), "Cancelled: Dentist"),
    ]
    .into_iter()
    .enumerate()
    {
        let events = alice.dav().events();
        let form = host.ask(tool, &arguments).await;
        assert_holds(form.text(), &[&to_bob, shown]);
        host.answer(&form, json!({ "action": "decline" })).await;
        assert!(host.result().await.starts_with("Not sent"), "{tool}");
        assert_eq!((bob.uids("INBOX").len(), alice.dav().events()), (sent, events), "{tool}");

        assert_holds(&host.approve(tool, &arguments).await.1, &["Sent from"]);
        assert_eq!(bob.uids("INBOX").len(), sent + 1, "{tool}");
    }
    assert!(alice.uids("drafts").is_empty());
}

#[tokio::test]
async fn an_invitation_shows_its_changed_dates_and_its_draft_cannot_bypass_the_calendar() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let settings = [("POSTROOM_CALDAV", &*alice.dav().url())];
    let mut host = RawHost::start(&alice, Revision::Current, "test", &settings).await;
    let series = json!({ "title": "Sync", "start": "2040-03-19T10:00", "recurrence": "FREQ=WEEKLY;COUNT=3" });
    let id = handle(&host.call("save_event", &series).await, "evt_");
    host.call(
        "save_event",
        &json!({ "id": id, "occurrence": "2040-03-26", "description": "Ask for a raise" }),
    )
    .await;

    let form = host.ask("save_event", &json!({ "id": id, "attendees": [bob.address] })).await;
    assert_holds(
        form.text(),
        &["Subject: Invitation: Sync", "One date differs", "Ask for a raise"],
    );
    host.answer(&form, json!({ "action": "decline" })).await;
    let refusal = host.result().await;
    assert_holds(&refusal, &["calendar was not changed"]);
    let draft = json!({ "id": handle(&refusal, "msg_"), "to": [bob.address] });
    assert_holds(&host.call("send_draft", &draft).await, &["Not sent", "save_event"]);
}

#[tokio::test]
async fn nobody_is_asked_about_a_message_that_would_be_refused() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let mut host = RawHost::start(&alice, Revision::Current, "test", &[]).await;
    let link = host.call("create_upload_link", &json!({})).await;
    for mut message in [
        json!({ "body": "I have attached it." }),
        json!({ "body": "![](https://example.test/a.png)" }),
        json!({ "attachments": [{ "path": "/a.txt" }] }),
        json!({ "attachments": [{ "uploadId": handle(&link, "upl_") }] }),
    ] {
        message["to"] = json!([bob.address]);
        assert!(host.call("send_email", &message).await.starts_with("Not sent"));
    }
}

#[tokio::test]
async fn asking_adds_no_round_trip_to_a_message_without_files() {
    let mut round_trips = Vec::new();
    for unattended in ["1", "0"] {
        let (_, alice, bob) = two_users().await;
        let (imap, smtp) = (Proxy::new(alice.stack.imaps()), Proxy::new(alice.stack.smtps()));
        let (imap_url, smtp_url) = (imap.endpoint().url(), smtp.endpoint().url());
        let settings = [
            ("POSTROOM_IMAP", &*imap_url),
            ("POSTROOM_SMTP", &smtp_url),
            ("POSTROOM_UNATTENDED", unattended),
        ];
        let mut host = RawHost::start(&alice, Revision::Current, "test", &settings).await;
        alice.deliver("INBOX", Message::new("Hi").from(&bob.address).text("hi").build());
        let draft = handle(
            &host.call("save_draft", &json!({ "to": [bob.address], "body": "c" })).await,
            "msg_",
        );
        let id = handle(&host.call("search_emails", &json!({})).await, "msg_");

        let mut counts = Vec::new();
        for (tool, arguments) in [
            ("send_email", json!({ "to": [bob.address], "body": "a" })),
            ("reply_email", json!({ "id": id, "body": "b" })),
            ("forward_email", json!({ "id": id, "to": [bob.address] })),
            ("send_draft", json!({ "id": draft, "to": [bob.address] })),
        ] {
            imap.reset();
            smtp.reset();
            let result = match unattended {
                "1" => host.call(tool, &arguments).await,
                _ => host.approve(tool, &arguments).await.1,
            };
            assert_holds(&result, &["Its copy in Sent"]);
            counts.push((imap.traffic().round_trips, smtp.traffic().round_trips));
        }
        // The first call also opens the connections, which can race.
        round_trips.push(counts.split_off(1));
    }
    assert_eq!(round_trips[0], round_trips[1]);
}

#[tokio::test]
async fn a_host_that_hides_long_questions_gets_the_rest_as_fields() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let mut host = RawHost::start(&alice, Revision::Current, "claude-code", &[]).await;
    let name = "a very long name, ".repeat(5) + "end.txt";
    let message = json!({ "to": [bob.address], "bcc": [alice.address], "attachments": [{ "text": "a", "filename": name }] });

    for edit in [Some("someone@example.test"), None] {
        let form = host.ask("send_email", &message).await;
        assert_eq!(form.text().lines().count(), 4);
        let fields = form.params["requestedSchema"]["properties"].as_object().unwrap();
        let mut answer = yes();
        for (name, field) in fields.iter().skip(1) {
            assert!(field["default"].as_str().unwrap().len() <= 56);
            answer["content"][name] = edit.map_or(field["default"].clone(), Into::into);
        }
        assert_holds(&form.params.to_string(), &[&format!("Bcc: {}", alice.address), "end.txt"]);
        host.answer(&form, answer).await;
        assert_eq!(host.result().await.starts_with("Sent"), edit.is_none());
    }
}
