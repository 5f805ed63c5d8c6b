//! Who may be reached: the person's list, and addresses that a stranger planted.

use std::sync::Arc;

use async_trait::async_trait;
use postroom_files::HostCheck;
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
        Ok(Ok(Cleared { account: account.clone(), envelope }))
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
    async fn objection(&self, host: &str) -> Result<Option<Held>, Refusal> {
        match self.0.policy.send_to.allows_host(host) {
            true => planted::objection_to_host(self.0, host).await,
            false => Ok(Some(Held::unlisted(host))),
        }
    }
}

impl Held {
    fn unlisted(who: &str) -> Self {
        Self(format!("the person's list of who may be reached (POSTROOM_SEND_TO) leaves out {who}"))
    }
}

/// What Gmail and Microsoft allow.
pub(crate) const MOST_RECIPIENTS: usize = 500;
