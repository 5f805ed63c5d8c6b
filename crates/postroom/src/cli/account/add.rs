//! `postroom account add`.

use std::path::PathBuf;
use std::sync::Arc;

use anstream::println;
use anyhow::{Context, Result};
use async_trait::async_trait;
use postroom_files::counted;
use postroom_mail::net::{Keeper, Proof, Secret, client_config};
use postroom_mail::provider::Provider;
use postroom_mail::{Address, Error as MailError};
use rustls::ClientConfig;

use super::prompt::Prompt;
use super::servers::{ServerOptions, THE_PERSON};
use super::sign_in::{OAuthOptions, Password};
use crate::Account;
use crate::cli::doctor::advice;
use crate::settings::{AccountSettings, Credential, DavSettings, Editor, Settings, Stored, Vault};
use crate::setup::discovery::Found;

#[derive(clap::Args)]
#[command(after_help = "It asks for whatever is missing. Without prompts:\n  \
    POSTROOM_PASSWORD=… postroom account add me@example.com --yes")]
pub(in crate::cli) struct Add {
    /// The mailbox's address
    #[arg(env = "POSTROOM_ADDRESS")]
    address: Option<Address>,
    /// The name that your mail carries
    #[arg(long)]
    name: Option<String>,
    /// Another address that you may send from; can be repeated
    #[arg(long = "alias", value_name = "ADDRESS")]
    aliases: Vec<Address>,
    /// What ends each message; \n in it begins a new line
    #[arg(long, value_name = "TEXT")]
    signature: Option<String>,
    #[command(flatten)]
    servers: ServerOptions,
    /// The login name, if it is not the address
    #[arg(long, env = "POSTROOM_USER")]
    user: Option<String>,
    /// Your own server's certificate or authority, in PEM
    #[arg(long, env = "POSTROOM_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Read the password from standard input
    #[arg(long)]
    password_stdin: bool,
    /// Accept the servers that were found, and ask nothing
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    oauth: OAuthOptions,
}

impl Add {
    pub(super) async fn run(self) -> Result<()> {
        let prompt = Prompt::new(!self.yes && !self.password_stdin);
        let home = Settings::home()?;
        let saved = Settings::from_file(&home)?;
        let ca_file = self.ca_file.as_deref().map(std::path::absolute).transpose()?;
        let tls = client_config(ca_file.as_deref().or(saved.ca_file.as_deref()))?;
        let address = match self.address.clone() {
            Some(address) => address,
            None => prompt
                .ask("Your mail address:", |typed| Ok(typed.parse()?))?
                .context("there is nobody to ask, so give the address")?,
        };

        let earlier = saved.accounts.iter().find(|account| account.address == address);
        let (found, dav) = self.servers.find(&address, earlier, prompt, &tls).await?;
        if found.source != THE_PERSON && !self.yes {
            prompt.confirm_servers()?;
        }
        let mut account = self.account(&address, found, dav, earlier, prompt)?;
        let credential = self.log_in(&mut account, prompt, &tls).await?;
        account.dav = self.servers.working_dav(&Account::new(account.clone(), &tls)).await?;

        if let Some(credential) = credential {
            let servers = account.servers().into_iter().map(|server| server.to_string());
            let servers = servers.chain(account.dav.servers()).collect();
            match Vault::new(&home, &address, None).store(&Stored { servers, credential }).await? {
                None => println!("The secret is in the system's keyring."),
                Some(file) => println!(
                    "No keyring would keep the secret. It is in {}, which only you can read.",
                    file.display()
                ),
            }
        }
        let mut file = Editor::open(&home)?;
        file.put(&account);
        if let Some(replaced) = ca_file.and_then(|ca_file| file.trust(&ca_file)) {
            println!(
                "That certificate file takes the place of {replaced}, for all accounts. \
                 If both are needed, join them into one."
            );
        }
        println!("Saved {} in {}.", account.address, file.save()?.display());
        println!("Next: `postroom install HOST` connects your assistant.");
        Ok(())
    }

    /// What is not given again stays as it was.
    fn account(
        &self,
        address: &Address,
        found: Found,
        dav: DavSettings,
        earlier: Option<&AccountSettings>,
        prompt: Prompt,
    ) -> Result<AccountSettings> {
        let known = [address].into_iter().chain(earlier.map(|earlier| &earlier.address));
        let known_name = known.map(Address::name).find(|name| !name.is_empty());
        let name = match self.name.as_deref().or(known_name) {
            None if prompt.is_attended() => prompt.text("Your name, as recipients will see it:")?,
            name => name.map(str::to_owned),
        };
        let aliases = match earlier {
            Some(earlier) if self.aliases.is_empty() => &earlier.aliases,
            _ => &self.aliases,
        };
        let signature = self.signature.as_ref().map(|typed| typed.replace("\\n", "\n"));
        Ok(AccountSettings {
            address: Address::new(&name.unwrap_or_default(), address.email())?,
            aliases: aliases.clone(),
            signature: signature.or_else(|| earlier?.signature.clone()),
            user: self.user.clone().or(found.user),
            secret: Secret::Password(String::new()),
            imap: found.imap,
            smtp: found.smtp,
            dav,
        })
    }

    /// Gives `account` a secret that its servers take, and returns what is to be kept of that.
    async fn log_in(
        &self,
        account: &mut AccountSettings,
        prompt: Prompt,
        tls: &Arc<ClientConfig>,
    ) -> Result<Option<Credential>> {
        let unsaved = |error| advice(error).context("nothing was saved");
        let Some(server) = account.servers().into_iter().next() else {
            return test_logins(account, tls).await.map(|()| None).map_err(unsaved);
        };
        let provider =
            Provider::of_host(&server.host).or(Provider::of_domain(account.address.domain()));
        if let Some(service) = self.oauth.service(provider) {
            let (consent, token) = self.oauth.sign_in(service, prompt, tls).await?;
            account.secret = Secret::Kept(Arc::new(Shown(Proof::Token(token))));
            test_logins(account, tls).await.map_err(unsaved)?;
            return Ok(Some(Credential::OAuth(consent)));
        }

        provider.iter().for_each(|it| println!("{}: {}.", it.name, it.password_help));
        let mut tries_left = PASSWORD_TRIES;
        loop {
            let password = Password::read(self.password_stdin)?;
            account.secret = Secret::Password(password.text.clone());
            tries_left -= 1;
            match test_logins(account, tls).await {
                Ok(()) => return Ok(Some(Credential::Password(password.text))),
                Err(error @ MailError::Login { .. }) if password.was_typed && tries_left > 0 => {
                    println!("{}", advice(error));
                }
                Err(error) => return Err(unsaved(error)),
            }
        }
    }
}

async fn test_logins(
    settings: &AccountSettings,
    tls: &Arc<ClientConfig>,
) -> postroom_mail::Result<()> {
    let account = Account::new(settings.clone(), tls);
    println!("The IMAP login works: {}.", counted(account.store.folders().await?.len(), "folder"));
    if let Ok(outbox) = account.outbox() {
        outbox.size_limit().await?;
        println!("The SMTP login works.");
    }
    Ok(())
}

/// A token that the person has just granted, for the servers that they have just seen.
struct Shown(Proof);

#[async_trait]
impl Keeper for Shown {
    async fn proof_for(&self, _: &str) -> postroom_mail::Result<Proof> {
        Ok(self.0.clone())
    }
}

/// Providers lock an account after a few more.
const PASSWORD_TRIES: u32 = 3;
