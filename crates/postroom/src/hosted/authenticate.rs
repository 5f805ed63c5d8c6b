//! From a request's bearer token to the user and the connector that it may act through.

use std::sync::Arc;

use axum::http::HeaderMap;

use super::Service;
use super::consent::{self, Consent};
use super::front::{Failure, bearer_token};
use super::users::User;
use crate::Connector;

/// A caller whose token stands for a live consent. The consent's id is in the connector's `hosting`.
pub(super) struct Authenticated {
    pub(super) user: Arc<User>,
    pub(super) connector: Arc<Connector>,
}

impl Service {
    pub(super) async fn authenticate(&self, headers: &HeaderMap) -> Result<Authenticated, Failure> {
        let token = bearer_token(headers);
        let refused = || self.challenge(token.is_some());
        let consent = self.consent_of(token.ok_or_else(refused)?).await?.ok_or_else(refused)?;
        self.admit(&consent).await?.ok_or_else(refused)
    }

    /// What a link of `owner` acts through, while the `consent` that made it lasts. A link that
    /// names none goes by their oldest.
    pub(super) async fn link_connector(
        &self,
        owner: &str,
        consent: Option<&str>,
    ) -> Result<Option<Arc<Connector>>, postroom_state::Error> {
        let consent: Option<Consent> = match consent {
            Some(id) => self.state.consent(id).await?,
            None => self.state.of(owner).consents().await?.into_iter().next(),
        };
        let Some(consent) = consent.filter(|consent| consent.owner == owner) else {
            return Ok(None);
        };
        Ok(self.admit(&consent).await?.map(|caller| caller.connector))
    }

    async fn consent_of(&self, token: &str) -> Result<Option<Consent>, Failure> {
        if consent::is_token(token) {
            return Ok(consent::of_token(&self.state, token).await?);
        }
        self.consent_of_access_token(token).await
    }

    /// RFC 9728 §5.1. By RFC 6750 §3.1, a request that had no token is told of no error.
    fn challenge(&self, had_token: bool) -> Failure {
        let metadata = self.site.at("/.well-known/oauth-protected-resource/mcp");
        let error = if had_token { r#", error="invalid_token""# } else { "" };
        Failure::Unauthorized(format!(r#"Bearer resource_metadata="{metadata}"{error}"#))
    }
}
