//! What `/account` shows.

use axum::http::StatusCode;
use maud::{Markup, html};

use super::{Mailbox, Session};
use crate::hosted::ending::Leftovers;
use crate::hosted::page::{Fields, Page};
use crate::hosted::rejection::Rejection;
use crate::hosted::{Service, wording};

pub(super) fn sign_in(service: &Service, form: &Fields, rejection: Option<&Rejection>) -> Page {
    let card = html! {
        header { h1 { "Sign in" } p.muted { "See which apps use your mail, and what they did." } }
        form method="post" {
            (service.sign_in_fields(form, rejection, None))
            footer.actions { button { "Sign in" } }
        }
    };
    let footnote =
        html! { "To connect an assistant, give it this address: " (service.site.at("/mcp")) };
    Page::new(rejection.map_or(StatusCode::OK, Rejection::status), "Sign in", &card, &footnote)
}

pub(super) async fn account(
    service: &Service,
    session: &Session,
    query: &Fields,
) -> Result<Page, Page> {
    let Session { mailbox, holdings, zone: zone_name, .. } = session;
    let (state, skip) = (&service.state, query.get("skip").parse().unwrap_or(0));
    let (apps, entries) = tokio::try_join!(
        holdings.apps(state),
        holdings.audit_entries(state, skip, ENTRIES_A_PAGE)
    )?;
    let zone = wording::zone(zone_name.as_deref());
    let card = html! {
        header {
            form.title method="post" {
                h1 { "Your account" }
                button.quiet name="do" value="sign-out" { "Sign out" }
            }
            p {
                @if let Some(mailbox) = mailbox { (whose(mailbox)) } @else {
                    strong { "The operator" }
                    small.muted { "With a token you can only look. To change anything, sign in with a password." }
                }
            }
        }
        @if let Some(outcome) = query.find("disconnected") {
            p.notice.good role="status" { "The app is disconnected, and its links have ended." }
            @if outcome == "drafts-stay" { p.notice role="alert" { (DRAFTS_STAY) } }
        }
        section {
            h2 { "Connected apps" }
            @if apps.is_empty() { p.muted { "None. This service keeps no password for an app." } }
            ul.rows { @for app in &apps { li {
                (wording::app(app, &service.settings.policy, &zone))
                @if let Some(mailbox) = mailbox {
                    form method="post" {
                        input type="hidden" name="mailbox" value=(mailbox.mark());
                        input type="hidden" name="app" value=(app.id);
                        button.quiet name="do" value="disconnect" { "Disconnect" }
                    }
                }
            } } }
            @if let Some(mailbox) = mailbox { (kept_apart(mailbox)) }
        }
        section {
            h2 { "Sends, deletions and downloads" }
            @if entries.is_empty() { p.muted { "None in the last 90 days." } }
            ul.rows { @for entry in &entries { li { (wording::audit_entry(entry, &zone)) } } }
            @if entries.len() == ENTRIES_A_PAGE as usize {
                a href={ "?skip=" (skip.saturating_add(ENTRIES_A_PAGE)) } { "Earlier" }
            }
            @if holdings.has_tokens && !holdings.has_record_of_tokens {
                small.muted { "The operator’s tokens reach other mailboxes too, so what they did is shown only to someone who signs in with one." }
            }
        }
        @if let Some(mailbox) = mailbox {
            details {
                summary { "Erase what this service holds" }
                form method="post" {
                    input type="hidden" name="mailbox" value=(mailbox.mark());
                    p.muted {
                        "This disconnects every app above, and erases the passwords, links and record that are kept for them. Your mail stays."
                        @if holdings.has_tokens { " The operator’s tokens end too, but the mailbox stays set up on this service." }
                    }
                    button.danger name="do" value="erase" { "Erase" }
                }
            }
        }
    };
    let place = zone_name.as_deref().unwrap_or("UTC").replace('_', " ");
    Ok(Page::new(StatusCode::OK, "Your account", &card, &html! { "Time zone: " (place) }))
}

pub(super) fn nothing_held(mailbox: &Mailbox) -> Page {
    let card = html! {
        header { h1 { "Nothing is held" } p { (whose(mailbox)) } }
        p { "This service has no app, password or record for this mailbox, so there is nothing to erase." }
        (kept_apart(mailbox))
        a href="/account" { "Back to the account page" }
    };
    Page::new(StatusCode::OK, "Nothing is held", &card, &html! {})
}

pub(super) fn erased(mailbox: &Mailbox, left: &Leftovers) -> Page {
    let card = html! {
        header {
            span.badge data-tone="good" aria-hidden="true" {}
            h1 { "Erased" }
            p { (whose(mailbox)) }
        }
        p { "If you made an app password for this service, revoke it at your provider too." }
        @if left.drafts { p.notice role="alert" { (DRAFTS_STAY) } }
        @if left.traces {
            p.notice role="alert" { "Traces may remain on this service’s disk for now, though nothing can use them. It tries to remove them every hour." }
        }
        (kept_apart(mailbox))
    };
    Page::new(StatusCode::OK, "Erased", &card, &html! {})
}

pub(super) fn undone(status: StatusCode, title: &str, why: &str) -> Page {
    let card = html! {
        h1 { (title) }
        p.notice role="alert" { (why) }
        a href="/account" { "Back to the account page" }
    };
    Page::new(status, title, &card, &html! {})
}

fn whose(mailbox: &Mailbox) -> Markup {
    html! {
        strong { (mailbox.address) }
        small.muted {
            @if mailbox.login == mailbox.address { "At " (mailbox.server) } @else { "Login " (mailbox.mark()) }
        }
    }
}

/// Everyone is told this, since saying it only where it applies would show who else uses an address.
fn kept_apart(mailbox: &Mailbox) -> Markup {
    html! { @if mailbox.is_guest {
        small.muted {
            "An app that you connected with another server or login name is kept apart, unless this service can prove that the mailbox is the same. To see it, sign in as you did then."
        }
    } }
}

const DRAFTS_STAY: &str = "Files that you uploaded could not be removed from your Drafts folder. Delete the drafts named “postroom upload” yourself.";
const ENTRIES_A_PAGE: u32 = 100;
