//! Never twice: what makes two sends the same, and what a repeat is told.

use std::time::Duration;

use postroom_files::{FileInfo, Source};
use postroom_mail::compose::Text;
use postroom_state::{EarlierSend, Memo, SendStatus};

use super::{Basis, Fields, Overrides};
use crate::Refusal;
use crate::call::Call;
use crate::connector::{Connector, Lease};
use crate::fingerprint::Fingerprint;

/// A call, as it can be recognised before anything that it names is looked for.
pub(super) struct Request {
    pub(super) key: Fingerprint,
    /// Whether the same arguments must mean the same message.
    pub(super) is_fixed: bool,
    /// The step in an event's history that it announces. The same words at a later step are news.
    pub(super) revision: Option<Fingerprint>,
}

impl Request {
    pub(super) fn of(call: &Call, basis: &Basis, fields: &Fields) -> Self {
        let sources = || fields.attachments.iter().flatten().filter_map(|item| item.source().ok());
        // A path or an address can give other bytes the next time, but an upload goes only once.
        let is_fixed = sources().any(|source| matches!(source, Source::Upload(_)))
            || !sources().any(|source| matches!(source, Source::Url(_) | Source::Path(_)));
        let key = Fingerprint::of(&(&call.account.key, basis, fields));
        Self { key, is_fixed, revision: None }
    }

    /// What the message that it comes to is filed under.
    pub(super) fn send_key(&self) -> Fingerprint {
        self.qualify(self.key.clone())
    }

    /// Makes `fingerprint` hold for its revision only.
    pub(super) fn qualify(&self, fingerprint: Fingerprint) -> Fingerprint {
        match &self.revision {
            Some(revision) => Fingerprint::of(&(fingerprint, revision)),
            None => fingerprint,
        }
    }

    /// Runs `sending`, unless an earlier call has done the same. That comes first, since what the
    /// call names may have been used up or moved, and its failure would read as "never sent".
    pub(super) async fn unless_repeated<T>(
        &self,
        connector: &Connector,
        overrides: Overrides,
        sending: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let earlier = match connector.state.recall(self.send_key().as_str()).await? {
            Some(message) => settled_send(connector, &message).await?,
            None => None,
        };
        let Some(earlier) = earlier else { return sending.await };
        if self.is_fixed && !overrides.again {
            return Err(refusal(&earlier));
        }
        sending.await.map_err(|failure| {
            if failure.is_outcome() || failure.question().is_some() {
                return failure;
            }
            let fate = match earlier.status {
                SendStatus::Sent => "was sent",
                SendStatus::Unknown => "may have been delivered",
            };
            Refusal::new(format!(
                "{failure}\nBut an earlier call with the same arguments, {}, {fate}.",
                ago(&earlier)
            ))
        })
    }
}

/// Filed under a call's fingerprint: that of the message which the call came to.
impl Memo for Fingerprint {
    const KIND: &'static str = "call";
    const LIFETIME: Duration = Duration::from_hours(24);
}

/// The fingerprint of what a message says, whichever tool sends it and however its lines are broken.
pub(super) fn content(
    references: &[String],
    subject: &str,
    text: &Text,
    files: &[FileInfo],
) -> Fingerprint {
    let words = [subject, &text.plain, &text.html].map(Words);
    let mut files: Vec<_> =
        files.iter().map(|file| (file.sha256.to_string(), &file.name)).collect();
    files.sort();
    Fingerprint::of(&(references, words, files))
}

/// A text that serialises as the list of its words, without that list being held.
struct Words<'a>(&'a str);

impl serde::Serialize for Words<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.split_whitespace())
    }
}

/// The record of an earlier send of `message`, once no call is busy with it.
///
/// A lease is a write, so on a full disk the record is believed without one.
async fn settled_send(
    connector: &Connector,
    message: &Fingerprint,
) -> Result<Option<EarlierSend>, Refusal> {
    let recorded = connector.state.earlier_send(message.as_str()).await?;
    match lease(connector, message).await {
        Ok((_, earlier)) => Ok(earlier),
        Err(refusal) if recorded.is_some() && !refusal.is_outcome() => Ok(recorded),
        Err(refusal) => Err(refusal),
    }
}

/// Takes the lease on sending `message`, and gives the record of any earlier send of it.
///
/// It waits for longer than a killed process's lease lasts, so whoever still holds it is alive.
pub(super) async fn lease(
    connector: &Connector,
    message: &Fingerprint,
) -> Result<(Lease, Option<EarlierSend>), Refusal> {
    let wait = Lease::TERM + Duration::from_millis(500);
    let Ok(lease) = tokio::time::timeout(wait, connector.lease(message.as_str())).await else {
        return Err(Refusal::outcome(
            "Still sending: an earlier call is still sending this same message, so it was not \
             repeated. Make the same call in a minute to learn how that ended.",
        ));
    };
    Ok((lease?, connector.state.earlier_send(message.as_str()).await?))
}

pub(super) fn refusal(earlier: &EarlierSend) -> Refusal {
    let ago = ago(earlier);
    Refusal::outcome(match earlier.status {
        SendStatus::Sent => format!(
            "Already sent: this same message went {ago}, so it was not repeated. If the person wants a \
             second copy, call again with again: true."
        ),
        SendStatus::Unknown => format!(
            "Unknown: a send of this same message began {ago}, and it may have been delivered, so it \
             was not repeated. Ask the person to check with the recipient. If they then want it sent, call \
             again with again: true."
        ),
    })
}

fn ago(earlier: &EarlierSend) -> String {
    match earlier.age.as_secs() {
        seconds @ ..120 => format!("{seconds} seconds ago"),
        seconds => format!("{} minutes ago", seconds / 60),
    }
}

/// What the person is told of a call with `again`.
pub(super) const REMARK: &str = "It is to go even if the same message has been sent already.";
