//! Submission over SMTP (RFC 5321, RFC 6409).
//!
//! mail-send and lettre hold the whole message or cannot stop one halfway, and neither tells a
//! refusal from a lost answer.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use encodify::base64;

use super::reply::Reply;
use super::{Envelope, Handover, Outbox, Verdict};
use crate::budget::Budget;
use crate::compose::{Edition, Outgoing};
use crate::error::describe_refusals;
use crate::net::{LoginFailure, PATIENCE, Proof, Server, Wire};
use crate::{Address, Error, Result};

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
                Err(Error::Lost { .. } | Error::Unavailable { .. }) => {}
                begun => return begun.map(|()| kept),
            }
        }
        let mut fresh = self.server.log_in(Connection::open(&self.server)).await?;
        fresh.begin(envelope, message).await.map(|()| fresh)
    }
}

#[async_trait]
impl Outbox for Smtp {
    async fn size_limit(&self) -> Result<Option<u64>> {
        let connection = match self.take_idle() {
            Some(kept) => kept,
            None => self.server.log_in(Connection::open(&self.server)).await?,
        };
        let limit = connection.size_limit();
        connection.rest(&self.idle);
        Ok(limit)
    }

    async fn hand_over(
        &self,
        envelope: &Envelope,
        message: &Outgoing,
        on_progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Box<dyn Handover>> {
        // On any failure the connection is dropped without the final dot, so nothing goes.
        let mut connection = self.begin(envelope, message).await?;
        let mut at_line_start = true;
        let chunks = message.chunks(Edition::Delivered);
        let stuffed = chunks.map(|chunk| Ok(stuff_dots(chunk?, &mut at_line_start)));
        // The doubled dots are no part of the message's size.
        let size = message.size(Edition::Delivered);
        connection.wire.upload(stuffed, |sent| on_progress(sent.min(size))).await?;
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
        self.connection.wire.meter = Budget::SMTP.start();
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

impl Connection {
    async fn open(server: &Server) -> Result<Self> {
        let proof = server.proof().await?;
        let mut connection =
            Self { wire: Wire::connect(server).await?, extensions: BTreeMap::new() };
        connection.reply_before_login(server).await?.expect(220, "open a connection")?;
        connection.greet(server).await?;
        if server.endpoint.starttls {
            if !connection.extensions.contains_key("STARTTLS") {
                return Err(connection.wire.no_starttls());
            }
            connection.say("STARTTLS").await?;
            if connection.reply_before_login(server).await?.code != 220 {
                return Err(connection.wire.no_starttls());
            }
            connection.wire = connection.wire.start_tls(server).await?;
            connection.greet(server).await?;
        }
        connection.wire.patience = PATIENCE;
        connection.log_in(server, &proof).await?;
        Ok(connection)
    }

    async fn greet(&mut self, server: &Server) -> Result<()> {
        // The computer's own name would end up in a header that every recipient sees.
        self.say("EHLO [127.0.0.1]").await?;
        let reply = self.reply_before_login(server).await?.expect(250, "be greeted")?;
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
                refusal => {
                    return Err(server.login_failed(refusal.login_failure(), refusal.to_string()));
                }
            }
        }
        Err(self.wire.garbled("a login without end"))
    }

    async fn begin(&mut self, envelope: &Envelope, message: &Outgoing) -> Result<()> {
        self.wire.meter = Budget::SMTP.start();
        let mut commands = vec![self.mail_command(envelope, message)?];
        commands.extend(envelope.to.iter().map(|to| format!("RCPT TO:<{}>", to.email())));
        let pipelining = self.extensions.contains_key("PIPELINING");
        // With several recipients, DATA must wait: the server would take it if only one stood.
        let data_at_once = pipelining && envelope.to.len() == 1;
        commands.extend(data_at_once.then(|| "DATA".to_owned()));
        let at_once = if pipelining { commands.len() } else { 1 };

        let mut replies = Vec::new();
        for group in commands.chunks(at_once) {
            self.say(&group.join("\r\n")).await?;
            for _ in group {
                let reply = self.reply().await?;
                let server = || self.wire.server().to_owned();
                replies.push(match reply.code {
                    421 => Err(Error::Unavailable { server: server(), reply: reply.to_string() }),
                    // It wants the login that it did not offer (RFC 4954 §6).
                    530 if !self.extensions.contains_key("AUTH") => {
                        Err(Error::LoginDisabled { server: server(), reply: reply.to_string() })
                    }
                    _ if replies.is_empty() => reply.expect(250, "take mail from this sender"),
                    _ => Ok(reply),
                }?);
            }
        }
        check_recipients(&envelope.to, replies.get(1..).unwrap_or_default())?;
        let go_ahead = match replies.pop() {
            Some(reply) if data_at_once => reply,
            _ => self.ask("DATA").await?,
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
        self.say(line).await?;
        self.reply().await
    }

    async fn say(&mut self, line: &str) -> Result<()> {
        self.wire.send(format!("{line}\r\n").as_bytes()).await
    }

    /// Nothing has been asked of the server yet, so a refusal for now is about the server itself.
    async fn reply_before_login(&mut self, server: &Server) -> Result<Reply> {
        let reply = self.reply().await?;
        if reply.is_transient() {
            return Err(server.login_failed(LoginFailure::Unavailable, reply.to_string()));
        }
        Ok(reply)
    }

    async fn reply(&mut self) -> Result<Reply> {
        Reply::read(&mut self.wire).await
    }
}

/// An error unless every recipient was accepted. An address that can never work is named first.
fn check_recipients(recipients: &[Address], replies: &[Reply]) -> Result<()> {
    let (mut refused, mut deferred) = (Vec::new(), Vec::new());
    for (to, reply) in recipients.iter().zip(replies) {
        let refusal = || (to.email().to_owned(), reply.to_string());
        match reply.code {
            250 | 251 => {}
            // Neither waiting nor another address would help (RFC 5321 §4.5.3.1.10).
            _ if reply.is_too_many_recipients() => {
                let action = "take so many recipients in one message";
                return Err(Error::Refused { action, reply: reply.to_string() });
            }
            _ if reply.is_transient() => deferred.push(refusal()),
            _ => refused.push(refusal()),
        }
    }
    if !refused.is_empty() {
        return Err(Error::Recipients(refused));
    }
    if !deferred.is_empty() {
        let reply = describe_refusals(&deferred);
        return Err(Error::Deferred { action: "take mail for every recipient", reply });
    }
    Ok(())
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
