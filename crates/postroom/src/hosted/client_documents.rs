//! Apps whose id is the address of their client metadata document.

use std::time::Duration;

use axum::http::StatusCode;
use oauth_as::{
    CimdPolicy, ClientId, ClientIdUrl, RegistrationConfig, Storage, ValidatedClientIdDocument,
};
use postroom_files::{AnyHost, FetchError, Fetcher};
use serde_json::json;

use super::front::LARGEST_FORM;
use super::oauth::fitted;
use super::oauth_store::Store;
use super::page::Page;
use super::rejection::Rejection;

pub(super) struct ClientDocuments {
    policy: CimdPolicy,
    fetcher: Fetcher,
}

impl ClientDocuments {
    /// Anyone can name a document, so `fetcher` must be one that strangers may aim.
    pub(super) fn new(bounds: RegistrationConfig, fetcher: Fetcher) -> Self {
        let mut policy = CimdPolicy::new();
        // Desktop apps publish their document on the web, and listen on this computer.
        policy.redirect_uris_same_origin = false;
        policy.allow_query_string = true;
        // The fetcher judges the address that is really connected to.
        policy.allow_loopback = true;
        policy.registration_bounds = bounds;
        // An open redirect on a trusted site would lend its name to anyone's document.
        Self { policy, fetcher: fetcher.with_time_limit(FETCH_TIMEOUT).without_redirects() }
    }

    /// Registers the app `id` in `store`. While its site does not answer, a copy stands in: the
    /// one fetched last, or else a built-in one.
    pub(super) async fn register(&self, id: &str, store: &Store) -> Result<(), Page> {
        let url = ClientIdUrl::parse(id, &self.policy).ok().zip(id.parse().ok());
        let (client_id, url) = url.ok_or_else(|| unusable("its address is not valid"))?;
        let document = match self.fetcher.get(&url, LARGEST_FORM as u64, &AnyHost).await {
            Ok(document) => document,
            Err(error) if is_outage(&error) => {
                let stored = store.get_client(&ClientId::new(id)).await;
                if stored.map_err(|_| Rejection::Failed)?.is_some() {
                    return Ok(());
                }
                built_in(id).ok_or_else(|| unusable("its site does not answer this service"))?
            }
            Err(FetchError::NotPublic) => return Err(unusable("it is not at a public address")),
            Err(_) => return Err(unusable("it is not at the address that the app gave")),
        };
        let app =
            self.validate(&client_id, &document).ok_or_else(|| unusable("it is not valid"))?;
        Ok(store.put_client(app.to_client()).await.map_err(|_| Rejection::Failed)?)
    }

    fn validate(&self, id: &ClientIdUrl, document: &[u8]) -> Option<ValidatedClientIdDocument> {
        let mut app = fitted(document).ok()?;
        // Signed assertions are not offered, so an app that could make them uses PKCE alone.
        app.retain(|key, value| !key.starts_with("jwks") && value != "private_key_jwt");
        let document = serde_json::to_vec(&app).ok()?;
        ValidatedClientIdDocument::validate(id, &document, &self.policy).ok()
    }
}

/// Whether `error` leaves open that the document is still published.
fn is_outage(error: &FetchError) -> bool {
    matches!(
        error,
        FetchError::Status(403 | 429 | 500..) | FetchError::TimedOut(_) | FetchError::Transport(_)
    )
}

fn built_in(id: &str) -> Option<Vec<u8>> {
    let (_, name, redirects) = BUILT_IN.iter().find(|(known, ..)| *known == id)?;
    let document = json!({
        "client_id": id,
        "client_name": name,
        "redirect_uris": redirects,
        "token_endpoint_auth_method": "none",
    });
    Some(document.to_string().into_bytes())
}

fn unusable(why: &str) -> Page {
    let text = format!("This app cannot connect, because its description cannot be used: {why}.");
    Page::problem(StatusCode::BAD_REQUEST, &text)
}

/// claude.ai answers 403 to some cloud addresses (anthropics/claude-ai-mcp#650, July 2026).
const BUILT_IN: [(&str, &str, &[&str]); 2] = [
    (
        "https://claude.ai/oauth/mcp-oauth-client-metadata",
        "Claude",
        &["https://claude.ai/api/mcp/auth_callback"],
    ),
    (
        "https://claude.ai/oauth/claude-code-client-metadata",
        "Claude Code",
        &["http://localhost/callback", "http://127.0.0.1/callback"],
    ),
];
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hosted::oauth::registration;

    #[test]
    fn the_built_in_documents_pass_the_checks_of_a_fetched_one() {
        let tls = postroom_mail::net::client_config(None).unwrap();
        let documents =
            ClientDocuments::new(registration().unwrap(), Fetcher::new(&tls, "").unwrap());
        for (id, name, redirects) in BUILT_IN {
            let url = ClientIdUrl::parse(id, &documents.policy).unwrap();
            let client = documents.validate(&url, &built_in(id).unwrap()).unwrap().to_client();
            assert_eq!(client.name.as_deref(), Some(name));
            assert_eq!(client.redirect_uris, redirects);
        }
        assert_eq!(built_in("https://claude.ai/oauth/another"), None);
    }
}
