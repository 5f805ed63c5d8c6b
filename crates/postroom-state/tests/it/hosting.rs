//! Consents, credentials, attempts and erasing.

use std::time::Duration;

use futures_util::future::join_all;
use postroom_files::Sha256;
use postroom_state::Deed;

use crate::Database;

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn a_credential_is_taken_once_and_not_after_its_time() {
    let (database, digest) = (Database::new(), Sha256::of("code"));
    let replicas = [(); 4].map(|()| database.open());
    replicas[0].put_credential(&digest, "first", HOUR).await.unwrap();
    assert!(replicas[1].swap_credential(&digest, "first", "second").await.unwrap());
    assert!(!replicas[2].swap_credential(&digest, "first", "third").await.unwrap());
    let taken = join_all(replicas.iter().map(|state| state.take_credential(&digest))).await;
    assert_eq!(taken.into_iter().filter_map(Result::unwrap).collect::<Vec<_>>(), ["second"]);

    replicas[0].put_credential(&digest, "late", Duration::ZERO).await.unwrap();
    assert_eq!(replicas[0].credential(&digest).await.unwrap(), None);
}

#[tokio::test]
async fn attempts_add_up_across_replicas_until_their_window_ends() {
    let (database, subject) = (Database::new(), Sha256::of("alice"));
    let replicas = [(); 4].map(|()| database.open());
    assert_eq!(replicas[0].count_attempt(&subject, Duration::ZERO).await.unwrap(), 1);
    let counts = join_all(replicas.iter().map(|state| state.count_attempt(&subject, HOUR))).await;
    let mut counts: Vec<_> = counts.into_iter().map(Result::unwrap).collect();
    counts.sort();
    assert_eq!(counts, [1, 2, 3, 4]);
    replicas[0].forgive_attempt(&subject).await.unwrap();
    assert_eq!(replicas[0].count_attempt(&subject, HOUR).await.unwrap(), 4);
}

#[tokio::test]
async fn a_consent_is_ended_by_its_owner_or_its_family_and_stays_ended() {
    let database = Database::new();
    let (alice, bob) = (database.open().of("alice"), database.open().of("bob"));
    alice.add_consent("a", &"app", HOUR).await.unwrap();
    assert!(!bob.end_consent("a").await.unwrap());
    assert_eq!(bob.renew_consent("a", "family", HOUR).await.unwrap().unwrap(), "alice");
    assert_eq!(bob.end_family("family").await.unwrap(), 1);
    assert_eq!(bob.renew_consent("a", "family", HOUR).await.unwrap(), None);
    assert_eq!(alice.consent::<String>("a").await.unwrap(), None);
}

#[tokio::test]
async fn erasing_one_user_leaves_the_other() {
    let database = Database::new();
    let users = ["alice", "bob"].map(|name| database.open().of(name));
    let deed =
        Deed { at: chrono::Utc::now(), app: "a".into(), action: "b".into(), outcome: "c\0".into() };
    for user in &users {
        user.put_login("sealed").await.unwrap();
        user.add_consent(user.owner(), &"app", HOUR).await.unwrap();
        user.record_deed("1", &deed).await.unwrap();
    }
    users[0].erase().await.unwrap();
    users[0].sweep().await.unwrap();
    for (user, left) in users.iter().zip([0, 1]) {
        assert_eq!(user.login().await.unwrap().iter().count(), left);
        assert_eq!(user.consents::<String>().await.unwrap().len(), left);
        assert_eq!(user.deeds(0, 10).await.unwrap(), vec![deed.clone(); left]);
    }
}
