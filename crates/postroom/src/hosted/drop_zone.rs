//! The upload page as an MCP App, which a chat shows beside the result of `create_upload_link`.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::Response;
use rmcp::ErrorData;
use rmcp::model::{ListResourcesResult, ReadResourceResult};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::Service;
use crate::Connector;
use crate::settings::is_within;

pub(crate) const URI: &str = "ui://postroom/upload";

/// The answer to `resources/list`.
pub(crate) fn list(connector: &Connector) -> Result<ListResourcesResult, ErrorData> {
    let listing = json!({ "uri": URI, "name": "Upload files", "mimeType": MEDIA_TYPE });
    let listing = connector.hosting.as_ref().map(|_| typed(listing)).transpose()?;
    Ok(ListResourcesResult::with_all_items(listing.into_iter().collect()))
}

/// The answer to `resources/read`. A frame reaches only the origins that it names.
pub(crate) fn read(connector: &Connector, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let unknown =
        || ErrorData::resource_not_found("there is no such resource", Some(json!({ "uri": uri })));
    let hosting = connector.hosting.as_ref().filter(|_| uri == URI).ok_or_else(unknown)?;
    let meta = json!({ "ui": { "csp": { "connectDomains": [hosting.url.origin().ascii_serialization()] } } });
    let content = json!({ "uri": URI, "mimeType": MEDIA_TYPE, "text": postroom_files::upload_app(), "_meta": meta });
    Ok(ReadResourceResult::new(vec![typed(content)?]))
}

/// Lets a chat's frame call the upload routes, where a ticket is the only credential.
pub(super) async fn admit_frames(
    State(service): State<Arc<Service>>,
    mut request: Request,
    next: Next,
) -> Response {
    let is_frame = |origin: &HeaderValue| {
        let url = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok());
        let host = url.as_ref().filter(|url| url.scheme() == "https").and_then(Url::host_str);
        host.is_some_and(|host| service.frame_hosts.iter().any(|domain| is_within(host, domain)))
    };
    let origin = request.headers().get(header::ORIGIN).cloned();
    let Some(origin) =
        origin.filter(|origin| request.uri().path().starts_with("/u/") && is_frame(origin))
    else {
        return next.run(request).await;
    };
    request.headers_mut().remove(header::ORIGIN);
    let mut response = if request.method() == Method::OPTIONS {
        Response::default()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("DELETE, GET, POST, PUT")),
        // The page asks for its list every few seconds.
        (header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("600")),
        (
            header::ACCESS_CONTROL_ALLOW_HEADERS,
            HeaderValue::from_static("content-type, x-upload-list, x-upload-ticket"),
        ),
    ]);
    response
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

const MEDIA_TYPE: &str = "text/html;profile=mcp-app";
