//! Choosing a worker to wake. Waking only wakes: it never runs a job.

use std::io;

use super::idle::IdleState;
use super::lock::Wake;
use super::slot_state::{ParkKind, Status};
use super::{Lifecycle, Limits, Locked, Pending, Source, Taker};
use crate::sync::atomic::Ordering::Relaxed;

impl<S: Source> Lifecycle<S> {
    /// Makes sure that work which was published outside the lock gets such a taker, if one can be had. A
    /// caller that is no worker then calls [`work_if_unstaffed`](Self::work_if_unstaffed).
    #[inline]
    pub(crate) fn notify(&self, taker: Taker) {
        IdleState::after_publish();
        if self.idle.lacks_searcher(taker) {
            self.wake_searcher(taker);
        }
    }

    #[cold]
    fn wake_searcher(&self, taker: Taker) {
        self.lock().wake_searchers(taker, 1);
    }

    /// `false` if the pool has a worker, or none could be started.
    #[inline]
    pub(crate) fn may_lack_workers(&self) -> bool {
        !self.idle.is_staffed.load(Relaxed) && self.idle.lacks_searcher(Taker::Any)
    }

    /// Starts a searcher if the pool has no worker at all, for a producer that would rather fail than
    /// work itself.
    #[inline]
    pub(crate) fn ensure_staffed(&self) -> io::Result<()> {
        if !self.may_lack_workers() {
            return Ok(());
        }
        let mut locked = self.lock();
        let is_staffed = locked.state().is_staffed();
        let reservation = (!is_staffed).then(|| locked.reserve_searcher()).flatten();
        drop(locked);
        reservation.map_or(Ok(()), |reservation| {
            self.launch(reservation, None).map_err(|error| error.cause)
        })
    }
}

impl<S: Source> Locked<'_, S> {
    /// Like [`Lifecycle::notify`], for work that was published under the lock.
    #[inline]
    pub(crate) fn notify(&mut self) {
        if self.lifecycle().idle.lacks_searcher(Taker::Any) {
            self.wake_searchers(Taker::Any, 1);
        }
    }

    /// Wakes or starts workers until so many such takers are searching, or none is left that may.
    #[inline(never)]
    pub(super) fn wake_searchers(&mut self, taker: Taker, wanted: usize) {
        for _ in self.lifecycle().idle.searchers(taker)..wanted {
            if self.wake_parked(taker) {
                continue;
            } else if !self.state().has_free_worker() {
                return;
            } else if !self.state().has_room() {
                return self.update(|state| state.is_held_back = true);
            } else if let Some(reservation) = self.reserve_searcher() {
                self.on_unlock(Wake::Start(reservation));
            }
        }
    }

    /// Makes a searcher of a parked worker, and says whether there was one. The worker counts as searching at once,
    /// so that no other is woken for the same job.
    fn wake_parked(&mut self, taker: Taker) -> bool {
        let Some(slot) = self.state().next_parked(taker) else {
            return false;
        };
        let searcher = match self.state().slot(slot).status {
            Status::Parked(ParkKind::Idle) => Taker::BetweenJobs,
            _ => Taker::Any,
        };
        self.lifecycle().idle.add_searcher(searcher);
        self.wake_as(slot, Status::Notified(searcher));
        true
    }

    /// The duty of whoever may have left the pool without a searcher, or made a worker wakeable:
    /// producers that saw the idle state before that have woken nobody.
    pub(super) fn look_again(&mut self) {
        self.for_neglected_work(|locked, taker| locked.wake_searchers(taker, 1));
    }

    /// Like `look_again`, but starts no thread.
    pub(super) fn pass_on_call(&mut self) {
        self.for_neglected_work(|locked, taker| _ = locked.wake_parked(taker));
    }

    /// Calls `wake` for each kind of taker that has work, and is not on its way to it.
    fn for_neglected_work(&mut self, wake: fn(&mut Self, Taker)) {
        IdleState::before_look();
        for taker in Taker::ALL {
            if self.lifecycle().idle.lacks_searcher(taker) && self.searchers_wanted(taker, 1) > 0 {
                wake(self, taker);
            }
        }
    }

    /// The most pressing thing that waits, whoever may take it.
    pub(super) fn pending(&self) -> Pending {
        let source = self.lifecycle().source();
        // In this order, since expected work turns into tasks.
        match (
            source.pending(Some(&self.guarded), 1),
            source.queued_tasks(),
        ) {
            (pending, 0) => pending,
            (_, tasks) => Pending::Ready(tasks),
        }
    }

    pub(super) fn needs_worker(&self) -> bool {
        (Taker::ALL.into_iter()).any(|taker| self.searchers_wanted(taker, 1) > 0)
    }

    pub(super) fn searchers_wanted(&self, taker: Taker, enough: usize) -> usize {
        let source = self.lifecycle().source();
        if taker == Taker::BetweenJobs {
            return source.queued_tasks();
        }
        match source.pending(Some(&self.guarded), enough) {
            Pending::Nothing | Pending::Expected => 0,
            Pending::At(due) if self.state().leader.is_some() => {
                usize::from(due <= self.lifecycle().config.clock.now())
            }
            Pending::At(_) | Pending::Promised => 1,
            Pending::Ready(jobs) => jobs,
        }
    }

    /// Wakes the worker of `slot`, if it is parked, to check what it is waiting for.
    pub(super) fn unpark(&mut self, slot: usize) {
        if matches!(self.state().slot(slot).status, Status::Parked(_)) {
            self.wake_as(slot, Status::Awake);
        }
    }

    fn wake_as(&mut self, slot: usize, status: Status) {
        self.update(|state| state.set_status(slot, status));
        let parker = self.state().parkers[slot].clone();
        self.on_unlock(Wake::Unpark(parker.expect("a parked worker has a parker")));
    }

    pub(super) fn unpark_idle(&mut self) {
        while let Some(slot) = self.state().newest_idle() {
            self.unpark(slot);
        }
    }

    /// Gets the worker of `slot` to its mail, whatever the share. A worker that is leaving looks for mail by itself.
    pub(crate) fn notify_slot(&mut self, slot: usize) {
        if self.state().slot(slot).status == Status::Vacant {
            let reservation = self.reserve_slot(slot);
            self.on_unlock(Wake::Start(reservation));
        } else {
            self.unpark(slot);
        }
    }

    /// Applies new limits. Idle workers begin a fresh wait, or leave if they are surplus.
    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.update(|state| state.limits = limits);
        self.unpark_idle();
        self.look_again();
    }

    /// Changes how many regular workers there may be.
    pub(crate) fn resize(&mut self, max: usize) {
        let limits = self.state().limits;
        self.set_limits(Limits { max, ..limits });
    }
}
