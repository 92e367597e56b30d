//! Telling live threads apart, for less than `thread::current` costs.

use std::ptr;

use crate::sync::per_thread;

/// The address of a thread-local, so never 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct ThreadMark(pub(super) usize);

impl ThreadMark {
    #[inline]
    pub(super) fn current() -> Self {
        per_thread! {
            static MARK: u8 = 0;
        }
        Self(MARK.with(|mark| ptr::from_ref(mark).addr()))
    }
}
