//! A change to a calendar, together with the messages that it causes.
//!
//! ```text
//! every message: rules, claim, hand over ── the calendar is written ── every message goes
//! ```
//!
//! A message that the calendar server sends passes the same rules and takes the same claim.

use std::sync::Arc;

use postroom_calendar::{Calendars, Document, Error, Notice, Stored};
use postroom_mail::compose::{CalendarPart, Text};
use postroom_mail::{Address, Handover};

use super::composition::Composition;
use super::dispatch::Claimed;
use super::repeats::Fingerprint;
use super::sources::Gathered;
use super::{Basis, Fields, Overrides, emails};
use crate::Refusal;
use crate::connector::{Account, Connector};
use crate::tools::Call;

/// What is to be written to a calendar.
pub(crate) struct CalendarWrite<'a> {
    pub(crate) calendars: &'a Calendars,
    pub(crate) old: Option<&'a Stored>,
    pub(crate) new: Option<&'a Document>,
}

/// One message about an event.
pub(crate) struct Announcement {
    composition: Composition,
    by_server: bool,
}

/// A change that has been made.
pub(crate) struct Announced {
    /// The event's address, if the calendar now holds it.
    pub(crate) url: Option<String>,
    /// Who was told, and by whom.
    pub(crate) report: String,
}

impl Announcement {
    /// `fields` holds what the model wrote, and `summary` what postroom says of the event.
    pub(crate) async fn prepare(
        call: &Call,
        account: &Arc<Account>,
        basis: Basis,
        mut fields: Fields,
        notice: &Notice,
        summary: &str,
    ) -> Result<Self, Refusal> {
        let to = notice.to.iter().map(|person| Address::new("", &person.address));
        let to = to.collect::<Result<Vec<_>, _>>().map_err(|_| {
            Refusal::new(
                "an address in the event is malformed. list_events shows them, given a query.",
            )
        })?;
        fields.to = Some(to.iter().map(|address| address.email().to_owned()).collect());
        let has_files = fields.attachments.as_ref().is_some_and(|items| !items.is_empty());
        let call =
            Call { connector: call.connector.clone(), account: account.clone(), confirmed: None };
        let mut composition = Composition::prepare(&call, basis, fields).await?;
        composition.quote = Some(Text::literal(summary));
        composition.request.key = Fingerprint::of(&(&composition.request.key, summary));
        // The server's invitation cannot carry the files, so they go in a plain message beside it.
        if !(notice.by_server && has_files) {
            let part = CalendarPart { method: notice.method.name(), text: notice.text.clone() };
            composition.letter.calendar = Some(part);
        }
        Ok(Self { composition, by_server: notice.by_server })
    }

    fn is_mailed(&self) -> bool {
        !self.by_server || !self.composition.items.is_empty()
    }
}

/// A message that has passed every rule, and lacks only the word to go.
struct Ready<'a> {
    announcement: &'a Announcement,
    claimed: Claimed,
    gathered: Gathered,
    handover: Option<Box<dyn Handover>>,
}

/// Writes the calendar and sends the announcements, or does neither.
pub(crate) async fn announce(
    call: &Call,
    announcements: &[Announcement],
    write: Option<CalendarWrite<'_>>,
    overrides: Overrides,
) -> Result<Announced, Refusal> {
    let connector = &call.connector;
    let mut ready = Vec::new();
    if let Err(refusal) = make_ready(call, announcements, overrides, &mut ready).await {
        release(connector, ready).await;
        return Err(refusal);
    }
    let stored = match &write {
        Some(write) => write.calendars.store(write.old, write.new).await,
        None => Ok(None),
    };
    let url = match stored {
        Ok(url) => url,
        Err(error) => {
            // The server may have sent its own, so that claim stands.
            ready.retain(|it| {
                !(it.announcement.by_server && matches!(error, Error::Interrupted { .. }))
            });
            release(connector, ready).await;
            return Err(error.into());
        }
    };

    let mut anything_left = announcements.iter().any(|announcement| announcement.by_server);
    let (mut report, mut failed) = (String::new(), false);
    let mut ready = ready.into_iter();
    while let Some(next) = ready.next() {
        let recipients = emails(&next.announcement.composition.letter.recipients());
        match next.send(connector, &mut report).await {
            Ok(()) => anything_left = true,
            Err(refusal)
                if !anything_left && !refusal.is_outcome() && undo(write.as_ref(), &url).await =>
            {
                release(connector, ready.collect()).await;
                return Err(refusal);
            }
            Err(refusal) => {
                report += &format!("{}\n", refusal.about(format!("Not sent to {recipients}")));
                (failed, anything_left) = (true, true);
            }
        }
    }
    match (failed, write) {
        (false, _) => Ok(Announced { url, report }),
        (true, Some(_)) => Err(Refusal::outcome(format!("The calendar was changed.\n{report}"))),
        (true, None) => Err(Refusal::outcome(report)),
    }
}

/// All are judged before any is claimed or handed over.
async fn make_ready<'a>(
    call: &Call,
    announcements: &'a [Announcement],
    overrides: Overrides,
    ready: &mut Vec<Ready<'a>>,
) -> Result<(), Refusal> {
    let mut packed = Vec::new();
    for announcement in announcements {
        let composition = &announcement.composition;
        let packing = composition.pack(call);
        let pack = composition.request.unless_repeated(&call.connector, overrides, packing).await?;
        packed.push((announcement, pack));
    }
    for (announcement, (parcel, cleared, gathered)) in packed {
        let claimed = parcel.claim(&call.connector, cleared, overrides).await?;
        ready.push(Ready { announcement, claimed, gathered, handover: None });
    }
    for each in ready.iter_mut().filter(|each| each.announcement.is_mailed()) {
        each.handover = Some(each.claimed.hand_over().await?);
    }
    Ok(())
}

impl Ready<'_> {
    async fn send(self, connector: &Connector, report: &mut String) -> Result<(), Refusal> {
        let Announcement { composition, by_server } = self.announcement;
        if *by_server {
            let recipients = emails(&composition.letter.recipients());
            *report += &format!("The calendar server sends this to {recipients}.\n");
        }
        match self.handover {
            Some(handover) => {
                let sent = self.claimed.commit(connector, handover).await?;
                *report += &composition.follow_up(connector, sent, &self.gathered).await;
            }
            None => self.claimed.confirm(connector).await,
        }
        Ok(())
    }
}

async fn release(connector: &Connector, ready: Vec<Ready<'_>>) {
    for each in ready {
        each.claimed.release(connector).await;
    }
}

/// Puts the calendar back as it was, and returns whether that worked.
async fn undo(write: Option<&CalendarWrite<'_>>, url: &Option<String>) -> bool {
    let Some(CalendarWrite { calendars, old, new }) = write else { return true };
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
