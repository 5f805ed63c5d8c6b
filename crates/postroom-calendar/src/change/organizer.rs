//! The organiser's side: making, changing and cancelling an event, and noting answers.

use calcard::icalendar::{
    ICalendarComponent as Component, ICalendarComponentType, ICalendarProperty as Property,
    ICalendarStatus,
};
use chrono::TimeDelta;

use super::{Edit, Method, Notice, Plan, Planner, people, set_time, set_times, set_value, stamp};
use crate::document::set;
use crate::rule::Rule;
use crate::{Answer, Document, Error, Event, Person, Result, Time};

impl Planner {
    /// A new event under the name `uid`.
    pub fn create(&self, uid: &str, edit: &Edit) -> Result<Plan> {
        if edit.title.as_ref().is_none_or(|title| title.trim().is_empty()) {
            return Err(Error::Missing("title"));
        }
        let (start, end) = edit.times(None, &self.home)?;
        let mut component = Component::new(ICalendarComponentType::VEvent);
        component.add_uid(uid);
        set_times(&mut component, &start, &end);
        let mut document = Document::empty(&self.home);
        let index = document.add(component);
        let blank = document.event(index)?;
        self.apply(document, &blank, edit, 0)
    }

    /// A change to a series, or to the occurrence that `edit` names.
    pub fn update(&self, stored: &Document, edit: &Edit) -> Result<Plan> {
        let mut document = stored.clone();
        let target = match &edit.occurrence {
            Some(named) => {
                // The listing that it was taken from is in the user's zone.
                let occurrence =
                    document.occurrence(&Time::parse(named, &self.home)?).or_else(|_| {
                        document.occurrence(&Time::parse(named, &edit.typed_zone(&self.home)?)?)
                    })?;
                document.single_out(&occurrence)?
            }
            None => document.main_event()?,
        };
        if !self.organizes(&target) {
            return Err(Error::NotOrganizer);
        }
        if target.replaces.is_some() && edit.recurrence.is_some() {
            return Err(Error::Recurrence("it belongs to the series, not to one occurrence"));
        }
        let sequence = next_sequence(&document)?;
        self.apply(document, &target, edit, sequence)
    }

    /// Calls off an event or one occurrence. Someone else's event is declined and removed.
    pub fn cancel(&self, stored: &Document, occurrence: Option<&str>) -> Result<Plan> {
        let mut document = stored.clone();
        let event = match occurrence {
            Some(named) => {
                document.single_out(&stored.occurrence(&Time::parse(named, &self.home)?)?)?
            }
            None => document.main_event()?,
        };
        let slot = event.replaces.as_ref().filter(|_| occurrence.is_some());
        let mut left = slot.map(|slot| document.clone().without(slot)).transpose()?.flatten();
        let notices = if self.organizes(&event) {
            let sequence = next_sequence(&document)?;
            if let Some((left, series)) = left.as_mut().zip(document.series()?) {
                left.change(series.index, |series| revise(series, sequence));
            }
            let all = if slot.is_some() { vec![event.clone()] } else { document.events()? };
            let (own, guests_of_a_date): (Vec<_>, Vec<_>) =
                attendees(&all).into_iter().partition(|one| event.attendee(&one.address).is_some());
            let mut notices = self.cancellations(&document, &event, &own, sequence)?;
            notices.extend(self.uninvitations(&document, &event, &guests_of_a_date, sequence)?);
            notices
        } else {
            self.replies(&document, std::slice::from_ref(&event), Answer::Declined)?
        };
        Ok(Plan { document: left, event, notices, dropped_exceptions: 0 })
    }

    /// Notes the answer that `sender` gives in `reply`.
    pub fn note_answer(&self, stored: &Document, reply: &Document, sender: &str) -> Result<Plan> {
        let mut document = stored.clone();
        let event = document.main_event()?;
        if !self.organizes(&event) {
            return Err(Error::NotOrganizer);
        }
        for answered in reply.events()? {
            let answer = answered.attendee(sender).and_then(|attendee| attendee.answer);
            let target = match &answered.replaces {
                Some(slot) => match document.exception(slot)? {
                    Some(exception) => exception,
                    None => document.single_out(&stored.occurrence(slot)?)?,
                },
                None => event.clone(),
            };
            let (attendee, answer) =
                target.attendee(sender).zip(answer).ok_or(Error::NotAttendee)?;
            if answered.sequence < target.sequence
                && answered.start.instant() != target.start.instant()
            {
                return Err(Error::Outdated);
            }
            document.change(target.index, |target| people::set_answer(target, attendee, answer));
        }
        Ok(Plan { document: Some(document), event, notices: Vec::new(), dropped_exceptions: 0 })
    }

    fn apply(
        &self,
        mut document: Document,
        old: &Event,
        edit: &Edit,
        sequence: i64,
    ) -> Result<Plan> {
        let in_scope = |document: &Document| match old.replaces {
            Some(_) => Ok(vec![document.event(old.index)?]),
            None => document.events(),
        };
        let before = in_scope(&document)?;
        let dropped_exceptions = self.reschedule(&mut document, old, edit)?;
        for event in in_scope(&document)? {
            document.change(event.index, |component| {
                self.reword(component, &event, old, edit);
                revise(component, sequence);
            });
        }

        let after = in_scope(&document)?;
        let (event, invited) = (document.event(old.index)?, attendees(&after));
        let mut notices = self.invitations(&document, &after)?;
        let mut removed = attendees(&before);
        removed.retain(|person| !invited.iter().any(|stays| stays.is(&person.address)));
        notices.extend(self.uninvitations(&document, old, &removed, sequence)?);
        Ok(Plan { document: Some(document), event, notices, dropped_exceptions })
    }

    /// Writes the text and attendees of `edit`. An exception keeps what it has of its own.
    fn reword(&self, component: &mut Component, event: &Event, old: &Event, edit: &Edit) {
        let texts = [
            (Property::Summary, &edit.title, event.title == old.title),
            (Property::Location, &edit.location, event.location == old.location),
            (Property::Description, &edit.description, event.description == old.description),
        ];
        for (name, text, follows_series) in texts {
            let Some(text) = text.as_ref().filter(|_| follows_series) else { continue };
            if name == Property::Description {
                // Outlook shows this HTML copy in place of the text.
                set(component, &Property::Other("X-ALT-DESC".into()), None);
            }
            let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
            match text.is_empty() {
                true => set(component, &name, None),
                false => set_value(component, name, text),
            }
        }
        if let Some(guests) = &edit.attendees {
            let own =
                event.attendees.iter().filter(|person| old.attendee(&person.address).is_none());
            people::invite(
                component,
                &self.me,
                &guests.iter().chain(own).cloned().collect::<Vec<_>>(),
            );
        }
    }

    /// Writes the times and rule of `edit`, and returns how many exceptions lost their day.
    fn reschedule(&self, document: &mut Document, old: &Event, edit: &Edit) -> Result<usize> {
        let (start, end) = edit.times(Some(old), &self.home)?;
        // The date of a later occurrence, given for the series, would drop all before it.
        if let Some(rule) = old.rule.as_ref().filter(|_| edit.recurrence.is_none()) {
            let day_after = Time::day(start.local.date(), &self.home).plus_days(1).local;
            let passed = rule.expand(&old.start, day_after - TimeDelta::seconds(1))?;
            if passed.last().is_some_and(|last| last.date() > old.start.local.date()) {
                let first = Time::at(old.start.instant(), &self.home);
                let first = if old.start.all_day { &old.start } else { &first };
                return Err(Error::LaterStart(first.to_string()));
            }
        }
        // Starting a series some weeks later leaves its other days where they are.
        let shift = start.local - old.start.local;
        let shift =
            shift - TimeDelta::weeks((start.local.date() - old.start.local.date()).num_weeks());
        let rule = edit.rule(&start)?.unwrap_or_else(|| {
            let mut rule = old.rule.clone()?;
            if start != old.start {
                rule.move_end(&old.start, &start, shift);
            }
            Some(rule)
        });
        if (&start, &end, &rule) == (&old.start, &old.end, &old.rule) {
            return Ok(0);
        }
        if let Some(rule) = &rule {
            rule.check_start(&start)?;
        }
        document.change(old.index, |component| {
            set_times(component, &start, &end);
            set(component, &Property::Rrule, rule.as_ref().map(Rule::entry));
            people::ask_again(component, &self.me);
        });
        match old.replaces {
            Some(_) => Ok(0),
            None => self.carry_exceptions(document, old, shift),
        }
    }

    /// Exceptions name their occurrence by its time, so they must follow a series that moves.
    fn carry_exceptions(
        &self,
        document: &mut Document,
        old: &Event,
        shift: TimeDelta,
    ) -> Result<usize> {
        let series = document.event(old.index)?;
        let mut exceptions = document.events()?;
        exceptions.retain(|event| event.replaces.is_some());
        let local = |slot: &Time| {
            if slot.all_day { slot.local } else { old.start.zone.local(slot.instant()) }
        };
        let named = old.excluded.iter().chain(exceptions.iter().flat_map(|event| &event.replaces));
        let Some(last) = named.map(local).max() else { return Ok(0) };
        let slots = match &series.rule {
            Some(rule) => rule.expand(&series.start, last + TimeDelta::days(8))?,
            None => Vec::new(),
        };
        let new_slot = |slot: &Time| {
            if series.added.iter().any(|(added, _)| added.names_same(slot)) {
                return Some(slot.clone());
            }
            let (from, shifted) = (local(slot), local(slot) + shift);
            let on = |day| slots.iter().filter(move |new| new.date() == day);
            let same_day = on(from.date()).min_by_key(|new| (new.time() - shifted.time()).abs());
            same_day.or_else(|| on(shifted.date()).next()).map(|new| series.start.with_local(*new))
        };

        let excluded: Vec<_> = old.excluded.iter().filter_map(new_slot).collect();
        let mut dropped = old.excluded.len() - excluded.len();
        let excluded = excluded.iter().map(|slot| slot.entry(Property::Exdate));
        document.change(old.index, |component| set(component, &Property::Exdate, excluded));
        for exception in &exceptions {
            let Some((slot, new)) =
                exception.replaces.as_ref().and_then(|slot| Some((slot, new_slot(slot)?)))
            else {
                document.remove(exception.index);
                dropped += 1;
                continue;
            };
            document.change(exception.index, |component| {
                let range = component.property(&Property::RecurrenceId).and_then(|entry| {
                    entry
                        .params
                        .iter()
                        .find(|it| it.name == calcard::icalendar::ICalendarParameterName::Range)
                        .cloned()
                });
                set_time(component, Property::RecurrenceId, &new);
                component
                    .properties_mut(&Property::RecurrenceId)
                    .for_each(|entry| entry.params.extend(range.clone()));
                let usual_end = slot.plus_length(&old.start, &old.end);
                if exception.start.names_same(slot) && exception.end.names_same(&usual_end) {
                    set_times(component, &new, &new.plus_length(&series.start, &series.end));
                    people::ask_again(component, &self.me);
                }
            });
        }
        Ok(dropped)
    }

    /// Each attendee gets only those of `events` that list them (RFC 5546 §3.7.1), since a guest
    /// of one date is not meant to read the series, nor the series' guests that date.
    fn invitations(&self, document: &Document, events: &[Event]) -> Result<Vec<Notice>> {
        let mut groups: Vec<(Vec<bool>, Vec<Person>)> = Vec::new();
        for person in attendees(events) {
            let is_in = |event: &Event| event.attendee(&person.address).is_some();
            let share: Vec<_> = events.iter().map(is_in).collect();
            match groups.iter_mut().find(|(same, _)| *same == share) {
                Some((_, people)) => people.push(person),
                None => groups.push((share, vec![person])),
            }
        }
        let mut notices = Vec::new();
        for (share, people) in groups {
            let (theirs, others): (Vec<_>, Vec<_>) =
                events.iter().zip(share).partition(|(_, is_theirs)| *is_theirs);
            let mut message = document.message(theirs.into_iter().map(|(event, _)| event));
            if let Some(series) = message.series()? {
                let slots = others.iter().filter_map(|(event, _)| event.replaces.as_ref());
                let excluded = slots.map(|slot| slot.entry(Property::Exdate));
                message.change(series.index, |series| series.entries.extend(excluded));
            }
            notices.extend(self.notices(&message, Method::Request, &people)?);
        }
        Ok(notices)
    }

    fn cancellations(
        &self,
        document: &Document,
        event: &Event,
        to: &[Person],
        sequence: i64,
    ) -> Result<Vec<Notice>> {
        let mut message = document.message([event]);
        message.change_all(|component| {
            revise(component, sequence);
            set_value(component, Property::Status, ICalendarStatus::Cancelled);
        });
        self.notices(&message, Method::Cancel, to)
    }

    /// Those who are no longer invited learn nothing of what the event has become.
    fn uninvitations(
        &self,
        document: &Document,
        old: &Event,
        to: &[Person],
        sequence: i64,
    ) -> Result<Vec<Notice>> {
        let mut message = document.message([old]);
        message.change_all(|component| {
            let kept = [Property::Uid, Property::RecurrenceId, Property::Organizer];
            component.entries.retain(|entry| kept.contains(&entry.name));
            set_times(component, &old.start, &old.end);
            set_value(component, Property::Summary, old.title.as_str());
            people::invite(component, &self.me, to);
            revise(component, sequence);
        });
        self.notices(&message, Method::Cancel, to)
    }
}

fn attendees(events: &[Event]) -> Vec<Person> {
    events.iter().flat_map(|event| event.attendees.clone()).collect()
}

/// Higher than any that attendees hold, so that their programs take the change.
fn next_sequence(document: &Document) -> Result<i64> {
    Ok(document.events()?.iter().map(|event| event.sequence).max().unwrap_or(0).saturating_add(1))
}

fn revise(component: &mut Component, sequence: i64) {
    set_value(component, Property::Sequence, sequence);
    set(component, &Property::LastModified, None);
    stamp(component);
}
