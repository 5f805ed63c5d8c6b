//! Pairs answers with requests, and leaves no request waiting for ever.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Fault, excerpt};
use crate::incoming::Incoming;
use crate::limits::{MAX_ID_BYTES, MOST_REQUESTS};
use crate::outgoing::{Outgoing, Turn};
use crate::progress::Progress;
use crate::rpc::{self, Envelope, Id};

/// The open requests in both directions.
pub(super) struct Ledger<T> {
    queue: Result<mpsc::Sender<Outgoing>, Fault>,
    patience: Duration,
    waiting: HashMap<Id, Waiting<T>>,
    /// The upstream's own open requests. While it waits for the client, it is not hanging.
    asked: HashSet<Id>,
}

impl<T> Ledger<T> {
    pub(super) fn new(queue: mpsc::Sender<Outgoing>, patience: Duration) -> Self {
        Self { queue: Ok(queue), patience, waiting: HashMap::new(), asked: HashSet::new() }
    }

    /// Whether another request can be sent.
    pub(super) fn has_room(&self) -> Result<(), Fault> {
        let queue = self.queue.as_ref().map_err(|fault| Fault::Unsent(fault.clone().into()))?;
        if self.waiting.len() >= MOST_REQUESTS || queue.capacity() == 0 {
            return Err(Fault::Busy);
        }
        Ok(())
    }

    pub(super) fn request(&mut self, request: Outgoing, waiter: Waiter<T>) {
        let patience = match request.method.as_deref().unwrap_or_default() {
            "subscriptions/listen" | "tasks/result" => None,
            "ping" | "tools/list" => Some(self.patience.min(PATIENCE_WITH_NO_WORK)),
            _ => Some(self.patience),
        };
        let (progress, turn) = (request.progress.clone(), request.turn.clone());
        let has_files = request.body.file_bytes() > 0;
        let waiting =
            Waiting { waiter, since: Instant::now(), patience, progress, turn, has_files };
        self.waiting.extend(request.id.clone().map(|id| (id, waiting)));
        self.send(request);
    }

    /// See [`Connection::tell`](super::Connection::tell).
    pub(super) fn tell(&mut self, message: Outgoing) -> Option<T> {
        if message.id.as_ref().is_some_and(|id| self.asked.remove(id)) {
            self.waiting.values_mut().for_each(|waiting| waiting.since = Instant::now());
        }
        match message.cancels.as_ref().and_then(|id| self.waiting.remove(id)) {
            // Messages with no file pass as they were written, a cancelled request too.
            Some(Waiting { waiter: Waiter::Client(tag), has_files: true, turn, .. })
                if turn.take() =>
            {
                Some(tag)
            }
            _ => {
                self.send(message);
                None
            }
        }
    }

    pub(super) fn receive(&mut self, message: Incoming) -> Vec<Event<T>> {
        if let Some(texts) = rpc::batch(&message.text) {
            let messages = texts.into_iter().map(|text| message.with_text(text.to_owned()));
            return messages.filter_map(|one| self.receive_one(one)).collect();
        }
        self.receive_one(message).into_iter().collect()
    }

    /// Fails one request, or all.
    pub(super) fn fail(&mut self, only: Option<&Id>, fault: &Fault) -> Vec<Event<T>> {
        let failed = self.waiting.extract_if(|id, _| only.is_none_or(|only| only == id));
        failed.filter_map(|(_, waiting)| waiting.fail(fault.clone())).collect()
    }

    pub(super) fn give_up_silent(&mut self) -> Vec<Event<T>> {
        if !self.asked.is_empty() {
            return Vec::new();
        }
        let is_overdue = |_: &Id, waiting: &mut Waiting<T>| {
            waiting.patience.is_some_and(|limit| waiting.since.elapsed() > limit)
        };
        let overdue: Vec<_> = self.waiting.extract_if(is_overdue).collect();
        let mut events = Vec::new();
        for (id, waiting) in overdue {
            let fault = Fault::Silent(waiting.patience.unwrap_or_default().as_secs());
            events.extend(waiting.fail(fault));
            self.send(Outgoing::own(&format!(
                r#"{{"jsonrpc":"2.0","method":"{}","params":{{"requestId":{}}}}}"#,
                rpc::CANCELLED,
                id.0
            )));
        }
        events
    }

    /// Whether a request is open that is meant to end.
    pub(super) fn is_busy(&self) -> bool {
        self.waiting.values().any(|one| one.patience.is_some())
    }

    /// Takes no more messages.
    pub(super) fn close(&mut self, cause: Fault) {
        if self.queue.is_ok() {
            self.queue = Err(cause);
        }
    }

    /// The upstream has gone.
    pub(super) fn end(&mut self, fault: &Fault) -> Vec<Event<T>> {
        self.queue = Err(fault.clone());
        self.fail(None, fault)
    }

    fn send(&self, message: Outgoing) {
        // A transport that has stopped is about to report that, which fails all that waits.
        if let Ok(queue) = &self.queue
            && let Err(TrySendError::Full(_)) = queue.try_send(message)
        {
            eprintln!("postroom: left out a message for the upstream, which has stopped reading");
        }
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
            // An answer that nobody waits for is to a request that was given up or cancelled.
            (None, Some(id)) => return self.waiting.remove(&id)?.waiter.wake(Ok(message)),
            (Some(_), Some(id))
                if self.asked.len() >= MOST_REQUESTS || id.0.len() > MAX_ID_BYTES =>
            {
                let id = Some(&id).filter(|id| id.0.len() <= MAX_ID_BYTES);
                let why = "too many requests are open, or this one's id is too long";
                self.send(Outgoing::own(&rpc::error(id, rpc::INTERNAL_ERROR, why)));
                return None;
            }
            (Some(_), Some(id)) => {
                self.asked.insert(id);
            }
            (Some(rpc::CANCELLED), None) => {
                if let Some(id) = envelope.params().request_id() {
                    self.asked.remove(&id);
                }
            }
            (Some(rpc::PROGRESS), None) => {
                let token = envelope.params().progress_token();
                self.progress(token.as_ref(), &mut message.text);
            }
            _ => {}
        }
        Some(Event::Message(message))
    }

    fn progress(&mut self, token: Option<&Id>, notification: &mut String) {
        for Waiting { progress, since, .. } in self.waiting.values_mut() {
            if let Some(progress) = progress.as_ref().filter(|own| Some(&own.token) == token) {
                *since = Instant::now();
                return progress.relay(notification);
            }
        }
    }
}

/// What the upstream did, in the order in which it did it.
pub(crate) enum Event<T> {
    Answer(T, Result<Incoming, Fault>),
    /// A notification, or a request of its own.
    Message(Incoming),
    /// The last event.
    Ended(Fault),
}

struct Waiting<T> {
    waiter: Waiter<T>,
    since: Instant,
    patience: Option<Duration>,
    progress: Option<Arc<Progress>>,
    turn: Turn,
    has_files: bool,
}

impl<T> Waiting<T> {
    /// A request that has been given up must not be sent later.
    fn fail(self, fault: Fault) -> Option<Event<T>> {
        let fault = if self.turn.take() { Fault::Unsent(fault.into()) } else { fault };
        self.waiter.wake(Err(fault))
    }
}

/// Who gets an answer.
pub(super) enum Waiter<T> {
    Client(T),
    Gateway(oneshot::Sender<Result<Incoming, Fault>>),
}

impl<T> Waiter<T> {
    fn wake(self, answer: Result<Incoming, Fault>) -> Option<Event<T>> {
        match self {
            Self::Client(tag) => Some(Event::Answer(tag, answer)),
            // The job that asked may have been cancelled since.
            Self::Gateway(waiter) => waiter.send(answer).ok().and(None),
        }
    }
}

/// A line of a structured log is JSON too.
fn is_rpc(envelope: &Envelope<'_>) -> bool {
    envelope.jsonrpc.is_some() || envelope.id().is_some()
}

const PATIENCE_WITH_NO_WORK: Duration = Duration::from_secs(60);

#[cfg(test)]
mod tests {
    use postroom_files::Spool;

    use super::*;
    use crate::outgoing::{Body, Insert, Placed};
    use crate::rules::Encoding;
    use crate::splice::Splice;

    fn ledger() -> (Ledger<usize>, mpsc::Receiver<Outgoing>) {
        let (queue, queued) = mpsc::channel(2 * MOST_REQUESTS);
        (Ledger::new(queue, Duration::from_secs(300)), queued)
    }

    fn request(id: usize) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call"}}"#)
    }

    fn cancellation(id: usize) -> Outgoing {
        Outgoing::own(&format!(
            r#"{{"method":"{}","params":{{"requestId":{id}}}}}"#,
            rpc::CANCELLED
        ))
    }

    fn incoming(text: String) -> Incoming {
        Incoming { text, ..Incoming::default() }
    }

    #[tokio::test]
    async fn a_cancellation_is_passed_on_only_if_its_file_was() {
        let (mut ledger, mut queued) = ledger();
        let file = Spool::from_bytes(b"hi", "a", None).await.unwrap();
        for id in [1, 2] {
            let file = Insert::File(Placed { file: file.clone(), encoding: Encoding::Base64 });
            let body = Body::new("", vec![Splice::new(0..0, file)]);
            ledger.request(Outgoing { body, ..Outgoing::own(&request(id)) }, Waiter::Client(id));
        }
        assert!(queued.try_recv().unwrap().turn.take());
        assert_eq!((ledger.tell(cancellation(2)), ledger.tell(cancellation(1))), (Some(2), None));

        assert!(!queued.try_recv().unwrap().turn.take());
        assert_eq!(queued.try_recv().unwrap().cancels, Some(Id("1".into())));
        assert!(queued.is_empty() && !ledger.is_busy());
        assert!(ledger.receive(incoming(r#"{"id":1,"result":{}}"#.into())).is_empty());
    }

    #[test]
    fn a_request_that_fails_in_the_queue_certainly_did_not_run() {
        let (mut ledger, mut queued) = ledger();
        ledger.request(Outgoing::own(&request(1)), Waiter::Client(1));
        let events = ledger.fail(None, &Fault::AnswerTooLarge);
        assert!(matches!(&events[..], [Event::Answer(1, Err(fault))] if !fault.is_uncertain()));
        assert!(!queued.try_recv().unwrap().turn.take());
    }

    #[test]
    fn open_requests_are_bounded_in_both_directions() {
        let (mut ledger, queued) = ledger();
        for id in 0..MOST_REQUESTS {
            ledger.has_room().unwrap();
            ledger.request(Outgoing::own(&request(id)), Waiter::Client(id));
            assert_eq!(ledger.receive(incoming(request(id))).len(), 1);
        }
        assert!(matches!(ledger.has_room(), Err(Fault::Busy)));
        assert!(ledger.receive(incoming(request(MOST_REQUESTS))).is_empty());
        assert_eq!(queued.len(), MOST_REQUESTS + 1);
    }
}
