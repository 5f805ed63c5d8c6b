//! What an upstream may make the gateway hold. `docs/gateway.md` states each figure.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Lets only a few large messages be held at once. Others wait unread, in their pipe or socket.
#[derive(Clone)]
pub(crate) struct Budget(Arc<Semaphore>);

/// One large message's share of a [`Budget`]. It lasts until the client has taken the message.
pub(crate) type Permit = Arc<OwnedSemaphorePermit>;

impl Budget {
    pub(crate) async fn permit(&self) -> Option<Permit> {
        // The semaphore is never closed.
        self.0.clone().acquire_owned().await.ok().map(Arc::new)
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_LARGE_MESSAGES)))
    }
}

/// Room for a file of 100 MiB that is sent twice.
pub(crate) const MAX_MESSAGE_BYTES: u64 = 300 << 20;
/// What of one message is held in memory: all but its long runs of base64, and all that goes on
/// to the client.
pub(crate) const MAX_TEXT_BYTES: usize = 64 << 20;
/// A message needs a [`Permit`] from this size on.
pub(crate) const LARGE_MESSAGE_BYTES: u64 = 512 << 10;
const MOST_LARGE_MESSAGES: usize = 2;

/// Open requests, in each direction.
pub(crate) const MOST_REQUESTS: usize = 4096;
/// The id of a request of the upstream's, which is kept until it is answered.
pub(crate) const MAX_ID_BYTES: usize = 1024;
/// The values of one result that become references.
pub(crate) const MOST_FILES: usize = 10_000;

pub(crate) const MOST_TOOLS: usize = 5000;
/// A tool list with all of its pages, as it is written and again with its references resolved.
pub(crate) const MAX_LIST_BYTES: usize = 64 << 20;
/// A larger schema is not searched for file fields.
pub(crate) const MAX_SCHEMA_BYTES: usize = 1 << 20;
