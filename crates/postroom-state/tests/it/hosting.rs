//! Consents, credentials, attempts and erasing.

use std::time::Duration;

use futures_util::future::join_all;
use postroom_files::Sha256;
use postroom_state::{AuditEntry, Credential, Location};

use crate::Database;

const HOUR: Duration = Duration::from_secs(3600);

fn credential(secret: &str, record: &str, lifetime: Duration) -> Credential {
    Credential { digest: Sha256::of(secret), record: record.into(), lifetime }
}

fn entry(outcome: &str) -> AuditEntry {
    AuditEntry {
        at: chrono::Utc::now(),
        app: "a".into(),
        action: "b".into(),
        outcome: outcome.into(),
    }
}

#[tokio::test]
async fn a_credential_is_taken_once_and_not_after_its_time() {
    let (database, digest) = (Database::new(), Sha256::of("code"));
    let replicas = [(); 4].map(|()| database.open());
    replicas[0].put_credential(&credential("code", "first", HOUR)).await.unwrap();
    assert!(replicas[1].swap_credential(&digest, "first", "second").await.unwrap());
    assert!(!replicas[2].swap_credential(&digest, "first", "third").await.unwrap());
    let taken = join_all(replicas.iter().map(|state| state.take_credential(&digest))).await;
    assert_eq!(taken.into_iter().filter_map(Result::unwrap).collect::<Vec<_>>(), ["second"]);

    replicas[0].put_credential(&credential("code", "late", Duration::ZERO)).await.unwrap();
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
    alice.add_consent("a", &"app", Some("sealed"), HOUR).await.unwrap();
    assert!(!bob.end_consent("a").await.unwrap());
    assert_eq!(bob.renew_consent("a", "family", HOUR).await.unwrap().unwrap(), "alice");
    assert_eq!(bob.end_family("family").await.unwrap(), 1);
    assert_eq!(bob.renew_consent("a", "family", HOUR).await.unwrap(), None);
    assert_eq!(alice.consent::<String>("a").await.unwrap(), None);

    assert_eq!(bob.owners_of_ended_consents().await.unwrap(), ["alice"]);
    assert_eq!(bob.take_ended_consents::<String>().await.unwrap(), []);
    let taken = alice.take_ended_consents::<String>().await.unwrap();
    assert_eq!(taken[0].login.as_deref(), Some("sealed"));
    assert_eq!(alice.take_ended_consents::<String>().await.unwrap(), []);
}

#[tokio::test]
async fn a_consent_that_has_ended_in_any_way_outlasts_a_sweep() {
    let database = Database::new();
    let users = ["a", "b", "c"].map(|name| database.open().of(name));
    for user in &users {
        user.add_consent(user.owner(), &"app", None, HOUR).await.unwrap();
    }
    users[0].end_consent("a").await.unwrap();
    users[1].end_consents().await.unwrap();
    users[2].end_family("c").await.unwrap();
    users[0].sweep().await.unwrap();
    for user in &users {
        assert_eq!(user.take_ended_consents::<String>().await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn only_so_many_consents_are_loaded_for_one_identity() {
    let (database, address) = (Database::new(), Sha256::of("address"));
    let state = database.open().of("alice");
    state.add_identity(&address).await.unwrap();
    for number in 0..1001 {
        state.add_consent(&number.to_string(), &"app", None, HOUR).await.unwrap();
    }
    assert_eq!(state.consents_identified_by::<String>(&address).await.unwrap().len(), 1000);
}

#[tokio::test]
async fn the_records_of_several_owners_are_paged_as_one() {
    let database = Database::new();
    let state = database.open();
    for (second, owner) in (0..).zip(["a", "", "other", "a", ""]) {
        let at = chrono::DateTime::from_timestamp(second, 0).unwrap();
        let entry = AuditEntry { at, ..entry(&second.to_string()) };
        state.of(owner).add_audit_entry(&entry.outcome, &entry).await.unwrap();
    }
    let page = state.audit_entries(&["a", ""], 1, 2).await.unwrap();
    assert_eq!(page.into_iter().map(|entry| entry.outcome).collect::<Vec<_>>(), ["3", "1"]);
    assert_eq!(state.audit_entries(&["a", ""], u32::MAX, 2).await.unwrap(), []);
    assert_eq!(state.audit_entries(&[], 0, 2).await.unwrap(), []);
}

#[tokio::test]
async fn of_racing_rotations_one_is_stored_and_nothing_of_the_others() {
    let database = Database::new();
    let state = database.open();
    state.put_credential(&credential("old", "active", HOUR)).await.unwrap();
    let rotate = async |name: &str| {
        let (spent, next) = (credential("old", name, HOUR), [credential(name, "next", HOUR)]);
        let won = database.open().rotate_credential("active", &spent, &next).await.unwrap();
        assert_eq!(state.credential(&Sha256::of(name)).await.unwrap().is_some(), won);
        won.then(|| name.to_owned())
    };
    let winners: Vec<_> = join_all(["a", "b", "c", "d"].map(rotate)).await;
    let stored = state.credential(&Sha256::of("old")).await.unwrap();
    assert_eq!(winners.into_iter().flatten().collect::<Vec<_>>(), [stored.unwrap()]);
}

#[tokio::test]
async fn filing_a_credential_again_does_not_shorten_its_time() {
    let database = Database::new();
    let state = database.open();
    state.put_credential(&credential("app", "first", HOUR)).await.unwrap();
    state.put_credential(&credential("app", "second", Duration::ZERO)).await.unwrap();
    assert_eq!(state.credential(&Sha256::of("app")).await.unwrap().unwrap(), "second");
}

#[tokio::test]
async fn erasing_one_user_leaves_the_other_and_lets_no_row_come_back() {
    let (database, entry, identity) = (Database::new(), entry("c\0"), Sha256::of("login"));
    let users = ["alice", "bob"].map(|name| database.open().of(name));
    for user in &users {
        user.add_identity(&identity).await.unwrap();
        user.add_consent(user.owner(), &"app", Some("sealed"), HOUR).await.unwrap();
        user.add_audit_entry("1", &entry).await.unwrap();
    }
    users[0].erase().await.unwrap();

    let in_flight = database.open().of("alice");
    in_flight.update_audit_entry("1", &entry).await.unwrap();
    let refusal = in_flight.add_audit_entry("2", &entry).await.unwrap_err();
    assert!(refusal.to_string().contains("has been erased"), "{refusal}");
    users[0].sweep().await.unwrap();
    assert_eq!(users[0].identified_by(&identity).await.unwrap(), ["bob"]);
    for (user, left) in users.iter().zip([0, 1]) {
        assert_eq!(user.consents::<String>().await.unwrap().len(), left);
        assert_eq!(
            user.audit_entries(&[user.owner()], 0, 10).await.unwrap(),
            vec![entry.clone(); left]
        );
    }
    users[0].readmit().await.unwrap();
    in_flight.add_audit_entry("2", &entry).await.unwrap();
}

#[tokio::test]
async fn what_is_erased_leaves_the_file_and_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let state = postroom_state::State::new(Location::File(folder.path().join("state.db")));
    for number in 0..600 {
        let owner = ["alice", "bob"][number % 2];
        let entry = entry(&format!("private to {owner}").repeat(number % 13 + 1));
        state.of(owner).add_audit_entry(&number.to_string(), &entry).await.unwrap();
    }
    state.of("alice").erase().await.unwrap();
    assert!(state.compact().await.unwrap());
    let files = ["state.db", "state.db-wal"].map(|name| folder.path().join(name));
    let bytes = files.map(|file| std::fs::read(file).unwrap()).concat();
    let text = String::from_utf8_lossy(&bytes);
    assert_eq!([text.contains("private to alice"), text.contains("private to bob")], [false, true]);
}
