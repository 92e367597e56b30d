//! The way into a pool from outside, which shutdown closes without losing those half-way through.

use std::ptr;

use crossbeam_utils::CachePadded;

use super::{Registry, Worker};
use crate::context::{Context, Signal};
use crate::process;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicBool, AtomicUsize};

const CLOSED: usize = 1;
const PASS: usize = 2;

/// The number of passes, and whether the gate is closed. In one word, each entry comes either before
/// the closing, and holds up termination, or after it, and is refused.
#[derive(Default)]
pub(crate) struct Gate {
    word: CachePadded<AtomicUsize>,
    /// A copy of the word's bit, so that workers leave the submitters' cache line alone.
    is_closed: AtomicBool,
}

impl Gate {
    pub(crate) fn close(&self) {
        self.word.fetch_or(CLOSED, Relaxed);
        self.is_closed.store(true, Relaxed);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub(crate) fn has_passes(&self) -> bool {
        // Pairs with the return of a pass, to see the jobs that its holder queued.
        self.word.load(Acquire) >= PASS
    }
}

/// Keeps the pool from terminating.
pub(crate) struct Pass<'a>(&'a Registry);

impl Registry {
    /// `None` if the pool is inherited, or is shut down and does not admit the caller.
    #[inline]
    pub(crate) fn try_enter(&self) -> Option<Pass<'_>> {
        if self.lifecycle.is_inherited() {
            return None;
        }
        let closed = self.gate.word.fetch_add(PASS, Relaxed) & CLOSED != 0;
        Some(Pass(self)).filter(|_| !closed || self.admits_after_shutdown())
    }

    /// A pass even if the gate is closed.
    pub(crate) fn hold(&self) -> Pass<'_> {
        self.gate.word.fetch_add(PASS, Relaxed);
        Pass(self)
    }

    /// For the calls that have no way to return an error.
    #[inline]
    #[track_caller]
    pub(crate) fn enter(&self) -> Pass<'_> {
        match self.try_enter() {
            Some(pass) => pass,
            None if self.lifecycle.is_inherited() => panic!("{}", process::INHERITED),
            None => panic!("the pool has been shut down, and takes no work from outside"),
        }
    }

    /// Whether the caller is part of a task that this pool has accepted, or that a group which drains with it has.
    #[cold]
    fn admits_after_shutdown(&self) -> bool {
        let stop = &self.lifecycle.stop;
        let admits = |pool: &Signal| ptr::eq(pool, stop) || self.groups.admits(pool);
        let admits_worker = |worker: &Worker| self.groups.admits(&worker.registry.lifecycle.stop);
        Context::with_current(|context| context.pool.is_some_and(admits))
            || Worker::with_current(|worker| worker.is_some_and(admits_worker))
    }
}

impl Drop for Pass<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.gate.word.fetch_sub(PASS, Release) == PASS | CLOSED
            && !self.0.lifecycle.is_inherited()
        {
            self.0.lifecycle.reconsider();
        }
    }
}
