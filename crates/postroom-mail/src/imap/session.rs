//! One connection: what the server can do, and the folder that is selected.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::command::Command;
use super::exchange::{Answer, Broken, Exchange};
use super::response::{Data, Status};
use super::value::Value;
use crate::budget::Budget;
use crate::net::Wire;
use crate::{Error, Result};

pub(super) struct Session {
    /// `None` while an exchange has it, and so for good if one failed or was dropped.
    wire: Option<Wire>,
    server: String,
    pub(super) capabilities: BTreeSet<String>,
    pub(super) software: Software,
    pub(super) selected: Option<Selected>,
    /// How large each folder was when it was last open.
    pub(super) extents: BTreeMap<String, Extent>,
    /// Goes ahead of the next commands, to save a round trip of its own.
    pub(super) preamble: Option<Command>,
    next_tag: usize,
    idle_since: Instant,
}

/// The servers that are best searched in a way of their own. Only the greeting gives them away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Software {
    Dovecot,
    Exchange,
    Other,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Selected {
    pub(super) folder: String,
    pub(super) writable: bool,
    pub(super) validity: u32,
    pub(super) exists: u32,
    /// At least this, going by the arrivals that were reported; 0 if the server does not say.
    pub(super) next_uid: u32,
    /// The flags that it keeps, where it says (RFC 3501 §7.1).
    pub(super) permanent_flags: Option<Arc<str>>,
}

#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) messages: u32,
    pub(super) next_uid: u32,
}

impl Session {
    pub(super) fn over(wire: Wire, software: Software) -> Self {
        Self {
            server: wire.server().to_owned(),
            wire: Some(wire),
            capabilities: BTreeSet::new(),
            software,
            selected: None,
            extents: BTreeMap::new(),
            preamble: None,
            next_tag: 1,
            idle_since: Instant::now(),
        }
    }

    pub(super) fn has(&self, capability: &str) -> bool {
        self.capabilities.contains(capability)
    }

    pub(super) fn is_gmail(&self) -> bool {
        self.has("X-GM-EXT-1")
    }

    /// The time since its last exchange, unless that broke off.
    pub(super) fn idle_time(&self) -> Option<Duration> {
        self.wire.is_some().then(|| self.idle_since.elapsed())
    }

    /// Whether the connection can still be used. It asks the server only when in doubt.
    pub(super) async fn is_alive(&mut self) -> bool {
        let Some(wire) = &mut self.wire else { return false };
        if !wire.has_news() && self.idle_since.elapsed() < TRUSTED_IDLE {
            return true;
        }
        let probe = tokio::time::timeout(PROBE_PATIENCE, self.run(Command::new("NOOP")));
        matches!(probe.await, Ok(Ok(answer)) if answer.status.ok)
    }

    pub(super) async fn run(&mut self, command: Command) -> Result<Answer> {
        Ok(self.exchange(vec![command]).await?.pop().unwrap_or_default())
    }

    /// Sends all of `commands` at once, and gives their answers in order.
    pub(super) async fn exchange(&mut self, commands: Vec<Command>) -> Result<Vec<Answer>> {
        let downloads = commands.iter().any(|command| command.downloads);
        self.wire()?.meter = if downloads { Budget::IMAP_DOWNLOAD } else { Budget::IMAP }.start();
        self.try_exchange(commands).await.map_err(|broken| broken.error)
    }

    /// The same on what is left of the last budget, with the server's last words if it hangs up.
    pub(super) async fn try_exchange(
        &mut self,
        commands: Vec<Command>,
    ) -> std::result::Result<Vec<Answer>, Broken> {
        let wire = self.take_wire().map_err(|error| Broken { error, farewell: None })?;
        let asked = commands.len();
        let commands: Vec<_> = self.preamble.take().into_iter().chain(commands).collect();
        let exchange = Exchange::new(wire, &self.capabilities, self.next_tag);
        let (wire, mut answers) = exchange.run(&commands).await?;

        for (command, answer) in commands.iter().zip(&mut answers) {
            self.follow(command, answer);
        }
        self.next_tag += commands.len();
        (self.wire, self.idle_since) = (Some(wire), Instant::now());
        Ok(answers.split_off(commands.len() - asked))
    }

    pub(super) fn wire(&mut self) -> Result<&mut Wire> {
        self.wire.as_mut().ok_or_else(|| Error::Lost { server: self.server.clone() })
    }

    pub(super) fn take_wire(&mut self) -> Result<Wire> {
        self.wire.take().ok_or_else(|| Error::Lost { server: self.server.clone() })
    }

    /// Keeps up with what an answer says of the connection and the selected folder.
    fn follow(&mut self, command: &Command, answer: &mut Answer) {
        if let Some((folder, writable)) = &command.opens {
            let writable = *writable && answer.status.code("READ-ONLY").is_none();
            let opened = Selected { folder: folder.clone(), writable, ..Selected::default() };
            self.selected = answer.status.ok.then_some(opened);
        }
        self.note_capabilities(&answer.status);
        for data in &answer.data {
            match (data, &mut self.selected) {
                (Data::Named(name, values), _) if name == "CAPABILITY" => {
                    self.set_capabilities(values.iter().map(Value::text));
                }
                (Data::Exists(count), Some(selected)) => {
                    if command.opens.is_none() && selected.next_uid > 0 {
                        let arrived = count.saturating_sub(selected.exists);
                        selected.next_uid = selected.next_uid.saturating_add(arrived);
                    }
                    selected.exists = *count;
                }
                (Data::Expunge, Some(selected)) => {
                    selected.exists = selected.exists.saturating_sub(1)
                }
                (Data::Status(status), Some(selected)) => {
                    let number = |code| status.code(code).and_then(|n| n.parse().ok());
                    selected.validity = number("UIDVALIDITY").unwrap_or(selected.validity);
                    selected.next_uid = number("UIDNEXT").unwrap_or(selected.next_uid);
                    if let Some(flags) = status.code("PERMANENTFLAGS") {
                        selected.permanent_flags = Some(flags.to_lowercase().into());
                    }
                }
                _ => {}
            }
        }
        if let Some(selected) = &self.selected {
            let extent = Extent { messages: selected.exists, next_uid: selected.next_uid };
            self.extents.insert(selected.folder.clone(), extent);
        }
        answer.selected.clone_from(&self.selected);
    }

    pub(super) fn note_capabilities(&mut self, status: &Status) {
        if let Some(listed) = status.code("CAPABILITY") {
            self.set_capabilities(listed.split(' '));
        }
    }

    /// They are kept for as long as the connection, so no more are taken than a real server has.
    fn set_capabilities(&mut self, names: impl Iterator<Item = impl AsRef<str>>) {
        let names = names.take(MOST_CAPABILITIES).map(|name| name.as_ref().to_ascii_uppercase());
        self.capabilities = names.filter(|name| name.len() <= LONGEST_CAPABILITY).collect();
    }
}

/// Routers forget a silent connection after about four minutes, and tell neither end.
const TRUSTED_IDLE: Duration = Duration::from_secs(180);
const PROBE_PATIENCE: Duration = Duration::from_secs(3);
const MOST_CAPABILITIES: usize = 500;
const LONGEST_CAPABILITY: usize = 100;
