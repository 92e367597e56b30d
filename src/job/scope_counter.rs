//! Counting a scope's unfinished tasks without touching a shared cache line for each.
//!
//! A counter counts units: one for each unfinished task, plus those that workers hold as credit. A worker
//! draws units in bulk to spawn, and keeps the unit of each task that it finishes. It settles before it
//! turns to anything other than that scope, so credit never holds a finished scope open.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::latch::Latch;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed};

const BULK: usize = 256;

pub(crate) struct ScopeCounter {
    units: AtomicUsize,
    pub(crate) done: Latch,
}

impl ScopeCounter {
    /// With one unit, for the scope's body.
    pub(crate) fn new() -> Self {
        let (units, done) = (AtomicUsize::new(1), Latch::new());
        Self { units, done }
    }

    /// The caller must hold a unit already.
    pub(crate) fn draw(&self, units: usize) {
        self.units.fetch_add(units, Relaxed);
    }

    /// # Safety
    /// The caller must hold that many units, at least one. The counter may be gone before this returns.
    #[inline]
    pub(crate) unsafe fn give_back(this: *const Self, units: usize) {
        // SAFETY: the units keep the counter alive, and only one caller can return the last of them.
        unsafe {
            // Pairs with itself: the last caller passes every task's effects on to the latch.
            if (*this).units.fetch_sub(units, AcqRel) == units {
                Latch::set(&raw const (*this).done);
            }
        }
    }
}

/// The units that a worker holds, all of one counter.
pub(crate) struct Credit {
    /// Dangles while there are no units.
    counter: Cell<*const ScopeCounter>,
    units: Cell<usize>,
}

impl Default for Credit {
    fn default() -> Self {
        let (counter, units) = (Cell::new(ptr::null()), Cell::new(0));
        Self { counter, units }
    }
}

impl Credit {
    #[inline]
    pub(crate) fn settle(&self) {
        if self.units.get() > 0 {
            // SAFETY: these are the worker's units, and it no longer counts them.
            unsafe { ScopeCounter::give_back(self.counter.get(), self.units.take()) };
        }
    }

    /// Settles, unless the credit is with `counter`.
    #[inline]
    pub(crate) fn turn_to(&self, counter: *const ScopeCounter) {
        if self.counter.get() != counter {
            self.settle();
        }
        // Even at the same address, since the counter there may be a new one.
        self.counter.set(counter);
    }

    /// Takes a unit for a new task.
    ///
    /// # Safety
    /// The caller must hold a unit, and the counter must stay until all are back.
    #[inline]
    pub(crate) unsafe fn spend(&self, counter: &ScopeCounter) {
        self.turn_to(counter);
        if self.units.get() == 0 {
            counter.draw(BULK);
            self.units.set(BULK);
        }
        self.units.set(self.units.get() - 1);
    }

    /// Keeps the unit of a task that has finished.
    ///
    /// # Safety
    /// The caller must hold that unit. The counter may be gone before this returns.
    #[inline]
    pub(crate) unsafe fn earn(&self, counter: *const ScopeCounter) {
        self.turn_to(counter);
        self.units.set(self.units.get() + 1);
        // SAFETY: the unit keeps the counter alive.
        if unsafe { (*counter).units.load(Relaxed) } == self.units.get() {
            self.settle();
        }
    }
}
