//! The upload, status and download routes.

mod download;
mod listener;
mod page;
mod upload;

use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
pub use download::download_error_page;
pub(crate) use listener::{Base, is_listening};
pub use page::{STYLE_SHEET, inline_source, upload_app};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::grant::Refusal;
use crate::{Handle, HookError, Sha256, StoreError, Transfers};

impl Transfers {
    /// The routes under `/u`, `/s` and `/d`, to merge into or nest in an application's router.
    ///
    /// Each request carries its own credential, so keep them outside the application's sign-in.
    /// The paths under `/s` and `/d` are secrets: keep them out of logs.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let upload = get(upload::show).put(upload::add).post(upload::post).delete(upload::remove);
        Router::new()
            .route("/u/{id}", upload.clone())
            .route("/u/{id}/", upload.clone())
            .route("/u/{id}/{*name}", upload)
            .route("/s/{secret}", get(upload::status))
            .route("/s/{secret}/", get(upload::status))
            .route("/d/{secret}", get(download::serve))
            .route("/d/{secret}/", get(download::serve))
            .route("/d/{secret}/{*name}", get(download::serve))
            .layer(map_response(keep_private))
            // Routes make no links. Without the listener in their state, they do not keep it alive.
            .with_state(Self { base: Base::default(), ..self.clone() })
    }

    /// Whose file a request to the [router](Transfers::router) moves, if it moves one, for an
    /// application that limits each user's transfers. It checks no ticket.
    pub async fn owner_of(
        &self,
        method: &Method,
        path: &str,
    ) -> Result<Option<String>, StoreError> {
        let (first, name) = path_parts(path);
        if path.starts_with("/d/") {
            return Ok(self.live_download(&Sha256::of(first)).await?.map(|link| link.owner));
        }
        let brings_file = method == Method::PUT || (method == Method::POST && name != upload::DONE);
        match Handle::parse(first) {
            Ok(id) if brings_file && path.starts_with("/u/") => {
                Ok(self.store.grant(&id).await?.map(|grant| grant.terms.owner))
            }
            _ => Ok(None),
        }
    }
}

impl Refusal {
    fn status(&self) -> StatusCode {
        match self {
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::TooLarge(_) | Self::TooManyFiles(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Multipart | Self::WrongType(_) | Self::NotText => {
                StatusCode::UNSUPPORTED_MEDIA_TYPE
            }
            Self::Empty | Self::Malformed(_) | Self::NoFiles | Self::BrokenOff => {
                StatusCode::BAD_REQUEST
            }
            Self::ListChanged | Self::StillArriving | Self::Withdrawn => StatusCode::CONFLICT,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Stalled | Self::TooLate => StatusCode::REQUEST_TIMEOUT,
            Self::Hook(HookError::Refused(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Hook(HookError::Full(_)) => StatusCode::INSUFFICIENT_STORAGE,
            Self::Hook(HookError::Gone(_)) => StatusCode::GONE,
            Self::Hook(HookError::Failed(_)) | Self::Store => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({ "error": self.to_string(), "message": self.for_person() });
        (self.status(), Json(body)).into_response()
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
    (tidied(parts.next().unwrap_or_default()), parts.next().unwrap_or_default())
}

/// An id or a secret, without the punctuation that a sentence has left at its end.
fn tidied(text: &str) -> &str {
    let is_inside = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    text.split(|letter| !is_inside(letter)).next().unwrap_or_default().trim_end_matches('_')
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
