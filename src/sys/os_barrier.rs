//! The operating system's call that makes every thread of the process execute a fence.

#![allow(unsafe_code)]

// The oldest libc crate that is supported lacks these two.
const MEMBARRIER_CMD_PRIVATE_EXPEDITED: i32 = 1 << 3;
const MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED: i32 = 1 << 4;

/// Linux waits for a grace period unless the process has one thread.
#[allow(unreachable_code)]
pub(crate) fn registers_quickly() -> bool {
    // A folder has two links, and one for each folder in it.
    #[cfg(all(target_os = "linux", not(miri)))]
    return std::fs::metadata("/proc/self/task")
        .is_ok_and(|threads| std::os::unix::fs::MetadataExt::nlink(&threads) == 3);
    true
}

pub(crate) fn register() -> bool {
    call(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

pub(crate) fn fence_all_threads() -> bool {
    call(MEMBARRIER_CMD_PRIVATE_EXPEDITED)
}

/// Says whether the system has the call, and has made it. Only Linux takes a command: Windows always fences.
#[allow(unreachable_code, unused_variables)]
fn call(command: i32) -> bool {
    #[cfg(all(target_os = "linux", not(miri)))]
    // SAFETY: the call takes three integers, and touches none of the process's memory.
    return unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 };
    #[cfg(all(windows, not(miri)))]
    // SAFETY: the call has no arguments and no preconditions.
    unsafe {
        windows_sys::Win32::System::Threading::FlushProcessWriteBuffers();
    }
    cfg!(all(windows, not(miri)))
}
