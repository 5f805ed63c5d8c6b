//! `oauth-as`'s records, in the state.
//!
//! The subject of every code and token is the id of a consent, and one consent has one family of
//! tokens. So a revocation ends one row, and a token that is issued during it is born dead.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use oauth_as::{
    AuthorizationCodeRecord, AuthorizationCodeState, Client, ClientId, DeviceGrant,
    DeviceGrantState, IssuedToken, RefreshTokenRecord, RevocationWindow, Storage, StorageError,
    WriteOutcome,
};
use postroom_state::{Credential, State};

use super::consent::Consent;
use super::sealing::Slot;

pub(super) struct Store(pub(super) State);

type Result<T> = std::result::Result<T, StorageError>;

impl Store {
    /// The state of the user who gave the consent `id`, while it lasts.
    async fn giver(&self, id: &str) -> Result<Option<State>> {
        let consent: Option<Consent> = self.0.consent(id).await.map_err(failed)?;
        Ok(consent.map(|consent| self.0.of(&consent.owner)))
    }

    async fn keep_client(&self, client: &Client, lifetime: Duration) -> Result<()> {
        Slot::of(CLIENT, client.client_id.as_str())
            .put(&self.0, client, lifetime)
            .await
            .map_err(failed)
    }

    /// An app's registration lasts as long as its tokens may.
    async fn renew_client(&self, id: &ClientId) -> Result<()> {
        let Some(client) = self.get_client(id).await? else { return Ok(()) };
        self.keep_client(&client, UNUSED_LIMIT).await
    }

    /// Renews the consent behind `record`, and gives its user's state, unless it has ended.
    async fn renew_consent(&self, record: &RefreshTokenRecord) -> Result<Option<State>> {
        let consent = record.subject.as_deref().unwrap_or_default();
        let owner = self.0.renew_consent(consent, &record.family_id, UNUSED_LIMIT).await;
        Ok(owner.map_err(failed)?.map(|owner| self.0.of(&owner)))
    }
}

impl Storage for Store {
    async fn get_client(&self, id: &ClientId) -> Result<Option<Arc<Client>>> {
        Ok(Slot::of(CLIENT, id.as_str()).get(&self.0).await.map_err(failed)?.map(Arc::new))
    }

    async fn put_client(&self, client: Client) -> Result<()> {
        self.keep_client(&client, NEW_CLIENT_KEPT_FOR).await
    }

    async fn put_authorization_code(&self, record: AuthorizationCodeRecord) -> Result<()> {
        let Some(state) = self.giver(&record.subject).await? else { return Ok(()) };
        Slot::of(CODE, &record.code).put(&state, &record, CODE_KEPT_FOR).await.map_err(failed)
    }

    async fn compare_and_swap_authorization_code(
        &self,
        expected: &AuthorizationCodeState,
        updated: AuthorizationCodeRecord,
    ) -> Result<bool> {
        let is_expected = |old: AuthorizationCodeRecord| old.state == *expected;
        Slot::of(CODE, &updated.code).swap(&self.0, is_expected, &updated).await.map_err(failed)
    }

    async fn take_authorization_code(&self, code: &str) -> Result<Option<AuthorizationCodeRecord>> {
        Slot::of(CODE, code).take(&self.0).await.map_err(failed)
    }

    async fn put_token(&self, token: IssuedToken) -> Result<WriteOutcome> {
        let Some(state) = self.giver(token.subject.as_deref().unwrap_or_default()).await? else {
            return Ok(WriteOutcome::RefusedRevoked);
        };
        self.renew_client(&token.client_id).await?;
        state.put_credential(&access_credential(&token)?).await.map_err(failed)?;
        Ok(WriteOutcome::Applied)
    }

    async fn get_token(&self, token: &str) -> Result<Option<Arc<IssuedToken>>> {
        let token = Slot::of(ACCESS, token).get::<IssuedToken>(&self.0).await.map_err(failed)?;
        let Some(token) = token else { return Ok(None) };
        // A repeated refresh gets its earlier answer only while this finds that answer's token.
        let giver = self.giver(token.subject.as_deref().unwrap_or_default()).await?;
        Ok(giver.map(|_| Arc::new(token)))
    }

    /// It ends the whole consent, as RFC 7009 §2.1 allows.
    async fn delete_token(&self, token: &str) -> Result<()> {
        let slot = Slot::of(ACCESS, token);
        let token = slot.get::<IssuedToken>(&self.0).await.map_err(failed)?;
        if let Some(consent) = token.and_then(|token| token.subject)
            && let Some(state) = self.giver(&consent).await?
        {
            state.end_consent(&consent).await.map_err(failed)?;
        }
        slot.take::<IssuedToken>(&self.0).await.map(drop).map_err(failed)
    }

    async fn put_refresh_token(&self, record: RefreshTokenRecord) -> Result<WriteOutcome> {
        let Some(state) = self.renew_consent(&record).await? else {
            return Ok(WriteOutcome::RefusedRevoked);
        };
        state.put_credential(&refresh_credential(&record)?).await.map_err(failed)?;
        Ok(WriteOutcome::Applied)
    }

    async fn rotate_refresh_token(
        &self,
        expected: &RefreshTokenRecord,
        spent: &RefreshTokenRecord,
        access: &IssuedToken,
        next: Option<&RefreshTokenRecord>,
    ) -> Result<bool> {
        let Some(state) = self.renew_consent(expected).await? else { return Ok(false) };
        let slot = Slot::of(REFRESH, &expected.refresh_token);
        let is_expected = |stored: RefreshTokenRecord| stored == *expected;
        let Some(old) = slot.stored_if(&state, is_expected).await.map_err(failed)? else {
            return Ok(false);
        };
        self.renew_client(&access.client_id).await?;
        let mut successors = vec![access_credential(access)?];
        successors.extend(next.map(refresh_credential).transpose()?);
        state
            .rotate_credential(&old, &refresh_credential(spent)?, &successors)
            .await
            .map_err(failed)
    }

    async fn get_refresh_token(&self, token: &str) -> Result<Option<Arc<RefreshTokenRecord>>> {
        Ok(Slot::of(REFRESH, token).get(&self.0).await.map_err(failed)?.map(Arc::new))
    }

    async fn take_refresh_token(&self, token: &str) -> Result<Option<RefreshTokenRecord>> {
        Slot::of(REFRESH, token).take(&self.0).await.map_err(failed)
    }

    async fn revoke_token_family(&self, family: &str, _: RevocationWindow) -> Result<u64> {
        self.0.end_family(family).await.map_err(failed)
    }

    // The trait requires the rest. No route manages registrations or serves the device flow, and
    // the state sweeps itself.

    async fn compare_and_swap_client(&self, _: &Client, _: Client) -> Result<bool> {
        not_offered()
    }

    async fn delete_client(&self, _: &ClientId, _: RevocationWindow) -> Result<bool> {
        not_offered()
    }

    async fn put_device_grant(&self, _: DeviceGrant) -> Result<()> {
        not_offered()
    }

    async fn get_device_grant(&self, _: &str) -> Result<Option<DeviceGrant>> {
        not_offered()
    }

    async fn find_device_grant_by_user_code(&self, _: &str) -> Result<Option<DeviceGrant>> {
        not_offered()
    }

    async fn take_device_grant(&self, _: &str) -> Result<Option<DeviceGrant>> {
        not_offered()
    }

    async fn compare_and_swap_device_grant(
        &self,
        _: &DeviceGrantState,
        _: DeviceGrant,
    ) -> Result<bool> {
        not_offered()
    }

    async fn sweep_expired(&self, _: SystemTime) -> Result<u64> {
        not_offered()
    }
}

fn access_credential(token: &IssuedToken) -> Result<Credential> {
    let lifetime = time_until(token.expires_at);
    Slot::of(ACCESS, &token.access_token).credential(token, lifetime).map_err(failed)
}

fn refresh_credential(record: &RefreshTokenRecord) -> Result<Credential> {
    // Only a spent one has an end: that of the time in which its reuse is noticed.
    let lifetime = record.expires_at.map_or(UNUSED_LIMIT, time_until);
    Slot::of(REFRESH, &record.refresh_token).credential(record, lifetime).map_err(failed)
}

fn time_until(end: SystemTime) -> Duration {
    end.duration_since(SystemTime::now()).unwrap_or_default()
}

fn not_offered<T>() -> Result<T> {
    Err(StorageError::new("this service does not offer that"))
}

fn failed(error: impl std::error::Error) -> StorageError {
    tracing::error!(%error, "the database failed");
    StorageError::new(error.to_string())
}

pub(super) const ACCESS: &str = "access";
const CLIENT: &str = "client";
const CODE: &str = "code";
const REFRESH: &str = "refresh";

/// A code works for a minute, and is kept longer so that a replay is noticed.
pub(super) const CODE_KEPT_FOR: Duration = Duration::from_secs(10 * 60);
/// Anyone can register an app, so one that gets no token is soon forgotten.
const NEW_CLIENT_KEPT_FOR: Duration = Duration::from_secs(60 * 60);
/// An app that has not asked for a token in this time must sign in again.
const UNUSED_LIMIT: Duration = Duration::from_secs(90 * 24 * 60 * 60);
