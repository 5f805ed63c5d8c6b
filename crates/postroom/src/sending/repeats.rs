//! Never twice: what makes two sends the same, and the claim that only one of them wins.

use std::time::Duration;

use postroom_files::{FileInfo, Sha256, Source};
use postroom_mail::compose::Text;
use postroom_state::{EarlierSend, Memo, SendStatus};
use serde::{Deserialize, Serialize};

use super::{Basis, Fields, Overrides};
use crate::Refusal;
use crate::connector::Connector;
use crate::tools::Call;

/// A digest of all that makes a message, or a call, what it is.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fingerprint(String);

impl Fingerprint {
    pub(crate) fn of(parts: &impl Serialize) -> Self {
        Self(Sha256::of(serde_json::to_vec(parts).unwrap_or_default()).to_string())
    }

    /// Of a message itself, whichever tool sends it and however its lines are broken.
    pub(super) fn of_message(
        references: &[String],
        subject: &str,
        text: &Text,
        files: &[FileInfo],
    ) -> Self {
        let words = [subject, &text.plain, &text.html]
            .map(|text| text.split_whitespace().collect::<Vec<_>>());
        let mut files: Vec<_> =
            files.iter().map(|file| (file.sha256.to_string(), &file.name)).collect();
        files.sort();
        Self::of(&(references, words, files))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Filed under a call's fingerprint: that of the message which the call came to.
impl Memo for Fingerprint {
    const KIND: &'static str = "call";
    const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
}

/// A call, as it can be recognised before anything that it names is looked for.
pub(super) struct Request {
    pub(super) key: Fingerprint,
    /// Whether the same arguments must mean the same message.
    pub(super) is_fixed: bool,
}

impl Request {
    pub(super) fn of(call: &Call, basis: &Basis, fields: &Fields) -> Self {
        let sources = || fields.attachments.iter().flatten().filter_map(|item| item.source().ok());
        // A path or an address can give other bytes the next time, but an upload goes only once.
        let is_fixed = sources().any(|source| matches!(source, Source::Upload(_)))
            || !sources().any(|source| matches!(source, Source::Url(_) | Source::Path(_)));
        Self { key: Fingerprint::of(&(&call.account.key, basis, fields)), is_fixed }
    }

    /// Runs `sending`, unless an earlier call has done the same. That comes first, since what the
    /// call names may have been used up or moved, and its failure would read as "never sent".
    pub(super) async fn unless_repeated<T>(
        &self,
        connector: &Connector,
        overrides: Overrides,
        sending: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let earlier = match connector.state.recall::<Fingerprint>(self.key.as_str()).await? {
            Some(message) => connector.state.earlier_send(message.as_str()).await?,
            None => None,
        };
        if let Some(earlier) = earlier.as_ref().filter(|_| self.is_fixed && !overrides.again) {
            return Err(refusal(earlier));
        }
        sending.await.map_err(|failure| match earlier.filter(|_| !failure.is_outcome()) {
            Some(earlier) => {
                let fate = match earlier.status {
                    SendStatus::Sent => "was sent",
                    SendStatus::Unknown => "may have been delivered",
                };
                Refusal::new(format!(
                    "{failure}\nBut an earlier call with the same arguments, {}, {fate}.",
                    ago(&earlier)
                ))
            }
            None => failure,
        })
    }
}

/// Claims the right to send `message`, across all processes.
pub(super) async fn claim(
    connector: &Connector,
    message: &Fingerprint,
    message_id: &str,
    again: bool,
) -> Result<(), Refusal> {
    let state = &connector.state;
    if again {
        return Ok(state.claim_send_again(message.as_str(), message_id).await?);
    }
    // The rival may fail, and withdraw its claim, between these two steps.
    while !state.claim_send(message.as_str(), message_id).await? {
        if let Some(earlier) = state.earlier_send(message.as_str()).await? {
            return Err(refusal(&earlier));
        }
    }
    Ok(())
}

fn refusal(earlier: &EarlierSend) -> Refusal {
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
