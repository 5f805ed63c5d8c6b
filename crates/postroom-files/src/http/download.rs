//! `GET /d/SECRET/NAME`

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use http_range_header::parse_range_header;

use super::{encode, header_text, page, path_parts};
use crate::grant::{Refusal, sentence};
use crate::{HookError, Sha256, Transfers, VerifiedFile};

/// The page that says why a download failed, if the request is a browser's. It is for an
/// application's own checks in front of the [router](Transfers::router).
pub fn download_error_page(headers: &HeaderMap, error: HookError) -> Option<Response> {
    error_page(headers, &Refusal::Hook(error))
}

pub(super) async fn serve(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    file(&transfers, &uri, &headers).await.unwrap_or_else(|refusal| {
        error_page(&headers, &refusal).unwrap_or_else(|| refusal.into_response())
    })
}

fn error_page(headers: &HeaderMap, refusal: &Refusal) -> Option<Response> {
    if !header_text(headers, header::ACCEPT)?.contains("text/html") {
        return None;
    }
    let (title, text) = match refusal {
        Refusal::NotFound => (
            "This link does not work",
            format!("It has expired, or was not copied whole. {ASK_AGAIN}"),
        ),
        Refusal::Hook(HookError::Gone(cause)) => {
            ("This file is no longer there", format!("{} {ASK_AGAIN}", sentence(cause)))
        }
        _ => ("The file cannot be fetched just now", refusal.for_person()),
    };
    Some((refusal.status(), page::notice(title, &text)).into_response())
}

async fn file(transfers: &Transfers, uri: &Uri, headers: &HeaderMap) -> Result<Response, Refusal> {
    let link = transfers.live_download(&Sha256::of(path_parts(uri.path()).0)).await?;
    let (Some(link), Some(downloads)) = (link, &transfers.downloads) else {
        return Err(Refusal::NotFound);
    };
    let file = downloads.open(&link).await?;
    let tag = format!("\"{}\"", file.sha256());
    let is_same_file = header_text(headers, header::IF_RANGE).is_none_or(|known| known == tag);
    let range = header_text(headers, header::RANGE).filter(|_| is_same_file);
    let description = [
        (header::CONTENT_TYPE, file.media_type().to_string()),
        (header::CONTENT_DISPOSITION, disposition(file.name())),
        // A stranger's HTML or SVG must not run under this origin.
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".to_owned()),
        (header::ACCEPT_RANGES, "bytes".to_owned()),
        (header::ETAG, tag),
    ];
    Ok((description, content(&file, range)).into_response())
}

/// A malformed range, or several, gets the whole file, as RFC 9110 §14.2 allows.
fn content(file: &VerifiedFile, range: Option<&str>) -> Response {
    let size = file.size();
    let ranges = range.and_then(|range| parse_range_header(range).ok());
    let Some(ranges) = ranges.filter(|parsed| parsed.ranges.len() == 1 && size > 0) else {
        return ([(header::CONTENT_LENGTH, size)], Body::from_stream(file.stream()))
            .into_response();
    };
    let Some(range) = ranges.validate(size).ok().and_then(|mut ranges| ranges.pop()) else {
        let extent = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
        return (StatusCode::RANGE_NOT_SATISFIABLE, extent).into_response();
    };
    let (first, last) = (*range.start(), *range.end());
    let extent = [
        (header::CONTENT_RANGE, format!("bytes {first}-{last}/{size}")),
        (header::CONTENT_LENGTH, (last - first + 1).to_string()),
    ];
    (StatusCode::PARTIAL_CONTENT, extent, Body::from_stream(file.stream_range(range)))
        .into_response()
}

/// RFC 6266. A harmless name holds no quote or backslash.
fn disposition(name: &str) -> String {
    let ascii = name.replace(|c: char| !c.is_ascii() || c == '%', "_");
    format!("attachment; filename=\"{ascii}\"; filename*=UTF-8''{}", encode(name))
}

const ASK_AGAIN: &str = "Go back to your conversation and ask for a new download link.";
