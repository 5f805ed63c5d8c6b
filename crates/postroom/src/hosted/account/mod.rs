//! `/account`: a user sees their apps and what those did, disconnects them, and erases what is held.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::{Deserialize, Serialize};

use super::Service;
use super::consent::Permission;
use super::front::Caller;
use super::holdings::Holdings;
use super::page::{Fields, Page};
use super::sealing::{Slot, random_hex};
use super::sign_in::{Person, SignIn};

mod pages;

#[derive(Serialize, Deserialize)]
struct Session {
    /// `None` with a bearer token, which an assistant may hold too, and which therefore only looks.
    mailbox: Option<Mailbox>,
    /// The id of that token, with which the session ends.
    token: Option<String>,
    holdings: Holdings,
    zone: Option<String>,
}

impl Session {
    /// The one in `slot`, while it lasts.
    async fn of(slot: &Slot, service: &Service) -> Result<Option<Self>, postroom_state::Error> {
        let Some(session) = slot.get::<Self>(&service.state).await? else { return Ok(None) };
        let Some(token) = &session.token else { return Ok(Some(session)) };
        Ok(service.state.consent::<Permission>(token).await?.map(|_| session))
    }
}

/// Whose page it is.
#[derive(Serialize, Deserialize)]
struct Mailbox {
    address: String,
    /// What the server was told.
    login: String,
    server: String,
    is_guest: bool,
}

impl Mailbox {
    /// Each form carries it, since a browser's tabs share one session and may show different pages.
    fn mark(&self) -> String {
        format!("{} at {}", self.login, self.server)
    }
}

pub(super) async fn show(
    State(service): State<Arc<Service>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Page, Page> {
    let Some(session) = Session::of(&session_slot(&headers), &service).await? else {
        return Ok(pages::sign_in(&service, &Fields::default(), None));
    };
    pages::account(&service, &session, &Fields::of_query(&uri)).await
}

pub(super) async fn act(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Page> {
    let (form, slot) = (Fields::of_body(body).await?, session_slot(&headers));
    let undone = match form.get("do") {
        "erase" => "Nothing was erased",
        "disconnect" => "Nothing was disconnected",
        "sign-out" => {
            slot.take::<Session>(&service.state).await?;
            return Ok(Redirect::to("/account").into_response());
        }
        _ => return sign_in(&service, caller, form).await,
    };

    let refuse = |status, why| pages::undone(status, undone, why);
    let expired =
        "You are no longer signed in: a sign-in lasts 15 minutes. Sign in, and try again.";
    let session = Session::of(&slot, &service).await?;
    let session = session.ok_or_else(|| refuse(StatusCode::FORBIDDEN, expired))?;
    let Some(mailbox) = session.mailbox else {
        let why = "You are signed in with a token, with which you can only look. Sign in with your password.";
        return Err(refuse(StatusCode::FORBIDDEN, why));
    };
    if form.find("mailbox").is_some_and(|shown| shown != mailbox.mark()) {
        let why = "This browser has since signed in to another mailbox than the one that the page showed. Sign out, sign in to the one that you mean, and try again.";
        return Err(refuse(StatusCode::CONFLICT, why));
    }

    if form.get("do") == "erase" {
        let left = service.erase(session.holdings, caller).await?;
        return Ok(pages::erased(&mailbox, &left).into_response());
    }
    let apps = session.holdings.apps(&service.state).await?;
    let app = apps.into_iter().find(|app| app.id == form.get("app"));
    let gone = "That app is not connected to this mailbox. It may have been disconnected already.";
    let left = service.disconnect(app.ok_or_else(|| refuse(StatusCode::CONFLICT, gone))?).await?;
    let outcome = if left.drafts { "drafts-stay" } else { "whole" };
    Ok(Redirect::to(&format!("/account?disconnected={outcome}")).into_response())
}

async fn sign_in(service: &Service, caller: Caller, mut form: Fields) -> Result<Response, Page> {
    let signed_in = service.sign_in(caller, &mut form, None).await;
    let SignIn { person, holdings, zone } =
        signed_in.map_err(|rejection| pages::sign_in(service, &form, Some(&rejection)))?;
    let (state, mailbox, token) = match &person {
        Person::Operator(token) => (service.state.clone(), None, Some(token.id.clone())),
        Person::Member(identity, _) | Person::Guest(identity, ..) => {
            let mailbox = Mailbox {
                address: form.get("address").to_owned(),
                login: identity.user.clone(),
                server: identity.server(),
                is_guest: matches!(person, Person::Guest(..)),
            };
            // A session lies under its user's id, so that erasing them ends it.
            let Some(user) = holdings.users.first() else {
                return Ok(pages::nothing_held(&mailbox).into_response());
            };
            let state = service.state.of(user);
            // A guest's id is never used again, but that of an account of the operator's is.
            if holdings.has_tokens {
                state.readmit().await?;
            }
            (state, Some(mailbox), None)
        }
    };
    let (secret, session) = (random_hex::<32>(), Session { mailbox, token, holdings, zone });
    Slot::of(COOKIE, &secret).put(&state, &session, SESSION_LIFETIME).await?;
    let secure = if service.site.0.scheme() == "https" { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={secret}; Path=/account; HttpOnly; SameSite=Strict{secure}");
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/account")).into_response())
}

fn session_slot(headers: &HeaderMap) -> Slot {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies =
        lines.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='));
    Slot::of(COOKIE, cookies.find(|(name, _)| *name == COOKIE).unwrap_or_default().1)
}

const COOKIE: &str = "postroom_session";
const SESSION_LIFETIME: Duration = Duration::from_secs(15 * 60);
