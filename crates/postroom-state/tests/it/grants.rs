use std::sync::Arc;

use futures_util::future::join_all;
use postroom_files::{FolderStaging, Grant, Terms, Transfers};

use crate::Database;

fn transfers(database: &Database) -> Transfers {
    let staging = FolderStaging::new(database.0.path().join("staged"), 1 << 20).unwrap();
    Transfers::new(database.open().grant_store(), Arc::new(staging))
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_fifty_simultaneous_claims_wins() {
    let database = Database::new();
    let link = transfers(&database).create_upload(Terms::new("ann", "mail")).await.unwrap();
    let mut claimed: Grant = link.grant;
    claimed.version += 1;

    let processes: Vec<_> = (0..5).map(|_| database.open().grant_store()).collect();
    let claims = processes.iter().cycle().take(50).map(|store| store.replace(&claimed));
    let won = join_all(claims).await.into_iter().filter(|won| *won.as_ref().unwrap()).count();
    assert_eq!(won, 1);
    assert_eq!(processes[0].grant(&claimed.id).await.unwrap(), Some(claimed));
}

#[tokio::test]
async fn another_process_knows_the_links_until_they_are_swept() {
    let database = Database::new();
    let (first, second) = (transfers(&database), transfers(&database));
    let upload = first.create_upload(Terms::new("ann", "mail")).await.unwrap();
    let download = first.create_download("ann", "somewhere", "a.pdf").await.unwrap();
    for text in [&upload.page_url, &upload.status_url, &download.url] {
        assert!(second.holds_live_credential(text).await.unwrap());
    }

    let mut grant = upload.grant;
    (grant.version, grant.expires) = (1, chrono::DateTime::UNIX_EPOCH);
    assert!(database.open().grant_store().replace(&grant).await.unwrap());
    second.sweep("bob", "").await.unwrap();
    assert!(second.grant("ann", &grant.id).await.is_ok());
    second.sweep("ann", "").await.unwrap();
    assert!(second.grant("ann", &grant.id).await.is_err());
}

#[tokio::test]
async fn a_users_links_are_found_and_ended_by_their_consent() {
    let database = Database::new();
    let (transfers, ann) = (transfers(&database), database.open().of("ann"));
    let mut urls = Vec::new();
    for (owner, consent) in [("ann", "one"), ("ann", "two"), ("bob", "one")] {
        let terms = Terms { consent: Some(consent.into()), ..Terms::new(owner, "mail") };
        transfers.create_upload(terms).await.unwrap();
        urls.push(
            transfers.create_download_under(Some(consent), owner, "", "a").await.unwrap().url,
        );
    }
    let grants = ann.grants().await.unwrap();
    let mut consents: Vec<_> = grants.iter().map(|grant| grant.terms.consent.as_deref()).collect();
    consents.sort_unstable();
    assert_eq!(consents, [Some("one"), Some("two")]);

    ann.end_downloads(|link| link.consent.as_deref() == Some("one")).await.unwrap();
    for (url, works) in urls.iter().zip([false, true, true]) {
        assert_eq!(transfers.holds_live_credential(url).await.unwrap(), works);
    }
}
