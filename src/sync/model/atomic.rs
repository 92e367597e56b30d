//! loom's atomics.

use std::ops::Deref;

pub(crate) use loom::sync::atomic::*;

pub(crate) use crate::sys::os_barrier::compiler_fence;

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
