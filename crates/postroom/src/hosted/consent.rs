//! What a user lets an app do, and the operator's bearer tokens, each of which is such a consent.

use std::time::Duration;

use postroom_state::{Error, State};
use serde::{Deserialize, Serialize};

use super::sealing::{Slot, random_hex};
use crate::settings::{Access, Policy, SendTo};

pub(crate) type Consent = postroom_state::Consent<Permission>;

/// What one app may do.
#[derive(Serialize, Deserialize)]
pub(crate) struct Permission {
    /// The app's name, which the app chose.
    pub(crate) app: String,
    pub(crate) access: Access,
    /// Who may be mailed, as [`SendTo::parse`] reads it.
    pub(crate) send_to: Option<String>,
    /// The id of the bearer token that the person signed in with, with which this ends.
    pub(crate) through: Option<String>,
    /// The IANA name of the time zone of the browser in which it was given.
    pub(crate) zone: Option<String>,
}

impl Permission {
    /// Permission to mail anyone, if `access` lets it send.
    pub(crate) fn new(app: &str, access: Access) -> Self {
        Self { app: app.into(), access, send_to: None, through: None, zone: None }
    }

    /// Records it as given by the user of `state`, with a guest's sealed `login`, and returns its id.
    pub(super) async fn give(
        &self,
        state: &State,
        login: Option<&str>,
        lifetime: Duration,
    ) -> Result<String, Error> {
        let id = random_hex::<8>();
        state.add_consent(&id, self, login, lifetime).await.map(|()| id)
    }

    /// Makes a bearer token for the operator's accounts, which lasts until it is revoked.
    pub(crate) async fn create_token(&self, state: &State) -> Result<String, Error> {
        let (id, token) =
            (self.give(state, None, Duration::MAX).await?, format!("{MARK}{}", random_hex::<32>()));
        Slot::of(BEARER, &token).put(state, &id, Duration::MAX).await.map(|()| token)
    }

    /// Who may be mailed, for showing and comparing. [`Self::within`] is what enforces it.
    pub(super) fn list(&self) -> SendTo {
        self.send_to.as_deref().and_then(SendTo::parse).unwrap_or_default()
    }

    /// What both this and the operator's policy allow.
    pub(super) fn within(&self, ceiling: &Policy) -> Option<Policy> {
        let mut policy = Policy { access: self.access.min(ceiling.access), ..ceiling.clone() };
        if let Some(list) = &self.send_to {
            policy.send_to = SendTo::parse(list)?.within(policy.send_to);
        }
        Some(policy)
    }
}

/// The live consent behind a token from [`Permission::create_token`].
pub(crate) async fn of_token(state: &State, token: &str) -> Result<Option<Consent>, Error> {
    match Slot::of(BEARER, token).get::<String>(state).await? {
        Some(id) => state.consent(&id).await,
        None => Ok(None),
    }
}

/// Ends one of this user's consents, and the apps that signed in with it.
pub(crate) async fn revoke(state: &State, id: &str) -> Result<(), Error> {
    state.end_consent(id).await?;
    for app in state.consents::<Permission>().await? {
        if app.detail.through.as_deref() == Some(id) {
            state.end_consent(&app.id).await?;
        }
    }
    Ok(())
}

pub(crate) fn is_token(text: &str) -> bool {
    text.starts_with(MARK)
}

const BEARER: &str = "bearer";
/// It lets secret scanners, and this service, tell a token by sight.
const MARK: &str = "postroom_token_";
