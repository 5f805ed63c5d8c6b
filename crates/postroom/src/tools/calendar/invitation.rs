//! An invitation, an answer or a cancellation in a message, as a few lines.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use postroom_calendar::{Calendars, Document, Event, Method, Occurrence, Zone};
use postroom_files::counted;
use postroom_mail::Message;
use postroom_read::one_line;

use super::listing::Page;
use super::{own_address, words};
use crate::Refusal;
use crate::call::Call;
use crate::connector::Account;
use crate::screening::Screened;

/// What `read_email` adds for a message that arranges a meeting.
#[derive(Default)]
pub(crate) struct Invitation {
    /// postroom's own words, for outside the fence.
    pub(crate) notes: String,
    /// The event, for inside it.
    pub(crate) lines: String,
}

impl Invitation {
    /// Ordinary mail gives an empty one, at no cost.
    pub(crate) async fn of(
        call: &Call,
        account: &Account,
        message: &Message,
        screened: &mut Screened,
    ) -> Self {
        let Some(text) = &message.calendar else { return Self::default() };
        let calendars = account.dav.calendars.as_ref();
        let zone = match calendars {
            Some(calendars) => patiently(call.connector.calendar_zone(calendars)).await,
            None => None,
        };
        let (reachable, zone) =
            (calendars.filter(|_| zone.is_some()), zone.unwrap_or_else(|| call.connector.zone()));
        let read =
            Document::parse(text, &zone).and_then(|it| Ok((it.main_event()?, it.events()?, it)));
        let (event, all, document) = match read {
            Ok(read) => read,
            Err(error) => {
                let notes = format!("Its calendar part is not shown: {error}.\n");
                return Self { notes, lines: String::new() };
            }
        };
        let Some(method) = document.method() else { return Self::default() };
        all.iter().for_each(|event| words::scan(&mut screened.findings, "the invitation", event));

        let only_there = if screened.text.is_empty() { &event.description } else { "" };
        let mut invitation = Self {
            notes: note(method, &event, calendars.is_some()),
            lines: words::essentials(&event, &zone)
                + &words::people(&event)
                + &words::labelled([("Notes", one_line(only_there, 1500))]),
        };
        if method == Method::Request && calendars.is_some() {
            let checked = match reachable {
                Some(calendars) => {
                    patiently(invitation.add_clashes(call, account, calendars, &document, &zone))
                        .await
                }
                None => None,
            };
            invitation.notes.extend(
                checked.is_none().then_some("The calendar could not be checked for clashes.\n"),
            );
        }
        invitation
    }

    /// Looks at the first four weeks of a series that are still to come.
    async fn add_clashes(
        &mut self,
        call: &Call,
        account: &Account,
        calendars: &Calendars,
        document: &Document,
        zone: &Zone,
    ) -> Result<(), Refusal> {
        let event = document.main_event()?;
        let first = event.start.instant();
        let from = if event.recurrence().is_some() { first.max(Utc::now()) } else { first };
        let proposed = document.occurrences(&(from..from + TimeDelta::weeks(4)))?;
        let proposed: Vec<_> = proposed.iter().map(Occurrence::span).collect();
        let Some(end) = proposed.iter().map(|span| span.end).max() else { return Ok(()) };

        let mut clashes =
            calendars.list(&(from..end.min(from + TimeDelta::weeks(8)))).await?.occurrences;
        clashes.retain(|(other, stored)| {
            stored.document.uid() != document.uid()
                && other.event.keeps_busy(own_address(account, &other.event))
                && proposed.iter().any(|span| other.overlaps(span))
        });
        let mut page = Page::new(account, zone, false);
        page.fill(call, clashes.iter().take(MOST_CLASHES)).await?;
        self.notes += &match clashes.len() {
            0 => "Nothing in the calendar clashes with it.\n".to_owned(),
            count => format!("It clashes with {}.\n{}", counted(count, "event"), page.warnings),
        };
        self.lines.extend(page.lines.lines().map(|line| format!("Clashes with: {line}\n")));
        Ok(())
    }
}

fn note(method: Method, event: &Event, has_calendar: bool) -> String {
    let part = if event.replaces.is_some() { "one occurrence of a series" } else { "an event" };
    match (method, has_calendar) {
        (Method::Request, _) => {
            format!("It is an invitation to {part}. respond_to_invite answers it.\n")
        }
        (Method::Reply, false) => "It answers an invitation.\n".to_owned(),
        (Method::Cancel, false) => format!("It cancels {part}.\n"),
        (Method::Reply, true) => format!("It answers an invitation. {TAKE_IN}"),
        (Method::Cancel, true) => format!("It cancels {part}. {TAKE_IN}"),
    }
}

/// Mail can be read while the calendar is down.
async fn patiently<T>(step: impl Future<Output = Result<T, Refusal>>) -> Option<T> {
    tokio::time::timeout(PATIENCE, step).await.ok()?.ok()
}

const TAKE_IN: &str =
    "respond_to_invite with accept puts that in the calendar, and sends nothing.\n";
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_CLASHES: usize = 5;
