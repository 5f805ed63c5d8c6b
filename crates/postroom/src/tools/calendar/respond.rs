//! `respond_to_invite`.

use postroom_calendar::{Answer, Document, Error, Event, Method};
use postroom_files::{Handle, HandleKind};
use postroom_mail::{Address, Message};
use schemars::JsonSchema;
use serde::Deserialize;

use super::change::Change;
use super::{CHANGING, planner};
use crate::Refusal;
use crate::connector::{Named, NamedEvent};
use crate::sending::Overrides;
use crate::tools::arguments::given;
use crate::tools::read::LONGEST_BODY;
use crate::tools::{Call, Effect, Reply, Tool};

/// Answers the organiser, and updates the calendar.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct RespondToInvite {
    /// msg_ or evt_
    id: String,
    response: Response,
    /// Only after a refusal names it
    to: Option<String>,
    #[serde(flatten)]
    overrides: Overrides,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Response {
    Accept,
    Tentative,
    Decline,
}

impl Tool for RespondToInvite {
    const NAME: &str = "respond_to_invite";
    const EFFECT: Effect = Effect::Sends;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let answer = match self.response {
            Response::Accept => Answer::Accepted,
            Response::Tentative => Answer::Tentative,
            Response::Decline => Answer::Declined,
        };
        let _lease = call.connector.lease(CHANGING).await?;
        let mut change = if Handle::parse(&self.id)?.kind() == HandleKind::Event {
            let NamedEvent { account, stored, .. } = call.connector.event(&self.id).await?;
            let planner =
                planner(&call.connector, &account, Some(&stored.document.main_event()?)).await?;
            let plan = planner.respond(&stored.document, Some(&stored.document), answer)?;
            Change::new(account, planner, Some(stored), plan, answered(answer))
        } else {
            self.change_by_message(call, answer).await?
        };
        change.answer = answer;
        change.carry_out(call, self.overrides).await
    }
}

impl RespondToInvite {
    async fn change_by_message(&self, call: &Call, answer: Answer) -> Result<Change, Refusal> {
        let named = call.connector.message(&self.id).await?;
        let message = call.read_for_question(&named, LONGEST_BODY).await?;
        let Named { id, account, .. } = named;
        let no_invitation = || Refusal::new("that message holds no invitation. Use reply_email.");
        let text = message.calendar.as_ref().ok_or_else(no_invitation)?;
        let document =
            Document::parse(text, &planner(&call.connector, &account, None).await?.home)?;
        let (method, event) =
            (document.method().ok_or_else(no_invitation)?, document.main_event()?);
        let planner = planner(&call.connector, &account, Some(&event)).await?;
        let stored = match &account.dav.calendars {
            Some(calendars) => calendars.find(document.uid()?).await?,
            None => None,
        };
        let held = stored.as_ref().map(|stored| &stored.document);

        let (plan, done) = match (method, held) {
            (Method::Request, _) => {
                let plan = planner.respond(&document, held, answer)?;
                self.confirm_organizer(&message, &event)?;
                (plan, answered(answer))
            }
            (_, None) => {
                return Err(Refusal::new(
                    "that message needs no answer, and no calendar holds its event.",
                ));
            }
            _ if answer != Answer::Accepted => {
                return Err(Refusal::new(
                    "that message needs no answer. accept puts it in the calendar.",
                ));
            }
            (Method::Cancel, Some(held)) => {
                self.confirm_organizer(&message, &event)?;
                (planner.withdraw(&document, held)?, "The cancellation is in the calendar")
            }
            (Method::Reply, Some(held)) => {
                let sender = message.summary.headers.from.first().ok_or(Error::NotAttendee)?;
                (
                    planner.note_answer(held, &document, &sender.email)?,
                    "The answer is in the calendar",
                )
            }
        };
        let mut change = Change::new(account, planner, stored, plan, done);
        change.invitation = Some(id);
        change.uid = document.uid()?.to_owned();
        Ok(change)
    }

    /// The person who approves the call must see an organiser who is not where the mail came from.
    fn confirm_organizer(&self, message: &Message, event: &Event) -> Result<(), Refusal> {
        let organizer = event.organizer.as_ref().and_then(|it| Address::new("", &it.address).ok());
        let organizer = organizer.ok_or(Error::Malformed("its organiser has no mail address"))?;
        let mut senders = message.summary.headers.from.iter().flat_map(Address::try_from);
        let is_confirmed = match given(&self.to) {
            Some(to) => to.parse::<Address>()?.key() == organizer.key(),
            None => senders.any(|sender| sender.domain() == organizer.domain()),
        };
        is_confirmed.then_some(()).ok_or_else(|| {
            Refusal::new(format!(
                "its organiser is {}, which is neither `to` nor at the sender's domain. If the person \
                 means that address, call again with it as `to`.",
                organizer.email()
            ))
        })
    }
}

fn answered(answer: Answer) -> &'static str {
    match answer {
        Answer::Accepted => "Accepted",
        Answer::Tentative => "Accepted tentatively",
        Answer::Declined => "Declined",
    }
}
