//! `save_draft` and `send_draft`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::given;
use super::{Call, Effect, Reply, Tool};
use crate::Refusal;
use crate::sending::{self, Basis, Fields, Item, Overrides};

/// Saves or edits a draft, for the person to check.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SaveDraft {
    /// A draft to edit. Blanks keep, "none" removes; attachments replaces its files
    id: Option<String>,
    /// The msg_ id that it answers
    in_reply_to: Option<String>,
    /// Reply to all
    all: Option<bool>,
    /// The msg_ id that it forwards
    forward_of: Option<String>,
    to: Option<Vec<String>>,
    cc: Option<Vec<String>>,
    bcc: Option<Vec<String>>,
    from: Option<String>,
    subject: Option<String>,
    /// Markdown
    body: Option<String>,
    html: Option<String>,
    /// Which files of id or forwardOf stay: references, "all" or "none"
    files: Option<Vec<String>>,
    attachments: Option<Vec<Item>>,
}

impl Tool for SaveDraft {
    const NAME: &str = "save_draft";
    const EFFECT: Effect = Effect::Changes;
    const CANCELLABLE: bool = true;
    const TAKES_ACCOUNT: bool = true;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let basis = match [&self.id, &self.in_reply_to, &self.forward_of]
            .map(|id| given(id).map(str::to_owned))
        {
            [None, None, None] => Basis::New,
            [Some(id), None, None] => Basis::Draft { id },
            [None, Some(id), None] => Basis::Reply { id, all: self.all.unwrap_or(false) },
            [None, None, Some(id)] => Basis::Forward { id },
            _ => {
                return Err(Refusal::new(
                    "give one of `id`, `inReplyTo` and `forwardOf`. An edited draft keeps its thread.",
                ));
            }
        };
        let Self { to, cc, bcc, from, subject, body, html, files, attachments, .. } = self;
        let fields = Fields { to, cc, bcc, from, subject, body, html, attachments, files };
        sending::save_draft(call, basis, fields).await.map(Reply::from)
    }
}

/// Sends a draft as it is.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SendDraft {
    id: String,
    /// All of its recipients, Cc and Bcc too, so that the person sees them
    to: Vec<String>,
    #[serde(flatten)]
    overrides: Overrides,
}

impl Tool for SendDraft {
    const NAME: &str = "send_draft";
    const EFFECT: Effect = Effect::Sends;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        sending::send_draft(call, &self.id, &self.to, self.overrides).await.map(Reply::from)
    }
}
