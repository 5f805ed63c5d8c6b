//! The one conversation with the upstream, on either transport.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use postroom_files::random_digits;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::interval;

use super::ledger::{Event, Ledger, Waiter};
use super::{Fault, Report, Transport, Upstream, excerpt, http, stdio};
use crate::json::Json;
use crate::limits::{MAX_LIST_BYTES, MOST_REQUESTS};
use crate::locked;
use crate::outgoing::Outgoing;
use crate::rpc::{Envelope, Meta};

/// An open upstream. Each request carries a `T`, which comes back with its answer.
pub(crate) struct Connection<T>(Mutex<Ledger<T>>);

impl<T: Send + 'static> Connection<T> {
    pub(crate) fn open(
        upstream: &Upstream,
    ) -> Result<(Arc<Self>, mpsc::Receiver<Event<T>>), Fault> {
        let (queue, queued) = mpsc::channel(QUEUE);
        let (reports, reported) = mpsc::channel(BACKLOG);
        match &upstream.transport {
            Transport::Command { program, arguments } => {
                stdio::start(program, arguments, queued, reports)?;
            }
            Transport::Http { url, headers, tls } => {
                http::start(url, headers, tls, queued, reports)?;
            }
        }
        let connection = Arc::new(Self(Mutex::new(Ledger::new(queue, upstream.patience))));
        let (events, received) = mpsc::channel(BACKLOG);
        tokio::spawn(connection.clone().route(reported, events));
        Ok((connection, received))
    }

    /// Sends a request, whose answer is an [`Event`]. If it cannot be sent, gives `tag` back.
    pub(crate) fn request(&self, request: Outgoing, tag: T) -> Result<(), (Box<T>, Fault)> {
        let mut ledger = self.ledger();
        if let Err(fault) = ledger.has_room() {
            return Err((Box::new(tag), fault));
        }
        ledger.request(request, Waiter::Client(tag));
        Ok(())
    }

    /// Sends a notification or a response. A cancellation ends the wait for its request, and gives
    /// that request's tag back if the request is now never sent.
    pub(crate) fn tell(&self, message: Outgoing) -> Option<T> {
        self.ledger().tell(message)
    }

    /// The result of a request of the gateway's own, which the client never sees, as JSON text.
    pub(crate) async fn ask(&self, method: &str, params: Value) -> Result<String, Fault> {
        let id = format!("postroom-{}", random_digits());
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let (waiter, answer) = oneshot::channel();
        {
            let mut ledger = self.ledger();
            ledger.has_room()?;
            ledger.request(Outgoing::own(&request.to_string()), Waiter::Gateway(waiter));
        }
        let answer = answer.await.map_err(|_| closed())??.restore().await?;
        match Envelope::parse(&answer.text) {
            Some(Envelope { result: Some(result), .. }) => Ok(result.get().to_owned()),
            envelope => {
                let error = envelope.and_then(|all| all.error).map(RawValue::get);
                let error = excerpt(error.unwrap_or(&answer.text));
                Err(Fault::Refused { method: method.to_owned(), error })
            }
        }
    }

    /// Every page of the tool list, asked for as the client that sent `meta` would.
    pub(crate) async fn tool_pages(&self, meta: &Meta) -> Result<Vec<String>, Fault> {
        let (mut pages, mut size, mut params) = (Vec::new(), 0, serde_json::Map::new());
        params.extend(meta.revision().map(|_| ("_meta".into(), meta.of_client().into())));
        while pages.len() < MOST_PAGES {
            let page = self.ask("tools/list", params.clone().into()).await?;
            size += page.len();
            if size > MAX_LIST_BYTES {
                return Err(Fault::ListTooLarge);
            }
            let cursor = Json::parse(&page).and_then(|page| page.get("nextCursor")?.text());
            let cursor = cursor.map(Value::from);
            pages.push(page);
            match cursor {
                Some(cursor) if params.get("cursor") != Some(&cursor) => {
                    params.insert("cursor".into(), cursor);
                }
                _ => return Ok(pages),
            }
        }
        let error = format!("its list goes on past {MOST_PAGES} pages");
        Err(Fault::Refused { method: "tools/list".into(), error })
    }

    /// Whether a request is open that is meant to end.
    pub(crate) fn is_busy(&self) -> bool {
        self.ledger().is_busy()
    }

    /// Ends the upstream, once what is queued has been sent.
    pub(crate) fn close(&self) {
        self.ledger().close(closed());
    }

    async fn route(
        self: Arc<Self>,
        mut reports: mpsc::Receiver<Report>,
        events: mpsc::Sender<Event<T>>,
    ) {
        let mut clock = interval(CHECK_EVERY);
        let fault = loop {
            let ready = tokio::select! {
                report = reports.recv() => match report {
                    Some(Report::Message(message)) => self.ledger().receive(message),
                    Some(Report::Failed(id, fault)) => self.ledger().fail(id.as_ref(), &fault),
                    Some(Report::Ended(fault)) => break fault,
                    None => break closed(),
                },
                _ = clock.tick() => self.ledger().give_up_silent(),
            };
            for event in ready {
                events.send(event).await.ok();
            }
        };
        let failed = self.ledger().end(&fault);
        for event in failed.into_iter().chain([Event::Ended(fault)]) {
            events.send(event).await.ok();
        }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger<T>> {
        locked(&self.0)
    }
}

fn closed() -> Fault {
    Fault::Ended("the gateway closed it".into())
}

/// Room for each open request, its cancellation, and an answer to one of the upstream's.
const QUEUE: usize = 3 * MOST_REQUESTS;
const BACKLOG: usize = 16;
const CHECK_EVERY: Duration = Duration::from_millis(500);
const MOST_PAGES: usize = 1000;
