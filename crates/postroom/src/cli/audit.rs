//! `postroom audit`.

use std::time::Duration;

use anstream::println;
use anyhow::{Result, bail};
use postroom_gateway::Audit;

use super::gateway::Server;
use crate::hosted::front::told_to_stop;
use crate::settings::Settings;

#[derive(clap::Args)]
#[command(
    after_help = "Example: postroom audit -- npx -y @modelcontextprotocol/server-filesystem ."
)]
pub(super) struct AuditCommand {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl AuditCommand {
    pub(super) async fn run(self) -> Result<()> {
        let (upstream, rules) = (self.server.upstream(&Settings::load()?)?, self.server.rules()?);
        let hint = tokio::spawn(explain_silence());
        let audit = tokio::select! {
            audit = Audit::of(&upstream, &rules, self.server.gateway_line()) => audit?,
            _ = told_to_stop() => bail!("interrupted"),
        };
        hint.abort();
        let report =
            if self.json { serde_json::to_string_pretty(&audit)? } else { audit.to_string() };
        println!("{report}");
        Ok(())
    }
}

/// Many servers listen on HTTP unless they are told otherwise, and never answer on stdio.
async fn explain_silence() {
    tokio::time::sleep(Duration::from_secs(15)).await;
    eprintln!(
        "postroom: still waiting for the server. If it listens on HTTP, audit it with --url."
    );
}
