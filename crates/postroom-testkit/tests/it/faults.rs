use std::time::Duration;

use postroom_testkit::{FINAL_DOT, Proxy, Script, Stack};
use tokio::time::timeout;

use crate::client::Client;

const MESSAGE: &str = "Subject: Hello\r\n\r\nHi\r\n.";

#[tokio::test]
async fn the_proxy_counts_and_drops() {
    let stack = Stack::dovecot();
    for upstream in [stack.imap(), stack.imaps()] {
        let proxy = Proxy::new(upstream);
        let mut client = Client::log_in(proxy.endpoint(), &stack.user()).await;
        assert_eq!(proxy.traffic().connections, 1);

        proxy.reset();
        let answer = client.say("a NOOP").await;
        let traffic = proxy.traffic();
        assert_eq!(
            (traffic.round_trips, traffic.uploaded, traffic.downloaded),
            (1, 8, answer.len())
        );
        assert!(proxy.transcript().starts_with("C: a NOOP\nS: a OK"));

        proxy.drop_connections();
        assert_eq!(client.say("a NOOP").await, "");
    }
}

#[tokio::test]
async fn a_message_arrives_only_if_the_dot_is_passed_on() {
    let stack = Stack::dovecot();
    let (alice, bob) = (stack.user(), stack.user());
    let proxy = Proxy::new(stack.smtp());
    let begin = async || Client::begin_message(proxy.endpoint(), &alice, &bob).await;
    let patience = Duration::from_millis(300);

    proxy.cut_before(FINAL_DOT);
    assert_eq!(begin().await.say(MESSAGE).await, "");
    proxy.stall_before(FINAL_DOT);
    assert!(timeout(patience, begin().await.say(MESSAGE)).await.is_err());
    assert!(bob.uids("INBOX").is_empty());

    proxy.cut_after(FINAL_DOT);
    assert_eq!(begin().await.say(MESSAGE).await, "");
    assert_eq!(bob.uids("INBOX").len(), 1);
    proxy.stall_after(FINAL_DOT);
    assert!(timeout(patience, begin().await.say(MESSAGE)).await.is_err());
    assert_eq!(bob.wait_for("INBOX", 2).await.len(), 2);
    assert_eq!(proxy.traffic().faults, 4);
}

#[tokio::test]
async fn a_command_that_takes_many_reads_is_passed_on_whole() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.imaps()));
    let mut client = Client::log_in(proxy.endpoint(), &user).await;
    let message = "Subject: Long\r\n\r\n".to_owned() + &"Hi\r\n".repeat(25_000);
    proxy.cut_after("APPEND");
    assert_eq!(
        client.say(&format!("a APPEND INBOX {{{}+}}\r\n{message}", message.len())).await,
        ""
    );
    assert_eq!(user.uids("INBOX").len(), 1);
}

#[tokio::test]
async fn a_script_follows_tags_and_literals() {
    let server = Script::imap("* OK ready")
        .always("NOOP", "$TAG OK")
        .expect("müller", "* SEARCH 7\n$TAG OK done")
        .expect("AUTHENTICATE", "+ ")
        .expect_and_close("token", "$TAG NO")
        .serve();
    let mut client = Client::connect(server.endpoint()).await;
    client.expect("a SEARCH FROM {7}", "+ ").await;
    assert_eq!(client.say("Müller").await, "* SEARCH 7\r\na OK done\r\n");
    client.expect("b NOOP", "b OK").await;
    client.expect("c AUTHENTICATE XOAUTH2", "+ ").await;
    client.expect("token", "c NO").await;
    assert_eq!(client.say("d NOOP").await, "");
    server.assert_finished();
}

#[tokio::test]
#[should_panic = "RSET"]
async fn a_script_reports_what_it_did_not_expect() {
    let server = Script::smtp("220 ready").expect("DATA", "354 go").expect("Hi", "250 ok").serve();
    let mut client = Client::connect(server.endpoint()).await;
    client.expect("DATA", "354").await;
    client.expect(MESSAGE, "250").await;
    client.say("RSET").await;
    server.assert_finished();
}
