//! `postroom gateway`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use postroom_gateway::{Gateway, Host, Messages, Rules, Upstream};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::timeout;
use url::Url;

use crate::Connector;
use crate::connector::Facilities;
use crate::gateway::GatewayHost;
use crate::hosted::front::told_to_stop;
use crate::hosted::shared_gateway::SharedGateway;
use crate::settings::Settings;

#[derive(clap::Args)]
#[command(
    after_help = "Example: postroom gateway -- npx -y @modelcontextprotocol/server-filesystem ."
)]
pub(super) struct GatewayCommand {
    #[command(flatten)]
    server: Server,
    /// Serve Streamable HTTP at /mcp on this address, to callers with a token from `postroom token create`
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The address of the reverse proxy in front, which is needed off loopback
    #[arg(long, value_name = "URL", requires = "listen")]
    public_url: Option<Url>,
    /// Let a mailbox's files go to this server, whatever the access level and the list of recipients
    #[arg(long)]
    allow_mail: bool,
}

/// The server behind the gateway.
#[derive(clap::Args)]
pub(super) struct Server {
    /// A TOML file that names file fields which the server's schemas do not show
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The server's Streamable HTTP address
    #[arg(long, conflicts_with = "command")]
    url: Option<Url>,
    /// A header for that address, and the environment variable that holds its value
    #[arg(long, value_name = "Header-Name=VARIABLE", conflicts_with = "command")]
    header_env: Vec<String>,
    /// Give up a request after this long with no answer and no progress
    #[arg(long, value_name = "SECONDS", default_value_t = Upstream::PATIENCE.as_secs())]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// The command that starts the server on standard input and output
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl GatewayCommand {
    pub(super) async fn run(self) -> Result<()> {
        let settings = Settings::load()?;
        let (upstream, rules) = (self.server.upstream(&settings)?, self.server.rules()?);
        if let Some(address) = &self.listen {
            return self.serve(address, settings, &upstream, rules).await;
        }
        let host = GatewayHost::new(Connector::new(settings)?, self.allow_mail);
        let (gateway, messages) = Gateway::start(&upstream, rules, Arc::new(host))?;

        let (input, output) = rmcp::transport::io::stdio_pipes();
        let mut writing = tokio::spawn(write(messages, output));
        let serving = async {
            let outcome = tokio::select! {
                read = read(input, &gateway) => read,
                ended = &mut writing => bail!(ended?),
            };
            gateway.close(LAST_ANSWERS).await;
            // A host that has stopped reading must not keep the gateway alive.
            timeout(LAST_ANSWERS, &mut writing).await.ok();
            outcome
        };
        // The upstream is in a process group of its own, so signals do not reach it.
        tokio::select! {
            served = serving => return served,
            stopped = told_to_stop() => stopped?,
        }
        gateway.close(Duration::ZERO).await;
        timeout(BEFORE_BEING_KILLED, writing).await.ok();
        Ok(())
    }

    async fn serve(
        &self,
        address: &str,
        settings: Settings,
        upstream: &Upstream,
        rules: Rules,
    ) -> Result<()> {
        let (listener, site) = super::serve::listen(address, self.public_url.clone()).await?;
        let facilities =
            Facilities::local(&settings)?.hosted(&site.0, "The gateway", Arc::default());
        let state = facilities.state.clone();
        let connector = Connector::with_facilities(settings, facilities);
        let host = Arc::new(GatewayHost::new(connector, self.allow_mail));
        let links = host.transfers().map_err(anyhow::Error::msg)?;
        let (gateway, mut messages) = Gateway::start(upstream, rules, host.clone())?;
        let served = SharedGateway::new(gateway.clone(), state)
            .serve(listener, &site, links, &mut messages)
            .await;
        gateway.close(Duration::ZERO).await;
        timeout(BEFORE_BEING_KILLED, write(messages, tokio::io::sink())).await.ok();
        served
    }
}

impl Server {
    pub(super) fn upstream(&self, settings: &Settings) -> Result<Upstream> {
        let upstream = match (&self.url, self.command.split_first()) {
            (Some(url), _) => {
                let headers = self.header_env.iter().map(|pair| header(pair));
                let tls = postroom_mail::net::client_config(settings.ca_file.as_deref())?;
                Upstream::http(url.clone(), &headers.collect::<Result<Vec<_>>>()?, tls)?
            }
            (None, Some((program, rest))) => Upstream::command(program.clone(), rest.to_vec()),
            (None, None) => bail!("give --url URL, or -- and the server's command"),
        };
        Ok(upstream.with_patience(Duration::from_secs(self.timeout)))
    }

    pub(super) fn rules(&self) -> Result<Rules> {
        let Some(path) = &self.rules else { return Ok(Rules::new("")?) };
        let read = || anyhow::Ok(Rules::new(&std::fs::read_to_string(path)?)?);
        read().with_context(|| format!("the rules in {}", path.display()))
    }

    /// The shell command that runs the gateway in front of it.
    pub(super) fn gateway_line(&self) -> String {
        let mut words = vec!["postroom".to_owned(), "gateway".to_owned()];
        let rules = self.rules.iter().map(|path| ("--rules", path.display().to_string()));
        let url = self.url.iter().map(|url| ("--url", url.to_string()));
        let headers = self.header_env.iter().map(|pair| ("--header-env", pair.clone()));
        for (option, value) in rules.chain(url).chain(headers) {
            words.extend([option.to_owned(), value]);
        }
        words.extend(self.command.first().map(|_| "--".to_owned()));
        words.extend(self.command.iter().map(|word| word.display().to_string()));
        words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    }
}

async fn read(input: impl AsyncRead + Unpin, gateway: &Gateway) -> Result<()> {
    let mut input = BufReader::with_capacity(64 << 10, input);
    loop {
        let mut line = Vec::new();
        let length = (&mut input).take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
        ensure!((length as u64) < LONGEST_LINE, "the client sent a message of over 128 MiB");
        match line.trim_ascii() {
            _ if length == 0 => return Ok(()),
            [] => {}
            message => gateway.send(&String::from_utf8_lossy(message)).await,
        }
    }
}

/// Gives the reason why the upstream ended. A client that has gone is noticed by [`read`].
async fn write(mut messages: Messages, mut output: impl AsyncWrite + Unpin) -> String {
    loop {
        match messages.next().await {
            Ok(message) => {
                output.write_all((message + "\n").as_bytes()).await.ok();
                output.flush().await.ok();
            }
            Err(fault) => return fault.to_string(),
        }
    }
}

fn header(pair: &str) -> Result<(String, String)> {
    let (name, variable) =
        pair.split_once('=').context("--header-env takes Header-Name=VARIABLE")?;
    // The variable is not named, as it may be the secret itself, given by mistake.
    let value = std::env::var(variable.trim()).ok().filter(|value| !value.is_empty());
    let unset = || format!("--header-env {name}: the environment variable after = is not set");
    Ok((name.to_owned(), value.with_context(unset)?))
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// How long open requests may take once the client's input has ended.
const LAST_ANSWERS: Duration = Duration::from_secs(3);
/// Hosts follow SIGTERM with SIGKILL two seconds later, which would leave the upstream behind.
const BEFORE_BEING_KILLED: Duration = Duration::from_millis(1500);
const LONGEST_LINE: u64 = 128 << 20;
