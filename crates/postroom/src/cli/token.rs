//! `postroom token`.

use anstream::println;
use anyhow::{Result, bail};
use postroom_state::State;

use crate::hosted::consent::{self, Permission};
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
    /// End a token, and the apps that signed in with it
    Revoke {
        /// Its id or name from `token list`, or the token itself
        id: String,
    },
}

impl Token {
    pub(super) async fn run(self) -> Result<()> {
        let settings = Settings::load()?;
        let state = State::new(settings.state_location());
        match self {
            Self::Create { name } => {
                let send_to = settings.policy.send_to.text();
                let permission =
                    Permission { send_to, ..Permission::new(&name, settings.policy.access) };
                println!("{}", permission.create_token(&state).await?);
            }
            Self::List => {
                for token in state.consents::<Permission>().await? {
                    let Permission { app, access, .. } = token.detail;
                    println!(
                        "{}  {}  {:5}  {app}",
                        token.id,
                        token.created.format("%F"),
                        access.name()
                    );
                }
            }
            Self::Revoke { id } => {
                let id = id.trim();
                let mut meant = state.consents::<Permission>().await?;
                meant.retain(|token| token.id == id || token.detail.app == id);
                meant.extend(consent::of_token(&state, id).await?);
                match meant.as_slice() {
                    [token] => consent::revoke(&state, &token.id).await?,
                    [] => bail!("there is no such token. `postroom token list` gives their ids"),
                    _ => bail!(
                        "several tokens have that name. `postroom token list` gives their ids"
                    ),
                }
            }
        }
        Ok(())
    }
}
