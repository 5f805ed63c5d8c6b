//! Confinement on Linux: resource limits, Landlock where the kernel has it, and always seccomp.

use std::io;

use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetError};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

use super::{MEMORY_BYTES, PROCESSOR_SECONDS};

/// Confines the calling thread and all that it starts.
pub(super) fn enter() -> io::Result<()> {
    // The limit on data counts memory that can be written. That on address space would also count
    // the 64 MiB that the allocator reserves for each thread.
    for (resource, most) in [
        (libc::RLIMIT_DATA, MEMORY_BYTES),
        (libc::RLIMIT_CPU, PROCESSOR_SECONDS),
        (libc::RLIMIT_CORE, 0),
    ] {
        // SAFETY: the pointer is to a value that outlives the call.
        if unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) }
            != 0
        {
            // Only raising a limit is refused, and then a stricter one is in force.
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::PermissionDenied {
                return Err(error);
            }
        }
    }
    shut_files_and_network().map_err(io::Error::other)?;
    seccompiler::apply_filter(&filter().map_err(io::Error::other)?).map_err(io::Error::other)
}

fn shut_files_and_network() -> Result<(), RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V5))?
        .handle_access(AccessNet::from_all(ABI::V5))?
        .create()?
        .restrict_self()
        .map(drop)
}

/// Allows computing, threads, and the three standard streams.
///
/// Every other call answers "not implemented". For `clone3`, whose flags a filter cannot see, that
/// makes the C library fall back on `clone`.
fn filter() -> Result<BpfProgram, BackendError> {
    // Each condition is an argument, the bits of it that count, and their value.
    let only = |conditions: &[(u8, i32, i32)]| {
        let condition = |&(argument, mask, value): &(u8, i32, i32)| {
            let comparison = SeccompCmpOp::MaskedEq(mask.cast_unsigned().into());
            let value = value.cast_unsigned().into();
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)
        };
        SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)
    };
    let not_code = (2, libc::PROT_EXEC, 0);
    // Shared and stack-like mappings would escape the limit on data.
    let counted = (3, libc::MAP_SHARED | libc::MAP_GROWSDOWN, 0);
    let narrowed = [
        (libc::SYS_read, vec![only(&[(0, !0, 0)])?]),
        (libc::SYS_write, vec![only(&[(0, !0, 1)])?, only(&[(0, !0, 2)])?]),
        (libc::SYS_writev, vec![only(&[(0, !0, 1)])?, only(&[(0, !0, 2)])?]),
        (libc::SYS_mmap, vec![only(&[not_code, counted])?]),
        (libc::SYS_mprotect, vec![only(&[not_code])?]),
        (libc::SYS_clone, vec![only(&[(0, libc::CLONE_THREAD, libc::CLONE_THREAD)])?]),
        (libc::SYS_tgkill, vec![only(&[(0, !0, std::process::id().cast_signed())])?]),
    ];
    SeccompFilter::new(
        HARMLESS.iter().map(|&call| (call, Vec::new())).chain(narrowed).collect(),
        SeccompAction::Errno(libc::ENOSYS.cast_unsigned()),
        SeccompAction::Allow,
        std::env::consts::ARCH.try_into()?,
    )?
    .try_into()
}

const HARMLESS: &[libc::c_long] = &[
    libc::SYS_brk,
    libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep,
    libc::SYS_exit,
    libc::SYS_exit_group,
    libc::SYS_futex,
    libc::SYS_getpid,
    libc::SYS_getrandom,
    libc::SYS_gettid,
    libc::SYS_madvise,
    libc::SYS_mremap,
    libc::SYS_munmap,
    libc::SYS_restart_syscall,
    libc::SYS_rseq,
    libc::SYS_rt_sigaction,
    libc::SYS_rt_sigprocmask,
    libc::SYS_rt_sigreturn,
    libc::SYS_sched_getaffinity,
    libc::SYS_sched_yield,
    libc::SYS_set_robust_list,
    libc::SYS_sigaltstack,
];
