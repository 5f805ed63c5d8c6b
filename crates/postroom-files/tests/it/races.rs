//! Several pages and shells on one link at once, sending whatever a seed says.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use futures_util::future::join_all;
use postroom_files::*;
use serde_json::{Value, json};
use tokio::task::yield_now;

use crate::site::{begin_slowly, confirm, own, put, terms, until};

#[tokio::test]
async fn no_order_of_requests_confirms_a_list_that_was_not_shown() {
    let (mut by_page, mut by_shell, mut refused) = (0, 0, 0);
    for seed in 0..80 {
        let place = Arc::new(Unsteady::new(seed));
        let transfers = Transfers::new(place.clone(), place.clone());
        let asked = Terms { max_bytes: MAX_BYTES, max_files: MAX_FILES, ..Terms::new("", "") };
        let link = transfers.create_upload(asked).await.unwrap();
        let clients = (0..3).map(|client| act(&link, Rng::with_seed(seed * 3 + client)));
        let log: Vec<_> = join_all(clients).await.into_iter().flatten().collect();
        refused += log.iter().filter(|(_, (status, _))| *status == 409).count();
        let taken: Vec<_> = log.iter().filter(|(_, (status, _))| *status == 200).collect();

        let last = terms(&link).await;
        let Ok(files) = transfers.files("", "", &link.grant.id).await else {
            assert!(!taken.iter().any(|(request, _)| request.confirms()), "seed {seed}");
            continue;
        };
        let list: Vec<_> = files.iter().map(|file| json!([file.name(), file.sha256()])).collect();
        assert_eq!(listed(&last), list, "seed {seed}");
        assert!(files.len() <= MAX_FILES);
        assert!(files.iter().map(VerifiedFile::size).sum::<u64>() <= MAX_BYTES);

        let mut confirming: Vec<_> = taken.iter().filter(|(one, _)| one.confirms()).collect();
        for (request, answer) in &confirming {
            match request {
                Request::Done(shown) => assert_eq!(listed(shown), list, "seed {seed}"),
                _ => assert!(list.contains(&json!([answer.1["filename"], answer.1["sha256"]]))),
            }
            assert_eq!(request.send(&link).await, *answer, "seed {seed}");
        }
        confirming.dedup_by_key(|(_, answer)| answer.clone());
        assert_eq!(confirming.len(), 1, "seed {seed}");
        by_page += usize::from(matches!(confirming[0].0, Request::Done(_)));
        by_shell += usize::from(matches!(confirming[0].0, Request::Put(..)));

        let wrong = put(&link, "wrong", "a", "1").await;
        for (request, _) in &log {
            let answer = request.send(&link).await;
            let was_given = taken.iter().any(|(_, earlier)| *earlier == answer);
            assert!(was_given || answer == wrong, "seed {seed}: {request:?} {answer:?}");
        }
        assert_eq!(terms(&link).await["list"], last["list"], "seed {seed}");
        until(async || place.files.lock().unwrap().len() == files.len()).await;
    }
    assert!(by_page > 0 && by_shell > 0 && refused > 0, "{by_page} {by_shell} {refused}");
}

#[derive(Clone, Debug)]
enum Request {
    Put(String, &'static str),
    Delete(String),
    /// With the terms that its page last saw.
    Done(Value),
}

impl Request {
    async fn send(&self, link: &UploadLink) -> (u16, Value) {
        match self {
            Self::Put(name, body) => own(link, "PUT", name, body).await,
            Self::Delete(name) => own(link, "DELETE", name, "").await,
            Self::Done(shown) => confirm(link, shown).await,
        }
    }

    fn confirms(&self) -> bool {
        match self {
            Self::Put(name, _) => !name.contains("more"),
            Self::Delete(_) => false,
            Self::Done(_) => true,
        }
    }
}

/// One client's requests, each with its answer.
async fn act(link: &UploadLink, mut rng: Rng) -> Vec<(Request, (u16, Value))> {
    let (mut log, mut shown) = (Vec::<(Request, _)>::new(), terms(link).await);
    for _ in 0..16 {
        let name = rng.choice(["a", "b", "c", "d"]).unwrap();
        let body = rng.choice(["1", "2", "333", "4444"]).unwrap();
        let request = match rng.u8(..50) {
            0 => Request::Put(name.into(), body),
            1..=15 => Request::Put(format!("{name}?more=1&transfer={}", rng.u8(..3)), body),
            16..=20 => Request::Delete(name.into()),
            21..=22 => Request::Delete(format!("{name}?transfer={}", rng.u8(..3))),
            23..=31 => Request::Done(shown.clone()),
            32..=36 if !log.is_empty() => log[rng.usize(..log.len())].0.clone(),
            37..=38 => {
                drop(begin_slowly(link, name).await);
                continue;
            }
            _ => {
                shown = terms(link).await;
                continue;
            }
        };
        let answer = request.send(link).await;
        log.push((request, answer));
    }
    log
}

fn listed(terms: &Value) -> Vec<Value> {
    let files = terms["files"].as_array().unwrap();
    files.iter().map(|file| json!([file["filename"], file["sha256"]])).collect()
}

/// A store and a staging place that let other requests overtake, and sometimes refuse a file.
struct Unsteady {
    rng: Mutex<Rng>,
    store: MemoryStore,
    files: Mutex<BTreeMap<String, VerifiedFile>>,
}

impl Unsteady {
    fn new(seed: u64) -> Self {
        let (store, files) = Default::default();
        Self { rng: Mutex::new(Rng::with_seed(seed)), store, files }
    }

    async fn dawdle(&self) -> u8 {
        let turns = self.rng.lock().unwrap().u8(..8);
        for _ in 0..turns {
            yield_now().await;
        }
        turns
    }
}

#[async_trait]
impl Staging for Unsteady {
    async fn stage(&self, _: &Grant, file: &VerifiedFile) -> Result<String, HookError> {
        if self.dawdle().await == 0 {
            return Err(HookError::Failed("not now".into()));
        }
        let location = random_digits();
        self.files.lock().unwrap().insert(location.clone(), file.clone());
        Ok(location)
    }

    async fn open(&self, _: &Grant, file: &StagedFile) -> Result<VerifiedFile, HookError> {
        Ok(self.files.lock().unwrap()[&file.location].clone())
    }

    async fn discard(&self, _: &Grant, file: &StagedFile) -> Result<(), HookError> {
        self.dawdle().await;
        self.files.lock().unwrap().remove(&file.location);
        Ok(())
    }
}

#[async_trait]
impl GrantStore for Unsteady {
    async fn insert(&self, grant: &Grant) -> Result<(), StoreError> {
        self.store.insert(grant).await
    }

    async fn grant(&self, id: &Handle) -> Result<Option<Grant>, StoreError> {
        let grant = self.store.grant(id).await;
        self.dawdle().await;
        grant
    }

    async fn grant_by_secret(&self, digest: &Sha256) -> Result<Option<Grant>, StoreError> {
        self.store.grant_by_secret(digest).await
    }

    async fn replace(&self, grant: &Grant) -> Result<bool, StoreError> {
        let is_stored = self.store.replace(grant).await;
        self.dawdle().await;
        is_stored
    }

    async fn expired(&self, owner: &str) -> Result<Vec<Grant>, StoreError> {
        self.store.expired(owner).await
    }

    async fn remove(&self, id: &Handle) -> Result<(), StoreError> {
        self.store.remove(id).await
    }

    async fn insert_download(&self, record: &DownloadRecord) -> Result<(), StoreError> {
        self.store.insert_download(record).await
    }

    async fn download(&self, digest: &Sha256) -> Result<Option<DownloadRecord>, StoreError> {
        self.store.download(digest).await
    }
}

const MAX_BYTES: u64 = 8;
const MAX_FILES: usize = 3;
