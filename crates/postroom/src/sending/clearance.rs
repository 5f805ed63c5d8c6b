//! Who may be reached: the person's list, and addresses that a stranger planted.

use std::sync::Arc;

use postroom_mail::mime::Headers;
use postroom_mail::{Address, Envelope};

use super::{emails, planted};
use crate::Refusal;
use crate::connector::{Account, Connector};

/// All that one message would reach.
pub(crate) struct Reach<'a> {
    pub(crate) from: &'a Address,
    pub(crate) recipients: Vec<Address>,
    /// The hosts that its files would be fetched from.
    pub(crate) hosts: Vec<String>,
    /// The message that it answers, if it carries no file from elsewhere.
    pub(crate) answers: Option<&'a Headers>,
}

/// Proof that a message's recipients may be reached.
pub(crate) struct Cleared {
    pub(super) account: Arc<Account>,
    pub(super) envelope: Envelope,
}

/// Why a message may not leave. Only the person can send it.
pub(crate) struct Held(pub(crate) String);

impl Reach<'_> {
    pub(crate) async fn clear(
        self,
        connector: &Connector,
        account: &Arc<Account>,
    ) -> Result<Result<Cleared, Held>, Refusal> {
        match self.recipients.len() {
            0 => return Err(Refusal::new("it has no recipient. Give `to`.")),
            count if count > MOST_RECIPIENTS => {
                return Err(Refusal::new(format!(
                    "it has {count} recipients, and the limit is {MOST_RECIPIENTS}."
                )));
            }
            _ => {}
        }

        let send_to = &connector.policy.send_to;
        let unlisted = emails(self.recipients.iter().filter(|to| !send_to.allows(to)));
        let unlisted = Some(&unlisted).filter(|list| !list.is_empty());
        if let Some(unlisted) =
            unlisted.or_else(|| self.hosts.iter().find(|host| !send_to.allows_host(host)))
        {
            return Ok(Err(Held(format!(
                "the person's list of who may be reached (POSTROOM_SEND_TO) leaves out {unlisted}"
            ))));
        }
        if let Some(held) = planted::objection(connector, account, &self).await? {
            return Ok(Err(held));
        }
        let envelope = Envelope { from: self.from.clone(), to: self.recipients };
        Ok(Ok(Cleared { account: account.clone(), envelope }))
    }
}

/// What Gmail and Microsoft allow.
pub(crate) const MOST_RECIPIENTS: usize = 500;
