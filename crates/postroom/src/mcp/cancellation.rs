//! The ways in which a host cancels a call.
//!
//! | Transport | Cancels | Only hangs up |
//! |---|---|---|
//! | stdio | `notifications/cancelled`, or a signal | closing standard input |
//! | HTTP, revision 2026-07-28 | closing the response, or the notification | |
//! | HTTP, earlier revisions | the notification, at any replica | closing the response |
//!
//! Over HTTP, the end of an app's consent cancels its calls too.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::request::Parts;
use chrono::{DateTime, Utc};
use postroom_state::Memo;
use rmcp::RoleServer;
use rmcp::model::{CancelledNotification, RequestId};
use rmcp::service::RequestContext;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::is_stateless;
use crate::Connector;
use crate::call::CallContext;
use crate::fingerprint::Fingerprint;
use crate::tools::only_reads;

/// Cancels `call` when its host does. A host that only hangs up stops no change that it asked for.
pub(super) async fn watch(
    connector: &Connector,
    context: &RequestContext<RoleServer>,
    tool: &str,
    call: &CallContext,
) -> Infallible {
    let by_transport = async {
        // rmcp has one token for both. On stdio, the end of input closes the transport first.
        context.ct.cancelled().await;
        let has_only_hung_up = match connector.hosting {
            Some(_) => !is_stateless(context),
            None => context.peer.is_transport_closed(),
        };
        if has_only_hung_up && !only_reads(tool) {
            std::future::pending::<()>().await;
        }
    };
    let by_record = async {
        let Some(arrival) = Arrival::of(context) else { return std::future::pending().await };
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if is_withdrawn(connector, &context.id, arrival).await {
                break;
            }
        }
    };
    tokio::select! {
        () = by_transport => {}
        () = by_record => {}
    }
    call.cancellation.cancel();
    std::future::pending().await
}

/// The request that `message` cancels, if it is such a notification.
pub(crate) fn cancelled_by(message: &[u8]) -> Option<RequestId> {
    serde_json::from_slice::<CancelledNotification>(message).ok()?.params.request_id
}

/// Tells whichever replica is running the request `id` to cancel it.
pub(crate) async fn record(
    connector: &Connector,
    id: &RequestId,
) -> Result<(), postroom_state::Error> {
    connector.state.remember(&[key(connector, id).as_str()], &Cancelled { at: Utc::now() }).await
}

/// Whether a request that had to wait for a permit was cancelled meanwhile.
pub(super) async fn came_while_queued(
    connector: &Connector,
    context: &RequestContext<RoleServer>,
) -> bool {
    let Some(arrival) = Arrival::of(context) else { return false };
    let has_waited = (Utc::now() - arrival.0).to_std().is_ok_and(|wait| wait > SHORTEST_WAIT);
    has_waited && is_withdrawn(connector, &context.id, arrival).await
}

/// When a request reached a hosted service.
#[derive(Clone, Copy)]
pub(crate) struct Arrival(pub(crate) DateTime<Utc>);

impl Arrival {
    fn of(context: &RequestContext<RoleServer>) -> Option<Self> {
        context.extensions.get::<Parts>()?.extensions.get().copied()
    }
}

/// Whether there is a [`record`] for the request `id`, or its consent has ended. A database that
/// fails says neither, and also stops a send, which cannot be claimed without it.
async fn is_withdrawn(connector: &Connector, id: &RequestId, arrival: Arrival) -> bool {
    let (Some(hosting), state) = (&connector.hosting, &connector.state) else { return false };
    let cancelled = state.recall::<Cancelled>(key(connector, id).as_str()).await;
    // Hosts use an id again, so a record from before this request does not count.
    matches!(cancelled, Ok(Some(Cancelled { at })) if at >= arrival.0)
        || matches!(state.consent::<IgnoredAny>(&hosting.consent).await, Ok(None))
}

fn key(connector: &Connector, id: &RequestId) -> Fingerprint {
    Fingerprint::of(&(connector.hosting.as_ref().map(|hosting| &hosting.consent), id))
}

#[derive(Serialize, Deserialize)]
struct Cancelled {
    at: DateTime<Utc>,
}

impl Memo for Cancelled {
    const KIND: &'static str = "cancelled";
    /// Longer than a request waits for its permit.
    const LIFETIME: Duration = Duration::from_mins(30);
}

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A call that began sooner than this is spared the two queries.
const SHORTEST_WAIT: Duration = Duration::from_millis(20);
