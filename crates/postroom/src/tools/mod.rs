//! The tools. Each is the type of its arguments: its schema and description come from that
//! type's fields and comments.

mod arguments;
mod attachment;
mod batch;
mod calendar;
mod chat_files;
mod contacts;
mod dates;
mod drafts;
mod files;
mod folders;
mod lines;
mod openers;
mod organise;
mod read;
mod search;
mod send;
mod thread;
mod unsubscribe;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use rmcp::model::{self, JsonObject, MetaObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::connector::{Account, Connector};
use crate::hosted::files_extension::Download;
use crate::settings::Access;
use crate::{Refusal, sending};

/// Every tool, in the order in which they are listed.
const TOOLS: &[Entry] = &[
    Entry::of::<folders::ListFolders>(),
    Entry::of::<search::SearchEmails>(),
    Entry::of::<read::ReadEmail>(),
    Entry::of::<thread::ReadThread>(),
    Entry::of::<attachment::ReadAttachment>(),
    Entry::of::<contacts::FindContacts>(),
    Entry::of::<calendar::ListEvents>(),
    Entry::of::<calendar::FindFreeTime>(),
    Entry::of::<files::CreateDownloadLink>(),
    Entry::of::<drafts::SaveDraft>(),
    Entry::of::<files::CreateUploadLink>(),
    Entry::of::<files::CheckUpload>(),
    Entry::of::<files::SaveAttachment>(),
    Entry::of::<organise::MoveEmails>(),
    Entry::of::<organise::MarkEmails>(),
    Entry::of::<organise::DeleteEmails>(),
    Entry::of::<folders::ManageFolder>(),
    Entry::of::<send::SendEmail>(),
    Entry::of::<send::ReplyEmail>(),
    Entry::of::<send::ForwardEmail>(),
    Entry::of::<drafts::SendDraft>(),
    Entry::of::<unsubscribe::Unsubscribe>(),
    Entry::of::<calendar::SaveEvent>(),
    Entry::of::<calendar::CancelEvent>(),
    Entry::of::<calendar::RespondToInvite>(),
];

/// The names of the tools that reach other people.
pub fn sending_tools() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().filter(|tool| tool.effect == Effect::Sends).map(|tool| tool.name)
}

pub(crate) trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const EFFECT: Effect;
    /// No id tells it which account to use, so it takes `account` where there are several.
    const TAKES_ACCOUNT: bool = false;

    /// Why it cannot work in this set-up, if it cannot.
    fn unavailable(_: &Connector) -> Option<&'static str> {
        None
    }

    /// Fits its listing to this set-up.
    fn fit(_: &mut model::Tool, _: &Connector) {}

    fn run(self, call: &Call) -> impl Future<Output = Result<Reply, Refusal>> + Send;
}

/// What a tool does to the world, which decides its class and its annotations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// It adds something, or changes what can be changed back.
    Changes,
    /// It takes something away.
    Removes,
    Sends,
}

/// One call of a tool.
pub(crate) struct Call {
    pub(crate) connector: Arc<Connector>,
    /// The account that the call named, or else the first.
    pub(crate) account: Arc<Account>,
    /// The question that the person has said yes to.
    pub(crate) confirmed: Option<String>,
}

/// A tool's result.
#[derive(Debug, Default)]
pub struct Reply {
    /// What the model reads.
    pub text: String,
    /// What it looks at.
    pub images: Vec<postroom_read::Image>,
    pub(crate) link: Option<files::Link>,
    pub(crate) downloads: Vec<Download>,
}

impl From<String> for Reply {
    fn from(mut text: String) -> Self {
        text.truncate(text.trim_end().len());
        Self { text, ..Self::default() }
    }
}

impl Connector {
    /// The tools that can be called in this set-up. It touches neither network nor disk.
    pub fn tools(&self) -> Vec<model::Tool> {
        TOOLS
            .iter()
            .filter(|tool| tool.check(self).is_ok())
            .map(|tool| tool.listing(self))
            .collect()
    }

    /// Calls a tool. `confirmed` is the question of an earlier refusal, once the person said yes.
    ///
    /// A call that changes anything runs to its end even if this future is dropped.
    pub async fn call(
        self: &Arc<Self>,
        name: &str,
        arguments: JsonObject,
        confirmed: Option<String>,
    ) -> Result<Reply, Refusal> {
        let tool = TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
            let listed = TOOLS.iter().filter(|tool| tool.check(self).is_ok());
            let names: Vec<_> = listed.map(|tool| tool.name).collect();
            let (meant, all) =
                (arguments::nearest(name, &names).unwrap_or_default(), names.join(", "));
            Refusal::new(format!("there is no such tool. Did you mean {meant}? All: {all}."))
        })?;
        let (calling, connector) = (tool.call(self.clone(), arguments, confirmed), self.clone());
        let running = async move { tokio::join!(calling, connector.sweep()).0 };
        match tool.effect {
            Effect::Reads => running.await,
            Effect::Changes | Effect::Removes => self.to_the_end(running).await?,
            Effect::Sends => {
                self.to_the_end(running).await?.map_err(|refusal| refusal.about("Not sent"))
            }
        }
    }
}

/// A [`Tool`] with its type erased.
struct Entry {
    name: &'static str,
    effect: Effect,
    takes_account: bool,
    schema: fn() -> JsonObject,
    unavailable: fn(&Connector) -> Option<&'static str>,
    fit: fn(&mut model::Tool, &Connector),
    run: fn(&Call, JsonObject) -> BoxFuture<'_, Result<Reply, Refusal>>,
}

impl Entry {
    const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            effect: T::EFFECT,
            takes_account: T::TAKES_ACCOUNT,
            schema: arguments::schema_of::<T>,
            unavailable: T::unavailable,
            fit: T::fit,
            run: |call, arguments| {
                Box::pin(async move {
                    let tool = serde_json::from_value::<T>(arguments.into());
                    tool.map_err(|error| Refusal::new(format!("{error}.")))?.run(call).await
                })
            },
        }
    }

    fn check(&self, connector: &Connector) -> Result<(), Refusal> {
        let (name, access) = (self.name, connector.policy.access);
        let instead = if access == Access::Draft {
            " save_draft keeps a message for the person to send."
        } else {
            ""
        };
        if self.effect.class() > access {
            let (needed, granted) = (self.effect.class().name(), access.name());
            return Err(Refusal::new(format!(
                "{name} needs {needed} access, and the person has granted {granted} (POSTROOM_ACCESS).{instead}"
            )));
        }
        if self.effect == Effect::Sends
            && connector.accounts.iter().all(|account| account.outbox().is_err())
        {
            connector.accounts.iter().try_for_each(|account| account.outbox().map(drop))?;
        }
        (self.unavailable)(connector)
            .map_or(Ok(()), |why| Err(Refusal::new(format!("{name} is off: {why}"))))
    }

    fn listing(&self, connector: &Connector) -> model::Tool {
        let mut schema = (self.schema)();
        let description = schema.shift_remove("description");
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            if let Some(attachments) = properties.get_mut("attachments") {
                sending::fit_attachments_schema(attachments, connector);
            }
            if self.takes_account && connector.accounts.len() > 1 {
                let emails: Vec<_> =
                    connector.accounts.iter().map(|account| account.email()).collect();
                properties.insert("account".into(), json!({ "type": "string", "enum": emails }));
            }
        }

        let description =
            description.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
        let mut tool =
            model::Tool::new(self.name, description, schema).annotate(self.effect.annotations());
        let title = self.name.replace('_', " ");
        tool.title = title.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
        if self.effect == Effect::Sends && !connector.policy.unattended {
            let ask = [("anthropic/requiresUserInteraction".to_owned(), true.into())];
            tool.meta = Some(MetaObject(ask.into_iter().collect()));
        }
        (self.fit)(&mut tool, connector);
        tool
    }

    async fn call(
        &'static self,
        connector: Arc<Connector>,
        mut arguments: JsonObject,
        confirmed: Option<String>,
    ) -> Result<Reply, Refusal> {
        self.check(&connector)?;
        let account = match arguments.shift_remove("account").unwrap_or_default() {
            Value::Null => connector.account(None),
            Value::String(typed) => connector.account(Some(&typed)),
            other => connector.account(Some(&other.to_string())),
        }?;
        let call = Call { connector, account, confirmed };

        let schema = (self.schema)();
        if let Err(refusal) = arguments::conform(&mut arguments, &schema, "") {
            let means_files = |name: &str| {
                ["attach", "file"].iter().any(|start| name.to_lowercase().starts_with(start))
            };
            let files =
                arguments.iter().find(|(name, files)| means_files(name) && **files != json!([]));
            if let Some((_, files)) = files.filter(|_| {
                schema.get("properties").is_some_and(|all| all.get("attachments").is_some())
            }) {
                sending::note_malformed_files(&call, &arguments, files).await?;
                return Err(Refusal::new(format!("{refusal} {}", call.connector.file_routes())));
            }
            return Err(refusal);
        }
        let running = (self.run)(&call, arguments);
        match self.effect {
            Effect::Reads | Effect::Changes => running.await,
            Effect::Removes | Effect::Sends => {
                call.connector.on_record(self.name, running, |reply| reply.text.clone()).await
            }
        }
    }
}

impl Effect {
    fn class(self) -> Access {
        match self {
            Self::Reads => Access::Read,
            Self::Changes | Self::Removes => Access::Draft,
            Self::Sends => Access::Send,
        }
    }

    /// Hosts repeat a call that is marked idempotent, so none but the reading ones imply it.
    fn annotations(self) -> ToolAnnotations {
        ToolAnnotations::new()
            .read_only(self == Self::Reads)
            .destructive(matches!(self, Self::Removes | Self::Sends))
            .open_world(self == Self::Sends)
    }
}
