//! Sending a draft as it is stored, whichever program wrote it.

use std::collections::BTreeSet;

use postroom_files::FileInfo;
use postroom_mail::compose::{Outgoing, Text};
use postroom_mail::mime::{Headers, Part};
use postroom_mail::{Address, Download, Message, Role};

use super::clearance::{Held, Reach};
use super::composition::{addresses_in, require_draft, typed_addresses};
use super::dispatch::Parcel;
use super::drafting::trash;
use super::repeats::{Fingerprint, Request};
use super::size::{Load, check_cap};
use super::{Overrides, emails};
use crate::Refusal;
use crate::connector::{Account, Connector, Named};
use crate::screening::visible_text;
use crate::tools::Call;

pub(crate) async fn send_draft(
    call: &Call,
    id: &str,
    to: &[String],
    overrides: Overrides,
) -> Result<String, Refusal> {
    let connector = &call.connector;
    let named = connector.message(id).await?;
    let request = Request { key: Fingerprint::of(&("send_draft", &named.id)), is_fixed: true };
    let sending = send(connector, &named, to, &request, overrides);
    request.unless_repeated(connector, overrides, sending).await
}

async fn send(
    connector: &Connector,
    named: &Named,
    to: &[String],
    request: &Request,
    overrides: Overrides,
) -> Result<String, Refusal> {
    let (account, cap) = (&named.account, connector.policy.max_bytes);
    let draft = account.store.read_one(&named.at, cap.max(LONGEST_TEXT)).await?;
    require_draft(named, &draft.summary).await?;

    let headers = &draft.summary.headers;
    let recipients = shown_recipients(headers, to)?;
    let from = sender(account, headers)?;
    let text = Text::of(&draft, visible_text);
    connector
        .refuse_credentials(&[headers.subject.as_str(), &text.plain, &text.html].join("\n"))
        .await?;
    let parent = answered(account, &draft).await?;
    let reach = Reach { from: &from, recipients, hosts: Vec::new(), answers: parent.as_ref() };
    let cleared = reach.clear(connector, account).await?.map_err(|Held(reason)| {
        Refusal::new(format!(
            "{reason}. It stays a draft, which the person can send from their own mail program."
        ))
    })?;

    // Logging in to the outbox overlaps with the download.
    let (loaded, logged_in) =
        tokio::join!(load(named, &draft, &from, cap), account.outbox()?.size_limit());
    let ((message, files), _) = (loaded?, logged_in?);
    let parcel = Parcel {
        content: Fingerprint::of_message(&headers.references, &headers.subject, &text, &files),
        subject: headers.subject.clone(),
        words: text.own_words().to_owned(),
        bcc: addresses_in(&headers.bcc)?,
        parent: Some(named.id.to_string()),
        call: Some(request.key.clone()),
        places: Vec::new(),
        message,
        files,
    };
    let sent = parcel.dispatch(connector, cleared, overrides).await?;
    let fate =
        if sent.filed { trash(connector, named).await } else { "is still in Drafts.".into() };
    Ok(format!("{}The draft {fate}", sent.report))
}

/// The draft's recipients, if they are those that the person saw when approving the call.
fn shown_recipients(headers: &Headers, shown: &[String]) -> Result<Vec<Address>, Refusal> {
    let mut recipients = addresses_in(&headers.recipients().cloned().collect::<Vec<_>>())?;
    let mut keys = BTreeSet::new();
    recipients.retain(|address| keys.insert(address.key()));
    if recipients.is_empty() {
        return Err(Refusal::new("that draft has no recipient. Add one with save_draft."));
    }
    if keys != typed_addresses(shown)?.iter().map(Address::key).collect() {
        return Err(Refusal::new(format!(
            "`to` must name all of the draft's recipients, and no others: {}. To change them, use save_draft.",
            emails(&recipients)
        )));
    }
    Ok(recipients)
}

fn sender(account: &Account, headers: &Headers) -> Result<Address, Refusal> {
    match headers.from.iter().find(|from| !account.owns(&from.email)) {
        Some(_) => Err(Refusal::new(
            "that draft is from an address that is not this account's. Set `from` with save_draft.",
        )),
        None => Ok(account.identity_in(headers)),
    }
}

/// The received message that a draft without files answers.
async fn answered(account: &Account, draft: &Message) -> Result<Option<Headers>, Refusal> {
    let ([id], []) =
        (draft.summary.headers.in_reply_to.as_slice(), draft.summary.layout.files.as_slice())
    else {
        return Ok(None);
    };
    Ok(account.store.find_in(Role::Inbox, id).await?.map(|parent| parent.headers))
}

/// The message to send, and the files in it.
async fn load(
    named: &Named,
    draft: &Message,
    from: &Address,
    cap: u64,
) -> Result<(Outgoing, Vec<FileInfo>), Refusal> {
    let parts = &draft.summary.layout.files;
    let check = |sizes: Vec<u64>, exact| {
        let loads =
            sizes.into_iter().zip(1..).map(|(bytes, n)| Load { label: format!("file {n}"), bytes });
        check_cap(&loads.collect::<Vec<_>>(), cap, exact)
            .map_err(|oversize| Refusal::new(oversize.text))
    };
    check(parts.iter().map(Part::size).collect(), false)?;

    let whole =
        Download { at: named.at.clone(), part: Part::whole_message("", draft.summary.size) };
    let whole =
        named.account.store.download_one(whole, cap.saturating_mul(4).max(LONGEST_TEXT)).await?;
    let files = postroom_mail::files_in(&whole).await?;
    check(files.iter().map(|file| file.size).collect(), true)?;
    Ok((Outgoing::from_draft(&whole, from)?, files))
}

const LONGEST_TEXT: u64 = 8 << 20;
