//! Who may be reached: the person's list, and addresses that a stranger planted.

use std::sync::Arc;

use async_trait::async_trait;
use postroom_files::HostCheck;
use postroom_mail::mime::Headers;
use postroom_mail::{Address, Envelope};

use super::{emails, planted};
use crate::Refusal;
use crate::approval::{Approval, Denial};
use crate::connector::{Account, Connector};
use crate::refusal::{advice, setting};

/// All that one message would reach.
#[derive(Clone)]
pub(super) struct Reach<'a> {
    pub(crate) from: &'a Address,
    pub(crate) recipients: Vec<Address>,
    /// The hosts that its files would be fetched from.
    pub(crate) hosts: Vec<String>,
    /// The message that it answers, if it carries no file from elsewhere.
    pub(crate) answers: Option<&'a Headers>,
}

/// Proof that a message's recipients may be reached.
pub(super) struct Permitted(Cleared);

impl Permitted {
    pub(super) fn approved(self, _: &Approval) -> Cleared {
        self.0
    }
}

/// Proof of that, and of the person's approval.
pub(super) struct Cleared {
    pub(super) account: Arc<Account>,
    pub(super) envelope: Envelope,
}

/// Why a message may not leave. Only the person can send it.
pub(crate) struct Held(pub(crate) String);

impl Reach<'_> {
    pub(super) async fn judge(
        self,
        connector: &Connector,
        account: &Arc<Account>,
    ) -> Result<Result<Permitted, Held>, Refusal> {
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
        if !unlisted.is_empty() {
            return Ok(Err(Held::unlisted(&unlisted)));
        }
        for host in &self.hosts {
            if let Some(held) = Outside(connector).objection(host).await? {
                return Ok(Err(held));
            }
        }
        if let Some(held) = planted::objection(connector, account, &self).await? {
            return Ok(Err(held));
        }
        let envelope = Envelope { from: self.from.clone(), to: self.recipients };
        Ok(Ok(Permitted(Cleared { account: account.clone(), envelope })))
    }
}

/// The hosts that a connector may fetch from.
pub(crate) struct Outside<'a>(pub(crate) &'a Connector);

/// Judges each host that a fetch is about to reach, after a redirect too.
#[async_trait]
impl HostCheck for Outside<'_> {
    async fn permit(&self, host: &str) -> Result<(), String> {
        match self.objection(host).await.map_err(|refusal| refusal.to_string())? {
            Some(Held(reason)) => Err(reason),
            None => Ok(()),
        }
    }
}

impl Outside<'_> {
    pub(super) async fn objection(&self, host: &str) -> Result<Option<Held>, Refusal> {
        if !self.0.policy.send_to.allows_host(host) {
            return Ok(Some(Held::unlisted(host)));
        }
        planted::objection_to_host(self.0, host).await
    }
}

impl Held {
    fn unlisted(who: &str) -> Self {
        let name = setting("POSTROOM_SEND_TO");
        Self(format!("the person's list of who may be reached{name} leaves out {who}"))
    }
}

/// It names no setting, since a model with a shell might take that as a way round.
impl From<Denial> for Held {
    fn from(denial: Denial) -> Self {
        let help = match denial {
            Denial::NotAsked => ". They can run `postroom doctor`, which explains the settings",
            Denial::NoYes => {
                ". If they saw no question, they can run `postroom doctor`, which explains the settings"
            }
        };
        Self(format!("{denial}{}", advice(help, "")))
    }
}

/// What Gmail and Microsoft allow.
pub(crate) const MOST_RECIPIENTS: usize = 500;
