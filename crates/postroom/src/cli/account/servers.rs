//! Which servers a new account has.

use std::sync::Arc;

use anstream::println;
use anyhow::{Context, Result, bail};
use postroom_files::Fetcher;
use postroom_mail::Address;
use postroom_mail::net::Endpoint;
use postroom_mail::provider::Provider;
use rustls::ClientConfig;

use super::prompt::Prompt;
use crate::Account;
use crate::settings::{AccountSettings, DavSettings, IMAP_FORMS, Route, SMTP_FORMS};
use crate::setup::discovery::{Found, Network, discover};

#[derive(clap::Args)]
pub(super) struct ServerOptions {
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
}

impl ServerOptions {
    /// The servers that were named, saved earlier or discovered. It shows them.
    pub(super) async fn find(
        &self,
        address: &Address,
        earlier: Option<&AccountSettings>,
        prompt: Prompt,
        tls: &Arc<ClientConfig>,
    ) -> Result<(Found, DavSettings)> {
        let network = Network(Fetcher::new(tls, "")?);
        let mut found = self.incoming(address, earlier, prompt, &network).await?;
        if let Some(typed) = &self.smtp {
            found.smtp = smtp(typed)?.or(found.smtp);
        } else if found.smtp.is_none() {
            let question = "SMTP server, such as smtp.example.com:587 (or nothing, to only read):";
            found.smtp = prompt.ask(question, smtp)?.flatten();
        }
        let dav = self.dav(address, &found, earlier, &network).await?;

        println!("Servers, according to {}:", found.source);
        let smtp = found.smtp.as_ref().map_or("none".into(), |smtp| smtp.url("smtp"));
        println!("  IMAP     {}\n  SMTP     {smtp}", found.imap.url("imap"));
        dav.caldav.iter().for_each(|url| println!("  CalDAV   {url}"));
        dav.carddav.iter().for_each(|url| println!("  CardDAV  {url}"));
        Ok((found, dav))
    }

    /// A DAV server that the person named must work. One that was only found is left out.
    pub(super) async fn working_dav(&self, account: &Account) -> Result<DavSettings> {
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

    /// The IMAP server, with whatever else its source knows.
    async fn incoming(
        &self,
        address: &Address,
        earlier: Option<&AccountSettings>,
        prompt: Prompt,
        network: &Network,
    ) -> Result<Found> {
        let with_earlier = |imap, source: &str| Found {
            imap,
            smtp: earlier.and_then(|earlier| earlier.smtp.clone()),
            user: earlier.and_then(|earlier| earlier.user.clone()),
            source: source.to_owned(),
        };
        if let Some(typed) = &self.imap {
            return Ok(with_earlier(imap(typed)?, THE_PERSON));
        }
        if let Some(earlier) = earlier {
            return Ok(with_earlier(earlier.imap.clone(), "the settings file"));
        }
        if let Some(found) = discover(address, network).await {
            return Ok(found);
        }
        println!("No servers were found for {}.", address.domain());
        let typed = prompt.ask("IMAP server, such as imap.example.com:", imap)?;
        let typed = typed.context("there is nobody to ask, so give --imap and --smtp")?;
        Ok(with_earlier(typed, THE_PERSON))
    }

    /// DNS is asked only where the person is about to confirm what was found.
    async fn dav(
        &self,
        address: &Address,
        found: &Found,
        earlier: Option<&AccountSettings>,
        network: &Network,
    ) -> Result<DavSettings> {
        let known = match (earlier, &found.imap) {
            (Some(earlier), _) => earlier.dav.clone(),
            (None, Route::Server(imap)) => match Provider::of_host(&imap.host) {
                Some(provider) => DavSettings::of(provider),
                None if found.source == THE_PERSON => DavSettings::default(),
                None => DavSettings::announced(address.domain(), network).await,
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
}

fn imap(typed: &str) -> Result<Route> {
    Route::parse(typed, Endpoint::imap)
        .with_context(|| format!("the IMAP server must be {IMAP_FORMS}"))
}

fn smtp(typed: &str) -> Result<Option<Route>> {
    let route = || {
        Route::parse(typed, Endpoint::smtp)
            .with_context(|| format!("the SMTP server must be {SMTP_FORMS}"))
    };
    (!typed.is_empty()).then(route).transpose()
}

/// The source of servers that were named, which need no confirming.
pub(super) const THE_PERSON: &str = "you";
