//! The operating system as the models see it. The fence in `barrier::issue` stands for the call's effect.

use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, HAS_BARRIER};

struct Kernel {
    has_registered: AtomicBool,
    refuses: AtomicBool,
}

loom::lazy_static! {
    static ref KERNEL: Kernel = Kernel {
        has_registered: AtomicBool::new(false),
        refuses: AtomicBool::new(false),
    };
}

pub(crate) fn registers_quickly() -> bool {
    false
}

pub(crate) fn register() -> bool {
    KERNEL.has_registered.store(true, Relaxed);
    HAS_BARRIER.store(true, Relaxed);
    true
}

pub(crate) fn fence_all_threads() -> bool {
    assert!(has_registered(), "the barrier was used before it was ready");
    !KERNEL.refuses.load(Relaxed)
}

pub(crate) fn has_registered() -> bool {
    KERNEL.has_registered.load(Relaxed)
}

/// As when a sandbox is entered.
pub(crate) fn refuse_from_now_on() {
    KERNEL.refuses.store(true, Relaxed);
}
