//! `list_events`, and the lines that show an occurrence.

use std::collections::BTreeSet;
use std::sync::Arc;

use postroom_calendar::{Occurrence, Stored, Zone};
use postroom_files::counted;
use postroom_read::{Findings, fence, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Window, own_address, without_calendar, words};
use crate::connector::{Account, Connector};
use crate::tools::arguments::given;
use crate::tools::contacts::fold;
use crate::tools::{Call, Effect, Reply, Tool, lines};
use crate::{Refusal, sending};

/// Lists the calendar, by default for 7 days. With query: a year, with attendees and notes.
#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct ListEvents {
    /// ISO date or time
    from: Option<String>,
    to: Option<String>,
    query: Option<String>,
    cursor: Option<String>,
}

/// A listing that goes on after `shown` occurrences.
#[derive(Serialize, Deserialize)]
struct Place {
    account: String,
    asked: ListEvents,
    shown: usize,
}

impl Tool for ListEvents {
    const NAME: &str = "list_events";
    const EFFECT: Effect = Effect::Reads;
    const TAKES_ACCOUNT: bool = true;

    fn unavailable(connector: &Connector) -> Option<&'static str> {
        without_calendar(connector)
    }

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let connector = &call.connector;
        let mut place = match given(&self.cursor) {
            Some(cursor) => connector.resume(Self::NAME, cursor).await?,
            None => Place { account: call.account.email().to_owned(), asked: self, shown: 0 },
        };
        let account = connector.account(Some(&place.account))?;
        let zone = connector.calendar_zone(account.calendars()?).await?;
        let query = given(&place.asked.query).map(fold);
        let days = if query.is_some() { 365 } else { 7 };
        let window = Window::read(&place.asked.from, &place.asked.to, &zone, days)?;

        let mut listing = account.calendars()?.list(&window.span()).await?;
        if let Some(query) = &query {
            listing.occurrences.retain(|(occurrence, _)| matches(occurrence, query));
        }
        let mut page = Page::new(&account, &zone, query.is_some());
        let left = listing.occurrences.iter().skip(place.shown);
        let count = page.fill(call, left).await?;

        let (total, range) =
            (listing.occurrences.len(), words::when(&window.from, &window.to, &zone));
        let mut text = format!(
            "{}, {}, in {zone}.",
            counted(total, "event"),
            range.replace(" all day", "").trim_end_matches(',')
        );
        if count < total {
            text += &format!(" Showing {}-{}.", place.shown + 1, place.shown + count);
        }
        text += &format!("\n{}{}", words::unreadable(&listing.unreadable), page.warnings);
        text.extend((count > 0).then(|| fence(&page.lines)));
        place.shown += count;
        if place.shown < total {
            place.asked.from = Some(window.from.to_string());
            text += &connector.cursor_line(Self::NAME, &place).await?;
        }
        Ok(text.into())
    }
}

/// Occurrences as they are shown, wherever that is.
pub(super) struct Page<'a> {
    account: &'a Account,
    zone: &'a Zone,
    detailed: bool,
    /// They belong inside a fence.
    pub(super) lines: String,
    /// They belong outside it.
    pub(super) warnings: String,
}

impl<'a> Page<'a> {
    pub(super) fn new(account: &'a Account, zone: &'a Zone, detailed: bool) -> Self {
        Self { account, zone, detailed, lines: String::new(), warnings: String::new() }
    }

    /// Adds as many as fit, makes their ids usable, and returns how many that is.
    pub(super) async fn fill(
        &mut self,
        call: &Call,
        occurrences: impl Iterator<Item = &(Occurrence, Arc<Stored>)> + Send,
    ) -> Result<usize, Refusal> {
        let (connector, gauge) = (&call.connector, call.gauge());
        let (mut met, mut shown, mut count, mut used) = (BTreeSet::new(), Vec::new(), 0, 0);
        for (occurrence, stored) in occurrences {
            let (id, event) = (self.account.event_id(&stored.url)?, &occurrence.event);
            let is_new = met.insert((stored.url.as_str(), Arc::as_ptr(event).addr()));
            let mut line = format!("{id} {}\n", self.line(occurrence));
            let mut findings = Findings::default();
            if is_new {
                words::scan(&mut findings, id.as_str(), event);
                line.extend(self.detailed.then(|| details(occurrence)));
            }
            let warnings = findings.warnings();
            used += gauge.estimate(&line) + gauge.estimate(&warnings);
            if used > lines::ROOM && count > 0 {
                break;
            }
            if findings.is_flagged() {
                sending::plant(connector, &id, findings.contacts(), None).await?;
            }
            shown.extend(is_new.then(|| (stored.url.clone(), stored.document.seen())));
            self.lines += &line;
            self.warnings += &warnings;
            count += 1;
        }
        connector.record_events(self.account, shown).await?;
        Ok(count)
    }

    fn line(&self, occurrence: &Occurrence) -> String {
        let event = &occurrence.event;
        let me = own_address(self.account, event);
        let invited = event.organizer.as_ref().is_some_and(|organizer| !organizer.is(me));
        let answer = event.attendee(me).filter(|_| invited).map(|me| me.answer);
        let marks = [
            occurrence.slot.as_ref().map(|_| "repeats".to_owned()),
            event.transparent.then(|| "free".to_owned()),
            answer.map(|answer| answer.map_or("unanswered".to_owned(), |it| it.to_string())),
        ];
        let fields = [
            words::when(&occurrence.start, &occurrence.end, self.zone),
            lines::field(&event.title, 100),
            lines::field(&event.location, if self.detailed { 300 } else { 40 }),
            marks.into_iter().flatten().collect::<Vec<_>>().join(" "),
        ];
        fields.into_iter().filter(|field| !field.is_empty()).collect::<Vec<_>>().join(" | ")
    }
}

fn details(occurrence: &Occurrence) -> String {
    let event = &occurrence.event;
    let rest = words::labelled([
        ("Repeats", one_line(&event.recurrence().unwrap_or_default(), 200)),
        ("Notes", one_line(&event.description, 1500)),
    ]);
    (words::people(event) + &rest).lines().map(|line| format!("  {line}\n")).collect()
}

fn matches(occurrence: &Occurrence, query: &str) -> bool {
    let event = &occurrence.event;
    let people =
        event.organizer.iter().chain(&event.attendees).flat_map(|it| [&it.name, &it.address]);
    let texts = [&event.title, &event.location, &event.description].into_iter().chain(people);
    let texts: Vec<_> = texts.map(|text| fold(text)).collect();
    query.split_whitespace().all(|word| texts.iter().any(|text| text.contains(word)))
}
