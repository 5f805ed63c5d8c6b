use std::io;
use std::net::Ipv4Addr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use memchr::memmem;
use rustls::pki_types::ServerName;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::Endpoint;
use crate::net::{Listener, lock};

/// What ends a message in SMTP.
pub const FINAL_DOT: &str = "\r\n.\r\n";

/// Stands in front of a port, inside its TLS, to count what passes and to break it on request.
///
/// A fault strikes once, on whichever connection next sends its text (letter case counts). With
/// `before`, the server never sees that text. With `after`, the server acts on it and the client
/// never sees the answer.
pub struct Proxy {
    upstream: Endpoint,
    listener: Listener,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Listens on a free port.
    pub fn new(upstream: Endpoint) -> Self {
        let shared = Arc::new(Shared::default());
        let for_connections = Arc::clone(&shared);
        let listener = Listener::start(move |client| {
            let shared = Arc::clone(&for_connections);
            let mut dropped = shared.dropped.subscribe();
            async move {
                tokio::select! {
                    biased;
                    _ = dropped.changed() => {}
                    _ = Connection::new(&shared).serve(client, upstream) => {}
                }
            }
        });
        Self { upstream, listener, shared }
    }

    /// Where clients connect.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint { port: self.listener.port, ..self.upstream }
    }

    /// What has passed since the start or the last [`Self::reset`].
    pub fn traffic(&self) -> Traffic {
        lock(&self.shared.record).traffic
    }

    /// The same as text, each line marked `C: ` or `S: `.
    pub fn transcript(&self) -> String {
        let mut transcript = String::new();
        for (side, bytes) in &lock(&self.shared.record).turns {
            for line in String::from_utf8_lossy(bytes).lines() {
                transcript.extend([if *side == Side::Client { "C: " } else { "S: " }, line, "\n"]);
            }
        }
        transcript
    }

    /// Forgets the traffic and the transcript.
    pub fn reset(&self) {
        *lock(&self.shared.record) = Record::default();
    }

    /// Closes every open connection without a word. New ones are still served.
    pub fn drop_connections(&self) {
        self.shared.dropped.send_replace(());
    }

    /// Closes the connection in place of passing `text` on.
    pub fn cut_before(&self, text: &str) {
        self.arm(text, Moment::Before, Effect::Cut);
    }

    /// Passes `text` on, and closes the connection in place of passing the answer back.
    pub fn cut_after(&self, text: &str) {
        self.arm(text, Moment::After, Effect::Cut);
    }

    /// Falls silent in place of passing `text` on.
    pub fn stall_before(&self, text: &str) {
        self.arm(text, Moment::Before, Effect::Stall);
    }

    /// Passes `text` on, and falls silent.
    pub fn stall_after(&self, text: &str) {
        self.arm(text, Moment::After, Effect::Stall);
    }

    /// Passes `text` on, and passes the answer back only after `delay`.
    pub fn delay_after(&self, text: &str, delay: Duration) {
        self.pause(text, Moment::After, async move { sleep(delay).await });
    }

    /// Keeps `text` from the server until the [`Hold`] is dropped.
    pub fn hold_before(&self, text: &str) -> Hold {
        self.hold(text, Moment::Before)
    }

    /// Passes `text` on, and keeps the answer from the client until the [`Hold`] is dropped.
    pub fn hold_after(&self, text: &str) -> Hold {
        self.hold(text, Moment::After)
    }

    /// Slows each direction of each connection to this rate. Connections that are opened from now
    /// on also take in little more than they have passed on, as a real slow link does.
    pub fn limit_rate(&self, bits_per_second: u32) {
        *lock(&self.shared.bits_per_second) = Some(bits_per_second);
    }

    /// Waits until no connection is open.
    pub async fn all_closed(&self) {
        let mut open = self.shared.open.subscribe();
        let closed = timeout(LONGEST_WAIT, open.wait_for(|open| *open == 0)).await.is_ok();
        assert!(closed, "a connection is still open");
    }

    fn hold(&self, text: &str, moment: Moment) -> Hold {
        let ((reach, reached), (release, released)) = (oneshot::channel(), oneshot::channel());
        self.pause(text, moment, async move {
            // Either end is gone once the test has dropped the hold.
            reach.send(()).ok();
            released.await.ok();
        });
        Hold { reached, _release: release }
    }

    fn pause(&self, text: &str, moment: Moment, until: impl Future<Output = ()> + Send + 'static) {
        let pause = Fault { text: text.to_owned(), moment, effect: Box::pin(until) as Pause };
        lock(&self.shared.pauses).push(pause);
    }

    fn arm(&self, text: &str, moment: Moment, effect: Effect) {
        lock(&self.shared.faults).push(Fault { text: text.to_owned(), moment, effect });
    }
}

/// Keeps a connection of a [`Proxy`] waiting at one point, until it is dropped.
#[must_use = "dropping it lets the connection go on"]
pub struct Hold {
    reached: oneshot::Receiver<()>,
    _release: oneshot::Sender<()>,
}

impl Hold {
    /// Waits until a connection is held. It can be awaited once.
    pub async fn reached(&mut self) {
        let reached = timeout(LONGEST_WAIT, &mut self.reached).await;
        reached.expect("the text to be sent").expect("the proxy to be running");
    }
}

/// Counts of what passed through a [`Proxy`], without the TLS around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Connections opened.
    pub connections: usize,
    /// Times that a client spoke after its server had.
    pub round_trips: usize,
    /// Bytes from clients.
    pub uploaded: usize,
    /// Bytes from the server.
    pub downloaded: usize,
    /// Faults that struck.
    pub faults: usize,
}

#[derive(Default)]
struct Shared {
    record: Mutex<Record>,
    faults: Mutex<Vec<Fault<Effect>>>,
    pauses: Mutex<Vec<Fault<Pause>>>,
    bits_per_second: Mutex<Option<u32>>,
    open: watch::Sender<usize>,
    dropped: watch::Sender<()>,
}

#[derive(Default)]
struct Record {
    traffic: Traffic,
    turns: Vec<(Side, Vec<u8>)>,
}

struct Connection<'a> {
    shared: &'a Shared,
    last_speaker: Mutex<Side>,
    struck: OnceLock<Effect>,
    /// What the server's next answer waits for.
    answer_pause: Mutex<Option<Pause>>,
}

impl<'a> Connection<'a> {
    fn new(shared: &'a Shared) -> Self {
        lock(&shared.record).traffic.connections += 1;
        shared.open.send_modify(|open| *open += 1);
        Self {
            shared,
            last_speaker: Mutex::new(Side::Server),
            struck: OnceLock::new(),
            answer_pause: Mutex::default(),
        }
    }

    async fn serve(self, mut client: TcpStream, upstream: Endpoint) -> io::Result<()> {
        if lock(&self.shared.bits_per_second).is_some() {
            // A size that is set no longer grows by itself.
            SockRef::from(&client).set_recv_buffer_size(CHUNK)?;
            SockRef::from(&client).set_send_buffer_size(CHUNK)?;
        }
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream.port)).await?;
        server.set_nodelay(true)?;
        if upstream.starttls && self.relay(&mut client, &mut server, true).await? == End::Closed {
            return Ok(());
        }
        let client = upstream.stack.acceptor().accept(client).await?;
        let name = ServerName::from(Ipv4Addr::LOCALHOST);
        let server = upstream.stack.connector().connect(name, server).await?;
        self.relay(client, server, false).await.map(drop)
    }

    async fn relay(
        &self,
        client: impl AsyncRead + AsyncWrite,
        server: impl AsyncRead + AsyncWrite,
        plain: bool,
    ) -> io::Result<End> {
        let (mut from_client, mut to_client) = tokio::io::split(client);
        let (from_server, mut to_server) = tokio::io::split(server);
        let upgrading = plain.then(OnceLock::new);
        let end = tokio::select! {
            end = self.upload(&mut from_client, &mut to_server, upgrading.as_ref()) => end,
            end = self.download(from_server, &mut to_client, upgrading.as_ref()) => end,
        };
        if self.struck.get() == Some(&Effect::Stall) {
            tokio::io::copy(&mut from_client, &mut tokio::io::sink()).await?;
        }
        end
    }

    async fn upload(
        &self,
        mut client: impl AsyncRead + Unpin,
        mut server: impl AsyncWrite + Unpin,
        upgrading: Option<&OnceLock<()>>,
    ) -> io::Result<End> {
        // The end of earlier reads is kept, since a fault's text may lie across two.
        let mut window = Vec::with_capacity(CHUNK);
        loop {
            window.drain(..window.len().saturating_sub(OVERLAP));
            let old = window.len();
            if client.read_buf(&mut window).await? == 0 {
                return Ok(End::Closed);
            }
            if let Some(upgrading) = upgrading
                && window.to_ascii_uppercase().ends_with(b"STARTTLS\r\n")
            {
                upgrading.get_or_init(|| ());
            }
            match self.take(&self.shared.pauses, &window, old) {
                Some((Fault { moment: Moment::Before, effect: pause, .. }, _)) => pause.await,
                Some((Fault { effect: pause, .. }, _)) => *lock(&self.answer_pause) = Some(pause),
                None => {}
            }
            match self.strike(&window, old) {
                None => self.pass(Side::Client, &window[old..], &mut server).await?,
                Some((Moment::Before, start)) => {
                    self.pass(Side::Client, &window[old..start.max(old)], &mut server).await?;
                    return Ok(End::Closed);
                }
                Some((Moment::After, _)) => {
                    self.pass(Side::Client, &window[old..], &mut server).await?;
                    // The rest of its command may come in later reads. The server's answer ends
                    // the relay sooner, and shows that it has acted.
                    let rest = tokio::io::copy(&mut client, &mut server);
                    timeout(Duration::from_secs(20), rest).await.ok();
                    return Ok(End::Closed);
                }
            }
        }
    }

    async fn download(
        &self,
        mut server: impl AsyncRead + Unpin,
        mut client: impl AsyncWrite + Unpin,
        upgrading: Option<&OnceLock<()>>,
    ) -> io::Result<End> {
        let mut chunk = Vec::with_capacity(CHUNK);
        while server.read_buf(&mut chunk).await? > 0 && self.struck.get().is_none() {
            let pause = lock(&self.answer_pause).take();
            if let Some(pause) = pause {
                pause.await;
            }
            self.pass(Side::Server, &chunk, &mut client).await?;
            if upgrading.is_some_and(|asked| asked.get().is_some()) {
                return Ok(End::Upgraded);
            }
            chunk.clear();
        }
        Ok(End::Closed)
    }

    fn strike(&self, window: &[u8], old: usize) -> Option<(Moment, usize)> {
        let (fault, start) = self.take(&self.shared.faults, window, old)?;
        self.struck.get_or_init(|| fault.effect);
        Some((fault.moment, start))
    }

    /// Takes the first fault whose text ends after the `old` bytes, and says where that starts.
    fn take<E>(
        &self,
        faults: &Mutex<Vec<Fault<E>>>,
        window: &[u8],
        old: usize,
    ) -> Option<(Fault<E>, usize)> {
        let mut faults = lock(faults);
        let (index, start) = faults.iter().enumerate().find_map(|(index, fault)| {
            let from = (old + 1).saturating_sub(fault.text.len());
            Some((index, from + memmem::find(&window[from..], fault.text.as_bytes())?))
        })?;
        lock(&self.shared.record).traffic.faults += 1;
        Some((faults.remove(index), start))
    }

    async fn pass(
        &self,
        side: Side,
        bytes: &[u8],
        to: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        let rate = *lock(&self.shared.bits_per_second);
        if let Some(bits_per_second) = rate {
            sleep(Duration::from_secs(8 * bytes.len() as u64) / bits_per_second).await;
        }
        self.note(side, bytes);
        to.write_all(bytes).await?;
        to.flush().await
    }

    fn note(&self, side: Side, bytes: &[u8]) {
        let previous = std::mem::replace(&mut *lock(&self.last_speaker), side);
        let Record { traffic, turns } = &mut *lock(&self.shared.record);
        match side {
            Side::Client => traffic.uploaded += bytes.len(),
            Side::Server => traffic.downloaded += bytes.len(),
        }
        traffic.round_trips += usize::from((previous, side) == (Side::Server, Side::Client));
        match turns.last_mut() {
            Some((last, turn)) if *last == side => turn.extend_from_slice(bytes),
            _ => turns.push((side, bytes.to_vec())),
        }
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.shared.open.send_modify(|open| *open -= 1);
    }
}

struct Fault<E> {
    text: String,
    moment: Moment,
    effect: E,
}

type Pause = Pin<Box<dyn Future<Output = ()> + Send>>;

#[derive(Clone, Copy)]
enum Moment {
    Before,
    After,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Cut,
    Stall,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Client,
    Server,
}

#[derive(PartialEq)]
enum End {
    Closed,
    Upgraded,
}

const CHUNK: usize = 64 * 1024;
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const OVERLAP: usize = 256;
