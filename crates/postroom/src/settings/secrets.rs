//! An account's secret, in the system's keyring or else in a private file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use async_trait::async_trait;
use postroom_files::Sha256;
use postroom_mail::net::{Keeper, Proof, client_config};
use postroom_mail::{Address, Error};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::setup::oauth::Consent;

/// A secret with the servers that it was saved for. They are stored together, so that no change
/// to the settings or the environment can send it elsewhere.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stored {
    /// Each as `host:port`.
    pub(crate) servers: BTreeSet<String>,
    pub(crate) credential: Credential,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Credential {
    Password(String),
    OAuth(Consent),
}

/// The place of one account's secret. Nothing is read until a server is connected to.
pub(crate) struct Vault {
    place: Place,
    ca_file: Option<PathBuf>,
    /// An access token, and until when it will do.
    token: Mutex<Option<(String, Instant)>>,
}

#[derive(Clone)]
struct Place {
    /// Its name in the keyring, which every home folder of this user shares.
    name: String,
    file: PathBuf,
}

impl Vault {
    pub(crate) fn new(home: &Path, address: &Address, ca_file: Option<&Path>) -> Self {
        let short = |text: &str| Sha256::of(text).to_string().chars().take(12).collect::<String>();
        let place = Place {
            name: format!("{} ({})", address.key(), short(&home.to_string_lossy())),
            file: home.join("secrets").join(short(&address.key())),
        };
        Self { place, ca_file: ca_file.map(Path::to_owned), token: Mutex::default() }
    }

    /// Stores `secret`, and gives the file that holds it if no keyring would.
    pub(crate) async fn store(&self, secret: &Stored) -> anyhow::Result<Option<PathBuf>> {
        let (place, bytes) = (self.place.clone(), serde_json::to_vec(secret)?);
        spawn_blocking(move || match place.entry().and_then(|entry| entry.set_secret(&bytes)) {
            Ok(()) => place.remove_file().map(|()| None),
            Err(_) => super::replace_file(&place.file, &bytes).map(|()| Some(place.file)),
        })
        .await?
        .map_err(Into::into)
    }

    pub(crate) async fn erase(&self) -> anyhow::Result<()> {
        let place = self.place.clone();
        spawn_blocking(move || match place.entry().and_then(|entry| entry.delete_credential()) {
            Ok(()) | Err(keyring::Error::NoEntry | keyring::Error::NoDefaultStore) => {
                Ok(place.remove_file()?)
            }
            // The keyring would not take it either, which is why it is in a file.
            Err(_) if place.file.exists() => Ok(place.remove_file()?),
            Err(error) => Err(error.into()),
        })
        .await?
    }

    async fn load(&self) -> anyhow::Result<Stored> {
        let place = self.place.clone();
        let bytes = spawn_blocking(move || {
            std::fs::read(&place.file).or_else(|_| place.entry()?.get_secret())
        });
        let missing =
            |error| anyhow::anyhow!("there is no secret file, and the keyring says: {error}");
        Ok(serde_json::from_slice(&bytes.await?.map_err(missing)?)?)
    }

    async fn proof(&self, server: &str) -> anyhow::Result<Proof> {
        // Held throughout, so that two connections do not both spend one refresh token.
        let mut cached = self.token.lock().await;
        let mut stored = self.load().await?;
        let saved_for = Vec::from_iter(stored.servers.iter().cloned()).join(", ");
        anyhow::ensure!(
            stored.servers.contains(server),
            "it was saved for {saved_for}, not for {server}"
        );

        let consent = match &mut stored.credential {
            Credential::Password(password) => return Ok(Proof::Password(password.clone())),
            Credential::OAuth(consent) => consent,
        };
        if let Some((token, _)) = cached.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(Proof::Token(token.clone()));
        }
        let before = consent.refresh_token.clone();
        let (token, until) = consent.refresh(&client_config(self.ca_file.as_deref())?).await?;
        if consent.refresh_token != before {
            self.store(&stored).await?;
        }
        *cached = Some((token.clone(), until));
        Ok(Proof::Token(token))
    }
}

#[async_trait]
impl Keeper for Vault {
    async fn proof_for(&self, server: &str) -> Result<Proof, Error> {
        self.proof(server).await.map_err(|error| Error::Secret(format!("{error:#}")))
    }
}

impl Place {
    fn entry(&self) -> keyring::Result<keyring::Entry> {
        keyring::Entry::new("postroom", &self.name)
    }

    fn remove_file(&self) -> std::io::Result<()> {
        if self.file.exists() { std::fs::remove_file(&self.file) } else { Ok(()) }
    }
}
