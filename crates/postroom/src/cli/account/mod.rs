//! `postroom account`.

mod add;
mod prompt;
mod servers;
mod sign_in;

use anstream::println;
use anyhow::{Result, ensure};
use postroom_mail::Address;

use self::add::Add;
use crate::settings::{Editor, Settings, Vault};

#[derive(clap::Subcommand)]
pub(super) enum Account {
    /// Find a mailbox's servers, test its login and save it
    Add(Box<Add>),
    /// Show the mailboxes that are set up
    List,
    /// Forget a mailbox and its secret. Its mail is not touched
    Remove {
        /// Its address
        address: Address,
    },
}

impl Account {
    pub(super) async fn run(self) -> Result<()> {
        match self {
            Self::Add(add) => add.run().await?,
            Self::List => {
                let accounts = Settings::load()?.accounts;
                for account in &accounts {
                    let smtp = account
                        .smtp
                        .as_ref()
                        .map_or("(cannot send)".into(), |smtp| smtp.url("smtp"));
                    println!("{}  {}  {smtp}", account.address, account.imap.url("imap"));
                }
                if accounts.is_empty() {
                    eprintln!("No mailbox is set up. `postroom account add` adds one.");
                }
            }
            Self::Remove { address } => {
                let home = Settings::home()?;
                let mut file = Editor::open(&home)?;
                ensure!(
                    file.remove(&address),
                    "{address} is not in the settings file. `postroom account list` shows what is"
                );
                Vault::new(&home, &address, None).erase().await?;
                file.save()?;
                println!("Removed {address} and its secret.");
            }
        }
        Ok(())
    }
}
