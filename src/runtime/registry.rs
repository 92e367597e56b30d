//! What the workers of one fork-join pool share, and how that feeds the lifecycle.

#![allow(unsafe_code)]

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use super::gate::Gate;
use super::groups::{Groups, Member};
use super::queue_bound::QueueBound;
use super::queues::{Counter, Counters, Injector, Slots};
use super::{Caller, Job, Publishing, Settings, Submitter, Worker};
use crate::context::{Context, Region};
use crate::job::{Class, forks};
use crate::lifecycle::{
    Config, Drain, Growth, Lifecycle, Limits, Load, Look, Pending, Source, Taker, Terms,
    WorkerState,
};
use crate::park::Sleepers;
use crate::stats::{RunState, Stats};
use crate::sync::Mutex;
use crate::sync::atomic64::AtomicU64;
use crate::sys::{barrier, stack};
use crate::unwind;

/// Fewer tombstones than this are left for the workers to skip.
const LEAST_SWEPT: usize = 256;
const SLEEPER_LISTS: usize = 32;

pub(crate) struct Registry {
    pub(crate) lifecycle: Lifecycle<Self>,
    pub(crate) slots: Slots<Job>,
    pub(super) injector: Injector<Job>,
    /// The waiters that must hear of each call from another pool.
    pub(super) call_sleepers: Sleepers,
    /// The waiters that run only one region's jobs, by the region's tag. They are not kept in the region, whose
    /// lock a forked child could inherit held.
    region_sleepers: [Sleepers; SLEEPER_LISTS],
    pub(crate) gate: Gate,
    pub(super) rescuing: CachePadded<Mutex<()>>,
    /// Held while a broadcast is posted, so that all workers see broadcasts in one order.
    posting: Mutex<()>,
    /// Tasks that were accepted but never queued, since they were cancelled or late.
    pub(crate) unqueued: AtomicU64,
    pub(crate) rejected: AtomicU64,
    /// Has a clone for each helper of a loop or a stream among the queued tasks.
    pub(crate) queued_helpers: Arc<()>,
    /// Queued tasks that were cancelled, or run by their joiner. A worker may skip a task before it is counted.
    pub(crate) tombstones: CachePadded<AtomicIsize>,
    pub(crate) num_threads: usize,
    pub(crate) nominal_stack: usize,
    pub(crate) settings: Settings,
    pub(crate) queue_bound: Option<Box<dyn QueueBound>>,
    pub(crate) groups: Groups<Self>,
}

impl Registry {
    /// A pool that has no threads yet.
    pub(crate) fn new(config: Config, limits: Limits, settings: Settings) -> Arc<Self> {
        Arc::new_cyclic(|pool| Self::around(Groups::new(pool.clone()), config, limits, settings))
    }

    /// For a pool or a group, inside `Arc::new_cyclic`.
    pub(crate) fn around(
        groups: Groups<Self>,
        config: Config,
        limits: Limits,
        settings: Settings,
    ) -> Self {
        if settings.publishing == Publishing::OnDemand {
            barrier::register_if_quick();
        }
        forks::forget_in_forked_children();
        Self {
            slots: Slots::new(config.slots + config.spares),
            injector: Injector::new(),
            call_sleepers: Sleepers::default(),
            region_sleepers: Default::default(),
            gate: Gate::default(),
            rescuing: CachePadded::default(),
            posting: Mutex::default(),
            unqueued: AtomicU64::new(0),
            rejected: AtomicU64::new(0),
            queued_helpers: Arc::default(),
            tombstones: CachePadded::default(),
            num_threads: config.slots,
            nominal_stack: stack::nominal(config.threads.stack_size),
            settings,
            queue_bound: None,
            lifecycle: Lifecycle::new(groups.owner.clone(), config, limits, ()),
            groups,
        }
    }

    /// The context of a task that nobody waits for.
    #[inline]
    pub(crate) fn root_context(&self) -> Context<'_> {
        self.context_for(&Context::default())
    }

    /// The context of a call from `outer`, which becomes this pool's if it is no pool's yet.
    #[inline]
    pub(crate) fn context_for<'a>(&'a self, outer: &Context<'a>) -> Context<'a> {
        let pool = outer.pool.or(Some(&self.lifecycle.stop));
        Context { pool, ..*outer }
    }

    pub(super) fn sleepers_in(&self, region: &Region<'_>) -> &Sleepers {
        &self.region_sleepers[usize::from(region.tag) % SLEEPER_LISTS]
    }

    /// Gets workers for jobs of `region` that were just queued.
    #[inline]
    pub(super) fn announce(&self, region: Option<&Region<'_>>) {
        self.lifecycle.notify(Taker::Any);
        region.inspect(|region| self.sleepers_in(region).wake_all());
    }

    /// Queues a job from outside. The caller must hold a pass, or be waited for by one of the pool's jobs.
    #[inline]
    pub(crate) fn inject(&self, job: Job) {
        self.injector.push(job);
        self.announce(None);
    }

    /// Like `inject`, for a job that a task or a region waits for.
    ///
    /// # Safety
    /// `region` must stay until the job has been taken, and until this returns.
    #[inline]
    pub(crate) unsafe fn inject_call(&self, caller: Caller, region: Option<&Region<'_>>, job: Job) {
        // SAFETY: the caller's promise.
        unsafe { self.injector.push_back(Some(caller), region, job) };
        self.announce(region);
        self.call_sleepers.wake_all();
    }

    /// Like `inject`, for a submitted task, from anywhere. Sweeps out the tombstones once they are half the queue.
    #[inline]
    pub(crate) fn queue_task(&self, task: Job, submitter: Submitter) {
        let tasks = &self.injector.tasks;
        tasks.push(task, submitter);
        self.lifecycle.notify(Taker::BetweenJobs);
        if self.tombstones() >= LEAST_SWEPT && self.tombstones() > tasks.len() / 2 {
            let swept = tasks.extract(Job::is_tombstone);
            self.tombstones.fetch_sub(swept.len() as isize, Relaxed);
            swept.into_iter().for_each(Job::discard);
        }
    }

    /// Gives each regular worker one of `jobs`, which must run no user code as they are made.
    ///
    /// # Safety
    /// `region` must stay until the jobs have run.
    pub(crate) unsafe fn post_to_all(
        &self,
        jobs: impl Iterator<Item = Job>,
        region: Option<&Region<'_>>,
    ) {
        Worker::with_current(|worker| worker.map(Worker::flush));
        probe!(LOCKS);
        let turn = self.posting.lock();
        for (index, job) in (0..self.num_threads).zip(jobs) {
            // SAFETY: the caller's promise.
            unsafe { self.slots.get_or_create(index).mailbox.post(job, region) };
        }
        drop(turn);
        let mut locked = self.lifecycle.lock();
        (0..self.num_threads).for_each(|index| locked.notify_slot(index));
        drop(locked);
        self.lifecycle.work_if_unstaffed();
    }

    #[inline]
    fn tombstones(&self) -> usize {
        self.tombstones.load(Relaxed).try_into().unwrap_or(0)
    }

    /// Drops the detached jobs in the shared queues now, so that their handles settle even if every
    /// worker is busy. Workers drop the others as they come to them.
    fn purge(&self) {
        // The pool must not end while jobs that somebody waits for are out of the queues.
        let _pass = self.hold();
        let local = (self.slots.iter()).flat_map(|slot| iter::from_fn(|| slot.fifo.take()));
        let jobs = local.chain(self.injector.drain_plain());
        let (detached, awaited): (Vec<_>, _) = jobs.partition(|job| job.class() == Class::Detached);
        awaited.into_iter().for_each(|job| self.inject(job));
        detached.into_iter().for_each(Job::discard);
        self.lifecycle.work_if_unstaffed();
    }
}

impl Member for Registry {
    fn groups(&self) -> &Groups<Self> {
        &self.groups
    }

    fn shut_down(&self, state: RunState) {
        self.gate.close();
        self.lifecycle.lock().shut_down(state);
        self.lifecycle.after_shutdown();
        self.queue_bound
            .as_ref()
            .inspect(|bound| bound.wake_waiters());
        if state == RunState::Stopping {
            unwind::abort_on_unwind(|| self.purge());
        }
    }

    fn own_stats(&self) -> Stats {
        let lifecycle = self.lifecycle.stats(&self.lifecycle.lock());
        let total = |pick: fn(&Counters) -> &Counter| -> u64 {
            (self.slots.iter().map(|slot| pick(&slot.counters).get())).sum()
        };
        let (tasks, spawned) = (&self.injector.tasks, total(|counters| &counters.spawned));
        let local: usize = self.slots.iter().map(|slot| slot.queued()).sum();
        Stats {
            queued: self.injector.count_jobs()
                + local
                + tasks.len().saturating_sub(self.tombstones()),
            completed: spawned + total(|counters| &counters.completed),
            submitted: spawned + self.injector.tasks.submitted() + self.unqueued.load(Relaxed),
            rejected: self.rejected.load(Relaxed),
            steals: total(|counters| &counters.steals),
            rescues: total(|counters| &counters.rescues),
            barriers: total(|counters| &counters.barriers),
            ..lifecycle
        }
    }

    fn raise_flags(&self) {
        self.slots
            .searchable()
            .for_each(|slot| slot.private.ask(None));
    }
}

impl Source for Registry {
    type Job = Job;
    type Local = Worker;
    type Guarded = ();
    const GROWTH: Growth = Growth::OnDemand;
    const DRAIN: Drain = Drain::Together;

    #[inline]
    fn lifecycle(&self) -> &Lifecycle<Self> {
        &self.lifecycle
    }

    fn attend(self: &Arc<Self>, state: WorkerState, work: impl FnOnce(&Worker)) {
        Worker::attend(self, state, work);
    }

    #[inline]
    fn find(&self, worker: &Worker, look: Look) -> Option<Job> {
        worker.find_between_jobs(look)
    }

    #[inline]
    fn run(&self, worker: &Worker, job: &mut Option<Job>) {
        worker.slot().counters.started.add(1);
        self.groups.note_job_start();
        worker.run_in_place(job);
    }

    fn flush_before_idle(&self, worker: &Worker) {
        worker.flush_before_idle();
    }

    fn pending(&self, _: Option<&()>, enough: usize) -> Pending {
        // Expected work turns into jobs, so it is read first.
        let is_expected = self.gate.is_closed()
            && (self.gate.has_passes() || self.slots.iter().any(|slot| slot.mailbox.has_mail()));
        let (mut jobs, mut slots) = (self.injector.count_jobs(), self.slots.searchable());
        while let Some(slot) = slots.next().filter(|_| jobs < enough) {
            jobs += slot.count_jobs();
        }
        match jobs {
            0 if is_expected => Pending::Expected,
            0 => Pending::Nothing,
            jobs => Pending::Ready(jobs),
        }
    }

    #[inline]
    fn queued_tasks(&self) -> usize {
        self.injector.tasks.len()
    }

    fn set_asleep(&self, slot: usize, is_asleep: bool) {
        self.slots.set_asleep(slot, is_asleep);
    }

    fn has_mail(&self, slot: usize) -> bool {
        (self.slots.get(slot)).is_some_and(|slot| slot.mailbox.has_mail())
    }

    fn reclaim(&self, job: Job) {
        self.injector.push(job);
    }

    fn report_load(&self, before: Load, now: Load) -> Terms {
        (self.groups.arbiter).report(self.lifecycle.source(), before, now)
    }

    fn after_last_worker(&self) {
        self.groups.depart();
    }
}
