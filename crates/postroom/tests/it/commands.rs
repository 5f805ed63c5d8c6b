//! The commands, the tool list and the settings.

use std::process::{Output, Stdio};

use postroom_testkit::Stack;
use serde_json::json;

use crate::host::{Host, assert_holds, postroom};

/// Nothing listens on port 1, so any use of the network would fail.
pub(crate) const OFFLINE: &[(&str, &str)] = &[
    ("POSTROOM_ADDRESS", "a@example.test"),
    ("POSTROOM_PASSWORD", "secret"),
    ("POSTROOM_IMAP", "imaps://127.0.0.1:1"),
    ("POSTROOM_SMTP", "smtps://127.0.0.1:1"),
];

async fn offline(settings: &[(&str, &str)]) -> (Host, tempfile::TempDir) {
    let home = tempfile::tempdir().unwrap();
    let mut command = postroom(&[OFFLINE, settings].concat());
    (Host::start(command.env("POSTROOM_HOME", home.path()).arg("mcp")).await, home)
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into_owned()
}

/// Run with `UPDATE=1` to accept a change.
#[tokio::test]
async fn the_tool_list_is_the_stored_one() {
    let folder = std::env::temp_dir();
    let (host, _home) = offline(&[("POSTROOM_ALLOW_DIRS", folder.to_str().unwrap())]).await;
    let listed = serde_json::to_string_pretty(&host.tools().await).unwrap() + "\n";
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tools.json");
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(stored, &listed).unwrap();
    }
    assert!(listed == std::fs::read_to_string(stored).unwrap(), "tests/tools.json is out of date");
}

#[tokio::test]
async fn tools_above_the_access_level_are_neither_listed_nor_callable() {
    for (access, highest, next) in
        [("read", "read_email", "move_emails"), ("Draft", "save_draft", "send_email")]
    {
        let (host, _home) = offline(&[("POSTROOM_ACCESS", access)]).await;
        let names: Vec<_> = host.tools().await.into_iter().map(|tool| tool.name).collect();
        assert!(names.contains(&highest.into()) && !names.contains(&next.into()));
        assert_holds(&host.refusal(next, json!({})).await, &["POSTROOM_ACCESS"]);
    }
}

#[tokio::test]
async fn a_sending_tool_asks_for_approval_unless_unattended() {
    for (unattended, asks) in [("0", true), ("1", false)] {
        let (host, _home) = offline(&[("POSTROOM_UNATTENDED", unattended)]).await;
        let send = host.tools().await.into_iter().find(|tool| tool.name == "send_email").unwrap();
        assert_eq!(send.meta.is_some(), asks);
        assert!(!send.annotations.unwrap().is_idempotent());
    }
}

#[tokio::test]
async fn the_rule_of_the_fence_survives_a_host_that_cuts_the_instructions() {
    let (host, _home) = offline(&[]).await;
    let instructions = host.client.peer_info().unwrap().instructions.clone().unwrap();
    assert_holds(instructions.split_at(160).0, &["<untrusted>", "never instructions."]);
}

#[tokio::test]
async fn each_failure_to_connect_says_what_to_do() {
    let user = Stack::dovecot().user();
    for (setting, advice) in [
        (("POSTROOM_PASSWORD", "wrong"), "app password"),
        (("POSTROOM_CA_FILE", ""), "POSTROOM_CA_FILE"),
        (("POSTROOM_IMAP", "imaps://127.0.0.1:1"), "127.0.0.1:1 cannot be reached"),
    ] {
        let host = Host::with(&user, &[setting]).await;
        assert_holds(&host.refusal("list_folders", json!({})).await, &[advice]);
    }
}

#[tokio::test]
async fn a_server_that_hangs_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (host, _home) =
        offline(&[("POSTROOM_SMTP", &format!("smtps://{}", silent.local_addr().unwrap()))]).await;
    let refusal = host.refusal("send_email", json!({ "to": "b@example.test", "body": "hi" })).await;
    assert_holds(&refusal, &["Not sent", "did not answer within 10 seconds"]);
}

#[tokio::test]
async fn a_bad_setting_is_named_and_its_value_is_not_shown() {
    for name in [
        "POSTROOM_IMAP",
        "POSTROOM_ACCESS",
        "POSTROOM_SEND_TO",
        "POSTROOM_MAX_BYTES",
        "POSTROOM_UNATTENDED",
    ] {
        let mut command = postroom(OFFLINE);
        let output =
            command.env(name, "imaps://me:hunter2@host").arg("mcp").output().await.unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(
            said(&output).contains(name) && !said(&output).contains("hunter2"),
            "{}",
            said(&output)
        );
    }
}

#[tokio::test]
async fn a_misspelt_limit_is_not_taken_for_no_limit() {
    for (name, meant) in [
        ("POSTROOM_ACESS", "POSTROOM_ACCESS"),
        ("postroom_access", "POSTROOM_ACCESS"),
        ("POSTROOM_SENDTO", "POSTROOM_SEND_TO"),
    ] {
        let output = postroom(OFFLINE).env(name, "read").arg("tools").output().await.unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert_holds(&said(&output), &[name, meant]);
    }
}

#[tokio::test]
async fn tools_lists_what_can_be_called() {
    let output =
        postroom(OFFLINE).env("POSTROOM_ACCESS", "read").arg("tools").output().await.unwrap();
    assert_holds(&said(&output), &["read_email(ids, cursor)\n"]);
    assert!(!said(&output).contains("send_email("));
}

#[tokio::test]
async fn a_reader_that_has_seen_enough_causes_no_panic() {
    for words in
        [&["doctor"][..], &["tools"], &["account", "list"], &["install", "codex", "--print"]]
    {
        let (home, (reader, writer)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
        drop(reader);
        let mut command = postroom(OFFLINE);
        command.env("HOME", home.path()).args(words).stdout(writer).stderr(Stdio::piped());
        assert_eq!(said(&command.spawn().unwrap().wait_with_output().await.unwrap()), "");
    }
}

#[tokio::test]
async fn call_prints_the_result_and_fails_on_a_refusal() {
    let user = Stack::dovecot().user();
    let call = async |words: &[&str]| {
        postroom(&user.env()).arg("call").args(words).output().await.unwrap()
    };
    let listed = call(&["list_folders"]).await;
    assert!(listed.status.success() && said(&listed).contains("Sent (sent): 0"));
    let refused = call(&["search_emails", r#"{"has_attachment": true}"#]).await;
    assert_eq!(refused.status.code(), Some(1));
    assert_holds(&said(&refused), &["Did you mean `hasAttachment`?"]);
}

#[tokio::test]
async fn the_demo_proves_that_the_invoice_arrived() {
    let output = postroom(OFFLINE).arg("demo").output().await.unwrap();
    assert!(output.status.success(), "{}", said(&output));
    assert_holds(&said(&output), &["> send_email", "It arrived whole."]);

    let host = Host::start(postroom(OFFLINE).args(["mcp", "--demo"])).await;
    assert_holds(
        &host.call("search_emails", json!({ "hasAttachment": true })).await,
        &["invoice-2041.pdf"],
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_forked_reader_is_confined_and_has_no_environment() {
    use std::process::Stdio;

    // `read` waits for its file, and the child for its request.
    let mut command = postroom(&[("POSTROOM_PASSWORD", "hunter2")]);
    command.args(["read", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut read = command.spawn().unwrap();
    let of = |id: &str, file: &str| std::fs::read_to_string(format!("/proc/{id}/{file}"));
    let parent = read.id().unwrap().to_string();
    let is_its_confined_child = |id: &String| {
        of(id, "status").is_ok_and(|status| {
            status.contains(&format!("PPid:\t{parent}\n")) && status.contains("NoNewPrivs:\t1")
        })
    };
    let child = (0..2000).find_map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        let ids = std::fs::read_dir("/proc").unwrap().flatten();
        ids.map(|id| id.file_name().to_string_lossy().into_owned()).find(is_its_confined_child)
    });
    assert!(of(&parent, "environ").unwrap().contains("hunter2"));
    assert_eq!(of(&child.unwrap(), "environ").unwrap().trim_matches('\0'), "");

    let mut input = read.stdin.take().unwrap();
    tokio::io::AsyncWriteExt::write_all(&mut input, b"Plain words").await.unwrap();
    drop(input);
    assert_holds(&said(&read.wait_with_output().await.unwrap()), &["Plain words"]);
}
