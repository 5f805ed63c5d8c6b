//! Putting a question to the person, in a form that their host shows (elicitation).

use std::collections::BTreeMap;
use std::time::Duration;

use postroom_state::Memo;
use rmcp::model::{
    CallToolRequestParams, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, ElicitationSchema, ErrorCode, InputRequest, InputRequiredResult,
    ServerRequest,
};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{RoleServer, ServiceError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_stateless;
use crate::approval::{Answer, Detail, Question};
use crate::call::CallContext;
use crate::fingerprint::Fingerprint;
use crate::{Connector, Refusal};

/// The forms of a host that can show one.
pub(super) struct Forms<'a> {
    connector: &'a Connector,
    context: &'a RequestContext<RoleServer>,
}

/// What came of asking.
pub(super) enum Step {
    Answered(Answer),
    /// The host is to show this, and to make the call again with the answer.
    Deferred(InputRequiredResult),
    /// The host declared forms, and has none.
    Unsupported,
}

impl<'a> Forms<'a> {
    /// `None` if no form can be shown for this request, or none is wanted.
    pub(super) fn of(
        connector: &'a Connector,
        context: &'a RequestContext<RoleServer>,
    ) -> Option<Self> {
        let modes = context.client_capabilities()?.elicitation?;
        // Before there were modes, an empty capability meant forms.
        let has_forms = modes.form.is_some() || modes.url.is_none();
        // Without sessions, the answer to a request of the server's could not find its way back.
        let can_reach = is_stateless(context) || connector.hosting.is_none();
        (has_forms && can_reach && !connector.policy.unattended)
            .then_some(Self { connector, context })
    }

    /// The answer that a repeated call brings. A yes counts once, and only to a question that this
    /// user was asked lately through this app. Any other is no answer, so they are asked again.
    pub(super) async fn answer_in(&self, request: &CallToolRequestParams) -> Option<Answer> {
        let response = request.input_responses.as_ref()?.get(REQUEST_KEY)?;
        let pending = self.take_pending(request.request_state.as_deref()).await;
        match serde_json::from_value(response.clone()) {
            Ok(result) if says_yes(&result) => pending.map(|pending| pending.answer(&result)),
            _ => Some(Answer::No),
        }
    }

    pub(super) async fn ask(
        &self,
        question: &Question,
        call: &CallContext,
    ) -> Result<Step, Refusal> {
        let (form, pending) = form(question, call.host.form_lines);
        if is_stateless(self.context) {
            return self.defer(form, &pending).await.map(Step::Deferred);
        }
        call.progress.set("Waiting for your answer");
        let request = ServerRequest::ElicitRequest(form);
        let peer = &self.context.peer;
        let Ok(mut asked) =
            peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
        else {
            return Ok(Step::Answered(Answer::No));
        };
        Ok(match call.cancellation.run_until_cancelled(&mut asked.rx).await {
            Some(Ok(Ok(ClientResult::ElicitResult(result)))) if says_yes(&result) => {
                Step::Answered(pending.answer(&result))
            }
            Some(Ok(Err(ServiceError::McpError(error))))
                if error.code == ErrorCode::METHOD_NOT_FOUND =>
            {
                Step::Unsupported
            }
            Some(_) => Step::Answered(Answer::No),
            None => {
                // This only takes the form off the screen: its answer is no longer awaited.
                asked.cancel(Some("the call was cancelled".into())).await.ok();
                Step::Answered(Answer::No)
            }
        })
    }

    /// The state is a random key to a record, so it tells the host nothing and cannot be forged.
    async fn defer(
        &self,
        form: ElicitRequest,
        pending: &Pending,
    ) -> Result<InputRequiredResult, Refusal> {
        let state = hex::encode(postroom_files::random_bytes::<16>());
        self.connector.state.remember(&[self.key_of(&state).as_str()], pending).await?;
        let requests = [(REQUEST_KEY.to_owned(), InputRequest::Elicitation(form))];
        Ok(InputRequiredResult::new(Some(requests.into()), Some(state)))
    }

    /// If the database fails, the call that follows says so.
    async fn take_pending(&self, state: Option<&str>) -> Option<Pending> {
        let (key, memos) = (self.key_of(state?), &self.connector.state);
        let pending = memos.recall::<Pending>(key.as_str()).await.ok()??;
        memos.forget_if_equal(key.as_str(), &pending).await.ok()?.then_some(pending)
    }

    fn key_of(&self, state: &str) -> Fingerprint {
        Fingerprint::of(&(self.connector.hosting.as_ref().map(|hosting| &hosting.consent), state))
    }
}

/// A question that has been put, and not answered.
#[derive(Serialize, Deserialize)]
struct Pending {
    subject: Fingerprint,
    /// The fields that only show something, as they were filled in.
    shown: Fingerprint,
}

impl Pending {
    /// Whoever has changed such a field has not agreed to the message as it is.
    fn answer(self, yes: &ElicitResult) -> Answer {
        let fields = yes.content.iter().filter_map(Value::as_object).flatten();
        let shown: BTreeMap<_, _> = fields.filter(|(name, _)| name.starts_with(SHOWN)).collect();
        if !shown.is_empty() && Fingerprint::of(&shown) != self.shown {
            return Answer::No;
        }
        Answer::Yes(self.subject)
    }
}

impl Memo for Pending {
    const KIND: &'static str = "question";
    const LIFETIME: Duration = Duration::from_mins(30);
}

/// The form for `question`, in a host that shows at most `most_lines` of a form's message.
fn form(question: &Question, most_lines: Option<usize>) -> (ElicitRequest, Pending) {
    // Some hosts accept a form by themselves if it has no field, or fill in its defaults.
    let mut schema = ElicitationSchema::builder()
        .required_bool_with(FIELD, |field| field.title(question.action).with_default(false));
    let (mut message, mut shown) = (question.to_string(), BTreeMap::new());
    if let Some(most_lines) = most_lines {
        // Claude Code hides the rest of a message for good, but draws every field.
        let mut rows = short_rows(question).into_iter();
        message.clone_from(&question.headline);
        message.extend(
            rows.by_ref().take(most_lines - 1).map(|(label, text)| format!("\n{label}: {text}")),
        );
        for (number, (label, text)) in rows.enumerate() {
            let name = format!("{SHOWN}{number:05}");
            schema =
                schema.optional_string_with(&name, |field| field.title(label).with_default(&text));
            shown.insert(name, text);
        }
    }
    let requested_schema = schema.build_unchecked();
    let params =
        ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema };
    let pending = Pending { subject: question.subject.clone(), shown: Fingerprint::of(&shown) };
    (ElicitRequest::new(params), pending)
}

/// Each value of `question` under its label, broken into rows that a narrow terminal does not cut.
fn short_rows(question: &Question) -> Vec<(&'static str, String)> {
    let mut rows = Vec::new();
    for Detail { label, values } in &question.details {
        for value in values {
            let (mut label, mut rest) = (*label, value.as_str());
            while !rest.is_empty() {
                let (row, after) = rest.split_at(row_end(rest));
                rows.push((label, row.trim_end().to_owned()));
                (label, rest) = ("…", after.trim_start());
            }
        }
    }
    rows
}

/// Where the first row of `text` ends: after a word, if one ends in it.
fn row_end(text: &str) -> usize {
    // From the Hangul letters on, a character may be two columns wide.
    let mut columns = 0;
    let over = text.char_indices().find(|(_, letter)| {
        columns += if *letter < '\u{1100}' { 1 } else { 2 };
        columns > ROW_COLUMNS
    });
    over.map_or(text.len(), |(end, _)| text.split_at(end).0.rfind(' ').unwrap_or(end))
}

fn says_yes(result: &ElicitResult) -> bool {
    let field = result.content.as_ref().and_then(|content| content.get(FIELD));
    result.action == ElicitationAction::Accept && field == Some(&true.into())
}

const REQUEST_KEY: &str = "approval";
const FIELD: &str = "send";
/// How the names of the other fields begin. They sort after [`FIELD`].
const SHOWN: &str = "shown";
/// What is left for a field's value in a terminal of 80 columns.
const ROW_COLUMNS: usize = 56;
