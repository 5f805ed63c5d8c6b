//! `save_event` and `cancel_event`.

use postroom_calendar::{Answer, Edit, Person};
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Change;
use super::{CHANGING, planner, without_calendar};
use crate::Refusal;
use crate::connector::{Connector, NamedEvent};
use crate::sending::{self, Item, Overrides};
use crate::tools::arguments::given;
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

        let _lease = call.connector.lease(CHANGING).await?;
        let change = match given(&self.id) {
            Some(id) => {
                let event = call.connector.event(id).await.map_err(|it| it.about("id"))?;
                Change::update(call, event, &edit).await?
            }
            None => Change::create(call, &edit, self.overrides).await?,
        };
        change.with_content(edit.description, files)?.carry_out(call, self.overrides).await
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
        let _lease = call.connector.lease(CHANGING).await?;
        let NamedEvent { account, stored, .. } = call.connector.event(&self.id).await?;
        let planner =
            planner(&call.connector, &account, Some(&stored.document.main_event()?)).await?;
        let plan = planner.cancel(&stored.document, given(&self.occurrence))?;
        let done =
            if plan.document.is_some() { "That occurrence is cancelled" } else { "Cancelled" };
        let mut change = Change::new(account, planner, Some(stored), plan, done);
        change.answer = Answer::Declined;
        change.carry_out(call, self.overrides).await
    }
}
