//! The attendee's side: answering an invitation, and taking in a cancellation.

use calcard::icalendar::ICalendarProperty as Property;

use super::{Method, Notice, Plan, Planner, people};
use crate::document::childless;
use crate::{Answer, Document, Error, Event, Result};

impl Planner {
    /// Answers `invitation`, and brings the calendar's copy, if there is one, up to date with it.
    pub fn respond(
        &self,
        invitation: &Document,
        stored: Option<&Document>,
        answer: Answer,
    ) -> Result<Plan> {
        let event = invitation.main_event()?;
        if self.organizes(&event) {
            return Err(Error::NotInvited);
        }
        let incoming = invitation.own_events()?;
        let mut document = match stored {
            Some(stored) => stored.clone(),
            None => Document::empty(&self.home),
        };
        document.admit(&event)?;
        let held = stored.map(Document::main_event).transpose()?;
        // A server answers only for an invitation that it has delivered itself.
        let by_server =
            held.and_then(|held| held.organizer).is_some_and(|organizer| !organizer.by_mail);

        let mut alarms = Vec::new();
        for old in document.events()? {
            let is_same = |new: &Event| match (&new.replaces, &old.replaces) {
                (Some(new), Some(old)) => new.names_same(old),
                (new, old) => new.is_none() && old.is_none(),
            };
            if old.replaces.is_none() {
                alarms = document
                    .component(old.index)
                    .map(|it| it.component_ids.clone())
                    .unwrap_or_default();
            }
            let is_superseded = event.replaces.is_none() && old.sequence < event.sequence;
            if is_superseded || incoming.iter().any(is_same) {
                document.remove(old.index);
            }
        }
        document.learn_from(invitation);
        let mut answered = Vec::new();
        for component in incoming.iter().filter_map(|event| invitation.component(event.index)) {
            let mut component = childless(component);
            component.component_ids.clone_from(&alarms);
            people::set_answer(&mut component, &self.me, answer);
            if self.server_schedules && !by_server {
                people::answer_by_mail(&mut component);
            }
            let index = document.add(component);
            answered.push(document.event(index)?);
        }

        let notices = self.replies(&document, &answered, answer)?;
        let is_unwanted = stored.is_none() && answer == Answer::Declined;
        let document = (!is_unwanted).then_some(document);
        Ok(Plan { document, event, notices, dropped_exceptions: 0 })
    }

    /// Takes out of the calendar's copy what `cancellation` calls off.
    pub fn withdraw(&self, cancellation: &Document, stored: &Document) -> Result<Plan> {
        let event = cancellation.main_event()?;
        if self.organizes(&stored.main_event()?) {
            return Err(Error::NotInvited);
        }
        stored.admit(&event)?;
        let mut document = Some(stored.clone());
        for cancelled in cancellation.own_events()? {
            document = match document.zip(cancelled.replaces) {
                Some((mut left, slot)) => {
                    left.learn_from(cancellation);
                    left.without(&slot)?
                }
                None => None,
            };
        }
        Ok(Plan { document, event, notices: Vec::new(), dropped_exceptions: 0 })
    }

    /// The answer to `events`. It repeats only what names them (RFC 5546 §3.2.3).
    pub(super) fn replies(
        &self,
        document: &Document,
        events: &[Event],
        answer: Answer,
    ) -> Result<Vec<Notice>> {
        let mut message = document.message(events);
        message.change_all(|component| {
            component.entries.retain(|entry| IN_A_REPLY.contains(&entry.name));
            people::set_answer(component, &self.me, answer);
            people::keep_attendees(component, std::slice::from_ref(&self.me));
        });
        let organizer = events.first().and_then(|event| event.organizer.clone());
        self.notices(&message, Method::Reply, organizer.as_slice())
    }
}

impl Document {
    /// Refuses a message that may not change this copy: it is older, or from someone else.
    fn admit(&self, incoming: &Event) -> Result<()> {
        let organizer =
            incoming.organizer.as_ref().ok_or(Error::Malformed("it has no organiser"))?;
        for held in self.events()? {
            if !held.organizer.as_ref().is_some_and(|own| own.is(&organizer.address)) {
                return Err(Error::OtherOrganizer);
            }
        }
        let counterpart = match &incoming.replaces {
            Some(slot) => self.exception(slot)?,
            None => self.series()?,
        };
        let is_excluded = |series: Event| {
            let slot = incoming.replaces.as_ref();
            series.sequence > incoming.sequence
                && series.excluded.iter().any(|gone| slot.is_some_and(|slot| gone.names_same(slot)))
        };
        match counterpart.is_some_and(|held| held.sequence > incoming.sequence)
            || self.series()?.is_some_and(is_excluded)
        {
            true => Err(Error::Outdated),
            false => Ok(()),
        }
    }

    /// The events of a message, which must all be one event of one organiser (RFC 5546 §3.2).
    fn own_events(&self) -> Result<Vec<Event>> {
        let (uid, main, events) = (self.uid()?, self.main_event()?, self.events()?);
        let organizer =
            |event: &Event| event.organizer.as_ref().map(|it| it.address.to_lowercase());
        let is_one = self.components().all(|(_, component)| component.uid() == Some(uid))
            && events.iter().all(|event| organizer(event) == organizer(&main));
        is_one.then_some(events).ok_or(Error::Malformed("it holds several different events"))
    }
}

const IN_A_REPLY: [Property; 10] = [
    Property::Uid,
    Property::RecurrenceId,
    Property::Sequence,
    Property::Dtstamp,
    Property::Dtstart,
    Property::Dtend,
    Property::Duration,
    Property::Summary,
    Property::Organizer,
    Property::Attendee,
];
