//! `/account`: a user sees their apps and what those did, disconnects them, and erases what is held.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State as Shared;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use postroom_state::{Deed, State};
use serde::{Deserialize, Serialize};

use super::Service;
use super::consent::Consent;
use super::front::Caller;
use super::page::{Fields, Page};
use super::sealing::{Slot, random_hex};
use super::sign_in::Rejection;

#[derive(Serialize, Deserialize)]
struct Session {
    owner: String,
    address: String,
}

pub(super) async fn show(
    Shared(service): Shared<Arc<Service>>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Page, Page> {
    let Some(session) = session_slot(&headers).get::<Session>(&service.state).await? else {
        return Ok(sign_in_page(&service, &Fields::default(), None));
    };
    let state = service.state.of(&session.owner);
    let skip = Fields::of_query(&uri).get("skip").parse().unwrap_or(0);
    let (apps, deeds) = tokio::try_join!(state.consents(), state.deeds(skip, DEEDS_A_PAGE))?;
    let card = html! {
        header {
            h1 { "Your account" }
            form.actions method="post" { p.muted { (session.address) } button.quiet name="do" value="sign-out" { "Sign out" } }
        }
        (app_list(&apps, &state))
        (deed_list(&deeds, skip))
        @if is_a_user(&state) {
            details {
                summary { "Erase what this service holds" }
                form method="post" {
                    p.muted { "This disconnects every app, and erases your stored password, links and record. Your mail stays." }
                    button.danger name="do" value="erase" { "Erase" }
                }
            }
        }
    };
    Ok(Page::new(StatusCode::OK, "Your account", &card, &html! { "Times are in UTC." }))
}

pub(super) async fn act(
    Shared(service): Shared<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Page> {
    let (mut form, slot) = (Fields::of_body(body).await?, session_slot(&headers));
    let back = Redirect::to("/account");
    if !form.get("address").is_empty() {
        let signed_in = service.sign_in(caller, &mut form).await;
        let state =
            signed_in.map_err(|rejection| sign_in_page(&service, &form, Some(&rejection)))?.state;
        let address = if is_a_user(&state) { form.get("address") } else { "The operator" };
        let (secret, session) =
            (random_hex::<32>(), Session { owner: state.owner().into(), address: address.into() });
        Slot::of(COOKIE, &secret).put(&state, &session, SESSION_LIFETIME).await?;
        let secure = if service.site.0.scheme() == "https" { "; Secure" } else { "" };
        let cookie = format!("{COOKIE}={secret}; Path=/account; HttpOnly; SameSite=Strict{secure}");
        return Ok(([(header::SET_COOKIE, cookie)], back).into_response());
    }

    let session = slot.get::<Session>(&service.state).await?;
    match (form.get("do"), session.map(|session| service.state.of(&session.owner))) {
        ("sign-out", _) => drop(slot.take::<Session>(&service.state).await?),
        ("disconnect", Some(state)) if is_a_user(&state) => {
            state.end_consent(form.get("app")).await?;
        }
        ("erase", Some(state)) if is_a_user(&state) => {
            state.erase().await?;
            service.users.forget(state.owner());
            let card = html! { header {
                span.badge data-tone="good" aria-hidden="true" {}
                h1 { "Erased" }
                p.muted { "If you made an app password for this service, revoke it at your provider too." }
            } };
            return Ok(Page::new(StatusCode::OK, "Erased", &card, &html! {}).into_response());
        }
        _ => {}
    }
    Ok(back.into_response())
}

/// The operator signs in with a bearer token, which an assistant may hold too. So they only look.
fn is_a_user(state: &State) -> bool {
    !state.owner().is_empty()
}

fn session_slot(headers: &HeaderMap) -> Slot {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies =
        lines.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='));
    Slot::of(COOKIE, cookies.find(|(name, _)| *name == COOKIE).unwrap_or_default().1)
}

fn sign_in_page(service: &Service, form: &Fields, rejection: Option<&Rejection>) -> Page {
    let card = html! {
        header { h1 { "Sign in" } p.muted { "See which apps use your mail, and what they did." } }
        form method="post" {
            (service.sign_in_fields(form, rejection))
            footer.actions { button { "Sign in" } }
        }
    };
    let footnote =
        html! { "To connect an assistant, give it this address: " (service.site.at("/mcp")) };
    Page::new(rejection.map_or(StatusCode::OK, Rejection::status), "Sign in", &card, &footnote)
}

fn app_list(apps: &[Consent], state: &State) -> Markup {
    html! { section {
        h2 { "Connected apps" }
        @if apps.is_empty() { p.muted { "None." } }
        ul.rows { @for app in apps { li {
            span {
                bdi { (app.detail.app) }
                small.muted {
                    "May " (app.detail.access.name())
                    @if let Some(list) = &app.detail.send_to { ", and mail only " (list) }
                    ". Since " (app.created.format("%F")) "."
                }
            }
            @if is_a_user(state) {
                form method="post" {
                    input type="hidden" name="app" value=(app.id);
                    button.quiet name="do" value="disconnect" { "Disconnect" }
                }
            }
        } } }
    } }
}

fn deed_list(deeds: &[Deed], skip: u32) -> Markup {
    html! { section {
        h2 { "Sends, deletions and downloads" }
        @if deeds.is_empty() { p.muted { "None in the last 90 days." } }
        ul.rows { @for deed in deeds { li { span {
            (deed.outcome)
            small.muted { (deed.at.format("%F %R")) " · " (deed.action) " · " bdi { (deed.app) } }
        } } } }
        @if deeds.len() == DEEDS_A_PAGE as usize { a href={ "?skip=" (skip.saturating_add(DEEDS_A_PAGE)) } { "Earlier" } }
    } }
}

const COOKIE: &str = "postroom_session";
const SESSION_LIFETIME: Duration = Duration::from_secs(15 * 60);
const DEEDS_A_PAGE: u32 = 100;
