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
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::approval::Approver;
use crate::call::{Call, CallContext};
use crate::connector::{Account, Connector};
use crate::hosted::files_extension::Download;
use crate::refusal::{self, setting};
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
pub(crate) fn sending_tools() -> impl Iterator<Item = &'static str> {
    TOOLS.iter().filter(|tool| tool.effect == Effect::Sends).map(|tool| tool.name)
}

/// Whether the tool called `name` changes nothing.
pub(crate) fn only_reads(name: &str) -> bool {
    TOOLS.iter().any(|tool| tool.name == name && tool.effect == Effect::Reads)
}

pub(crate) trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const EFFECT: Effect;
    /// No id tells it which account to use, so it takes `account` where there are several.
    const TAKES_ACCOUNT: bool = false;
    /// A cancellation drops it at any point before it [commits](Call::commit). Any other tool runs
    /// to its end once it has begun.
    const CANCELLABLE: bool = matches!(Self::EFFECT, Effect::Reads | Effect::Sends);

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

    /// Calls a tool.
    ///
    /// A call that changes anything goes on if this future is dropped. Only the context cancels it.
    pub async fn call(
        self: &Arc<Self>,
        name: &str,
        arguments: JsonObject,
        context: CallContext,
    ) -> Result<Reply, Refusal> {
        let tool = TOOLS.iter().find(|tool| tool.name == name).ok_or_else(|| {
            let listed = TOOLS.iter().filter(|tool| tool.check(self).is_ok());
            let names: Vec<_> = listed.map(|tool| tool.name).collect();
            Refusal::new(format!("there is no such tool. {}", arguments::suggest(name, &names)))
        })?;
        let (calling, connector) = (tool.call(self.clone(), arguments, context), self.clone());
        let running = async move { tokio::join!(calling, connector.sweep()).0 };
        let is_guest = self.hosting.as_ref().is_some_and(|hosting| hosting.is_guest);
        let running = refusal::worded_for(is_guest, running);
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
    cancellable: bool,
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
            cancellable: T::CANCELLABLE,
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
                "{name} needs {needed} access, and the person has granted {granted}{}.{instead}",
                setting("POSTROOM_ACCESS")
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
        (self.fit)(&mut tool, connector);
        tool
    }

    async fn call(
        &'static self,
        connector: Arc<Connector>,
        mut arguments: JsonObject,
        mut context: CallContext,
    ) -> Result<Reply, Refusal> {
        self.check(&connector)?;
        let named_account = named_account(&connector, &mut arguments)?;
        self.conform(&connector, &mut arguments).await?;
        if let Some(account) = &named_account
            && self.effect != Effect::Reads
        {
            require_ids_of(account, &connector, &arguments).await?;
        }
        // A host asks only about the tools that are marked as sending.
        if matches!(context.approver, Approver::Host) && self.effect != Effect::Sends {
            context.approver = Approver::Nobody;
        }

        let account = named_account.map_or_else(|| connector.account(None), Ok)?;
        let call = Call::new(connector, account, context);
        let running = call.unless_cancelled(async {
            if !self.cancellable {
                call.commit()?;
            }
            (self.run)(&call, arguments).await
        });
        match self.effect {
            Effect::Reads | Effect::Changes => running.await,
            Effect::Removes | Effect::Sends => {
                call.connector.on_record(self.name, running, |reply| reply.text.clone()).await
            }
        }
    }

    /// Brings `arguments` into its schema's shape. If they were to carry files and cannot be read,
    /// that counts as a refusal over a file.
    async fn conform(
        &self,
        connector: &Connector,
        arguments: &mut JsonObject,
    ) -> Result<(), Refusal> {
        let schema = (self.schema)();
        let Err(refusal) = arguments::conform(arguments, &schema, "") else { return Ok(()) };
        let properties = schema.get("properties").unwrap_or(&Value::Null);
        let means_files = |name: &str| {
            let is_like = |start| name.to_lowercase().starts_with(start);
            is_like("attach") || is_like("file") && properties.get(name).is_none()
        };
        let files =
            arguments.iter().find(|(name, files)| means_files(name) && !arguments::is_blank(files));
        let Some((name, files)) = files.filter(|_| properties.get("attachments").is_some()) else {
            return Err(refusal);
        };
        sending::note_malformed_files(connector, arguments, files).await?;
        // The routes for files are no help if the fault is in another argument.
        let mut only_files = JsonObject::from_iter([(name.clone(), files.clone())]);
        let optional = JsonObject::from_iter([("properties".to_owned(), properties.clone())]);
        if arguments::conform(&mut only_files, &optional, "").is_ok() {
            return Err(refusal);
        }
        Err(Refusal::new(format!("{refusal} {}", connector.file_routes())))
    }
}

/// Takes `account` out of `arguments`, and gives the account that it names, if any.
fn named_account(
    connector: &Connector,
    arguments: &mut JsonObject,
) -> Result<Option<Arc<Account>>, Refusal> {
    let typed = match arguments.shift_remove("account").unwrap_or_default() {
        Value::Null => return Ok(None),
        Value::String(typed) if ["", "default"].contains(&typed.trim()) => return Ok(None),
        Value::String(typed) => typed,
        other => other.to_string(),
    };
    connector.account(Some(&typed)).map(Some)
}

/// An id says which account a change is made in, so `account` cannot be obeyed if it says another.
async fn require_ids_of(
    account: &Account,
    connector: &Connector,
    arguments: &JsonObject,
) -> Result<(), Refusal> {
    let values =
        ["id", "ids", "inReplyTo", "forwardOf"].into_iter().filter_map(|name| arguments.get(name));
    let texts = values
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let ids: Vec<_> =
        texts.filter_map(Value::as_str).flat_map(|text| text.split([',', ' ', '\n'])).collect();
    for id in ids {
        if let Some(owner) = connector.account_of(id).await
            && owner.key != account.key
        {
            return Err(Refusal::new(format!(
                "{} is in {}, and `account` says {}. Nothing moves between accounts, so nothing was \
                 done. Leave `account` out to act where the id is.",
                id.trim(),
                owner.email(),
                account.email()
            )));
        }
    }
    Ok(())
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
