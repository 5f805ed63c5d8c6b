//! The one way out: record, hand over, and file the Sent copy.

use std::time::Duration;

use postroom_files::{FileInfo, counted};
use postroom_mail::compose::{Outgoing, base_subject};
use postroom_mail::{Address, Error as MailError, Handover, Verdict};
use postroom_read::{fence, one_line};

use super::missing_files::{Audience, Tally};
use super::repeats::{self, Fingerprint};
use super::{Cleared, Overrides, emails};
use crate::Refusal;
use crate::connector::Connector;

/// A finished message, and what the rules need to know of it.
pub(super) struct Parcel {
    pub(super) message: Outgoing,
    pub(super) subject: String,
    /// What its author wrote, without quotes.
    pub(super) words: String,
    pub(super) files: Vec<FileInfo>,
    /// As in [`Tally::places`].
    pub(super) places: Vec<String>,
    pub(super) bcc: Vec<Address>,
    /// The id of the message that it answers or forwards.
    pub(super) parent: Option<String>,
    /// All else that tells it from another message to the same people.
    pub(super) content: Fingerprint,
    /// The call that made it, so that a repeat is recognised by its arguments alone.
    pub(super) call: Option<Fingerprint>,
}

/// A message that the server has taken.
pub(super) struct Sent {
    /// Who got what, for the model.
    pub(super) report: String,
    /// The id of its Sent copy, where postroom filed it.
    pub(super) copy: Option<String>,
    /// The mailbox holds a copy, so what the message was made from can go.
    pub(super) filed: bool,
}

/// A parcel that has passed every rule, and that no other call can now send.
pub(super) struct Claimed {
    parcel: Parcel,
    cleared: Cleared,
    audience: Audience,
    /// What it goes without, as asked.
    shortfall: Option<String>,
    fingerprint: Fingerprint,
}

impl Parcel {
    pub(super) async fn dispatch(
        self,
        connector: &Connector,
        cleared: Cleared,
        overrides: Overrides,
    ) -> Result<Sent, Refusal> {
        let claimed = self.claim(connector, cleared, overrides).await?;
        match claimed.hand_over().await {
            Ok(handover) => claimed.commit(connector, handover).await,
            Err(refusal) => {
                claimed.release(connector).await;
                Err(refusal)
            }
        }
    }

    pub(super) async fn claim(
        self,
        connector: &Connector,
        cleared: Cleared,
        overrides: Overrides,
    ) -> Result<Claimed, Refusal> {
        let Cleared { account, envelope } = &cleared;
        let audience = Audience::of(&envelope.to, self.parent.as_deref());
        // The subject of a reply or a forward is someone else's.
        let subject = Some(&self.subject).filter(|subject| base_subject(subject) == subject.trim());
        let words = format!("{}\n{}", subject.map_or("", String::as_str), self.words);
        let files = Tally { count: self.files.len(), places: self.places.clone() };
        let shortfall = audience.shortfall(connector, &files, &words).await?;
        if let Some(shortfall) = shortfall.as_ref().filter(|_| !overrides.without_attachment) {
            return Err(Refusal::new(format!(
                "{shortfall}. {} Only if the person agrees to send it as it is, call again with \
                 withoutAttachment: true.",
                connector.file_routes()
            )));
        }

        let mut recipients: Vec<_> = envelope.to.iter().map(Address::key).collect();
        recipients.sort();
        let fingerprint = Fingerprint::of(&(&account.key, recipients, &self.content));
        if let Some(call) = &self.call {
            connector.state.remember(&[call.as_str()], &fingerprint).await?;
        }
        repeats::claim(connector, &fingerprint, self.message.message_id(), overrides.again).await?;
        Ok(Claimed { parcel: self, cleared, audience, shortfall, fingerprint })
    }

    async fn deliver(
        &self,
        connector: &Connector,
        cleared: &Cleared,
        handover: Box<dyn Handover>,
        fingerprint: Fingerprint,
    ) -> Result<(), Refusal> {
        let (state, message_id) = (connector.state.clone(), self.message.message_id().to_owned());
        // A slow server's answer still reaches the record after the caller has been told "unknown".
        let settling = tokio::spawn(async move {
            let verdict = handover.commit().await;
            // If the record cannot be changed it stays "unknown", which bars a repeat the longest.
            match &verdict {
                Verdict::Sent => state.confirm_send(fingerprint.as_str()).await.ok(),
                Verdict::NotSent(_) => {
                    state.release_send(fingerprint.as_str(), &message_id).await.ok()
                }
                Verdict::Unknown(_) => None,
            };
            verdict
        });

        let cause = match tokio::time::timeout(VERDICT_PATIENCE, settling).await {
            Ok(Ok(Verdict::Sent)) => return Ok(()),
            Ok(Ok(Verdict::NotSent(error))) => return Err(error.into()),
            Ok(Ok(Verdict::Unknown(error))) => error.to_string(),
            _ => format!("it has not answered in {} seconds", VERDICT_PATIENCE.as_secs()),
        };
        Err(Refusal::outcome(format!(
            "Unknown: the whole message for {}, with {}, was handed to the server, and then {cause}. It may have \
             been delivered. Do not repeat it: ask the person to check with the recipient, and use again: true \
             only if they say so.",
            emails(&cleared.envelope.to),
            count_files(self.files.len()),
        )))
    }

    async fn file_copy(
        &self,
        connector: &Connector,
        cleared: &Cleared,
        report: &mut String,
    ) -> (Option<String>, bool) {
        let account = &cleared.account;
        if account.provider_files_sent() {
            return (None, true);
        }
        match account.store.file_sent(&self.message).await {
            Ok(None) => (None, true),
            Ok(Some(at)) => {
                let id = connector.name(account, &at).await.ok().map(|named| named.id.to_string());
                report.extend(id.iter().map(|id| format!("Its copy in Sent is {id}.\n")));
                (id, true)
            }
            Err(error) => {
                let cause = one_line(&error.to_string(), 300);
                let fate = match error {
                    MailError::Interrupted(_) => "Its copy may be missing from Sent",
                    _ => "No copy could be filed in Sent",
                };
                *report += &format!("{fate} ({cause}). Do not send it again.\n");
                (None, false)
            }
        }
    }
}

impl Claimed {
    /// Gives the outbox all but the word to go.
    pub(super) async fn hand_over(&self) -> Result<Box<dyn Handover>, Refusal> {
        let Cleared { account, envelope } = &self.cleared;
        Ok(account.outbox()?.hand_over(envelope, &self.parcel.message).await?)
    }

    /// Records that nothing went.
    pub(super) async fn release(self, connector: &Connector) {
        let message_id = self.parcel.message.message_id();
        connector.state.release_send(self.fingerprint.as_str(), message_id).await.ok();
    }

    /// Records that a calendar server has taken it on.
    pub(super) async fn confirm(self, connector: &Connector) {
        connector.state.confirm_send(self.fingerprint.as_str()).await.ok();
        self.audience.forget(connector).await.ok();
    }

    pub(super) async fn commit(
        self,
        connector: &Connector,
        handover: Box<dyn Handover>,
    ) -> Result<Sent, Refusal> {
        let Self { parcel, cleared, audience, shortfall, fingerprint } = self;
        let envelope = &cleared.envelope;
        parcel.deliver(connector, &cleared, handover, fingerprint).await?;

        // From here on the message has gone, and nothing that fails may say otherwise.
        audience.forget(connector).await.ok();
        let (open, blind) =
            envelope.to.iter().partition::<Vec<_>, _>(|to| !parcel.bcc.contains(to));
        let mut report =
            format!("Sent from {} to {}", envelope.from.email(), describe_recipients(open, blind));
        report += &format!(", with {}.\n", count_files(parcel.files.len()));
        report.extend(
            shortfall.map(|shortfall| {
                format!("It went without an attachment, as asked: {shortfall}.\n")
            }),
        );
        let (copy, filed) = parcel.file_copy(connector, &cleared, &mut report).await;
        report += &describe_contents(&parcel.subject, &parcel.files);
        Ok(Sent { report, copy, filed })
    }
}

pub(super) fn describe_recipients(open: Vec<&Address>, blind: Vec<&Address>) -> String {
    match (emails(open), emails(blind)) {
        (open, blind) if blind.is_empty() => open,
        (open, blind) if open.is_empty() => format!("{blind} (Bcc)"),
        (open, blind) => format!("{open} and, in Bcc, {blind}"),
    }
}

pub(super) fn count_files(count: usize) -> String {
    match count {
        0 => "no file".into(),
        _ => counted(count, "file"),
    }
}

/// Fenced, since a subject or a file's name may be a stranger's.
pub(super) fn describe_contents(subject: &str, files: &[FileInfo]) -> String {
    let line = |file: &FileInfo| match files.len() > MOST_DIGESTS {
        true => format!("\nfile: {}", one_line(&file.name, 60)),
        false => format!("\nfile: {} sha256 {}", one_line(&file.to_string(), 400), file.sha256),
    };
    let lines: String = files.iter().map(line).collect();
    let (shown, left) = postroom_read::tokens::cut(&lines, MOST_TOKENS);
    let more = if left.is_empty() { "" } else { "\nand more" };
    fence(&format!("Subject: {}{shown}{more}", one_line(subject, 200)))
}

/// Less than the minute after which many hosts give up on a call and repeat it.
const VERDICT_PATIENCE: Duration = Duration::from_secs(45);
const MOST_DIGESTS: usize = 20;
const MOST_TOKENS: usize = 3000;
