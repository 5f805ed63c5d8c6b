//! An upstream that is a child process.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc::{Receiver, Sender};
use tokio::time::timeout;

use super::{Fault, Report};
use crate::incoming::Collector;
use crate::limits::Budget;
use crate::outgoing::Outgoing;

pub(super) fn start(
    program: &OsStr,
    arguments: &[OsString],
    queue: Receiver<Outgoing>,
    reports: Sender<Report>,
) -> Result<(), Fault> {
    let mut spawned = spawn(program, arguments);
    // On Windows, npx and its like are scripts, which are not found without their extension.
    if cfg!(windows) && spawned.is_err() {
        spawned = spawn(Path::new(program).with_extension("cmd").as_os_str(), arguments);
    }
    let unstarted = |cause: String| Fault::Start(format!("{}: {cause}", program.display()));
    let mut child = spawned.map_err(|error| unstarted(error.to_string()))?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (input, output) = pipes.ok_or_else(|| unstarted("it has no pipes".into()))?;
    let family = Family { leader: child.id(), child };
    tokio::spawn(supervise(family, input, output, queue, reports));
    Ok(())
}

fn spawn(program: &OsStr, arguments: &[OsString]) -> io::Result<Child> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    for (name, _) in std::env::vars_os() {
        if name.to_ascii_uppercase().as_encoded_bytes().starts_with(b"POSTROOM_") {
            command.env_remove(name);
        }
    }
    // Launchers such as npx start the real server as a child of their own.
    #[cfg(unix)]
    command.process_group(0);
    command.spawn()
}

async fn supervise(
    mut family: Family,
    input: ChildStdin,
    output: ChildStdout,
    queue: Receiver<Outgoing>,
    reports: Sender<Report>,
) {
    let mut reading = tokio::spawn(read(output, reports.clone()));
    let has_read_all = tokio::select! {
        _ = &mut reading => true,
        _ = write(input, queue, &reports) => false,
        _ = family.child.wait() => false,
    };
    let status = family.end().await;
    if !has_read_all && timeout(GRACE, &mut reading).await.is_err() {
        reading.abort();
    }
    reports.send(Report::Ended(Fault::Ended(status))).await.ok();
}

/// Ends when the queue is closed, or the child no longer reads.
async fn write(
    input: ChildStdin,
    mut queue: Receiver<Outgoing>,
    reports: &Sender<Report>,
) -> Option<()> {
    let mut input = BufWriter::new(input);
    while let Some(message) = queue.recv().await {
        // A message that has begun is finished: half a line ends the session with some servers.
        if !message.turn.take() {
            continue;
        }
        let mut chunks = message.body.stream();
        while let Some(chunk) = chunks.next().await {
            match chunk {
                Ok(chunk) => input.write_all(&chunk).await.ok()?,
                // The line ends inside a string, so the child cannot take it for a call.
                Err(error) => {
                    reports.send(Report::Failed(message.id.clone(), error.into())).await.ok()?;
                    break;
                }
            }
        }
        input.write_all(b"\n").await.ok()?;
        input.flush().await.ok()?;
    }
    None
}

async fn read(output: ChildStdout, reports: Sender<Report>) {
    let mut output = BufReader::with_capacity(64 << 10, output);
    let mut line = Collector::new(Budget::default());
    loop {
        let chunk = output.fill_buf().await.unwrap_or_default();
        let (has_ended, end) = (chunk.is_empty(), memchr::memchr(b'\n', chunk));
        let (piece, _) = chunk.split_at(end.map_or(chunk.len(), |end| end + 1));
        let taken = piece.len();
        let fault = line.push(piece).await.err();
        output.consume(taken);
        let message = if has_ended || end.is_some() { Some(line.finish().await) } else { None };
        if let Some(outcome) = fault.map(Err).or(message) {
            let report = outcome.map_or_else(|fault| Report::Failed(None, fault), Report::Message);
            if reports.send(report).await.is_err() || has_ended {
                return;
            }
        }
    }
}

/// The child and, on Unix, all that it started. They are killed when this is dropped.
struct Family {
    child: Child,
    #[cfg_attr(not(unix), expect(dead_code, reason = "only Unix has process groups"))]
    leader: Option<u32>,
}

impl Family {
    /// Its input is closed by now. The specification's next steps are SIGTERM, then SIGKILL.
    async fn end(mut self) -> String {
        if let Ok(Ok(status)) = timeout(GRACE, self.child.wait()).await {
            return status.to_string();
        }
        #[cfg(unix)]
        {
            self.signal(rustix::process::Signal::TERM);
            timeout(GRACE, self.child.wait()).await.ok();
        }
        "it stopped talking, and was ended".into()
    }

    #[cfg(unix)]
    fn signal(&self, signal: rustix::process::Signal) {
        let group = self.leader.and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
        if let Some(group) = group {
            rustix::process::kill_process_group(group, signal).ok();
        }
    }
}

#[cfg(unix)]
impl Drop for Family {
    fn drop(&mut self) {
        self.signal(rustix::process::Signal::KILL);
    }
}

const GRACE: Duration = Duration::from_secs(1);
