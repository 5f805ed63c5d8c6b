use base64::prelude::{BASE64_STANDARD, Engine};
use postroom_testkit::{Message, Setup, Stack, random_bytes, sha256};

use crate::client::Client;

const SETUPS: [Setup; 3] = [Setup::Dovecot, Setup::BareDovecot, Setup::CyrusPostfix];

#[test]
fn a_built_message_comes_back_as_built() {
    let user = Stack::dovecot().user();
    let data = random_bytes(1, 100_000);
    let raw = Message::new("Grüße")
        .from("Jürgen Müller <j@sender.test>")
        .text("Schön.\n")
        .html("<p>Hi</p><img src=\"cid:logo.png\">")
        .inline("logo.png", "image/png", b"logo")
        .attach("Rechnung März.pdf", "application/pdf", &data)
        .build();
    user.deliver_with("INBOX", &raw, &["\\Seen"], Some(1_700_000_000));

    let stored = user.messages("INBOX").remove(0);
    assert!(stored.has_flag("\\Seen") && stored.raw == raw);
    let parsed = stored.parse();
    assert_eq!(parsed.header("subject"), Some("Grüße"));
    assert_eq!(parsed.header("from"), Some("Jürgen Müller <j@sender.test>"));
    assert_eq!(parsed.text.as_deref(), Some("Schön.\n"));
    assert_eq!(parsed.file("logo.png").content_id.as_deref(), Some("logo.png"));
    assert_eq!(parsed.file("Rechnung März.pdf").sha256, sha256(&data));
}

#[test]
fn folders_and_messages_change_on_request() {
    for stack in SETUPS.map(Stack::of) {
        let user = stack.user();
        user.create_folder("R&D/请求");
        assert!(user.folders().contains(&"R&D/请求".to_owned()));
        assert!(user.folders().contains(&stack.folder("drafts").to_owned()));
        assert_eq!(user.messages("sent"), []);

        user.seed("R&D/请求", (0..3).map(|_| Message::new("Seeded").build()));
        user.add_flag("R&D/请求", 1, "\\Deleted");
        user.delete("R&D/请求", 2);
        assert_eq!(user.uids("R&D/请求"), [1, 3]);
        assert!(user.messages("R&D/请求")[0].has_flag("\\Deleted"));
    }
}

#[tokio::test]
async fn uid_validity_and_quota_change_on_request() {
    for stack in SETUPS.map(Stack::of) {
        let user = stack.user();
        user.create_folder("Work");
        user.deliver("Work", Message::new("First").build());
        let status = &format!("a STATUS {}Work (UIDVALIDITY)", stack.prefix());
        let ask = async || {
            let answer = Client::log_in(stack.imap(), &user).await.say(status).await;
            answer.lines().next().unwrap().to_owned()
        };
        let before = ask().await;
        user.change_uid_validity("Work");
        assert_ne!(ask().await, before);
        assert_eq!(user.uids("Work").len(), 1);

        user.set_quota(2048);
        let large = format!("Subject: large\r\n\r\n{}", "text\r\n".repeat(600));
        let append = format!("a APPEND INBOX {{{}+}}\r\n{large}", large.len());
        Client::log_in(stack.imaps(), &user).await.expect(&append, "a NO").await;
    }
}

#[tokio::test]
async fn mail_reaches_only_known_users() {
    for stack in SETUPS.map(Stack::of) {
        let (alice, bob) = (stack.user(), stack.user());
        for via in [stack.smtp(), stack.smtps()] {
            let mut client = Client::begin_message(via, &alice, &bob).await;
            client.expect("Subject: Hello\r\n\r\nHi\r\n.", "250").await;
        }
        assert_eq!(bob.wait_for("INBOX", 2).await[1].parse().header("Subject"), Some("Hello"));
    }
}

#[tokio::test]
async fn the_size_limit_can_be_chosen() {
    let stack = Stack::with_size(Setup::Dovecot, 50_000);
    Client::log_in(stack.smtps(), &stack.user()).await.expect("EHLO test", "SIZE 50000").await;
}

#[tokio::test]
async fn postfix_relays_nothing() {
    let stack = Stack::of(Setup::CyrusPostfix);
    let user = stack.user();
    let mut client = Client::log_in(stack.smtps(), &user).await;
    client.expect(&format!("MAIL FROM:<{}>", user.address), "250").await;
    client.expect("RCPT TO:<someone@elsewhere.test>", "Relay access denied").await;
}

#[tokio::test]
async fn only_the_latest_token_logs_in() {
    let stack = Stack::of(Setup::OAuthDovecot);
    let user = stack.user();
    let [old, new] = [user.issue_token(), user.issue_token()].map(|token| {
        BASE64_STANDARD.encode(format!("user={}\x01auth=Bearer {token}\x01\x01", user.address))
    });
    let mut imap = Client::connect(stack.imaps()).await;
    imap.expect(&format!("a AUTHENTICATE XOAUTH2 {old}"), "+ ").await;
    imap.expect("", "a NO").await;
    imap.expect(&format!("a AUTHENTICATE XOAUTH2 {new}"), "a OK").await;
    let mut smtp = Client::connect(stack.smtps()).await;
    smtp.expect("EHLO test", "XOAUTH2").await;
    smtp.expect(&format!("AUTH XOAUTH2 {new}"), "235").await;
}
