//! The jobs from outside a pool, and its submitted tasks, all in the order given.
//!
//! Tasks have a queue of their own, which a waiter passes over. The front of the other jobs' queue is lock-free, and
//! gives up only its first job. A job goes in the back, under a lock, if it may have to be picked out, or if a task or
//! a job in the back is ahead of it.

#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::iter;

use super::persist;
use super::runs::{Run, RunList, Runs};
use super::tasks::{Stamp, Submitter, TaskQueue};
use crate::context::Region;
use crate::context::region::admits;
use crate::spin::Contention;
use crate::sync::{Mutex, deque};

/// An `install` or a scope that a task or a region waits for, and whose jobs come from outside the pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Caller(usize);

impl Caller {
    /// Tells the call by the address of something that lasts as long.
    pub(crate) fn at<T>(place: *const T) -> Self {
        Self(place.addr())
    }
}

/// Where a run of jobs has come from, and when.
#[derive(PartialEq)]
struct Sender {
    caller: Option<Caller>,
    /// The tasks before this stamp are older.
    stamp: Stamp,
}

pub(crate) struct Injector<J> {
    front: deque::Injector<J>,
    /// Locked after the tasks' outbox, and after `served`.
    back: Runs<J, Sender>,
    /// The callers that a spare is serving, or on its way to.
    served: Mutex<Vec<Caller>>,
    pub(crate) tasks: TaskQueue<J>,
}

impl<J> Injector<J> {
    pub(crate) fn new() -> Self {
        Self {
            front: deque::Injector::default(),
            back: Runs::new(0),
            served: Mutex::default(),
            tasks: TaskQueue::new(),
        }
    }

    /// Whether a job other than a task waits.
    #[inline]
    pub(crate) fn has_jobs(&self) -> bool {
        self.back.len() > 0 || !self.front.is_empty()
    }

    /// The jobs other than tasks.
    pub(crate) fn count_jobs(&self) -> usize {
        self.back.len() + self.front.len()
    }

    #[inline]
    pub(crate) fn push(&self, job: J) {
        if self.back.len() > 0 || !self.tasks.is_empty() {
            // SAFETY: there is no region to keep.
            unsafe { self.push_back(None, None, job) };
        } else {
            self.front.push(job);
        }
    }

    /// # Safety
    /// `region` must stay until the job has been taken.
    #[inline(never)]
    pub(crate) unsafe fn push_back(
        &self,
        caller: Option<Caller>,
        region: Option<&Region<'_>>,
        job: J,
    ) {
        probe!(LOCKS);
        let stamp = self.tasks.stamp();
        // SAFETY: the caller's promise.
        unsafe { (self.back).insert(job, region, Sender { caller, stamp }, VecDeque::len) };
    }

    /// The oldest job, or task whose submitter `admits` accepts.
    #[inline]
    pub(crate) fn take_any(
        &self,
        contention: &Contention,
        admits: impl Fn(Submitter) -> bool,
    ) -> Option<J> {
        // Read first, so that every task which is older than the back's first job is seen.
        let had_back = self.back.len() > 0;
        let first_stamp = || self.back.find(|runs| Some(runs.front()?.tag.stamp));
        let is_oldest = |task| self.front.is_empty() && first_stamp().is_none_or(|job| task < job);
        (self.tasks.take_if(contention, admits, is_oldest))
            .or_else(|| self.take_after_look(had_back))
    }

    /// The oldest job other than a task.
    #[inline]
    pub(crate) fn take_job(&self) -> Option<J> {
        self.take_after_look(self.back.len() > 0)
    }

    /// `had_back` was read before the front, so a job in the back overtakes none that came before it.
    #[inline]
    fn take_after_look(&self, had_back: bool) -> Option<J> {
        persist(|| self.front.steal()).or_else(|| had_back.then(|| self.take_first(|_| true))?)
    }

    /// The oldest job of the first run in the back that `is_wanted`.
    fn take_first(&self, is_wanted: impl FnMut(&Run<J, Sender>) -> bool) -> Option<J> {
        let first = |runs: &RunList<J, Sender>| {
            probe!(LOCKS);
            runs.iter().position(is_wanted)
        };
        self.back.take(first, VecDeque::pop_front)
    }

    /// The oldest call that a waiter in `region` may run, whatever is ahead of it.
    pub(crate) fn take_call_in(&self, region: &Region<'_>) -> Option<J> {
        self.take_first(|run| admits(Some(region), run.region()))
    }

    pub(crate) fn has_call_in(&self, region: &Region<'_>) -> bool {
        let is_call = |run: &Run<J, Sender>| admits(Some(region), run.region());
        (self.back.find(|runs| runs.iter().position(is_call))).is_some()
    }

    /// A caller that has no spare yet. It must now get one, or be released.
    pub(crate) fn claim_caller(&self) -> Option<Caller> {
        let mut served = (self.back.len() > 0).then(|| self.served.lock())?;
        let unserved = |run: &Run<J, Sender>| run.tag.caller.filter(|each| !served.contains(each));
        (self.back.find(|runs| runs.iter().find_map(unserved))).inspect(|&new| served.push(new))
    }

    pub(crate) fn release_caller(&self, caller: Caller) {
        self.served.lock().retain(|&other| other != caller);
    }

    /// The next job of a caller that was claimed. With none, the caller is released.
    pub(crate) fn take_claimed(&self, caller: Caller) -> Option<J> {
        let mut served = self.served.lock();
        let job = self.take_first(|run| run.tag.caller == Some(caller));
        served.retain(|&other| other != caller || job.is_some());
        job
    }

    /// Takes out every job and task that is no call.
    pub(crate) fn drain_plain(&self) -> Vec<J> {
        let front = iter::from_fn(|| persist(|| self.front.steal()));
        let back = iter::from_fn(|| self.take_first(|run| run.tag.caller.is_none()));
        (front.chain(self.tasks.extract(|_| true)).chain(back)).collect()
    }
}
