//! Composed mail, sent through a real server and read by an unrelated parser.

use postroom_mail::compose::{Attachment, Edition, Outgoing, Text};
use postroom_mail::{Error, Smtp, Verdict};
use postroom_testkit::{FINAL_DOT, Parsed, Proxy, Setup, Stack, random_bytes};

use crate::{file, letter, send, server};

fn bytes(message: &Outgoing, edition: Edition) -> Vec<u8> {
    message.chunks(edition).flat_map(Result::unwrap).collect()
}

#[tokio::test]
async fn a_letter_arrives_as_it_was_written() {
    let stack = Stack::dovecot();
    let (alice, bob, carol) = (stack.user(), stack.user(), stack.user());
    let name = format!("{}.bin", "Überweisung für März 请求 ".repeat(3).trim());
    let (content, inner) = (random_bytes(1, 400_000), "Subject: é\r\n\r\n.dot\r\n");
    let mut letter =
        letter(&alice.address, &format!("Jörg Müller <{}>", bob.address), "Grüße\r\nBcc: x");
    letter.bcc = vec![carol.address.parse().unwrap()];
    letter.text = Text::authored("é\n.\n..dots", None, &[]).unwrap();
    letter.text.show("logo.png");
    letter.attachments = vec![
        Attachment { file: file(&name, &content).await, content_id: None },
        Attachment { file: file("logo.png", b"logo").await, content_id: Some("logo.png".into()) },
        Attachment { file: file("inner.eml", inner.as_bytes()).await, content_id: None },
    ];
    assert_eq!(
        send(&Smtp::new(server(stack, &alice, &stack.smtp().url())), &letter).await,
        Verdict::Sent
    );

    let stored = carol.wait_for("INBOX", 1).await.remove(0);
    let received = stored.parse();
    assert_eq!(received.header("Subject"), Some("Grüße  Bcc: x"));
    assert_eq!(received.header("To"), Some(&*format!("Jörg Müller <{}>", bob.address)));
    assert_eq!(received.header("Bcc"), None);
    assert_eq!(received.text.as_deref().unwrap().replace('\r', ""), "é\n.\n..dots\n");
    assert!(received.file(&name).data == content && received.file("logo.png").inline);
    assert!(String::from_utf8_lossy(&stored.raw).contains(&format!("8bit\r\n\r\n{inner}\r\n--")));
    assert_eq!(
        Parsed::of(&bytes(&letter.seal().unwrap(), Edition::Filed)).header("Bcc"),
        Some(&*carol.address)
    );
}

#[tokio::test]
async fn the_stated_size_is_the_real_size() {
    let mut random = fastrand::Rng::with_seed(4);
    for size in [0, 1, 56, 57, 58, 57 * 2048, 57 * 2048 + 1, random.usize(..300_000)] {
        let mut letter = letter("a@example.test", "b@example.test", "size");
        letter.bcc = letter.to.clone();
        letter.attachments =
            vec![Attachment { file: file("a", &random_bytes(1, size)).await, content_id: None }];
        let message = letter.seal().unwrap();
        for edition in [Edition::Delivered, Edition::Filed] {
            assert_eq!(bytes(&message, edition).len() as u64, message.size(edition), "{size}");
        }
    }
}

#[tokio::test]
async fn a_foreign_draft_keeps_its_body_and_loses_its_private_headers() {
    let body = "--b\r\nContent-Type: text/plain\r\n\r\nhi\r\n--b--";
    let draft = format!(
        "X-Mozilla-Draft-Info: x\r\nBCC: a@b,\r\n c@d\r\nContent-Type: multipart/mixed;\r\n boundary=b\r\n\r\n{body}"
    );
    let message = Outgoing::from_draft(
        &file("d", draft.as_bytes()).await,
        &"me@example.test".parse().unwrap(),
    )
    .unwrap();
    let delivered = String::from_utf8(bytes(&message, Edition::Delivered)).unwrap();
    assert!(
        delivered.ends_with(&format!(" boundary=b\r\nFrom: <me@example.test>\r\n\r\n{body}\r\n")),
        "{delivered}"
    );
    assert!(!delivered.contains("c@d") && !delivered.contains("Mozilla"));
    assert!(bytes(&message, Edition::Filed).starts_with(b"BCC: a@b,\r\n c@d\r\n"));
}

#[tokio::test]
async fn one_refused_recipient_stops_the_message_for_all() {
    let stack = Stack::dovecot();
    let (alice, bob) = (stack.user(), stack.user());
    let outbox = Smtp::new(server(stack, &alice, &stack.smtps().url()));
    let mut refused = letter(&alice.address, &bob.address, "refused");
    refused.cc = vec!["nobody@example.test".parse().unwrap()];
    let verdict = send(&outbox, &refused).await;
    assert!(
        matches!(&verdict, Verdict::NotSent(Error::Recipients(list)) if list[0].0 == "nobody@example.test")
    );

    assert_eq!(send(&outbox, &letter(&alice.address, &bob.address, "next")).await, Verdict::Sent);
    assert_eq!(bob.wait_for("INBOX", 1).await[0].parse().header("Subject"), Some("next"));
}

#[tokio::test]
async fn a_message_over_the_servers_size_is_refused_unsent() {
    let stack = Stack::with_size(Setup::Dovecot, 100_000);
    let alice = stack.user();
    let mut large = letter(&alice.address, &alice.address, "large");
    large.attachments =
        vec![Attachment { file: file("a", &random_bytes(1, 80_000)).await, content_id: None }];
    let verdict = send(&Smtp::new(server(stack, &alice, &stack.smtps().url())), &large).await;
    assert!(matches!(verdict, Verdict::NotSent(Error::OverServerLimit { limit: 100_000, .. })));
}

#[tokio::test]
async fn only_a_lost_answer_to_the_final_dot_is_unknown() {
    let stack = Stack::dovecot();
    let (alice, bob, proxy) = (stack.user(), stack.user(), Proxy::new(stack.smtps()));
    let outbox = Smtp::new(server(stack, &alice, &proxy.endpoint().url()));
    let letter = letter(&alice.address, &bob.address, "once");

    proxy.cut_before("DATA");
    assert!(matches!(send(&outbox, &letter).await, Verdict::NotSent(Error::Lost { .. })));
    assert_eq!(send(&outbox, &letter).await, Verdict::Sent);
    proxy.cut_before("MAIL FROM");
    assert_eq!(send(&outbox, &letter).await, Verdict::Sent, "a kept connection is opened again");
    proxy.cut_after(FINAL_DOT);
    assert!(matches!(send(&outbox, &letter).await, Verdict::Unknown(_)));
    assert_eq!(bob.wait_for("INBOX", 3).await.len(), 3);
}
