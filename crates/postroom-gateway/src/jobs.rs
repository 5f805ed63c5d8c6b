//! The requests that the gateway itself is working on, which the client may cancel.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::oneshot::{self, Receiver, Sender};

use crate::locked;
use crate::rpc::Id;

/// A job is cancelled by dropping its sender.
#[derive(Clone, Default)]
pub(crate) struct Jobs(Arc<Mutex<HashMap<Id, Sender<Infallible>>>>);

impl Jobs {
    pub(crate) fn begin(&self, id: &Id) -> Job {
        let (sender, cancelled) = oneshot::channel();
        locked(&self.0).insert(id.clone(), sender);
        Job { jobs: self.clone(), id: id.clone(), cancelled }
    }

    /// Stops the job for a request, and says whether there was one. If there was none, a request
    /// that was [handed on](Job::hand_on) has arrived where it went.
    pub(crate) fn cancel(&self, id: &Id) -> bool {
        locked(&self.0).remove(id).is_some()
    }

    pub(crate) fn is_empty(&self) -> bool {
        locked(&self.0).is_empty()
    }
}

/// The gateway's work on one request. It ends when this is dropped.
pub(crate) struct Job {
    jobs: Jobs,
    id: Id,
    cancelled: Receiver<Infallible>,
}

impl Job {
    /// Does `work`, which is dropped if the job is cancelled first.
    pub(crate) async fn run<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        if self.is_cancelled() {
            return None;
        }
        tokio::select! {
            biased;
            _ = &mut self.cancelled => None,
            outcome = work => Some(outcome),
        }
    }

    /// Ends the job with `step`, unless it has been cancelled. No cancellation falls in between,
    /// where it would find neither the job nor the request.
    pub(crate) fn hand_on<T>(&mut self, step: impl FnOnce() -> T) -> Option<T> {
        let jobs = self.jobs.clone();
        let mut open = locked(&jobs.0);
        if self.is_cancelled() {
            return None;
        }
        open.remove(&self.id);
        Some(step())
    }

    fn is_cancelled(&mut self) -> bool {
        self.cancelled.try_recv() != Err(TryRecvError::Empty)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.hand_on(|| ());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_job_is_either_cancelled_or_handed_on() {
        let (jobs, id) = (Jobs::default(), Id("1".into()));
        let mut job = jobs.begin(&id);
        let work = async {
            assert!(jobs.cancel(&id));
            std::future::pending::<()>().await;
        };
        assert_eq!((job.run(work).await, job.hand_on(|| ())), (None, None));

        let mut next = jobs.begin(&id);
        drop(job);
        assert_eq!(next.hand_on(|| 5), Some(5));
        assert!(!jobs.cancel(&id));
    }
}
