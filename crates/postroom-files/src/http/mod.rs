//! The upload, status and download routes.

mod download;
mod listener;
mod page;
mod upload;

use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, put};
use axum::{Json, Router};
pub(crate) use listener::{Base, is_listening};
pub use page::{STYLE_SHEET, inline_source, upload_app};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::grant::Refusal;
use crate::{HookError, Transfers};

impl Transfers {
    /// The routes under `/u`, `/s` and `/d`, to merge into or nest in an application's router.
    ///
    /// Each request carries its own credential, so keep them outside the application's sign-in.
    /// The paths under `/s` and `/d` are secrets: keep them out of logs.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        Router::new()
            .route("/u/{id}", get(page::serve).put(upload::file))
            .route("/u/{id}/", put(upload::file))
            .route("/u/{id}/{*name}", put(upload::file).post(upload::done).get(upload::terms))
            .route("/s/{secret}", get(upload::status))
            .route("/d/{secret}", get(download::serve))
            .route("/d/{secret}/{*name}", get(download::serve))
            .layer(map_response(keep_private))
            // Routes make no links. Without the listener in their state, they do not keep it alive.
            .with_state(Self { base: Base::default(), ..self.clone() })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match &self {
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::TooLarge(_) | Self::TooManyFiles(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Multipart | Self::WrongType(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Empty | Self::NoFiles | Self::BrokenOff => StatusCode::BAD_REQUEST,
            Self::Stalled => StatusCode::REQUEST_TIMEOUT,
            Self::Hook(HookError::Refused(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Hook(HookError::Full(_)) => StatusCode::INSUFFICIENT_STORAGE,
            Self::Hook(HookError::Gone(_)) => StatusCode::GONE,
            Self::Hook(HookError::Failed(_)) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Store(error) => {
                tracing::error!(%error, "a link cannot be served");
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        (status, Json(json!({ "error": self.to_string() }))).into_response()
    }
}

/// Percent-encodes a file name for a path or an RFC 8187 parameter.
pub(crate) fn encode(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// The two parts of `/u/FIRST/REST`. axum's own extractor refuses a name that is not UTF-8.
fn path_parts(path: &str) -> (&str, &str) {
    let mut parts = path.splitn(4, '/').skip(2);
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

fn header_text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

async fn keep_private(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        // With `no-referrer`, some browsers send `Origin: null` on the page's own requests.
        (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
    ]);
    response
}
