//! A server that sends without end meets a refusal, in a process whose memory is capped.

use postroom_testkit::{Script, ScriptedServer, Stack};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::host::{Host, assert_holds, postroom};

/// Calls `tool` with `setting` naming `server`, and gives the text of the refusal. Past `mebibytes`
/// of address space for data, touched or not, an allocation fails and the process dies.
async fn refusal(
    mebibytes: u64,
    (setting, server): (&str, &ScriptedServer),
    tool: &'static str,
    arguments: Value,
) -> String {
    let mut url = server.endpoint().url();
    if setting.ends_with("DAV") {
        url = url.replace("imaps", "https");
    }
    let mut command = postroom(&Stack::dovecot().user().env());
    // Each thread's stack counts, so their number must not depend on the machine.
    command.env(setting, url).env("POSTROOM_UNATTENDED", "1").env("TOKIO_WORKER_THREADS", "2");
    let host = Host::start(command.arg("mcp")).await;
    let (process, cap) = (host.server.id().unwrap(), mebibytes << 20);
    let limits = [format!("--pid={process}"), format!("--data={cap}"), format!("--fsize={DISK}")];
    assert!(Command::new("prlimit").args(limits).status().await.unwrap().success());

    let text = host.refusal(tool, arguments).await;
    eprintln!(
        "PEAK {:?} {text}",
        std::fs::read_to_string(format!("/proc/{process}/status"))
            .unwrap()
            .lines()
            .find(|l| l.starts_with("VmHWM"))
    );
    assert!(!host.tools().await.is_empty());
    text
}

const DISK: u64 = 257 << 20;
const GREETING: &str = "* OK [CAPABILITY IMAP4rev1 STARTTLS] ready";

#[tokio::test]
async fn before_tls_and_login_a_server_gets_almost_nothing() {
    for (start, repeated) in [
        ("", "* ESEARCH ALL 1:10000000\n"),
        ("", "* OK still here\n"),
        ("", "+ go on\n"),
        ("* CAPABILITY", " A"),
        ("* 1 FETCH (BODY[] {900000000}\n", "x"),
    ] {
        let script = |command| Script::imap(GREETING).flood(command, start, repeated);
        for server in [script("STARTTLS").serve_in_the_clear(), script("LOGIN").serve()] {
            let text = refusal(64, ("POSTROOM_IMAP", &server), "list_folders", json!({})).await;
            assert_holds(&text, &["limit of 256 KiB"]);
        }
    }
}

#[tokio::test]
async fn an_imap_answer_is_bounded_in_memory_and_on_disk() {
    let literal = |size| format!("* 1 FETCH (BODY[1] {{{size}}}\n{})\n", "x".repeat(size));
    let sparse: String = (1..20_000).map(|n| format!(",{}", 2 * n)).collect();
    for (start, repeated, limit) in [
        ("", "* ESEARCH ALL 1:10000000\n", "64 MiB in memory"),
        ("", &format!("* ESEARCH ALL 0{sparse}\n"), "64 MiB in memory"),
        ("", "* LIST () \"/\" a\n", "64 MiB in memory"),
        ("", &format!("* X {}\n", "(a) NIL ".repeat(1 << 20)), "64 MiB in memory"),
        ("* X", " {0}\n", "64 MiB in memory"),
        ("* SEARCH", " 1", "32 MiB in one line"),
        ("", &literal(100_000), "256 MiB in all"),
        ("", &literal(200_000), "256 MiB in all"),
        ("* 1 FETCH (BODY[] {900000000}\n", "x", "256 MiB in all"),
    ] {
        let server = logged_in().flood(" LIST ", start, repeated).serve();
        let text = refusal(256, ("POSTROOM_IMAP", &server), "list_folders", json!({})).await;
        assert_holds(&text, &[limit]);
    }
}

fn logged_in() -> Script {
    Script::imap(GREETING).always("LOGIN", "$TAG OK [CAPABILITY IMAP4rev1] in")
}

#[tokio::test]
async fn an_answer_that_fits_cannot_grow_afterwards() {
    let folders = |count| "* LIST () \"/\" a\n".repeat(count) + "$TAG OK";
    let server = logged_in().always(" LIST ", &folders(20_001)).serve();
    let text = refusal(256, ("POSTROOM_IMAP", &server), "list_folders", json!({})).await;
    assert_holds(&text, &["20000 folders"]);

    let server = logged_in()
        .always(" LIST ", &folders(10_000))
        .always("EXAMINE", "* 4000000000 EXISTS\n$TAG OK")
        .always("SEARCH", "* ESEARCH ALL 1:4000000000\n$TAG OK")
        .serve();
    let everything = json!({ "folder": "*", "limit": 200 });
    let text = refusal(256, ("POSTROOM_IMAP", &server), "search_emails", everything).await;
    assert_holds(&text, &["500000 messages"]);
}

#[tokio::test]
async fn an_smtp_reply_is_bounded() {
    let ready = || Script::smtp("220 ready");
    let line = format!("250-{}\n", "x".repeat(16_000));
    for (server, limit) in [
        (ready().flood("EHLO", "", &line).serve_in_the_clear(), "256 KiB in all"),
        (ready().flood("EHLO", "250 ", "x").serve(), "16 KiB in one line"),
        (ready().always("EHLO", "250 hi").flood("MAIL", "", &line).serve(), "1 MiB in all"),
    ] {
        let message = json!({ "to": ["a@example.test"], "body": "hi" });
        let text = refusal(64, ("POSTROOM_SMTP", &server), "send_email", message).await;
        assert_holds(&text, &["Not sent", limit]);
    }
}

const MULTISTATUS: &str = "HTTP/1.1 207 Multi-Status\n";

/// A CalDAV server with so many calendars. Each request is answered when its first line comes.
fn dav(calendars: usize, report: impl FnOnce(Script) -> Script) -> ScriptedServer {
    let calendar = "<response><href>/</href><propstat><prop>\
        <current-user-principal><href>/</href></current-user-principal>\
        <calendar-home-set><href>/</href></calendar-home-set>\
        <resourcetype><calendar/></resourcetype></prop></propstat></response>";
    let answer = multistatus(&calendar.repeat(calendars));
    let script = report(Script::imap("")).always("OPTIONS /", &answer);
    script.always("PROPFIND /", &answer).always("", "").serve()
}

fn multistatus(responses: &str) -> String {
    let body = format!("<multistatus>{responses}</multistatus>");
    format!("{MULTISTATUS}Content-Length: {}\n\n{body}\n", body.len() + 2)
}

#[tokio::test]
async fn a_dav_answer_is_bounded_however_it_is_spread() {
    let endless = |script: Script| script.flood("REPORT /", &format!("{MULTISTATUS}\n"), "<a/>");
    let answering = |responses: String| {
        move |script: Script| script.always("REPORT /", &multistatus(&responses))
    };
    let marks = format!("<response><propstat><prop><p>{}", "<a/>".repeat(2 << 20));
    for (server, limit) in [
        (dav(1, endless), "64 MiB in all"),
        (dav(20, endless), "256 MiB in memory"),
        (dav(1, answering(marks)), "256 MiB in memory"),
        (dav(1001, endless), "1,000 calendars"),
    ] {
        let text = refusal(640, ("POSTROOM_CALDAV", &server), "list_events", json!({})).await;
        assert_holds(&text, &[limit]);
    }
}
