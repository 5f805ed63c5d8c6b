//! Progress notifications, which also keep hosts from giving up on a long call.

use std::convert::Infallible;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::time::{Instant, sleep};

use crate::call::Progress;

/// Tells the host what the call is doing, until this is dropped.
///
/// The figure is the seconds that have passed, since it must rise through steps that have no
/// common measure. Each step has a timeout of its own, so this never keeps a dead call alive.
pub(super) async fn report(
    context: &RequestContext<RoleServer>,
    progress: &Progress,
) -> Infallible {
    if let Some(token) = context.meta.get_progress_token() {
        let began = Instant::now();
        sleep(FIRST_AFTER).await;
        loop {
            let seconds = began.elapsed().as_secs_f64().floor();
            let mut notification = ProgressNotificationParam::new(token.clone(), seconds);
            notification.message = progress.activity();
            if context.peer.notify_progress(notification).await.is_err() {
                break;
            }
            sleep(INTERVAL).await;
        }
    }
    std::future::pending().await
}

const FIRST_AFTER: Duration = Duration::from_secs(1);
const INTERVAL: Duration = Duration::from_secs(2);
