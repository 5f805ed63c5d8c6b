//! `postroom call`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::CallContext;
use crate::settings::Settings;

#[derive(clap::Args)]
#[command(
    after_help = r#"Example: postroom call search_emails '{"from": "dana", "hasAttachment": true}'"#
)]
pub(super) struct Call {
    /// The tool's name, such as search_emails. `postroom tools` lists them
    tool: String,
    /// Its arguments as a JSON object, or - to read them from standard input
    #[arg(default_value = "{}")]
    json: String,
}

impl Call {
    /// Prints what a model would read. A refusal is that too, and makes the exit status 1.
    pub(super) async fn run(self) -> Result<ExitCode> {
        let json =
            if self.json == "-" { std::io::read_to_string(std::io::stdin())? } else { self.json };
        let arguments = serde_json::from_str(&json).context(
            r#"the arguments must be one JSON object in quotes, such as '{"from": "dana"}'"#,
        )?;
        let connector = super::connector(Settings::load()?)?;

        let outcome = connector.call(&self.tool, arguments, CallContext::own_command()).await;
        let (text, link, status) = match outcome {
            Ok(reply) => (reply.text, reply.link, ExitCode::SUCCESS),
            Err(refusal) => (refusal.to_string(), None, ExitCode::FAILURE),
        };
        // A reader that has seen enough, such as `head`, does not change what the call did.
        writeln!(std::io::stdout(), "{text}").ok();
        if let Some(link) = link {
            eprintln!("postroom stays up while that link is needed. Ctrl-C ends it.");
            link.outlive(&connector).await?;
        }
        connector.finish().await;
        connector.take_late_news().iter().for_each(|news| eprintln!("{}", news.trim_end()));
        Ok(status)
    }
}
