//! Requests that carry a ticket or a status secret.

use std::io;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::{IntoResponse, Response};
use chrono::Utc;
use futures_util::{StreamExt, TryStreamExt};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::time::timeout;
use url::form_urlencoded;

use super::{header_text, page, path_parts, tidied};
use crate::grant::{Offer, Refusal, Removal, Ticket, kinds_taken};
use crate::{FileInfo, Grant, HookError, Progress, Sha256, Transfers, harmless_name};

type Answer = Result<Json<Value>, Refusal>;

/// `GET /u/ID/terms`, or the page, which is also given for an address with something added.
pub(super) async fn show(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    if path_parts(uri.path()).1 != "terms" {
        return Ok(page::upload().into_response());
    }
    let grant = ticket(transfers, &uri, &headers)?.grant().await?;
    Ok(Json(terms(&grant)).into_response())
}

/// `PUT /u/ID/NAME`
pub(super) async fn add(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    to_the_end(async move {
        let mut body = body.into_data_stream();
        let answer = receive(transfers, &uri, &headers, &mut body).await;
        let is_unsent =
            headers.contains_key(header::EXPECT) && headers.contains_key(header::CONTENT_LENGTH);
        if answer.is_err() && !is_unsent {
            tokio::spawn(linger(body));
        }
        answer
    })
    .await
}

/// `POST /u/ID/done`, or else a file, as `curl --data-binary` sends it.
pub(super) async fn post(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    if path_parts(uri.path()).1 != DONE {
        return add(State(transfers), uri, headers, body).await;
    }
    let ticket = ticket(transfers, &uri, &headers)?;
    // Some clients send `{}` with every POST. More than that is a file, which must not be dropped.
    if body.size_hint().lower() > 2 {
        ticket.grant().await?;
        return Err(Refusal::Malformed("done takes no body; send a file of that name by PUT"));
    }
    // A value that is no digest is that of no list.
    let shown = headers.get("x-upload-list").map(|shown| {
        shown.to_str().ok().and_then(|shown| shown.parse().ok()).unwrap_or(Sha256::of(""))
    });
    let grant = ticket.confirm(shown).await?;
    Ok(summary(&grant, Progress::Complete, &grant.listed()))
}

/// `DELETE /u/ID/NAME`
pub(super) async fn remove(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
) -> Answer {
    let ticket = ticket(transfers, &uri, &headers)?;
    let name = harmless_name(&typed_name(&uri));
    let removal = match transfer_key(&uri) {
        Some(key) => Removal::Transfer { key },
        None => {
            let sha256 = parameter(&uri, "sha256").map(|digits| digits.parse()).transpose();
            let sha256 = sha256.map_err(|_| Refusal::Malformed("sha256 must be 64 hex digits"))?;
            Removal::File { name: name.clone(), sha256 }
        }
    };
    to_the_end(async move {
        ticket.remove(&removal).await?;
        Ok(Json(json!({ "uploadId": ticket.id(), "removed": name })))
    })
    .await
}

/// `GET /s/SECRET`
pub(super) async fn status(State(transfers): State<Transfers>, uri: Uri) -> Answer {
    let digest = Sha256::of(path_parts(uri.path()).0);
    let grant = transfers.store.grant_by_secret(&digest).await?;
    let grant = grant.filter(|grant| grant.status_secret == digest).ok_or(Refusal::NotFound)?;
    let files = if grant.shows_status(&digest) { grant.infos().collect() } else { Vec::new() };
    Ok(summary(&grant, grant.progress(), &files))
}

async fn receive(
    transfers: Transfers,
    uri: &Uri,
    headers: &HeaderMap,
    body: &mut BodyDataStream,
) -> Answer {
    let typed = typed_name(uri);
    // Files that come with no name all get the same one, which is no reason to replace any.
    let replaces = [Some(typed.clone()), parameter(uri, "replaces")].into_iter().flatten();
    let offer = Offer {
        name: harmless_name(&typed),
        replaces: replaces.filter(|name| !name.is_empty()).map(|it| harmless_name(&it)).collect(),
        declared_type: header_text(headers, header::CONTENT_TYPE).map(str::to_ascii_lowercase),
        size: header_text(headers, header::CONTENT_LENGTH).and_then(|size| size.parse().ok()),
        more: parameter(uri, "more").is_some_and(|value| ["1", "true", ""].contains(&&*value)),
        key: transfer_key(uri),
    };

    let ticket = ticket(transfers, uri, headers)?;
    let stored = ticket.add(&offer, body.map_err(io::Error::other)).await?;
    let FileInfo { name, size, sha256, .. } = stored.file;
    let mut answer =
        json!({ "uploadId": ticket.id(), "filename": name, "size": size, "sha256": sha256 });
    if let Some(fields) = answer.as_object_mut() {
        if stored.replaced {
            fields.insert("replaced".to_owned(), true.into());
        }
        if stored.more {
            fields.insert("nextTicket".to_owned(), ticket_text(headers).into());
        }
    }
    Ok(Json(answer))
}

/// All that the page shows.
fn terms(grant: &Grant) -> Value {
    let progress = grant.progress();
    let listed = if progress == Progress::Expired { Vec::new() } else { grant.listed() };
    let files = listed.into_iter().map(|file| {
        let FileInfo { name, media_type, size, sha256 } = file;
        json!({
            "filename": name,
            "contentType": media_type,
            "size": size,
            "sha256": sha256,
            "transfer": grant.key_of(file),
            "replaced": grant.has_replaced(file),
        })
    });
    let arriving = grant.arriving().map(|arrival| {
        json!({ "filename": arrival.name, "size": arrival.size, "transfer": arrival.key })
    });
    let mut kinds = kinds_taken(&grant.terms.accept);
    if kinds.is_empty() && grant.terms.text_only {
        kinds = "plain text".to_owned();
    }
    json!({
        "version": grant.version,
        "status": progress,
        "used": grant.used.is_some(),
        "purpose": grant.terms.purpose,
        "maxBytes": grant.terms.max_bytes,
        "maxFiles": grant.terms.max_files,
        "accept": grant.terms.accept,
        "kinds": kinds,
        "local": grant.port.is_some(),
        "secondsLeft": (grant.ticket_expires - Utc::now()).num_seconds().max(0),
        "files": files.collect::<Vec<_>>(),
        "arriving": arriving.collect::<Vec<_>>(),
        "list": grant.list_digest(),
    })
}

fn summary(grant: &Grant, status: Progress, files: &[&FileInfo]) -> Json<Value> {
    Json(json!({ "uploadId": grant.id, "status": status, "files": files }))
}

/// The server drops a request's future when the client goes. A task lives on to set things straight.
async fn to_the_end(work: impl Future<Output = Answer> + Send + 'static) -> Answer {
    tokio::spawn(work).await.map_err(|_| HookError::Failed("the server is stopping".to_owned()))?
}

/// Throws a refused body away for a moment. Closing on a client that is still sending resets the
/// connection, and it would never see why (RFC 9112 §9.6).
async fn linger(mut body: BodyDataStream) {
    let drain = async { while let Some(Ok(_)) = body.next().await {} };
    timeout(Duration::from_secs(2), drain).await.ok();
}

fn ticket(transfers: Transfers, uri: &Uri, headers: &HeaderMap) -> Result<Ticket, Refusal> {
    Ticket::new(transfers, path_parts(uri.path()).0, ticket_text(headers))
}

fn ticket_text(headers: &HeaderMap) -> &str {
    tidied(header_text(headers, "x-upload-ticket").unwrap_or_default())
}

fn typed_name(uri: &Uri) -> String {
    percent_decode_str(path_parts(uri.path()).1).decode_utf8_lossy().into_owned()
}

fn transfer_key(uri: &Uri) -> Option<String> {
    Some(parameter(uri, "transfer")?.chars().take(MAX_KEY_LENGTH).collect())
}

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

pub(super) const DONE: &str = "done";
const MAX_KEY_LENGTH: usize = 64;
