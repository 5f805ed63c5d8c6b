//! Each file is opened in a process of its own: this executable, started again.
//!
//! The host writes a request and the file to the child's input, and the child answers with events.
//! It is confined before it sees a byte of either, and the host believes none of its answer: that
//! is bounded in size and time, and whatever in it will stand outside a fence is cut to one line.

mod child;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[expect(unsafe_code, reason = "it calls the operating system")]
mod confinement;
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "it calls the operating system")]
mod fork;
mod places;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod wire;

use std::io;
use std::ops::ControlFlow;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{BoxStream, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

pub use self::child::serve_if_child;
#[cfg(target_os = "linux")]
pub use self::fork::fork_reader;
pub use self::places::Share;
use self::wire::{Request, Task};
use crate::{Document, Error, Event, Options};

/// A file that the sandbox can open, as often as needed.
#[derive(Clone)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) size: u64,
    bytes: Arc<dyn Fn() -> BoxStream<'static, io::Result<Bytes>> + Send + Sync>,
    path: Vec<u32>,
    share: Option<Share>,
}

impl Source {
    /// The largest file that is opened.
    pub const MAX_BYTES: u64 = 200 << 20;

    /// A file of `size` bytes, which each call of `bytes` streams from the start.
    pub fn new(
        name: impl Into<String>,
        size: u64,
        bytes: impl Fn() -> BoxStream<'static, io::Result<Bytes>> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), size, bytes: Arc::new(bytes), path: Vec::new(), share: None }
    }

    /// A file that is already in memory.
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let size = bytes.len() as u64;
        Self::new(name, size, move || futures_util::stream::iter([Ok(bytes.clone())]).boxed())
    }

    /// The file within this one at `path`: an index into [`Document::files`] for each level.
    #[must_use]
    pub fn inside(mut self, path: &[u32]) -> Self {
        self.path.extend(path);
        self
    }

    /// The same, to be opened within one user's `share` of the readers, if there is one.
    #[must_use]
    pub fn within(self, share: Option<Share>) -> Self {
        Self { share, ..self }
    }

    /// The bytes of the file [`inside`](Self::inside), exactly as they were packed.
    pub async fn extract(&self, max_bytes: u64) -> Result<Vec<u8>, Error> {
        let listen = async |output: &mut Answer| {
            let (size, _): (Result<u64, Error>, _) = wire::receive(output, 4096).await?;
            let size = match size {
                Ok(size) if size <= max_bytes.min(Self::MAX_BYTES) => size,
                Ok(size) => return Ok(Err(Error::TooLarge(format!("it has {size} bytes")))),
                Err(error) => return Ok(Err(error)),
            };
            let mut bytes = vec![0; size as usize];
            output.read_exact(&mut bytes).await?;
            Ok(Ok(bytes))
        };
        Sandbox::new()?.run(self, &Options::default(), Task::Extract, listen).await?
    }

    /// Reads the file, drawing at most `pictures`, until `watch` has seen enough.
    pub(crate) async fn read(
        &self,
        options: &Options,
        pictures: u32,
        watch: impl Fn(&Document) -> ControlFlow<()>,
    ) -> Document {
        match Sandbox::new() {
            Ok(sandbox) => sandbox.read(self, options, pictures, watch).await,
            Err(error) => Document { error: Some(error), ..Document::default() },
        }
    }
}

/// A child that has not been started yet.
struct Sandbox {
    command: Command,
    time: Duration,
}

impl Sandbox {
    fn new() -> Result<Self, Error> {
        // Linux's link still works once an upgrade has replaced the executable.
        let program = match cfg!(target_os = "linux") {
            true => "/proc/self/exe".into(),
            false => std::env::current_exe().map_err(|error| unavailable(&error))?,
        };
        let mut command = Command::new(program);
        command.arg(child::ARGUMENT);
        // With a console, it would open a window or could type into the person's shell.
        #[cfg(windows)]
        command.creation_flags(windows_sys::Win32::System::Threading::DETACHED_PROCESS);
        Ok(Self { command, time: TIME })
    }

    async fn read(
        self,
        source: &Source,
        options: &Options,
        pictures: u32,
        watch: impl Fn(&Document) -> ControlFlow<()>,
    ) -> Document {
        let mut document = Document::default();
        let filling = &mut document;
        let listen = async move |output: &mut Answer| {
            let (mut room, mut pictures_left) = (MAX_ANSWER_BYTES, pictures);
            loop {
                let (event, size) = wire::receive::<Event>(output, room).await?;
                if matches!(event, Event::Picture(_, Some(_))) && pictures_left > 0 {
                    pictures_left -= 1;
                    room += size.min(crate::Image::MAX_BYTES);
                }
                let is_end = matches!(event, Event::End(_));
                room = room.saturating_sub(size + EVENT_BYTES);
                filling.apply(event);
                if is_end || watch(filling).is_break() {
                    return Ok(());
                }
            }
        };
        if let Err(error) = self.run(source, options, Task::Read { pictures }, listen).await {
            document.error = Some(error);
        }
        document
    }

    /// Starts the child and feeds it. It is killed when `listen` ends or this future is dropped.
    async fn run<T>(
        mut self,
        source: &Source,
        options: &Options,
        task: Task,
        listen: impl AsyncFnOnce(&mut Answer) -> io::Result<T>,
    ) -> Result<T, Error> {
        if source.size > Source::MAX_BYTES {
            return Err(Error::TooLarge(format!("it is over {} MiB", Source::MAX_BYTES >> 20)));
        }
        let Source { name, size, path, .. } = source.clone();
        let request = Request { name, size, path, options: options.clone(), task };

        let _place = places::place(source.share.as_ref()).await;
        let Child { input, output, complaints, _killer } =
            self.start().map_err(|error| unavailable(&error))?;
        let mut output = BufReader::with_capacity(64 * 1024, output);
        let exchange = async {
            let answer = tokio::select! {
                answer = listen(&mut output) => answer,
                Err(error) = feed(input, &request, source) => return Err(unavailable(&error)),
            };
            match answer {
                Ok(answer) => Ok(answer),
                Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(Error::TooLarge(
                    format!("its text is longer than {} MiB", MAX_ANSWER_BYTES >> 20),
                )),
                Err(_) => {
                    let mut last_words = Vec::new();
                    complaints.take(4096).read_to_end(&mut last_words).await.ok();
                    Err(cause_of_death(&String::from_utf8_lossy(&last_words)))
                }
            }
        };
        tokio::time::timeout(self.time, exchange).await.unwrap_or(Err(Error::OutOfTime))
    }

    fn start(&mut self) -> io::Result<Child> {
        #[cfg(target_os = "linux")]
        if let Some(forked) = fork::take() {
            return forked;
        }
        spare().take().map_or_else(|| self.spawn(), Ok)
    }

    fn spawn(&mut self) -> io::Result<Child> {
        let command = self.command.env_clear().kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(input), Some(output), Some(complaints)) => {
                Ok(Child { input, output, complaints, _killer: Box::new(child) })
            }
            _ => Err(io::Error::other("it has no pipes")),
        }
    }
}

/// Starts the child for the next file, so that it gets ready while that file is on its way.
pub(crate) fn start_early() {
    let mut spare = spare();
    if spare.is_none() {
        *spare = Sandbox::new().ok().and_then(|mut sandbox| sandbox.spawn().ok());
    }
}

fn spare() -> MutexGuard<'static, Option<Child>> {
    static SPARE: Mutex<Option<Child>> = Mutex::new(None);
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A child that is running.
struct Child {
    input: ChildStdin,
    output: ChildStdout,
    complaints: ChildStderr,
    /// Dropping it kills the process.
    _killer: Box<dyn Send>,
}

type Answer = BufReader<ChildStdout>;

/// Fails only if the source does. A child that stops reading says why in its answer.
async fn feed(mut input: ChildStdin, request: &Request, source: &Source) -> io::Result<()> {
    let mut bytes = (source.bytes)();
    let mut next = Some(Bytes::from(wire::frame(request)?));
    while let Some(chunk) = next
        && input.write_all(&chunk).await.is_ok()
    {
        next = bytes.next().await.transpose()?;
    }
    Ok(())
}

/// Rust's runtime names these two causes before it aborts.
fn cause_of_death(last_words: &str) -> Error {
    if last_words.contains("memory allocation") {
        Error::TooLarge(format!("it needs more than {} MiB of memory", MEMORY_BYTES >> 20))
    } else if last_words.contains("overflowed its stack") {
        Error::TooLarge("it is nested too deeply".into())
    } else {
        child::crashed()
    }
}

fn unavailable(error: &io::Error) -> Error {
    Error::Sandbox(error.to_string())
}

const TIME: Duration = Duration::from_secs(20);
const MEMORY_BYTES: u64 = 512 << 20;
/// Ends a child whose host has died: all of [`TIME`] on every thread that a reader keeps busy.
const PROCESSOR_SECONDS: u64 = TIME.as_secs() * 5;
const MAX_ANSWER_BYTES: usize = 24 << 20;
/// About what the host spends on keeping an event, beside its text.
const EVENT_BYTES: usize = 64;
