//! A thread's own record of its place in a pool.

use std::cell::Cell;
use std::time::Duration;

use super::{AttachUntil, Taker};
use crate::spin;

/// How often an idle worker's search yields the core at most.
const MOST_YIELDS: u32 = 64;
/// Waiters wait for one another, so those that have parked are woken one after the other.
const WAITER_YIELDS: u32 = 160;
/// A sleep this short cost more than searching on would have.
const SHORT_SLEEP: Duration = Duration::from_micros(80);

pub(crate) struct WorkerState {
    pub(crate) slot: usize,
    pub(crate) mode: AttachUntil,
    /// Set while the worker is counted as a searcher.
    pub(super) searching_as: Cell<Option<Taker>>,
    /// How often a search yields while no other worker may fork. This follows whether searching on would have paid.
    pub(super) quiet_yields: Cell<u32>,
}

impl WorkerState {
    /// The caller must hold `slot`.
    pub(crate) fn new(slot: usize, mode: AttachUntil) -> Self {
        Self {
            slot,
            mode,
            searching_as: Cell::new(None),
            quiet_yields: Cell::new(MOST_YIELDS),
        }
    }

    #[inline]
    pub(super) fn is_searching(&self) -> bool {
        self.searching_as.get().is_some()
    }

    /// Polls for as long as the search of such a taker lasts at most.
    #[inline]
    pub(crate) fn spin<T>(&self, taker: Taker, poll: impl FnMut(u32) -> Option<T>) -> Option<T> {
        let yields = match taker {
            Taker::Any => WAITER_YIELDS,
            Taker::BetweenJobs if self.mode == AttachUntil::Retired => MOST_YIELDS,
            // A stand-in has work of its own to go back to.
            Taker::BetweenJobs => 0,
        };
        spin::spin(yields, poll)
    }

    pub(super) fn slept(&self, time: Duration) {
        self.quiet_yields.set(match time < SHORT_SLEEP {
            true => MOST_YIELDS,
            false => self.quiet_yields.get() / 2,
        });
    }
}
