//! `/authorize`: on one page the person sees who asks, proves their mailbox and picks what it may do.
//!
//! The form posts to the page's own address, so the app's request is checked afresh and no
//! session is needed.

mod granting;
mod pages;

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use oauth_as::{AuthorizationRequest, ClientId, Storage, ValidatedAuthorizationRequest};
use postroom_files::Sha256;
use postroom_read::one_line;
use serde_json::json;
use url::Url;

use self::granting::Next;
use super::Service;
use super::front::{Caller, is_loopback_http};
use super::limit::Limit;
use super::page::{Fields, Page};
use super::rejection::Rejection;
use crate::settings::Access;

pub(super) async fn ask(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Result<Page, Page> {
    let query = Fields::of_query(&uri);
    let id = query.get("client_id");
    if id.starts_with("https://") {
        let documents = service.oauth.documents.as_ref().ok_or_else(|| {
            let text = "This app must register itself with this service. Remove the connector from the app, and add it again.";
            Page::problem(StatusCode::BAD_REQUEST, text)
        })?;
        Limit::on_new_apps(caller).spend(&service.state).await?;
        documents.register(id, service.oauth.server.store()).await?;
    }
    let asked = AppRequest::of(&service, &query).await?;
    Ok(pages::consent(&service, &asked, &Fields::default(), None))
}

pub(super) async fn decide(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
    body: Body,
) -> Result<Response, Page> {
    let mut form = Fields::of_body(body).await?;
    let asked = AppRequest::of(&service, &Fields::of_query(&uri)).await?;
    let next = if form.find("pending").is_some() {
        asked.confirm(&service, &form).await
    } else if form.get("decision") == "deny" {
        Ok(asked.denied())
    } else {
        asked.grant(&service, caller, &mut form).await
    };
    match next {
        Ok(Next::Return(location)) => Ok(Redirect::to(&location).into_response()),
        Ok(Next::Ask(page)) => Ok(page.into_response()),
        Err(rejection) => Err(pages::consent(&service, &asked, &form, Some(&rejection))),
    }
}

/// An app's request, checked.
struct AppRequest {
    request: ValidatedAuthorizationRequest,
    /// What tells it from any other.
    digest: Sha256,
    app: String,
    /// The most that both the app and the operator want.
    ceiling: Access,
}

impl AppRequest {
    async fn of(service: &Service, query: &Fields) -> Result<Self, Page> {
        let server = &service.oauth.server;
        let mut request = AuthorizationRequest::from_pairs(query.pairs());
        // Apps add scopes such as `offline_access`, which are passed over.
        let asked =
            request.scope.take().and_then(|scope| scope.split(' ').filter_map(Access::named).max());
        if request.resource.is_empty() {
            request.resource.push(service.site.at("/mcp").into());
        }

        // RFC 8252 §7.3. The crate lets the port vary neither for `localhost` nor where none was
        // registered, and Claude Code needs both.
        let client = server.store().get_client(&ClientId::new(query.get("client_id"))).await;
        let client = client.map_err(|_| Rejection::Failed)?;
        let wanted = query.get("redirect_uri");
        let mut registered = client.iter().flat_map(|client| &client.redirect_uris);
        let on_another_port = registered.find(|known| {
            without_port(known).is_some_and(|known| Some(known) == without_port(wanted))
        });
        if let Some(known) = on_another_port {
            request.redirect_uri = Some(known.clone().into());
        }
        let mut request =
            server.validate_authorization_request(&request).await.map_err(pages::refused)?;
        if on_another_port.is_some() {
            wanted.clone_into(&mut request.redirect_uri);
        }

        let app = client
            .and_then(|client| client.name.clone())
            .map(|name| one_line(&name, 60))
            .filter(|name| !name.is_empty());
        let ceiling = asked.unwrap_or(Access::Send).min(service.settings.policy.access);
        let digest = Sha256::of(json!(query.pairs().collect::<Vec<_>>()).to_string());
        Ok(Self { request, digest, app: app.unwrap_or_else(|| "An unnamed app".into()), ceiling })
    }

    /// Who gets the access. Unlike its name, an app cannot choose this freely.
    fn destination(&self) -> String {
        match Url::parse(&self.request.redirect_uri) {
            Ok(url) if url.scheme() == "https" => url.host_str().unwrap_or_default().to_owned(),
            Ok(url) if url.scheme() == "http" => {
                format!("a program on this computer, at {}", url.host_str().unwrap_or_default())
            }
            url => {
                format!("the program that opens {}: links", url.as_ref().map_or("", Url::scheme))
            }
        }
    }
}

fn without_port(uri: &str) -> Option<Url> {
    // What the parser would tidy is not the registered address.
    let mut url = Url::parse(uri).ok().filter(|url| {
        is_loopback_http(url) && url.as_str().trim_end_matches('/') == uri.trim_end_matches('/')
    })?;
    url.set_port(None).ok().map(|()| url)
}
