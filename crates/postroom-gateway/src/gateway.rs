//! Routes messages between a client and the upstream.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use postroom_files::Handle;
use serde_json::Value;
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use crate::arguments::{Preparation, may_hold_file};
use crate::catalogue::{Catalogue, PREFIX, SIBLING_SUFFIX, Tool};
use crate::grants::{CHECK_UPLOAD, CREATE_LINK, Grants, sentence};
use crate::incoming::Incoming;
use crate::json::{Json, Members};
use crate::outgoing::Outgoing;
use crate::rpc::{self, Envelope, Id, Meta};
use crate::upstream::{Connection, Event};
use crate::{Fault, Host, Rules, Upstream, listing, results};

/// One client's way to one upstream. Cheap to clone.
///
/// The client's messages go to [`Gateway::send`], and those for it come from [`Messages`]. Each is
/// one JSON text. Callers that share a gateway must keep their request ids apart.
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

/// The messages for the client. They must be taken, or the gateway waits.
pub struct Messages(Receiver<Result<String, Fault>>);

struct Shared {
    upstream: Arc<Connection<Asked>>,
    is_http: bool,
    client: Client,
    rules: Rules,
    grants: Grants,
    own_tools: Vec<String>,
    catalogue: Mutex<Option<Arc<Catalogue>>>,
    /// Requests that the gateway itself is working on.
    working: Mutex<HashMap<Id, AbortHandle>>,
}

type Client = Sender<Result<String, Fault>>;

/// A request of the client's, and where its answer goes.
struct Asked {
    id: Id,
    meta: Meta,
    kind: Kind,
    reply: Client,
}

enum Kind {
    List { is_first_page: bool },
    Call { uploads: Vec<Handle> },
    TaskResult,
    Other,
}

impl Gateway {
    /// Starts the upstream, or gets ready to reach it. It needs a Tokio runtime.
    pub fn start(
        upstream: &Upstream,
        rules: Rules,
        host: Arc<dyn Host>,
    ) -> Result<(Self, Messages), Fault> {
        let (connection, events) = Connection::open(upstream)?;
        let (client, messages) = mpsc::channel(BACKLOG);
        let mut own_tools = vec![CREATE_LINK.to_owned(), CHECK_UPLOAD.to_owned()];
        let listed = host.tools();
        own_tools.extend(listed.iter().filter_map(|tool| Some(tool.get("name")?.as_str()?.into())));
        let gateway = Self(Arc::new(Shared {
            upstream: connection,
            is_http: upstream.is_http(),
            client,
            rules,
            grants: Grants::new(host, upstream),
            own_tools,
            catalogue: Mutex::default(),
            working: Mutex::default(),
        }));
        tokio::spawn(gateway.clone().relay(events));
        tokio::spawn(keep_sweeping(Arc::downgrade(&gateway.0)));
        Ok((gateway, Messages(messages)))
    }

    /// Takes a message from the client. It does not wait for the answer.
    pub async fn send(&self, message: &str) {
        let Some(batch) = rpc::batch(message.trim()) else {
            return self.route(message.trim(), &self.0.client).await;
        };
        let (reply, mut replies) = mpsc::channel(batch.len());
        for message in &batch {
            self.route(message, &reply).await;
        }
        let client = self.0.client.clone();
        tokio::spawn(async move {
            let mut answers = Vec::new();
            while let Some(Ok(answer)) = replies.recv().await {
                answers.push(answer);
            }
            if !answers.is_empty() {
                client.send(Ok(format!("[{}]", answers.join(",")))).await.ok();
            }
        });
    }

    /// Ends the upstream, after waiting up to `grace` for open requests. [`Messages`] then ends.
    pub async fn close(&self, grace: Duration) {
        let started = Instant::now();
        while (self.0.upstream.is_busy() || !locked(&self.0.working).is_empty())
            && started.elapsed() < grace
        {
            sleep(Duration::from_millis(10)).await;
        }
        self.0.upstream.close();
    }

    async fn route(&self, text: &str, reply: &Client) {
        let Some(envelope) = Envelope::parse(text) else {
            let error = rpc::error(None, rpc::PARSE_ERROR, "this is not a JSON-RPC message");
            reply.send(Ok(error)).await.ok();
            return;
        };
        let message = Outgoing::new(text, &envelope);
        let Some(id) = message.request_id().cloned() else {
            match message.cancels.as_ref().and_then(|id| locked(&self.0.working).remove(id)) {
                Some(work) => work.abort(),
                None => self.0.upstream.tell(message),
            }
            return;
        };
        let kind = match message.method.as_deref().unwrap_or_default() {
            "tools/list" => Kind::List { is_first_page: envelope.params().cursor.is_none() },
            "tools/call" => Kind::Call { uploads: Vec::new() },
            "tasks/get" | "tasks/result" => Kind::TaskResult,
            _ => Kind::Other,
        };
        let asked =
            Asked { id: id.clone(), meta: message.meta.clone(), kind, reply: reply.clone() };
        if message.is("tools/call") && self.needs_a_look(&message, &envelope) {
            self.work_on(id, self.clone().call(text.to_owned(), message, asked));
        } else {
            self.forward(message, asked).await;
        }
    }

    /// Any other call goes on unread, and with no need for the tool list.
    fn needs_a_look(&self, call: &Outgoing, envelope: &Envelope<'_>) -> bool {
        let name = call.subject.as_deref().unwrap_or_default();
        name.ends_with(SIBLING_SUFFIX)
            || name.starts_with(PREFIX)
            || self.0.own_tools.iter().any(|own| own == name)
            || self.0.rules.own.iter().any(|rule| rule.tool == name)
            || (self.0.is_http && call.meta.revision().is_some())
            || envelope.params().arguments.is_some_and(|raw| may_hold_file(raw.get()))
    }

    /// Work that need not wait is done at once, which keeps the client's order.
    fn work_on(&self, id: Id, work: impl Future<Output = ()> + Send + 'static) {
        let mut work = Box::pin(work);
        if (&mut work).now_or_never().is_some() {
            return;
        }
        let (gateway, key) = (self.clone(), id.clone());
        let mut working = locked(&self.0.working);
        let task = tokio::spawn(async move {
            work.await;
            locked(&gateway.0.working).remove(&key);
        });
        working.insert(id, task.abort_handle());
    }

    async fn forward(&self, request: Outgoing, asked: Asked) {
        if let Err((asked, fault)) = self.0.upstream.request(request, asked) {
            asked.answer(Err(fault)).await;
        }
    }

    async fn call(self, text: String, mut request: Outgoing, mut asked: Asked) {
        let result = match self.prepare(&text, &mut request).await {
            Ok(Prepared::Forward { uploads }) => {
                asked.kind = Kind::Call { uploads };
                return self.forward(request, asked).await;
            }
            Ok(Prepared::Answered(result)) => result,
            Err(refusal) => rpc::tool_result(Err(format!("Not called: {refusal}"))),
        };
        let response = asked.meta.answer(&asked.id, result);
        asked.answer(Ok(response)).await;
    }

    async fn prepare(&self, text: &str, request: &mut Outgoing) -> Result<Prepared, String> {
        let name = request.subject.clone().unwrap_or_default();
        let mut message = Json::parse(text).ok_or("the call cannot be read.")?;
        let mut none = Json::Object(Members::default());
        let arguments = message.get_mut("params").and_then(|params| params.get_mut("arguments"));
        let arguments = arguments.unwrap_or(&mut none);

        // A grant is made only for a tool that the upstream offers at this moment.
        let may_grant =
            name.ends_with(CREATE_LINK) || (name.ends_with(SIBLING_SUFFIX) && name != CHECK_UPLOAD);
        let catalogue = match self.catalogue(&request.meta, may_grant).await {
            Err(Fault::Refused { .. }) => Arc::new(self.catalogue_of(&[])),
            listed => listed.map_err(sentence)?,
        };
        if let Some(result) = self.own_tool(&catalogue, &name, arguments).await {
            return Ok(Prepared::Answered(result));
        }

        let unlisted = Tool { name: name.clone(), ..Tool::default() };
        let tool = catalogue.tool(&name).unwrap_or(&unlisted);
        let mut preparation =
            Preparation::new(&self.0.grants, tool, catalogue.granting(tool), arguments);
        let changed = preparation.visit(arguments, String::new()).await?;
        request.mirrored = tool.mirrored(arguments);
        if changed {
            request.body = message.to_body();
        }
        Ok(Prepared::Forward { uploads: preparation.uploads })
    }

    async fn own_tool(&self, catalogue: &Catalogue, name: &str, arguments: &Json) -> Option<Value> {
        let grants = &self.0.grants;
        let outcome = match (catalogue.parent_of(name), catalogue.usual_name(name)) {
            (Some(parent), _) => grants.for_field(catalogue, parent, arguments).await,
            (_, Some(CREATE_LINK)) => grants.for_tool(catalogue, arguments).await,
            (_, Some(CHECK_UPLOAD)) => grants.check(arguments).await,
            (_, usual) => {
                let arguments = serde_json::from_str(&arguments.to_string()).unwrap_or_default();
                return Some(grants.host.call(usual?, arguments).await);
            }
        };
        Some(rpc::tool_result(outcome))
    }

    async fn catalogue(&self, meta: &Meta, fresh: bool) -> Result<Arc<Catalogue>, Fault> {
        let known = locked(&self.0.catalogue).clone();
        match known.filter(|_| !fresh) {
            Some(known) => Ok(known),
            None => Ok(self.learn(&self.0.upstream.tools(meta).await?)),
        }
    }

    fn learn(&self, tools: &[Value]) -> Arc<Catalogue> {
        locked(&self.0.catalogue).insert(Arc::new(self.catalogue_of(tools))).clone()
    }

    fn catalogue_of(&self, tools: &[Value]) -> Catalogue {
        Catalogue::new(tools, &self.0.rules, &self.0.own_tools)
    }

    async fn relay(self, mut events: Receiver<Event<Asked>>) {
        while let Some(event) = events.recv().await {
            let message = match event {
                Event::Answer(asked, Ok(response)) => {
                    self.pass_on(asked, response).await;
                    continue;
                }
                Event::Answer(asked, Err(fault)) => {
                    asked.answer(Err(fault)).await;
                    continue;
                }
                Event::Message(message) => {
                    let method = Envelope::parse(&message.text).and_then(|outside| outside.method);
                    if method.as_deref() == Some("notifications/tools/list_changed") {
                        *locked(&self.0.catalogue) = None;
                    }
                    let Ok(text) = message.into_text().await else { continue };
                    Ok(text)
                }
                Event::Ended(fault) => {
                    // Calls that were being prepared are about to fail, and say so.
                    self.close(Duration::from_secs(1)).await;
                    Err(fault)
                }
            };
            self.0.client.send(message).await.ok();
        }
    }

    async fn pass_on(&self, asked: Asked, mut response: Incoming) {
        if let Kind::Call { .. } | Kind::TaskResult = asked.kind {
            results::keep_files(&mut response, &*self.0.grants.host).await;
        }
        match (&asked.kind, response.into_text().await) {
            // It may need the other pages, whose answers come through this same loop.
            (&Kind::List { is_first_page }, Ok(text)) => {
                let gateway = self.clone();
                self.work_on(asked.id.clone(), async move {
                    let extended = gateway.extend(text, is_first_page, &asked.meta).await;
                    asked.answer(extended).await;
                });
            }
            (Kind::Call { uploads }, Ok(text)) => {
                if !uploads.is_empty() && results::is_success(&text) {
                    self.0.grants.spend(uploads).await;
                }
                asked.answer(Ok(text)).await;
            }
            (_, text) => asked.answer(text).await,
        }
    }

    async fn extend(&self, text: String, is_first: bool, meta: &Meta) -> Result<String, Fault> {
        let Some(mut response) = Json::parse(&text) else { return Ok(text) };
        let Some(page) = response.get_mut("result") else { return Ok(text) };
        let is_whole = is_first && page.get("nextCursor").and_then(Json::text).is_none();
        let catalogue = match page.get("tools") {
            Some(Json::Array(tools)) if is_whole => {
                let read = |tool: &Json| serde_json::from_str(&tool.to_string()).ok();
                self.learn(&tools.iter().filter_map(read).collect::<Vec<_>>())
            }
            // A name can be chosen only when all the names on later pages are known.
            _ => self.catalogue(meta, is_first).await?,
        };
        listing::extend(page, &catalogue, self.0.grants.host.tools());
        Ok(response.to_string())
    }
}

impl Messages {
    /// The next message. An error is the last, and says how the upstream ended. Every request has
    /// had its answer by then.
    pub async fn next(&mut self) -> Result<String, Fault> {
        self.0.recv().await.unwrap_or_else(|| Err(Fault::Ended("the gateway is gone".into())))
    }
}

enum Prepared {
    Forward { uploads: Vec<Handle> },
    Answered(Value),
}

impl Asked {
    /// A model reads a tool's result, where it may never see a protocol error.
    async fn answer(self, response: Result<String, Fault>) {
        let response = response.unwrap_or_else(|fault| match self.kind {
            Kind::Call { .. } => {
                let outcome = if fault.is_uncertain() { UNKNOWN } else { "The call did not run." };
                let text = format!("{} {outcome}", sentence(fault));
                self.meta.answer(&self.id, rpc::tool_result(Err(text)))
            }
            _ => rpc::error(Some(&self.id), rpc::INTERNAL_ERROR, &fault.to_string()),
        });
        self.reply.send(Ok(response)).await.ok();
    }
}

async fn keep_sweeping(gateway: Weak<Shared>) -> Option<()> {
    loop {
        gateway.upgrade()?.grants.sweep().await;
        sleep(Duration::from_secs(60)).await;
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

const BACKLOG: usize = 16;
const UNKNOWN: &str = "Whether the call took effect is unknown: look before repeating it.";
