//! A change to a calendar, together with the messages that it causes.
//!
//! ```text
//! every message: rules, approval, hand over, claim ── the calendar is written ── every message goes
//! ```
//!
//! A message that the calendar server sends passes the same rules and takes the same claim.

use std::time::Duration;

use postroom_calendar::{Calendars, Document, Error, Notice, Stored};
use postroom_mail::Address;
use postroom_mail::compose::CalendarPart;
use postroom_state::Memo;
use serde::{Deserialize, Serialize};

use super::composition::Composition;
use super::dispatch::Claimed;
use super::finishing::approve;
use super::{Basis, Fields, Overrides, emails};
use crate::Refusal;
use crate::call::Call;
use crate::fingerprint::Fingerprint;

/// What happens to one event.
pub(crate) struct CalendarChange<'a> {
    /// Where it is written, if the account has a calendar.
    pub(crate) calendars: Option<&'a Calendars>,
    pub(crate) uid: &'a str,
    pub(crate) old: Option<&'a Stored>,
    pub(crate) new: Option<&'a Document>,
    /// The calendar will say something else than it does now.
    pub(crate) alters_calendar: bool,
}

/// One message about an event.
pub(crate) struct Announcement {
    composition: Composition,
    by_server: bool,
}

/// What postroom says of an event in a message.
pub(crate) struct EventText {
    pub(crate) title: String,
    /// When and where, which stand first.
    pub(crate) details: String,
    /// The same for each changed occurrence, which only the calendar part holds.
    pub(crate) exceptions: Vec<String>,
    /// An invitation does. An answer or a cancellation cannot lack one.
    pub(crate) takes_files: bool,
}

/// A change that has been made.
pub(crate) struct Announced {
    /// The event's address, if the calendar now holds it.
    pub(crate) url: Option<String>,
    /// Who was told, and by whom.
    pub(crate) report: String,
}

impl Announcement {
    /// `fields` holds what the model wrote.
    pub(crate) async fn prepare(
        call: &Call,
        basis: Basis,
        mut fields: Fields,
        notice: &Notice,
        event: EventText,
    ) -> Result<Self, Refusal> {
        let to = notice.to.iter().map(|person| Address::new("", &person.address));
        let to = to.collect::<Result<Vec<_>, _>>().map_err(|_| {
            Refusal::new(
                "an address in the event is malformed. list_events shows them, given a query.",
            )
        })?;
        fields.to = Some(to.iter().map(|address| address.email().to_owned()).collect());
        let mut composition = Composition::prepare(call, basis, fields).await?;
        composition.request.key =
            Fingerprint::of(&(&composition.request.key, &event.details, &event.exceptions));
        composition.event = Some(event);
        composition.carried = None;
        // The server's invitation cannot carry the files, so they go in a plain message beside it.
        if !notice.by_server || composition.items.is_empty() {
            let part = CalendarPart { method: notice.method.name(), text: notice.text.clone() };
            composition.letter.calendar = Some(part);
        }
        Ok(Self { composition, by_server: notice.by_server })
    }

    fn is_mailed(&self) -> bool {
        !self.by_server || !self.composition.items.is_empty()
    }
}

/// Writes the calendar and sends the announcements, or does neither.
pub(crate) async fn announce(
    call: &Call,
    mut announcements: Vec<Announcement>,
    change: &CalendarChange<'_>,
    overrides: Overrides,
) -> Result<Announced, Refusal> {
    let history = History::after(call, change, &announcements).await?;
    for announcement in &mut announcements {
        announcement.composition.request.revision = Some(history.revision_of(change));
    }
    let mut claims = claim_all(call, &announcements, overrides).await?;
    let url = match store(call, change, &history).await {
        Ok(url) => url,
        Err(refusal) => {
            // If the answer was lost, the server may have sent its own, so that claim stands.
            claims.retain(|(announcement, _)| !(announcement.by_server && refusal.is_outcome()));
            release(claims).await;
            return Err(refusal);
        }
    };

    let mut anything_left = announcements.iter().any(|announcement| announcement.by_server);
    let (mut report, mut failed) = (String::new(), false);
    let mut claims = claims.into_iter();
    while let Some((announcement, claimed)) = claims.next() {
        let recipients = emails(&announcement.composition.letter.recipients());
        if announcement.by_server {
            let told = format!("The calendar server sends this to {recipients}.\n");
            call.connector.add_to_record("announcement", &told).await;
            report += &told;
        }
        let outcome = claimed.commit(call).await;
        if announcement.is_mailed() {
            let told =
                outcome.clone().unwrap_or_else(|refusal| refusal.about("Not sent").to_string());
            call.connector.add_to_record("announcement", &told).await;
        }
        match outcome {
            Ok(sent) => report += &sent,
            Err(refusal) if !anything_left && !refusal.is_outcome() && undo(change, &url).await => {
                release(claims.collect()).await;
                return Err(refusal);
            }
            Err(refusal) => {
                report += &format!("{}\n", refusal.about(format!("Not sent to {recipients}")));
                failed = true;
            }
        }
        anything_left = true;
    }
    match (failed, change.calendars) {
        (false, _) => Ok(Announced { url, report }),
        (true, Some(_)) => Err(Refusal::outcome(format!("The calendar was changed.\n{report}"))),
        (true, None) => Err(Refusal::outcome(report)),
    }
}

/// All are judged and approved before any is handed over, and handed over before any is claimed.
async fn claim_all<'a>(
    call: &Call,
    announcements: &'a [Announcement],
    overrides: Overrides,
) -> Result<Vec<(&'a Announcement, Claimed)>, Refusal> {
    if announcements.is_empty() {
        return Ok(Vec::new());
    }
    let mut checked = Vec::new();
    for Announcement { composition, .. } in announcements {
        let checking = composition.check(call, overrides);
        checked
            .push(composition.request.unless_repeated(&call.connector, overrides, checking).await?);
    }
    let approval = approve(call, &mut checked).await?;
    let mut dispatches = Vec::new();
    for (announcement, checked) in announcements.iter().zip(checked) {
        let mut dispatch = checked.reserve(call, &approval).await?;
        if announcement.is_mailed() {
            dispatch.hand_over(call).await?;
        }
        dispatches.push((announcement, dispatch));
    }

    let mut claims = Vec::new();
    for (announcement, dispatch) in dispatches {
        match dispatch.claim(call).await {
            Ok(claimed) => claims.push((announcement, claimed)),
            Err(refusal) => {
                release(claims).await;
                return Err(refusal);
            }
        }
    }
    Ok(claims)
}

async fn store(
    call: &Call,
    change: &CalendarChange<'_>,
    history: &History,
) -> Result<Option<String>, Refusal> {
    call.commit()?;
    call.connector.state.remember(&[History::key(call, change).as_str()], history).await?;
    let Some(calendars) = change.calendars else { return Ok(None) };
    Ok(calendars.store(change.old, change.new).await?)
}

async fn release(claims: Vec<(&Announcement, Claimed)>) {
    for (_, claimed) in claims {
        claimed.release().await;
    }
}

/// Puts the calendar back as it was, and returns whether that worked.
async fn undo(change: &CalendarChange<'_>, url: &Option<String>) -> bool {
    let CalendarChange { calendars: Some(calendars), old, new, .. } = change else { return true };
    let undone = async {
        let now = match url {
            Some(url) => Some(calendars.fetch(url).await?),
            None => None,
        };
        if now.as_ref().map(|now| now.document.seen()) != new.map(Document::seen) {
            return Err(Error::Conflict);
        }
        calendars.store(now.as_ref(), old.map(|old| &old.document)).await
    };
    undone.await.is_ok()
}

/// The last thing that was said of an event. Accepting, declining and accepting again are three
/// steps, so only a call that says the same as the one just before it is a repeat.
#[derive(Serialize, Deserialize)]
struct History {
    said: Vec<Fingerprint>,
    step: u32,
}

impl History {
    async fn after(
        call: &Call,
        change: &CalendarChange<'_>,
        announcements: &[Announcement],
    ) -> Result<Self, Refusal> {
        let said: Vec<_> =
            announcements.iter().map(|one| one.composition.request.key.clone()).collect();
        let last = call.connector.state.recall::<Self>(Self::key(call, change).as_str()).await?;
        // A repeat may say less: whoever was taken off the event is not told so again.
        let is_repeat =
            |last: &Self| !change.alters_calendar && said.iter().all(|one| last.said.contains(one));
        Ok(match last {
            Some(last) if is_repeat(&last) => last,
            Some(last) => Self { said, step: last.step.wrapping_add(1) },
            None => Self { said, step: 0 },
        })
    }

    fn key(call: &Call, change: &CalendarChange<'_>) -> Fingerprint {
        Fingerprint::of(&(&call.account.key, change.uid))
    }

    fn revision_of(&self, change: &CalendarChange<'_>) -> Fingerprint {
        Fingerprint::of(&(change.uid, self.step))
    }
}

impl Memo for History {
    const KIND: &'static str = "announced";
    /// Longer than any send bars its repeat, so that no step's number is used twice meanwhile.
    const LIFETIME: Duration = Duration::from_hours(25);
}
