//! Confinement on macOS: the system's sandbox, and a thread that watches memory.

use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;
use std::{io, mem, process, ptr, thread};

use super::{MEMORY_BYTES, PROCESSOR_SECONDS};

/// Confines the process.
pub(super) fn enter() -> io::Result<()> {
    let limit = libc::rlimit { rlim_cur: PROCESSOR_SECONDS, rlim_max: PROCESSOR_SECONDS };
    // SAFETY: the pointer is to a value that outlives the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CPU, &limit) };
    thread::Builder::new().spawn(watch_memory)?;

    let mut complaint = ptr::null_mut();
    // SAFETY: the profile ends in a zero, and `complaint` may be written to.
    match unsafe { sandbox_init(PROFILE.as_ptr(), 0, &mut complaint) } {
        0 => Ok(()),
        _ => Err(io::Error::other("macOS refused its profile")),
    }
}

/// macOS does not enforce limits on memory.
fn watch_memory() {
    loop {
        // SAFETY: zeros are a valid `rusage`, and the pointer is to one that outlives the call.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage
        };
        if usage.ru_maxrss.unsigned_abs() > MEMORY_BYTES {
            eprintln!("memory allocation passed the ceiling");
            process::exit(1);
        }
        thread::sleep(Duration::from_millis(2));
    }
}

unsafe extern "C" {
    fn sandbox_init(profile: *const c_char, flags: u64, complaint: *mut *mut c_char) -> c_int;
}

/// `default` leaves out `process-info`. With that, or with every `sysctl`, a reader could see its
/// host's environment, and the password there. The allocator and the count of cores need `hw.`.
const PROFILE: &CStr = cr#"(version 1)
    (deny default)
    (deny process-info* nvram* iokit-get-properties)
    (allow process-info-pidinfo process-info-setcontrol signal (target self))
    (allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name "kern.usrstack64"))"#;
