use std::time::Duration;

use futures_util::future::join_all;
use postroom_state::{FileRef, FolderRecord, Lookup, Memo, SendStatus};

use crate::Database;

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test(flavor = "multi_thread")]
async fn of_many_first_starts_that_claim_one_send_exactly_one_wins() {
    let database = Database::new();
    let claims = (0..16).map(|n| {
        let state = database.open();
        tokio::spawn(
            async move { state.claim_send("same", &format!("id{n}"), None).await.unwrap() },
        )
    });
    let won = join_all(claims).await.into_iter().filter(|won| *won.as_ref().unwrap()).count();
    assert_eq!(won, 1);
}

#[tokio::test]
async fn a_send_is_unknown_until_confirmed_and_free_once_released() {
    let database = Database::new();
    let state = database.open();
    let status = async || state.earlier_send("f").await.unwrap().map(|send| send.status);

    assert!(state.claim_send("f", "first", None).await.unwrap());
    assert_eq!(status().await, Some(SendStatus::Unknown));
    state.release_send("f", "first", None).await.unwrap();
    assert_eq!(status().await, None);

    assert!(state.claim_send("f", "second", None).await.unwrap());
    state.confirm_send("f", true).await.unwrap();
    assert_eq!(status().await, Some(SendStatus::Sent));
    assert!(!state.claim_send("f", "third", None).await.unwrap());
    assert!(state.of("someone else").claim_send("f", "theirs", None).await.unwrap());
}

#[tokio::test]
async fn a_failed_repeat_leaves_the_first_send_as_it_was() {
    let database = Database::new();
    let state = database.open();
    state.claim_send("f", "first", None).await.unwrap();
    state.confirm_send("f", true).await.unwrap();

    let first = state.earlier_send("f").await.unwrap();
    assert!(state.claim_send("f", "repeat", first.as_ref()).await.unwrap());
    assert!(!state.claim_send("f", "rival repeat", first.as_ref()).await.unwrap());
    state.release_send("f", "repeat", first.as_ref()).await.unwrap();
    assert_eq!(state.earlier_send("f").await.unwrap().unwrap().status, SendStatus::Sent);
    assert!(!state.claim_send("f", "third", None).await.unwrap());
}

#[tokio::test]
async fn a_fact_that_names_its_maker_keeps_others_out_until_it_ends() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Holder<const SECONDS: u64>(u8);
    impl<const SECONDS: u64> Memo for Holder<SECONDS> {
        const KIND: &'static str = "holder";
        const LIFETIME: Duration = Duration::from_secs(SECONDS);
    }
    let database = Database::new();
    let state = database.open();
    let take =
        async |holder| state.remember_unless_taken("s", &Holder::<60>(holder)).await.unwrap();
    let end = async |holder| state.forget_if_equal("s", &Holder::<60>(holder)).await.unwrap();

    assert!(state.remember_unless_taken("s", &Holder::<0>(0)).await.unwrap());
    assert_eq!([take(1).await, take(2).await, take(1).await], [true, false, true]);
    assert_eq!([end(2).await, end(1).await, end(1).await], [false, true, false]);
    assert!(take(2).await);
}

#[tokio::test]
async fn a_reference_follows_a_move_expires_and_stays_with_its_owner() {
    let database = Database::new();
    let state = database.open();
    let file = |handle: &str, holder: &str| FileRef {
        handle: handle.into(),
        holder: holder.into(),
        detail: 7,
    };
    state.add_file_refs(&[file("live", "old")], HOUR).await.unwrap();
    state.add_file_refs(&[file("late", "old")], Duration::ZERO).await.unwrap();
    state.move_file_refs(&[("old".into(), "new".into())]).await.unwrap();
    state.sweep().await.unwrap();

    let other_process = database.open();
    assert_eq!(other_process.file_ref("live").await.unwrap(), Lookup::Live(file("live", "new")));
    assert_eq!(state.file_ref::<u8>("late").await.unwrap(), Lookup::Expired);
    assert_eq!(state.of("stranger").file_ref::<u8>("live").await.unwrap(), Lookup::Unknown);
}

#[tokio::test]
async fn a_folder_number_is_never_given_to_a_second_folder() {
    let database = Database::new();
    let state = database.open();
    let inbox = FolderRecord { mailbox: "m".into(), name: "INBOX".into(), validity: u32::MAX };
    let rebuilt = FolderRecord { validity: 2, ..inbox.clone() };
    assert!(state.number_folder(1, &inbox).await.unwrap());
    assert!(state.number_folder(1, &inbox).await.unwrap());
    assert!(!state.number_folder(1, &rebuilt).await.unwrap());
    assert_eq!(state.numbered_folder(1).await.unwrap(), Some(inbox));
}

#[tokio::test]
async fn a_memo_holds_until_it_expires_or_is_forgotten() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Lasting<const SECONDS: u64>(u8);
    impl<const SECONDS: u64> Memo for Lasting<SECONDS> {
        const KIND: &'static str = "test";
        const LIFETIME: Duration = Duration::from_secs(SECONDS);
    }

    let database = Database::new();
    let state = database.open();
    state.remember(&["a", "b"], &Lasting::<60>(1)).await.unwrap();
    state.remember(&["b"], &Lasting::<60>(2)).await.unwrap();
    state.remember(&["c"], &Lasting::<0>(3)).await.unwrap();
    state.forget::<Lasting<60>>("a").await.unwrap();
    assert_eq!(state.recall_all().await.unwrap(), [("b".to_owned(), Lasting::<60>(2))]);
    assert_eq!(state.recall::<Lasting<0>>("c").await.unwrap(), None);

    state.sweep().await.unwrap();
    assert!(!state.forget_if_equal("c", &Lasting::<0>(3)).await.unwrap());
    assert!(state.forget_if_equal("b", &Lasting::<60>(2)).await.unwrap());
}
