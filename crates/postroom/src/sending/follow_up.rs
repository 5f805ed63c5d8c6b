//! What is due once a message has gone. None of it can undo `Sent`, or hold that answer up.

use std::sync::Arc;
use std::time::Duration;

use postroom_files::Handle;
use postroom_mail::compose::Outgoing;
use postroom_mail::{Change, Error as MailError};
use postroom_read::one_line;
use tokio::sync::oneshot;

use super::drafting::{held_draft, trash};
use crate::connector::{Account, Connector, Named};
use crate::fingerprint::Fingerprint;

/// What a message was made from.
#[derive(Default)]
pub(super) struct FollowUp {
    /// The message that it answers.
    pub(super) answered: Option<Named>,
    pub(super) uploads: Vec<Handle>,
    /// The draft that it was.
    pub(super) draft: Option<Named>,
    /// The call that made it, of which an earlier try may have been kept as a draft.
    pub(super) request: Option<Fingerprint>,
}

impl FollowUp {
    /// Runs to its end before the process does, and gives the lines for the result. If it takes
    /// longer than `wait`, a copy that fails is told of in a later result.
    pub(super) async fn begin(
        self,
        connector: Arc<Connector>,
        account: Arc<Account>,
        message: Outgoing,
        recipients: String,
        wait: Duration,
    ) -> String {
        let pending = match (account.provider_files_sent(), &self.draft) {
            (true, None) => "",
            (true, Some(_)) => "The draft is being moved to Trash.\n",
            (false, None) => "Its copy is still being filed in Sent.\n",
            (false, Some(_)) => {
                "Its copy is still being filed in Sent. The draft then goes to Trash.\n"
            }
        };
        let (sender, receiver) = oneshot::channel();
        connector.clone().to_the_end(async move {
            let (lines, is_filed) = self.run(&connector, &account, &message).await;
            if let Err(lines) = sender.send(lines)
                && !is_filed
            {
                connector.report_later(format!("The message for {recipients} was sent. {lines}"));
            }
        });
        match tokio::time::timeout(wait, receiver).await {
            Ok(Ok(lines)) => lines,
            _ => pending.to_owned(),
        }
    }

    /// Gives the lines for the result, and whether the mailbox holds a copy.
    async fn run(
        self,
        connector: &Connector,
        account: &Arc<Account>,
        message: &Outgoing,
    ) -> (String, bool) {
        if let Some(parent) = &self.answered {
            let answered = Change { answered: Some(true), ..Change::default() };
            // The mark is a convenience, and its message may have been moved meanwhile.
            account.store.mark(std::slice::from_ref(&parent.at), &answered).await.ok();
        }
        // Until there is a copy, what the message was made from is all that the person has of it.
        let copy = match file_copy(connector, account, message).await {
            Ok(copy) => copy,
            Err(error) => {
                let fate = match error {
                    MailError::Interrupted(_) => "Its copy may be missing from Sent",
                    _ => "No copy could be filed in Sent",
                };
                let cause = one_line(&error.to_string(), 300);
                let draft =
                    if self.draft.is_some() { "The draft is still in Drafts.\n" } else { "" };
                return (format!("{fate} ({cause}). Do not send it again.\n{draft}"), false);
            }
        };
        let mut lines: String =
            copy.iter().map(|id| format!("Its copy in Sent is {id}.\n")).collect();
        connector.spend_uploads(&self.uploads, copy.as_deref()).await;
        if let Some(draft) = &self.draft {
            lines += &format!("The draft {}\n", trash(connector, draft).await);
        }
        if let Some(request) = &self.request
            && let Ok(Some(draft)) = held_draft(connector, account, request).await
        {
            lines += &format!("The draft that was kept of it {}\n", trash(connector, &draft).await);
        }
        (lines, true)
    }
}

/// Gives the copy's id, where that can be learnt.
async fn file_copy(
    connector: &Connector,
    account: &Arc<Account>,
    message: &Outgoing,
) -> Result<Option<String>, MailError> {
    if account.provider_files_sent() {
        return Ok(None);
    }
    let Some(at) = account.store.file_sent(message).await? else { return Ok(None) };
    Ok(connector.name(account, &at).await.ok().map(|named| named.id.to_string()))
}
