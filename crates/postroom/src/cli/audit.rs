//! `postroom audit`.

use std::io::Write;

use anyhow::{Result, bail};
use postroom_gateway::Audit;

use super::gateway::Server;
use crate::hosted::front::told_to_stop;
use crate::settings::Settings;

#[derive(clap::Args)]
#[command(after_help = "Example: postroom audit -- redmine-mcp-server")]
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
        let audit = tokio::select! {
            audit = Audit::of(&upstream, &rules, self.server.gateway_line()) => audit?,
            _ = told_to_stop() => bail!("interrupted"),
        };
        let report =
            if self.json { serde_json::to_string_pretty(&audit)? } else { audit.to_string() };
        writeln!(std::io::stdout(), "{report}").ok();
        Ok(())
    }
}
