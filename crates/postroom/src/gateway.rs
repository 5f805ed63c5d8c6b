//! What the gateway needs of postroom: the shared state, the mailboxes and the readers.

use std::sync::Arc;

use async_trait::async_trait;
use postroom_files::{Handle, Transfers, VerifiedFile};
use postroom_gateway::{Host, Opened, Origin};
use postroom_mail::compose::Redacted;
use serde_json::{Map, Value, json};

use crate::connector::{MailFiles, Referenced};
use crate::settings::{Access, Policy};
use crate::{Connector, Refusal, hosts, mcp, sending};

/// Works with or without a mailbox.
pub(crate) struct GatewayHost {
    connector: Arc<Connector>,
    /// Calls with no file go on working where the home folder cannot be written to.
    transfers: Result<Transfers, Refusal>,
    /// `--allow-mail`.
    allows_mail: bool,
}

impl GatewayHost {
    pub(crate) fn new(connector: Arc<Connector>, allows_mail: bool) -> Self {
        let transfers = connector.staging().map(|staging| {
            let transfers = Transfers::new(connector.state.grant_store(), Arc::new(staging));
            let Some(hosting) = &connector.hosting else { return transfers };
            // At a web address, one set of routes serves the connector's download links too.
            transfers
                .with_public_url(&hosting.url)
                .with_downloads(Arc::new(MailFiles(Arc::downgrade(&connector))))
        });
        Self { connector, transfers, allows_mail }
    }

    async fn referenced(&self, reference: &Handle) -> Result<Referenced, String> {
        self.connector.referenced(reference).await.map_err(|refusal| refusal.to_string())
    }
}

#[async_trait]
impl Host for GatewayHost {
    fn transfers(&self) -> Result<&Transfers, String> {
        self.transfers.as_ref().map_err(Refusal::to_string)
    }

    async fn keep(&self, file: &VerifiedFile) -> Result<Handle, String> {
        self.connector.stage(file).await.map_err(|refusal| refusal.to_string())
    }

    async fn origin(&self, reference: &Handle) -> Result<Origin, String> {
        let file = self.referenced(reference).await?;
        Ok(match file.message() {
            None => Origin::Kept,
            Some(_) if file.is_whole_message() => Origin::Message,
            Some(_) => Origin::Mailbox,
        })
    }

    async fn clear_mail(&self, words: &str) -> Result<(), String> {
        if !self.allows_mail
            && let Some(limit) = limit_on_sending(&self.connector.policy)
        {
            return Err(format!(
                "giving it to another server is sending it, but {limit}. Give the person a link \
                 from create_download_link, or they can start this gateway with --allow-mail."
            ));
        }
        let barred = sending::barred_in(&self.connector, words).await;
        match barred.map_err(|refusal| refusal.to_string())? {
            Some(reason) => Err(format!("{reason}. Only the person can pass the file on there.")),
            None => Ok(()),
        }
    }

    async fn open(&self, reference: &Handle, max_bytes: u64) -> Result<Opened, String> {
        let referenced = self.referenced(reference).await?;
        let file = referenced.file(max_bytes).await.map_err(|refusal| refusal.to_string())?;
        if referenced.is_whole_message()
            && let Some(redacted) =
                Redacted::of(&file).await.map_err(|error| format!("{error}."))?
        {
            let note = Some(format!("{reference} {}.", redacted.caveat()));
            return Ok(Opened { file: redacted.file, note });
        }
        Ok(Opened { file, note: None })
    }

    async fn linked(&self, text: &str) -> Result<Vec<Handle>, String> {
        let links = self.connector.transfers.live_downloads_in(text).await;
        let links = links.map_err(|error| format!("{error}."))?;
        Ok(links.iter().filter_map(|link| Handle::parse(&link.location).ok()).collect())
    }

    async fn sweep(&self) {
        // What fails waits for the next time.
        if let Ok(staging) = self.connector.staging() {
            staging.sweep().ok();
        }
        self.connector.sweep().await;
    }

    fn tools(&self) -> Vec<Value> {
        self.connector.openers().iter().map(|tool| json!(tool)).collect()
    }

    async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Value {
        json!(mcp::result(self.connector.call_opener(tool, arguments).await))
    }

    fn is_added_argument(&self, name: &str) -> bool {
        hosts::Host::all_added_arguments().any(|added| added == name)
    }
}

/// Why the person's settings do not let mail go just anywhere. Nothing says whom another server's
/// tool reaches, so a list of recipients cannot be held against it.
fn limit_on_sending(policy: &Policy) -> Option<String> {
    if policy.access < Access::Send {
        let granted = policy.access.name();
        return Some(format!("the person has granted only {granted} access (POSTROOM_ACCESS)"));
    }
    let has_list = policy.send_to.text().is_some();
    has_list.then(|| "the person has a list of who may be reached (POSTROOM_SEND_TO)".to_owned())
}
