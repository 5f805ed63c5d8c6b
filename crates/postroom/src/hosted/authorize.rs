//! `/authorize`: on one page the person sees who asks, proves their mailbox and picks what it may do.
//!
//! The form posts to the page's own address, so the app's request is checked afresh and no
//! session is needed.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use oauth_as::{
    AuthorizationError, AuthorizationRequest, ClientId, ScopeSet, Storage, UserApproval,
    ValidatedAuthorizationRequest,
};
use postroom_read::one_line;
use url::Url;

use super::Service;
use super::consent::Leave;
use super::front::{Caller, is_loopback_http};
use super::limit::Limit;
use super::oauth_store::CODE_KEPT_FOR;
use super::page::{Fields, Page};
use super::sign_in::{Rejection, SignIn};
use crate::settings::{Access, SendTo};

pub(super) async fn ask(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Result<Page, Page> {
    let query = Fields::of_query(&uri);
    let id = query.get("client_id");
    if id.starts_with("https://") {
        Limit::on_new_apps(caller).spend(&service.state).await?;
        let unreadable = |error| {
            Page::problem(
                StatusCode::BAD_REQUEST,
                &format!("The app's description cannot be used: {error}."),
            )
        };
        service.fetch_app(id).await.map_err(unreadable)?;
    }
    Ok(Petition::of(&service, &query).await?.page(&service, &Fields::default(), None))
}

pub(super) async fn decide(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
    body: Body,
) -> Result<Response, Page> {
    let mut form = Fields::of_body(body).await?;
    let petition = Petition::of(&service, &Fields::of_query(&uri)).await?;
    let location = match form.get("decision") {
        "deny" => petition.request.denied().location(),
        _ => match petition.grant(&service, caller, &mut form).await {
            Ok(location) => location,
            Err(rejection) => return Err(petition.page(&service, &form, Some(&rejection))),
        },
    };
    Ok(Redirect::to(&location).into_response())
}

/// An app's request, checked.
struct Petition {
    request: ValidatedAuthorizationRequest,
    app: String,
    /// The most that both the app and the operator want.
    ceiling: Access,
}

impl Petition {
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
        let mut request = server.validate_authorization_request(&request).await.map_err(refused)?;
        if on_another_port.is_some() {
            wanted.clone_into(&mut request.redirect_uri);
        }

        let app = client
            .and_then(|client| client.name.clone())
            .map(|name| one_line(&name, 60))
            .filter(|name| !name.is_empty());
        let ceiling = asked.unwrap_or(Access::Send).min(service.settings.policy.access);
        Ok(Self { request, app: app.unwrap_or_else(|| "An unnamed app".into()), ceiling })
    }

    /// Where to send the person, once they have proved their mailbox.
    async fn grant(
        &self,
        service: &Service,
        caller: Caller,
        form: &mut Fields,
    ) -> Result<String, Rejection> {
        let send_to = Some(form.get("send_to").to_owned()).filter(|list| !list.is_empty());
        let malformed =
            || Rejection::Incomplete(format!("Write who may be mailed as {}.", SendTo::FORM));
        let list = send_to.as_deref().map(|list| SendTo::parse(list).ok_or_else(malformed));
        let list = list.transpose()?;
        let picked = Access::named(form.get("access")).unwrap_or(Access::Read);
        let SignIn { state, most, login } = service.sign_in(caller, form).await?;
        let outer = most.send_to.as_deref().and_then(SendTo::parse);
        if outer.zip(list).is_some_and(|(outer, list)| !outer.covers(&list)) {
            let outer = most.send_to.unwrap_or_default();
            return Err(Rejection::Incomplete(format!("This token may mail only {outer}.")));
        }
        if let Some(sealed) = login {
            state.put_login(&sealed).await?;
        }

        let access = picked.min(self.ceiling).min(most.access);
        let app = format!("{} ({})", self.app, self.destination());
        let leave = Leave { app, access, send_to: send_to.or(most.send_to), through: most.through };
        let mut request = self.request.clone();
        request.scope = ScopeSet::parse(access.name()).map_err(|_| Rejection::Failed)?;
        let approval = UserApproval::granted(&request, leave.give(&state, CODE_KEPT_FOR).await?);
        let code = service
            .oauth
            .server
            .issue_authorization_code(approval)
            .await
            .map_err(|_| Rejection::Failed)?;
        Ok(code.location(&request.redirect_uri))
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

    fn page(&self, service: &Service, form: &Fields, rejection: Option<&Rejection>) -> Page {
        let picked = Access::named(form.get("access")).unwrap_or(Access::Draft).min(self.ceiling);
        let body = html! {
            header {
                h1 { bdi { (self.app) } " wants to use your mail" }
                p.muted {
                    "Access goes to " strong { (self.destination()) } ". An app picks its own name, so go on only if you started this yourself."
                }
            }
            form method="post" {
                (service.sign_in_fields(form, rejection))
                fieldset {
                    legend { "What it may do" }
                    @for (access, title, meaning) in LEVELS.iter().filter(|(access, ..)| *access <= self.ceiling) {
                        label.choice {
                            input type="radio" name="access" value=(access.name()) checked[*access == picked];
                            strong { (title) } small.muted { (meaning) }
                        }
                    }
                }
                @if self.ceiling == Access::Send {
                    label.for-sending {
                        "Who may be mailed"
                        input name="send_to" value=(form.get("send_to")) placeholder="Anyone" autocapitalize="none" spellcheck="false";
                        small.muted { "Optional. For example: sam@example.com, @example.org" }
                    }
                }
                footer.actions {
                    button name="decision" value="allow" { "Connect" }
                    button.quiet name="decision" value="deny" formnovalidate { "Cancel" }
                }
            }
        };
        let footnote = html! { "You can disconnect at any time, on " a href="/account" { "your account page" } "." };
        Page::new(
            rejection.map_or(StatusCode::OK, Rejection::status),
            "Connect your mail",
            &body,
            &footnote,
        )
    }
}

/// Anyone can register an app, so a faulty request redirects nobody unasked (RFC 9700 §4.11.2).
fn refused(error: AuthorizationError) -> Page {
    let (error, back) = match error {
        AuthorizationError::Direct(error) => (error, None),
        AuthorizationError::Redirect(redirect) => {
            (redirect.error.clone(), Some(redirect.location()))
        }
    };
    let body = html! {
        header { h1 { "This app cannot connect" } p.muted { "Remove the connector from the app, and add it again." } }
        p.notice role="alert" { (error.to_string()) }
        @if let Some(location) = back { a href=(location) rel="noreferrer" { "Back to the app" } }
    };
    Page::new(StatusCode::BAD_REQUEST, "Not connected", &body, &html! {})
}

fn without_port(uri: &str) -> Option<Url> {
    // What the parser would tidy is not the registered address.
    let mut url = Url::parse(uri).ok().filter(|url| {
        is_loopback_http(url) && url.as_str().trim_end_matches('/') == uri.trim_end_matches('/')
    })?;
    url.set_port(None).ok().map(|()| url)
}

const LEVELS: [(Access, &str, &str); 3] = [
    (Access::Read, "Read", "Search and read your mail and its attachments."),
    (
        Access::Draft,
        "Read and draft",
        "Also write drafts, upload files, and move mail, to Trash too. It sends nothing.",
    ),
    (Access::Send, "Read, draft and send", "Also send mail in your name."),
];
