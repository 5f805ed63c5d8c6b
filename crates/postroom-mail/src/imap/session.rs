//! One logged-in connection: pipelining, tagged statuses and the selected folder.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::command::{Command, Piece};
use super::response::{Data, Response, Status, Value};
use crate::compose::Edition;
use crate::net::{PATIENCE, Proof, Server, Wire};
use crate::{Error, Result};

pub(super) struct Session {
    wire: Wire,
    capabilities: BTreeSet<String>,
    pub(super) software: Software,
    pub(super) selected: Option<Selected>,
    /// How large each folder was when it was last open.
    pub(super) extents: BTreeMap<String, Extent>,
    /// Goes ahead of the next commands, to save a round trip of its own.
    preamble: Option<Command>,
    next_tag: usize,
    /// `None` while an exchange is under way, and so for good if one failed or was cancelled.
    idle_since: Option<Instant>,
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
    pub(super) permanent_flags: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) messages: u32,
    pub(super) next_uid: u32,
}

/// All that came in answer to one command.
#[derive(Default)]
pub(super) struct Answer {
    pub(super) status: Status,
    pub(super) data: Vec<Data>,
    /// The selected folder once the command had ended.
    pub(super) selected: Option<Selected>,
    done: bool,
}

impl Session {
    pub(super) async fn open(server: &Server) -> Result<Self> {
        let proof = server.proof().await?;
        let mut session = Self {
            wire: Wire::connect(server).await?,
            capabilities: BTreeSet::new(),
            software: Software::Other,
            selected: None,
            extents: BTreeMap::new(),
            preamble: None,
            next_tag: 1,
            idle_since: Some(Instant::now()),
        };
        let Response::Data(Data::Status(greeting)) = Response::read(&mut session.wire).await?
        else {
            return Err(session.wire.garbled("it is not IMAP"));
        };
        if !greeting.ok {
            return Err(Error::Refused { action: "open a connection", reply: greeting.text });
        }
        if greeting.mentions(&["microsoft exchange"]) {
            session.software = Software::Exchange;
        } else if greeting.mentions(&["dovecot"]) {
            session.software = Software::Dovecot;
        }

        if server.endpoint.starttls {
            if !session.run(Command::new("STARTTLS")).await?.status.ok {
                return Err(session.wire.no_starttls());
            }
            session.wire = session.wire.start_tls(server).await?;
            session.capabilities.clear();
        } else {
            session.note_capabilities(&greeting);
        }
        session.log_in(server, &proof).await?;
        Ok(session)
    }

    pub(super) fn has(&self, capability: &str) -> bool {
        self.capabilities.contains(capability)
    }

    pub(super) fn is_gmail(&self) -> bool {
        self.has("X-GM-EXT-1")
    }

    /// The time since its last exchange, unless that broke off.
    pub(super) fn idle_time(&self) -> Option<Duration> {
        self.idle_since.map(|since| since.elapsed())
    }

    /// Whether the connection can still be used. It asks the server only when in doubt.
    pub(super) async fn is_alive(&mut self) -> bool {
        let Some(idle_time) = self.idle_time() else { return false };
        if !self.wire.has_news() && idle_time < TRUSTED_IDLE {
            return true;
        }
        let probe = tokio::time::timeout(PROBE_PATIENCE, self.run(Command::new("NOOP")));
        matches!(probe.await, Ok(Ok(answer)) if answer.status.ok)
    }

    pub(super) async fn run(&mut self, command: Command) -> Result<Answer> {
        self.exchange(vec![command]).await?.pop().ok_or_else(|| self.wire.lost())
    }

    /// Sends all of `commands` at once, and gives their answers in order.
    pub(super) async fn exchange(&mut self, commands: Vec<Command>) -> Result<Vec<Answer>> {
        // What is still to come from a broken exchange would pass for the answers to this one.
        self.idle_since.take().ok_or_else(|| self.wire.lost())?;
        let asked = commands.len();
        let commands: Vec<_> = self.preamble.take().into_iter().chain(commands).collect();
        let mut answers: Vec<_> = commands.iter().map(|_| Answer::default()).collect();
        let usual_patience = self.wire.patience;

        let mut unsent = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            self.write(index, command, &mut unsent, &mut answers).await?;
        }
        self.wire.send(&unsent).await?;
        while let Some(oldest) = answers.iter().position(|answer| !answer.done) {
            let slow = commands.iter().skip(oldest).any(|command| command.slow);
            self.wire.patience = if slow { SLOW_PATIENCE } else { usual_patience };
            if self.receive(&mut answers).await? {
                // A failed XOAUTH2 sends its reason as a challenge, and waits for an empty line.
                self.wire.send(b"\r\n").await?;
            }
        }

        commands
            .iter()
            .zip(&mut answers)
            .for_each(|(command, answer)| self.follow(command, answer));
        self.wire.patience = usual_patience;
        self.next_tag += commands.len();
        self.idle_since = Some(Instant::now());
        Ok(answers.split_off(commands.len() - asked))
    }

    async fn log_in(&mut self, server: &Server, proof: &Proof) -> Result<()> {
        self.learn_capabilities().await?;
        let (mechanism, message) = server.sasl(proof);
        let authenticate = Command::new("AUTHENTICATE").syntax(mechanism);
        let command = match proof {
            Proof::Password(password) if !self.has("AUTH=PLAIN") => {
                Command::new("LOGIN").text(&server.user).text(password)
            }
            _ if self.has("SASL-IR") => authenticate.syntax(message),
            _ => authenticate.piece(Piece::Reply(message)),
        };
        // Logging in changes the capabilities, and the answer usually brings the new ones.
        self.capabilities.clear();
        self.wire.patience = PATIENCE;
        let answer = self.run(command).await?;
        if !answer.status.ok {
            return Err(server.login_refused(answer.status.text));
        }
        self.learn_capabilities().await?;
        // 163 and QQ refuse to open a folder for a client that has not named itself.
        let identity =
            concat!(r#"ID ("name" "postroom" "version" ""#, env!("CARGO_PKG_VERSION"), r#"")"#);
        self.preamble = self.has("ID").then(|| Command::new(identity));
        Ok(())
    }

    async fn learn_capabilities(&mut self) -> Result<()> {
        if self.capabilities.is_empty() {
            self.run(Command::new("CAPABILITY")).await?.check("list its capabilities")?;
        }
        Ok(())
    }

    /// Adds one command to `unsent`, which it sends first wherever the server must be waited for.
    async fn write(
        &mut self,
        index: usize,
        command: &Command,
        unsent: &mut Vec<u8>,
        answers: &mut [Answer],
    ) -> Result<()> {
        unsent.extend(format!("p{} ", self.next_tag + index).bytes());
        for piece in &command.pieces {
            let length = match piece {
                Piece::Syntax(syntax) => {
                    unsent.extend(syntax.bytes());
                    continue;
                }
                Piece::Literal(bytes) => Some(bytes.len() as u64),
                Piece::Message(message) => Some(message.size(Edition::Filed)),
                Piece::Reply(_) => None,
            };
            // RFC 7888.
            let unasked =
                length.is_some_and(|n| self.has("LITERAL+") || self.has("LITERAL-") && n <= 4096);
            let plus = if unasked { "+" } else { "" };
            unsent.extend(length.map_or("\r\n".into(), |n| format!("{{{n}{plus}}}\r\n")).bytes());
            if !unasked {
                self.wire.send(&std::mem::take(unsent)).await?;
                while !self.receive(answers).await? {
                    if answers.get(index).is_some_and(|answer| answer.done) {
                        return Ok(());
                    }
                }
            }
            match piece {
                Piece::Literal(bytes) => unsent.extend(bytes),
                Piece::Reply(line) | Piece::Syntax(line) => unsent.extend(line.bytes()),
                Piece::Message(message) => {
                    for chunk in message.chunks(Edition::Filed) {
                        self.wire.send(unsent).await?;
                        *unsent = chunk?;
                    }
                }
            }
        }
        unsent.extend(b"\r\n");
        Ok(())
    }

    /// Files one response under its command, and says whether it asks us to continue.
    async fn receive(&mut self, answers: &mut [Answer]) -> Result<bool> {
        match Response::read(&mut self.wire).await? {
            Response::Continue => return Ok(true),
            Response::Data(data) => {
                if let Some(oldest) = answers.iter_mut().find(|answer| !answer.done) {
                    oldest.data.push(data);
                }
            }
            Response::Tagged(tag, status) => {
                let number = tag.strip_prefix('p').and_then(|n| n.parse::<usize>().ok());
                let answer = number.and_then(|n| answers.get_mut(n.checked_sub(self.next_tag)?));
                let answer = answer.ok_or_else(|| self.wire.garbled("an answer to no command"))?;
                (answer.status, answer.done) = (status, true);
            }
        }
        Ok(false)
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
                    self.capabilities = values.iter().map(Value::upper).collect();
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
                        selected.permanent_flags = Some(flags.to_lowercase());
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

    fn note_capabilities(&mut self, status: &Status) {
        if let Some(listed) = status.code("CAPABILITY") {
            self.capabilities = listed.split(' ').map(str::to_ascii_uppercase).collect();
        }
    }
}

impl Answer {
    /// For a command that did not need to be sent.
    pub(super) fn needless() -> Self {
        Self { status: Status { ok: true, text: String::new() }, ..Self::default() }
    }

    /// An error unless the server said OK. `action` completes "the server refused to".
    pub(super) fn check(&self, action: &'static str) -> Result<()> {
        let reply = || self.status.text.clone();
        match self.status.ok {
            true => Ok(()),
            false if self.status.mentions(&["quota"]) => Err(Error::Full(reply())),
            false => Err(Error::Refused { action, reply: reply() }),
        }
    }

    /// The values of each untagged response called `wanted`.
    pub(super) fn named(&self, wanted: &'static str) -> impl Iterator<Item = &[Value]> {
        self.data.iter().filter_map(move |data| match data {
            Data::Named(name, values) if name == wanted => Some(values.as_slice()),
            _ => None,
        })
    }

    /// The arguments of each response code called `name`, tagged or not.
    pub(super) fn codes(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let untagged = self.data.iter().filter_map(|data| match data {
            Data::Status(status) => Some(status),
            _ => None,
        });
        untagged.chain([&self.status]).filter_map(move |status| status.code(name))
    }
}

/// Routers forget a silent connection after about four minutes, and tell neither end.
const TRUSTED_IDLE: Duration = Duration::from_secs(180);
const PROBE_PATIENCE: Duration = Duration::from_secs(3);
const SLOW_PATIENCE: Duration = Duration::from_secs(45);
