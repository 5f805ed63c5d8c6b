//! Submission over SMTP (RFC 5321, RFC 6409).
//!
//! mail-send and lettre hold the whole message or cannot stop one halfway, and neither tells a
//! refusal from a lost answer.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use encodify::base64;

use super::{Envelope, Handover, Outbox, Verdict};
use crate::compose::{Edition, Outgoing};
use crate::net::{PATIENCE, Proof, Server, Wire};
use crate::{Error, Result};

/// An SMTP server. It connects on first use, and keeps the connection for the next message.
pub struct Smtp {
    server: Server,
    idle: Idle,
}

/// A connection that is between messages, and since when.
type Idle = Arc<Mutex<Option<(Connection, Instant)>>>;

impl Smtp {
    /// An outbox on `server`.
    pub fn new(server: Server) -> Self {
        Self { server, idle: Idle::default() }
    }

    fn take_idle(&self) -> Option<Connection> {
        let (mut connection, since) = self.idle.lock().ok()?.take()?;
        (since.elapsed() < TRUSTED_IDLE && !connection.wire.has_news()).then_some(connection)
    }

    /// A connection on which the server waits for the message's text.
    async fn begin(&self, envelope: &Envelope, message: &Outgoing) -> Result<Connection> {
        if let Some(mut kept) = self.take_idle() {
            match kept.begin(envelope, message).await {
                // Servers end a connection that has been idle, or has carried many messages.
                Err(Error::Lost { .. }) => {}
                begun => return begun.map(|()| kept),
            }
        }
        let mut fresh = self.server.in_turn(Connection::open(&self.server)).await?;
        fresh.begin(envelope, message).await.map(|()| fresh)
    }
}

#[async_trait]
impl Outbox for Smtp {
    async fn size_limit(&self) -> Result<Option<u64>> {
        let connection = match self.take_idle() {
            Some(kept) => kept,
            None => self.server.in_turn(Connection::open(&self.server)).await?,
        };
        let limit = connection.size_limit();
        connection.rest(&self.idle);
        Ok(limit)
    }

    async fn hand_over(
        &self,
        envelope: &Envelope,
        message: &Outgoing,
    ) -> Result<Box<dyn Handover>> {
        // On any failure the connection is dropped without the final dot, so nothing goes.
        let mut connection = self.begin(envelope, message).await?;
        let mut at_line_start = true;
        for chunk in message.chunks(Edition::Delivered) {
            connection.wire.send(&stuff_dots(chunk?, &mut at_line_start)).await?;
        }
        if connection.wire.has_news() {
            // It has hung up or objected, so the dot is withheld and the outcome stays certain.
            return Err(connection.reply().await?.refusal("take the message"));
        }
        Ok(Box::new(Uploaded { connection, idle: self.idle.clone() }))
    }
}

struct Uploaded {
    connection: Connection,
    idle: Idle,
}

#[async_trait]
impl Handover for Uploaded {
    async fn commit(mut self: Box<Self>) -> Verdict {
        self.connection.wire.patience = FINAL_PATIENCE;
        match self.connection.ask(".").await {
            Ok(Reply { code: 200..300, .. }) => {
                self.connection.wire.patience = PATIENCE;
                self.connection.rest(&self.idle);
                Verdict::Sent
            }
            Ok(refusal @ Reply { code: 400.., .. }) => {
                Verdict::NotSent(refusal.refusal("take the message"))
            }
            Ok(_) => Verdict::Unknown(self.connection.wire.garbled("no verdict on the message")),
            Err(error) => Verdict::Unknown(error),
        }
    }
}

struct Connection {
    wire: Wire,
    /// Each extension's name and parameters, in upper case.
    extensions: BTreeMap<String, String>,
}

pub(crate) struct Reply {
    code: u16,
    lines: Vec<String>,
}

impl Connection {
    async fn open(server: &Server) -> Result<Self> {
        let proof = server.proof().await?;
        let mut connection =
            Self { wire: Wire::connect(server).await?, extensions: BTreeMap::new() };
        connection.reply().await?.expect(220, "open a connection")?;
        connection.greet().await?;
        if server.endpoint.starttls {
            if !connection.extensions.contains_key("STARTTLS")
                || connection.ask("STARTTLS").await?.code != 220
            {
                return Err(connection.wire.no_starttls());
            }
            connection.wire = connection.wire.start_tls(server).await?;
            connection.greet().await?;
        }
        connection.wire.patience = PATIENCE;
        connection.log_in(server, &proof).await?;
        Ok(connection)
    }

    async fn greet(&mut self) -> Result<()> {
        // The computer's own name would end up in a header that every recipient sees.
        let reply = self.ask("EHLO [127.0.0.1]").await?.expect(250, "be greeted")?;
        let extension = |line: &String| {
            let (name, parameters) = line.split_once([' ', '=']).unwrap_or((line, ""));
            (name.to_ascii_uppercase(), parameters.to_ascii_uppercase())
        };
        self.extensions = reply.lines.iter().skip(1).map(extension).collect();
        Ok(())
    }

    async fn log_in(&mut self, server: &Server, proof: &Proof) -> Result<()> {
        let Some(offered) = self.extensions.get("AUTH") else { return server.without_login() };
        let (mechanism, message) = server.sasl(proof);
        let lines = match proof {
            Proof::Password(password) if !offered.split(' ').any(|name| name == mechanism) => {
                vec![
                    "AUTH LOGIN".into(),
                    base64::STANDARD.encode(&server.user),
                    base64::STANDARD.encode(password),
                ]
            }
            // A failed XOAUTH2 sends its reason as a challenge, and waits for an empty line.
            _ => vec![format!("AUTH {mechanism} {message}"), String::new()],
        };
        for line in lines {
            match self.ask(&line).await? {
                Reply { code: 235, .. } => return Ok(()),
                Reply { code: 334, .. } => {}
                refusal => return Err(server.login_refused(refusal.to_string())),
            }
        }
        Err(self.wire.garbled("a login without end"))
    }

    async fn begin(&mut self, envelope: &Envelope, message: &Outgoing) -> Result<()> {
        let mut commands = vec![self.mail_command(envelope, message)?];
        commands.extend(envelope.to.iter().map(|to| format!("RCPT TO:<{}>", to.email())));
        let pipelining = self.extensions.contains_key("PIPELINING");
        // With several recipients, DATA must wait: the server would take it if only one stood.
        let data_at_once = pipelining && envelope.to.len() == 1;
        commands.extend(data_at_once.then(|| "DATA".to_owned()));
        let at_once = if pipelining { commands.len() } else { 1 };

        let mut replies = Vec::new();
        for group in commands.chunks(at_once) {
            self.wire.send((group.join("\r\n") + "\r\n").as_bytes()).await?;
            for _ in group {
                match self.reply().await? {
                    Reply { code: 421, .. } if replies.is_empty() => return Err(self.wire.lost()),
                    reply if replies.is_empty() => {
                        replies.push(reply.expect(250, "take mail from this sender")?)
                    }
                    reply => replies.push(reply),
                }
            }
        }
        let answers = envelope.to.iter().zip(replies.iter().skip(1));
        let refused = answers.filter(|(_, reply)| !matches!(reply.code, 250 | 251));
        let refused: Vec<_> =
            refused.map(|(to, reply)| (to.email().to_owned(), reply.to_string())).collect();
        if !refused.is_empty() {
            return Err(Error::Recipients(refused));
        }
        let go_ahead = match replies.pop().filter(|_| data_at_once) {
            Some(reply) => reply,
            None => self.ask("DATA").await?,
        };
        go_ahead.expect(354, "take the message").map(drop)
    }

    fn mail_command(&self, envelope: &Envelope, message: &Outgoing) -> Result<String> {
        let size = message.size(Edition::Delivered);
        if let Some(limit) = self.size_limit().filter(|limit| size > *limit) {
            return Err(Error::OverServerLimit { size, limit });
        }
        let mut command = format!("MAIL FROM:<{}>", envelope.from.email());
        if self.extensions.contains_key("SIZE") {
            command.push_str(&format!(" SIZE={size}"));
        }
        let international =
            envelope.to.iter().chain([&envelope.from]).any(|one| !one.email().is_ascii());
        for (needed, extension, parameter, action) in [
            (
                international,
                "SMTPUTF8",
                " SMTPUTF8",
                "send to or from an address that is not ASCII",
            ),
            (
                message.eight_bit,
                "8BITMIME",
                " BODY=8BITMIME",
                "send a message that holds 8-bit text",
            ),
        ] {
            if needed && !self.extensions.contains_key(extension) {
                return Err(Error::Unsupported(action));
            }
            command.extend(needed.then_some(parameter));
        }
        Ok(command)
    }

    /// A SIZE of 0 means that there is no limit (RFC 1870 §4).
    fn size_limit(&self) -> Option<u64> {
        self.extensions.get("SIZE")?.trim().parse().ok().filter(|limit| *limit > 0)
    }

    fn rest(self, idle: &Idle) {
        if let Ok(mut idle) = idle.lock() {
            *idle = Some((self, Instant::now()));
        }
    }

    async fn ask(&mut self, line: &str) -> Result<Reply> {
        self.wire.send(format!("{line}\r\n").as_bytes()).await?;
        self.reply().await
    }

    async fn reply(&mut self) -> Result<Reply> {
        Reply::read(&mut self.wire).await
    }
}

impl Reply {
    pub(crate) async fn read(wire: &mut Wire) -> Result<Self> {
        let mut lines = Vec::new();
        while lines.len() < MOST_REPLY_LINES {
            let mut line = Vec::new();
            wire.read_line(&mut line, LONGEST_REPLY_LINE).await?;
            let line = String::from_utf8_lossy(&line);
            let Some(code) = line.get(..3).and_then(|code| code.parse().ok()) else { break };
            lines.push(line.get(4..).unwrap_or_default().to_owned());
            if line.get(3..4) != Some("-") {
                return Ok(Self { code, lines });
            }
        }
        Err(wire.garbled("it is not SMTP"))
    }

    fn expect(self, code: u16, action: &'static str) -> Result<Self> {
        if self.code == code { Ok(self) } else { Err(self.refusal(action)) }
    }

    fn refusal(&self, action: &'static str) -> Error {
        Error::Refused { action, reply: self.to_string() }
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.code, self.lines.join(" "))
    }
}

/// Doubles each dot that starts a line (RFC 5321 §4.5.2), across the edges of chunks too.
fn stuff_dots(chunk: Vec<u8>, at_line_start: &mut bool) -> Vec<u8> {
    let first = (*at_line_start && chunk.starts_with(b".")).then_some(0);
    *at_line_start = chunk.last().map_or(*at_line_start, |last| *last == b'\n');
    let dots: Vec<_> = first
        .into_iter()
        .chain(memchr::memmem::find_iter(&chunk, "\n.").map(|at| at + 1))
        .collect();
    if dots.is_empty() {
        return chunk;
    }
    let (mut stuffed, mut copied) = (Vec::with_capacity(chunk.len() + dots.len()), 0);
    for dot in dots {
        stuffed.extend(chunk.get(copied..=dot).unwrap_or_default());
        copied = dot;
    }
    stuffed.extend(chunk.get(copied..).unwrap_or_default());
    stuffed
}

const TRUSTED_IDLE: Duration = Duration::from_secs(180);
/// RFC 5321 §4.5.3.2.6: a server may scan a message for this long before it answers.
const FINAL_PATIENCE: Duration = Duration::from_secs(600);
const MOST_REPLY_LINES: usize = 200;
const LONGEST_REPLY_LINE: usize = 16 * 1024;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_doubled_wherever_the_chunks_break() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let text: String =
                (0..30).map(|_| random.choice([".", "\r\n", "a"]).unwrap()).collect();
            let expected = format!("\n{text}").replace("\n.", "\n..");
            let mut at_line_start = true;
            let chunks = text.as_bytes().chunks(random.usize(1..8));
            let stuffed: Vec<_> =
                chunks.flat_map(|chunk| stuff_dots(chunk.to_vec(), &mut at_line_start)).collect();
            assert_eq!(stuffed, expected.as_bytes()[1..]);
        }
    }
}
