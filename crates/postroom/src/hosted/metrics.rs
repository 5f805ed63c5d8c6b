//! One log line and one count for each request. Neither holds anything that a caller wrote.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;

use super::Service;
use super::users::lock;

/// The number of requests and the time that they took, by route and status.
#[derive(Default)]
pub(super) struct Counts(Mutex<BTreeMap<(String, u16), (u64, Duration)>>);

impl Counts {
    pub(super) fn watch(self: &Arc<Self>, routes: Router) -> Router {
        routes.layer(from_fn_with_state(self.clone(), count))
    }

    /// `/metrics`, in Prometheus's text format.
    pub(super) fn routes(self: Arc<Self>, service: Arc<Service>) -> Router {
        Router::new().route("/metrics", get(move || std::future::ready(self.text(&service))))
    }

    fn text(&self, service: &Service) -> String {
        let mut text = format!(
            "# TYPE postroom_active_users gauge\npostroom_active_users {}\n\
             # TYPE postroom_changes_in_flight gauge\npostroom_changes_in_flight {}\n\
             # TYPE postroom_request_seconds summary\n",
            service.users.count(),
            service.facilities.changes.len(),
        );
        for ((route, status), (count, time)) in lock(&self.0).iter() {
            let labels = format!(r#"{{route="{route}",status="{status}"}}"#);
            text += &format!("postroom_request_seconds_count{labels} {count}\n");
            text += &format!("postroom_request_seconds_sum{labels} {}\n", time.as_secs_f64());
        }
        text
    }
}

async fn count(State(counts): State<Arc<Counts>>, request: Request, next: Next) -> Response {
    // The route's pattern, since a link's path is a secret.
    let route =
        request.extensions().get::<MatchedPath>().map_or("unknown", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    let (status, time) = (response.status().as_u16(), started.elapsed());
    tracing::info!(route, status, ms = time.as_millis() as u64, "request");

    let mut counts = lock(&counts.0);
    let (count, total) = counts.entry((route, status)).or_default();
    (*count, *total) = (*count + 1, *total + time);
    response
}
