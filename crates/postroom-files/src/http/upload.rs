//! Requests that carry a ticket or a status secret.

use std::io;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, BodyDataStream};
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use futures_util::{StreamExt, TryStreamExt};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{header_text, path_parts};
use crate::grant::{Claim, Refusal};
use crate::{Grant, HookError, Sha256, Transfers};

type Answer = Result<Json<Value>, Refusal>;

/// `PUT /u/ID/NAME`
pub(super) async fn file(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
    body: Body,
) -> Answer {
    // The server drops this future when the client goes. A task lives on to release the claim.
    let transfer = tokio::spawn(async move {
        let mut body = body.into_data_stream();
        let answer = receive(&transfers, &uri, &headers, &mut body).await;
        let is_unsent =
            headers.contains_key(header::EXPECT) && headers.contains_key(header::CONTENT_LENGTH);
        if answer.is_err() && !is_unsent {
            tokio::spawn(linger(body));
        }
        answer
    });
    transfer.await.map_err(|_| HookError::Failed("the server is stopping".to_owned()))?
}

/// `POST /u/ID/done`
pub(super) async fn done(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
) -> Answer {
    let (id, "done") = path_parts(uri.path()) else { return Err(Refusal::NotFound) };
    Ok(summary(&Claim::take(&transfers, id, ticket(&headers)).await?.complete().await?))
}

/// `GET /u/ID/terms`, which tells the page what it may send, and spends nothing.
pub(super) async fn terms(
    State(transfers): State<Transfers>,
    uri: Uri,
    headers: HeaderMap,
) -> Answer {
    let (id, "terms") = path_parts(uri.path()) else { return Err(Refusal::NotFound) };
    let grant = Claim::peek(&transfers, id, ticket(&headers)).await?;
    Ok(Json(json!({
        "maxBytes": grant.terms.max_bytes,
        "maxFiles": grant.terms.max_files,
        "accept": grant.terms.accept,
        "secondsLeft": (grant.ticket_expires - chrono::Utc::now()).num_seconds(),
        "files": grant.infos().collect::<Vec<_>>(),
    })))
}

/// `GET /s/SECRET`
pub(super) async fn status(State(transfers): State<Transfers>, uri: Uri) -> Answer {
    let digest = Sha256::of(path_parts(uri.path()).0);
    let grant = transfers.store.grant_by_secret(&digest).await?;
    let mut grant = grant.filter(|grant| grant.status_secret == digest).ok_or(Refusal::NotFound)?;
    if !grant.shows_status(&digest) {
        grant.files.clear();
    }
    Ok(summary(&grant))
}

async fn receive(
    transfers: &Transfers,
    uri: &Uri,
    headers: &HeaderMap,
    body: &mut BodyDataStream,
) -> Answer {
    let (id, name) = path_parts(uri.path());
    let name = percent_decode_str(name).decode_utf8_lossy();
    let more = uri.query().unwrap_or_default().split('&').any(|pair| MORE.contains(&pair));
    let declared_type = header_text(headers, header::CONTENT_TYPE);
    let size = header_text(headers, header::CONTENT_LENGTH).and_then(|size| size.parse().ok());

    let claim = Claim::take(transfers, id, ticket(headers)).await?;
    let (file, next_ticket) =
        claim.receive(&name, declared_type, size, body.map_err(io::Error::other), more).await?;
    let mut answer =
        json!({ "uploadId": id, "filename": file.name, "size": file.size, "sha256": file.sha256 });
    if let (Some(fields), Some(next_ticket)) = (answer.as_object_mut(), next_ticket) {
        fields.insert("nextTicket".to_owned(), next_ticket.into());
    }
    Ok(Json(answer))
}

/// Throws a refused body away for a moment. Closing on a client that is still sending resets the
/// connection, and it would never see why (RFC 9112 §9.6).
async fn linger(mut body: BodyDataStream) {
    let drain = async { while let Some(Ok(_)) = body.next().await {} };
    timeout(Duration::from_secs(2), drain).await.ok();
}

fn summary(grant: &Grant) -> Json<Value> {
    let files: Vec<_> = grant.infos().collect();
    Json(json!({ "uploadId": grant.id, "status": grant.progress(), "files": files }))
}

fn ticket(headers: &HeaderMap) -> &str {
    header_text(headers, "x-upload-ticket").unwrap_or_default()
}

const MORE: [&str; 3] = ["more=1", "more=true", "more"];
