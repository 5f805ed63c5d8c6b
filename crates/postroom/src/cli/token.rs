//! `postroom token`.

use anyhow::{Result, ensure};
use postroom_state::State;

use crate::hosted::consent::{self, Leave};
use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub(super) enum Token {
    /// Print a new token for your accounts, with the access that is set now
    Create {
        /// What it is for
        #[arg(default_value = "bearer token")]
        name: String,
    },
    /// List the tokens: id, date, access and name
    List,
    /// End a token
    Revoke {
        /// Its id from `token list`, or the token itself
        id: String,
    },
}

impl Token {
    pub(super) async fn run(self) -> Result<()> {
        let settings = Settings::load()?;
        let state = State::new(settings.state_location());
        match self {
            Self::Create { name } => {
                let leave = Leave {
                    app: name,
                    access: settings.policy.access,
                    send_to: settings.policy.send_to.text(),
                };
                println!("{}", leave.create_token(&state).await?);
            }
            Self::List => {
                for token in state.consents::<Leave>().await? {
                    let Leave { app, access, .. } = token.detail;
                    println!(
                        "{}  {}  {:5}  {app}",
                        token.id,
                        token.created.format("%F"),
                        access.name()
                    );
                }
            }
            Self::Revoke { id } => {
                let id = consent::of_token(&state, id.trim()).await?.map_or(id, |token| token.id);
                ensure!(
                    state.end_consent(id.trim()).await?,
                    "there is no such token. `postroom token list` gives their ids"
                );
            }
        }
        Ok(())
    }
}
