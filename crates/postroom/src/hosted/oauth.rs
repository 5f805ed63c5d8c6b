//! The OAuth authorization server. `oauth-as` decides; this file fits it to MCP hosts.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use oauth_as::{
    AuthorizationServer, AuthorizationService, ClientMetadata, IssuedToken, RegistrationAttempt,
    RegistrationConfig, RegistrationDecision, RegistrationFailure, RegistrationPolicy, ScopeSet,
    ServerConfig, ServiceBuilder, SystemClock,
};
use postroom_files::Fetcher;
use serde_json::{Map, Value, json};
use url::Url;

use super::Service;
use super::client_documents::ClientDocuments;
use super::consent::Consent;
use super::front::{Caller, Failure, LARGEST_FORM, Site, is_loopback_http, read_body};
use super::limit::Limit;
use super::oauth_store::{ACCESS, Store};
use super::sealing::Slot;
use crate::settings::Access;

pub(super) struct OAuth {
    pub(super) server: Arc<AuthorizationServer<Store>>,
    endpoints: AuthorizationService<Store, SystemClock>,
    /// `None` where every app must register.
    pub(super) documents: Option<ClientDocuments>,
}

impl OAuth {
    /// Client metadata documents are taken if there is a fetcher for them.
    pub(super) fn new(
        site: &Site,
        state: &postroom_state::State,
        documents: Option<Fetcher>,
    ) -> anyhow::Result<Self> {
        let registration = registration()?;
        let documents =
            documents.map(|fetcher| ClientDocuments::new(registration.clone(), fetcher));
        let mut config = ServerConfig::new(site.origin(), site.at("/device"));
        config.registration = Some(Box::new(registration));
        config.allowed_resources = Some([site.at("/mcp").into()].into());
        config.refresh_retry_window = REFRESH_RETRY_WINDOW;
        let server = AuthorizationServer::new(config, Store(state.clone()));
        let server = Arc::new(server.with_registration_policy(Box::new(AnyApp)));
        Ok(Self { endpoints: ServiceBuilder::new(server.clone()).build()?, server, documents })
    }
}

pub(super) fn registration() -> anyhow::Result<RegistrationConfig> {
    let mut registration = RegistrationConfig::new();
    registration.allowed_scopes = ScopeSet::from_tokens(SCOPES)?;
    registration.management_enabled = false;
    Ok(registration)
}

/// A level and those below it. ChatGPT warns of each scope that it asked for and did not get.
pub(super) fn scope_of(access: Access) -> impl Iterator<Item = &'static str> {
    SCOPES
        .into_iter()
        .filter(move |scope| Access::named(scope).is_some_and(|level| level <= access))
}

/// Registering gives an app nothing: only a person's consent does.
struct AnyApp;

impl RegistrationPolicy for AnyApp {
    fn authorize(&self, _: &RegistrationAttempt<'_>) -> RegistrationDecision {
        RegistrationDecision::Allow
    }
}

pub(super) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/.well-known/oauth-protected-resource", get(resource_metadata))
        .route("/.well-known/oauth-protected-resource/mcp", get(resource_metadata))
        .route("/.well-known/oauth-authorization-server", get(server_metadata))
        .route("/register", post(register))
        .route("/token", post(token_or_revocation))
        .route("/revoke", post(token_or_revocation))
}

/// RFC 9728.
async fn resource_metadata(State(service): State<Arc<Service>>) -> Json<Value> {
    Json(json!({
        "resource": service.site.at("/mcp"),
        "resource_name": "postroom",
        "authorization_servers": [service.site.origin()],
        "scopes_supported": SCOPES,
        "bearer_methods_supported": ["header"],
    }))
}

/// RFC 8414. The crate's own document always offers the device flow, which is not served here.
async fn server_metadata(State(service): State<Arc<Service>>) -> Json<Value> {
    let (site, methods) = (&service.site, ["none", "client_secret_basic", "client_secret_post"]);
    Json(json!({
        "issuer": site.origin(),
        "authorization_endpoint": site.at("/authorize"),
        "token_endpoint": site.at("/token"),
        "registration_endpoint": site.at("/register"),
        "revocation_endpoint": site.at("/revoke"),
        "scopes_supported": SCOPES,
        "response_types_supported": ["code"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
        "client_id_metadata_document_supported": service.oauth.documents.is_some(),
        "authorization_response_iss_parameter_supported": true,
    }))
}

async fn token_or_revocation(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let is_revocation = head.uri.path() == "/revoke";
    let request = Request::from_parts(head, Body::from(read_body(body, LARGEST_FORM).await?));
    let response = service.oauth.endpoints.handle(request).await;
    // A token or code that is refused as used has ended its consent too.
    if is_revocation || response.status().is_client_error() {
        service.consent_ended.notify_one();
    }
    Ok(response.map(|body| body.into_bytes().into()))
}

/// RFC 7591.
async fn register(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    body: Body,
) -> Result<Response, Failure> {
    Limit::on_new_apps(caller).spend(&service.state).await?;
    let refusal = |error: Value| (StatusCode::BAD_REQUEST, Json(error)).into_response();
    let described = fitted(&read_body(body, LARGEST_FORM).await?);
    let metadata = described.and_then(|app| {
        serde_json::from_value::<ClientMetadata>(app.into()).map_err(|_| MALFORMED)
    });
    let metadata = match metadata {
        Ok(metadata) => metadata,
        Err((error, why)) => {
            return Ok(refusal(json!({ "error": error, "error_description": why })));
        }
    };
    Ok(match service.oauth.server.register_dynamic_client(&metadata, None).await {
        Ok(client) => (StatusCode::CREATED, [(header::CACHE_CONTROL, "no-store")], Json(client))
            .into_response(),
        Err(RegistrationFailure::Invalid(error)) => refusal(json!(error)),
        Err(_) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    })
}

impl Service {
    /// The live consent behind an access token that was issued for this very service.
    pub(super) async fn consent_of_access_token(
        &self,
        token: &str,
    ) -> Result<Option<Consent>, Failure> {
        let token = Slot::of(ACCESS, token).get::<IssuedToken>(&self.state).await?;
        match token.filter(|token| token.resource.contains(&self.site.at("/mcp"))) {
            Some(IssuedToken { subject: Some(id), scope, .. }) => {
                let consent: Option<Consent> = self.state.consent(&id).await?;
                Ok(consent.filter(|consent| scope.contains(consent.detail.access.name())))
            }
            _ => Ok(None),
        }
    }
}

/// An app's description, with what this service offers in place of what it asked for, as RFC 7591
/// §3.2.1 allows. Apps ask for scopes and grants of other services, which the crate would refuse.
pub(super) fn fitted(
    description: &[u8],
) -> Result<Map<String, Value>, (&'static str, &'static str)> {
    let mut app: Map<String, Value> = serde_json::from_slice(description).map_err(|_| MALFORMED)?;
    let redirects = app.get("redirect_uris").and_then(Value::as_array).into_iter().flatten();
    if !redirects.map(|uri| uri.as_str().unwrap_or_default()).all(is_safe_redirect) {
        return Err((
            "invalid_redirect_uri",
            "a redirect must be https, http on loopback, or an app's own scheme",
        ));
    }
    app.insert("scope".into(), SCOPES.join(" ").into());
    app.insert("grant_types".into(), json!(GRANT_TYPES));
    Ok(app)
}

fn is_safe_redirect(uri: &str) -> bool {
    Url::parse(uri).is_ok_and(|url| match url.scheme() {
        "http" => is_loopback_http(&url),
        "about" | "blob" | "data" | "file" | "ftp" | "javascript" | "vbscript" | "ws" => false,
        _ => true,
    })
}

/// The levels of access.
const SCOPES: [&str; 3] = ["read", "draft", "send"];
/// Hosts refresh one token from several processes at once. In this time each gets the same answer.
const REFRESH_RETRY_WINDOW: Duration = Duration::from_secs(5 * 60);
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
const MALFORMED: (&str, &str) =
    ("invalid_client_metadata", "the app's description is not the JSON of RFC 7591");
