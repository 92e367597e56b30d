//! The asymmetric fence: free for the worker that forks, costly for the one that rescues.
//!
//! [`heavy`] makes every thread of the process execute a full fence, so that [`light`] on the other
//! side only has to keep the compiler from reordering.

#![allow(unsafe_code)]

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::thread;

const UNTRIED: u8 = 0;
/// Also while the registration is under way.
const UNAVAILABLE: u8 = 1;
const READY: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(if cfg!(loom) { READY } else { UNTRIED });

/// Between the owner's store of its list head and its load of its flag. Pairs with [`heavy`].
#[inline(always)]
pub(super) fn light() {
    #[cfg(not(loom))]
    std::sync::atomic::compiler_fence(SeqCst);
    #[cfg(loom)]
    crate::sync::atomic::fence(SeqCst);
}

/// Between a rescuer's raising of flags and its reading of lists. Pairs with [`light`]. If this
/// returns `false` there was no fence, and [`is_ready`] stays `false` for good.
#[must_use]
pub(super) fn heavy() -> bool {
    crate::sync::atomic::fence(SeqCst);
    let fenced = is_ready() && (cfg!(loom) || os::fence_all_threads());
    if !fenced {
        STATE.store(UNAVAILABLE, Relaxed);
    }
    fenced
}

/// Whether forks that are kept private could be rescued.
#[inline]
pub(super) fn is_ready() -> bool {
    // Pairs with the store in `prepare`, so that the registration comes before any use.
    STATE.load(Acquire) == READY
}

/// Gets the barrier ready, in the background: registering takes the kernel some milliseconds.
pub(super) fn prepare() {
    if !os::HAS_BARRIER
        || STATE
            .compare_exchange(UNTRIED, UNAVAILABLE, Relaxed, Relaxed)
            .is_err()
    {
        return;
    }
    let register = || {
        if os::register() && os::fence_all_threads() {
            STATE.store(READY, Release);
        }
    };
    if thread::Builder::new()
        .name("forkpool-setup".into())
        .spawn(register)
        .is_err()
    {
        register();
    }
}

#[cfg(all(target_os = "linux", not(miri)))]
mod os {
    pub(super) const HAS_BARRIER: bool = true;

    pub(super) fn register() -> bool {
        membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
    }

    pub(super) fn fence_all_threads() -> bool {
        membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED)
    }

    fn membarrier(command: libc::c_int) -> bool {
        // SAFETY: the call takes three integers, and touches none of the process's memory.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
    }
}

#[cfg(all(windows, not(miri)))]
mod os {
    pub(super) const HAS_BARRIER: bool = true;

    pub(super) fn register() -> bool {
        true
    }

    pub(super) fn fence_all_threads() -> bool {
        // SAFETY: the call has no arguments and no preconditions.
        unsafe { windows_sys::Win32::System::Threading::FlushProcessWriteBuffers() };
        true
    }
}

#[cfg(any(miri, not(any(target_os = "linux", windows))))]
mod os {
    pub(super) const HAS_BARRIER: bool = false;

    pub(super) fn register() -> bool {
        false
    }

    pub(super) fn fence_all_threads() -> bool {
        false
    }
}
