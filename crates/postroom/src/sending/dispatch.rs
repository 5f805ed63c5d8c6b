//! The one way out.
//!
//! ```text
//! reserve ── hand over ─┃─ claim ── commit ── follow-up
//!  a cancellation stops ┃ it runs to its end
//! ```
//!
//! The lease keeps a repeat waiting, and leaves nothing behind if the process dies. The claim is
//! what keeps a message from going twice: it is on disk before the server is told to deliver.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use postroom_files::{FileInfo, HumanSize};
use postroom_mail::compose::{Edition, Outgoing};
use postroom_mail::{Address, Handover, Verdict};
use postroom_state::EarlierSend;
use tokio::time::timeout;

use super::follow_up::FollowUp;
use super::likeness::Likeness;
use super::report::{count_files, describe_contents, describe_recipients};
use super::{Cleared, Overrides, emails, missing_files, repeats};
use crate::Refusal;
use crate::call::Call;
use crate::connector::{Connector, Lease};
use crate::fingerprint::Fingerprint;

/// A finished message, and what the rules need to know of it.
pub(super) struct Parcel {
    pub(super) message: Outgoing,
    pub(super) subject: String,
    pub(super) files: Vec<FileInfo>,
    pub(super) bcc: Vec<Address>,
    /// All that tells it from another message to the same people.
    pub(super) content: Fingerprint,
    /// The call that made it, so that a repeat is recognised by its arguments alone.
    pub(super) call: Option<Fingerprint>,
    /// By which refusals over its files are found, and ended.
    pub(super) likeness: Option<Likeness>,
    /// Lines for the result, about what does not go just as it was named.
    pub(super) notes: String,
    pub(super) follow_up: FollowUp,
}

/// A parcel that no other call is sending. Dropping it sends nothing, and bars no repeat.
pub(super) struct Dispatch {
    record: Record,
    lease: Lease,
    handover: Option<Box<dyn Handover>>,
    upload_time: Duration,
}

impl Dispatch {
    pub(super) async fn reserve(
        call: &Call,
        parcel: Parcel,
        cleared: Cleared,
        overrides: Overrides,
    ) -> Result<Self, Refusal> {
        let connector = call.connector.clone();
        let mut recipients: Vec<_> = cleared.envelope.to.iter().map(Address::key).collect();
        recipients.sort();
        let fingerprint = Fingerprint::of(&(&cleared.account.key, recipients, &parcel.content));
        if let Some(call) = &parcel.call {
            connector.state.remember(&[call.as_str()], &fingerprint).await?;
        }
        let (lease, earlier) = repeats::lease(&connector, &fingerprint).await?;
        if let Some(earlier) = &earlier
            && !overrides.again
        {
            return Err(repeats::refusal(earlier));
        }
        let record = Record { connector, parcel, cleared, fingerprint, replaced: earlier };
        Ok(Self { record, lease, handover: None, upload_time: Duration::ZERO })
    }

    /// Takes every further step, and gives the report.
    pub(super) async fn send(mut self, call: &Call) -> Result<String, Refusal> {
        self.hand_over(call).await?;
        self.claim(call).await?.commit(call).await
    }

    /// Gives the outbox all of the message but its end.
    pub(super) async fn hand_over(&mut self, call: &Call) -> Result<(), Refusal> {
        let (Cleared { account, envelope }, message) =
            (&self.record.cleared, &self.record.parcel.message);
        let (size, began) = (HumanSize(message.size(Edition::Delivered)), Instant::now());
        let progress = &call.context.progress;
        let on_progress = |sent| progress.set(format!("Sending: {} of {size}", HumanSize(sent)));
        on_progress(0);
        self.handover = Some(account.outbox()?.hand_over(envelope, message, &on_progress).await?);
        self.upload_time = began.elapsed();
        Ok(())
    }

    /// Records the send as begun. From here on, a cancellation no longer stops the call.
    pub(super) async fn claim(self, call: &Call) -> Result<Claimed, Refusal> {
        call.commit()?;
        let Record { connector, parcel, fingerprint, replaced, .. } = &self.record;
        let (state, message_id) = (&connector.state, parcel.message.message_id());
        // A lease can lapse while a computer sleeps, so a rival may have got here first. It may
        // also fail, and withdraw its claim, between these two steps.
        while !state.claim_send(fingerprint.as_str(), message_id, replaced.as_ref()).await? {
            if let Some(rival) = state.earlier_send(fingerprint.as_str()).await? {
                return Err(repeats::refusal(&rival));
            }
        }
        Ok(Claimed(self))
    }
}

/// A dispatch that is on record as unknown, until it is committed or released.
pub(super) struct Claimed(Dispatch);

impl Claimed {
    /// Records that nothing went.
    pub(super) async fn release(self) {
        self.0.record.release().await;
    }

    /// Tells the server to deliver, and gives the report. One that was never handed over is
    /// recorded as sent, since a calendar server has taken it on.
    pub(super) async fn commit(self, call: &Call) -> Result<String, Refusal> {
        let Dispatch { record, lease: _lease, handover, upload_time } = self.0;
        let was_told = || !call.context.cancellation.is_cancelled();
        let Some(handover) = handover else {
            record.confirm(was_told()).await;
            return Ok(String::new());
        };

        call.context.progress.set("Waiting for the mail server to accept it");
        let (mut verdict, patience) = (handover.commit(), call.context.host.verdict_timeout);
        match timeout(patience, &mut verdict).await {
            Ok(Verdict::Sent) => {
                record.confirm(was_told()).await;
                // The copy crosses the same link, so after a slow upload it is not waited for.
                Ok(record.report(COPY_TIMEOUT.saturating_sub(upload_time)).await)
            }
            Ok(Verdict::NotSent(error)) => {
                record.release().await;
                Err(error.into())
            }
            Ok(Verdict::Unknown(error)) => Err(record.unknown(&error.to_string())),
            Err(_) => {
                let cause = format!("it has not answered in {} seconds", patience.as_secs());
                let unknown = record.unknown(&cause);
                let settling = tokio::spawn(record.settle_late(verdict));
                call.connector.to_the_end(timeout(EXIT_TIMEOUT, settling));
                Err(unknown)
            }
        }
    }
}

/// A parcel's entry in the send record.
struct Record {
    connector: Arc<Connector>,
    parcel: Parcel,
    cleared: Cleared,
    fingerprint: Fingerprint,
    /// The earlier send whose repeat was asked for.
    replaced: Option<EarlierSend>,
}

/// An entry that cannot be changed stays "unknown", which bars a repeat the longest. So no failure
/// here is reported: it must not make a message that has gone read as not sent.
impl Record {
    async fn confirm(&self, was_told: bool) {
        self.connector.state.confirm_send(self.fingerprint.as_str(), was_told).await.ok();
        if let Some(likeness) = &self.parcel.likeness {
            missing_files::settle(&self.connector, likeness, None).await.ok();
        }
    }

    async fn release(&self) {
        let (fingerprint, id) = (self.fingerprint.as_str(), self.parcel.message.message_id());
        self.connector.state.release_send(fingerprint, id, self.replaced.as_ref()).await.ok();
    }

    /// Starts the follow-up of a message that has gone, and waits for it no longer than `wait`.
    async fn report(self, wait: Duration) -> String {
        let Self { connector, parcel, cleared: Cleared { account, envelope }, .. } = self;
        let (open, blind) = envelope.to.iter().partition(|to| !parcel.bcc.contains(to));
        let (from, to) = (envelope.from.email(), describe_recipients(open, blind));
        let mut report =
            format!("Sent from {from} to {to}, with {}.\n", count_files(parcel.files.len()));
        report += &parcel.notes;
        report += &parcel.follow_up.begin(connector, account, parcel.message, to, wait).await;
        report + &describe_contents(&parcel.subject, &parcel.files)
    }

    /// Takes in a verdict that comes after the caller has been told "unknown".
    async fn settle_late(self, verdict: BoxFuture<'static, Verdict>) {
        let (connector, to) = (self.connector.clone(), emails(&self.cleared.envelope.to));
        let fate = match verdict.await {
            Verdict::Sent => {
                self.confirm(false).await;
                connector.add_to_record("send_email", &self.report(Duration::ZERO).await).await;
                "has since been accepted by the mail server: it was sent.".to_owned()
            }
            Verdict::NotSent(error) => {
                self.release().await;
                format!("was not sent: {}", Refusal::from(error))
            }
            Verdict::Unknown(_) => return,
        };
        connector.report_later(format!("The message for {to}, whose outcome was unknown, {fate}"));
    }

    fn unknown(&self, cause: &str) -> Refusal {
        Refusal::outcome(format!(
            "Unknown: the whole message for {}, with {}, was handed to the server, and then {cause}. It may have \
             been delivered. Do not repeat it: ask the person to check with the recipient, and use again: true \
             only if they say so.",
            emails(&self.cleared.envelope.to),
            count_files(self.parcel.files.len()),
        ))
    }
}

/// How long `Sent` waits for the copy in Sent.
const COPY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an overdue verdict keeps the process from ending.
const EXIT_TIMEOUT: Duration = Duration::from_secs(60);
