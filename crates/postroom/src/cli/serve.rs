//! `postroom serve`.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use postroom_mail::Address;
use tokio::net::TcpListener;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use url::Url;

use crate::hosted::front::Site;
use crate::hosted::{Guests, Options, Service};
use crate::settings::Settings;

#[derive(clap::Args)]
pub(super) struct Serve {
    /// Where to listen. Off loopback, an https --public-url is needed
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8377")]
    listen: String,
    /// The address of the reverse proxy in front, such as https://mail.example.com
    #[arg(long, value_name = "URL")]
    public_url: Option<Url>,
    /// Let anyone with a mailbox at this domain connect it; can be repeated
    #[arg(long, value_name = "DOMAIN", value_delimiter = ',', value_parser = domain)]
    allow_domain: Vec<String>,
    /// Let anyone connect any mailbox
    #[arg(long, conflicts_with = "allow_domain")]
    open_signup: bool,
    /// A further chat app's own domain, for the files that it passes and its frames; can be repeated
    #[arg(long, value_name = "DOMAIN")]
    file_host: Vec<String>,
    /// Make every app register, and fetch no client metadata document
    #[arg(long)]
    no_client_documents: bool,
    /// A private server from which anyone may have such a document fetched; can be repeated
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "no_client_documents")]
    client_host: Vec<String>,
    /// Serve Prometheus metrics at /metrics on this other address, without authentication
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
}

impl Serve {
    pub(super) async fn run(self) -> Result<()> {
        let (listener, site) = listen(&self.listen, self.public_url).await?;
        let metrics = match self.metrics {
            Some(address) => Some(TcpListener::bind(address).await.context("--metrics")?),
            None => None,
        };
        let guests =
            if self.open_signup { Guests::Anyone } else { Guests::Domains(self.allow_domain) };
        let options = Options {
            guests,
            secret_key: secret_key(),
            file_hosts: self.file_host,
            client_documents: !self.no_client_documents,
            client_hosts: self.client_host,
        };
        Service::open(site, Settings::load()?, options).await?.serve(listener, metrics).await
    }
}

pub(super) fn secret_key() -> Option<String> {
    std::env::var("POSTROOM_SECRET_KEY").ok()
}

/// Binds `address`, and starts the log.
pub(super) async fn listen(address: &str, public_url: Option<Url>) -> Result<(TcpListener, Site)> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("--listen {address}"))?;
    let site = Site::new(listener.local_addr()?, public_url)?;
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_writer(std::io::stderr);
    // Libraries' own lines can quote a request, and so a person's mail.
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("postroom", Level::INFO))
        .try_init()?;
    Ok((listener, site))
}

fn domain(text: &str) -> Result<String> {
    let address = Address::new("", &format!("a@{}", text.trim().trim_start_matches('@')));
    Ok(address.ok().context("it must be a domain, such as example.com")?.domain().to_owned())
}
