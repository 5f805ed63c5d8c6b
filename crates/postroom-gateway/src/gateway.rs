//! Routes messages between a client and the upstream.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use postroom_files::Claim;
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::grants::{CHECK_UPLOAD, Grants};
use crate::incoming::{Incoming, Whole};
use crate::jobs::{Job, Jobs};
use crate::outgoing::{Body, Outgoing};
use crate::request::{Client, Kind, Request};
use crate::rpc::{self, Envelope};
use crate::tools::{Handled, Tools};
use crate::upstream::{Connection, Event};
use crate::{Fault, Host, Rules, Upstream, results};

/// One client's way to one upstream. Cheap to clone.
///
/// The client's messages go to [`Gateway::send`], and those for it come from [`Messages`]. Each is
/// one JSON text. Callers that share a gateway must keep their request ids and progress tokens apart.
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

struct Shared {
    upstream: Arc<Connection<Request>>,
    client: Client,
    tools: Tools,
    jobs: Jobs,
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
        let tools = Tools::new(upstream, connection.clone(), rules, host);
        let shared = Shared { upstream: connection, client, tools, jobs: Jobs::default() };
        let gateway = Self(Arc::new(shared));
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
        for message in batch {
            self.route(message, &reply).await;
        }
        let client = self.0.client.clone();
        tokio::spawn(async move {
            let mut answers = Vec::new();
            while let Some(Ok(answer)) = replies.recv().await {
                answers.push(answer.into_text());
            }
            if !answers.is_empty() {
                client.send(Ok(format!("[{}]", answers.join(",")).into())).await.ok();
            }
        });
    }

    /// Ends the upstream, after waiting up to `grace` for open requests. [`Messages`] then ends.
    pub async fn close(&self, grace: Duration) {
        let started = Instant::now();
        while (self.0.upstream.is_busy() || !self.0.jobs.is_empty()) && started.elapsed() < grace {
            sleep(Duration::from_millis(10)).await;
        }
        self.0.upstream.close();
    }

    async fn route(&self, text: &str, reply: &Client) {
        let Some(envelope) = Envelope::parse(text) else {
            let error = rpc::error(None, rpc::PARSE_ERROR, "this is not a JSON-RPC message");
            reply.send(Ok(error.into())).await.ok();
            return;
        };
        let message = Outgoing::new(text, &envelope);
        let Some(request) = Request::new(&message, &envelope, reply) else {
            return self.tell(message).await;
        };
        if request.kind == Kind::Call && self.0.tools.needs_a_look(&message, &envelope) {
            let job = self.0.jobs.begin(&request.id);
            if let Some(rest) = begin(self.clone().call(job, text.to_owned(), message, request)) {
                tokio::spawn(rest);
            }
        } else if let Err((request, fault)) = self.0.upstream.request(message, request) {
            request.fail(fault).await;
        }
    }

    /// A cancellation goes as far as its request has come.
    async fn tell(&self, message: Outgoing) {
        if message.cancels.as_ref().is_some_and(|id| self.0.jobs.cancel(id)) {
            return;
        }
        if let Some(unsent) = self.0.upstream.tell(message) {
            Grants::release(unsent.uploads).await;
        }
    }

    async fn call(self, mut job: Job, text: String, mut call: Outgoing, mut request: Request) {
        let is_waiting = call.subject.as_ref().is_some_and(|name| name.ends_with(CHECK_UPLOAD));
        let doing = if is_waiting { "Waiting for the upload" } else { "Getting the files" };
        let handling = self.0.tools.handle(&text, &mut call);
        let Some(handled) = job.run(request.with_progress(&self.0.client, doing, handling)).await
        else {
            return;
        };
        let result = match handled {
            Ok(Handled::Prepared(prepared)) => {
                if !prepared.splices.is_empty() {
                    call.body = Body::new(&text, prepared.splices);
                }
                (request.uploads, request.notes) = (prepared.uploads, prepared.notes);
                let sent = job.hand_on(|| {
                    request.uploads.iter_mut().for_each(Claim::hand_over);
                    self.0.upstream.request(call, request)
                });
                if let Some(Err((request, fault))) = sent {
                    request.fail(fault).await;
                }
                return;
            }
            Ok(Handled::Answered(result)) => result,
            Err(refusal) => rpc::tool_result(Err(format!("Not called: {refusal}"))),
        };
        let response = request.meta.answer(&request.id, result);
        request.answer(response.into()).await;
    }

    async fn relay(self, mut events: Receiver<Event<Request>>) {
        let mut answering = JoinSet::new();
        while let Some(event) = events.recv().await {
            while answering.try_join_next().is_some() {}
            match event {
                // Others do not wait for a result's files, and a list may need further pages, whose
                // answers come through this same loop.
                Event::Answer(request, Ok(response)) => {
                    if let Some(rest) = begin(self.clone().answer(request, response)) {
                        answering.spawn(rest);
                    }
                }
                Event::Answer(request, Err(fault)) => request.fail(fault).await,
                Event::Message(message) => self.pass_on(message).await,
                Event::Ended(fault) => {
                    while answering.join_next().await.is_some() {}
                    // Calls that were being prepared are about to fail, and say so.
                    self.close(Duration::from_secs(1)).await;
                    self.0.client.send(Err(fault)).await.ok();
                }
            }
        }
    }

    /// A notification of the upstream's, or a request of its own.
    async fn pass_on(&self, message: Incoming) {
        let method = Envelope::parse(&message.text).and_then(|outside| outside.method);
        if method.as_deref() == Some("notifications/tools/list_changed") {
            self.0.tools.forget();
        }
        match message.restore().await {
            Ok(message) => {
                self.0.client.send(Ok(message)).await.ok();
            }
            Err(fault) => eprintln!("postroom: left out a message, as {fault}"),
        }
    }

    async fn answer(self, mut request: Request, response: Incoming) {
        let mut job = self.0.jobs.begin(&request.id);
        // A cancellation does not stop this, since the call is over.
        let uploads = std::mem::take(&mut request.uploads);
        if !uploads.is_empty() && results::is_success(&response.text) {
            Grants::spend(uploads).await;
        } else {
            Grants::release(uploads).await;
        }
        let rewriting = self.rewrite(&request, response);
        match job.run(request.with_progress(&self.0.client, "Keeping the files", rewriting)).await {
            Some(Ok(response)) => request.answer(response).await,
            Some(Err(fault)) => request.fail(fault).await,
            None => {}
        }
    }

    async fn rewrite(&self, request: &Request, response: Incoming) -> Result<Whole, Fault> {
        match request.kind {
            Kind::List { is_first_page } => {
                let page = response.restore().await?.into_text();
                Ok(self.0.tools.extend(page, is_first_page, &request.meta).await?.into())
            }
            Kind::Call | Kind::TaskResult => {
                let mut response =
                    results::keep_files(response, &*self.0.tools.grants.host).await?;
                request.notes.iter().for_each(|note| results::add_note(&mut response.text, note));
                response.restore().await
            }
            Kind::Other => response.restore().await,
        }
    }
}

/// The messages for the client. They must be taken, or the gateway waits.
pub struct Messages(Receiver<Result<Whole, Fault>>);

impl Messages {
    /// The next message. An error is the last, and says how the upstream ended. Every request has
    /// had its answer by then.
    pub async fn next(&mut self) -> Result<String, Fault> {
        let message = self.0.recv().await.ok_or_else(|| Fault::Ended("the gateway is gone".into()));
        Ok(message??.into_text())
    }
}

/// Does work until it must wait, and gives the rest. Work that need not wait so keeps its order.
fn begin(work: impl Future<Output = ()> + Send + 'static) -> Option<BoxFuture<'static, ()>> {
    let mut work = work.boxed();
    (&mut work).now_or_never().is_none().then_some(work)
}

async fn keep_sweeping(gateway: Weak<Shared>) -> Option<()> {
    loop {
        gateway.upgrade()?.tools.grants.sweep().await;
        sleep(Duration::from_secs(60)).await;
    }
}

const BACKLOG: usize = 16;
