//! `send_email`, `reply_email` and `forward_email`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Reply, Tool};
use crate::Refusal;
use crate::sending::{self, Basis, Fields, Item, Overrides};

/// Sends a message with all of its files, or not at all. Name each file by reference: never retype one.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SendEmail {
    to: Option<Vec<String>>,
    cc: Option<Vec<String>>,
    bcc: Option<Vec<String>>,
    /// An alias of the account
    from: Option<String>,
    subject: Option<String>,
    /// Markdown
    body: Option<String>,
    /// Replaces the HTML made from body
    html: Option<String>,
    attachments: Option<Vec<Item>>,
    #[serde(flatten)]
    overrides: Overrides,
}

impl Tool for SendEmail {
    const NAME: &str = "send_email";
    const EFFECT: Effect = Effect::Sends;
    const TAKES_ACCOUNT: bool = true;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let Self { to, cc, bcc, from, subject, body, html, attachments, overrides } = self;
        let fields = Fields { to, cc, bcc, from, subject, body, html, attachments, files: None };
        sending::send(call, Basis::New, fields, overrides).await.map(Reply::from)
    }
}

/// Replies in the thread, quoting the message.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReplyEmail {
    id: String,
    /// Markdown
    body: String,
    /// Reply to all
    all: Option<bool>,
    /// In place of the sender
    to: Option<Vec<String>>,
    cc: Option<Vec<String>>,
    bcc: Option<Vec<String>>,
    attachments: Option<Vec<Item>>,
    #[serde(flatten)]
    overrides: Overrides,
}

impl Tool for ReplyEmail {
    const NAME: &str = "reply_email";
    const EFFECT: Effect = Effect::Sends;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let Self { id, body, all, to, cc, bcc, attachments, overrides } = self;
        let fields = Fields { to, cc, bcc, body: Some(body), attachments, ..Fields::default() };
        let basis = Basis::Reply { id, all: all.unwrap_or(false) };
        sending::send(call, basis, fields, overrides).await.map(Reply::from)
    }
}

/// Forwards a message with its files.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ForwardEmail {
    id: String,
    to: Vec<String>,
    cc: Option<Vec<String>>,
    bcc: Option<Vec<String>>,
    /// A note above it, in Markdown
    body: Option<String>,
    /// Which of its files go: fref_ references, "all" (default) or "none"
    files: Option<Vec<String>>,
    attachments: Option<Vec<Item>>,
    #[serde(flatten)]
    overrides: Overrides,
}

impl Tool for ForwardEmail {
    const NAME: &str = "forward_email";
    const EFFECT: Effect = Effect::Sends;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let Self { id, to, cc, bcc, body, files, attachments, overrides } = self;
        let fields =
            Fields { to: Some(to), cc, bcc, body, files, attachments, ..Fields::default() };
        sending::send(call, Basis::Forward { id }, fields, overrides).await.map(Reply::from)
    }
}
