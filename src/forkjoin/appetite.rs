//! Holding a thief back while what it steals is not worth the trouble.
//!
//! A steal costs the victim some cache misses, and a stolen fork makes it wait too. For a job that is
//! shorter than that, two workers are slower than one.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::job::{Class, Job};
use super::queues::{Stealer, steal_from};
use crate::sync::MODELLED;

/// A steal has paid if it keeps the thief busy this many times as long as the stealing took. That time is
/// two or three cache misses, whose price depends on the machine and on how far apart the cores are.
const WORTHY_FORK: u32 = 16;
const WORTHY_TASK: u32 = 2;
const FIRST_FAST: Duration = Duration::from_nanos(500);
/// About what it takes to wake a worker, so that no job waits longer for a thief than it may anyway.
const LONGEST_FAST: Duration = Duration::from_micros(16);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Hungry,
    /// The last steal has paid if the worker is busy until then.
    Fed(Instant),
    /// It steals nothing until then.
    Fasting(Instant),
}

#[derive(Default)]
pub(super) struct Appetite {
    state: Cell<State>,
    /// Doubles with each steal in a row that did not pay.
    last_fast: Cell<Duration>,
}

impl Appetite {
    /// Takes the oldest job of `victim`, and notes what that cost.
    #[inline]
    pub(super) fn steal(&self, victim: &Stealer<Job>) -> Option<Job> {
        if MODELLED || victim.is_empty() {
            return steal_from(victim);
        }
        let start = Instant::now();
        let stolen = steal_from(victim)?;
        let worthy = match stolen.class() {
            Class::Fork => WORTHY_FORK,
            Class::Scoped | Class::Detached => WORTHY_TASK,
        };
        let now = Instant::now();
        self.state.set(State::Fed(now + (now - start) * worthy));
        Some(stolen)
    }

    /// For a worker that has run out of jobs of its own.
    #[inline]
    pub(super) fn may_steal(&self) -> bool {
        match self.state.get() {
            State::Hungry => {}
            State::Fasting(until) if Instant::now() < until => return false,
            State::Fasting(_) => self.state.set(State::Hungry),
            State::Fed(paid_at) => {
                let now = Instant::now();
                if now < paid_at {
                    let fast = (self.last_fast.get() * 2).clamp(FIRST_FAST, LONGEST_FAST);
                    self.last_fast.set(fast);
                    self.state.set(State::Fasting(now + fast));
                    return false;
                }
                self.reset();
            }
        }
        true
    }

    #[inline]
    pub(super) fn reset(&self) {
        self.state.take();
        self.last_fast.take();
    }
}
