//! The one wait loop, and the yields. While blocked, a thread runs jobs for each pool that it is attached to.
//!
//! Those jobs run on top of the wait. So the loop's own frame is small, and the search and the parking have returned
//! by the time that a job starts.

#![allow(unsafe_code)]

use std::time::Duration;
use std::{mem, ptr};

use super::find::{Policy, Reach};

use super::{Borrow, Job, Registry, Worker};
use crate::clock::Deadline;
use crate::context::{Context, Region};
use crate::job::latch::Latch;
use crate::lifecycle::{AttachUntil, Lifecycle, Look, ParkKind, Taker};
use crate::park::{Parker, Sleepers, Wakeup};
use crate::spin;
use crate::sys::stack;
use crate::unwind::{self, unwind_guard};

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

/// What [`yield_now`](crate::yield_now) or [`yield_local`](crate::yield_local) did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    /// It ran a job.
    Executed,
    /// It found no job that it could run.
    Idle,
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
        match stack::is_short() {
            true => Self::Broadcasts,
            false => Self::Isolation,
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

#[cold]
fn run_set_aside(worker: &Worker, job: &mut Option<Job>) {
    worker.as_current(|| worker.run_in_place(job));
}

impl Wait<'_> {
    /// Returns when the wait is over. Never unwinds.
    #[inline(always)]
    pub(crate) fn run(&self) {
        let (_borrow, guard) = (Borrow::new(), unwind_guard());
        let (mut job, mut parker) = (None, None);
        // SAFETY: the thread's workers outlast a `Borrow`.
        while let Some(worker) = unsafe { self.next_job(&mut job, &mut parker).as_ref() } {
            match worker.is_current() {
                true => worker.run_in_place(&mut job),
                false => run_set_aside(worker, &mut job),
            }
        }
        mem::forget(guard);
    }

    #[inline]
    fn is_over(&self) -> bool {
        match self {
            Self::Jobs { latch, .. } => latch.is_set(),
            Self::Task { wakeup, deadline } => wakeup.is_woken() || deadline.has_passed(),
        }
    }

    /// Finds a `job`, and returns the worker that is to run it, or null once the wait is over. `parker` must stay in
    /// place until then.
    #[inline(never)]
    fn next_job(&self, job: &mut Option<Job>, parker: &mut Option<Parker>) -> *const Worker {
        let borrow = Borrow::new();
        Worker::with_current(|worker| {
            let Some(worker) = worker else {
                self.wait_outside(parker);
                return ptr::null();
            };
            let waiters = worker.map_attached(borrow.context().region, |worker, region| Waiter {
                wait: self,
                worker,
                policy: self.limit().policy(region, Reach::Jobs),
            });
            let is_alone = waiters.clone().nth(1).is_none();
            while !self.is_over() {
                for waiter in waiters.clone() {
                    *job = waiter.search(is_alone);
                    if job.is_some() {
                        waiters.for_each(|each| each.stop_searching());
                        return ptr::from_ref(waiter.worker);
                    }
                }
                if !self.is_over() {
                    self.park(waiters.clone(), self.arm(parker));
                }
            }
            for waiter in waiters {
                waiter.stop_searching();
                waiter.worker.resume_own_work();
            }
            ptr::null()
        })
    }

    /// The wait of a thread that is no worker.
    fn wait_outside(&self, own: &mut Option<Parker>) {
        let is_over = |_| self.is_over().then_some(());
        if matches!(self, Self::Task { .. }) || spin::spin(OUTSIDE_YIELDS, is_over).is_none() {
            let parker = self.arm(own);
            while !self.is_over() {
                parker.park(self.timeout());
            }
        }
    }

    /// Has the end of the wait wake the returned parker. The wait may be over by then, with no wake-up.
    fn arm<'a>(&'a self, own: &'a mut Option<Parker>) -> &'a Parker {
        match (self, own) {
            (Self::Task { wakeup, .. }, _) => &wakeup.parker,
            (_, Some(armed)) => armed,
            (Self::Jobs { latch, .. }, own) => {
                let parker = own.insert(Parker::current());
                // SAFETY: `run` keeps the parker in place until the latch is set.
                unsafe { latch.arm(parker) };
                parker
            }
        }
    }

    #[inline]
    fn limit(&self) -> Limit<'_> {
        match self {
            Self::Jobs { limit, .. } => *limit,
            Self::Task { .. } => Limit::Broadcasts,
        }
    }

    fn timeout(&self) -> Option<Duration> {
        match self {
            Self::Jobs { .. } => None,
            Self::Task { deadline, .. } => deadline.timeout(),
        }
    }

    /// Signs up with all that could end the sleep, looks once more, and sleeps.
    #[inline(never)]
    fn park<'a>(&self, waiters: impl Iterator<Item = Waiter<'a>> + Clone, parker: &Parker) {
        let waits = Parker::waits_begun();
        for each in waiters.clone() {
            each.sleepers().for_each(|sleepers| sleepers.add(parker));
            (each.lifecycle()).begin_park(&each.worker.state, each.park_kind(), parker);
        }
        let is_unstaffed = || waiters.clone().any(|each| each.lifecycle().is_unstaffed());
        if !waiters
            .clone()
            .any(|each| each.worker.may_find(each.policy))
            && !is_unstaffed()
        {
            let relaying = waiters.clone().filter(Waiter::relays_calls);
            relaying.for_each(|each| each.worker.relay_calls(parker));
            // Starting a thread can run foreign code. If that has waited too, it may have used up a wake-up.
            if Parker::waits_begun() == waits && !self.is_over() {
                parker.park(self.timeout());
            }
        }
        for each in waiters.clone() {
            each.lifecycle().end_park(&each.worker.state);
            each.sleepers().for_each(|sleepers| sleepers.remove(parker));
        }
        if is_unstaffed() {
            waiters.clone().for_each(|each| each.stop_searching());
            waiters.for_each(|each| each.lifecycle().work_if_unstaffed());
        }
    }
}

/// One of the thread's workers, in a wait.
#[derive(Clone, Copy)]
struct Waiter<'a> {
    wait: &'a Wait<'a>,
    worker: &'a Worker,
    policy: Policy<'a>,
}

impl<'a> Waiter<'a> {
    fn lifecycle(&self) -> &'a Lifecycle<Registry> {
        &self.worker.registry.lifecycle
    }

    /// Looks for a job until there is one, or the wait is over, or it is time to park.
    #[inline]
    fn search(&self, is_alone: bool) -> Option<Job> {
        let (worker, policy) = (self.worker, self.policy);
        if let job @ Some(_) = worker.find(policy, Look::Anywhere) {
            return job;
        }
        if worker.is_current() {
            worker.flush_before_idle();
        }
        let poll = |look| match self.wait.is_over() {
            true => Some(None),
            false => worker.find(policy, look).map(Some),
        };
        if policy.takes_any_job() {
            let found = self.lifecycle().search(&worker.state, Taker::Any, poll);
            // A thread that is two searchers of one pool is never the last.
            found.or_else(|| (!is_alone).then(|| poll(Look::Last))?)?
        } else if policy.reach == Reach::Broadcasts {
            None
        } else {
            let found = worker.state.spin(Taker::Any, |_| poll(Look::Anywhere));
            found.or_else(|| poll(Look::Last))?
        }
    }

    fn stop_searching(&self) {
        (self.lifecycle()).stop_searching(&self.worker.registry, &self.worker.state);
    }

    fn is_for_another_pool(&self) -> bool {
        matches!(self.wait, Wait::Jobs { pool, .. } if !self.worker.is_in(pool))
    }

    fn park_kind(&self) -> ParkKind {
        let may_get_spare = matches!(self.wait.limit(), Limit::Isolation);
        match (self.policy.takes_any_job(), self.is_for_another_pool()) {
            (true, true) => ParkKind::Calling,
            (true, false) => ParkKind::Helping,
            (false, true) if may_get_spare => ParkKind::Blocked,
            (false, _) => ParkKind::Restricted,
        }
    }

    /// Whether spares must serve the calls that the waiter may not run: what it waits for could depend on them.
    fn relays_calls(&self) -> bool {
        let is_isolated = self.policy.region.and_then(Region::isolating).is_some();
        match self.wait {
            Wait::Jobs { .. } => self.is_for_another_pool() && !self.policy.takes_any_job(),
            // Under `isolate` the waiter may hold a lock, at which a spare that takes any job gets stuck.
            Wait::Task { .. } => is_isolated || !self.worker.is_blocking.get(),
        }
    }

    /// The lists by which producers wake a waiter that is not counted on for just any job.
    fn sleepers(&self) -> impl Iterator<Item = &'a Sleepers> + use<'a> {
        let (registry, policy) = (&self.worker.registry, self.policy);
        let region = policy.region.filter(|_| policy.reach != Reach::Broadcasts);
        let for_calls = self.relays_calls().then_some(&registry.call_sleepers);
        let for_region = region.map(|region| registry.sleepers_in(region));
        for_calls.into_iter().chain(for_region)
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

    /// Runs one of the pool's jobs, if there is one.
    pub(crate) fn yield_now(&self) -> Yield {
        // A caller that polls never parks, so nothing else would get it the forks of a blocked worker.
        self.yield_to(|policy| {
            (self.find(policy, Look::Anywhere)).or_else(|| self.find(policy, Look::Last))
        })
    }

    /// Like `yield_now`, for this worker's own jobs.
    pub(crate) fn yield_local(&self) -> Yield {
        self.yield_to(|policy| {
            let own = (policy.reach != Reach::Broadcasts).then(|| self.pop(policy.region));
            let task = || (policy.takes_tasks()).then(|| self.take_own_task())?;
            (own.flatten().or_else(|| self.find(policy, Look::Mail))).or_else(task)
        })
    }

    fn yield_to(&self, find: impl FnOnce(Policy<'_>) -> Option<Job>) -> Yield {
        let borrow = Borrow::new();
        unwind::abort_on_unwind(|| {
            let job = find(Limit::by_stack().policy(borrow.context().region, Reach::JobsAndTasks));
            let ran = job.map(|job| self.run(job));
            self.resume_own_work();
            self.registry.lifecycle.work_if_unstaffed();
            ran.map_or(Yield::Idle, |()| Yield::Executed)
        })
    }

    /// Follows the jobs that a wait or a yield has run.
    #[inline]
    fn resume_own_work(&self) {
        self.credit.settle();
        // An adopted thread never goes idle, which is when a worker would see that the pool has drained.
        if self.state.mode == AttachUntil::ThreadExit && self.registry.gate.is_closed() {
            self.registry.lifecycle.reconsider();
        }
    }
}
