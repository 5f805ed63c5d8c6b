//! What a result says, and what a repeat does, when a connection breaks. `rig/faults` tries every
//! step; these are the cases that need a particular answer.

use postroom_state::{Location, State};
use postroom_testkit::{Message, Proxy, Stack, User, random_bytes};
use serde_json::json;

use crate::host::{Host, assert_holds, handle, two_users};
use crate::routes::curl;

async fn behind_proxy(user: &User) -> (Host, Proxy) {
    let proxy = Proxy::new(Stack::dovecot().imaps());
    (Host::with(user, &[("POSTROOM_IMAP", &proxy.endpoint().url())]).await, proxy)
}

#[tokio::test]
async fn a_draft_whose_answer_is_lost_is_found_or_stored_again() {
    let alice = Stack::dovecot().user();
    let (host, proxy) = behind_proxy(&alice).await;
    proxy.cut_after("APPEND");
    host.call("save_draft", json!({ "body": "first" })).await;
    proxy.cut_before("APPEND");
    host.call("save_draft", json!({ "body": "second" })).await;
    assert_eq!((proxy.traffic().faults, alice.uids("drafts").len()), (2, 2));
}

#[tokio::test]
async fn a_repeated_draft_or_held_message_is_stored_once() {
    let (_, alice, bob) = two_users().await;
    let host = Host::with(&alice, &[("POSTROOM_SEND_TO", "@elsewhere.test")]).await;
    let message = |file| json!({ "to": [bob.address], "attachments": [{ "fileRef": file }] });
    let mut ids = Vec::new();
    for tool in ["send_email", "send_email", "save_draft"] {
        let arguments = message(host.file_ref(&alice, "a", b"abc").await);
        ids.push(handle(&host.attempt(tool, arguments).await.0, "msg_"));
    }
    assert!(ids.iter().all(|id| *id == ids[0]) && alice.uids("drafts").len() == 1, "{ids:?}");

    let edit = json!({ "id": ids[0] });
    let edited = handle(&host.call("save_draft", edit.clone()).await, "msg_");
    assert_holds(&host.refusal("save_draft", edit).await, &["Already saved", &edited]);
    assert_eq!((alice.uids("drafts").len(), alice.uids("trash").len()), (1, 1));

    host.call("delete_emails", json!({ "ids": [edited] })).await;
    host.call("save_draft", message(host.file_ref(&alice, "a", b"abc").await)).await;
    assert_eq!(alice.uids("drafts").len(), 1);
}

#[tokio::test]
async fn a_repeat_that_can_no_longer_work_does_not_say_that_nothing_went() {
    let (_, alice, bob) = two_users().await;
    let folder = tempfile::TempDir::with_prefix("shared").unwrap();
    let host =
        Host::with(&alice, &[("POSTROOM_ALLOW_DIRS", folder.path().to_str().unwrap())]).await;
    let (id, _) = host.receive(&alice, Message::new("Hi").from(&bob.address).text("hi")).await;
    let reply = json!({ "id": id, "body": "Yes" });
    host.call("reply_email", reply.clone()).await;
    host.call("move_emails", json!({ "ids": [id], "folder": "archive" })).await;
    assert!(host.refusal("reply_email", reply).await.starts_with("Already sent"));

    let path = folder.path().join("a.txt");
    std::fs::write(&path, "abc").unwrap();
    let message = json!({ "to": [bob.address], "attachments": [{ "path": path }] });
    host.call("send_email", message.clone()).await;
    std::fs::remove_file(path).unwrap();
    assert_holds(&host.refusal("send_email", message).await, &["an earlier call", "was sent"]);
}

#[tokio::test]
async fn a_move_whose_answer_is_lost_is_unknown() {
    let (_, alice, bob) = two_users().await;
    let (host, proxy) = behind_proxy(&alice).await;
    let (id, _) = host.receive(&alice, Message::new("Hi").text("hi")).await;
    proxy.cut_after("UID MOVE");
    assert!(host.refusal("delete_emails", json!({ "ids": [id] })).await.starts_with("Unknown"));

    let draft = handle(&host.call("save_draft", json!({ "to": [bob.address] })).await, "msg_");
    proxy.cut_after("UID MOVE");
    let sent = host.call("send_draft", json!({ "id": draft, "to": [bob.address] })).await;
    assert_holds(&sent, &["Sent from", "may still be in Drafts"]);
}

#[tokio::test]
async fn an_uploads_draft_that_was_never_recorded_is_swept() {
    let alice = Stack::dovecot().user();
    let (mut host, proxy) = behind_proxy(&alice).await;
    let kept = host.call("create_upload_link", json!({})).await;
    curl(&kept, "kept.txt", b"abc").await;
    let kept = alice.uids("drafts");

    let link = host.call("create_upload_link", json!({})).await;
    proxy.stall_after("APPEND");
    let crash = async {
        alice.wait_for("drafts", 2).await;
        host.server.kill().await.unwrap();
    };
    tokio::join!(curl(&link, "stray.txt", b"abc"), crash);

    let grants = State::new(Location::File(alice.home.join("state.db"))).grant_store();
    let grant = grants.grant(&handle(&link, "upl_").parse().unwrap()).await.unwrap().unwrap();
    let (mut record, now) = (json!(grant), json!(chrono::Utc::now()));
    (record["expires"], record["claimed_until"]) = (now.clone(), now);
    record["version"] = json!(grant.version + 1);
    assert!(grants.replace(&serde_json::from_value(record).unwrap()).await.unwrap());
    let next = Host::with(&alice, &[("POSTROOM_IMAP", &proxy.endpoint().url())]).await;
    next.call("list_folders", json!({})).await;
    assert_eq!(alice.uids("drafts"), kept);
}

#[tokio::test]
async fn a_warm_forward_asks_the_mailbox_twice() {
    let (_, alice, bob) = two_users().await;
    let (host, proxy) = behind_proxy(&alice).await;
    host.call("send_email", json!({ "to": [bob.address] })).await;
    let file = random_bytes(1, 1000);
    let original = Message::new("Plan").text("hi").attach("a.bin", "application/zip", &file);
    let (id, _) = host.receive(&alice, original).await;
    proxy.reset();
    host.call("forward_email", json!({ "id": id, "to": [bob.address] })).await;
    assert_eq!(proxy.traffic().round_trips, 2, "{}", proxy.transcript());
}
