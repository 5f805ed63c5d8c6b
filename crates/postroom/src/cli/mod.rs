//! The command line.

#![allow(clippy::print_stdout, reason = "these commands exist to print")]

mod call;
mod mcp;
mod read;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use crate::Connector;
use crate::settings::Settings;

/// An email connector for AI assistants: the AI decides, postroom moves the bytes.
#[derive(Parser)]
#[command(version, after_help = "New here? `postroom demo` needs no mailbox.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Take a narrated tour on a built-in sample mailbox
    Demo,
    /// Serve the email connector on standard input and output, for an MCP host
    Mcp(mcp::Mcp),
    /// Run one tool from a shell
    Call(call::Call),
    /// Print all that a model would read of a file
    Read(read::Read),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    postroom_read::serve_if_child();
    let command = Cli::parse().command;
    let run = || {
        // One thread waits on sockets. Whatever computes for long goes to the blocking pool.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let outcome = runtime.block_on(command.run());
        // A read of standard input cannot be cancelled, so it is not waited for.
        runtime.shutdown_background();
        outcome
    };
    run().unwrap_or_else(|error: anyhow::Error| {
        eprintln!("postroom: {error:#}");
        ExitCode::FAILURE
    })
}

impl Command {
    async fn run(self) -> Result<ExitCode> {
        match self {
            Self::Demo => crate::demo::tour().await?,
            Self::Mcp(command) => command.run().await?,
            Self::Call(command) => return command.run().await,
            Self::Read(command) => return command.run().await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn connector(settings: Settings) -> Result<std::sync::Arc<Connector>> {
    ensure!(
        !settings.accounts.is_empty(),
        "no mailbox is set up. Run `postroom account add`, or set POSTROOM_ADDRESS and POSTROOM_PASSWORD. \
         `postroom mcp --demo` serves a sample one"
    );
    Ok(Connector::new(settings)?)
}
