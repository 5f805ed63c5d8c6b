//! Long calls: their progress, their cancellation, and what a repeat is told meanwhile.

use postroom_testkit::{FINAL_DOT, Proxy, Stack, User, random_bytes};
use serde_json::{Value, json};

use crate::host::{Host, assert_holds};
use crate::raw_host::RawHost;

/// Alice's host, and a message to Bob that takes 16 seconds to cross her link to the outbox.
struct SlowSend {
    host: RawHost,
    alice: User,
    bob: User,
    smtp: Proxy,
    message: Value,
}

impl SlowSend {
    /// Gives the call's id once some of the message has gone.
    async fn under_way() -> (Self, u64) {
        let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
        let file =
            Host::of(&alice).await.file_ref(&alice, "a.bin", &random_bytes(1, 1_500_000)).await;
        let smtp = Proxy::new(alice.stack.smtps());
        smtp.limit_rate(1_000_000);
        let mut host =
            RawHost::unattended(&alice, &[("POSTROOM_SMTP", &smtp.endpoint().url())]).await;
        let message = json!({ "to": [bob.address], "attachments": [file] });
        let id = host.begin("send_email", &message).await;
        while !host.receive().await["params"]["message"]
            .as_str()
            .is_some_and(|it| it.starts_with("Sending: "))
        {}
        (Self { host, alice, bob, smtp, message }, id)
    }

    async fn assert_nothing_went_and_it_can_be_repeated(self) {
        self.smtp.limit_rate(u32::MAX);
        self.smtp.all_closed().await;
        assert!(self.bob.uids("INBOX").is_empty());
        Host::of(&self.alice).await.call("send_email", self.message).await;
        assert_eq!(self.bob.uids("INBOX").len(), 1);
    }
}

#[tokio::test]
async fn a_cancelled_send_is_not_delivered() {
    let (mut send, id) = SlowSend::under_way().await;
    send.host.cancel(id).await;
    send.host.call("list_folders", &json!({})).await;
    send.assert_nothing_went_and_it_can_be_repeated().await;
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_stops_a_send_and_leaves_no_bar() {
    let stop = async |signal: &str| {
        let (mut send, _) = SlowSend::under_way().await;
        let process = send.host.server.id().unwrap();
        let kill = format!("kill -{signal} {process}");
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(send.host.server.wait().await.unwrap().success(), signal != "KILL");
        send.assert_nothing_went_and_it_can_be_repeated().await;
    };
    tokio::join!(stop("TERM"), stop("INT"), stop("KILL"));
}

#[tokio::test]
async fn a_slow_send_shows_progress_and_its_repeat_is_told_so() {
    let (mut send, _) = SlowSend::under_way().await;
    let hold = send.smtp.hold_before(FINAL_DOT);
    let repeat = Host::of(&send.alice).await.refusal("send_email", send.message.clone()).await;
    assert!(repeat.starts_with("Still sending"), "{repeat}");
    send.smtp.limit_rate(u32::MAX);
    drop(hold);

    assert!(send.host.result().await.starts_with("Sent"));
    let figures: Vec<_> =
        send.host.progress.iter().map(|it| it["progress"].as_f64().unwrap()).collect();
    assert!(!figures.is_empty() && figures.is_sorted_by(|a, b| a < b), "{figures:?}");
    assert_eq!(send.bob.uids("INBOX").len(), 1);
}

#[tokio::test]
async fn closing_standard_input_cancels_no_send() {
    let (mut send, _) = SlowSend::under_way().await;
    send.host.input.take();
    assert!(send.host.server.wait().await.unwrap().success());
    assert_eq!((send.bob.uids("INBOX").len(), send.alice.uids("sent").len()), (1, 1));
}

#[tokio::test]
async fn sent_does_not_wait_for_a_slow_copy_but_the_process_does() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let imap = Proxy::new(alice.stack.imaps());
    let hold = imap.hold_before("APPEND");
    let mut host = RawHost::unattended(&alice, &[("POSTROOM_IMAP", &imap.endpoint().url())]).await;
    let message = json!({ "to": [bob.address], "body": "hi" });
    assert_holds(&host.call("send_email", &message).await, &["Sent from", "still being filed"]);
    assert!(host.call("send_email", &message).await.starts_with("Already sent"));

    host.input.take();
    drop(hold);
    assert!(host.server.wait().await.unwrap().success());
    assert_eq!(alice.uids("sent").len(), 1);
}

#[tokio::test]
async fn a_late_verdict_files_the_copy_and_keeps_the_bar_for_a_day() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let smtp = Proxy::new(alice.stack.smtps());
    let hold = smtp.hold_after(FINAL_DOT);
    let mut host = RawHost::unattended(&alice, &[("POSTROOM_SMTP", &smtp.endpoint().url())]).await;
    let message = json!({ "to": [bob.address], "body": "hi" });
    assert!(host.call("send_email", &message).await.starts_with("Unknown"));

    drop(hold);
    alice.wait_for("sent", 1).await;
    assert_holds(
        &host.call("send_email", &message).await,
        &["Already sent", "has since been accepted"],
    );
    let query =
        "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchone())";
    let mut command = std::process::Command::new("python3");
    command
        .args(["-c", query])
        .arg(alice.home.join("state.db"))
        .arg("SELECT status, (expires - started) / 3600000 FROM sends");
    assert_eq!(command.output().unwrap().stdout, b"sent 24\n");
}

#[tokio::test]
async fn a_repeat_that_is_refused_leaves_the_first_as_sent() {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    let host = Host::of(&alice).await;
    let mut message = json!({ "to": [bob.address], "body": "hi" });
    host.call("send_email", message.clone()).await;
    bob.set_quota(10);
    message["again"] = true.into();
    assert!(
        Host::of(&alice).await.refusal("send_email", message.clone()).await.starts_with("Not sent")
    );
    message["again"] = false.into();
    assert!(host.refusal("send_email", message).await.starts_with("Already sent"));
}

#[tokio::test]
async fn a_cancelled_search_frees_its_connection() {
    let alice = Stack::dovecot().user();
    let imap = Proxy::new(alice.stack.imaps());
    let mut hold = imap.hold_before("needle");
    let mut host = RawHost::unattended(&alice, &[("POSTROOM_IMAP", &imap.endpoint().url())]).await;
    let id = host.begin("search_emails", &json!({ "query": "needle" })).await;
    hold.reached().await;
    host.cancel(id).await;
    host.request("ping", json!({})).await;
    host.next().await;
    drop(hold);
    imap.all_closed().await;
    assert_holds(&host.call("search_emails", &json!({})).await, &["0 messages"]);
}

#[tokio::test]
async fn half_an_emoji_gets_an_error_and_not_silence() {
    let mut host = RawHost::unattended(&Stack::dovecot().user(), &[]).await;
    let params = r#"{"name":"save_draft","arguments":{"body":"cut \ud83d"}}"#;
    host.write(&format!(r#"{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}"#))
        .await;
    let answer = host.next().await;
    assert_eq!(answer["id"], "x");
    assert_holds(answer["error"]["message"].as_str().unwrap(), &["surrogate"]);
}
