//! `postroom install`.

use anstream::{eprintln, println};
use anyhow::Result;

use crate::settings::Settings;
use crate::setup::hosts::{Plan, SERVER, Target};

#[derive(clap::Args)]
pub(super) struct Install {
    /// The program that your assistant runs in
    #[arg(ignore_case = true)]
    host: Target,
    /// Only show the entry and the host's rule about asking, and change nothing
    #[arg(long)]
    print: bool,
    /// Instead, put the gateway in front of the host's server NAME
    #[arg(long, value_name = "NAME")]
    wrap: Option<String>,
    /// Instead, take the gateway away from the host's server NAME
    #[arg(long, value_name = "NAME", conflicts_with = "wrap")]
    unwrap: Option<String>,
}

impl Install {
    pub(super) fn run(self) -> Result<()> {
        let (name, (plan, entry)) = match (&self.wrap, &self.unwrap) {
            (Some(name), _) => (name, Plan::wrap(self.host, name)?),
            (_, Some(name)) => (name, Plan::unwrap(self.host, name)?),
            _ if self.print => return self.print_example(),
            _ => return self.install(),
        };
        if self.print {
            println!("{}", entry.text().trim_end());
            return Ok(());
        }
        self.save(&plan, name)
    }

    fn install(&self) -> Result<()> {
        self.save(&Plan::install(self.host)?, SERVER)?;
        if Settings::load().is_ok_and(|settings| settings.accounts.is_empty()) {
            println!("It needs a mailbox to start: `postroom account add` connects one.");
        }
        Ok(())
    }

    /// What the person has added to the entry is not shown, since it may be a secret.
    fn print_example(&self) -> Result<()> {
        let plan = Plan::example(self.host)?;
        println!("{}", plan.servers.text().trim_end());
        // Standard output stays one document, fit to be piped into a file.
        if let Some(rules) = &plan.rules {
            eprintln!("\nAnd in {}:\n{}", rules.path().display(), rules.text().trim_end());
        }
        Ok(())
    }

    fn save(&self, plan: &Plan, name: &str) -> Result<()> {
        let written: Vec<_> = plan.save()?.iter().map(|path| path.display().to_string()).collect();
        if written.is_empty() {
            let path = plan.servers.path().display();
            println!("Nothing to change: {path} has that entry for {name} already.");
            return Ok(());
        }
        let (files, host) = (written.join(" and "), self.host.host().title);
        println!("Wrote {name} to {files}. Restart {host} to load it.");
        for remark in &plan.remarks {
            println!("{remark}");
        }
        Ok(())
    }
}
