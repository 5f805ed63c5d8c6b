//! The command line.

#![allow(clippy::print_stdout, reason = "these commands exist to print")]

mod account;
mod audit;
mod call;
mod doctor;
mod gateway;
mod guest;
mod install;
mod mcp;
mod read;
mod serve;
mod token;
mod tools;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};

use crate::Connector;
use crate::settings::Settings;

/// An email connector for AI assistants: the AI decides, postroom moves the bytes.
#[derive(Parser)]
#[command(version, after_help = GETTING_STARTED)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Take a narrated tour on a built-in sample mailbox
    Demo,
    /// Add, list or remove your mailboxes
    #[command(subcommand)]
    Account(account::Account),
    /// Add postroom to the program that your assistant runs in
    Install(install::Install),
    /// Check the whole set-up, and say how to fix what fails
    Doctor,
    /// Serve the email connector on standard input and output, for an MCP host
    Mcp(mcp::Mcp),
    /// Serve the email connector at a web address, for claude.ai, ChatGPT and other remote hosts
    Serve(serve::Serve),
    /// Create, list or revoke bearer tokens for HTTP
    #[command(subcommand)]
    Token(token::Token),
    /// Erase someone who connected their own mailbox to `postroom serve`
    #[command(subcommand)]
    Guest(guest::Guest),
    /// Give another MCP server upload links and file references, in place of base64
    Gateway(gateway::GatewayCommand),
    /// Report how another MCP server takes files, from its tool list
    Audit(audit::AuditCommand),
    /// List the tools that your assistant gets, with their arguments
    Tools,
    /// Run one tool from a shell
    Call(call::Call),
    /// Print all that a model would read of a file
    Read(read::Read),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    postroom_read::serve_if_child();
    // Before parsing, which copies settings out of the environment.
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1).is_some_and(|command| command == "read") {
        postroom_read::fork_reader();
    }
    let command = Cli::parse().command;
    let run = || {
        let mut runtime = match command {
            Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
            // One thread waits on sockets. Whatever computes for long goes to the blocking pool.
            _ => tokio::runtime::Builder::new_current_thread(),
        };
        let runtime = runtime.enable_all().build()?;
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
            Self::Account(command) => command.run().await?,
            Self::Install(command) => command.run()?,
            Self::Tools => tools::list()?,
            Self::Doctor => return Ok(doctor::run().await),
            Self::Completions { shell } => {
                // clap_complete panics if its reader has seen enough.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "postroom", &mut script);
                std::io::Write::write_all(&mut std::io::stdout(), &script).ok();
            }
            Self::Mcp(command) => command.run().await?,
            Self::Serve(command) => command.run().await?,
            Self::Token(command) => command.run().await?,
            Self::Guest(command) => command.run().await?,
            Self::Gateway(command) => command.run().await?,
            Self::Audit(command) => command.run().await?,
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

const GETTING_STARTED: &str = "Getting started:
  postroom demo                  see it work, with no mailbox
  postroom account add           connect your mailbox
  postroom install claude-code   connect your assistant";
