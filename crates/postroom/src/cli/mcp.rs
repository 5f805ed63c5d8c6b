//! `postroom mcp`.

use std::io::IsTerminal;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::demo::Sample;
use crate::mcp::Server;
use crate::settings::{Settings, is_filled_in};

#[derive(clap::Args)]
pub(super) struct Mcp {
    /// Serve a throwaway sample mailbox, from which no mail leaves this computer
    #[arg(long)]
    demo: bool,
    /// Folders to attach files from and save them in, in place of POSTROOM_ALLOW_DIRS
    #[arg(long, num_args = 0.., value_name = "FOLDER")]
    allow_dirs: Vec<String>,
}

impl Mcp {
    pub(super) async fn run(self) -> Result<()> {
        let sample = if self.demo { Some(Sample::create().await?) } else { None };
        let mut settings = match &sample {
            Some(sample) => sample.settings()?,
            None => Settings::load()?,
        };
        let folders = self.allow_dirs.iter().filter(|folder| is_filled_in(folder));
        let folders: Vec<_> = folders.map(Into::into).collect();
        if !folders.is_empty() {
            settings.policy.allow_dirs = folders;
        }
        let connector = super::connector(settings)?;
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
