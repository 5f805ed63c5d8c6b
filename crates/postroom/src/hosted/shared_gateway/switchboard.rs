//! Gives each of the upstream's messages to the caller that it is meant for.
//!
//! Callers choose the same ids and progress tokens, so each request goes under a key of ours.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use postroom_gateway::{Gateway, Message};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::hosted::sealing::random_hex;
use crate::hosted::users::lock;

pub(super) struct Switchboard {
    gateway: Gateway,
    /// The responses that are open, by key.
    lines: Mutex<BTreeMap<String, Line>>,
    /// The upstream's own open requests: each one's id, and the caller who was asked.
    questions: Mutex<Vec<(Value, String)>>,
}

struct Line {
    /// The caller's `Mcp-Session-Id`, if they have one.
    session: Option<String>,
    /// `None` on a GET, which only listens.
    request: Option<Asked>,
    takes_events: bool,
    sender: Sender<Queued>,
    /// How many more bytes may wait for this caller to read them.
    room: Arc<Semaphore>,
}

/// A message, and the room that it takes until it is read.
type Queued = (Message, Option<OwnedSemaphorePermit>);

/// A request as its caller knows it.
struct Asked {
    id: Value,
    progress_token: Option<Value>,
    is_subscription: bool,
    /// From revision 2026-07-28 on, hanging up is what cancels.
    is_stateless: bool,
}

impl Switchboard {
    pub(super) fn new(gateway: Gateway) -> Arc<Self> {
        Arc::new(Self { gateway, lines: Mutex::default(), questions: Mutex::default() })
    }

    /// Forwards a request. Its answer is the last that is heard.
    pub(super) async fn ask(
        self: &Arc<Self>,
        session: Option<String>,
        takes_events: bool,
        mut request: Message,
    ) -> Hearing {
        let key = random_hex::<8>();
        let asked = Asked {
            id: request.id().unwrap_or_default(),
            progress_token: request.id_at(WANTED_PROGRESS).filter(|token| !token.is_null()),
            is_subscription: request.method().as_deref() == Some(SUBSCRIBE),
            is_stateless: request.is_stateless(),
        };
        request.replace(&["id"], &key);
        if asked.progress_token.is_some() {
            request.replace(WANTED_PROGRESS, &key);
        }
        let hearing = self.open(key, session, Some(asked), takes_events);
        self.gateway.send(request.as_str()).await;
        hearing
    }

    /// Hears what the upstream says to nobody in particular.
    pub(super) fn listen(self: &Arc<Self>, session: Option<String>) -> Hearing {
        self.open(random_hex::<8>(), session, None, true)
    }

    /// Forwards a caller's notification, or their answer to a question.
    pub(super) async fn tell(&self, session: Option<&str>, mut message: Message) {
        let is_passed_on = match message.method().as_deref() {
            None => {
                let id = message.id().unwrap_or_default();
                lock(&self.questions).extract_if(.., |(asked, _)| *asked == id).count() > 0
            }
            Some(CANCELLED) => {
                let key = self.withdraw(session, &message.id_at(REQUEST_ID).unwrap_or_default());
                key.inspect(|key| message.replace(REQUEST_ID, key)).is_some()
            }
            // The one session with the upstream has begun already, and has no roots.
            Some("notifications/initialized" | "notifications/roots/list_changed") => false,
            Some(_) => true,
        };
        if is_passed_on {
            self.gateway.send(message.as_str()).await;
        }
    }

    /// Takes a message from the upstream. It never waits for a caller.
    pub(super) async fn pass_on(&self, message: Message) {
        let reply = match (message.method().as_deref(), message.id()) {
            (None, id) => return self.answer(&id.unwrap_or_default(), message),
            (Some(method), None) => return self.notify(method, message),
            (Some("ping"), Some(id)) => {
                Message::of(&json!({ "jsonrpc": "2.0", "id": id, "result": {} }))
            }
            (Some(_), Some(id)) if self.question(&id, &message) => return,
            (Some(_), Some(id)) => {
                Message::error(&id, -32603, "the gateway cannot tell which of its callers to ask")
            }
        };
        self.gateway.send(reply.as_str()).await;
    }

    fn open(
        self: &Arc<Self>,
        key: String,
        session: Option<String>,
        request: Option<Asked>,
        takes_events: bool,
    ) -> Hearing {
        let (sender, messages) = mpsc::channel(BACKLOG);
        let room = Arc::new(Semaphore::new(BACKLOG_BYTES as usize));
        lock(&self.lines)
            .insert(key.clone(), Line { session, request, takes_events, sender, room });
        Hearing { messages, key, board: self.clone() }
    }

    /// Closes the line of the request `id`, and gives its key, if no other can be meant.
    fn withdraw(&self, session: Option<&str>, id: &Value) -> Option<String> {
        let mut lines = lock(&self.lines);
        let mut meant = lines.iter().filter(|(_, line)| {
            line.session.as_deref() == session
                && line.request.as_ref().is_some_and(|asked| asked.id == *id && !asked.is_stateless)
        });
        let key = meant.next().filter(|_| meant.next().is_none())?.0.clone();
        lines.remove(&key).map(|_| key)
    }

    fn answer(&self, key: &Value, mut answer: Message) {
        let line = key.as_str().and_then(|key| lock(&self.lines).remove(key));
        if let Some(Line { request: Some(asked), sender, .. }) = line {
            answer.replace(&["id"], &asked.id);
            if asked.is_subscription {
                answer.replace(&["result", "_meta", SUBSCRIPTION], &asked.id);
            }
            // A caller who has just hung up needs no answer.
            sender.try_send((answer, None)).ok();
        }
    }

    fn notify(&self, method: &str, mut notice: Message) {
        let lines = lock(&self.lines);
        if method == CANCELLED {
            let id = notice.id_at(REQUEST_ID);
            lock(&self.questions).retain(|(asked, _)| Some(asked) != id.as_ref());
        }
        let is_progress = method == "notifications/progress";
        let path: &[_] = if is_progress {
            &["params", "progressToken"]
        } else {
            &["params", "_meta", SUBSCRIPTION]
        };
        if is_progress || notice.has(path) {
            let line = notice.get::<String>(path).and_then(|key| lines.get(&key));
            if let Some(line @ Line { request: Some(asked), .. }) = line {
                let own = if is_progress { asked.progress_token.as_ref() } else { Some(&asked.id) };
                notice.replace(path, &own);
                line.offer(&notice);
            }
            return;
        }
        let is_for_all = method.ends_with("/list_changed") || method.ends_with("/updated");
        if !is_for_all && let Some((_, line)) = addressee(&lines) {
            line.offer(&notice);
            return;
        }
        for listener in lines.values().filter(|line| line.request.is_none()) {
            listener.offer(&notice);
        }
    }

    /// Says whether a caller was asked.
    fn question(&self, id: &Value, question: &Message) -> bool {
        let (lines, mut questions) = (lock(&self.lines), lock(&self.questions));
        let asked = addressee(&lines).filter(|(_, line)| line.offer(question));
        questions.extend(asked.map(|(key, line)| (id.clone(), line.caller(key).to_owned())));
        asked.is_some()
    }

    /// What the upstream must be told when the line `key` closes before its answer.
    fn hang_up(&self, key: &str) -> Vec<Message> {
        let Some(line) = lock(&self.lines).remove(key) else { return Vec::new() };
        let mut last_words: Vec<_> = lock(&self.questions)
            .extract_if(.., |(_, caller)| caller == line.caller(key))
            .map(|(id, _)| Message::error(&id, -32603, "the caller has gone"))
            .collect();
        if line.request.is_some_and(|asked| asked.is_stateless) {
            let params = json!({ "requestId": key });
            let cancel = json!({ "jsonrpc": "2.0", "method": CANCELLED, "params": params });
            last_words.push(Message::of(&cancel));
        }
        last_words
    }
}

impl Line {
    /// Says whether it went. A caller who is far behind misses it, but has room for the answer.
    fn offer(&self, event: &Message) -> bool {
        if !self.takes_events || self.sender.capacity() <= 1 {
            return false;
        }
        // One of any size goes to a caller who has read all before it.
        let size = u32::try_from(event.as_str().len()).unwrap_or(u32::MAX).min(BACKLOG_BYTES);
        let Ok(room) = self.room.clone().try_acquire_many_owned(size) else { return false };
        self.sender.try_send((event.clone(), Some(room))).is_ok()
    }

    fn caller<'a>(&'a self, key: &'a str) -> &'a str {
        self.session.as_deref().unwrap_or(key)
    }
}

/// Whom a message is for that does not say: the one caller who waits for an answer, or with none,
/// the one who listens.
fn addressee(lines: &BTreeMap<String, Line>) -> Option<(&str, &Line)> {
    let is_waiting = |line: &Line| line.request.as_ref().is_some_and(|one| !one.is_subscription);
    let is_any_waiting = lines.values().any(is_waiting);
    let mut candidates = lines
        .iter()
        .filter(|(_, line)| if is_any_waiting { is_waiting(line) } else { line.request.is_none() });
    let (key, line) = candidates.next()?;
    candidates.all(|(own, other)| other.caller(own) == line.caller(key)).then_some((key, line))
}

/// A caller's end of a line. Dropping it hangs up.
pub(super) struct Hearing {
    messages: Receiver<Queued>,
    key: String,
    board: Arc<Switchboard>,
}

impl Hearing {
    /// `None` after the answer, or once the request has been cancelled.
    pub(super) async fn next(&mut self) -> Option<Message> {
        self.messages.recv().await.map(|(message, _room)| message)
    }
}

impl Drop for Hearing {
    fn drop(&mut self) {
        for message in self.board.hang_up(&self.key) {
            let gateway = self.board.gateway.clone();
            tokio::spawn(async move { gateway.send(message.as_str()).await });
        }
    }
}

pub(super) const SUBSCRIBE: &str = "subscriptions/listen";
const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
const CANCELLED: &str = "notifications/cancelled";
const REQUEST_ID: &[&str] = &["params", "requestId"];
const WANTED_PROGRESS: &[&str] = &["params", "_meta", "progressToken"];
const BACKLOG: usize = 256;
const BACKLOG_BYTES: u32 = 8 << 20;
