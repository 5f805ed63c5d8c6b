//! A request of the client's, from its arrival until it is answered.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use postroom_files::Claim;
use tokio::sync::mpsc::Sender;
use tokio::time::sleep;

use crate::Fault;
use crate::grants::{Grants, sentence};
use crate::incoming::Whole;
use crate::outgoing::Outgoing;
use crate::progress::Progress;
use crate::rpc::{self, Envelope, Id, Meta};

/// Where messages for the client go. An error is the last.
pub(crate) type Client = Sender<Result<Whole, Fault>>;

pub(crate) struct Request {
    pub(crate) id: Id,
    pub(crate) meta: Meta,
    pub(crate) kind: Kind,
    /// The uploads in a call. Dropped once the call is sent, they stay held: it may have run.
    pub(crate) uploads: Vec<Claim>,
    /// What a call's result must say about its files.
    pub(crate) notes: Vec<String>,
    progress: Option<Arc<Progress>>,
    reply: Client,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    List { is_first_page: bool },
    Call,
    TaskResult,
    Other,
}

impl Request {
    /// `None` for a notification or a response.
    pub(crate) fn new(message: &Outgoing, envelope: &Envelope<'_>, reply: &Client) -> Option<Self> {
        let kind = match message.method.as_deref()? {
            "tools/list" => Kind::List { is_first_page: envelope.params().cursor.is_none() },
            "tools/call" => Kind::Call,
            "tasks/get" | "tasks/result" => Kind::TaskResult,
            _ => Kind::Other,
        };
        Some(Self {
            id: message.id.clone()?,
            meta: message.meta.clone(),
            kind,
            uploads: Vec::new(),
            notes: Vec::new(),
            progress: message.progress.clone(),
            reply: reply.clone(),
        })
    }

    /// Does the gateway's own `work` on this request, and tells `client` so while that lasts.
    pub(crate) async fn with_progress<T>(
        &self,
        client: &Client,
        doing: &str,
        work: impl Future<Output = T>,
    ) -> T {
        let Some(progress) = &self.progress else { return work.await };
        tokio::select! {
            biased;
            outcome = work => outcome,
            never = keep_reporting(progress, client, doing) => match never {},
        }
    }

    pub(crate) async fn answer(self, response: Whole) {
        // A client that has gone needs no answer.
        self.reply.send(Ok(response)).await.ok();
    }

    /// A model reads a tool's result, where it may never see a protocol error.
    pub(crate) async fn fail(mut self, fault: Fault) {
        let response = if self.kind == Kind::Call {
            let outcome = if fault.is_uncertain() {
                UNKNOWN
            } else {
                Grants::release(std::mem::take(&mut self.uploads)).await;
                "The call did not run."
            };
            let text = format!("{} {outcome}", sentence(fault));
            self.meta.answer(&self.id, rpc::tool_result(Err(text)))
        } else {
            rpc::error(Some(&self.id), rpc::INTERNAL_ERROR, &fault.to_string())
        };
        self.answer(response.into()).await;
    }
}

async fn keep_reporting(progress: &Progress, client: &Client, doing: &str) -> Infallible {
    sleep(FIRST_REPORT).await;
    loop {
        // A client that is behind can do without this one.
        client.try_send(Ok(progress.report(doing).into())).ok();
        sleep(REPORT_EVERY).await;
    }
}

const FIRST_REPORT: Duration = Duration::from_secs(1);
const REPORT_EVERY: Duration = Duration::from_secs(2);
const UNKNOWN: &str = "Whether the call took effect is unknown: look before repeating it.";
