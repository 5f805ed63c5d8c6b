//! Never twice: what makes two sends the same, and the claim that only one of them wins.

use std::time::Duration;

use postroom_files::{FileInfo, Sha256};
use postroom_mail::compose::Text;
use postroom_state::{EarlierSend, Memo, SendStatus};
use serde::{Deserialize, Serialize};

use crate::Refusal;
use crate::connector::Connector;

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

/// Refuses a repeated call before its sources are looked for, since sending has used them up.
pub(super) async fn refuse_repeated_call(
    connector: &Connector,
    call: &Fingerprint,
) -> Result<(), Refusal> {
    let Some(message) = connector.state.recall::<Fingerprint>(call.as_str()).await? else {
        return Ok(());
    };
    connector
        .state
        .earlier_send(message.as_str())
        .await?
        .map_or(Ok(()), |earlier| Err(refusal(&earlier)))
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
    let ago = match earlier.age.as_secs() {
        seconds @ ..120 => format!("{seconds} seconds ago"),
        seconds => format!("{} minutes ago", seconds / 60),
    };
    Refusal::outcome(match earlier.status {
        SendStatus::Sent => format!(
            "Already sent: this same message went {ago}, so it was not repeated. If the person wants a \
             second copy, call again with again: true."
        ),
        SendStatus::Unknown => format!(
            "Unknown: this same message was handed to the server {ago}, and may have been delivered, so it \
             was not repeated. Ask the person to check with the recipient. If they then want it sent, call \
             again with again: true."
        ),
    })
}
