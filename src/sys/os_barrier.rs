//! The operating system's call that makes every thread of the process execute a fence.

#![allow(unsafe_code)]

pub(crate) use self::os::{fence_all_threads, register, registers_quickly};

#[cfg(all(target_os = "linux", not(miri)))]
mod os {
    // The oldest libc crate that is supported lacks these two.
    const MEMBARRIER_CMD_PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;

    /// The kernel waits for a grace period unless the process has one thread.
    pub(crate) fn registers_quickly() -> bool {
        use std::os::unix::fs::MetadataExt;

        // A folder has two links, and one for each folder in it.
        std::fs::metadata("/proc/self/task").is_ok_and(|threads| threads.nlink() == 3)
    }

    pub(crate) fn register() -> bool {
        membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
    }

    pub(crate) fn fence_all_threads() -> bool {
        membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)
    }

    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: the call takes three integers, and touches none of the process's memory.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }
}

#[cfg(all(windows, not(miri)))]
mod os {
    pub(crate) fn registers_quickly() -> bool {
        true
    }

    pub(crate) fn register() -> bool {
        true
    }

    pub(crate) fn fence_all_threads() -> bool {
        // SAFETY: the call has no arguments and no preconditions.
        unsafe { windows_sys::Win32::System::Threading::FlushProcessWriteBuffers() };
        true
    }
}

#[cfg(any(miri, not(any(target_os = "linux", windows))))]
mod os {
    pub(crate) use self::register as fence_all_threads;

    pub(crate) fn registers_quickly() -> bool {
        true
    }

    pub(crate) fn register() -> bool {
        false
    }
}
