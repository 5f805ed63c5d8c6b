//! `save_event` and `cancel_event`, and carrying out any change to an event.

use std::sync::Arc;

use postroom_calendar::{
    Answer, Edit, Error, Event, Method, Notice, Person, Plan, Planner, Stored,
};
use postroom_files::{Handle, HandleKind};
use postroom_read::{Findings, fence, one_line};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{planner, without_calendar, words};
use crate::Refusal;
use crate::connector::{Account, Connector, NamedEvent};
use crate::sending::{self, Announcement, Basis, CalendarWrite, Fields, Item, Overrides};
use crate::tools::search::given;
use crate::tools::{Call, Effect, Reply, Tool};

/// Books an event and invites its attendees. With id: changes only what is given, and tells them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SaveEvent {
    id: Option<String>,
    /// Its listed start, to change one of a series
    occurrence: Option<String>,
    title: Option<String>,
    /// ISO 8601, local to timeZone. Dates for whole days
    start: Option<String>,
    end: Option<String>,
    time_zone: Option<String>,
    location: Option<String>,
    description: Option<String>,
    /// All of their addresses
    attendees: Option<Vec<String>>,
    /// RRULE, or "none"
    recurrence: Option<String>,
    attachments: Option<Vec<Item>>,
    #[serde(flatten)]
    overrides: Overrides,
}

impl Tool for SaveEvent {
    const NAME: &str = "save_event";
    const EFFECT: Effect = Effect::Sends;
    const TAKES_ACCOUNT: bool = true;

    fn unavailable(connector: &Connector) -> Option<&'static str> {
        without_calendar(connector)
    }

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let edit = self.edit()?;
        let typed = [&edit.title, &edit.location, &edit.description]
            .map(|it| it.clone().unwrap_or_default());
        call.connector.refuse_credentials(&typed.join("\n")).await?;
        let files = self.attachments.filter(|items| !items.is_empty());
        if files.is_some() && edit.attendees.is_none() {
            return Err(Refusal::new(
                "files go with the invitations, so give `attendees`: all who get them.",
            ));
        }

        let mut change = match given(&self.id) {
            Some(id) => {
                Change::update(call.connector.event(id).await.map_err(|it| it.about("id"))?, &edit)
                    .await?
            }
            None => Change::create(call, &edit, self.overrides).await?,
        };
        if files.is_some() && !change.plan.notices.iter().any(|it| it.method == Method::Request) {
            return Err(Refusal::new("files go with the invitations, and nobody else is invited."));
        }
        (change.description, change.files) = (edit.description, files);
        change.carry_out(call, self.overrides).await
    }
}

impl SaveEvent {
    /// Some hosts fill every argument, so an empty one changes nothing, and `none` removes.
    fn edit(&self) -> Result<Edit, Refusal> {
        let text = |argument| given(argument).map(str::to_owned);
        let removable = |argument| {
            text(argument)
                .map(|it| if it.eq_ignore_ascii_case("none") { String::new() } else { it })
        };
        let attendees = sending::typed_addresses(self.attendees.as_deref().unwrap_or_default());
        let attendees =
            attendees.map_err(|refusal| refusal.about("attendees"))?.into_iter().map(|one| {
                Person {
                    name: one.name().to_owned(),
                    address: one.email().to_owned(),
                    ..Person::default()
                }
            });
        let edit = Edit {
            occurrence: text(&self.occurrence),
            title: text(&self.title),
            location: removable(&self.location),
            description: removable(&self.description),
            start: text(&self.start),
            end: text(&self.end),
            zone: text(&self.time_zone),
            attendees: Some(attendees.collect::<Vec<_>>()).filter(|all| !all.is_empty()),
            recurrence: text(&self.recurrence),
        };
        match (given(&self.id), &edit.occurrence) {
            (None, Some(_)) => Err(Refusal::new("`occurrence` needs the `id` of its series.")),
            _ if edit
                .attendees
                .as_ref()
                .is_some_and(|all| all.len() > sending::MOST_RECIPIENTS) =>
            {
                Err(Refusal::new(format!("attendees: the limit is {}.", sending::MOST_RECIPIENTS)))
            }
            _ => Ok(edit),
        }
    }
}

/// Cancels an event and tells its attendees. Declines someone else's.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct CancelEvent {
    id: String,
    /// Its listed start, to cancel one of a series
    occurrence: Option<String>,
    #[serde(flatten)]
    overrides: Overrides,
}

impl Tool for CancelEvent {
    const NAME: &str = "cancel_event";
    const EFFECT: Effect = Effect::Sends;

    fn unavailable(connector: &Connector) -> Option<&'static str> {
        without_calendar(connector)
    }

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let NamedEvent { account, stored, .. } = call.connector.event(&self.id).await?;
        let planner = planner(&account, Some(&stored.document.main_event()?)).await?;
        let plan = planner.cancel(&stored.document, given(&self.occurrence))?;
        let done =
            if plan.document.is_some() { "That occurrence is cancelled" } else { "Cancelled" };
        let change = Change::new(account, planner, Some(stored), plan, done);
        Change { answer: Answer::Declined, ..change }.carry_out(call, self.overrides).await
    }
}

/// A plan, with all that its messages and its result say.
pub(super) struct Change {
    account: Arc<Account>,
    planner: Planner,
    old: Option<Stored>,
    plan: Plan,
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
        let (done, answer) = (done.to_owned(), Answer::Accepted);
        Self {
            account,
            planner,
            old,
            plan,
            done,
            answer,
            invitation: None,
            description: None,
            files: None,
        }
    }

    async fn create(call: &Call, edit: &Edit, overrides: Overrides) -> Result<Self, Refusal> {
        let (account, calendars) = (&call.account, call.account.calendars()?);
        let planner = planner(account, None).await?;
        let random = Handle::random(HandleKind::Event);
        let plan = planner
            .create(&format!("{}@{}", random.digits(), account.settings.address.domain()), edit)?;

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
            count => format!("Saved, at the same time as {count} other event(s)"),
        };
        Ok(Self::new(account.clone(), planner, None, plan, &done))
    }

    async fn update(
        NamedEvent { account, stored, seen }: NamedEvent,
        edit: &Edit,
    ) -> Result<Self, Refusal> {
        if edit.collides(seen, stored.document.seen()) {
            return Err(Error::Conflict.into());
        }
        let planner = planner(&account, Some(&stored.document.main_event()?)).await?;
        let plan = planner.update(&stored.document, edit)?;
        let done = match plan.dropped_exceptions {
            0 if plan.event.replaces.is_some() => "That occurrence is changed".to_owned(),
            0 => "Changed".to_owned(),
            count => format!("Changed, less {count} exception(s) on days that it no longer has"),
        };
        Ok(Self::new(account, planner, Some(stored), plan, &done))
    }

    pub(super) async fn carry_out(
        self,
        call: &Call,
        overrides: Overrides,
    ) -> Result<Reply, Refusal> {
        let (account, new) = (&self.account, self.plan.document.as_ref());
        let mut announcements = Vec::new();
        for notice in &self.plan.notices {
            announcements.push(self.announcement(call, notice).await?);
        }
        let write = account.dav.calendars.as_ref();
        let write = write.map(|calendars| CalendarWrite { calendars, old: self.old.as_ref(), new });
        let announced = sending::announce(call, &announcements, write, overrides).await?;

        // From here on the change is made, and nothing that fails may say otherwise.
        let mut text = self.done.clone();
        if let Some((url, document)) = announced.url.zip(new) {
            text.extend(account.event_id(&url).map(|id| format!(": {id}")));
            call.connector.record_events(account, vec![(url, document.seen())]).await.ok();
        }
        text += if announcements.is_empty() { ". Nothing was sent.\n" } else { ".\n" };
        let mut findings = Findings::default();
        words::scan(&mut findings, "the event", &self.plan.event);
        if findings.is_flagged() && !self.planner.organizes(&self.plan.event) {
            text += &findings.warnings();
            sending::plant(&call.connector, &"an event", findings.contacts(), None).await.ok();
        }
        text += &fence(&words::essentials(&self.plan.event, &self.planner.home));
        Ok((text + &announced.report).into())
    }

    async fn announcement(&self, call: &Call, notice: &Notice) -> Result<Announcement, Refusal> {
        let event = &notice.event;
        let mut summary = words::essentials(event, &event.start.zone);
        let mut fields =
            Fields { from: Some(self.planner.me.address.clone()), ..Fields::default() };
        let label = match (notice.method, self.answer) {
            (Method::Request, _) => {
                fields.body.clone_from(&self.description);
                fields.attachments.clone_from(&self.files);
                summary
                    .extend(self.description.is_none().then(|| format!("\n{}", event.description)));
                if self.old.is_some() { "Updated invitation" } else { "Invitation" }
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
        Announcement::prepare(call, &self.account, basis, fields, notice, summary.trim_end()).await
    }
}
