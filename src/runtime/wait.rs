//! The one wait loop. A thread that waits works meanwhile, as every worker that it is.

#![allow(unsafe_code)]

use std::time::Duration;

use super::compensation::{Blocking, Compensation};
use super::find::WaitPolicy;
use super::nesting::Nesting;
use super::worker::Attached;
use super::{Borrow, Job, Mark, Registry, Worker};
use crate::clock::{Deadline, Instant};
use crate::context::Region;
use crate::job::latch::Latch;
use crate::lifecycle::{AttachUntil, Look, ParkKind};
use crate::park::{Parker, Sleepers, Wakeup};
use crate::sync::MODELLED;
use crate::sys::stack;
use crate::{spin, unwind};

/// How often a thread that is no worker yields before it parks.
const OUTSIDE_YIELDS: u32 = 8;
/// A waiter that leaves some work undone checks on it after a quarter of the time that it has waited,
/// within these bounds.
const SHORTEST_NAP: Duration = Duration::from_millis(1);
const LONGEST_NAP: Duration = Duration::from_millis(250);
/// After so many, the forks that keep a waiter awake probably belong to a region beside its own.
const MOST_LOOKS_IN_VAIN: u32 = if MODELLED { u32::MAX } else { 4 };

/// What a thread waits for.
pub(crate) enum Wait<'a> {
    /// Jobs of a pool, which were queued after `mark`.
    Jobs {
        pool: &'a Registry,
        latch: &'a Latch,
        mark: Mark,
    },
    /// The helpers of the loop whose region the thread is in.
    Loop { latch: &'a Latch },
    /// A task with a handle, or room in an executor. A job that the waiter ran meanwhile could wait for the
    /// waiter's own task, and lie on top of it for ever. So it runs only broadcasts.
    Task {
        wakeup: &'a Wakeup,
        deadline: Deadline,
    },
}

impl Wait<'_> {
    /// Returns when the wait is over. Never unwinds.
    #[inline(never)]
    pub(crate) fn run(&self) {
        let is_outside = Worker::with_current(|worker| worker.is_none());
        let poll = || self.is_over().then_some(());
        if is_outside
            && !matches!(self, Self::Task { .. })
            && spin::spin(OUTSIDE_YIELDS, poll).is_some()
        {
            return;
        }
        let borrow = Borrow::new();
        let parker = match self {
            Self::Jobs { .. } | Self::Loop { .. } => &Parker::current(),
            Self::Task { wakeup, .. } => &wakeup.parker,
        };
        unwind::abort_on_unwind(|| {
            Worker::with_current(|worker| {
                let workers = worker.map(|worker| worker.attached(borrow.context().region));
                let mut waiter = Waiter {
                    wait: self,
                    parker,
                    nesting: Nesting::here(worker),
                    start: None,
                    looks_in_vain: 0,
                    compensation: Compensation::default(),
                };
                let confine = |mut each| {
                    if matches!(self, Self::Loop { .. }) {
                        each = Attached {
                            region: borrow.context().region,
                            ..each
                        };
                    }
                    each
                };
                waiter.work_as(workers.into_iter().flatten().map(confine));
            });
        });
    }

    #[inline]
    fn is_over(&self) -> bool {
        match self {
            Self::Jobs { latch, .. } | Self::Loop { latch } => latch.is_set(),
            Self::Task { wakeup, deadline } => wakeup.is_woken() || deadline.has_passed(),
        }
    }

    fn deadline(&self) -> Deadline {
        match self {
            Self::Jobs { .. } | Self::Loop { .. } => Deadline::Never,
            Self::Task { deadline, .. } => *deadline,
        }
    }
}

/// Waits for a loop's helpers. A worker runs only broadcasts and the jobs of its current region meanwhile.
pub(crate) fn wait_for_loop(latch: &Latch) {
    Wait::Loop { latch }.run();
}

/// A wait in progress.
struct Waiter<'a> {
    wait: &'a Wait<'a>,
    parker: &'a Parker,
    nesting: Nesting,
    /// When it first went to sleep.
    start: Option<Instant>,
    /// How often in a row it has stayed awake for private forks that gave it no job.
    looks_in_vain: u32,
    compensation: Compensation<'a>,
}

impl<'a> Waiter<'a> {
    fn work_as(&mut self, workers: impl Iterator<Item = Attached<'a>> + Clone) {
        let stop_searching = || {
            workers
                .clone()
                .for_each(|each| each.worker.stop_searching())
        };
        let is_alone = workers.clone().nth(1).is_none();
        while !self.wait.is_over() {
            match (workers.clone()).find_map(|each| Some((each, self.search(each, is_alone)?))) {
                Some((each, job)) => {
                    stop_searching();
                    self.run_from(each, job);
                }
                None if self.wait.is_over() => {}
                None => self.park(workers.clone()),
            }
        }
        stop_searching();
        workers.for_each(|each| each.worker.resume_own_work());
    }

    /// Runs `job`, and then as many as can be found at once.
    #[inline]
    fn run_from(&mut self, each: Attached<'a>, job: Job) {
        let (worker, mut next) = (each.worker, Some(job));
        while let Some(job) = next {
            worker.run_nested(job, &self.nesting);
            next = (!self.wait.is_over())
                .then(|| worker.find(&self.policy(each), Look::Anywhere))
                .flatten();
        }
        self.looks_in_vain = 0;
    }

    fn policy(&self, Attached { worker, region }: Attached<'a>) -> WaitPolicy<'a> {
        let mark = || match *self.wait {
            Wait::Jobs { mark, .. } if worker.is_current() => mark,
            Wait::Jobs { mark, .. } => Mark::without_local_jobs(mark.caller),
            Wait::Task { .. } | Wait::Loop { .. } => Mark::now(None),
        };
        WaitPolicy {
            region,
            since: worker.keeps_to_itself(&self.nesting).then(mark),
            mail_only: matches!(self.wait, Wait::Task { .. }),
        }
    }

    /// Looks for a job until there is one, or the wait is over, or it is time to park.
    #[inline(never)]
    fn search(&self, each: Attached<'a>, is_alone: bool) -> Option<Job> {
        let worker = each.worker;
        if let job @ Some(_) = worker.find(&self.policy(each), Look::Anywhere) {
            return job;
        }
        if worker.is_current() {
            worker.pause();
        }
        worker.return_loan_for_others(each.region);
        let policy = self.policy(each);
        let poll = |look| match self.wait.is_over() {
            true => Some(None),
            false => worker.find(&policy, look).map(Some),
        };
        let search = || {
            if policy.takes_any_job() {
                // A thread that is two searchers of one pool is never the last.
                (worker.registry.lifecycle.search(&worker.state, poll))
                    .or_else(|| (!is_alone).then(|| poll(Look::Last))?)
            } else if policy.mail_only {
                None
            } else {
                (worker.state.spin(|| poll(Look::Anywhere))).or_else(|| poll(Look::Last))
            }
        };
        match is_alone {
            true => worker.state.as_waiter(search).flatten(),
            false => search().flatten(),
        }
    }

    /// Whether spares must do what the worker may not: another pool's workers could be waiting for it.
    fn needs_spares(&self, Attached { worker, region }: Attached<'a>) -> bool {
        match self.wait {
            // It returns its loan instead, which leaves the pool all its workers.
            _ if worker.is_external() => false,
            Wait::Loop { .. } => false,
            Wait::Jobs { pool, .. } => region.is_some() && !worker.is_in(pool),
            // Under `isolate` the caller may hold a lock, at which a spare that takes any job gets stuck.
            Wait::Task { .. } => region.is_some() || !worker.has_spare(),
        }
    }

    /// The producers that must wake a worker which is not counted on for just any job.
    fn sleepers(&self, each: Attached<'a>) -> impl Iterator<Item = &'a Sleepers> {
        let for_calls =
            self.needs_spares(each) || self.nesting.is_high() || each.worker.is_external();
        let calls = for_calls.then_some(&each.worker.registry.call_sleepers);
        calls.into_iter().chain(each.region.map(Region::sleepers))
    }

    /// Signs up with all that could end the sleep, looks once more, and sleeps.
    #[inline(never)]
    fn park(&mut self, workers: impl Iterator<Item = Attached<'a>> + Clone) {
        // A model's schedule must not depend on real time.
        let since = |start: Instant| {
            if MODELLED {
                Duration::ZERO
            } else {
                start.elapsed()
            }
        };
        let waited = since(*self.start.get_or_insert_with(Instant::now));
        if let Wait::Jobs { latch, .. } | Wait::Loop { latch } = self.wait {
            // SAFETY: `Wait::run` keeps the parker until the latch is set.
            unsafe { latch.arm(self.parker) };
        }
        let mut naps = self.nesting.is_high();
        for each in workers.clone() {
            self.sleepers(each)
                .for_each(|sleepers| sleepers.add(self.parker));
            let (worker, lifecycle) = (each.worker, &each.worker.registry.lifecycle);
            let kind = match self.policy(each).takes_any_job() {
                true => ParkKind::Helping,
                false if worker.has_spare() => ParkKind::Blocked,
                false => ParkKind::Restricted,
            };
            naps |= lifecycle
                .begin_park(&worker.state, kind, self.parker)
                .may_miss_wake_up;
        }
        let mut has_work = false;
        for each in workers.clone() {
            let (worker, policy) = (each.worker, self.policy(each));
            if worker.may_rescue_for_region(&policy) {
                self.looks_in_vain = self.looks_in_vain.saturating_add(1);
                has_work |= self.looks_in_vain <= MOST_LOOKS_IN_VAIN;
                naps = true;
            }
            has_work |= worker.may_find(&policy) || worker.registry.lifecycle.is_unstaffed();
            has_work |= worker.return_loan_for_others(each.region);
            naps |= worker.loan.get().is_some();
            if self.needs_spares(each) && !has_work {
                worker.relay_calls();
                // Inside `blocking` it has asked for a spare already, and was refused.
                if self.wait.deadline() == Deadline::Never || worker.blocking.get() != Blocking::No
                {
                    self.compensation.consider(worker, waited);
                }
                naps = true;
            }
            if self.nesting.is_high() && worker.has_work_in_sight() {
                self.nesting.raise_limit_after(waited);
                has_work |= !self.nesting.is_high();
            }
        }
        if !has_work && !self.wait.is_over() {
            let nap = naps.then(|| (waited / 4).clamp(SHORTEST_NAP, LONGEST_NAP));
            (self.parker).park(nap.into_iter().chain(self.wait.deadline().timeout()).min());
        }
        for each in workers.clone() {
            let worker = each.worker;
            worker.registry.lifecycle.end_park(&worker.state);
            worker.registry.call_sleepers.remove(self.parker);
            each.region
                .inspect(|region| region.sleepers().remove(self.parker));
        }
        if workers
            .clone()
            .any(|each| each.worker.registry.lifecycle.is_unstaffed())
        {
            workers
                .clone()
                .for_each(|each| each.worker.stop_searching());
            workers.for_each(|each| each.worker.registry.lifecycle.work_if_unstaffed());
        }
    }
}

impl Worker {
    /// Waits for a scope of this worker's pool. The jobs queued since `mark` are the scope's own, so they
    /// add nothing unrelated to the stack.
    #[inline]
    pub(crate) fn wait_for_scope(&self, latch: &Latch, mark: Mark, region: Option<&Region<'_>>) {
        while !latch.is_set() {
            self.return_loan_for_own_tasks();
            if self.turns.is_outside_due() {
                self.run_outside_job(mark, region);
                continue;
            }
            let Some(job) = self.pop_since(mark, region) else {
                let pool = &*self.registry;
                return Wait::Jobs { pool, latch, mark }.run();
            };
            stack::with_room(|| self.run(job));
        }
        self.resume_own_work();
    }

    #[cold]
    fn run_outside_job(&self, mark: Mark, region: Option<&Region<'_>>) {
        let nesting = Nesting::here(Some(self));
        let policy = WaitPolicy {
            region,
            since: self.keeps_to_itself(&nesting).then_some(mark),
            mail_only: false,
        };
        if let Some(job) = self.give_outside_a_turn(&policy) {
            self.run_nested(job, &nesting);
        }
    }

    /// Whether a wait should start only jobs that are newer than itself. Without an index it must: code such
    /// as rayon's `par_bridge` tells by the index that it has been re-entered.
    #[inline]
    pub(super) fn keeps_to_itself(&self, nesting: &Nesting) -> bool {
        nesting.is_high() || self.public_index().is_none()
    }

    fn stop_searching(&self) {
        self.registry
            .lifecycle
            .stop_searching(&self.registry, &self.state);
    }

    fn has_work_in_sight(&self) -> bool {
        self.slot().mailbox.has_mail() || self.registry.count_jobs(1) > 0
    }

    #[inline]
    pub(super) fn run_nested(&self, job: Job, nesting: &Nesting) {
        nesting.run(|| match self.is_current() {
            true => self.run(job),
            false => self.run_set_aside(job),
        });
    }

    #[cold]
    fn run_set_aside(&self, job: Job) {
        self.as_current(|| self.run(job));
    }

    /// Follows the jobs that a wait or a yield has run.
    #[inline]
    pub(crate) fn resume_own_work(&self) {
        self.credit.settle();
        // An adopted thread never goes idle, which is when a worker would see that the pool has drained.
        if self.state.mode() == AttachUntil::ThreadExit && self.registry.gate.is_closed() {
            self.registry.lifecycle.reconsider();
        }
    }
}
