//! `postroom account add`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use postroom_files::Fetcher;
use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Keeper, Proof, Secret, client_config};
use postroom_mail::provider::{GOOGLE, MICROSOFT, OAuth, Provider};
use rustls::ClientConfig;

use crate::Account;
use crate::settings::{
    AccountSettings, Credential, DavSettings, Editor, IMAP_FORMS, Route, SMTP_FORMS, Settings,
    Stored, Vault,
};
use crate::setup::discovery::{Found, Network, discover};
use crate::setup::oauth::Consent;

#[derive(clap::Args)]
#[command(after_help = "It asks for whatever is missing. Without prompts:\n  \
    POSTROOM_PASSWORD=… postroom account add me@example.com --yes")]
pub(super) struct Add {
    /// The mailbox's address
    #[arg(env = "POSTROOM_ADDRESS")]
    address: Option<Address>,
    /// The name that your mail carries
    #[arg(long)]
    name: Option<String>,
    /// Another address that you may send from; can be repeated
    #[arg(long = "alias", value_name = "ADDRESS")]
    aliases: Vec<Address>,
    /// What ends each message
    #[arg(long, value_name = "TEXT")]
    signature: Option<String>,
    /// imaps://host:port, imap://host:port (STARTTLS) or maildir:PATH, in place of discovery
    #[arg(long, env = "POSTROOM_IMAP", hide_env_values = true, value_name = "URL")]
    imap: Option<String>,
    /// smtps://host:port, smtp://host:port (STARTTLS) or maildir:PATH
    #[arg(long, env = "POSTROOM_SMTP", hide_env_values = true, value_name = "URL")]
    smtp: Option<String>,
    /// Any address on your calendar's server, or `none`
    #[arg(long, env = "POSTROOM_CALDAV", hide_env_values = true, value_name = "URL")]
    caldav: Option<String>,
    /// Any address on your address book's server, or `none`
    #[arg(long, env = "POSTROOM_CARDDAV", hide_env_values = true, value_name = "URL")]
    carddav: Option<String>,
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

#[derive(clap::Args)]
#[command(next_help_heading = "OAuth")]
struct OAuthOptions {
    /// Sign in with OAuth, in place of a password. Microsoft takes nothing else
    #[arg(long = "oauth", value_name = "PROVIDER", value_parser = ["google", "microsoft"])]
    service: Option<String>,
    /// The id of your own OAuth client
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Its secret, which Google's desktop clients have
    #[arg(long, env = "POSTROOM_CLIENT_SECRET", hide_env_values = true, value_name = "SECRET")]
    client_secret: Option<String>,
    /// Another token endpoint, such as your tenant's
    #[arg(long, value_name = "URL")]
    token_url: Option<String>,
    /// Another device-code endpoint
    #[arg(long, value_name = "URL")]
    device_url: Option<String>,
    /// Another authorization endpoint, which also chooses the browser redirect
    #[arg(long, value_name = "URL", conflicts_with = "device_url")]
    auth_url: Option<String>,
}

impl Add {
    pub(super) async fn run(self) -> Result<()> {
        let home = Settings::home()?;
        let saved = Settings::from_file(&home)?;
        let ca_file = self.ca_file.as_deref().map(std::path::absolute).transpose()?;
        let tls = client_config(ca_file.as_deref().or(saved.ca_file.as_deref()))?;
        let address = match self.address.clone() {
            Some(address) => address,
            None => self.ask("Your mail address:", "give the address")?.parse()?,
        };

        let earlier = saved.accounts.into_iter().find(|account| account.address == address);
        let (found, dav) = self.servers(&address, earlier.as_ref(), &tls).await?;
        let mut account = AccountSettings { dav, ..self.account(&address, found, earlier)? };
        let servers = account.servers();
        let mut credential = None;
        if let Some(first) = servers.first() {
            let provider = Provider::of_host(&first.host).or(Provider::of_domain(address.domain()));
            let (kept, proof) = self.sign_in(provider, &tls).await?;
            (credential, account.secret) = (Some(kept), Secret::Kept(Arc::new(Shown(proof))));
        }
        test_logins(&Account::new(account.clone(), &tls)).await.context("nothing was saved")?;
        account.dav = self.working_dav(Account::new(account.clone(), &tls)).await?;

        if let Some(credential) = credential {
            let servers = servers.iter().map(ToString::to_string).chain(account.dav.servers());
            let stored = Stored { servers: servers.collect(), credential };
            match Vault::new(&home, &address, None).store(&stored).await? {
                None => println!("The secret is in the system's keyring."),
                Some(file) => println!(
                    "No keyring would keep the secret. It is in {}, which only you can read.",
                    file.display()
                ),
            }
        }
        let mut file = Editor::open(&home)?;
        file.put(&account);
        ca_file.iter().for_each(|ca_file| file.trust(ca_file));
        println!("Saved {} in {}.", account.address, file.save()?.display());
        println!("Next: `postroom install HOST` connects your assistant.");
        Ok(())
    }

    /// The servers, once the person has seen them.
    async fn servers(
        &self,
        address: &Address,
        earlier: Option<&AccountSettings>,
        tls: &Arc<ClientConfig>,
    ) -> Result<(Found, DavSettings)> {
        let route = |text: &str, parse, forms| {
            Route::parse(text, parse).with_context(|| format!("a server must be {forms}"))
        };
        let named = |imap| Found { imap, smtp: None, user: None, source: "you".into() };
        let mut found = match (&self.imap, earlier) {
            (Some(imap), _) => named(route(imap, Endpoint::imap, IMAP_FORMS)?),
            (None, Some(AccountSettings { imap, smtp, user, .. })) => Found {
                imap: imap.clone(),
                smtp: smtp.clone(),
                user: user.clone(),
                source: "the settings file".into(),
            },
            (None, None) => match discover(address, &Network(Fetcher::new(tls, "")?)).await {
                Some(found) => found,
                None => {
                    println!("No servers were found for {}.", address.domain());
                    named(route(
                        &self.ask("IMAP server, as imaps://host:", "give --imap and --smtp")?,
                        Endpoint::imap,
                        IMAP_FORMS,
                    )?)
                }
            },
        };
        let smtp = match (&self.smtp, &found.smtp) {
            (None, None) if self.can_ask() => {
                Some(self.ask("SMTP server, as smtps://host (or nothing, to only read):", "")?)
            }
            (smtp, _) => smtp.clone(),
        };
        if let Some(smtp) = smtp.filter(|smtp| !smtp.is_empty()) {
            found.smtp = Some(route(&smtp, Endpoint::smtp, SMTP_FORMS)?);
        }

        let smtp = found.smtp.as_ref().map_or("none".into(), |smtp| smtp.url("smtp"));
        println!(
            "Servers, according to {}:\n  IMAP  {}\n  SMTP  {smtp}",
            found.source,
            found.imap.url("imap")
        );
        let dav = self.dav(address, &found, earlier, tls).await?;
        dav.caldav.iter().for_each(|url| println!("  CalDAV  {url}"));
        dav.carddav.iter().for_each(|url| println!("  CardDAV  {url}"));
        if found.source != "you" && !self.yes {
            let answer = self
                .ask("Send your login to these? [y/N]", "add --yes if these servers are right")?;
            ensure!(
                answer.to_lowercase().starts_with('y'),
                "nothing was sent. Name the servers with --imap and --smtp"
            );
        }
        Ok((found, dav))
    }

    /// DNS is asked only where the person is about to confirm what was found.
    async fn dav(
        &self,
        address: &Address,
        found: &Found,
        earlier: Option<&AccountSettings>,
        tls: &Arc<ClientConfig>,
    ) -> Result<DavSettings> {
        let known = match (earlier, &found.imap) {
            (Some(earlier), _) => earlier.dav.clone(),
            (None, Route::Server(imap)) => match Provider::of_host(&imap.host) {
                Some(provider) => DavSettings::of(provider),
                None if found.source == "you" => DavSettings::default(),
                None => {
                    DavSettings::announced(address.domain(), &Network(Fetcher::new(tls, "")?)).await
                }
            },
            (None, Route::Maildir(_)) => DavSettings::default(),
        };
        let chosen = |typed: &Option<String>, known| match typed.as_deref() {
            None | Some("") => Ok(known),
            Some("none") => Ok(None),
            Some(url) => DavSettings::url(url)
                .map(Some)
                .with_context(|| format!("a DAV server must be {}", DavSettings::FORM)),
        };
        Ok(DavSettings {
            caldav: chosen(&self.caldav, known.caldav)?,
            carddav: chosen(&self.carddav, known.carddav)?,
        })
    }

    /// A DAV server that the person named must work. One that was only found is left out.
    async fn working_dav(&self, account: Account) -> Result<DavSettings> {
        let mut dav = account.settings.dav.clone();
        let servers = [(&mut dav.caldav, &self.caldav), (&mut dav.carddav, &self.carddav)];
        for ((name, outcome), (url, typed)) in account.test_dav().await.into_iter().zip(servers) {
            match outcome {
                None => {}
                Some(Ok(())) => println!("The {name} login works."),
                Some(Err(error)) if typed == url => bail!("nothing was saved: {error}"),
                Some(Err(error)) => {
                    println!("{name} is left out: {error}.");
                    *url = None;
                }
            }
        }
        Ok(dav)
    }

    /// What is not given again stays as it was.
    fn account(
        &self,
        address: &Address,
        found: Found,
        earlier: Option<AccountSettings>,
    ) -> Result<AccountSettings> {
        let known_name = [Some(address), earlier.as_ref().map(|earlier| &earlier.address)];
        let known_name =
            known_name.into_iter().flatten().map(Address::name).find(|name| !name.is_empty());
        let name = match self.name.as_deref().or(known_name) {
            None if self.can_ask() && std::io::stdin().is_terminal() => {
                self.ask("Your name, as recipients will see it:", "")?
            }
            name => name.unwrap_or_default().to_owned(),
        };
        let (aliases, signature) =
            earlier.map(|earlier| (earlier.aliases, earlier.signature)).unwrap_or_default();
        Ok(AccountSettings {
            address: Address::new(&name, address.email())?,
            aliases: if self.aliases.is_empty() { aliases } else { self.aliases.clone() },
            signature: self.signature.clone().or(signature),
            user: self.user.clone().or(found.user),
            secret: Secret::Password(String::new()),
            dav: Default::default(),
            imap: found.imap,
            smtp: found.smtp,
        })
    }

    /// What to keep, and what to show the servers now.
    async fn sign_in(
        &self,
        provider: Option<&Provider>,
        tls: &Arc<ClientConfig>,
    ) -> Result<(Credential, Proof)> {
        let chosen = [&GOOGLE, &MICROSOFT]
            .into_iter()
            .find(|service| self.oauth.service.as_deref() == Some(service.name));
        let implied = provider
            .filter(|p| p.password_help.is_empty() || self.oauth.client_id.is_some())
            .and_then(|p| p.oauth);
        if let Some(service) = chosen.or(implied) {
            return self.by_oauth(service, tls).await;
        }
        provider
            .iter()
            .for_each(|provider| println!("{}: {}.", provider.name, provider.password_help));
        let password =
            match std::env::var("POSTROOM_PASSWORD").ok().filter(|password| !password.is_empty()) {
                Some(password) if !self.password_stdin => password,
                _ if std::io::stdin().is_terminal() => rpassword::prompt_password("Password: ")?,
                _ => std::io::stdin().lines().next().transpose()?.unwrap_or_default(),
            };
        ensure!(
            !password.is_empty(),
            "no password was given. Set POSTROOM_PASSWORD, or pipe it in with --password-stdin"
        );
        Ok((Credential::Password(password.clone()), Proof::Password(password)))
    }

    async fn by_oauth(
        &self,
        service: &OAuth,
        tls: &Arc<ClientConfig>,
    ) -> Result<(Credential, Proof)> {
        let options = &self.oauth;
        let client_id = match options.client_id.clone() {
            Some(id) => id,
            None => {
                println!(
                    "This sign-in needs an OAuth client of your own: make {}.",
                    service.client_help
                );
                self.ask("Its client id:", "give --client-id")?
            }
        };
        let token_url = options.token_url.as_deref().unwrap_or(service.token_url).to_owned();
        let mut consent = Consent {
            client_id,
            client_secret: options.client_secret.clone(),
            token_url,
            refresh_token: String::new(),
        };
        let say = |instruction: &str| println!("{instruction}");
        let token = match (
            options.auth_url.as_deref(),
            options.device_url.as_deref().or(service.device_url),
        ) {
            (None, Some(device_url)) => {
                consent.by_device(device_url, service.scopes, tls, say).await?
            }
            (auth_url, _) => {
                consent
                    .by_redirect(auth_url.unwrap_or(service.auth_url), service.scopes, tls, say)
                    .await?
            }
        };
        Ok((Credential::OAuth(consent), Proof::Token(token)))
    }

    fn can_ask(&self) -> bool {
        !self.yes && !self.password_stdin
    }

    /// `instead` says what to do where nobody can answer.
    fn ask(&self, question: &str, instead: &str) -> Result<String> {
        if self.can_ask() {
            print!("{question} ");
            std::io::stdout().flush()?;
            if let Some(answer) = std::io::stdin().lines().next() {
                return Ok(answer?.trim().to_owned());
            }
            println!();
        }
        if instead.is_empty() {
            return Ok(String::new());
        }
        bail!("there is nobody to ask, so {instead}")
    }
}

async fn test_logins(account: &Account) -> Result<()> {
    let folders = account.store.folders().await.map_err(super::doctor::advice)?;
    println!("The IMAP login works: {} folders.", folders.len());
    if let Ok(outbox) = account.outbox() {
        outbox.size_limit().await.map_err(super::doctor::advice)?;
        println!("The SMTP login works.");
    }
    Ok(())
}

/// A proof that the person has just given, for the servers that they have just seen.
struct Shown(Proof);

#[async_trait]
impl Keeper for Shown {
    async fn proof_for(&self, _: &str) -> postroom_mail::Result<Proof> {
        Ok(self.0.clone())
    }
}
