//! Questions for the person at the terminal.

use std::io::{self, IsTerminal, Write};

use anstream::{print, println};
use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub(super) struct Prompt {
    may_ask: bool,
}

impl Prompt {
    pub(super) fn new(may_ask: bool) -> Self {
        Self { may_ask }
    }

    /// Whether a person answers, and not a script.
    pub(super) fn is_attended(self) -> bool {
        self.may_ask && io::stdin().is_terminal()
    }

    /// The answer as `read` takes it, or `None` where nobody answers. A person whose answer it
    /// refuses is asked again.
    pub(super) fn ask<T>(
        self,
        question: &str,
        read: impl Fn(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        while let Some(answer) = self.text(question)? {
            match read(&answer) {
                Err(error) if self.is_attended() => println!("{error:#}."),
                read => return read.map(Some),
            }
        }
        Ok(None)
    }

    pub(super) fn text(self, question: &str) -> Result<Option<String>> {
        if !self.may_ask {
            return Ok(None);
        }
        print!("{question} ");
        io::stdout().flush()?;
        let answer = io::stdin().lines().next().transpose()?;
        if answer.is_none() {
            println!();
        }
        Ok(answer.map(|answer| answer.trim().to_owned()))
    }

    /// DNS can be forged, so servers that were only found get no login without a yes.
    pub(super) fn confirm_servers(self) -> Result<()> {
        let answer = self
            .text("Send your login to these? [y/N]")?
            .context("there is nobody to ask, so add --yes if these servers are right")?;
        ensure!(
            answer.to_lowercase().starts_with('y'),
            "nothing was sent. Name the servers with --imap and --smtp"
        );
        Ok(())
    }
}
