//! What apps may do and have done, in words for a person.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use postroom_calendar::Zone;
use postroom_files::Handle;
use postroom_state::AuditEntry;

use super::consent::Consent;
use crate::settings::{Access, Policy, SendTo};

/// An app, and what really holds for it under the operator's `ceiling`.
pub(super) fn app(consent: &Consent, ceiling: &Policy, zone: &Zone) -> Markup {
    let own = consent.detail.list();
    let may = match consent.detail.access.min(ceiling.access) {
        Access::Read => "May read".to_owned(),
        Access::Draft => "May read and draft".to_owned(),
        Access::Send => {
            format!("May read, draft and send to {}", recipients(&own, &ceiling.send_to))
        }
    };
    html! {
        bdi { (consent.detail.app) }
        small.muted { (may) ". Connected on " (moment(consent.created, zone)) "." }
    }
}

/// Those whom both lists allow.
pub(super) fn recipients(one: &SendTo, other: &SendTo) -> String {
    if one.text().is_none() && other.text().is_none() {
        return "anyone".into();
    }
    let mut shared = Vec::new();
    for (list, bound) in [(one, other), (other, one)] {
        for entry in list.text().unwrap_or_default().split(',') {
            let is_allowed = SendTo::parse(entry).is_some_and(|entry| allows_all(bound, &entry));
            let words =
                entry.strip_prefix('@').map_or(entry.into(), |at| format!("anyone at {at}"));
            if is_allowed && !shared.contains(&words) {
                shared.push(words);
            }
        }
    }
    match shared.split_last() {
        None => "nobody".into(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
    }
}

/// Whether `list` allows everyone whom `other` does. An empty list allows anyone.
pub(super) fn allows_all(list: &SendTo, other: &SendTo) -> bool {
    list.text().is_none() || (other.text().is_some() && list.covers(other))
}

/// One line of the record.
pub(super) fn audit_entry(entry: &AuditEntry, zone: &Zone) -> Markup {
    html! {
        bdi { (outcome(&entry.action, &entry.outcome)) }
        small.muted { (moment(entry.at, zone)) " · " bdi { (entry.app) } }
    }
}

/// The zone that a browser named, or else UTC.
pub(super) fn zone(name: Option<&str>) -> Zone {
    name.and_then(|name| Zone::named(name).ok()).unwrap_or(Zone::UTC)
}

fn moment(at: DateTime<Utc>, zone: &Zone) -> String {
    zone.local(at).format("%-d %b %Y, %R").to_string()
}

/// The record holds the first line that the app was told. A person gets its facts, without ids,
/// advice or a server's words.
fn outcome(action: &str, told: &str) -> String {
    let task = task(action);
    let starts = |starts: &[&str]| starts.iter().any(|start| told.starts_with(start));
    if starts(&["Not done", "Not sent", "Already ", "Still ", "Unknown: a send of this same"]) {
        return format!("{task}: not done.");
    }
    if starts(&["Unknown", "Begun", "The one-click request"]) {
        let rest = told.strip_prefix("Unknown: the whole message for ");
        return match rest.and_then(|rest| rest.split_once(", with ")) {
            Some((to, _)) => format!("{task} to {to}: it may or may not have been delivered."),
            None => format!("{task}: it is not known how this ended."),
        };
    }
    match action {
        "download" => without_media_type(told),
        "move_emails" | "delete_emails" => {
            let facts = before(told, " There already");
            format!("{task}: {}", in_lower_case(facts))
        }
        "manage_folder" => {
            format!("A folder: {}", in_lower_case(before(told, " Its messages have")))
        }
        "save_event" | "cancel_event" | "respond_to_invite" => {
            format!("An event: {}", in_lower_case(&first_sentence(told)))
        }
        "announcement" => format!("A message about an event: {}", in_lower_case(told)),
        "unsubscribe" => first_sentence(told).replace(" accepted the one-click", " accepted the"),
        _ => first_sentence(told),
    }
}

fn task(action: &str) -> &'static str {
    match action {
        "send_email" | "send_draft" => "Sending a message",
        "reply_email" => "Sending a reply",
        "forward_email" => "Forwarding a message",
        "unsubscribe" => "Leaving a mailing list",
        "move_emails" | "delete_emails" => "Deleting mail",
        "manage_folder" => "Changing a folder",
        "save_event" => "Saving an event",
        "cancel_event" => "Cancelling an event",
        "respond_to_invite" => "Answering an invitation",
        "announcement" => "Sending a message about an event",
        "download" => "Downloading a file",
        _ => "A request",
    }
}

/// It leaves out an id at the end, as in `Saved: evt_123`.
fn first_sentence(text: &str) -> String {
    let sentence = before(text, ". ").trim_end_matches('.');
    match sentence.rsplit_once(": ") {
        Some((facts, id)) if Handle::parse(id).is_ok() => format!("{facts}."),
        _ => format!("{sentence}."),
    }
}

/// `Downloaded a.pdf (application/pdf, 3 kB).` without its type.
fn without_media_type(text: &str) -> String {
    let parts =
        text.rsplit_once(" (").and_then(|(name, rest)| Some((name, rest.split_once(", ")?)));
    match parts {
        Some((name, (kind, size))) if kind.contains('/') => format!("{name} ({size}"),
        _ => text.to_owned(),
    }
}

/// A sentence as it goes on after a colon.
fn in_lower_case(sentence: &str) -> String {
    let mut letters = sentence.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}

fn before<'a>(text: &'a str, mark: &str) -> &'a str {
    text.split_once(mark).map_or(text, |(before, _)| before)
}

#[cfg(test)]
mod tests {
    use postroom_files::HandleKind;

    use super::*;

    #[test]
    fn the_record_keeps_the_facts_and_drops_what_was_meant_for_a_model() {
        let event = Handle::from_digits(HandleKind::Event, "123").unwrap();
        for (action, told, shown) in [
            (
                "send_email",
                "Sent from a@x.test to b@x.test, with 1 file.",
                "Sent from a@x.test to b@x.test, with 1 file.",
            ),
            (
                "reply_email",
                "Not done: b@x.test is not on the list (POSTROOM_SEND_TO). Use save_draft.",
                "Sending a reply: not done.",
            ),
            (
                "send_email",
                "Unknown: the whole message for b@x.test, with no file, was handed to the server. Use again: true",
                "Sending a message to b@x.test: it may or may not have been delivered.",
            ),
            (
                "delete_emails",
                "Moved 1 of 2 to St. Louis. There already: 1.",
                "Deleting mail: moved 1 of 2 to St. Louis.",
            ),
            (
                "send_email",
                "Unknown: a send of this same message began",
                "Sending a message: not done.",
            ),
            (
                "unsubscribe",
                "The one-click request to x.test failed: it timed out.",
                "Leaving a mailing list: it is not known how this ended.",
            ),
            ("save_event", &format!("Saved: {event}. Nothing was sent."), "An event: saved."),
            (
                "download",
                "Downloaded No. 1 (a, b).pdf (application/pdf, 3 kB).",
                "Downloaded No. 1 (a, b).pdf (3 kB).",
            ),
        ] {
            assert_eq!(outcome(action, told), shown);
        }
    }

    #[test]
    fn two_lists_are_told_as_those_whom_both_allow() {
        for (one, other, both) in [
            ("", "", "anyone"),
            ("", "@a.test", "anyone at a.test"),
            ("sam@a.test,@b.test", "@a.test,kim@b.test", "sam@a.test and kim@b.test"),
            ("@a.test", "@a.test", "anyone at a.test"),
            ("@a.test", "@b.test", "nobody"),
        ] {
            let [one, other] = [one, other].map(|list| SendTo::parse(list).unwrap_or_default());
            assert_eq!(recipients(&one, &other), both);
        }
    }
}
