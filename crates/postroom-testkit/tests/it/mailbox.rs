use postroom_testkit::{Message, Setup, Stack, random_bytes, sha256};

use crate::client::Client;

const SETUPS: [Setup; 2] = [Setup::Dovecot, Setup::BareDovecot];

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
        user.deliver("INBOX", Message::new("First").build());
        let status = "a STATUS INBOX (UIDVALIDITY MESSAGES)";
        let ask = async || {
            let answer = Client::log_in(stack.imap(), &user).await.say(status).await;
            answer.lines().next().unwrap().to_owned()
        };
        let before = ask().await;
        user.change_uid_validity("INBOX");
        assert_ne!(ask().await, before);
        assert_eq!(user.uids("INBOX").len(), 1);

        user.set_quota(2048);
        let large = format!("Subject: large\r\n\r\n{}", "text\r\n".repeat(600));
        let append = format!("a APPEND INBOX {{{}+}}\r\n{large}", large.len());
        Client::log_in(stack.imaps(), &user).await.expect(&append, "OVERQUOTA").await;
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
