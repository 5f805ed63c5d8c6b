//! Pipelined commands, and all that comes in answer to them.

use std::collections::BTreeSet;
use std::time::Duration;

use super::command::{Command, Piece};
use super::response::{Data, Response, Status};
use super::session::Selected;
use super::value::Value;
use crate::blob::SpoolFile;
use crate::compose::Edition;
use crate::net::Wire;
use crate::{Error, Result};

/// Commands that are under way. It owns the connection, so one that fails or is dropped closes
/// it: the server stops its work, and what was still to come cannot pass for a later answer.
pub(super) struct Exchange<'a> {
    wire: Wire,
    capabilities: &'a BTreeSet<String>,
    first_tag: usize,
    answers: Vec<Answer>,
    /// The first command that has not ended. Untagged data is filed under it.
    oldest: usize,
    unsent: Vec<u8>,
    spool: Option<SpoolFile>,
    /// Why the server is about to hang up, if it has said.
    farewell: Option<Status>,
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

/// An exchange that ended before its last answer.
pub(super) struct Broken {
    pub(super) error: Error,
    pub(super) farewell: Option<Status>,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(wire: Wire, capabilities: &'a BTreeSet<String>, first_tag: usize) -> Self {
        Self {
            wire,
            capabilities,
            first_tag,
            answers: Vec::new(),
            oldest: 0,
            unsent: Vec::new(),
            spool: None,
            farewell: None,
        }
    }

    /// Sends all of `commands` at once, and gives the connection back with their answers.
    pub(super) async fn run(
        mut self,
        commands: &[Command],
    ) -> std::result::Result<(Wire, Vec<Answer>), Broken> {
        match self.converse(commands).await {
            Ok(()) => Ok((self.wire, self.answers)),
            Err(error) => Err(Broken { error, farewell: self.farewell }),
        }
    }

    async fn converse(&mut self, commands: &[Command]) -> Result<()> {
        self.answers.resize_with(commands.len(), Answer::default);
        // A server stops reading while its answers go unread. So that neither side waits for the
        // other, two batches are under way at most: it works on one while the next travels.
        let (mut due, mut sent) = (0, 0);
        for (index, command) in commands.iter().enumerate() {
            self.write(index, command).await?;
            if self.unsent.len() >= BATCH || index + 1 == commands.len() {
                self.await_answers(commands, due).await?;
                self.flush().await?;
                (due, sent) = (sent, index + 1);
            }
        }
        self.await_answers(commands, sent).await
    }

    /// Reads until the first `count` commands have ended.
    async fn await_answers(&mut self, commands: &[Command], count: usize) -> Result<()> {
        let usual_patience = self.wire.patience;
        let last_slow = commands.iter().rposition(|command| command.slow);
        while self.oldest < count {
            let slow = last_slow.is_some_and(|last| self.oldest <= last);
            self.wire.patience = if slow { SLOW_PATIENCE } else { usual_patience };
            if self.receive().await? {
                // A failed XOAUTH2 sends its reason as a challenge, and waits for an empty line.
                self.wire.send(b"\r\n").await?;
            }
        }
        self.wire.patience = usual_patience;
        Ok(())
    }

    /// Queues one command. The queue is sent first wherever the server must be waited for.
    async fn write(&mut self, index: usize, command: &Command) -> Result<()> {
        self.unsent.extend(format!("p{} ", self.first_tag + index).bytes());
        for piece in command.pieces.iter() {
            let length = match piece {
                Piece::Syntax(syntax) => {
                    self.unsent.extend(syntax.bytes());
                    continue;
                }
                Piece::Literal(bytes) => Some(bytes.len() as u64),
                Piece::Message(message) => Some(message.size(Edition::Filed)),
                Piece::Reply(_) => None,
            };
            let unasked = length.is_some_and(|length| self.takes_unasked(length));
            let plus = if unasked { "+" } else { "" };
            let announcement = length.map_or("\r\n".into(), |n| format!("{{{n}{plus}}}\r\n"));
            self.unsent.extend(announcement.bytes());
            if !unasked {
                self.flush().await?;
                while !self.receive().await? {
                    if self.answers.get(index).is_some_and(|answer| answer.done) {
                        return Ok(());
                    }
                }
            }
            match piece {
                Piece::Literal(bytes) => self.unsent.extend(bytes),
                Piece::Reply(line) | Piece::Syntax(line) => self.unsent.extend(line.bytes()),
                Piece::Message(message) => {
                    self.flush().await?;
                    self.wire.upload(message.chunks(Edition::Filed), drop).await?;
                }
            }
        }
        self.unsent.extend(b"\r\n");
        Ok(())
    }

    /// Whether a literal may follow its announcement at once (RFC 7888).
    fn takes_unasked(&self, length: u64) -> bool {
        self.capabilities.contains("LITERAL+")
            || self.capabilities.contains("LITERAL-") && length <= 4096
    }

    async fn flush(&mut self) -> Result<()> {
        self.wire.send(&std::mem::take(&mut self.unsent)).await
    }

    /// Files one response under its command, and says whether it asks us to continue.
    async fn receive(&mut self) -> Result<bool> {
        match Response::read(&mut self.wire, &mut self.spool).await? {
            Response::Continue => return Ok(true),
            Response::Bye(status) => self.farewell = Some(status),
            Response::Data(data) => {
                if let Some(oldest) = self.answers.get_mut(self.oldest) {
                    oldest.data.push(data);
                }
            }
            Response::Tagged(tag, status) => {
                let number = tag.strip_prefix('p').and_then(|n| n.parse::<usize>().ok());
                let index = number.and_then(|number| number.checked_sub(self.first_tag));
                let answer = index.and_then(|index| self.answers.get_mut(index));
                let answer = answer.ok_or_else(|| self.wire.garbled("an answer to no command"))?;
                (answer.status, answer.done) = (status, true);
                while self.answers.get(self.oldest).is_some_and(|answer| answer.done) {
                    self.oldest += 1;
                }
            }
        }
        Ok(false)
    }
}

impl Answer {
    /// For a command that did not need to be sent.
    pub(super) fn needless() -> Self {
        Self { status: Status { ok: true, text: String::new() }, ..Self::default() }
    }

    /// An error unless the server said OK. `action` completes "the server refused to".
    pub(super) fn check(&self, action: &'static str) -> Result<()> {
        if self.status.ok {
            return Ok(());
        }
        let reply = self.status.reply();
        Err(if self.status.mentions(&["quota"]) {
            Error::Full(reply)
        } else if self.status.has_code(&["UNAVAILABLE", "INUSE"]) {
            Error::Deferred { action, reply }
        } else {
            Error::Refused { action, reply }
        })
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

const SLOW_PATIENCE: Duration = Duration::from_secs(45);
/// Two fit in the sockets' buffers, and one holds the commands for hundreds of folders.
const BATCH: usize = 32 << 10;

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    use super::*;
    use crate::budget::Budget;

    #[tokio::test]
    async fn thousands_of_commands_pass_a_server_that_reads_only_between_its_answers() {
        let (near, far) = tokio::io::duplex(3 * BATCH);
        tokio::spawn(async move {
            let mut lines = BufReader::new(far).lines();
            while let Some(line) = lines.next_line().await.unwrap() {
                let answer =
                    format!("{} OK {}\r\n", line.split(' ').next().unwrap(), "x".repeat(500));
                lines.get_mut().write_all(answer.as_bytes()).await.unwrap();
            }
        });
        let mut wire = Wire::over(near, "test".into());
        wire.meter = Budget::IMAP.start();
        let commands = vec![Command::open("Clients/A rather long name", false); 10_000];
        let outcome = Exchange::new(wire, &BTreeSet::new(), 1).run(&commands).await;
        let (_, answers) = outcome.map_err(|broken| broken.error).unwrap();
        assert_eq!(answers.iter().filter(|answer| answer.status.ok).count(), 10_000);
    }
}
