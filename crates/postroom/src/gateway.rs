//! What the gateway needs of postroom: the shared state, the mailboxes and the readers.

use std::sync::Arc;

use async_trait::async_trait;
use postroom_files::{Handle, Transfers, VerifiedFile};
use postroom_gateway::{Host, Origin};
use serde_json::{Map, Value, json};

use crate::connector::{MailFiles, Referenced};
use crate::{Connector, Refusal, mcp};

/// Works with or without a mailbox.
pub(crate) struct GatewayHost {
    connector: Arc<Connector>,
    /// Calls with no file go on working where the home folder cannot be written to.
    transfers: Result<Transfers, Refusal>,
}

impl GatewayHost {
    pub(crate) fn new(connector: Arc<Connector>) -> Self {
        let transfers = connector.staging().map(|staging| {
            let transfers = Transfers::new(connector.state.grant_store(), Arc::new(staging));
            let Some(hosting) = &connector.hosting else { return transfers };
            // At a web address, one set of routes serves the connector's download links too.
            transfers
                .with_public_url(&hosting.url)
                .with_downloads(Arc::new(MailFiles(Arc::downgrade(&connector))))
        });
        Self { connector, transfers }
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
        Ok(if file.message().is_some() { Origin::Mailbox } else { Origin::Kept })
    }

    async fn open(&self, reference: &Handle, max_bytes: u64) -> Result<VerifiedFile, String> {
        let file = self.referenced(reference).await?;
        file.file(max_bytes).await.map_err(|refusal| refusal.to_string())
    }

    async fn sweep(&self) {
        self.connector.sweep().await;
        self.connector.staging().ok();
    }

    fn tools(&self) -> Vec<Value> {
        self.connector.openers().iter().map(|tool| json!(tool)).collect()
    }

    async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Value {
        json!(mcp::result(self.connector.call_opener(tool, arguments).await))
    }
}
