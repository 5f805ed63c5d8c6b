//! One call of a tool: who approves it, what it is doing, and when it can be cancelled.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use postroom_files::Handle;
use postroom_mail::Message;
use postroom_read::tokens::Gauge;
use tokio_util::sync::CancellationToken;

use crate::Refusal;
use crate::approval::Approver;
use crate::connector::{Account, Connector, Named};
use crate::hosts::{self, Host};

/// What a tool works with.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) connector: Arc<Connector>,
    /// The account that the call named, or else the first.
    pub(crate) account: Arc<Account>,
    pub(crate) context: CallContext,
    committed: Arc<AtomicBool>,
}

impl Call {
    pub(crate) fn new(
        connector: Arc<Connector>,
        account: Arc<Account>,
        context: CallContext,
    ) -> Self {
        Self { connector, account, context, committed: Arc::default() }
    }

    /// The same call, acting for `account`.
    pub(crate) fn for_account(&self, account: &Arc<Account>) -> Self {
        Self { account: account.clone(), ..self.clone() }
    }

    /// Measures text for this call's result.
    pub(crate) fn gauge(&self) -> Gauge {
        gauge_for(self.context.host)
    }

    /// Reads a message that the person may be asked about. The call that brings their answer
    /// finds it here, so asking adds no round trip.
    pub(crate) async fn read_for_question(
        &self,
        named: &Named,
        limit: u64,
    ) -> Result<Message, Refusal> {
        if let Approver::Form(Some(_)) = self.context.approver
            && let Some((id, message)) = self.connector.take_up::<(Handle, Message)>()
            && id == named.id
        {
            return Ok(message);
        }
        let message = named.account.store.read_one(&named.at, limit).await?;
        if let Approver::Form(None) = self.context.approver {
            self.connector.set_aside((named.id.clone(), message.clone()));
        }
        Ok(message)
    }

    /// Runs `work`, and drops it if the call is cancelled before it has [committed](Self::commit).
    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let cancelled = async {
            self.context.cancellation.cancelled().await;
            if self.committed.load(Ordering::Relaxed) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            () = cancelled => Err(cancellation()),
            outcome = work => outcome,
        }
    }

    /// Marks the point from which the call runs to its end, since what follows cannot be undone.
    pub(crate) fn commit(&self) -> Result<(), Refusal> {
        if self.context.cancellation.is_cancelled() && !self.committed.load(Ordering::Relaxed) {
            return Err(cancellation());
        }
        self.committed.store(true, Ordering::Relaxed);
        Ok(())
    }
}

/// What a way in knows about whoever makes a call.
#[derive(Clone)]
pub struct CallContext {
    pub(crate) approver: Approver,
    pub(crate) cancellation: CancellationToken,
    pub(crate) progress: Progress,
    pub(crate) host: &'static Host,
}

impl CallContext {
    /// That of the person's own command, which needs nobody's approval.
    pub fn own_command() -> Self {
        Self {
            approver: Approver::NotNeeded,
            cancellation: CancellationToken::new(),
            progress: Progress::default(),
            host: &hosts::UNKNOWN,
        }
    }
}

/// What a call is doing now, in words for the person. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<Option<String>>>);

impl Progress {
    pub(crate) fn set(&self, activity: impl Into<String>) {
        *self.lock() = Some(activity.into());
    }

    pub(crate) fn activity(&self) -> Option<String> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Option<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Measures text for a result that `host` is to pass on whole.
pub(crate) fn gauge_for(host: &Host) -> Gauge {
    Gauge { bytes: host.largest_result.bytes, lines: host.largest_result.lines }
}

fn cancellation() -> Refusal {
    Refusal::new("the call was cancelled. It can be made again.")
}
