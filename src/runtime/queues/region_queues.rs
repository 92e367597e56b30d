//! A slot's jobs that cannot go in its deque, under a lock of the slot's own.
//!
//! Those are the jobs of regions, which a waiter must be able to pick out, and the few that are queued
//! while the deque cannot be used: by a rescuer, or from inside the deque's garbage collection.

#![allow(unsafe_code)]

use std::collections::VecDeque;

use super::runs::{KEPT_JOBS, RunList, Runs};
use crate::context::region::{admits, depth};
use crate::context::{Region, RegionRef};

/// One run for each region, by depth, so that a waiter need not look at the regions around its own.
pub(crate) struct RegionQueues<J>(Runs<J>);

fn first_at_depth<J>(runs: &RunList<J>, wanted: usize) -> usize {
    runs.partition_point(|run| depth(run.region()) < wanted)
}

/// The positions of the runs that are at least as deep as `region`, deepest first.
fn inner<J>(runs: &RunList<J>, region: Option<&Region<'_>>) -> impl Iterator<Item = usize> {
    let wanted = depth(region);
    ((0..runs.len()).rev()).take_while(move |&at| depth(runs[at].region()) >= wanted)
}

fn position_of<J>(runs: &RunList<J>, region: Option<&Region<'_>>) -> Option<usize> {
    inner(runs, region).find(|&at| RegionRef::to(runs[at].region()) == RegionRef::to(region))
}

fn innermost_for<J>(runs: &RunList<J>, waiter: Option<&Region<'_>>) -> Option<usize> {
    inner(runs, waiter).find(|&at| admits(waiter, runs[at].region()))
}

impl<J> RegionQueues<J> {
    /// With room for a rescue, so that `join` does not allocate even then.
    pub(super) fn new() -> Self {
        Self(Runs::new(KEPT_JOBS))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// # Safety
    /// `region` must stay until the job has been taken.
    pub(crate) unsafe fn push(&self, region: Option<&Region<'_>>, job: J) {
        let place = |runs: &RunList<J>| match position_of(runs, region) {
            Some(own) => own + 1,
            None => first_at_depth(runs, depth(region) + 1),
        };
        // SAFETY: the caller's promise.
        unsafe { self.0.insert(job, region, (), place) };
    }

    /// The newest job that a waiter in `region` may run.
    #[inline]
    pub(crate) fn pop(&self, region: Option<&Region<'_>>) -> Option<J> {
        (self.0).take(|runs| innermost_for(runs, region), VecDeque::pop_back)
    }

    /// The newest job of `region` itself.
    pub(crate) fn pop_of(&self, region: Option<&Region<'_>>) -> Option<J> {
        (self.0).take(|runs| position_of(runs, region), VecDeque::pop_back)
    }

    /// The oldest job that a waiter in `region` may run, if `is_next` says so under the lock.
    #[inline]
    pub(crate) fn steal(
        &self,
        region: Option<&Region<'_>>,
        is_next: impl Fn() -> bool,
    ) -> Option<J> {
        let outermost = |runs: &RunList<J>| {
            let mut inner = first_at_depth(runs, depth(region))..runs.len();
            (inner.find(|&at| admits(region, runs[at].region()))).filter(|_| is_next())
        };
        self.0.take(outermost, VecDeque::pop_front)
    }

    /// Passes the jobs that belong to no region to `push`, oldest first and outside the lock. `None` if there are none.
    /// They leave all at once, so that no thief takes a newer job meanwhile.
    #[inline]
    pub(crate) fn move_rescued(&self, push: impl FnMut(J)) -> Option<()> {
        let first = |runs: &RunList<J>| runs.front()?.region().is_none().then_some(0);
        let mut jobs = self.0.take(first, |jobs| Some(std::mem::take(jobs)))?;
        jobs.drain(..).for_each(push);
        self.0.reuse(jobs);
        Some(())
    }

    pub(crate) fn has_job_for(&self, region: Option<&Region<'_>>) -> bool {
        self.0.find(|runs| innermost_for(runs, region)).is_some()
    }
}
