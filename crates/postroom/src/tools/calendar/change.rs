//! Carrying out a change to an event: the calendar, the messages and the result.

use std::sync::Arc;

use postroom_calendar::{
    Answer, Document, Edit, Error, Event, Method, Notice, Person, Plan, Planner, Stored, Zone,
};
use postroom_files::{Handle, counted, random_digits};
use postroom_read::{Findings, fence, one_line};

use super::{planner, words};
use crate::Refusal;
use crate::connector::{Account, NamedEvent};
use crate::sending::{
    self, Announcement, Basis, CalendarChange, EventText, Fields, Item, Overrides,
};
use crate::tools::{Call, Reply};

/// A plan, with all that its messages and its result say.
pub(super) struct Change {
    account: Arc<Account>,
    planner: Planner,
    old: Option<Stored>,
    plan: Plan,
    pub(super) uid: String,
    /// How the result begins.
    done: String,
    /// What an answer to the organiser says.
    pub(super) answer: Answer,
    /// The message that the answer is to.
    pub(super) invitation: Option<Handle>,
    /// New words, which the model wrote.
    description: Option<String>,
    files: Option<Vec<Item>>,
}

impl Change {
    pub(super) fn new(
        account: Arc<Account>,
        planner: Planner,
        old: Option<Stored>,
        plan: Plan,
        done: &str,
    ) -> Self {
        let document = plan.document.as_ref().or(old.as_ref().map(|old| &old.document));
        let uid = document.and_then(|document| document.uid().ok()).unwrap_or_default().to_owned();
        let (done, answer) = (done.to_owned(), Answer::Accepted);
        Self {
            account,
            planner,
            old,
            plan,
            uid,
            done,
            answer,
            invitation: None,
            description: None,
            files: None,
        }
    }

    pub(super) async fn create(
        call: &Call,
        edit: &Edit,
        overrides: Overrides,
    ) -> Result<Self, Refusal> {
        let (account, calendars) = (&call.account, call.account.calendars()?);
        let planner = planner(&call.connector, account, None).await?;
        let uid = format!("{}@{}", random_digits(), account.settings.address.domain());
        let plan = planner.create(&uid, edit)?;
        let Event { title, start, end, .. } = &plan.event;
        let mut others = calendars.list(&(start.instant()..end.instant())).await?.occurrences;
        let twin = others
            .iter()
            .find(|(it, _)| it.event.title == *title && it.start.instant() == start.instant());
        if let Some((_, twin)) = twin.filter(|_| !overrides.again) {
            call.connector
                .record_events(account, vec![(twin.url.clone(), twin.document.seen())])
                .await?;
            return Err(Refusal::outcome(format!(
                "Already saved: {} has this title and start, so nothing was booked or sent. Give that id to \
                 change it, or again: true for a second event.",
                account.event_id(&twin.url)?
            )));
        }
        others.retain(|(other, _)| other.event.keeps_busy(&planner.me.address));
        let done = match others.len() {
            0 => "Saved".to_owned(),
            count => format!("Saved, at the same time as {}", counted(count, "other event")),
        };
        Ok(Self::new(account.clone(), planner, None, plan, &done))
    }

    pub(super) async fn update(
        call: &Call,
        NamedEvent { account, stored, seen }: NamedEvent,
        edit: &Edit,
    ) -> Result<Self, Refusal> {
        if edit.collides(seen, stored.document.seen()) {
            return Err(Error::Conflict.into());
        }
        let planner =
            planner(&call.connector, &account, Some(&stored.document.main_event()?)).await?;
        let plan = planner.update(&stored.document, edit)?;
        let done = match plan.dropped_exceptions {
            0 if plan.event.replaces.is_some() => "That occurrence is changed".to_owned(),
            0 => "Changed".to_owned(),
            count => format!(
                "Changed, less {} on days that it no longer has",
                counted(count, "exception")
            ),
        };
        Ok(Self::new(account, planner, Some(stored), plan, &done))
    }

    /// Adds what the model wrote or attached for the invitations.
    pub(super) fn with_content(
        self,
        description: Option<String>,
        files: Option<Vec<Item>>,
    ) -> Result<Self, Refusal> {
        if files.is_some() && !self.plan.notices.iter().any(|it| it.method == Method::Request) {
            return Err(Refusal::new("files go with the invitations, and nobody else is invited."));
        }
        Ok(Self { description, files, ..self })
    }

    pub(super) async fn carry_out(
        self,
        call: &Call,
        overrides: Overrides,
    ) -> Result<Reply, Refusal> {
        let (account, new) = (&self.account, self.plan.document.as_ref());
        let call = &call.for_account(account);
        let mut announcements = Vec::new();
        for notice in &self.plan.notices {
            announcements.push(self.announcement(call, notice).await?);
        }
        let calendars = account.dav.calendars.as_ref();
        let change = CalendarChange {
            calendars,
            uid: &self.uid,
            old: self.old.as_ref(),
            new,
            alters_calendar: calendars.is_some() && self.alters_event(),
        };
        let announced = sending::announce(call, announcements, &change, overrides).await?;

        // From here on the change is made, and nothing that fails may say otherwise.
        let mut text = self.done.clone();
        if let Some((url, document)) = announced.url.zip(new) {
            text.extend(account.event_id(&url).map(|id| format!(": {id}")));
            call.connector.record_events(account, vec![(url, document.seen())]).await.ok();
        }
        text += if self.plan.notices.is_empty() { ". Nothing was sent.\n" } else { ".\n" };
        let mut findings = Findings::default();
        words::scan(&mut findings, "the event", &self.plan.event);
        if findings.is_flagged() && !self.planner.organizes(&self.plan.event) {
            text += &findings.warnings();
            sending::plant(&call.connector, &"an event", findings.contacts(), None).await.ok();
        }
        text += &fence(&words::essentials(&self.plan.event, &self.planner.home));
        Ok((text + &announced.report).into())
    }

    /// Whether the event, or the user's answer to it, is to differ from what the calendar holds.
    fn alters_event(&self) -> bool {
        let state = |document: &Document| {
            let events = document.events().unwrap_or_default();
            let me = &self.planner.me.address;
            let answers: Vec<_> = events.iter().map(|event| event.attendee(me)?.answer).collect();
            (document.seen(), answers)
        };
        self.old.as_ref().map(|old| state(&old.document)) != self.plan.document.as_ref().map(state)
    }

    /// Whether any of `people` was invited before.
    fn has_told_any(&self, people: &[Person]) -> bool {
        let mut events = self.old.iter().flat_map(|old| old.document.events().unwrap_or_default());
        events.any(|event| people.iter().any(|person| event.attendee(&person.address).is_some()))
    }

    async fn announcement(&self, call: &Call, notice: &Notice) -> Result<Announcement, Refusal> {
        let event = &notice.event;
        // An event keeps the zone that its organiser chose, if that has a name that people know.
        let chosen = Zone::named(&event.start.zone.to_string()).ok();
        let chosen = chosen.filter(|zone| *zone != Zone::UTC && notice.method != Method::Reply);
        let zone = chosen.as_ref().unwrap_or(&self.planner.home);
        let mut summary = words::essentials(event, zone);
        let mut fields =
            Fields { from: Some(self.planner.me.address.clone()), ..Fields::default() };
        let label = match (notice.method, self.answer) {
            (Method::Request, _) => {
                // A guest of one date may have a description that is not the series'.
                if event.description == self.plan.event.description {
                    fields.body.clone_from(&self.description);
                }
                fields.attachments.clone_from(&self.files);
                summary.extend(fields.body.is_none().then(|| format!("\n{}", event.description)));
                if self.has_told_any(&notice.to) { "Updated invitation" } else { "Invitation" }
            }
            (Method::Cancel, _) => "Cancelled",
            (Method::Reply, Answer::Accepted) => "Accepted",
            (Method::Reply, Answer::Tentative) => "Tentative",
            (Method::Reply, Answer::Declined) => "Declined",
        };
        fields.subject = Some(format!("{label}: {}", one_line(&event.title, 200)));
        let basis = match &self.invitation {
            Some(id) => Basis::Reply { id: id.to_string(), all: false },
            None => Basis::New,
        };
        let text = EventText {
            title: event.title.clone(),
            details: summary.trim_end().to_owned(),
            exceptions: (notice.exceptions.iter())
                .map(|one| {
                    words::essentials(one, zone)
                        + &words::labelled([("Notes", one.description.clone())])
                })
                .collect(),
            takes_files: notice.method == Method::Request,
        };
        Announcement::prepare(call, basis, fields, notice, text).await
    }
}
