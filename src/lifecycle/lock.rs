//! The pool's lock. Its guard keeps the idle state up to date, and wakes workers once it has unlocked.

use std::mem::{self, ManuallyDrop};
use std::ops::{Deref, DerefMut};

use super::{Lifecycle, PoolState, SlotReservation, Source};
use crate::clock::Deadline;
use crate::park::Parker;
use crate::spin::Contention;
use crate::sync::MutexGuard;

/// All that the lock guards.
pub(crate) struct Shared<G> {
    pub(super) state: PoolState,
    pub(crate) guarded: G,
}

impl<G> Shared<G> {
    #[inline]
    pub(crate) fn state(&self) -> &PoolState {
        &self.state
    }
}

/// Dropping the guard may run the thread factory, but never a job.
pub(crate) struct Locked<'a, S: Source> {
    // Fields are dropped in this order, so the lock is free when the workers are woken.
    shared: MutexGuard<'a, Shared<S::Guarded>>,
    wakes: Wakes<'a, S>,
}

/// A call on a thread, or on the source, that was decided under the lock.
pub(super) enum Wake {
    Unpark(Parker),
    Start(SlotReservation),
    FollowUp(Box<dyn FnOnce()>),
}

struct Wakes<'a, S: Source> {
    lifecycle: &'a Lifecycle<S>,
    /// Most often the only wake. Kept apart so that a `join` which wakes a worker does not allocate.
    first: Option<Wake>,
    /// Empty without a `first`, and else taken by `deliver`. So an unlock calls no destructor for it.
    others: ManuallyDrop<Vec<Wake>>,
}

impl<S: Source> Wakes<'_, S> {
    #[inline(never)]
    fn deliver(&mut self) {
        for wake in (self.first.take().into_iter()).chain(mem::take(&mut *self.others)) {
            match wake {
                Wake::Unpark(parker) => parker.unpark(),
                // A failure has passed the call on to whoever is left.
                Wake::Start(reservation) => drop(self.lifecycle.launch(reservation, None)),
                Wake::FollowUp(follow_up) => follow_up(),
            }
        }
    }
}

impl<S: Source> Drop for Wakes<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.first.is_some() {
            self.deliver();
        }
    }
}

impl<S: Source> Lifecycle<S> {
    #[inline]
    pub(crate) fn lock(&self) -> Locked<'_, S> {
        self.lock_with(None)
    }

    /// With `contention`, for a worker that takes the lock for each job.
    #[inline]
    pub(crate) fn lock_with(&self, contention: Option<&Contention>) -> Locked<'_, S> {
        self.abort_if_inherited();
        let shared = contention.map_or_else(|| self.shared.lock(), |own| own.lock(&self.shared));
        probe!(LOCKS);
        let wakes = Wakes {
            lifecycle: self,
            first: None,
            others: ManuallyDrop::default(),
        };
        Locked { shared, wakes }
    }
}

impl<'a, S: Source> Locked<'a, S> {
    #[inline]
    pub(super) fn lifecycle(&self) -> &'a Lifecycle<S> {
        self.wakes.lifecycle
    }

    /// The only way to change the state.
    pub(super) fn update<R>(&mut self, change: impl FnOnce(&mut PoolState) -> R) -> R {
        let result = change(&mut self.shared.state);
        self.lifecycle().idle.follow(&mut self.shared.state);
        result
    }

    pub(super) fn on_unlock(&mut self, wake: Wake) {
        match self.wakes.first {
            None => self.wakes.first = Some(wake),
            Some(_) => self.wakes.others.push(wake),
        }
    }

    /// Whether dropping the guard now may run a thread factory.
    pub(super) fn may_start_thread(&mut self) -> bool {
        self.report_changes();
        let mut wakes = self.wakes.first.iter().chain(&*self.wakes.others);
        wakes.any(|wake| !matches!(wake, Wake::Unpark(_)))
    }

    /// Unlocks until a start is settled, a worker goes idle or leaves, or the pool ends. May also return
    /// for no reason.
    pub(crate) fn await_change(self, deadline: Deadline) -> Self {
        let lifecycle = self.lifecycle();
        lifecycle.observers.sleep_if(deadline.timeout(), || {
            drop(self);
            true
        });
        lifecycle.lock()
    }

    pub(super) fn wake_observers(&mut self) {
        let lifecycle = self.lifecycle();
        lifecycle.idle.set_slot_wanted(false);
        for observer in lifecycle.observers.take_all() {
            self.on_unlock(Wake::Unpark(observer));
        }
    }
}

impl<S: Source> Drop for Locked<'_, S> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.shared.state.reported.is_some() {
            self.report_changes();
        }
    }
}

impl<S: Source> Deref for Locked<'_, S> {
    type Target = Shared<S::Guarded>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.shared
    }
}

impl<S: Source> DerefMut for Locked<'_, S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.shared
    }
}
