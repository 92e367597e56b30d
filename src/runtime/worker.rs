//! What a thread keeps for itself while it works for a fork-join pool, and which worker a thread is.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::Arc;
use std::{iter, mem, ptr};

use super::steal_backoff::StealBackoff;
use super::{Job, Registry, Slot, enter, local};
use crate::clock::Instant;
use crate::context::{Context, Region, RegionRef};
use crate::job::Class;
use crate::job::scope_counter::Credit;
use crate::lifecycle::{AttachUntil, WorkerState};
use crate::spin::Contention;
use crate::sync::per_thread;
use crate::unwind::OnDrop;

pub(crate) struct Worker {
    pub(crate) registry: Arc<Registry>,
    slot: *const Slot,
    pub(super) state: WorkerState,
    pub(crate) credit: Credit,
    pub(super) is_using_deque: Cell<bool>,
    /// Whether the worker is inside `blocking`.
    pub(super) is_blocking: Cell<bool>,
    /// Where the next steal begins.
    pub(super) next_victim: Cell<usize>,
    pub(super) looks_since_job: Cell<u32>,
    pub(super) last_came_from_outside: Cell<bool>,
    pub(super) backoff: StealBackoff,
    pub(super) contention: Contention,
    /// When the worker last gave its core to a more urgent group.
    pub(super) last_yield: Cell<Option<Instant>>,
    /// The forks that the worker has published for want of the barrier.
    pub(super) forks_without_barrier: Cell<u32>,
    /// The worker that this thread was before it attached here, and the region that it was in.
    outer: *const Worker,
    outer_region: RegionRef,
}

per_thread! {
    static CURRENT: Cell<*const Worker> = Cell::new(ptr::null());
    /// The latest of the workers that this thread is. It leads to the others through `outer`.
    static INNERMOST: Cell<*const Worker> = Cell::new(ptr::null());
    static ADOPTED: Cell<Option<Adopted>> = Cell::new(None);
}

impl AsRef<WorkerState> for Worker {
    #[inline]
    fn as_ref(&self) -> &WorkerState {
        &self.state
    }
}

impl Worker {
    fn new(registry: &Arc<Registry>, state: WorkerState) -> Self {
        Self {
            slot: registry.slots.get_or_create(state.slot),
            registry: Arc::clone(registry),
            next_victim: Cell::new(state.slot),
            state,
            credit: Credit::default(),
            is_using_deque: Cell::new(false),
            is_blocking: Cell::new(false),
            looks_since_job: Cell::new(0),
            last_came_from_outside: Cell::new(false),
            backoff: StealBackoff::default(),
            contention: Contention::default(),
            last_yield: Cell::new(None),
            forks_without_barrier: Cell::new(0),
            outer: INNERMOST.with(Cell::get),
            outer_region: Context::with_current(|context| RegionRef::to(context.region)),
        }
    }

    /// Runs `f` with this thread's worker. In a forked child, a thread is no longer the worker it was.
    #[inline(always)]
    pub(crate) fn with_current<R>(f: impl FnOnce(Option<&Self>) -> R) -> R {
        // SAFETY: a worker is current only while `as_current` borrows it further up this stack, or
        // while `ADOPTED` owns it, which does not free it during an open call.
        let worker = unsafe { CURRENT.with(Cell::get).as_ref() };
        f(worker.filter(|worker| !worker.registry.lifecycle.is_inherited()))
    }

    /// Runs `f` with this thread's worker, if that is one of `registry`'s.
    #[inline(always)]
    pub(crate) fn with_current_in<R>(registry: &Registry, f: impl FnOnce(Option<&Self>) -> R) -> R {
        Self::with_current(|worker| f(worker.filter(|worker| worker.is_in(registry))))
    }

    #[inline]
    pub(crate) fn is_in(&self, registry: &Registry) -> bool {
        ptr::eq(&*self.registry, registry)
    }

    pub(super) fn is_current(&self) -> bool {
        ptr::eq(CURRENT.with(Cell::get), self)
    }

    /// On a worker of another pool, runs `f` with the worker of `registry` that the thread has set aside, if any.
    pub(crate) fn with_set_aside_in<R>(
        registry: &Registry,
        f: impl FnOnce(Option<&Self>) -> R,
    ) -> R {
        let is_in_pool = |worker: &&Self| worker.is_in(registry);
        Self::with_current(|current| f(current.and_then(|own| own.chain().find(is_in_pool))))
    }

    /// Maps this worker, and the others that take part in its waits, each with the region that it is in. There are
    /// others only if the thread has had to replace missing threads.
    pub(super) fn map_attached<'a, T>(
        &'a self,
        region: Option<&'a Region<'a>>,
        map: impl Fn(&'a Self, Option<&'a Region<'a>>) -> T + Clone,
    ) -> impl Iterator<Item = T> + Clone {
        let all = self.chain().scan(Some(region), |next, worker| {
            let region = (*next)?;
            // A thread that was handed to a pool serves that pool alone.
            *next = (worker.state.mode != AttachUntil::Retired)
                // SAFETY: the region is open further up this stack.
                .then(|| region.or(unsafe { worker.outer_region.get() }));
            Some((worker, region))
        });
        let others = all.filter(move |&(other, _)| !ptr::eq(other, self));
        (iter::once((self, region)).chain(others)).map(move |(worker, region)| map(worker, region))
    }

    /// This thread's workers, innermost first.
    fn chain(&self) -> impl Iterator<Item = &Self> + Clone {
        // SAFETY: each is borrowed by an `attend` further up this stack, or owned by `ADOPTED`. Any that
        // came after `self` are so for as long as `self` is borrowed from `with_current`.
        let follow = |worker: *const Self| unsafe { worker.as_ref() };
        iter::successors(follow(INNERMOST.with(Cell::get)), move |worker| {
            follow(worker.outer)
        })
        .filter(|worker| !worker.registry.lifecycle.is_inherited())
    }

    /// Makes the calling thread a worker while `work` runs, which must not unwind.
    pub(super) fn attend(registry: &Arc<Registry>, state: WorkerState, work: impl FnOnce(&Self)) {
        let worker = Self::new(registry, state);
        // A guest finds its slot marked.
        registry.slots.set_asleep(worker.index(), false);
        INNERMOST.with(|innermost| innermost.set(&worker));
        worker.as_current(|| {
            enter(&registry.root_context(), || {
                work(&worker);
                worker.run_leftovers();
            });
        });
        INNERMOST.with(|innermost| innermost.set(worker.outer));
    }

    /// Makes this the thread's worker while `f` runs.
    pub(crate) fn as_current<R>(&self, f: impl FnOnce() -> R) -> R {
        let _borrow = enter::Borrow::new();
        let outer = make_current(self);
        let _restore = OnDrop(|| _ = make_current(outer));
        f()
    }

    /// Makes the calling thread the worker of `index`, which the lifecycle has adopted, until it exits.
    pub(crate) fn adopt_current_thread(registry: &Arc<Registry>, index: usize) {
        let mut worker = Self::new(registry, WorkerState::new(index, AttachUntil::ThreadExit));
        (worker.outer, worker.outer_region) = (ptr::null(), RegionRef::to(None));
        let worker = Box::into_raw(Box::new(worker));
        // Only a forked child is adopted twice, and its stack may still refer to the inherited worker.
        mem::forget(ADOPTED.with(|adopted| adopted.replace(Some(Adopted(worker)))));
        INNERMOST.with(|innermost| innermost.set(worker));
        make_current(worker);
    }

    #[inline]
    pub(crate) fn slot(&self) -> &Slot {
        // SAFETY: the registry, which this keeps alive, never frees a slot.
        unsafe { &*self.slot }
    }

    #[inline]
    pub(crate) fn index(&self) -> usize {
        self.state.slot
    }

    /// Runs a job on top of whatever the thread is doing.
    #[inline(always)]
    pub(crate) fn run(&self, job: Job) {
        self.run_in_place(&mut Some(job));
    }

    #[inline(always)]
    pub(super) fn run_in_place(&self, job: &mut Option<Job>) {
        self.prepare_for(job);
        Job::run(job, self);
        // A child that was forked in this job may have unwound frames whose jobs are still queued.
        self.registry.lifecycle.abort_if_inherited();
    }

    #[inline(always)]
    pub(super) fn prepare_for(&self, job: &mut Option<Job>) {
        if job.as_ref().is_some_and(|job| job.class() == Class::Token) {
            local::redeem(job);
        }
        if job.as_ref().is_some_and(|job| job.class() != Class::Scoped) {
            self.credit.settle();
        }
        self.looks_since_job.set(0);
        self.yield_to_urgent_groups();
    }

    /// Lets go of all that others may be waiting for, before the worker searches or blocks.
    pub(super) fn flush_before_idle(&self) {
        self.credit.settle();
        self.open();
    }

    /// A worker's last act. If no successor may come for what it has queued, it runs that itself.
    fn run_leftovers(&self) {
        let registry = &self.registry;
        let may_be_last = match self.state.mode {
            AttachUntil::Return => false,
            AttachUntil::Drained if !registry.lifecycle.lock().state().is_staffed() => true,
            _ => registry.gate.is_closed(),
        };
        if may_be_last {
            iter::from_fn(|| self.pop(None).or_else(|| self.take_own_task()))
                .for_each(|job| self.run(job));
        }
    }
}

/// Makes `next` the thread's worker, with an empty private list, and returns the former.
fn make_current(next: *const Worker) -> *const Worker {
    Worker::with_current(|worker| worker.map(Worker::flush_before_idle));
    CURRENT.with(|current| current.replace(next))
}

/// Owns the worker that it points to.
struct Adopted(*mut Worker);

impl Drop for Adopted {
    fn drop(&mut self) {
        // `process::exit` runs this inside a job, whose frames other threads go on using.
        let is_in_use = enter::has_open_calls();
        Worker::with_current(|worker| worker.filter(|_| !is_in_use).map(Worker::run_leftovers));
        make_current(ptr::null());
        INNERMOST.with(|innermost| innermost.set(ptr::null()));
        if is_in_use {
            return;
        }
        // SAFETY: it came from `Box::into_raw`, and the thread no longer refers to it.
        let worker = unsafe { Box::from_raw(self.0) };
        if !worker.registry.lifecycle.is_inherited() {
            worker.registry.lifecycle.disown(worker.index());
        }
    }
}
