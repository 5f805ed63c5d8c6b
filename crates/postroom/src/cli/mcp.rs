//! `postroom mcp`.

use std::io::IsTerminal;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use crate::demo::Sample;
use crate::hosted::front::told_to_stop;
use crate::mcp::{Server, malformed};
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

        let server = Server::new(connector.clone());
        let serving = async {
            match server.clone().serve(malformed::stdio()).await {
                Ok(running) => drop(running.waiting().await?),
                Err(ServerInitializeError::ConnectionClosed(_)) => {}
                Err(error) => return Err(error.into()),
            }
            connector.finish().await;
            Ok(())
        };
        // What can still be stopped is stopped, and the rest ends unless a second signal comes.
        let stopping = async {
            told_to_stop().await?;
            server.cancel_all();
            tokio::select! {
                () = connector.finish() => Ok(()),
                again = told_to_stop() => again,
            }
        };
        tokio::select! {
            // The signal handlers are in place before the first request is read.
            biased;
            stopped = stopping => stopped,
            served = serving => served,
        }
    }
}
