//! The operating system as the models see it. The fence in `barrier::issue` stands for the call's effect.

use crate::sync::atomic::Ordering::{self, Relaxed};
use crate::sync::atomic::{AtomicBool, fence};

struct Kernel {
    has_registered: AtomicBool,
    refuses: AtomicBool,
    /// Unseen by loom.
    is_in_use: std::sync::atomic::AtomicBool,
}

loom::lazy_static! {
    static ref KERNEL: Kernel = Kernel {
        has_registered: AtomicBool::new(false),
        refuses: AtomicBool::new(false),
        is_in_use: false.into(),
    };
}

/// The crate's only compiler fence is half of an asymmetric fence. So it acts as a full fence where there is a barrier.
pub(crate) fn compiler_fence(ordering: Ordering) {
    if KERNEL.is_in_use.load(Relaxed) {
        fence(ordering);
    }
}

pub(crate) fn registers_quickly() -> bool {
    false
}

pub(crate) fn register() -> bool {
    KERNEL.has_registered.store(true, Relaxed);
    KERNEL.is_in_use.store(true, Relaxed);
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
