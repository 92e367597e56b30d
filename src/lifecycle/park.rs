//! Parking, and the one keep-alive logic. The lock settles a wake-up against a time-out.

use std::mem;

use super::slot_state::{Role, Status};
use super::{AttachUntil, Growth, Lifecycle, Locked, ParkKind, Pending, Source, WorkerState};
use crate::clock::{Deadline, Instant};
use crate::park::Parker;

/// What a worker does after it has found no job.
#[derive(PartialEq, Eq)]
pub(super) enum Next {
    Search,
    /// The thread no longer counts as a worker, but still holds its slot.
    Leave,
}

impl<S: Source> Lifecycle<S> {
    /// For a worker that waits inside a job. From now on `parker` is woken for the worker's mail, and for any job
    /// if `kind` allows that. The worker must look for mail before it sleeps, and call `end_park` in any case.
    pub(crate) fn begin_park(&self, worker: &WorkerState, kind: ParkKind, parker: &Parker) {
        let mut locked = self.lock();
        locked.enlist(worker, kind, parker);
        locked.look_again();
        locked.count_park(worker);
    }

    pub(crate) fn end_park(&self, worker: &WorkerState) {
        self.lock().delist(worker);
    }

    /// For a worker that is between jobs: sleeps until there is a reason to search or to leave.
    pub(super) fn park_idle(&self, source: &S, worker: &WorkerState) -> Next {
        let (slot, parker) = (worker.slot, Parker::current());
        let mut locked = self.lock();
        // Whoever posts mail takes the lock afterwards.
        if source.has_mail(slot) {
            return Next::Search;
        }
        if worker.mode != AttachUntil::Retired {
            // No thread would be started for a job that was queued while this one counted as a worker.
            if S::GROWTH == Growth::BySource
                && locked.needs_worker()
                && !locked.is_beyond_limits(slot)
            {
                return Next::Search;
            }
            // The stand-in looks again once the slot is vacant.
            locked.resign(worker);
            locked.update(|state| state.assign(slot, Role::Leaving));
            return Next::Leave;
        }
        // A surplus spare parks instead, since the next `blocking` may want it again.
        if locked.is_beyond_limits(slot) && !locked.state().is_spare(slot) {
            return locked.leave(worker);
        }
        locked.enlist(worker, ParkKind::Idle, &parker);
        locked.wake_observers();
        if locked.close_if_drained() {
            return locked.leave(worker);
        }
        locked.offer_timer_duty(slot);
        // As the newest idle worker, this is usually the one that is woken.
        locked.look_again();
        locked.count_park(worker);
        self.sleep(locked, source, worker, &parker)
    }

    fn sleep<'a>(
        &'a self,
        mut locked: Locked<'a, S>,
        source: &S,
        worker: &WorkerState,
        parker: &Parker,
    ) -> Next {
        let (slot, clock) = (worker.slot, &self.config.clock);
        let state = locked.state();
        let is_leader = state.leader.is_some_and(|leader| leader.slot == slot);
        let retirement = if state.may_retire(slot) && !is_leader {
            Deadline::from(clock.now(), state.limits.keep_alive)
        } else {
            Deadline::Never
        };
        while locked.state().slot(slot).is_idle() {
            let leader = locked.state().leader;
            let timer = leader.map_or(Deadline::Never, |leader| leader.deadline_of(slot));
            if let Some(leader) = leader.filter(|_| clock.has_reached(timer)) {
                // A late leader needs no wake-up, since its time is up. Nobody should count on it now.
                locked.update(|state| state.set_status(leader.slot, Status::Awake));
                break;
            }
            if clock.has_reached(retirement) {
                if locked.can_retire(slot) {
                    return locked.leave(worker);
                }
                break;
            }
            // A thread factory may use this worker's queues, take its wake-up, or fail.
            let sleeps = !locked.may_start_thread();
            locked.update(|state| state.change(slot, |slot| slot.is_asleep = sleeps));
            source.set_asleep(slot, sleeps);
            locked.wake_observers();
            drop(locked);
            if sleeps {
                let start = Instant::now();
                parker.park(clock.timeout(retirement.min(timer)));
                source.set_asleep(slot, false);
                worker.slept(start.elapsed());
            }
            locked = self.lock();
            while locked.state().slot(slot).role == Role::Guest {
                locked = locked.await_change(Deadline::Never);
            }
            if self.is_unstaffed() {
                break;
            }
        }
        locked.delist(worker);
        Next::Search
    }
}

impl<S: Source> Locked<'_, S> {
    fn is_beyond_limits(&self, slot: usize) -> bool {
        self.state().is_beyond_limits(slot) && self.pending() != Pending::Promised
    }

    /// Whether this awake worker may start a job other than its mail.
    pub(super) fn may_start_job(&mut self, slot: usize) -> bool {
        let take_grant = |locked: &mut Self| locked.update(|state| mem::take(&mut state.has_grant));
        !self.is_beyond_limits(slot) && (!self.state().is_beyond_share() || take_grant(self))
    }

    fn can_retire(&self, slot: usize) -> bool {
        let state = self.state();
        // A spare that was not woken is not wanted, however much work there is.
        state.is_spare(slot)
            || state.may_retire(slot) && (!state.has_room() || !self.needs_worker())
    }

    /// Ends a search. The caller must look again.
    pub(super) fn resign(&mut self, worker: &WorkerState) {
        if let Some(taker) = worker.searching_as.take() {
            self.lifecycle().idle.remove_searcher(taker);
        }
    }

    fn enlist(&mut self, worker: &WorkerState, kind: ParkKind, parker: &Parker) {
        let slot = worker.slot;
        // A tracing subscriber can wait inside the start of a thread, and so between two calls of this.
        self.delist(worker);
        self.resign(worker);
        self.update(|state| {
            if state.parkers[slot].as_ref() != Some(parker) {
                state.parkers[slot] = Some(parker.clone());
            }
            state.set_status(slot, Status::Parked(kind));
        });
    }

    fn count_park(&mut self, worker: &WorkerState) {
        if matches!(self.state().slot(worker.slot).status, Status::Parked(_)) {
            self.update(|state| state.parks += 1);
        }
    }

    fn delist(&mut self, worker: &WorkerState) {
        let status = self.state().slot(worker.slot).status;
        if let Status::Notified(taker) = status {
            self.resign(worker);
            worker.searching_as.set(Some(taker));
        }
        if status != Status::Awake {
            self.update(|state| state.set_status(worker.slot, Status::Awake));
        }
    }

    fn leave(&mut self, worker: &WorkerState) -> Next {
        self.resign(worker);
        self.update(|state| state.assign(worker.slot, Role::Leaving));
        self.look_again();
        Next::Leave
    }
}
