//! The jobs from outside a pool, and its submitted tasks, all in the order given.
//!
//! Tasks have a queue of their own, which a waiter passes over. The front of the other jobs' queue is lock-free, and
//! gives up only its first job. A job goes in the back, under a lock, if it may have to be picked out, or if a task or
//! a job in the back is ahead of it.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::iter;

use super::persist;
use super::tasks::{Stamp, Submitter, TaskQueue};
use crate::context::region::admits;
use crate::context::{Region, RegionRef};
use crate::spin::Contention;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Mutex, MutexGuard, deque};

/// An `install` or a scope that a task or a region waits for, and whose jobs come from outside the pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Caller(usize);

impl Caller {
    /// Tells the call by the address of something that lasts as long.
    pub(crate) fn at<T>(place: *const T) -> Self {
        Self(place.addr())
    }
}

/// Jobs in a row from one caller, or from none. Never empty, so the region is still open.
struct Run<J> {
    caller: Option<Caller>,
    region: RegionRef,
    /// The tasks before this stamp are older.
    stamp: Stamp,
    jobs: VecDeque<J>,
}

struct Back<J> {
    runs: VecDeque<Run<J>>,
    /// The callers that a spare is serving, or on its way to.
    served: Vec<Caller>,
}

impl<J> Back<J> {
    fn find_call_in(&self, waiter: &Region<'_>) -> Option<usize> {
        // SAFETY: `push_call` was promised that the region stays until its job is taken.
        (self.runs.iter()).position(|run| admits(Some(waiter), unsafe { run.region.get() }))
    }
}

pub(crate) struct Injector<J> {
    front: deque::Injector<J>,
    /// Locked after the tasks' outbox.
    back: Mutex<Back<J>>,
    /// The number of jobs in the back, written under the lock. A producer's `notify` orders it against the last look.
    back_len: AtomicUsize,
    pub(crate) tasks: TaskQueue<J>,
}

impl<J> Injector<J> {
    pub(crate) fn new() -> Self {
        let (runs, served) = (VecDeque::new(), Vec::new());
        Self {
            front: deque::Injector::default(),
            back: Mutex::new(Back { runs, served }),
            back_len: AtomicUsize::new(0),
            tasks: TaskQueue::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Back<J>> {
        probe!(LOCKS);
        self.back.lock()
    }

    /// `None` if the back is empty.
    #[inline]
    fn lock_if_used(&self) -> Option<MutexGuard<'_, Back<J>>> {
        self.has_back().then(|| self.lock())
    }

    #[inline]
    fn has_back(&self) -> bool {
        // Pairs with the store in `set_back_len`, to see the jobs and tasks that came before those in the back.
        self.back_len.load(Acquire) > 0
    }

    /// Under the lock.
    fn set_back_len(&self, len: usize) {
        self.back_len.store(len, Release);
    }

    /// Whether a job other than a task waits.
    #[inline]
    pub(crate) fn has_jobs(&self) -> bool {
        self.has_back() || !self.front.is_empty()
    }

    /// The jobs other than tasks.
    pub(crate) fn count_jobs(&self) -> usize {
        match self.has_jobs() {
            true => (self.back_len.load(Relaxed) + self.front.len()).max(1),
            false => 0,
        }
    }

    #[inline]
    pub(crate) fn push(&self, job: J) {
        if self.has_back() || !self.tasks.is_empty() {
            self.push_back(None, RegionRef::to(None), job);
        } else {
            self.front.push(job);
        }
    }

    /// # Safety
    /// `region` must stay until the job has been taken.
    pub(crate) unsafe fn push_call(&self, caller: Caller, region: Option<&Region<'_>>, job: J) {
        self.push_back(Some(caller), RegionRef::to(region), job);
    }

    #[inline(never)]
    fn push_back(&self, caller: Option<Caller>, region: RegionRef, job: J) {
        let (stamp, mut back) = (self.tasks.stamp(), self.lock());
        match back.runs.back_mut() {
            Some(run) if (run.caller, run.stamp) == (caller, stamp) => run.jobs.push_back(job),
            _ => {
                let jobs = VecDeque::from([job]);
                back.runs.push_back(Run {
                    caller,
                    region,
                    stamp,
                    jobs,
                });
            }
        }
        self.set_back_len(self.back_len.load(Relaxed) + 1);
    }

    /// The oldest job, or task whose submitter `admits` accepts.
    #[inline]
    pub(crate) fn take_any(
        &self,
        contention: &Contention,
        admits: impl Fn(Submitter) -> bool,
    ) -> Option<J> {
        // Read first, so that every task which is older than the back's first job is seen.
        let has_back = self.has_back();
        let is_oldest = |task| {
            let has_older = |back: MutexGuard<'_, Back<J>>| {
                back.runs.front().is_some_and(|run| run.stamp <= task)
            };
            self.front.is_empty() && !self.lock_if_used().is_some_and(has_older)
        };
        (self.tasks.take_if(contention, admits, is_oldest))
            .or_else(|| self.take_after_look(has_back))
    }

    /// The oldest job other than a task.
    #[inline]
    pub(crate) fn take_job(&self) -> Option<J> {
        self.take_after_look(self.has_back())
    }

    /// `had_back` was read before the front, so a job in the back overtakes none that came before it.
    #[inline]
    fn take_after_look(&self, had_back: bool) -> Option<J> {
        persist(|| self.front.steal())
            .or_else(|| had_back.then(|| self.take_at(&mut self.lock(), 0))?)
    }

    fn take_at(&self, back: &mut Back<J>, at: usize) -> Option<J> {
        let job = back.runs.get_mut(at)?.jobs.pop_front();
        if back.runs[at].jobs.is_empty() {
            back.runs.remove(at);
        }
        self.set_back_len(self.back_len.load(Relaxed) - 1);
        job
    }

    /// The oldest call that a waiter in `region` may run, whatever is ahead of it.
    #[inline]
    pub(crate) fn take_call_in(&self, region: &Region<'_>) -> Option<J> {
        let mut back = self.lock_if_used()?;
        let at = back.find_call_in(region)?;
        self.take_at(&mut back, at)
    }

    pub(crate) fn has_call_in(&self, region: &Region<'_>) -> bool {
        self.lock_if_used()
            .is_some_and(|back| back.find_call_in(region).is_some())
    }

    /// A caller that has no spare yet. It must now get one, or be released.
    pub(crate) fn claim_caller(&self) -> Option<Caller> {
        let Back { runs, served } = &mut *self.lock_if_used()?;
        let caller =
            (runs.iter().filter_map(|run| run.caller)).find(|caller| !served.contains(caller))?;
        served.push(caller);
        Some(caller)
    }

    pub(crate) fn release_caller(&self, caller: Caller) {
        self.lock().served.retain(|&other| other != caller);
    }

    /// The next job of a caller that was claimed. With none, the caller is released.
    pub(crate) fn take_claimed(&self, caller: Caller) -> Option<J> {
        let mut back = self.lock();
        let Some(at) = back.runs.iter().position(|run| run.caller == Some(caller)) else {
            back.served.retain(|&other| other != caller);
            return None;
        };
        self.take_at(&mut back, at)
    }

    /// Takes out every job and task that is no call.
    pub(crate) fn drain_plain(&self) -> Vec<J> {
        let mut jobs = Vec::from_iter(iter::from_fn(|| persist(|| self.front.steal())));
        jobs.append(&mut self.tasks.extract(|_| true));
        let mut back = self.lock();
        for run in back.runs.iter_mut().filter(|run| run.caller.is_none()) {
            jobs.extend(run.jobs.drain(..));
        }
        back.runs.retain(|run| !run.jobs.is_empty());
        self.set_back_len(back.runs.iter().map(|run| run.jobs.len()).sum());
        jobs
    }
}
