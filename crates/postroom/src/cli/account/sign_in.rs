//! What proves a new account's login: a password, or consent by OAuth.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anstream::println;
use anyhow::{Context, Result, ensure};
use postroom_mail::provider::{GOOGLE, MICROSOFT, OAuth, Provider};
use rustls::ClientConfig;

use super::prompt::Prompt;
use crate::setup::oauth::Consent;

pub(super) struct Password {
    pub(super) text: String,
    /// A person typed it unseen, and may have slipped.
    pub(super) was_typed: bool,
}

impl Password {
    /// From the environment unless `from_stdin`, else from the terminal or a pipe.
    pub(super) fn read(from_stdin: bool) -> Result<Self> {
        let (text, was_typed) = match std::env::var("POSTROOM_PASSWORD") {
            Ok(text) if !text.is_empty() && !from_stdin => (text, false),
            _ if io::stdin().is_terminal() => (rpassword::prompt_password("Password: ")?, true),
            _ => (io::stdin().lines().next().transpose()?.unwrap_or_default(), false),
        };
        ensure!(
            !text.is_empty(),
            "no password was given. Set POSTROOM_PASSWORD, or pipe it in with --password-stdin"
        );
        Ok(Self { text, was_typed })
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "OAuth")]
pub(super) struct OAuthOptions {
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

impl OAuthOptions {
    /// The service to sign in at, if one was chosen or the provider calls for one.
    pub(super) fn service(&self, provider: Option<&Provider>) -> Option<&'static OAuth> {
        let is_chosen = |service: &&OAuth| self.service.as_deref() == Some(service.name);
        let implied = provider.filter(|it| it.password_help.is_empty() || self.client_id.is_some());
        [&GOOGLE, &MICROSOFT].into_iter().find(is_chosen).or(implied.and_then(|it| it.oauth))
    }

    /// The consent to keep, and an access token for now.
    pub(super) async fn sign_in(
        &self,
        service: &OAuth,
        prompt: Prompt,
        tls: &Arc<ClientConfig>,
    ) -> Result<(Consent, String)> {
        let client_id = match self.client_id.clone() {
            Some(id) => id,
            None => {
                let help = service.client_help;
                println!("This sign-in needs an OAuth client of your own: make {help}.");
                prompt
                    .text("Its client id:")?
                    .context("there is nobody to ask, so give --client-id")?
            }
        };
        let mut consent = Consent {
            client_id,
            client_secret: self.client_secret.clone(),
            token_url: self.token_url.as_deref().unwrap_or(service.token_url).to_owned(),
            refresh_token: String::new(),
        };
        let say = |instruction: &str| println!("{instruction}");
        let device_url = self.device_url.as_deref().or(service.device_url);
        let token = match (self.auth_url.as_deref(), device_url) {
            (None, Some(url)) => consent.by_device(url, service.scopes, tls, say).await?,
            (url, _) => {
                let url = url.unwrap_or(service.auth_url);
                consent.by_redirect(url, service.scopes, tls, say).await?
            }
        };
        Ok((consent, token))
    }
}
