//! Slow links, and calls that are dropped halfway.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::poll_immediate;
use postroom_mail::compose::{Attachment, Edition, Letter};
use postroom_mail::net::{Keeper, Proof, Secret};
use postroom_mail::{Error, Field, Outbox, Query, Smtp, Term, Verdict};
use postroom_testkit::{FINAL_DOT, Message, Proxy, Stack, User, random_bytes};
use tokio::sync::{Barrier, watch};
use tokio::time::timeout;

use crate::{envelope, file, imap, letter, list, search, send, server, subjects};

/// The most that this computer's socket and the proxy's hold between them.
const QUEUED: u64 = 400_000;

async fn large_letter(user: &User) -> Letter {
    let mut letter = letter(&user.address, &user.address, "large");
    let file = file("a.bin", &random_bytes(1, 2_000_000)).await;
    letter.attachments = vec![Attachment { file, content_id: None }];
    letter
}

#[tokio::test]
async fn a_handover_and_its_progress_keep_pace_with_a_slow_link() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.smtps()));
    proxy.limit_rate(10_000_000);
    let outbox = Smtp::new(server(stack, &user, &proxy.endpoint().url()));
    let letter = large_letter(&user).await;
    let (message, progress) = (letter.seal().unwrap(), watch::Sender::new(0));

    let on_progress = |sent| {
        assert!(sent >= progress.send_replace(sent));
        assert!(sent < proxy.traffic().uploaded as u64 + QUEUED, "{sent}: {:?}", proxy.traffic());
    };
    let handover = outbox.hand_over(&envelope(&letter), &message, &on_progress).await.unwrap();
    assert_eq!(*progress.borrow(), message.size(Edition::Delivered));
    assert_eq!(handover.commit().await, Verdict::Sent);
}

#[tokio::test]
async fn a_dropped_upload_stops_and_delivers_nothing() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.smtp()));
    proxy.limit_rate(4_000_000);
    let outbox = Smtp::new(server(stack, &user, &proxy.endpoint().url()));
    let large = large_letter(&user).await;
    let (envelope, message) = (envelope(&large), large.seal().unwrap());

    let (progress, mut watched) = watch::channel(0);
    let on_progress = |sent| _ = progress.send_replace(sent);
    tokio::select! {
        _ = outbox.hand_over(&envelope, &message, &on_progress) => panic!("it was all queued"),
        _ = watched.wait_for(|sent| *sent > 200_000) => {}
    }
    proxy.all_closed().await;
    assert!((proxy.traffic().uploaded as u64) < 200_000 + QUEUED, "{:?}", proxy.traffic());

    assert_eq!(send(&outbox, &letter(&user.address, &user.address, "next")).await, Verdict::Sent);
    let arrived = user.wait_for("INBOX", 1).await;
    assert_eq!((arrived.len(), arrived[0].parse().header("Subject")), (1, Some("next")));
}

#[tokio::test]
async fn a_late_answer_to_the_final_dot_is_still_a_yes() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.smtps()));
    let outbox = Smtp::new(server(stack, &user, &proxy.endpoint().url()));
    let (letter, mut hold) =
        (letter(&user.address, &user.address, "hi"), proxy.hold_after(FINAL_DOT));
    let mut sending = pin!(send(&outbox, &letter));
    tokio::select! {
        verdict = &mut sending => panic!("{verdict:?}"),
        () = hold.reached() => {}
    }
    assert_eq!(poll_immediate(&mut sending).await, None);
    drop(hold);
    assert_eq!(sending.await, Verdict::Sent);
}

#[tokio::test]
async fn a_draft_is_filed_once_over_a_slow_link() {
    let stack = Stack::dovecot();
    let (user, proxy) = (stack.user(), Proxy::new(stack.imaps()));
    proxy.limit_rate(10_000_000);
    let store = imap(stack, &user, &proxy.endpoint().url());
    store.file_draft(&large_letter(&user).await.seal().unwrap()).await.unwrap();
    assert_eq!((user.uids("drafts").len(), proxy.traffic().connections), (1, 1));
}

#[tokio::test]
async fn a_search_dropped_at_any_step_closes_its_connection_and_misleads_no_other() {
    let stack = Stack::dovecot();
    let user = stack.user();
    user.seed("INBOX", ["one", "two"].map(|subject| Message::new(subject).build()));
    let [one, two] = ["one", "two"].map(|word| Query::any_of([Term::new(Field::Subject, word)]));
    for step in ["STARTTLS", "AUTHENTICATE", "SEARCH", "FETCH"] {
        let proxy = Proxy::new(stack.imap());
        let store = imap(stack, &user, &proxy.endpoint().url());
        let mut hold = proxy.hold_after(step);
        tokio::select! {
            _ = search(&store, "INBOX", &one) => panic!("{step} was answered"),
            () = hold.reached() => {}
        }
        proxy.all_closed().await;
        assert_eq!(subjects(&search(&store, "INBOX", &two).await), ["two"], "{step}");
        assert_eq!(list(&store, "INBOX").await.len(), 2);
    }
}

#[tokio::test]
async fn a_token_that_is_being_renewed_is_renewed_to_the_end() {
    /// Meets the test once as it begins, and once as it ends.
    struct Renewal(Barrier);

    #[async_trait]
    impl Keeper for Renewal {
        async fn proof_for(&self, _: &str) -> Result<Proof, Error> {
            self.0.wait().await;
            self.0.wait().await;
            Ok(Proof::Token("new".into()))
        }
    }

    let renewal = Arc::new(Renewal(Barrier::new(2)));
    let secret = Secret::Kept(renewal.clone());
    tokio::select! {
        _ = secret.proof_for("imap.example.test:993") => panic!("it did not wait"),
        _ = renewal.0.wait() => {}
    }
    tokio::task::yield_now().await;
    assert!(Arc::strong_count(&renewal) > 2, "the renewal was dropped with its caller");
    timeout(Duration::from_secs(60), renewal.0.wait()).await.unwrap();
}
