//! `account`, `doctor`, `install` and the settings file.

mod install;

use std::process::Stdio;
use std::sync::Arc;

use postroom_testkit::{Message, Proxy, Setup, Stack, User};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::host::{Host, assert_holds, handle, postroom};

/// A home folder with nothing in it, and no keyring.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = postroom(&[("HOME", self.0.path().to_str().unwrap())]);
        command.args(words);
        command
    }

    fn adding(&self, stack: &'static Stack, user: &User) -> Command {
        let mut command = self.command(&[
            "account",
            "add",
            &user.address,
            "--imap",
            &stack.imaps().url(),
            "--smtp",
            &stack.smtp().url(),
        ]);
        command.arg("--ca-file").arg(stack.ca_file());
        command
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.0.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

async fn run(command: &mut Command, succeeds: bool) -> String {
    let output = command.output().await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.success(), succeeds, "{said}");
    said
}

#[tokio::test]
async fn a_calendar_is_saved_with_its_account_and_no_other_gets_the_password() {
    let (home, stack) = (Home::new(), Stack::dovecot());
    let user = stack.user();
    let mut adding = home.adding(stack, &user);
    adding.env("POSTROOM_PASSWORD", &user.password).args(["--caldav", &user.dav().url()]);
    assert_holds(&run(&mut adding, true).await, &["The CalDAV login works"]);
    assert_holds(&run(&mut home.command(&["doctor"]), true).await, &["ok    CalDAV"]);
    let mut listing = home.command(&["call", "list_events"]);
    assert_holds(&run(&mut listing, true).await, &["0 events"]);

    let elsewhere = user.scheduling_dav();
    let requests = elsewhere.requests();
    assert_holds(&run(listing.envs(elsewhere.env()), false).await, &["it was saved for"]);
    assert_eq!(elsewhere.requests(), requests);
}

#[tokio::test]
async fn an_account_is_saved_only_if_it_works_and_its_secret_stays_with_its_servers() {
    let (home, stack) = (Home::new(), Stack::dovecot());
    let user = stack.user();
    assert_holds(
        &run(home.adding(stack, &user).env("POSTROOM_PASSWORD", "wrong"), false).await,
        &["nothing was saved"],
    );
    assert_holds(&run(&mut home.command(&["doctor"]), false).await, &["account add"]);
    assert_holds(
        &run(home.adding(stack, &user).env("POSTROOM_PASSWORD", &user.password), true).await,
        &["only you can read"],
    );
    assert!(!home.read(".postroom/settings.toml").contains(&user.password));
    assert_holds(
        &run(&mut home.command(&["doctor"]), true).await,
        &["Sent, Drafts, Trash", "size limit", "sandbox"],
    );

    let elsewhere = Proxy::new(stack.imaps());
    let diverted = run(
        home.command(&["call", "list_folders"]).env("POSTROOM_IMAP", elsewhere.endpoint().url()),
        false,
    )
    .await;
    assert_holds(&diverted, &["it was saved for"]);
    assert_eq!(elsewhere.traffic().connections, 0);

    run(&mut home.command(&["account", "remove", &user.address]), true).await;
    assert_eq!(std::fs::read_dir(home.0.path().join(".postroom/secrets")).unwrap().count(), 0);
    assert!(!run(&mut home.command(&["account", "list"]), true).await.contains(&user.address));
}

#[tokio::test]
async fn discovered_servers_get_no_password_until_they_are_accepted() {
    let said = run(
        Home::new().command(&["account", "add", "me@gmail.com"]).env("POSTROOM_PASSWORD", "x"),
        false,
    )
    .await;
    assert_holds(&said, &["imaps://imap.gmail.com:993", "--yes"]);
}

#[tokio::test]
async fn two_accounts_share_files_and_each_keeps_its_identity() {
    let (home, stack) = (Home::new(), Stack::dovecot());
    let (private, work, bob) = (stack.user(), stack.user(), stack.user());
    run(home.adding(stack, &private).env("POSTROOM_PASSWORD", &private.password), true).await;
    let identity =
        ["--name", "Zoë", "--alias", "sales@example.test", "--signature", "Zoë,\\nSales"];
    run(home.adding(stack, &work).args(identity).env("POSTROOM_PASSWORD", &work.password), true)
        .await;
    let host = Host::start(&mut home.command(&["mcp"])).await;

    let file = host.file_ref(&private, "a.bin", b"abc").await;
    work.deliver(
        "INBOX",
        Message::new("Price?")
            .from(&bob.address)
            .to("sales@example.test")
            .text("How much?")
            .build(),
    );
    let id = handle(&host.call("search_emails", json!({ "account": work.address })).await, "msg_");
    host.call(
        "reply_email",
        json!({ "id": id, "body": "Ten.", "attachments": [{ "fileRef": file }] }),
    )
    .await;

    let reply = bob.wait_for("INBOX", 1).await[0].parse();
    assert_eq!(
        (reply.header("From"), &reply.file("a.bin").data[..]),
        (Some("Zoë <sales@example.test>"), &b"abc"[..])
    );
    assert!(
        reply
            .text
            .as_ref()
            .unwrap()
            .replace('\r', "")
            .starts_with("Ten.\n\n-- \nZoë,\nSales\n\nOn ")
    );
    assert_eq!((private.uids("sent").len(), work.uids("sent").len()), (0, 1));
}

#[tokio::test]
async fn a_typo_in_the_settings_file_names_its_line() {
    let home = Home::new();
    for typo in [
        "acess = 'read'",
        "access = 'reed'",
        "send_to = ['example.com']",
        "unattended = yes",
        "[[account]]",
    ] {
        home.write(".postroom/settings.toml", &format!("# mine\n\n{typo}\n"));
        assert_holds(&run(&mut home.command(&["mcp"]), false).await, &["settings.toml, line 3"]);
    }
}

/// Plays an OAuth provider, which takes each refresh token once.
async fn provider(user: Arc<User>) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://localhost:{}/", listener.local_addr().unwrap().port());
    tokio::spawn(async move {
        let mut issued = 0;
        while let Ok((client, _)) = listener.accept().await {
            let mut client =
                Stack::of(Setup::OAuthDovecot).acceptor().accept(client).await.unwrap();
            let mut request = Vec::new();
            while !String::from_utf8_lossy(&request).contains("client_id=mine") {
                assert!(client.read_buf(&mut request).await.unwrap() > 0);
            }
            let request = String::from_utf8(request).unwrap();
            let grants =
                ["device_code=D", "code=C&code_verifier=", &format!("refresh_token=R{issued}")];
            let body = if request.contains(" /device ") {
                json!({ "device_code": "D", "user_code": "WXYZ", "verification_uri": "https://example.test", "expires_in": 60 })
            } else {
                assert!(grants.iter().any(|grant| request.contains(grant)), "{request}");
                issued += 1;
                json!({ "access_token": user.issue_token(), "token_type": "Bearer", "expires_in": 3600, "refresh_token": format!("R{issued}") })
            };
            let head = format!(
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: {}",
                body.to_string().len()
            );
            client.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await.unwrap();
            client.shutdown().await.ok();
        }
    });
    url
}

#[tokio::test]
async fn both_oauth_flows_sign_in_and_stay_signed_in() {
    let stack = Stack::of(Setup::OAuthDovecot);
    for (flag, path) in [("--device-url", "device"), ("--auth-url", "authorize")] {
        let (home, user) = (Home::new(), Arc::new(stack.user()));
        let url = provider(user.clone()).await;
        let mut command = home.adding(stack, &user);
        command.args([
            "--yes",
            "--oauth",
            "microsoft",
            "--client-id",
            "mine",
            "--token-url",
            &url,
            flag,
            &format!("{url}{path}"),
        ]);
        let mut adding = command.stdout(Stdio::piped()).spawn().unwrap();

        let mut lines = BufReader::new(adding.stdout.take().unwrap()).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            let Some(opened) = url::Url::parse(&line).ok().filter(|url| url.scheme() == "https")
            else {
                continue;
            };
            let field =
                |name| opened.query_pairs().find(|(key, _)| key == name).unwrap().1.into_owned();
            for (code, state) in [("forged", "wrong".to_owned()), ("C", field("state"))] {
                run(
                    Command::new("curl").args([
                        "-sf",
                        &format!("{}?code={code}&state={state}", field("redirect_uri")),
                    ]),
                    true,
                )
                .await;
            }
        }
        assert!(adding.wait().await.unwrap().success());
        for _ in 0..2 {
            assert_holds(&run(&mut home.command(&["doctor"]), true).await, &["ok    SMTP"]);
        }
    }
}

#[tokio::test]
async fn a_slip_at_a_prompt_is_asked_again() {
    let (home, stack) = (Home::new(), Stack::dovecot());
    let user = stack.user();
    let mut terminal = Command::new("python3");
    terminal.args([
        "-c",
        "import pty, sys; pty.spawn(sys.argv[1:])",
        env!("CARGO_BIN_EXE_postroom"),
    ]);
    terminal
        .args(["account", "add", "--imap", &stack.imaps().url(), "--ca-file"])
        .arg(stack.ca_file());
    terminal.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    terminal.env("HOME", home.0.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut adding = terminal.kill_on_drop(true).spawn().unwrap();
    let (mut keys, mut screen) = (adding.stdin.take().unwrap(), adding.stdout.take().unwrap());

    for (question, answer) in [
        ("mail address:", "me"),
        ("mail address:", &user.address),
        ("only read):", "127.0.0.1:1"),
        ("only read):", &stack.smtp().url()),
        ("will see it:", "Mia"),
        ("Password:", "wrong"),
        ("Password:", &user.password),
        ("Saved Mia", ""),
    ] {
        let mut shown = Vec::new();
        while !String::from_utf8_lossy(&shown).contains(question) {
            let read = screen.read_buf(&mut shown).await.unwrap();
            assert!(read > 0, "no {question:?} in {}", String::from_utf8_lossy(&shown));
        }
        keys.write_all(format!("{answer}\n").as_bytes()).await.ok();
    }
}

#[tokio::test]
async fn adding_an_account_again_keeps_what_is_not_given() {
    let (home, stack) = (Home::new(), Stack::dovecot());
    let user = stack.user();
    run(home.adding(stack, &user).env("POSTROOM_PASSWORD", &user.password), true).await;
    let before = home.read(".postroom/settings.toml");
    let again = ["account", "add", &user.address, "--yes", "--imap", &stack.imaps().url()];
    run(home.command(&again).env("POSTROOM_PASSWORD", &user.password), true).await;
    assert_eq!(home.read(".postroom/settings.toml"), before);
}

#[tokio::test]
async fn a_rule_at_the_end_of_the_settings_file_is_told_where_it_belongs() {
    let home = Home::new();
    let account = "[[account]]\naddress = 'a@example.test'\nimap = 'maildir:a'\n";
    home.write(".postroom/settings.toml", &format!("{account}access = 'draft'\n"));
    let said = run(&mut home.command(&["tools"]), false).await;
    assert_holds(&said, &["line 4", "above the first [[account]]"]);
}
