//! A slot's jobs that cannot go in its deque, under a lock of the slot's own.
//!
//! Those are the jobs of regions, which a waiter must be able to pick out, and the few that are queued
//! while the deque cannot be used: by a rescuer, or from inside the deque's garbage collection.

#![allow(unsafe_code)]

use std::collections::VecDeque;

use crate::context::region::{admits, depth};
use crate::context::{Region, RegionRef};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;

/// The room that an empty table keeps.
const KEPT_ENTRIES: usize = 64;

/// The jobs of one region, or of none, oldest first. Never empty, so the region is still open.
struct RegionQueue<J> {
    region: RegionRef,
    jobs: VecDeque<J>,
}

impl<J> RegionQueue<J> {
    #[inline]
    fn region(&self) -> Option<&Region<'_>> {
        // SAFETY: `push` was promised that the region stays until its jobs are taken.
        unsafe { self.region.get() }
    }
}

struct Table<J> {
    /// By the depth of their regions, so that a waiter need not look at those around its own.
    queues: VecDeque<RegionQueue<J>>,
    /// The buffer of the last queue to empty, so that a stream of single jobs does not allocate.
    unused: VecDeque<J>,
}

impl<J> Table<J> {
    /// The positions of the queues that are at least as deep as `region`, deepest first.
    #[inline]
    fn inner(&self, region: Option<&Region<'_>>) -> impl Iterator<Item = usize> {
        let wanted = depth(region);
        let positions = (0..self.queues.len()).rev();
        positions.take_while(move |&at| depth(self.queues[at].region()) >= wanted)
    }

    #[inline]
    fn position_of(&self, region: Option<&Region<'_>>) -> Option<usize> {
        (self.inner(region)).find(|&at| self.queues[at].region == RegionRef::to(region))
    }

    #[inline]
    fn innermost_for(&self, waiter: Option<&Region<'_>>) -> Option<usize> {
        (self.inner(waiter)).find(|&at| admits(waiter, self.queues[at].region()))
    }

    fn outermost_for(&self, waiter: Option<&Region<'_>>) -> Option<usize> {
        (self.first_at_depth(depth(waiter))..self.queues.len())
            .find(|&at| admits(waiter, self.queues[at].region()))
    }

    fn first_at_depth(&self, wanted: usize) -> usize {
        (self.queues).partition_point(|queue| depth(queue.region()) < wanted)
    }
}

pub(crate) struct RegionQueues<J> {
    table: Mutex<Table<J>>,
    /// The number of jobs. A producer's `notify` orders it against the last look.
    len: AtomicUsize,
}

impl<J> RegionQueues<J> {
    /// With room for a rescue, so that `join` does not allocate even then.
    pub(super) fn new() -> Self {
        let (queues, unused) = (
            VecDeque::with_capacity(1),
            VecDeque::with_capacity(KEPT_ENTRIES),
        );
        let (table, len) = (Mutex::new(Table { queues, unused }), AtomicUsize::new(0));
        Self { table, len }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// # Safety
    /// `region` must stay until the job has been taken.
    pub(crate) unsafe fn push(&self, region: Option<&Region<'_>>, job: J) {
        let table = &mut *self.table.lock();
        let at = table.position_of(region).unwrap_or_else(|| {
            let at = table.first_at_depth(depth(region) + 1);
            let (region, jobs) = (RegionRef::to(region), std::mem::take(&mut table.unused));
            table.queues.insert(at, RegionQueue { region, jobs });
            at
        });
        table.queues[at].jobs.push_back(job);
        self.len.store(self.len() + 1, Relaxed);
    }

    /// The newest job that a waiter in `region` may run.
    #[inline]
    pub(crate) fn pop(&self, region: Option<&Region<'_>>) -> Option<J> {
        self.take(|table| table.innermost_for(region), VecDeque::pop_back)
    }

    /// The newest job of `region` itself.
    pub(crate) fn pop_of(&self, region: Option<&Region<'_>>) -> Option<J> {
        self.take(|table| table.position_of(region), VecDeque::pop_back)
    }

    /// The oldest job that a waiter in `region` may run.
    #[inline]
    pub(crate) fn steal(&self, region: Option<&Region<'_>>) -> Option<J> {
        self.take(|table| table.outermost_for(region), VecDeque::pop_front)
    }

    /// The oldest job that belongs to no region.
    #[inline]
    pub(super) fn steal_rescued(&self) -> Option<J> {
        let first = |table: &Table<J>| table.queues.front()?.region().is_none().then_some(0);
        self.take(first, VecDeque::pop_front)
    }

    pub(crate) fn has_job_for(&self, region: Option<&Region<'_>>) -> bool {
        self.len() > 0 && self.table.lock().innermost_for(region).is_some()
    }

    #[inline]
    fn take(
        &self,
        choose: impl FnOnce(&Table<J>) -> Option<usize>,
        remove: impl FnOnce(&mut VecDeque<J>) -> Option<J>,
    ) -> Option<J> {
        if self.len() == 0 {
            return None;
        }
        let table = &mut *self.table.lock();
        let at = choose(table)?;
        let job = remove(&mut table.queues[at].jobs)?;
        self.len.store(self.len() - 1, Relaxed);
        if table.queues[at].jobs.is_empty() {
            table.unused = table.queues.remove(at)?.jobs;
            table.unused.shrink_to(KEPT_ENTRIES);
        }
        Some(job)
    }
}
