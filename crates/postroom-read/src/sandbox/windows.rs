//! Confinement on Windows: a job, and the low integrity level.
//!
//! Neither keeps a reader from reading the user's files or reaching the network. That takes an
//! AppContainer, which a process cannot enter once it has started.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::{io, ptr};

use windows_sys::Win32::Security::{
    CreateWellKnownSid, SECURITY_MAX_SID_SIZE, SID_AND_ATTRIBUTES, SetTokenInformation,
    TOKEN_ADJUST_DEFAULT, TOKEN_MANDATORY_LABEL, TokenIntegrityLevel, WinLowLabelSid,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOB_OBJECT_LIMIT_PROCESS_TIME, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows_sys::core::BOOL;

use super::{MEMORY_BYTES, PROCESSOR_SECONDS};

/// Confines the process.
pub(super) fn enter() -> io::Result<()> {
    join_job()?;
    lower_integrity()
}

/// The job limits memory and time, and has room for no other process.
fn join_job() -> io::Result<()> {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION {
        ProcessMemoryLimit: MEMORY_BYTES as usize,
        ..Default::default()
    };
    let basic = &mut limits.BasicLimitInformation;
    basic.ActiveProcessLimit = 1;
    basic.PerProcessUserTimeLimit = PROCESSOR_SECONDS.cast_signed() * TICKS_IN_A_SECOND;
    basic.LimitFlags = JOB_OBJECT_LIMIT_ACTIVE_PROCESS
        | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
        | JOB_OBJECT_LIMIT_PROCESS_MEMORY
        | JOB_OBJECT_LIMIT_PROCESS_TIME;

    let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: `limits` is of the class and size stated, and the job is used only if it was made.
    unsafe {
        let job = CreateJobObjectW(ptr::null(), ptr::null());
        checked((!job.is_null()).into())?;
        checked(SetInformationJobObject(job, class, ptr::from_ref(&limits).cast(), size))?;
        checked(AssignProcessToJobObject(job, GetCurrentProcess()))
    }
}

/// A low process cannot change the user's files or registry, nor read its host's memory, and
/// cannot raise itself again.
fn lower_integrity() -> io::Result<()> {
    let mut room = [0_u32; SECURITY_MAX_SID_SIZE as usize / 4];
    let (low, mut low_size) = (room.as_mut_ptr().cast(), SECURITY_MAX_SID_SIZE);
    let label = TOKEN_MANDATORY_LABEL {
        Label: SID_AND_ATTRIBUTES { Sid: low, Attributes: SE_GROUP_INTEGRITY },
    };
    let mut token = ptr::null_mut();
    // SAFETY: `room` is aligned and large enough for any SID, and outlives `label`. The token is
    // owned only once it is open.
    unsafe {
        checked(CreateWellKnownSid(WinLowLabelSid, ptr::null_mut(), low, &mut low_size))?;
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_DEFAULT, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let (size, label) = (size_of_val(&label) as u32 + low_size, ptr::from_ref(&label).cast());
        checked(SetTokenInformation(token.as_raw_handle(), TokenIntegrityLevel, label, size))
    }
}

fn checked(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

const SE_GROUP_INTEGRITY: u32 = 0x20;
const TICKS_IN_A_SECOND: i64 = 10_000_000;
