//! `postroom guest`.

use anstream::println;
use anyhow::{Result, ensure};
use postroom_files::counted;
use postroom_mail::Address;
use postroom_state::State;

use crate::hosted::erase_guests;
use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub(super) enum Guest {
    /// Disconnect a guest's apps, and erase their passwords, links and record
    Erase {
        /// The address that they signed in with, at whatever server
        address: Address,
    },
}

impl Guest {
    pub(super) async fn run(self) -> Result<()> {
        let Self::Erase { address } = self;
        let state = State::new(Settings::load()?.state_location());
        let erased = erase_guests(&state, super::serve::secret_key().as_deref(), &address).await?;
        // Even with nobody to erase, so that running it again finishes an earlier erasure.
        ensure!(
            state.compact().await?,
            "another process is reading the database, so its log still holds what was erased. Run this again"
        );
        ensure!(erased > 0, "nothing is held for a guest with the address {}", address.email());
        println!("Erased {} with the address {}.", counted(erased, "guest"), address.email());
        Ok(())
    }
}
