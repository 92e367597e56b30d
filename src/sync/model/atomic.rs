//! loom's atomics.

use std::ops::Deref;

pub(crate) use loom::sync::atomic::*;

loom::lazy_static! {
    /// Set by a model that registers for the barrier. Unseen by loom.
    pub(crate) static ref HAS_BARRIER: std::sync::atomic::AtomicBool = false.into();
}

/// The crate's only compiler fence is half of an asymmetric fence. So it acts as a full fence where there is a barrier.
pub(crate) fn compiler_fence(ordering: Ordering) {
    if HAS_BARRIER.load(Ordering::Relaxed) {
        fence(ordering);
    }
}

/// Also checks that every access happens before its drop. Frames, latches and private lists each have
/// one, and are freed while other threads still know their address.
pub(crate) struct AtomicPtr<T>(loom::sync::atomic::AtomicPtr<T>);

impl<T> AtomicPtr<T> {
    #[track_caller]
    pub(crate) fn new(pointer: *mut T) -> Self {
        Self(loom::sync::atomic::AtomicPtr::new(pointer))
    }
}

impl<T> Deref for AtomicPtr<T> {
    type Target = loom::sync::atomic::AtomicPtr<T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> Drop for AtomicPtr<T> {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}
