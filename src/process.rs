//! Telling a process from the children that it forks, which inherit its pools but not their threads.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// How many forks lie between this process and the one that built the first pool.
static FORKS: AtomicU32 = AtomicU32::new(0);

pub(crate) const INHERITED: &str =
    "the pool was inherited through fork() and has no threads in this process; build a new one";

/// The process that something was made in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process(u32);

impl Default for Process {
    fn default() -> Self {
        Self::current()
    }
}

impl Process {
    #[inline]
    pub(crate) fn current() -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: it only updates an atomic.
        static COUNT_FORK: ForkHook = unsafe { ForkHook::new(count_fork) };
        COUNT_FORK.register();
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

/// What the one thread of a forked child does before `fork()` returns.
pub(crate) struct ForkHook {
    #[allow(dead_code, reason = "some systems have no `fork()`")]
    run: extern "C" fn(),
    /// Not a `Once`, which a fork could leave locked.
    registered: AtomicBool,
}

impl ForkHook {
    /// # Safety
    /// `run` must be async-signal-safe. It may be run more than once for a fork.
    pub(crate) const unsafe fn new(run: extern "C" fn()) -> Self {
        let registered = AtomicBool::new(false);
        Self { run, registered }
    }

    #[inline]
    pub(crate) fn register(&self) {
        if !self.registered.load(Relaxed) {
            #[cfg(all(unix, not(miri), not(target_os = "emscripten")))]
            // SAFETY: `new` was promised that the hook is async-signal-safe.
            if unsafe { libc::pthread_atfork(None, None, Some(self.run)) } != 0 {
                return;
            }
            self.registered.store(true, Relaxed);
        }
    }
}
