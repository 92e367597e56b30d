//! The idle worker that sleeps until a source's next deadline, so that timers need no thread of their own.

use std::time::Duration;

use super::{Locked, Pending, Source};
use crate::clock::{Deadline, Instant};

/// About as long as the system takes to wake a thread whose CPU is free.
const GRACE: Duration = Duration::from_micros(50);

#[derive(Clone, Copy)]
pub(crate) struct TimerLeader {
    pub(super) slot: usize,
    until: Instant,
    /// An idle worker that parked later, and steps in if the leader oversleeps.
    pub(super) backup: Option<usize>,
}

impl TimerLeader {
    /// When the worker of `slot` must wake for the timers.
    pub(super) fn deadline_of(self, slot: usize) -> Deadline {
        if self.slot == slot {
            Deadline::At(self.until)
        } else if self.backup == Some(slot) {
            Deadline::from(self.until, GRACE)
        } else {
            Deadline::Never
        }
    }
}

impl<S: Source> Locked<'_, S> {
    /// Makes a worker that has just parked the leader or its backup, if one is wanted.
    pub(super) fn offer_timer_duty(&mut self, slot: usize) {
        if let Some(mut leader) = self.state().leader {
            leader.backup.get_or_insert(slot);
            self.update(|state| state.leader = Some(leader));
        } else if let Some(until) = self.next_deadline() {
            let backup = None;
            let leader = TimerLeader {
                slot,
                until,
                backup,
            };
            self.update(|state| state.leader = Some(leader));
        }
    }

    /// Follows a change of the source's next deadline.
    pub(crate) fn retime(&mut self) {
        match (self.state().leader, self.next_deadline()) {
            (Some(leader), Some(due)) if leader.until <= due => {}
            (Some(leader), _) => self.unpark(leader.slot),
            (None, Some(_)) => self.notify(),
            (None, None) => {}
        }
    }

    fn next_deadline(&self) -> Option<Instant> {
        match S::HAS_TIMERS.then(|| self.pending())? {
            Pending::At(due) => Some(due),
            _ => None,
        }
    }
}
