//! The asymmetric fence: free for the worker that forks, costly for the worker that rescues.
//!
//! The barrier makes every thread of the process execute a full fence, so that the owner of a private list only has
//! to keep the compiler from reordering.

#![allow(unsafe_code)]

use super::os_barrier as os;
use crate::process::ForkHook;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicU8, fence};
use crate::sync::per_process;

/// What orders an owner's store of its list head before its load of its flag. The weaker comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fence {
    /// The owner and the rescuer each fence for themselves.
    EachSide,
    /// The rescuer fences for all threads.
    Barrier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Registration {
    Untried,
    UnderWay,
    Done,
    Refused,
}

per_process! {
    static REGISTRATION: AtomicU8 = AtomicU8::new(Registration::Untried as u8);
}

/// Between a rescuer's raising of flags and its reading of lists. Pairs with the fences in `Forks::set_head`.
/// Returns a weaker fence than `wanted` if the barrier is refused.
#[must_use]
pub(crate) fn issue(wanted: Fence) -> Fence {
    fence(SeqCst);
    if wanted == Fence::Barrier
        && !(registration() == Registration::Done && os::fence_all_threads())
    {
        REGISTRATION.store(Registration::Refused as u8, Relaxed);
        return Fence::EachSide;
    }
    wanted
}

#[inline]
pub(crate) fn registration() -> Registration {
    use Registration::{Done, Refused, UnderWay, Untried};
    // Pairs with the store in `register`, so that the registration comes before any use.
    [Untried, UnderWay, Done, Refused][usize::from(REGISTRATION.load(Acquire) % 4)]
}

/// Says whether it falls to the caller to [`register`].
pub(crate) fn claim_registration() -> bool {
    extern "C" fn start_afresh() {
        REGISTRATION.store(Registration::Untried as u8, Relaxed);
    }
    // A forked child does not inherit the thread that registers, and on gVisor not its effect either.
    // SAFETY: the hook only stores to an atomic.
    static START_AFRESH: ForkHook = unsafe { ForkHook::new(start_afresh) };
    START_AFRESH.register();
    let (from, to) = (Registration::Untried as u8, Registration::UnderWay as u8);
    REGISTRATION
        .compare_exchange(from, to, Relaxed, Relaxed)
        .is_ok()
}

/// Registers at once, unless that would take the kernel some milliseconds.
pub(crate) fn register_if_quick() {
    if registration() == Registration::Untried && os::registers_quickly() && claim_registration() {
        register();
    }
}

pub(crate) fn register() {
    let outcome = match os::register() && os::fence_all_threads() {
        true => Registration::Done,
        false => Registration::Refused,
    };
    // Pairs with the load in `registration`.
    REGISTRATION.store(outcome as u8, Release);
}
