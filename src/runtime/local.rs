//! A worker's end of its own queues.
//!
//! A Chase-Lev deque gives up only the job at its end, so it holds only jobs that any worker may run.
//! The others go in the slot's region queues.

#![allow(unsafe_code)]

use std::mem;

use super::{Job, SpawnOrder, Submitter, Worker, queues};
use crate::context::region::admits;
use crate::context::{Context, Region};
use crate::job::forks::Forks;
use crate::job::{Class, Work};
use crate::unwind::unwind_guard;

/// How often a deque that keeps growing has its old buffers freed.
const COLLECT_EVERY: usize = 1 << 16;

/// A job in such a queue leaves a token among the worker's other jobs.
pub(crate) type Fifo = queues::Fifo<Job>;

/// Stands for the oldest job of its queue.
struct Token(*const Fifo);

// SAFETY: the pointer stands for a `&Fifo`, which is `Send`.
unsafe impl Send for Token {}

impl Work<Worker> for Token {
    const CLASS: Class = Class::Token;

    fn run(self, _: &Worker) {
        unreachable!("a worker redeems a token instead");
    }
}

/// Replaces a token by the oldest job of its queue. `shutdown_now` may have left none.
#[inline(never)]
pub(super) fn redeem(place: &mut Option<Job>) {
    if let Some(token) = place.take_if(|job| job.class() == Class::Token) {
        // SAFETY: only `Token` has this class, and `enqueue` was promised that the queue is still there.
        *place = unsafe { (*token.peek::<Token>().0).take() };
    }
}

impl Fifo {
    /// Queues `job`, and returns its token.
    ///
    /// # Safety
    /// This queue must stay until the token has taken a job from it.
    #[inline]
    pub(crate) unsafe fn enqueue(&self, job: Job) -> Job {
        self.push(job);
        // SAFETY: the caller's promise.
        unsafe { Job::new(Token(self)) }
    }
}

impl Worker {
    /// A deque that resizes runs what any crate has deferred to crossbeam-epoch. If that code calls back,
    /// it must leave the deque alone.
    #[inline]
    pub(super) fn uses_deque_for(&self, region: Option<&Region<'_>>) -> bool {
        region.is_none() && !self.is_using_deque.get()
    }

    /// Queues a job, and tells nobody. The private list must be empty, and the deque not in use.
    #[inline(always)]
    pub(super) fn push_deque(&self, job: Job) {
        // SAFETY: this is the slot's worker.
        let (deque, guard) = (unsafe { self.slot().own_deque() }, unwind_guard());
        self.is_using_deque.set(true);
        deque.push(job);
        if (deque.len() + 1) % COLLECT_EVERY == 0 {
            collect_garbage();
        }
        self.is_using_deque.set(false);
        mem::forget(guard);
    }

    /// # Safety
    /// `region` must stay until the job has been taken, and until this returns.
    // Always, or the job is copied just after it was written, which stalls the processor.
    #[inline(always)]
    pub(crate) unsafe fn push_in(&self, region: Option<&Region<'_>>, job: Job) {
        self.flush();
        if self.uses_deque_for(region) {
            self.push_deque(job);
        } else {
            // SAFETY: the caller's promise.
            unsafe { self.slot().regions.push(region, job) };
        }
        self.registry.announce(region);
    }

    /// Queues a detached job. In `Fifo` order, it starts after those that this worker has queued in that order.
    #[inline(always)]
    pub(crate) fn push(&self, order: SpawnOrder, mut job: Job) {
        if order == SpawnOrder::Fifo {
            // SAFETY: the slot's queue lasts as long as the pool whose workers run the token.
            job = unsafe { self.slot().fifo.enqueue(job) };
        }
        // SAFETY: there is no region to keep.
        unsafe { self.push_in(None, job) }
    }

    /// The newest job in the deque. The private list must be empty.
    #[inline(always)]
    pub(super) fn pop_deque(&self) -> Option<Job> {
        if self.is_using_deque.replace(true) {
            return None;
        }
        // No closure or `?`: a copy of the job just after `pop` has written it would stall the processor.
        let (slot, guard) = (self.slot(), unwind_guard());
        // SAFETY: this is the slot's worker.
        let job = unsafe { slot.own_deque() }.pop();
        mem::forget(guard);
        self.is_using_deque.set(false);
        job
    }

    /// This worker's newest job that a waiter in `region` may run.
    #[inline(always)]
    pub(crate) fn pop(&self, region: Option<&Region<'_>>) -> Option<Job> {
        if Forks::current().is_linked() || region.is_some() || self.slot().regions.len() > 0 {
            return self.pop_with_regions(region);
        }
        self.pop_deque()
    }

    /// The jobs of the region that the thread is in are newer than those in the deque.
    #[inline(never)]
    fn pop_with_regions(&self, region: Option<&Region<'_>>) -> Option<Job> {
        // The private list belongs to the thread's current worker.
        Self::with_current(|current| current.map(Self::flush));
        let regions = &self.slot().regions;
        let nearest = Context::with_current(|context| {
            let here = context.region.filter(|&here| admits(region, Some(here)))?;
            regions.pop(Some(here))
        });
        (nearest.or_else(|| region.is_none().then(|| self.pop_deque())?))
            .or_else(|| regions.pop(region))
    }

    #[inline]
    pub(crate) fn as_submitter(&self) -> Submitter {
        Submitter::Worker(self.index() as u32)
    }

    pub(super) fn take_own_task(&self) -> Option<Job> {
        let is_own = |submitter| submitter == self.as_submitter();
        (self.registry.injector.tasks).take_if(&self.contention, is_own, |_| true)
    }

    /// Whether this worker has forked or spawned work that nobody has started.
    pub(crate) fn has_pending_jobs(&self) -> bool {
        let slot = self.slot();
        Forks::current().has_private()
            || slot.queued() > slot.regions.len()
            || Context::with_current(|context| slot.regions.has_job_for(context.region))
    }
}

/// An outgrown buffer is freed two epochs later, and only a collection moves the epoch on.
#[cold]
fn collect_garbage() {
    (0..2).for_each(|_| crossbeam_epoch::pin().flush());
}
