//! A thread's time as a worker, whether the pool started it or has only borrowed it.

use std::cell::Cell;
use std::sync::Arc;

use super::config::ThreadHook;
use super::park::Next;
use super::slot_state::{Role, Status};
use super::{Lifecycle, Look, SlotReservation, Source, Taker, WorkerState};
use crate::monitor::Activity;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::per_thread;
use crate::unwind;

/// How long a thread serves a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AttachUntil {
    /// The spawner gave the thread this worker to run.
    Retired,
    /// A stand-in, which could get no thread for the pool's work.
    Drained,
    /// A stand-in, which could get no thread for the slot's mail. It takes no other job, since it may hold a lock.
    MailboxEmpty,
    /// The thread built the pool with `use_current_thread`, and works only while it waits.
    ThreadExit,
    /// A [guest](super::guest), which works for the length of one call of its own.
    Return,
}

/// Tells pools apart by the addresses of their reapers, which outlast their threads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PoolId {
    own: usize,
    /// For a group, its pool's.
    parent: Option<usize>,
}

per_thread! {
    /// The pool that started this thread. That stays so while the thread's destructors run.
    pub(super) static OWNER: Cell<Option<PoolId>> = Cell::new(None);
    /// The pool that this thread works for just now.
    static POOL: Cell<Option<PoolId>> = Cell::new(None);
    static WAS_ADOPTED: Cell<bool> = Cell::new(false);
}

/// `false` if this thread works for no pool.
#[inline]
pub(crate) fn may_be_worker() -> bool {
    POOL.with(Cell::get).is_some() || OWNER.with(Cell::get).is_some() || WAS_ADOPTED.with(Cell::get)
}

impl<S: Source> Lifecycle<S> {
    pub(super) fn id(&self) -> PoolId {
        let own = Arc::as_ptr(&self.termination.reaper).addr();
        let parent = (self.config.pool.as_ref()).map(|pool| Arc::as_ptr(&pool.reaper).addr());
        PoolId { own, parent }
    }

    /// Whether the caller is a thread of this pool or of its groups, and so must not wait for them all.
    pub(crate) fn is_own_thread(&self) -> bool {
        let is_own = |pool: PoolId| pool == self.id() || pool.parent == Some(self.id().own);
        let pools = [POOL.with(Cell::get), OWNER.with(Cell::get)];
        pools.into_iter().flatten().any(is_own) || self.is_in_factory()
    }

    pub(crate) fn as_own_thread(&self, f: impl FnOnce()) {
        let outer = POOL.with(|pool| pool.replace(Some(self.id())));
        f();
        POOL.with(|pool| pool.set(outer));
    }

    /// A worker's whole life, on this thread, from a confirmed reservation until the slot is vacant.
    pub(super) fn attach(
        &self,
        reservation: SlotReservation,
        mode: AttachUntil,
        first: Option<S::Job>,
    ) {
        let (source, slot) = (self.source(), reservation.slot);
        let worker = WorkerState::new(slot, mode);
        (worker.searching_as).set(reservation.is_searcher.then_some(Taker::BetweenJobs));
        let activity = self.monitor.activity(slot);
        let work = |local: &S::Local| {
            let worker = local.as_ref();
            if self.config.threads.on_start.is_some() && worker.is_searching() {
                // The hook may take long or fork, and nobody may count on this worker meanwhile.
                let mut locked = self.lock();
                locked.resign(worker);
                locked.pass_on_call();
            }
            self.run_hook(&self.config.threads.on_start, slot);
            let mut locked = self.lock();
            locked.update(|state| state.change(slot, |slot| slot.is_fresh = false));
            // In the same hold of the lock, so that a guest never takes a new worker for a busy one.
            if mode == AttachUntil::Retired && first.is_none() {
                self.start_searching(worker, Taker::BetweenJobs);
            }
            locked.wake_observers();
            drop(locked);
            self.work(&source, local, &activity, first);
            self.run_hook(&self.config.threads.on_exit, slot);
        };
        unwind::abort_on_unwind(|| {
            self.as_own_thread(|| {
                event!(self, slot, "worker started");
                activity.attend(|| source.attend(worker, work));
                event!(self, slot, "worker left");
                self.vacate(slot);
            });
        });
    }

    /// The one worker loop. It runs `first`, if there is one, and then other jobs until the worker has left.
    fn work(&self, source: &S, local: &S::Local, activity: &Activity, mut first: Option<S::Job>) {
        let (worker, measures_time) = (local.as_ref(), self.monitor.options.measures_time);
        let goes_on = || worker.mode != AttachUntil::MailboxEmpty && !self.idle.has_surplus();
        loop {
            let mut job = first.take().or_else(|| self.next_job(source, local));
            if job.is_some() {
                while job.is_some() {
                    activity.set_in_job(true, measures_time);
                    source.run(local, &mut job);
                    self.abort_if_inherited();
                    if goes_on() {
                        job = source.find(local, Look::Anywhere);
                    }
                }
                activity.set_in_job(false, measures_time);
            } else if self.park_idle(source, worker) == Next::Leave {
                return;
            } else if self.is_unstaffed() {
                self.stop_searching(source, worker);
                self.work_if_unstaffed();
            }
        }
    }

    #[inline(never)]
    fn next_job(&self, source: &S, local: &S::Local) -> Option<S::Job> {
        let worker = local.as_ref();
        source.flush_before_idle(local);
        let is_surplus = || self.idle.has_surplus() && !self.lock().may_start_job(worker.slot);
        let job = match worker.mode == AttachUntil::MailboxEmpty || is_surplus() {
            true => source.find(local, Look::Mail),
            false => self.search(worker, Taker::BetweenJobs, |look| source.find(local, look)),
        }?;
        self.stop_searching(source, worker);
        Some(job)
    }

    fn run_hook(&self, hook: &Option<ThreadHook>, slot: usize) {
        if let Some(hook) = hook {
            self.panics.contain(|| hook(slot));
        }
    }

    /// Frees the slot of a worker that has left, and finds a successor for work that came meanwhile.
    fn vacate(&self, slot: usize) {
        let mut locked = self.lock();
        locked.update(|state| state.vacate(slot));
        if self.source().has_mail(slot) {
            locked.notify_slot(slot);
        }
        locked.look_again();
        drop(locked);
        self.reconsider();
    }

    /// Gives `slot` to this thread [until it exits](AttachUntil::ThreadExit), and calls `disown`.
    pub(crate) fn adopt(&self, slot: usize) {
        WAS_ADOPTED.with(|adopted| adopted.set(true));
        self.lock()
            .update(|state| state.confirm(slot, Role::Adopted));
    }

    pub(crate) fn disown(&self, slot: usize) {
        self.vacate(slot);
        self.work_if_unstaffed();
    }

    #[inline]
    pub(crate) fn is_unstaffed(&self) -> bool {
        self.idle.unstaffed.load(Relaxed)
    }

    /// Does the work of threads that could not be started. Whoever may have tried to start one calls this
    /// where it is free to run jobs. A worker does so by the time it parks.
    #[inline]
    pub(crate) fn work_if_unstaffed(&self) {
        while self.is_unstaffed() {
            self.replace_missing_threads();
        }
    }

    #[cold]
    fn replace_missing_threads(&self) {
        let (source, mut locked) = (self.source(), self.lock());
        let state = locked.state();
        let is_orphaned =
            |&slot: &usize| state.slot(slot).status == Status::Vacant && source.has_mail(slot);
        if let Some(slot) = state.used().find(is_orphaned) {
            let reservation = locked.reserve_slot(slot);
            locked.update(|state| state.assign(slot, Role::Visitor));
            drop(locked);
            return self.attach(reservation, AttachUntil::MailboxEmpty, None);
        }
        self.idle.unstaffed.store(false, Relaxed);
        if !locked.state().is_staffed() && locked.needs_worker() {
            drop(locked);
            source.unstaffed();
        }
    }

    /// Works as one of the pool's workers until there is no work, if the limits allow one more.
    pub(crate) fn work_until_drained(&self) {
        let reservation = self.lock().reserve();
        if let Some(reservation) = reservation {
            self.confirm(reservation.slot);
            self.attach(reservation, AttachUntil::Drained, None);
        }
    }
}
