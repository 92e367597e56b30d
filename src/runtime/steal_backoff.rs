//! Holding a thief back while what it steals is not worth the trouble.
//!
//! A steal costs the victim some cache misses, and a stolen fork makes it wait too. For a job that is
//! shorter than that, two workers are slower than one.

use std::cell::Cell;
use std::time::Duration;

use super::{Job, Slot};
use crate::clock::{CAN_TIME_WORK, Instant};
use crate::context::Region;
use crate::job::Class;
use crate::spin;

/// A steal has paid if it keeps the thief busy this many times as long as the stealing took. That time is
/// two or three cache misses, whose price depends on the machine and on how far apart the cores are.
const WORTHY_FORK: u32 = 16;
const WORTHY_TASK: u32 = 2;
/// About what it takes to wake a worker, so that no job waits longer for a thief than it may anyway.
const LONGEST_PAUSE: Duration = Duration::from_micros(16);

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Free,
    /// The last steal has paid if the worker is busy until then.
    Working(Instant),
    /// The worker steals nothing until then.
    Waiting(Instant),
}

#[derive(Default)]
pub(super) struct StealBackoff {
    state: Cell<State>,
    /// Doubles with each steal in a row that did not pay.
    last_pause: Cell<Duration>,
    last_victim: Cell<Option<Victim>>,
}

/// A slot as a steal has left it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Victim {
    index: usize,
    jobs: usize,
}

impl StealBackoff {
    /// Steals from `victim`, and notes what that cost.
    #[inline]
    pub(super) fn steal(&self, victim: &Slot, region: Option<&Region<'_>>) -> Option<Job> {
        // A victim that has as many jobs as the last steal left it is likely in a long leaf, and loses nothing.
        let (index, jobs) = (victim.index, victim.queued());
        let is_timed = CAN_TIME_WORK && self.last_victim.get() != Some(Victim { index, jobs });
        let start = is_timed.then(Instant::now);
        let stolen = victim.steal(region)?;
        let jobs = jobs.saturating_sub(1);
        self.last_victim.set(Some(Victim { index, jobs }));
        let worthy = match stolen.class() {
            Class::Fork => WORTHY_FORK,
            Class::Scoped | Class::Token | Class::Detached => WORTHY_TASK,
        };
        if let Some(start) = start {
            let now = Instant::now();
            self.state.set(State::Working(now + (now - start) * worthy));
        }
        Some(stolen)
    }

    /// For a worker that has run out of jobs of its own.
    #[inline]
    pub(super) fn may_steal(&self) -> bool {
        match self.state.get() {
            State::Free => {}
            State::Waiting(until) if spin::lasts_until(until) => return false,
            State::Waiting(_) => self.state.set(State::Free),
            State::Working(paid_at) => {
                if spin::lasts_until(paid_at) {
                    let pause =
                        (self.last_pause.get() * 2).clamp(LONGEST_PAUSE / 32, LONGEST_PAUSE);
                    self.last_pause.set(pause);
                    self.state.set(State::Waiting(Instant::now() + pause));
                    return false;
                }
                self.state.take();
                self.last_pause.take();
            }
        }
        true
    }
}
