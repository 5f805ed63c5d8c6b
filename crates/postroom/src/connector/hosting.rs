//! What a connector runs on, and what it does besides when it is hosted.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use postroom_files::{Fetcher, HostCheck};
use postroom_read::one_line;
use postroom_state::{AuditEntry, State};
use tokio_util::task::TaskTracker;
use url::Url;

use super::Connector;
use crate::Refusal;
use crate::settings::{Settings, SettingsError, is_within};

/// What is costly to make, and so is shared by all connectors of a process.
#[derive(Clone)]
pub(crate) struct Facilities {
    pub(crate) tls: Arc<rustls::ClientConfig>,
    pub(crate) fetcher: Fetcher,
    pub(crate) state: State,
    pub(crate) staging_folder: PathBuf,
    pub(crate) changes: TaskTracker,
    pub(crate) hosting: Option<Hosting>,
}

impl Facilities {
    /// Those of the person at this computer.
    pub(crate) fn local(settings: &Settings) -> Result<Self, SettingsError> {
        let at = |place: &str, fault: String| SettingsError { place: place.into(), fault };
        let tls = postroom_mail::net::client_config(settings.ca_file.as_deref());
        let tls = tls.map_err(|error| at("POSTROOM_CA_FILE", error.to_string()))?;
        let fetcher = Fetcher::new(&tls, &settings.policy.fetch_allow.join(","));
        let fetcher = fetcher.map_err(|error| at("POSTROOM_FETCH_ALLOW", error.to_string()))?;
        let state = State::new(settings.state_location());
        let staging_folder = settings.home.join("staged");
        Ok(Self { tls, fetcher, state, staging_folder, changes: TaskTracker::new(), hosting: None })
    }

    /// The same, for `app` on the web service at `url`, under no consent.
    pub(crate) fn hosted(&self, url: &Url, app: &str, file_hosts: Arc<[String]>) -> Self {
        let hosting = Hosting {
            url: url.clone(),
            app: app.into(),
            consent: String::new(),
            zone: None,
            is_guest: false,
            file_hosts,
            fetcher: self.fetcher.clone(),
        };
        Self { hosting: Some(hosting), ..self.clone() }
    }
}

/// The web service that a connector is part of, and the app that it answers there.
#[derive(Clone)]
pub(crate) struct Hosting {
    pub(crate) url: Url,
    pub(crate) app: String,
    /// The id of the consent under which the app acts.
    pub(crate) consent: String,
    /// The IANA name of the person's time zone, if their browser gave it at sign-in.
    pub(crate) zone: Option<String>,
    /// The person is not the operator, and can change no setting.
    pub(crate) is_guest: bool,
    /// The domains from which the app may pass files.
    pub(crate) file_hosts: Arc<[String]>,
    pub(crate) fetcher: Fetcher,
}

/// A fetch that needs no approval may reach only the chat app's own file store.
#[async_trait]
impl HostCheck for Hosting {
    async fn permit(&self, host: &str) -> Result<(), String> {
        if self.file_hosts.iter().any(|domain| is_within(host, domain)) {
            return Ok(());
        }
        Err(format!(
            "only a chat app's own files are fetched here, as from oaiusercontent.com, and {host} is not \
             known as such a host. The service's operator can add it"
        ))
    }
}

impl Connector {
    /// Runs `work`, which on a hosted service first enters the record that its user can read.
    /// `summary` must hold nothing from inside a message.
    pub(crate) async fn on_record<T>(
        &self,
        action: &str,
        work: impl Future<Output = Result<T, Refusal>>,
        summary: impl FnOnce(&T) -> String,
    ) -> Result<T, Refusal> {
        let Some(hosting) = &self.hosting else { return work.await };
        let id = hex::encode(postroom_files::random_bytes::<12>());
        let outcome = "Begun. How it ended is not known.".into();
        let mut entry = AuditEntry {
            at: chrono::Utc::now(),
            app: hosting.app.clone(),
            action: action.into(),
            outcome,
        };
        self.state.add_audit_entry(&id, &entry).await?;

        let outcome = work.await;
        // A question to the person comes before anything is done, and the call is then made again.
        if outcome.as_ref().is_err_and(|refusal| refusal.question().is_some()) {
            self.state.remove_audit_entry(&id).await?;
            return outcome;
        }
        let text = outcome
            .as_ref()
            .map_or_else(|refusal| refusal.clone().about("Not done").to_string(), summary);
        entry.outcome = first_line(&text, outcome.as_ref().err());
        if let Err(error) = self.state.update_audit_entry(&id, &entry).await {
            tracing::error!(%error, "the record does not say how a call ended");
        }
        let (user, consent) = (self.state.owner(), &hosting.consent);
        tracing::info!(user, consent, action, done = outcome.is_ok(), "recorded");
        outcome
    }

    /// Adds a line to that record for something that a call has done on its way, and `told`.
    pub(crate) async fn add_to_record(&self, action: &str, told: &str) {
        if let Err(refusal) = self.on_record(action, async { Ok(()) }, |()| told.to_owned()).await {
            tracing::error!(%refusal, action, "the record lacks a line");
        }
    }
}

/// Only a plain refusal is cut. Any other line may end in recipients, of whom none may be hidden.
fn first_line(text: &str, refusal: Option<&Refusal>) -> String {
    let is_plain_refusal = refusal.is_some_and(|refusal| !refusal.is_outcome());
    one_line(
        text.lines().next().unwrap_or_default(),
        if is_plain_refusal { 1000 } else { usize::MAX },
    )
}
