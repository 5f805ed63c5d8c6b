//! Pairs answers with requests, and leaves no request waiting for ever.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use postroom_files::random_digits;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, interval};

use super::{Fault, Report, Transport, Upstream, excerpt, http, stdio};
use crate::incoming::Incoming;
use crate::outgoing::Outgoing;
use crate::rpc::{self, Envelope, Id, Meta};

/// An open upstream. Each request carries a `T`, which comes back with its answer.
pub(crate) struct Connection<T> {
    state: Mutex<State<T>>,
    patience: Duration,
}

/// What the upstream did, in the order in which it did it.
pub(crate) enum Event<T> {
    Answer(T, Result<Incoming, Fault>),
    /// A notification, or a request of its own.
    Message(Incoming),
    /// The last event.
    Ended(Fault),
}

struct State<T> {
    queue: Result<mpsc::UnboundedSender<Outgoing>, Fault>,
    waiting: HashMap<Id, Waiting<T>>,
    /// The upstream's own open requests. While it waits for the client, it is not hanging.
    asked: HashSet<Id>,
}

struct Waiting<T> {
    waiter: Waiter<T>,
    since: Instant,
    patience: Option<Duration>,
    progress_token: Option<Value>,
    cancelled: bool,
}

enum Waiter<T> {
    Client(T),
    Gateway(oneshot::Sender<Result<Incoming, Fault>>),
}

impl<T: Send + 'static> Connection<T> {
    pub(crate) fn open(
        upstream: &Upstream,
    ) -> Result<(Arc<Self>, mpsc::Receiver<Event<T>>), Fault> {
        let (queue, queued) = mpsc::unbounded_channel();
        let (reports, reported) = mpsc::channel(BACKLOG);
        match &upstream.transport {
            Transport::Command { program, arguments } => {
                stdio::start(program, arguments, queued, reports)?;
            }
            Transport::Http { url, headers, tls } => {
                http::start(url, headers, tls, queued, reports)?;
            }
        }
        let state = State { queue: Ok(queue), waiting: HashMap::new(), asked: HashSet::new() };
        let connection = Arc::new(Self { state: Mutex::new(state), patience: upstream.patience });
        let (events, received) = mpsc::channel(BACKLOG);
        tokio::spawn(connection.clone().route(reported, events));
        Ok((connection, received))
    }

    /// Sends a request, whose answer is an [`Event`]. If the upstream has gone, gives `tag` back.
    pub(crate) fn request(&self, request: Outgoing, tag: T) -> Result<(), (T, Fault)> {
        let mut state = self.state();
        if let Err(fault) = &state.queue {
            return Err((tag, fault.clone()));
        }
        state.request(request, Waiter::Client(tag), self.patience);
        Ok(())
    }

    /// Sends a notification or a response.
    pub(crate) fn tell(&self, message: Outgoing) {
        let mut state = self.state();
        if message.id.as_ref().is_some_and(|id| state.asked.remove(id)) {
            state.waiting.values_mut().for_each(|waiting| waiting.since = Instant::now());
        }
        if let Some(waiting) = message.cancels.as_ref().and_then(|id| state.waiting.get_mut(id)) {
            waiting.cancelled = true;
        }
        state.send(message);
    }

    /// The result of a request of the gateway's own, which the client never sees.
    pub(crate) async fn ask(&self, method: &str, params: Value) -> Result<Value, Fault> {
        let id = format!("postroom-{}", random_digits());
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let (waiter, answer) = oneshot::channel();
        {
            let mut state = self.state();
            state.queue.as_ref().map_err(Fault::clone)?;
            let request = Outgoing::own(&request.to_string());
            state.request(request, Waiter::Gateway(waiter), self.patience);
        }
        let text = answer.await.map_err(|_| closed())??.into_text().await?;
        let envelope = Envelope::parse(&text);
        let result = envelope.as_ref().and_then(|all| serde_json::from_str(all.result?.get()).ok());
        result.ok_or_else(|| {
            let error = envelope.and_then(|all| all.error).map_or(&*text, |error| error.get());
            Fault::Refused { method: method.to_owned(), error: excerpt(error) }
        })
    }

    /// Every tool on every page, asked for as the client that sent `meta` would.
    pub(crate) async fn tools(&self, meta: &Meta) -> Result<Vec<Value>, Fault> {
        let (mut tools, mut params) = (Vec::new(), serde_json::Map::new());
        params.extend(meta.revision().map(|_| ("_meta".into(), meta.of_client().into())));
        for _ in 0..MOST_PAGES {
            let page = self.ask("tools/list", params.clone().into()).await?;
            tools
                .extend(page.get("tools").and_then(Value::as_array).into_iter().flatten().cloned());
            match page.get("nextCursor").filter(|cursor| cursor.is_string()) {
                Some(cursor) if params.get("cursor") != Some(cursor) => {
                    params.insert("cursor".into(), cursor.clone());
                }
                _ => return Ok(tools),
            }
        }
        let error = format!("its list goes on past {MOST_PAGES} pages");
        Err(Fault::Refused { method: "tools/list".into(), error })
    }

    /// Whether a request is open that is meant to end.
    pub(crate) fn is_busy(&self) -> bool {
        self.state().waiting.values().any(|one| one.patience.is_some() && !one.cancelled)
    }

    /// Ends the upstream, once what is queued has been sent.
    pub(crate) fn close(&self) {
        let mut state = self.state();
        if state.queue.is_ok() {
            state.queue = Err(closed());
        }
    }

    async fn route(
        self: Arc<Self>,
        mut reports: mpsc::Receiver<Report>,
        events: mpsc::Sender<Event<T>>,
    ) {
        let mut clock = interval(CHECK_EVERY);
        let fault = loop {
            let ready = tokio::select! {
                biased;
                report = reports.recv() => match report {
                    Some(Report::Message(message)) => self.state().receive(message),
                    Some(Report::Failed(id, fault)) => self.state().fail(id.as_ref(), &fault),
                    Some(Report::Ended(fault)) => break fault,
                    None => break closed(),
                },
                _ = clock.tick() => self.state().give_up_silent(),
            };
            for event in ready {
                events.send(event).await.ok();
            }
        };
        self.state().queue = Err(fault.clone());
        let failed = self.state().fail(None, &fault);
        for event in failed.into_iter().chain([Event::Ended(fault)]) {
            events.send(event).await.ok();
        }
    }

    fn state(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> State<T> {
    fn request(&mut self, request: Outgoing, waiter: Waiter<T>, patience: Duration) {
        let patience = match request.method.as_deref().unwrap_or_default() {
            "subscriptions/listen" | "tasks/result" => None,
            "ping" | "tools/list" => Some(patience.min(PATIENCE_WITH_NO_WORK)),
            _ => Some(patience),
        };
        let (since, progress_token) = (Instant::now(), request.progress_token().cloned());
        let waiting = Waiting { waiter, since, patience, progress_token, cancelled: false };
        self.waiting.extend(request.id.clone().map(|id| (id, waiting)));
        self.send(request);
    }

    fn send(&self, message: Outgoing) {
        // A transport that has stopped is about to report that, which fails all that waits.
        if let Ok(queue) = &self.queue {
            queue.send(message).ok();
        }
    }

    fn receive(&mut self, message: Incoming) -> Vec<Event<T>> {
        if let Some(texts) = rpc::batch(&message.text) {
            let one = |text| Incoming { text, parked: message.parked.clone() };
            return texts.into_iter().flat_map(|text| self.receive_one(one(text))).collect();
        }
        self.receive_one(message).into_iter().collect()
    }

    fn receive_one(&mut self, mut message: Incoming) -> Option<Event<T>> {
        let Some(envelope) = Envelope::parse(&message.text).filter(is_rpc) else {
            // Noise that lacks a line break runs into the next message.
            let start = message.text.find("{\"").filter(|start| *start > 0);
            let rest = start.map(|start| message.text.split_off(start));
            if !message.text.is_empty() {
                let noise = excerpt(&message.text);
                eprintln!("postroom: left out what the upstream printed, as it is no MCP: {noise}");
            }
            return self.receive_one(Incoming { text: rest?, ..message });
        };
        match (envelope.method.as_deref(), envelope.id()) {
            // An answer that nobody waits for has come after its request was given up.
            (None, Some(id)) => return self.waiting.remove(&id)?.waiter.wake(Ok(message)),
            (Some(_), Some(id)) => drop(self.asked.insert(id)),
            (Some(rpc::CANCELLED), None) => {
                let cancelled = envelope.params().request_id();
                self.asked.retain(|id| Some(id) != cancelled.as_ref());
            }
            (Some("notifications/progress"), None) => {
                let token = envelope.params().progress_token;
                let meant = self.waiting.values_mut().filter(|one| one.progress_token == token);
                meant.for_each(|waiting| waiting.since = Instant::now());
            }
            _ => {}
        }
        Some(Event::Message(message))
    }

    /// Fails one request, or all.
    fn fail(&mut self, only: Option<&Id>, fault: &Fault) -> Vec<Event<T>> {
        let failed = self.waiting.extract_if(|id, _| only.is_none_or(|only| only == id));
        let failed = failed.filter(|(_, waiting)| !waiting.cancelled);
        failed.filter_map(|(_, waiting)| waiting.waiter.wake(Err(fault.clone()))).collect()
    }

    fn give_up_silent(&mut self) -> Vec<Event<T>> {
        let is_overdue = |(id, waiting): (&Id, &Waiting<T>)| {
            let patience = waiting.patience.filter(|limit| waiting.since.elapsed() > *limit)?;
            self.asked.is_empty().then(|| (id.clone(), patience, waiting.cancelled))
        };
        let overdue: Vec<_> = self.waiting.iter().filter_map(is_overdue).collect();
        let mut events = Vec::new();
        for (id, patience, cancelled) in overdue {
            if !cancelled {
                self.send(Outgoing::own(&format!(
                    r#"{{"jsonrpc":"2.0","method":"{}","params":{{"requestId":{}}}}}"#,
                    rpc::CANCELLED,
                    id.0
                )));
            }
            events.extend(self.fail(Some(&id), &Fault::Silent(patience.as_secs())));
        }
        events
    }
}

impl<T> Waiter<T> {
    fn wake(self, answer: Result<Incoming, Fault>) -> Option<Event<T>> {
        match self {
            Self::Client(tag) => Some(Event::Answer(tag, answer)),
            Self::Gateway(waiter) => waiter.send(answer).ok().and(None),
        }
    }
}

/// A line of a structured log is JSON too.
fn is_rpc(envelope: &Envelope<'_>) -> bool {
    envelope.jsonrpc.is_some() || envelope.id().is_some()
}

fn closed() -> Fault {
    Fault::Ended("the gateway closed it".into())
}

const BACKLOG: usize = 16;
const CHECK_EVERY: Duration = Duration::from_millis(500);
const MOST_PAGES: usize = 1000;
const PATIENCE_WITH_NO_WORK: Duration = Duration::from_secs(60);
