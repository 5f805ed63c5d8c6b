use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use crate::message::crlf;
use crate::net::{Listener, lock};
use crate::{Endpoint, FINAL_DOT, Protocol, Stack};

/// What a pretend server says, for the quirks of providers that cannot run here.
///
/// A pattern matches a command that contains it, in any letter case. A command includes its IMAP
/// literals, and the message after SMTP's `354` is one command. In an answer, `\n` becomes CRLF,
/// the last line end may be left out, and `$TAG` is the tag of the latest IMAP command. An empty
/// answer is silence.
#[derive(Debug)]
pub struct Script {
    protocol: Protocol,
    greeting: String,
    expected: VecDeque<Step>,
    standing: Vec<Step>,
    received: Vec<String>,
    unexpected: Vec<String>,
}

impl Script {
    /// An IMAP server that sends this greeting to every connection.
    pub fn imap(greeting: &str) -> Self {
        Self::new(Protocol::Imap, greeting)
    }

    /// An SMTP server that sends this greeting to every connection.
    pub fn smtp(greeting: &str) -> Self {
        Self::new(Protocol::Smtp, greeting)
    }

    /// Expects one command, after those expected before it, on any connection.
    pub fn expect(mut self, pattern: &str, answer: &str) -> Self {
        self.expected.push_back(Step::new(pattern, answer, false));
        self
    }

    /// The same, and closes the connection after the answer.
    pub fn expect_and_close(mut self, pattern: &str, answer: &str) -> Self {
        self.expected.push_back(Step::new(pattern, answer, true));
        self
    }

    /// Answers a command whenever it comes, unless it is the next one expected.
    pub fn always(mut self, pattern: &str, answer: &str) -> Self {
        self.standing.push(Step::new(pattern, answer, false));
        self
    }

    /// Answers a command with `start`, and then with `repeated` over and over until the client
    /// hangs up or 1 GiB has gone. Neither gets a line end that it does not have.
    pub fn flood(mut self, pattern: &str, start: &str, repeated: &str) -> Self {
        let flood = Some(crlf(repeated).repeat(FLOOD_PIECE.div_ceil(repeated.len())).into());
        self.standing.push(Step { flood, ..Step::new(pattern, start, true) });
        self
    }

    /// Listens over implicit TLS, with the certificate of [`Stack::dovecot`].
    pub fn serve(self) -> ScriptedServer {
        self.listen(false)
    }

    /// Listens where a client expects STARTTLS, and never begins it.
    pub fn serve_in_the_clear(self) -> ScriptedServer {
        self.listen(true)
    }

    fn listen(self, starttls: bool) -> ScriptedServer {
        let (stack, protocol) = (Stack::dovecot(), self.protocol);
        let script = Arc::new(Mutex::new(self));
        let for_connections = Arc::clone(&script);
        let listener = Listener::start(move |client| {
            let script = Arc::clone(&for_connections);
            async move {
                if starttls {
                    return play(&script, Box::new(client)).await;
                }
                play(&script, Box::new(stack.acceptor().accept(client).await?)).await
            }
        });
        let endpoint = Endpoint { protocol, starttls, port: listener.port, stack };
        ScriptedServer { endpoint, script, _listener: listener }
    }

    fn new(protocol: Protocol, greeting: &str) -> Self {
        Self {
            protocol,
            greeting: greeting.to_owned(),
            expected: VecDeque::new(),
            standing: vec![],
            received: vec![],
            unexpected: vec![],
        }
    }

    fn answer(&mut self, command: &str) -> Step {
        self.received.push(command.to_owned());
        let lower_case = command.to_lowercase();
        let matches = |step: &Step| lower_case.contains(&step.pattern);
        let next = self.expected.pop_front_if(|step| matches(step));
        next.or_else(|| self.standing.iter().find(|step| matches(step)).cloned()).unwrap_or_else(
            || {
                self.unexpected.push(command.to_owned());
                match self.protocol {
                    Protocol::Imap => Step::new("", "$TAG BAD not in the script", false),
                    Protocol::Smtp => Step::new("", "500 not in the script", false),
                }
            },
        )
    }
}

/// A [`Script`] being played. It stops when dropped.
pub struct ScriptedServer {
    endpoint: Endpoint,
    script: Arc<Mutex<Script>>,
    _listener: Listener,
}

impl ScriptedServer {
    /// Where clients connect.
    pub fn endpoint(&self) -> Endpoint {
        self.endpoint
    }

    /// Every command so far, as it was sent.
    pub fn received(&self) -> Vec<String> {
        lock(&self.script).received.clone()
    }

    /// Panics unless every expected command came, and none that the script has no answer for.
    pub fn assert_finished(&self) {
        let Script { expected, unexpected, received, .. } = &*lock(&self.script);
        assert!(
            expected.is_empty() && unexpected.is_empty(),
            "still expected: {expected:#?}\nunexpected: {unexpected:#?}\nreceived: {received:#?}"
        );
    }
}

#[derive(Clone, Debug)]
struct Step {
    pattern: String,
    answer: String,
    close: bool,
    flood: Option<Arc<str>>,
}

impl Step {
    fn new(pattern: &str, answer: &str, close: bool) -> Self {
        Self { pattern: pattern.to_lowercase(), answer: answer.to_owned(), close, flood: None }
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

type Client = BufReader<Box<dyn Stream>>;

async fn play(script: &Mutex<Script>, client: Box<dyn Stream>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let mut step = Step::new("", &lock(script).greeting, false);
    let mut tag = String::new();
    loop {
        let answer = step.answer.replace("$TAG", &tag);
        if let Some(piece) = &step.flood {
            client.write_all(crlf(&answer).as_bytes()).await?;
            for _ in 0..LARGEST_FLOOD / piece.len() {
                client.write_all(piece.as_bytes()).await?;
            }
        } else {
            say(&mut client, &answer).await?;
        }
        if step.close {
            return client.shutdown().await;
        }
        let command = read_command(&mut client, step.answer.starts_with("354")).await?;
        // What follows a continuation request belongs to the command before it.
        if !step.answer.starts_with('+') {
            tag = command.split(' ').next().unwrap_or_default().to_owned();
        }
        step = lock(script).answer(&command);
    }
}

async fn read_command(client: &mut Client, is_message: bool) -> io::Result<String> {
    let mut command = Vec::new();
    loop {
        let start = command.len();
        if client.read_until(b'\n', &mut command).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if is_message {
            if command.ends_with(FINAL_DOT.as_bytes()) {
                break;
            }
        } else if let Some((length, waits)) = literal(&command[start..]) {
            if waits {
                say(client, "+ go ahead").await?;
            }
            client.take(length).read_to_end(&mut command).await?;
        } else {
            break;
        }
    }
    Ok(String::from_utf8_lossy(&command).into_owned())
}

/// The length of the literal that a line announces, and whether the client waits for a go-ahead.
fn literal(line: &[u8]) -> Option<(u64, bool)> {
    let (_, length) = str::from_utf8(line).ok()?.strip_suffix("}\r\n")?.rsplit_once('{')?;
    Some((length.trim_end_matches('+').parse().ok()?, !length.ends_with('+')))
}

async fn say(client: &mut Client, text: &str) -> io::Result<()> {
    let ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\r\n" };
    client.write_all((crlf(text) + ending).as_bytes()).await?;
    client.flush().await
}

const FLOOD_PIECE: usize = 64 << 10;
const LARGEST_FLOOD: usize = 1 << 30;
