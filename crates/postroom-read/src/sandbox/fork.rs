//! A child that is forked, for a command that reads one file and ends.
//!
//! Starting the executable again takes longer than reading most documents, since its tables have to
//! be relocated. A fork is as good only while the process has one thread and has read no secret.

use std::ffi::{CStr, c_char};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Mutex, PoisonError};

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::{Child, child};

/// Forks the process in which the next file will be opened. If it cannot, one is started as usual.
///
/// Call it first in `main`: the child inherits all memory but the environment.
pub fn fork_reader() {
    let is_alone = std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1);
    if is_alone {
        *WAITING.lock().unwrap_or_else(PoisonError::into_inner) = fork().ok();
    }
}

/// The forked child, if there is one that has not been used.
pub(super) fn take() -> Option<io::Result<Child>> {
    let Forked { input, output, complaints, process } =
        WAITING.lock().unwrap_or_else(PoisonError::into_inner).take()?;
    let child = || {
        Ok(Child {
            input: ChildStdin::from_std(input.into())?,
            output: ChildStdout::from_std(output.into())?,
            complaints: ChildStderr::from_std(complaints.into())?,
            _killer: Box::new(process),
        })
    };
    Some(child())
}

struct Forked {
    input: OwnedFd,
    output: OwnedFd,
    complaints: OwnedFd,
    process: Process,
}

/// It is never waited for, so its id cannot come to name another process.
struct Process(libc::pid_t);

impl Drop for Process {
    fn drop(&mut self) {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
    }
}

fn fork() -> io::Result<Forked> {
    let ((its_input, input), (output, its_output)) = (io::pipe()?, io::pipe()?);
    let (complaints, its_complaints) = io::pipe()?;
    // SAFETY: the process has one thread, so no lock is held by a thread that the child lacks.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            drop((input, output, complaints));
            let ends = [its_input.as_raw_fd(), its_output.as_raw_fd(), its_complaints.as_raw_fd()];
            // SAFETY: each end is open, and nothing owns the standard streams' descriptors.
            if ends.into_iter().zip(0..).any(|(end, stream)| unsafe { libc::dup2(end, stream) } < 0)
            {
                std::process::exit(1);
            }
            erase_environment();
            child::serve_and_exit()
        }
        id => Ok(Forked {
            input: input.into(),
            output: output.into(),
            complaints: complaints.into(),
            process: Process(id),
        }),
    }
}

/// Removing a variable would leave its bytes in memory.
fn erase_environment() {
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    // SAFETY: the list ends in a null pointer, its strings are the writable ones that the kernel
    // laid out, and there is no other thread to read them.
    unsafe {
        while !environ.is_null() && !(*environ).is_null() {
            (*environ).write_bytes(0, CStr::from_ptr(*environ).count_bytes());
            environ = environ.add(1);
        }
    }
}

static WAITING: Mutex<Option<Forked>> = Mutex::new(None);
