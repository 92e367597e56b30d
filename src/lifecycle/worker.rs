//! A thread's own record of its place in a pool.

use std::cell::Cell;
use std::time::Duration;

use super::{AttachUntil, Taker};
use crate::spin;

/// How often an idle worker's search yields the core at most.
const MOST_YIELDS: u32 = 64;
/// A waiter's search goes on for about a `SHORT_SLEEP`. Waiters wait for one another, so those that have parked are
/// woken one after the other.
const WAITER_YIELDS: u32 = 160;
/// A sleep this short cost more than searching on would have.
const SHORT_SLEEP: Duration = Duration::from_micros(150);

pub(crate) struct WorkerState {
    slot: usize,
    mode: AttachUntil,
    /// Set while the worker is counted as a searcher.
    pub(super) searching_as: Cell<Option<Taker>>,
    /// How long to search, which follows whether searching has lately paid.
    yields: Cell<u32>,
}

impl WorkerState {
    /// The caller must hold `slot`.
    pub(crate) fn new(slot: usize, mode: AttachUntil) -> Self {
        // A stand-in has work of its own to go back to.
        let yields = match mode {
            AttachUntil::Drained | AttachUntil::MailboxEmpty => 0,
            _ => MOST_YIELDS,
        };
        Self {
            slot,
            mode,
            searching_as: Cell::new(None),
            yields: Cell::new(yields),
        }
    }

    #[inline]
    pub(crate) fn slot(&self) -> usize {
        self.slot
    }

    #[inline]
    pub(crate) fn mode(&self) -> AttachUntil {
        self.mode
    }

    #[inline]
    pub(super) fn is_searching(&self) -> bool {
        self.searching_as.get().is_some()
    }

    /// Polls for as long as a search lasts.
    #[inline]
    pub(crate) fn spin<T>(&self, poll: impl FnMut() -> Option<T>) -> Option<T> {
        spin::spin(self.yields.get(), poll)
    }

    /// The pool is sharing out work, so more of it is likely to come soon.
    #[inline]
    pub(crate) fn expect_work(&self) {
        self.yields.set(MOST_YIELDS);
    }

    /// Runs the `search` of a worker that waits inside a job.
    #[inline]
    pub(crate) fn as_waiter<T>(&self, search: impl FnOnce() -> T) -> T {
        self.yields.set(WAITER_YIELDS);
        let found = search();
        self.expect_work();
        found
    }

    pub(super) fn slept(&self, time: Duration) {
        self.yields.set(if time < SHORT_SLEEP {
            MOST_YIELDS
        } else {
            self.yields.get() / 2
        });
    }
}

impl AsRef<Self> for WorkerState {
    fn as_ref(&self) -> &Self {
        self
    }
}
