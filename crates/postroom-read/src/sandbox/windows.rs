//! Confinement on Windows: a job that limits memory and time, and has room for no other process.

use std::{io, ptr};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOB_OBJECT_LIMIT_PROCESS_TIME, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::{MEMORY_BYTES, PROCESSOR_SECONDS};

/// Confines the process.
pub(super) fn enter() -> io::Result<()> {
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
    let is_confined = unsafe {
        let job = CreateJobObjectW(ptr::null(), ptr::null());
        !job.is_null()
            && SetInformationJobObject(job, class, ptr::from_ref(&limits).cast(), size) != 0
            && AssignProcessToJobObject(job, GetCurrentProcess()) != 0
    };
    if is_confined { Ok(()) } else { Err(io::Error::last_os_error()) }
}

const TICKS_IN_A_SECOND: i64 = 10_000_000;
