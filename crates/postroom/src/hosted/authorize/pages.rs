//! What `/authorize` shows.

use axum::http::StatusCode;
use maud::{Markup, html};
use oauth_as::AuthorizationError;

use super::AppRequest;
use crate::hosted::consent::{Consent, Permission};
use crate::hosted::page::{Fields, Page};
use crate::hosted::rejection::Rejection;
use crate::hosted::{Service, wording};
use crate::settings::{Access, SendTo};

pub(super) fn consent(
    service: &Service,
    asked: &AppRequest,
    form: &Fields,
    rejection: Option<&Rejection>,
) -> Page {
    let (ceiling, bound) = (asked.ceiling, &service.settings.policy.send_to);
    let picked = Access::named(form.get("access")).unwrap_or(Access::Draft).min(ceiling);
    let is_bound = bound.text().is_some();
    let card = html! {
        header {
            h1 { bdi { (asked.app) } " wants to use your mail" }
            p.muted {
                "Access goes to " strong { (asked.destination()) } ". An app picks its own name, so go on only if you started this yourself."
            }
        }
        form method="post" {
            (service.sign_in_fields(form, rejection, Some(ceiling)))
            fieldset {
                legend { "What it may do" }
                @for (access, title, meaning) in LEVELS.iter().filter(|(access, ..)| *access <= ceiling) {
                    label.choice {
                        input type="radio" name="access" value=(access.name()) checked[*access == picked];
                        strong { (title) } small.muted { (meaning) }
                    }
                }
            }
            @if ceiling == Access::Send {
                label.for-sending {
                    "Who may be mailed"
                    input name="send_to" value=(form.get("send_to")) autocapitalize="none" spellcheck="false"
                        placeholder=(if is_bound { "All whom this service allows" } else { "Anyone" });
                    small.muted {
                        @if is_bound {
                            "This service mails only " (wording::recipients(bound, &SendTo::default())) ". You can name fewer."
                        } @else {
                            "Optional. For example: sam@example.com, @example.org"
                        }
                    }
                }
            }
            (decision())
        }
    };
    Page::new(rejection.map_or(StatusCode::OK, Rejection::status), TITLE, &card, &footnote())
}

/// Asks what becomes of the `wider` consents of an app that is being given `permission`.
pub(super) fn wider_consents(
    service: &Service,
    asked: &AppRequest,
    permission: &Permission,
    wider: &[Consent],
    pending: &str,
) -> Page {
    let zone = wording::zone(permission.zone.as_deref());
    let card = html! {
        header {
            h1 { bdi { (asked.app) } " already has more access" }
            p.muted {
                "You connected it before, and allowed more than you do now. Connecting ends that earlier access, unless you keep it, for example for another computer."
            }
        }
        form method="post" {
            input type="hidden" name="pending" value=(pending);
            ul.rows { @for earlier in wider { li {
                (wording::app(earlier, &service.settings.policy, &zone))
                label.keep { input type="checkbox" name={ "keep-" (earlier.id) }; "Keep" }
            } } }
            (decision())
        }
    };
    Page::new(StatusCode::OK, TITLE, &card, &footnote())
}

/// Anyone can register an app, so a faulty request redirects nobody unasked (RFC 9700 §4.11.2).
pub(super) fn refused(error: AuthorizationError) -> Page {
    let (error, back) = match error {
        AuthorizationError::Direct(error) => (error, None),
        AuthorizationError::Redirect(redirect) => {
            (redirect.error.clone(), Some(redirect.location()))
        }
    };
    let card = html! {
        header {
            h1 { "This app cannot connect" }
            p.muted { "Its request is faulty or out of date. Remove the connector from the app, and add it again." }
        }
        details { summary { "For the app’s makers" } p.muted { (error.to_string()) } }
        @if let Some(location) = back { a href=(location) rel="noreferrer" { "Back to the app" } }
    };
    Page::new(StatusCode::BAD_REQUEST, "Not connected", &card, &html! {})
}

fn decision() -> Markup {
    html! { footer.actions {
        button name="decision" value="allow" { "Connect" }
        button.quiet name="decision" value="deny" formnovalidate { "Cancel" }
    } }
}

fn footnote() -> Markup {
    html! { "You can disconnect at any time, on " a href="/account" { "your account page" } "." }
}

const TITLE: &str = "Connect your mail";
const LEVELS: [(Access, &str, &str); 3] = [
    (Access::Read, "Read", "Search and read your mail and its attachments."),
    (
        Access::Draft,
        "Read and draft",
        "Also write drafts, upload files, and move mail, to Trash too. It sends nothing.",
    ),
    (Access::Send, "Read, draft and send", "Also send mail in your name."),
];
