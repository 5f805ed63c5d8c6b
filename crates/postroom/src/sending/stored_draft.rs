//! Sending a draft as it is stored, whichever program wrote it.

use std::collections::BTreeSet;

use postroom_files::FileInfo;
use postroom_mail::compose::{Letter, Outgoing, Text};
use postroom_mail::mime::{Headers, Part};
use postroom_mail::{Address, Download, Message, Role};

use super::clearance::{Held, Reach};
use super::composition::{addresses_in, require_draft, typed_addresses};
use super::dispatch::{Dispatch, Parcel};
use super::follow_up::FollowUp;
use super::likeness::Likeness;
use super::missing_files::{self, Shortfall, Tally};
use super::outline::{ListedFile, Outline};
use super::repeats::{self, Request};
use super::size::{Load, check_cap};
use super::{Overrides, emails};
use crate::Refusal;
use crate::call::Call;
use crate::connector::{Account, Named, Referenced};
use crate::fingerprint::Fingerprint;
use crate::screening::visible_text;

pub(crate) async fn send_draft(
    call: &Call,
    id: &str,
    to: &[String],
    overrides: Overrides,
) -> Result<String, Refusal> {
    let named = call.connector.message(id).await?;
    let key = Fingerprint::of(&("send_draft", &named.id));
    let request = Request { key, is_fixed: true, revision: None };
    let sending = send(call, &named, to, &request, overrides);
    request.unless_repeated(&call.connector, overrides, sending).await
}

async fn send(
    call: &Call,
    named: &Named,
    to: &[String],
    request: &Request,
    overrides: Overrides,
) -> Result<String, Refusal> {
    let (connector, account) = (&call.connector, &named.account);
    let cap = connector.policy.max_bytes;
    let draft = call.read_for_question(named, cap.max(LONGEST_TEXT)).await?;
    require_draft(named, &draft.summary).await?;
    if draft.summary.layout.files.iter().any(Part::is_scheduling_form) {
        return Err(Refusal::new(
            "that draft is about an event, and sending it would leave the calendar as it is. Use \
             save_event, cancel_event or respond_to_invite, which change both.",
        ));
    }

    let (headers, text) = (&draft.summary.headers, Text::of(&draft, visible_text));
    let recipients = shown_recipients(headers, to)?;
    let letter = addressed_as(account, headers)?;
    let words = [headers.subject.as_str(), &text.plain, &text.html].join("\n");
    connector.refuse_credentials(&words).await?;
    let likeness = Likeness::new(&recipients, &headers.subject, text.own_words());
    let likeness = likeness.of_draft(named.id.as_str());

    let stays = |Held(reason)| {
        Refusal::new(format!(
            "{reason}. It stays a draft, which the person can send from their own mail program."
        ))
    };
    let mut reach = Reach { from: &letter.from, recipients, hosts: Vec::new(), answers: None };
    let mut judged = reach.clone().judge(connector, account).await?;
    // Finding the message that it answers takes a search, and matters only to a barred address.
    if judged.is_err() {
        let parent = answered(account, &draft).await?;
        reach.answers = parent.as_ref();
        judged = reach.judge(connector, account).await?;
    }
    let permitted = judged.map_err(stays)?;
    check_sizes(draft.summary.layout.files.iter().map(Part::size), cap, false)?;
    let (files, words) =
        (tally(&draft, &text), missing_files::own_words(&headers.subject, text.own_words()));
    let shortfall = missing_files::check(connector, &likeness, &files, &words, overrides).await?;

    let question = async {
        let files = draft.summary.layout.files.iter();
        let files = files.map(|part| Referenced::new(named.clone(), part.clone()));
        let remarks = shortfall.iter().map(Shortfall::remark);
        Ok(Outline::question(&[Outline {
            letter: &letter,
            files: files.map(|file| ListedFile::in_mailbox(&file)).collect(),
            text: text.clone(),
            remarks: remarks.chain(overrides.again.then(|| repeats::REMARK.to_owned())).collect(),
            identity: request.key.clone(),
        }]))
    };
    let approval = call.context.approver.decide(question).await?;
    let approval = approval.map_err(|denial| stays(denial.into()))?;

    // Logging in to the outbox overlaps with the download.
    call.context.progress.set("Getting the draft");
    let (loaded, logged_in) =
        tokio::join!(load(named, &draft, &letter.from, cap), account.outbox()?.size_limit());
    let ((message, files), _) = (loaded?, logged_in?);
    let parcel = Parcel {
        content: repeats::content(&headers.references, &headers.subject, &text, &files),
        call: Some(request.send_key()),
        likeness: Some(likeness),
        notes: shortfall.map(|shortfall| shortfall.note()).unwrap_or_default(),
        follow_up: FollowUp { draft: Some(named.clone()), ..FollowUp::default() },
        subject: letter.subject,
        bcc: letter.bcc,
        message,
        files,
    };
    Dispatch::reserve(call, parcel, permitted.approved(&approval), overrides)
        .await?
        .send(call)
        .await
}

/// A letter with the draft's sender, recipients and subject.
fn addressed_as(account: &Account, headers: &Headers) -> Result<Letter, Refusal> {
    Ok(Letter {
        to: addresses_in(&headers.to)?,
        cc: addresses_in(&headers.cc)?,
        bcc: addresses_in(&headers.bcc)?,
        reply_to: headers.reply_to.iter().flat_map(Address::try_from).collect(),
        subject: headers.subject.clone(),
        ..Letter::new(sender(account, headers)?)
    })
}

/// The draft's files, less the pictures in a quote, which its author did not attach.
fn tally(draft: &Message, text: &Text) -> Tally {
    let is_reply = !draft.summary.headers.in_reply_to.is_empty();
    let quote =
        if is_reply { text.quote(visible_text).unwrap_or_default() } else { Text::default() };
    let is_quoted = |part: &&Part| part.content_id.as_ref().is_some_and(|id| quote.shows(id));
    Tally::of(draft.summary.layout.files.iter().filter(|part| !is_quoted(part)).count())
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
    let whole =
        Download { at: named.at.clone(), part: Part::whole_message("", draft.summary.size) };
    let whole =
        named.account.store.download_one(whole, cap.saturating_mul(4).max(LONGEST_TEXT)).await?;
    let files = postroom_mail::files_in(&whole).await?;
    check_sizes(files.iter().map(|file| file.size), cap, true)?;
    Ok((Outgoing::from_draft(&whole, from)?, files))
}

fn check_sizes(sizes: impl Iterator<Item = u64>, cap: u64, exact: bool) -> Result<(), Refusal> {
    let loads = sizes.zip(1..).map(|(bytes, n)| Load { label: format!("file {n}"), bytes });
    let fits = check_cap(&loads.collect::<Vec<_>>(), cap, exact);
    fits.map_err(|oversize| Refusal::new(oversize.text))
}

const LONGEST_TEXT: u64 = 8 << 20;
