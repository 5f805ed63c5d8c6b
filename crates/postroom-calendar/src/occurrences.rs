//! A series and its exceptions, as the occurrences that they add up to.

use std::collections::BTreeSet;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};

use crate::{Document, Error, Event, Result, Span, Time};

/// One time that an event takes place.
#[derive(Clone, Debug)]
pub struct Occurrence {
    /// What it is.
    pub event: Arc<Event>,
    /// When it starts.
    pub start: Time,
    /// When it is over.
    pub end: Time,
    /// Its place in its series, which stays the same when it is moved.
    pub slot: Option<Time>,
}

impl Occurrence {
    /// The time that it takes.
    pub fn span(&self) -> Span {
        self.start.instant()..self.end.instant()
    }

    /// Whether some of it lies in `window`.
    pub fn overlaps(&self, window: &Span) -> bool {
        let span = self.span();
        span.start < window.end && (span.end > window.start || span.start == window.start)
    }

    fn only(event: Arc<Event>) -> Self {
        let (start, end, slot) = (event.start.clone(), event.end.clone(), event.replaces.clone());
        Self { event, start, end, slot }
    }
}

impl Document {
    /// The occurrences that overlap `window`, in order, less those that are cancelled.
    pub fn occurrences(&self, window: &Span) -> Result<Vec<Occurrence>> {
        let events = self.events()?.into_iter().map(Arc::new);
        let (exceptions, series): (Vec<_>, Vec<_>) =
            events.partition(|event| event.replaces.is_some());
        let mut found: Vec<_> = exceptions.iter().cloned().map(Occurrence::only).collect();
        // One UID has one series (RFC 4791 §4.1).
        match series.into_iter().next() {
            Some(series) if series.cancelled => return Ok(Vec::new()),
            Some(series) => {
                let excluded = Slots::of(&series.excluded);
                found.retain(|each| !each.slot.as_ref().is_some_and(|slot| excluded.has(slot)));
                found.extend(expand(&series, &exceptions, window)?);
            }
            None => {}
        }
        found.retain(|occurrence| !occurrence.event.cancelled && occurrence.overlaps(window));
        found.sort_by_cached_key(|occurrence| occurrence.start.instant());
        Ok(found)
    }

    /// The occurrence that starts at `named`, or on that day, or did before it was moved.
    pub(crate) fn occurrence(&self, named: &Time) -> Result<Occurrence> {
        let is_named = |time: &Time| match named.all_day && !time.all_day {
            true => named.zone.local(time.instant()).date() == named.local.date(),
            false => time.names_same(named),
        };
        let mut found =
            self.occurrences(&(named.plus_days(-1).instant()..named.plus_days(2).instant()))?;
        found.retain(|occurrence| is_named(&occurrence.start));
        if found.is_empty() {
            let moved = self.events()?.into_iter();
            let moved = moved
                .filter(|event| !event.cancelled && event.replaces.as_ref().is_some_and(is_named));
            found.extend(moved.map(Arc::new).map(Occurrence::only));
        }
        match (found.pop(), found.is_empty()) {
            (Some(occurrence), true) => Ok(occurrence),
            (Some(_), false) => Err(Error::SeveralOccurrences(named.to_string())),
            (None, _) => Err(Error::NoOccurrence(named.to_string())),
        }
    }
}

/// The occurrences near `window` that no exception stands in for.
fn expand(
    series: &Arc<Event>,
    exceptions: &[Arc<Event>],
    window: &Span,
) -> Result<Vec<Occurrence>> {
    if !series.repeats() && exceptions.is_empty() {
        return Ok(vec![Occurrence::only(series.clone())]);
    }
    let zone = &series.start.zone;
    // An exception with RANGE=THISANDFUTURE moves all later occurrences as it moves its own.
    let mut shifts: Vec<_> = (exceptions.iter().filter(|event| event.replaces_later_ones))
        .filter_map(|event| {
            let from = event.replaces.as_ref()?.instant();
            Some((from, zone.local(event.start.instant()) - zone.local(from), event))
        })
        .collect();
    shifts.sort_by_key(|shift| shift.0);
    let reach = |event: &Event| event.end.instant() - event.start.instant() + TimeDelta::days(1);
    let margin = shifts.iter().map(|(_, by, event)| by.abs() + reach(event));
    let margin = margin.fold(reach(series), TimeDelta::max);

    let ruled = match &series.rule {
        Some(rule) => rule.expand(&series.start, window.end.naive_utc() + margin)?,
        None => Vec::new(),
    };
    let ruled = ruled.into_iter().filter(|local| *local + margin >= window.start.naive_utc());
    let slots =
        ruled.chain([series.start.local]).map(|local| (series.start.with_local(local), None));

    let replaced = exceptions.iter().filter_map(|event| event.replaces.as_ref());
    let mut taken = Slots::of(series.excluded.iter().chain(replaced));
    let slots = slots.chain(series.added.iter().cloned()).filter(|(slot, _)| taken.insert(slot));
    let occurrences = slots.map(|(slot, end)| {
        let passed = shifts.partition_point(|shift| shift.0 <= slot.instant());
        let (start, event) = match passed.checked_sub(1).and_then(|last| shifts.get(last)) {
            Some((_, by, event)) => (slot.with_local(slot.local + *by), *event),
            None => (slot.clone(), series),
        };
        let end = end.unwrap_or_else(|| start.plus_length(&event.start, &event.end));
        Occurrence { event: event.clone(), start, end, slot: Some(slot) }
    });
    Ok(occurrences.collect())
}

/// A set of places in a series, under the equality of [`Time::names_same`].
#[derive(Default)]
struct Slots {
    instants: BTreeSet<DateTime<Utc>>,
    whole_days: BTreeSet<NaiveDate>,
    all_days: BTreeSet<NaiveDate>,
}

impl Slots {
    fn of<'a>(times: impl IntoIterator<Item = &'a Time>) -> Self {
        let mut slots = Self::default();
        for time in times {
            slots.insert(time);
        }
        slots
    }

    fn has(&self, time: &Time) -> bool {
        match time.all_day {
            true => self.all_days.contains(&time.local.date()),
            false => {
                self.whole_days.contains(&time.local.date())
                    || self.instants.contains(&time.instant())
            }
        }
    }

    /// Returns whether it is new.
    fn insert(&mut self, time: &Time) -> bool {
        let is_new = !self.has(time);
        self.all_days.insert(time.local.date());
        match time.all_day {
            true => self.whole_days.insert(time.local.date()),
            false => self.instants.insert(time.instant()),
        };
        is_new
    }
}
