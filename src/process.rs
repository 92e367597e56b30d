//! Telling a process from the children that it forks, which inherit its pools but not their threads.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many forks lie between this process and the one that built the first pool.
static FORKS: AtomicUsize = AtomicUsize::new(0);

pub(crate) const INHERITED: &str =
    "the pool was inherited through fork() and has no threads in this process; build a new one";

/// The process that something was made in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process(usize);

impl Process {
    pub(crate) fn current() -> Self {
        #[cfg(all(unix, not(miri), not(target_os = "emscripten")))]
        count_forks();
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

#[cfg(all(unix, not(miri), not(target_os = "emscripten")))]
fn count_forks() {
    use std::sync::atomic::AtomicBool;

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    // Not a `Once`, which a fork could leave locked. Registering twice is harmless.
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.load(Relaxed) {
        // SAFETY: the handler only updates an atomic, which is async-signal-safe.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        REGISTERED.store(status == 0, Relaxed);
    }
}
