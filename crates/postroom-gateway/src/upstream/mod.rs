//! The server behind the gateway.

mod connection;
pub(crate) mod events;
mod http;
mod ledger;
mod stdio;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use connection::Connection;
pub(crate) use ledger::Event;
use postroom_files::{HumanSize, Sha256};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::incoming::Incoming;
use crate::limits::{MAX_LIST_BYTES, MAX_MESSAGE_BYTES, MAX_TEXT_BYTES, MOST_REQUESTS, MOST_TOOLS};
use crate::rpc::Id;

/// How to reach an MCP server.
#[derive(Clone)]
pub struct Upstream {
    transport: Transport,
    patience: Duration,
}

#[derive(Clone)]
enum Transport {
    Command { program: OsString, arguments: Vec<OsString> },
    Http { url: Url, headers: HeaderMap, tls: Arc<rustls::ClientConfig> },
}

impl Upstream {
    /// How long a request may go without an answer or progress, unless that is changed.
    pub const PATIENCE: Duration = Duration::from_secs(300);

    /// A program that speaks MCP on stdio. It gets this environment, less all `POSTROOM_` variables.
    pub fn command(program: OsString, arguments: Vec<OsString>) -> Self {
        Self { transport: Transport::Command { program, arguments }, patience: Self::PATIENCE }
    }

    /// A Streamable HTTP address, and the headers that every request to it carries.
    pub fn http(
        url: Url,
        headers: &[(String, String)],
        tls: Arc<rustls::ClientConfig>,
    ) -> Result<Self, Fault> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Fault::Start("its address must begin with https:// or http://".into()));
        }
        let header = |(name, value): &(String, String)| {
            let unfit = || Fault::Start(format!("the header {name} has an unfit name or value"));
            let mut value = HeaderValue::from_str(value.trim()).map_err(|_| unfit())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(name.trim()).map_err(|_| unfit())?, value))
        };
        let headers = headers.iter().map(header).collect::<Result<_, Fault>>()?;
        Ok(Self { transport: Transport::Http { url, headers, tls }, patience: Self::PATIENCE })
    }

    /// Gives up a request that has had no answer and no progress for this long.
    #[must_use]
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub(crate) fn is_http(&self) -> bool {
        matches!(self.transport, Transport::Http { .. })
    }

    /// The cap on a file whose rule has none.
    pub(crate) fn max_file_bytes(&self) -> u64 {
        // The SDKs take 4 MiB in a request, which is 3 MiB as base64, less the rest of the call.
        if self.is_http() { (3 << 20) - (16 << 10) } else { 50 << 20 }
    }

    /// Tells this server from others. It is a digest since a command line may hold a secret.
    pub(crate) fn key(&self) -> Sha256 {
        match &self.transport {
            Transport::Command { program, arguments } => {
                Sha256::of(format!("{program:?} {arguments:?}"))
            }
            Transport::Http { url, .. } => Sha256::of(url.as_str()),
        }
    }
}

/// Why the upstream gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// It could not be started, or its address is unfit.
    #[error("the upstream server cannot be started: {0}")]
    Start(String),
    /// Its process has ended.
    #[error("the upstream server has ended ({0}); its log has the cause")]
    Ended(String),
    /// It said nothing for too long.
    #[error("the upstream server gave no answer and no progress for {0} s (see --timeout)")]
    Silent(u64),
    /// No connection could be made, so the request did not arrive.
    #[error("the upstream server cannot be reached: {0}")]
    Unreachable(String),
    /// The connection broke, or ended with no answer.
    #[error("the upstream server's answer broke off: {0}")]
    BrokenOff(String),
    /// It turned the request down at the level of HTTP.
    #[error("the upstream server answered HTTP {status}: {advice}")]
    Status {
        /// The status code.
        status: u16,
        /// What to do, or else what the server said.
        advice: String,
    },
    /// It answered a request of the gateway's own with an error, or with nonsense.
    #[error("the upstream server refused {method}: {error}")]
    Refused {
        /// What was asked.
        method: String,
        /// What it said.
        error: String,
    },
    /// Its answer is past the limits.
    #[error(
        "the upstream server sent more than one message may hold ({}, of which {} other than \
         files that become references); ask for less at a time",
        HumanSize(MAX_MESSAGE_BYTES),
        HumanSize(MAX_TEXT_BYTES as u64)
    )]
    AnswerTooLarge,
    /// Its tool list is past the limits.
    #[error(
        "the upstream server's tool list has over {MOST_TOOLS} tools or {}; start it with fewer",
        HumanSize(MAX_LIST_BYTES as u64)
    )]
    ListTooLarge,
    /// It has too many requests still to read or to answer.
    #[error("the upstream server has {MOST_REQUESTS} requests open; wait for some, or cancel them")]
    Busy,
    /// This happened while the request still waited to be sent, which it now never is.
    #[error(transparent)]
    Unsent(Box<Self>),
    /// The temporary folder failed.
    #[error("the gateway's temporary folder failed: {0}")]
    Disk(String),
}

impl Fault {
    /// Whether the request may have taken effect all the same.
    pub(crate) fn is_uncertain(&self) -> bool {
        !matches!(
            self,
            Self::Start(_)
                | Self::Unreachable(_)
                | Self::Busy
                | Self::Unsent(_)
                | Self::Refused { .. }
                | Self::Status { status: ..500, .. }
        )
    }
}

/// What a transport reports. When its last sender is dropped, the upstream has gone.
enum Report {
    Message(Incoming),
    /// One request will get no answer; or, with no id, one of those that wait.
    Failed(Option<Id>, Fault),
    Ended(Fault),
}

/// The start of what a server said, fit for one line of an error.
fn excerpt(text: &str) -> String {
    text.trim().chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
