//! The one wait loop, and the yields. While blocked, a thread runs jobs for each pool that it is attached to.
//!
//! Those jobs run on top of the wait. So the loop's own frame is small, and the search and the parking have returned
//! by the time that a job starts.

#![allow(unsafe_code)]

use std::ptr;

use super::find::{Policy, Reach};
use super::worker::Attached;
use super::{Borrow, Job, Registry, Worker};
use crate::clock::Deadline;
use crate::context::{Context, Region};
use crate::job::latch::Latch;
use crate::lifecycle::{AttachUntil, Look, ParkKind, Taker};
use crate::park::{Parker, Sleepers, Wakeup};
use crate::spin;
use crate::sys::stack;
use crate::unwind::{self, AbortOnUnwind};

/// How often a thread that is no worker yields before it parks.
const OUTSIDE_YIELDS: u32 = 8;

/// What a thread waits for.
pub(crate) enum Wait<'a> {
    /// Jobs of a pool.
    Jobs {
        pool: &'a Registry,
        latch: &'a Latch,
        limit: Limit<'a>,
    },
    /// A task with a handle, or room in an executor. A job that the waiter ran meanwhile could wait for the
    /// waiter's own task, and lie on top of it for ever. So the waiter runs only broadcasts.
    Task {
        wakeup: &'a Wakeup,
        deadline: Deadline,
    },
}

/// Which jobs a wait may start.
#[derive(Clone, Copy)]
pub(crate) enum Limit<'a> {
    /// Any that `isolate` allows.
    Isolation,
    /// Those of a region that was opened for this wait, and broadcasts.
    Region(&'a Region<'a>),
    Broadcasts,
}

impl<'a> Limit<'a> {
    #[inline]
    pub(crate) fn to(own_region: Option<&'a Region<'a>>) -> Self {
        own_region.map_or(Self::Isolation, Self::Region)
    }

    /// For a wait that depends on no queued job, and so need start none when the stack is short.
    #[inline]
    pub(super) fn by_stack() -> Self {
        if stack::is_short() {
            Self::Broadcasts
        } else {
            Self::Isolation
        }
    }

    /// The policy for a thread that is in `region`.
    #[inline]
    fn policy(self, region: Option<&'a Region<'a>>, reach: Reach) -> Policy<'a> {
        let (region, reach) = match self {
            Self::Isolation => (region.and_then(Region::isolating), reach),
            Self::Region(own) => (Some(own), reach),
            Self::Broadcasts => (region, Reach::Broadcasts),
        };
        Policy { region, reach }
    }
}

/// Waits for a loop's helpers. A worker runs only broadcasts and the jobs of its current region meanwhile.
pub(crate) fn wait_for_loop(latch: &Latch) {
    let borrow = Borrow::new();
    Worker::with_current(|worker| match worker {
        Some(worker) => {
            let (pool, limit) = (&*worker.registry, Limit::to(borrow.context().region));
            Wait::Jobs { pool, latch, limit }.run();
        }
        None => wait_outside(latch),
    });
}

#[inline(never)]
fn wait_outside(latch: &Latch) {
    if spin::spin(OUTSIDE_YIELDS, || latch.is_set().then_some(())).is_none() {
        let parker = Parker::current();
        // SAFETY: the parker stays until the latch is set.
        unsafe { latch.arm(&parker) };
        while !latch.is_set() {
            parker.park(None);
        }
    }
}

#[cold]
fn run_set_aside(worker: &Worker, job: &mut Option<Job>) {
    worker.as_current(|| worker.run_in_place(job));
}

impl<'a> Wait<'a> {
    /// Returns when the wait is over. Never unwinds.
    #[inline(always)]
    pub(crate) fn run(&self) {
        let (_borrow, guard) = (Borrow::new(), AbortOnUnwind);
        let (mut job, mut parker) = (None, None);
        // SAFETY: the thread's workers outlast a `Borrow`.
        while let Some(worker) = unsafe { self.next_job(&mut job, &mut parker).as_ref() } {
            match worker.is_current() {
                true => worker.run_in_place(&mut job),
                false => run_set_aside(worker, &mut job),
            }
        }
        guard.disarm();
    }

    #[inline]
    fn is_over(&self) -> bool {
        match self {
            Self::Jobs { latch, .. } => latch.is_set(),
            Self::Task { wakeup, deadline } => wakeup.is_woken() || deadline.has_passed(),
        }
    }

    #[inline]
    fn policy(&self, each: Attached<'a>) -> Policy<'a> {
        match self {
            Self::Jobs { limit, .. } => limit.policy(each.region, Reach::Jobs),
            Self::Task { .. } => Limit::Broadcasts.policy(each.region, Reach::Jobs),
        }
    }

    /// Finds a `job`, and returns the worker that is to run it, or null once the wait is over. `parker` must stay in
    /// place until then.
    #[inline(never)]
    fn next_job(&self, job: &mut Option<Job>, parker: &mut Option<Parker>) -> *const Worker {
        let borrow = Borrow::new();
        Worker::with_current(|worker| {
            let Some(worker) = worker else {
                self.wait_outside();
                return ptr::null();
            };
            let workers = worker.attached(borrow.context().region);
            let is_alone = workers.clone().nth(1).is_none();
            let mut finder = None;
            while finder.is_none() && !self.is_over() {
                finder = workers.clone().find(|&each| {
                    *job = self.search(each, is_alone);
                    job.is_some()
                });
                if finder.is_none() && !self.is_over() {
                    self.park(workers.clone(), parker);
                }
            }
            for Attached { worker, .. } in workers {
                worker.stop_searching();
                if finder.is_none() {
                    worker.resume_own_work();
                }
            }
            finder.map_or(ptr::null(), |each| each.worker)
        })
    }

    fn wait_outside(&self) {
        match self {
            Self::Jobs { latch, .. } => wait_outside(latch),
            Self::Task { wakeup, deadline } => {
                while !self.is_over() {
                    wakeup.parker.park(deadline.timeout());
                }
            }
        }
    }

    /// Looks for a job until there is one, or the wait is over, or it is time to park.
    #[inline]
    fn search(&self, each: Attached<'_>, is_alone: bool) -> Option<Job> {
        let (worker, policy) = (each.worker, Wait::policy(self, each));
        if let job @ Some(_) = worker.find(policy, Look::Anywhere) {
            return job;
        }
        if worker.is_current() {
            worker.flush_before_idle();
        }
        let poll = |look| match self.is_over() {
            true => Some(None),
            false => worker.find(policy, look).map(Some),
        };
        let search = || {
            if policy.takes_any_job() {
                // A thread that is two searchers of one pool is never the last.
                (worker
                    .registry
                    .lifecycle
                    .search(&worker.state, Taker::Any, poll))
                .or_else(|| (!is_alone).then(|| poll(Look::Last))?)
            } else if policy.reach == Reach::Broadcasts {
                None
            } else {
                (worker.state.spin(|| poll(Look::Anywhere))).or_else(|| poll(Look::Last))
            }
        };
        worker.state.as_waiter(search).flatten()
    }

    fn is_for_another_pool(&self, worker: &Worker) -> bool {
        matches!(self, Self::Jobs { pool, .. } if !worker.is_in(pool))
    }

    fn park_kind(&self, each: Attached<'_>) -> ParkKind {
        let takes_any_job = Wait::policy(self, each).takes_any_job();
        match self {
            _ if takes_any_job && self.is_for_another_pool(each.worker) => ParkKind::Calling,
            _ if takes_any_job => ParkKind::Helping,
            Self::Jobs {
                limit: Limit::Isolation,
                ..
            } if self.is_for_another_pool(each.worker) => ParkKind::Blocked,
            _ => ParkKind::Restricted,
        }
    }

    /// Whether spares must serve the calls that the waiter may not run: what it waits for could depend on them.
    fn relays_calls(&self, each: Attached<'_>) -> bool {
        match self {
            Self::Jobs { .. } => {
                self.is_for_another_pool(each.worker) && self.park_kind(each) != ParkKind::Calling
            }
            // Under `isolate` the waiter may hold a lock, at which a spare that takes any job gets stuck.
            Self::Task { .. } => {
                each.region.and_then(Region::isolating).is_some() || !each.worker.is_blocking.get()
            }
        }
    }

    /// The lists by which producers wake a waiter that is not counted on for just any job.
    fn sleepers<'w>(&self, each: Attached<'w>) -> impl Iterator<Item = &'w Sleepers> + use<'w> {
        let (registry, policy) = (&each.worker.registry, Wait::policy(self, each));
        let region = policy.region.filter(|_| policy.reach != Reach::Broadcasts);
        let calls = self.relays_calls(each).then_some(&registry.call_sleepers);
        calls
            .into_iter()
            .chain(region.map(|region| registry.sleepers_in(region)))
    }

    /// Signs up with all that could end the sleep, looks once more, and sleeps.
    #[inline(never)]
    fn park<'w>(
        &self,
        workers: impl Iterator<Item = Attached<'w>> + Clone,
        parker: &mut Option<Parker>,
    ) {
        let (parker, deadline) = match self {
            Self::Jobs { latch, .. } => {
                let parker = match parker {
                    Some(armed) => armed,
                    None => {
                        let parker = &*parker.insert(Parker::current());
                        // SAFETY: `run` keeps the parker in place until the latch is set.
                        unsafe { latch.arm(parker) };
                        parker
                    }
                };
                (parker, Deadline::Never)
            }
            Self::Task { wakeup, deadline } => (&wakeup.parker, *deadline),
        };
        let waits = Parker::waits_begun();
        for each in workers.clone() {
            self.sleepers(each)
                .for_each(|sleepers| sleepers.add(parker));
            (each.worker.registry.lifecycle).begin_park(
                &each.worker.state,
                self.park_kind(each),
                parker,
            );
        }
        let is_unstaffed = |each: Attached<'_>| each.worker.registry.lifecycle.is_unstaffed();
        if !(workers.clone())
            .any(|each| each.worker.may_find(Wait::policy(self, each)) || is_unstaffed(each))
        {
            let relaying = workers.clone().filter(|&each| self.relays_calls(each));
            relaying.for_each(|each| each.worker.relay_calls(parker));
            // Starting a thread can run foreign code. If that has waited too, it may have used up a wake-up.
            if Parker::waits_begun() == waits && !self.is_over() {
                parker.park(deadline.timeout());
            }
        }
        for each in workers.clone() {
            each.worker.registry.lifecycle.end_park(&each.worker.state);
            self.sleepers(each)
                .for_each(|sleepers| sleepers.remove(parker));
        }
        if workers.clone().any(is_unstaffed) {
            workers
                .clone()
                .for_each(|each| each.worker.stop_searching());
            workers.for_each(|each| each.worker.registry.lifecycle.work_if_unstaffed());
        }
    }
}

impl Worker {
    /// Waits for a scope of this worker's pool. `own_region` is the region that was opened for the scope, if any.
    #[inline(always)]
    pub(crate) fn wait_for_scope(&self, latch: &Latch, own_region: Option<&Region<'_>>) {
        let mut job = None;
        while self.pop_for_scope(latch, own_region, &mut job) {
            Job::run(&mut job, self);
        }
    }

    /// Pops a `job`, and gets ready for it. With none left, waits for the latch and returns `false`.
    #[inline(never)]
    fn pop_for_scope(
        &self,
        latch: &Latch,
        own_region: Option<&Region<'_>>,
        job: &mut Option<Job>,
    ) -> bool {
        self.registry.lifecycle.abort_if_inherited();
        if latch.is_set() {
            self.resume_own_work();
            return false;
        }
        let limit = Limit::to(own_region);
        *job = Context::with_current(|context| {
            self.pop(limit.policy(context.region, Reach::Jobs).region)
        });
        if job.is_none() {
            self.wait_for_thieves(latch, limit);
            return false;
        }
        self.prepare_for(job);
        true
    }

    #[inline(never)]
    pub(super) fn wait_for_thieves(&self, latch: &Latch, limit: Limit<'_>) {
        let pool = &*self.registry;
        Wait::Jobs { pool, latch, limit }.run();
    }

    /// Runs one of the pool's jobs, and says whether there was one.
    pub(crate) fn yield_now(&self) -> bool {
        // A caller that polls never parks, so nothing else would get it the forks of a blocked worker.
        self.yield_to(|policy| {
            (self.find(policy, Look::Anywhere)).or_else(|| self.find(policy, Look::Last))
        })
    }

    /// Like `yield_now`, for this worker's own jobs.
    pub(crate) fn yield_local(&self) -> bool {
        self.yield_to(|policy| {
            let own = (policy.reach != Reach::Broadcasts).then(|| self.pop(policy.region));
            let task = || (policy.takes_tasks()).then(|| self.take_own_task())?;
            (own.flatten().or_else(|| self.find(policy, Look::Mail))).or_else(task)
        })
    }

    fn yield_to(&self, find: impl FnOnce(Policy<'_>) -> Option<Job>) -> bool {
        let borrow = Borrow::new();
        unwind::abort_on_unwind(|| {
            let job = find(Limit::by_stack().policy(borrow.context().region, Reach::JobsAndTasks));
            let has_run = job.map(|job| self.run(job)).is_some();
            self.resume_own_work();
            self.registry.lifecycle.work_if_unstaffed();
            has_run
        })
    }

    fn stop_searching(&self) {
        (self.registry.lifecycle).stop_searching(&self.registry, &self.state);
    }

    /// Follows the jobs that a wait or a yield has run.
    #[inline]
    fn resume_own_work(&self) {
        self.credit.settle();
        // An adopted thread never goes idle, which is when a worker would see that the pool has drained.
        if self.state.mode() == AttachUntil::ThreadExit && self.registry.gate.is_closed() {
            self.registry.lifecycle.reconsider();
        }
    }
}
