//! Counting a scope's unfinished tasks without touching a shared cache line for each.
//!
//! A tally counts units: one for each unfinished task, plus those that workers hold as credit. A worker
//! draws units in bulk to spawn, and keeps the unit of each task that it finishes. It settles before it
//! turns to anything other than that scope, so credit never holds a finished scope open.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::latch::Latch;
use crate::sync::MODELLED;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed};

const BULK: usize = if MODELLED { 2 } else { 256 };

pub(super) struct Tally {
    units: AtomicUsize,
    pub(super) done: Latch,
}

impl Tally {
    /// With one unit, for the scope's body.
    pub(super) fn new() -> Self {
        let (units, done) = (AtomicUsize::new(1), Latch::new());
        Self { units, done }
    }

    /// The caller must hold a unit already.
    pub(super) fn draw(&self, units: usize) {
        self.units.fetch_add(units, Relaxed);
    }

    /// # Safety
    /// The caller must hold that many units, at least one. The tally may be gone before this returns.
    #[inline]
    pub(super) unsafe fn give_back(this: *const Self, units: usize) {
        // SAFETY: the units keep the tally alive, and only one caller can return the last of them.
        unsafe {
            // Pairs with itself: the last caller passes every task's effects on to the latch.
            if (*this).units.fetch_sub(units, AcqRel) == units {
                Latch::set(&raw const (*this).done);
            }
        }
    }
}

/// The units that a worker holds, all of one tally.
pub(super) struct Credit {
    /// Dangles while there are no units.
    tally: Cell<*const Tally>,
    units: Cell<usize>,
}

impl Default for Credit {
    fn default() -> Self {
        let (tally, units) = (Cell::new(ptr::null()), Cell::new(0));
        Self { tally, units }
    }
}

impl Credit {
    #[inline]
    pub(super) fn settle(&self) {
        if self.units.get() > 0 {
            // SAFETY: these are the worker's units, and it no longer counts them.
            unsafe { Tally::give_back(self.tally.get(), self.units.take()) };
        }
    }

    /// Settles, unless the credit is with `tally`.
    #[inline]
    pub(super) fn turn_to(&self, tally: *const Tally) {
        if self.tally.get() != tally {
            self.settle();
            self.tally.set(tally);
        }
    }

    /// Takes a unit for a new task.
    ///
    /// # Safety
    /// The caller must hold a unit, and the tally must stay until all are back.
    #[inline]
    pub(super) unsafe fn spend(&self, tally: &Tally) {
        self.turn_to(tally);
        if self.units.get() == 0 {
            tally.draw(BULK);
            self.tally.set(tally);
            self.units.set(BULK);
        }
        self.units.set(self.units.get() - 1);
    }

    /// Keeps the unit of a task that has finished.
    ///
    /// # Safety
    /// The caller must hold that unit. The tally may be gone before this returns.
    #[inline]
    pub(super) unsafe fn earn(&self, tally: *const Tally) {
        self.turn_to(tally);
        self.tally.set(tally);
        self.units.set(self.units.get() + 1);
        // SAFETY: the unit keeps the tally alive.
        if unsafe { (*tally).units.load(Relaxed) } == self.units.get() {
            self.settle();
        }
    }
}
