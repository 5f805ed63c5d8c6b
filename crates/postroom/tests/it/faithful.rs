//! What arrives is what was named: no more people, files or words.

use postroom_testkit::{Message, Stack, User, random_bytes};
use serde_json::json;

use crate::host::{Host, assert_holds, handle, handles, postroom, two_users};

/// Saves `settings` for the account of `user`, whose login the environment gives.
pub(crate) fn describe_account(user: &User, settings: &str) {
    let account = format!(
        "[[account]]\naddress = '{}'\nimap = '{}'\n",
        user.address,
        user.stack.imaps().url()
    );
    std::fs::create_dir_all(&user.home).unwrap();
    std::fs::write(user.home.join("settings.toml"), account + settings).unwrap();
}

fn file_names(user: &User, folder: &str) -> Vec<String> {
    user.messages(folder).pop().unwrap().parse().files.into_iter().map(|file| file.name).collect()
}

#[tokio::test]
async fn an_attached_sent_copy_or_draft_does_not_tell_who_was_in_bcc() {
    let (host, alice, bob) = two_users().await;
    let (blind, third) = (alice.stack.user(), alice.stack.user());
    let message = json!({ "to": [bob.address], "bcc": [blind.address], "body": "Private words" });
    for tool in ["save_draft", "send_email"] {
        let id = handle(&host.call(tool, message.clone()).await, "msg_");
        let result =
            host.call("send_email", json!({ "to": [third.address], "attachments": [id] })).await;
        assert_holds(&result, &["without its Bcc"]);
        let raw = String::from_utf8(third.messages("INBOX").pop().unwrap().raw).unwrap();
        assert!(raw.contains("Private words") && !raw.contains(&blind.address), "{raw}");
    }
}

#[tokio::test]
async fn a_forward_carries_the_files_that_were_chosen() {
    let (host, alice, bob) = two_users().await;
    let mut original = Message::new("Three").html("<img src=\"cid:logo.png\">").inline(
        "logo.png",
        "image/png",
        b"logo",
    );
    for name in ["a.bin", "b.bin", "c.bin"] {
        original = original.attach(name, "application/zip", name.as_bytes());
    }
    let other = host.file_ref(&alice, "other.bin", b"other").await;
    let (id, text) = host.receive(&alice, original).await;
    let b = handle(text.split_once("b.bin").unwrap().1, "fref_");
    let forward = |mut more: serde_json::Value| {
        (more["id"], more["to"]) = (id.clone().into(), json!([bob.address]));
        more
    };

    for (arguments, cause) in [
        (json!({ "attachments": [b] }), "`files` chooses"),
        (json!({ "files": [b], "attachments": [b] }), "go along anyway"),
        (json!({ "files": "none", "body": "Please find it attached." }), "withoutAttachment"),
        (json!({ "files": [] }), "could mean either"),
        (json!({ "files": [other] }), "no file of that message"),
        (json!({ "files": ["b.bin"] }), "references from read_email"),
    ] {
        assert_holds(
            &host.refusal("forward_email", forward(arguments)).await,
            &["Not sent", cause],
        );
    }
    for (arguments, expected) in [
        (json!({ "files": [b] }), vec!["logo.png", "b.bin"]),
        (json!({ "files": "none", "attachments": [other] }), vec!["logo.png", "other.bin"]),
        (json!({ "files": "all" }), vec!["logo.png", "a.bin", "b.bin", "c.bin"]),
    ] {
        host.call("forward_email", forward(arguments)).await;
        assert_eq!(file_names(&bob, "INBOX"), expected);
    }
    let draft = host.call("save_draft", json!({ "forwardOf": id, "files": b })).await;
    assert_holds(&draft, &["leaves out 2 files"]);
    assert_eq!(file_names(&alice, "drafts"), ["logo.png", "b.bin"]);
}

#[tokio::test]
async fn a_blank_keeps_and_none_removes_and_says_what_went() {
    let (host, alice, bob) = two_users().await;
    let files = json!([{ "text": "a", "filename": "a.txt" }, { "text": "b", "filename": "b.txt" }]);
    let first = json!({ "to": [bob.address], "cc": "cc@example.test", "bcc": "bcc@example.test", "attachments": files });
    let mut id = handle(&host.call("save_draft", first).await, "msg_");
    for blank in [json!(""), json!([]), json!([""]), json!("[]")] {
        let edit = json!({ "id": id, "to": blank, "cc": blank, "bcc": blank, "attachments": blank, "all": "" });
        let result = host.call("save_draft", edit).await;
        assert_holds(&result, &["cc@example.test and, in Bcc, bcc@example.test, with 2 files"]);
        id = handle(&result, "msg_");
    }

    let b = handles(&host.call("read_email", json!({ "ids": [id] })).await, "fref_").pop();
    let result = host.call("save_draft", json!({ "id": id, "cc": "none", "files": b })).await;
    assert_holds(
        &result,
        &["no longer goes to cc@example.test.", "no longer has 1 file", "\na.txt\n"],
    );
    let edit = json!({ "id": handle(&result, "msg_"), "bcc": ["None"], "attachments": "none" });
    assert_holds(
        &host.call("save_draft", edit).await,
        &["no longer goes to bcc@example.test.", "\nb.txt\n"],
    );
    let draft = alice.messages("drafts").remove(0).parse();
    assert_eq!((draft.header("Cc"), draft.header("Bcc"), draft.files.len()), (None, None, 0));
}

#[tokio::test]
async fn someone_who_is_moved_to_bcc_leaves_cc() {
    let (host, alice, bob) = two_users().await;
    let carol = alice.stack.user();
    let mail =
        Message::new("Intro").from(&bob.address).to(&alice.address).header("Cc", &carol.address);
    let (id, _) = host.receive(&alice, mail.text("hi")).await;
    host.call(
        "reply_email",
        json!({ "id": id, "body": "Thanks", "all": true, "bcc": [carol.address] }),
    )
    .await;
    assert_eq!(carol.wait_for("INBOX", 1).await[0].parse().header("Cc"), None);
}

#[tokio::test]
async fn a_reply_quotes_tables_and_pictures_and_no_other_file() {
    let (host, alice, bob) = two_users().await;
    let chart = random_bytes(1, 900);
    let mail = Message::new("Figures")
        .from(&bob.address)
        .html("<table><tr><td>42</td></tr></table><img src=\"cid:c.png\">");
    let (id, _) = host
        .receive(
            &alice,
            mail.inline("c.png", "image/png", &chart).attach("a.pdf", "application/pdf", b"abc"),
        )
        .await;
    let promise = json!({ "id": id, "body": "I have attached mine." });
    assert_holds(&host.refusal("reply_email", promise).await, &["withoutAttachment"]);
    let draft = host.call("save_draft", json!({ "inReplyTo": id, "body": "Thanks" })).await;
    assert_holds(
        &host.call("reply_email", json!({ "id": id, "body": "Thanks" })).await,
        &["with no file"],
    );
    let same = json!({ "id": handle(&draft, "msg_"), "to": [bob.address] });
    assert_holds(&host.refusal("send_draft", same).await, &["Already sent"]);

    let reply = bob.wait_for("INBOX", 1).await[0].parse();
    assert_holds(reply.html.as_ref().unwrap(), &["<td>42</td>", "cid:c.png"]);
    assert!(
        reply.files.len() == 1 && reply.file("c.png").inline && reply.file("c.png").data == chart
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_reply_to_a_huge_text_is_small_and_takes_little_memory() {
    let (host, alice, bob) = two_users().await;
    let text = "One more line of a very long log.\r\n".repeat(600_000);
    alice.deliver("INBOX", format!("From: {}\r\nSubject: Log\r\n\r\n{text}", bob.address));
    let id = handle(&host.call("search_emails", json!({})).await, "msg_");
    assert_holds(
        &host.call("reply_email", json!({ "id": id, "body": "thanks" })).await,
        &["only its start is quoted"],
    );

    assert!(bob.wait_for("INBOX", 1).await[0].raw.len() < 3 << 20);
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", host.server.id().unwrap())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    assert!(peak.parse::<u32>().unwrap() < 100 << 10, "{peak} KiB");
}

#[tokio::test]
async fn a_reply_to_list_mail_is_from_the_alias_that_it_was_sent_to() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    describe_account(&alice, "aliases = ['lists@example.test']");
    let host = Host::of(&alice).await;
    let mail = Message::new("News").from(&bob.address).to("all@example.test");
    let mail =
        mail.header("Delivered-To", &alice.address).header("X-Original-To", "lists@example.test");
    let (id, _) = host.receive(&alice, mail.text("hi")).await;
    host.call("reply_email", json!({ "id": id, "body": "Yes" })).await;
    assert_eq!(
        bob.wait_for("INBOX", 1).await[0].parse().header("From"),
        Some("lists@example.test")
    );
}

#[tokio::test]
async fn a_change_is_refused_if_account_names_another_than_its_ids() {
    let (home, work) = (tempfile::tempdir().unwrap(), "work@example.test");
    let account = |name| {
        format!(
            "[[account]]\naddress = '{name}'\nimap = 'maildir:{}/{name}'\n",
            home.path().display()
        )
    };
    std::fs::write(home.path().join("settings.toml"), account("me@example.test") + &account(work))
        .unwrap();
    for folder in ["new", "cur", "tmp"] {
        std::fs::create_dir_all(home.path().join("me@example.test").join(folder)).unwrap();
    }
    std::fs::write(
        home.path().join("me@example.test/new/1"),
        Message::new("Hi").text("hi").build(),
    )
    .unwrap();
    let host =
        Host::start(postroom(&[("POSTROOM_HOME", home.path().to_str().unwrap())]).arg("mcp")).await;
    let id = handle(&host.call("search_emails", json!({})).await, "msg_");

    for (tool, arguments) in [
        ("move_emails", json!({ "ids": [id], "folder": "archive", "account": work })),
        ("save_draft", json!({ "forwardOf": id, "account": work })),
    ] {
        assert_holds(&host.refusal(tool, arguments).await, &["is in me@example.test", work]);
    }
    host.call(
        "move_emails",
        json!({ "ids": [id], "folder": "archive", "account": "me@example.test" }),
    )
    .await;
}
