//! The lock-free queues that jobs wait in.

use std::iter;

pub(super) use crate::sync::deque::{Injector, Steal, Stealer, Worker as Deque};

/// Repeats a steal that lost a race, since that does not mean that the queue is empty.
#[inline]
pub(super) fn persist<T>(steal: impl FnMut() -> Steal<T>) -> Option<T> {
    iter::repeat_with(steal)
        .find(|outcome| !outcome.is_retry())?
        .success()
}

/// Takes the oldest job. Looks first, since `steal` pins the epoch even if there is none.
#[inline]
pub(super) fn steal_from<T>(stealer: &Stealer<T>) -> Option<T> {
    if stealer.is_empty() {
        None
    } else {
        persist(|| stealer.steal())
    }
}
