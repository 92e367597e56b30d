//! How a worker pauses, at a fork or before a job, while its group runs more workers than its share.
//!
//! A paused worker may hold a lock, or be the one that a running task waits for. So every pause ends: when
//! there is room, or else after a time. The worker then runs a short turn, and another pauses instead.

use std::cell::Cell;
use std::time::Duration;

use super::Worker;
use super::arbiter::Place;
use super::compensation::Blocking;
use crate::clock::{Deadline, Instant};
use crate::lifecycle::AttachUntil;
use crate::park::Parker;
use crate::sync::MODELLED;

/// How long a worker runs at least, once its pause has run out.
const TURN: Duration = Duration::from_micros(500);
/// A pause may last this many times as long as the worker has run beyond the share, and that counts as at
/// least a turn. So workers that overrun add about a sixteenth to the load, even with long leaves.
const PAUSE_FACTOR: u32 = 16;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How a worker's latest pause has ended.
#[derive(Default)]
pub(super) struct LastPause(Cell<Option<PauseEnd>>);

#[derive(Clone, Copy)]
struct PauseEnd {
    at: Instant,
    ran_out: bool,
}

impl super::Registry {
    /// Whether a further worker would only exceed the group's share.
    #[inline]
    pub(crate) fn is_share_full(&self) -> bool {
        self.pressure.is_on()
    }

    /// Whether this thread has less stack than `stack_size` gave the pool's workers.
    #[inline]
    pub(crate) fn lacks_stack_for_items(&self) -> bool {
        (self.stack_size).is_some_and(|size| crate::sys::stack::size() < size)
    }
}

impl Worker {
    /// Lets the threads of more urgent groups have the core.
    #[inline]
    pub(crate) fn yield_to_urgent_groups(&self) {
        if self.registry.pressure.is_on() {
            std::thread::yield_now();
        }
    }

    /// Whether this worker should start nothing more, since its group runs more workers than its share.
    #[inline]
    pub(crate) fn is_beyond_share(&self) -> bool {
        self.registry.pressure.excess() > 0
    }

    /// For a worker that has forked, or is about to run a job.
    #[inline(always)]
    pub(super) fn step_back_inside_job(&self) {
        if self.registry.pressure.is_on() {
            self.consider_pause_inside_job();
        }
    }

    #[inline(always)]
    pub(super) fn step_back_between_jobs(&self) {
        if self.registry.pressure.is_on() {
            self.consider_pause_between_jobs();
        }
    }

    #[cold]
    fn consider_pause_inside_job(&self) {
        let excess = self.registry.pressure.excess();
        if excess == 0 || !self.counts_as_load() {
            return;
        }
        // If it goes on, its next fork must come here again.
        self.open();
        // A searcher is about to pause or park, which costs less.
        if excess > self.registry.lifecycle.searchers() {
            self.step_back(Place::InsideJob);
        }
    }

    #[cold]
    fn consider_pause_between_jobs(&self) {
        if !self.slot().mailbox.has_mail() {
            self.step_back(match self.state.is_searching() {
                true => Place::Searching,
                false => Place::BetweenJobs,
            });
        }
    }

    fn counts_as_load(&self) -> bool {
        self.blocking.get() != Blocking::WithSpare
            && self.state.mode() != AttachUntil::ThreadExit
            && self.public_index().is_some()
    }

    fn step_back(&self, place: Place) {
        let (registry, last) = (&*self.registry, self.last_pause.0.get());
        let has_turn = last.is_some_and(|last| last.ran_out && last.at.elapsed() < TURN);
        let Some(arbiter) = registry.arbiter().filter(|_| !has_turn) else {
            return;
        };
        self.pause();
        let parker = Parker::current();
        let Some(overrun) = arbiter.pause(registry, place, &parker) else {
            return;
        };
        let overrun = last.map_or(overrun, |last| overrun.min(last.at.elapsed()));
        // A model's schedule must not depend on real time.
        let deadline = match MODELLED {
            true => Deadline::Never,
            false => Deadline::after(LONGEST_PAUSE.min(overrun.max(TURN) * PAUSE_FACTOR)),
        };
        let ran_out = loop {
            parker.park(deadline.timeout());
            if !arbiter.is_paused(registry, &parker) {
                break false;
            } else if deadline.has_passed() {
                arbiter.end_pause(registry, &parker);
                break true;
            }
        };
        let at = Instant::now();
        self.last_pause.0.set(Some(PauseEnd { at, ran_out }));
    }
}
