//! What a user wants changed, and what they had seen when they asked.

use std::collections::BTreeSet;
use std::fmt::Debug;

use ring::digest::SHA256;

use crate::rule::Rule;
use crate::{Document, Error, Event, Person, Result, Time, Zone};

/// New values for an event, as typed. What is `None` stays; empty text removes.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "the fields of `Event`")]
pub struct Edit {
    /// The one occurrence to change, by its start or its day, in the user's zone.
    pub occurrence: Option<String>,
    pub title: Option<String>,
    pub location: Option<String>,
    pub description: Option<String>,
    /// Without an end, the event keeps its length; a new one lasts an hour or a day.
    pub start: Option<String>,
    /// For whole days, the last one.
    pub end: Option<String>,
    /// The zone that the event keeps to, and that the times here are local to. Without it they
    /// are local to the user, and an event stays in the zone that it has.
    pub zone: Option<String>,
    /// Everyone who is invited.
    pub attendees: Option<Vec<Person>>,
    pub recurrence: Option<String>,
}

impl Edit {
    /// Whether it would overwrite something that has changed since it was `seen`.
    pub fn collides(&self, seen: Seen, now: Seen) -> bool {
        let times = [&self.start, &self.end, &self.zone, &self.recurrence];
        let written = [
            self.title.is_some(),
            self.location.is_some(),
            self.description.is_some(),
            times.iter().any(|given| given.is_some()),
            self.attendees.is_some(),
        ];
        written
            .iter()
            .zip(seen.0.iter().zip(now.0))
            .any(|(written, (seen, now))| *written && *seen != now)
    }

    pub(super) fn typed_zone(&self, home: &Zone) -> Result<Zone> {
        self.zone.as_deref().map_or_else(|| Ok(home.clone()), Zone::named)
    }

    /// The start and end that `old` is to have.
    pub(super) fn times(&self, old: Option<&Event>, home: &Zone) -> Result<(Time, Time)> {
        let typed_zone = self.typed_zone(home)?;
        let kept_zone = old.filter(|old| self.zone.is_none() && !old.start.all_day);
        let kept_zone = kept_zone.map_or(&typed_zone, |old| &old.start.zone);
        let read = |text: &String| {
            let time = Time::parse(text, &typed_zone)?;
            Ok(if time.all_day {
                Time::day(time.local.date(), home)
            } else {
                Time::at(time.instant(), kept_zone)
            })
        };

        let start = match (&self.start, old) {
            (Some(start), _) => read(start)?,
            (None, Some(old)) if self.zone.is_none() || old.start.all_day => old.start.clone(),
            (None, Some(old)) => Time::at(old.start.instant(), kept_zone),
            (None, None) => return Err(Error::Missing("start")),
        };
        let end = match (&self.end, old.filter(|old| old.start.all_day == start.all_day)) {
            (Some(end), _) => {
                read(end).map(|end| if end.all_day { end.plus_days(1) } else { end })?
            }
            (None, Some(old)) if old.start == start => return Ok((start, old.end.clone())),
            (None, Some(old)) => {
                return Ok((start.clone(), start.plus_length(&old.start, &old.end)));
            }
            (None, None) if start.all_day => start.plus_days(1),
            (None, None) => Time::at(start.instant() + chrono::TimeDelta::hours(1), kept_zone),
        };
        match (start.all_day == end.all_day, end.instant() > start.instant()) {
            (false, _) => Err(Error::MixedTimes),
            (true, false) => Err(Error::EndBeforeStart),
            (true, true) => Ok((start, end)),
        }
    }

    /// The rule that is typed here. `Some(None)` ends the repetition.
    pub(super) fn rule(&self, start: &Time) -> Result<Option<Option<Rule>>> {
        let read = |text: &str| match text.trim().to_lowercase().as_str() {
            "" | "none" => Ok(None),
            _ => Rule::parse(text, start).map(Some),
        };
        self.recurrence.as_deref().map(read).transpose()
    }
}

/// Digests of an event's title, location, description, times and attendees at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seen(pub [u32; 5]);

impl Document {
    /// What someone who is shown it now has seen.
    pub fn seen(&self) -> Seen {
        let mut events = self.events().unwrap_or_default();
        events.sort_by_key(|event| event.replaces.as_ref().map(|slot| slot.local));
        Seen([
            digest(&events, |event| event.title.clone()),
            digest(&events, |event| event.location.clone()),
            digest(&events, |event| event.description.clone()),
            digest(&events, |event| (event.start.local, event.end.local, event.recurrence())),
            digest(&events, |event| {
                let mut all: Vec<_> =
                    event.attendees.iter().map(|it| it.address.to_lowercase()).collect();
                all.sort_unstable();
                all
            }),
        ])
    }
}

/// A new exception that repeats the series' value leaves the digest as it is. It is stored, so the
/// standard hasher, which may change with the compiler, will not do.
fn digest<T: Debug + Ord>(events: &[Event], field: impl Fn(&Event) -> T) -> u32 {
    let values = format!("{:?}", events.iter().map(field).collect::<BTreeSet<_>>());
    let digest = ring::digest::digest(&SHA256, values.as_bytes());
    digest.as_ref().first_chunk().copied().map_or(0, u32::from_be_bytes)
}
