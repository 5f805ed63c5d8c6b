//! The ways in which a host cancels a call.
//!
//! | Transport | Cancels | Only hangs up |
//! |---|---|---|
//! | stdio | `notifications/cancelled`, or a signal | closing standard input |
//! | HTTP, revision 2026-07-28 | closing the response, or the notification | |
//! | HTTP, earlier revisions | the notification, at any replica | closing the response |

use std::convert::Infallible;
use std::time::Duration;

use chrono::{DateTime, Utc};
use postroom_state::Memo;
use rmcp::RoleServer;
use rmcp::model::{CancelledNotification, RequestId};
use rmcp::service::RequestContext;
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
    tokio::select! {
        () = by_transport => {}
        () = recorded(connector, &context.id), if connector.hosting.is_some() => {}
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

/// Waits for a [`record`]. Hosts use an id again, so one from before this call does not count.
async fn recorded(connector: &Connector, id: &RequestId) {
    let began = Utc::now();
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        // A database that fails also stops a send, which cannot be claimed without it.
        if let Ok(Some(Cancelled { at })) =
            connector.state.recall(key(connector, id).as_str()).await
            && at >= began
        {
            return;
        }
    }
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
    const LIFETIME: Duration = Duration::from_mins(1);
}

const POLL_INTERVAL: Duration = Duration::from_millis(200);
