//! The process in which a file is opened.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::wire::{self, Request, Task};
use super::{TIME, confinement, unavailable};
use crate::format::{self, Input, Output};
use crate::{Error, Event};

/// If this process was started to open a file, does that and exits. Otherwise returns at once.
///
/// A program that reads files calls it first in `main`, while it has only one thread.
pub fn serve_if_child() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == ARGUMENT) {
        serve_and_exit();
    }
}

pub(super) fn serve_and_exit() -> ! {
    std::process::exit(i32::from(serve().is_err()))
}

fn serve() -> io::Result<()> {
    let confined = confinement::enter();
    // Panics are reported as events. What is left on standard error is the cause of an abort.
    std::panic::set_hook(Box::new(|_| {}));

    let (Request { name, path, options, task, .. }, bytes) = wire::request(&mut io::stdin())?;
    let deadline = Instant::now() + TIME - TIME_TO_FINISH;
    let opened = confined.map_err(|error| unavailable(&error)).and_then(|()| {
        let descend = |(name, bytes): (String, Vec<u8>), &index| {
            guarded(|| format::extract(&Input::new(&bytes, &name, &options, deadline), index))
        };
        path.iter().try_fold((name, bytes), descend)
    });

    match (task, opened) {
        (Task::Read { pictures }, opened) => {
            // With the host gone, there is nobody to work for.
            let emit = |event| say(&event, &[]).unwrap_or_else(|_| std::process::exit(1));
            let out = Output::new(&emit, options.pages.clone(), pictures, None);
            let outcome = opened.and_then(|(name, bytes)| {
                guarded(|| format::read(&Input::new(&bytes, &name, &options, deadline), &out))
            });
            say(&Event::End(outcome.err()), &[])
        }
        (Task::Extract, Ok((_, bytes))) => say(&Ok::<_, Error>(bytes.len() as u64), &bytes),
        (Task::Extract, Err(error)) => say(&Err::<u64, _>(error), &[]),
    }
}

fn say(value: &impl serde::Serialize, bytes: &[u8]) -> io::Result<()> {
    let frame = wire::frame(value)?;
    let mut output = io::stdout().lock();
    output.write_all(&frame)?;
    output.write_all(bytes)?;
    output.flush()
}

fn guarded<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(crashed()))
}

pub(super) fn crashed() -> Error {
    Error::damaged("its reader failed on it")
}

pub(super) const ARGUMENT: &str = "--sandboxed-reader";
/// Readers stop this long before the child is killed, to hand over what they have.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);
