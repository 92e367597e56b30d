//! Jobs under a lock, in runs that share a region. So a waiter can pick out a job without a look at each.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::mem;

use crate::context::{Region, RegionRef};
use crate::sync::Mutex;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{Acquire, Release};

/// The room that an empty queue keeps.
pub(super) const KEPT_JOBS: usize = 64;

/// Jobs of one region and one `tag`, oldest first. Never empty, so the region is still open.
pub(super) struct Run<J, T> {
    region: RegionRef,
    pub(super) tag: T,
    jobs: VecDeque<J>,
}

impl<J, T> Run<J, T> {
    #[inline]
    pub(super) fn region(&self) -> Option<&Region<'_>> {
        // SAFETY: `insert` was promised that the region stays until its jobs are taken.
        unsafe { self.region.get() }
    }
}

pub(super) type RunList<J, T = ()> = VecDeque<Run<J, T>>;

struct Table<J, T> {
    runs: RunList<J, T>,
    /// The buffer of the last run to empty, so that a stream of single jobs does not allocate.
    unused: VecDeque<J>,
}

pub(super) struct Runs<J, T = ()> {
    table: Mutex<Table<J, T>>,
    /// The number of jobs, written under the lock. A producer's `notify` orders it against the last look.
    len: AtomicUsize,
}

impl<J, T: PartialEq> Runs<J, T> {
    /// With room for a first run of so many jobs.
    pub(super) fn new(room: usize) -> Self {
        let runs = VecDeque::with_capacity(room.min(1));
        let unused = VecDeque::with_capacity(room);
        let (table, len) = (Mutex::new(Table { runs, unused }), AtomicUsize::new(0));
        Self { table, len }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        // Pairs with the stores in `insert` and `take`, to see what the thread that made them had done before.
        self.len.load(Acquire)
    }

    /// Queues `job` behind as many runs as `place` says. It joins the last of them, if that has its region and tag.
    ///
    /// # Safety
    /// `region` must stay until the job has been taken.
    pub(super) unsafe fn insert(
        &self,
        job: J,
        region: Option<&Region<'_>>,
        tag: T,
        place: impl FnOnce(&RunList<J, T>) -> usize,
    ) {
        let (region, Table { runs, unused }) = (RegionRef::to(region), &mut *self.table.lock());
        let mut end = place(runs);
        if end == 0 || runs[end - 1].region != region || runs[end - 1].tag != tag {
            let jobs = mem::take(unused);
            runs.insert(end, Run { region, tag, jobs });
            end += 1;
        }
        runs[end - 1].jobs.push_back(job);
        self.len.store(self.len() + 1, Release);
    }

    /// Takes no lock, and gives `None`, if there is no job.
    #[inline]
    pub(super) fn find<R>(&self, look: impl FnOnce(&RunList<J, T>) -> Option<R>) -> Option<R> {
        (self.len() > 0).then(|| look(&self.table.lock().runs))?
    }

    /// Takes jobs from the run that `choose` picks.
    #[inline]
    pub(super) fn take<R>(
        &self,
        choose: impl FnOnce(&RunList<J, T>) -> Option<usize>,
        remove: impl FnOnce(&mut VecDeque<J>) -> Option<R>,
    ) -> Option<R> {
        let table = &mut *(self.len() > 0).then(|| self.table.lock())?;
        let at = choose(&table.runs)?;
        let jobs = &mut table.runs[at].jobs;
        let (others, taken) = (self.len() - jobs.len(), remove(jobs));
        self.len.store(others + jobs.len(), Release);
        if jobs.is_empty() {
            table.unused = table.runs.remove(at)?.jobs;
            table.unused.shrink_to(KEPT_JOBS);
        }
        taken
    }

    /// Takes back the emptied buffer of a run that was taken whole.
    pub(super) fn reuse(&self, mut buffer: VecDeque<J>) {
        buffer.shrink_to(KEPT_JOBS);
        self.table.lock().unused = buffer;
    }
}
