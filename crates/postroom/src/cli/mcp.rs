//! `postroom mcp`.

use std::io::IsTerminal;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::demo::Sample;
use crate::mcp::Server;
use crate::settings::Settings;

#[derive(clap::Args)]
pub(super) struct Mcp {
    /// Serve a throwaway sample mailbox, from which no mail leaves this computer
    #[arg(long)]
    demo: bool,
}

impl Mcp {
    pub(super) async fn run(self) -> Result<()> {
        let sample = if self.demo { Some(Sample::create().await?) } else { None };
        let connector = super::connector(match &sample {
            Some(sample) => sample.settings()?,
            None => Settings::load()?,
        })?;
        if std::io::stdin().is_terminal() {
            eprintln!(
                "Waiting for an MCP host. `postroom install HOST` sets one up; Ctrl-C ends this."
            );
        }

        match Server(connector.clone()).serve(rmcp::transport::io::stdio_pipes()).await {
            Ok(running) => drop(running.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error.into()),
        }
        connector.finish().await;
        Ok(())
    }
}
