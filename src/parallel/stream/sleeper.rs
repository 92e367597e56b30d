//! Waking a stream's caller.

#![allow(unsafe_code)]

use crate::job::latch::Latch;

/// The right to set the latch that the caller sleeps on.
pub(super) struct Sleeper(*const Latch);

// SAFETY: it stands for a `&Latch`, and `Latch` is `Sync`.
unsafe impl Send for Sleeper {}

impl Sleeper {
    /// # Safety
    /// `latch` must stay until it is set, and nothing else may set it.
    pub(super) unsafe fn new(latch: &Latch) -> Self {
        Self(latch)
    }

    pub(super) fn wake(self) {
        // SAFETY: the promise to `new`. This consumes the only right to set the latch.
        unsafe { Latch::set(self.0) };
    }
}
