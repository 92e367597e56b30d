//! What the workers of one fork-join pool share, and how it feeds the lifecycle.

#![allow(unsafe_code)]

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::arbiter::Pressure;
use super::enter::enter_if_some;
use super::external_slots::Claims;
use super::find::WaitPolicy;
use super::gate::Gate;
use super::groups::Groups;
use super::injector::Injector;
use super::queue_bound::QueueBound;
use super::slot::{Counter, Counters, Slots};
use super::{Caller, Job, Publishing, Settings, Worker};
use crate::context::{Context, ContextRef, Region};
use crate::job::forks;
use crate::lifecycle::{Config, Lifecycle, Limits, Look, Pending, Source, WorkerState};
use crate::park::Sleepers;
use crate::stats::{RunState, Stats};
use crate::sync::Mutex;
use crate::sync::atomic64::AtomicU64;
use crate::sys::barrier;
use crate::unwind;

/// Beyond so many tombstones, tasks from outside are queued where they can be swept out.
const MOST_TOMBSTONES: usize = 4096;

pub(crate) struct Registry {
    pub(crate) lifecycle: Lifecycle<Self>,
    pub(crate) slots: Slots,
    pub(super) injector: Injector,
    /// The waiters that must hear of each call from another pool, and of each broadcast.
    pub(super) call_sleepers: Sleepers,
    pub(crate) gate: CachePadded<Gate>,
    pub(super) rescuing: CachePadded<Mutex<()>>,
    /// Held while a broadcast is posted, so that all workers see broadcasts in one order.
    posting: Mutex<()>,
    /// Tasks from outside. Each worker counts its own.
    pub(crate) submitted: CachePadded<AtomicU64>,
    pub(crate) rejected: AtomicU64,
    /// Queued tasks that were cancelled, or run by their joiner. A worker may skip one before it is counted.
    pub(crate) tombstones: CachePadded<AtomicIsize>,
    pub(crate) num_threads: usize,
    pub(super) stack_size: Option<usize>,
    pub(crate) settings: Settings,
    pub(crate) queue_bound: std::sync::OnceLock<Box<dyn QueueBound>>,
    pub(super) pressure: Pressure,
    pub(super) groups: Groups,
}

impl Registry {
    /// A pool that has no threads yet.
    pub(crate) fn new(config: Config, limits: Limits, settings: Settings) -> Arc<Self> {
        if settings.publishing == Publishing::OnDemand {
            barrier::register_if_quick();
            forks::raise_flag_in_forked_children();
        }
        Arc::new_cyclic(|registry| Self {
            slots: Slots::new(config.slots + config.spares),
            injector: Injector::default(),
            call_sleepers: Sleepers::default(),
            gate: CachePadded::default(),
            rescuing: CachePadded::default(),
            posting: Mutex::default(),
            submitted: CachePadded::default(),
            rejected: AtomicU64::new(0),
            tombstones: CachePadded::default(),
            num_threads: config.slots,
            stack_size: config.stack_size,
            settings,
            queue_bound: Default::default(),
            pressure: Pressure::default(),
            groups: Groups::default(),
            lifecycle: Lifecycle::new(registry.clone(), config, limits, Claims::default()),
        })
    }

    /// The context of a task that nobody waits for.
    #[inline]
    pub(crate) fn root_context(&self) -> Context<'_> {
        let pool = Some(self.lifecycle.stop_signal());
        Context {
            pool,
            ..Context::default()
        }
    }

    /// Runs `f` in the caller's context, which becomes this pool's if it is no pool's yet.
    #[inline]
    pub(crate) fn with_callers_context<R>(&self, f: impl FnOnce() -> R) -> R {
        Context::with_current(|context| {
            let pool = Some(self.lifecycle.stop_signal());
            let own = context
                .pool
                .is_none()
                .then_some(Context { pool, ..*context });
            enter_if_some(own.as_ref(), f)
        })
    }

    /// Gets workers for jobs of `region` that were just queued.
    #[inline]
    pub(super) fn announce(&self, region: Option<&Region<'_>>) {
        self.lifecycle.notify();
        region.inspect(|region| region.sleepers().wake_all());
    }

    /// Queues a job from outside. The caller must hold a pass, or be waited for by one of the pool's jobs.
    #[inline]
    pub(crate) fn inject(&self, job: Job) {
        self.injector.push(job);
        self.lifecycle.notify();
    }

    /// Like `inject`, for a job that may become a tombstone.
    #[inline]
    pub(crate) fn inject_submitted(&self, job: Job) {
        if self.tombstones() <= MOST_TOMBSTONES {
            return self.inject(job);
        }
        let swept = self.injector.push_and_sweep(job);
        self.lifecycle.notify();
        swept.into_iter().for_each(|tombstone| self.bury(tombstone));
    }

    /// Like `inject`, for a job that somebody waits for. A job of a region needs a caller.
    ///
    /// # Safety
    /// `region` must stay until the job has been taken, and until this returns.
    #[inline]
    pub(crate) unsafe fn inject_call(
        &self,
        caller: Option<Caller>,
        region: Option<&Region<'_>>,
        job: Job,
    ) {
        debug_assert!(caller.is_some() || region.is_none());
        let Some(caller) = caller else {
            return self.inject(job);
        };
        // SAFETY: the caller's promise.
        unsafe { self.injector.push_call(caller, region, job) };
        self.announce(region);
        self.call_sleepers.wake_all();
    }

    /// Gives each regular worker one of `jobs`, which must run no user code as they are made.
    ///
    /// # Safety
    /// `context` must stay until the jobs have run.
    pub(crate) unsafe fn post_to_all(
        &self,
        jobs: impl Iterator<Item = Job>,
        context: Option<ContextRef>,
    ) {
        Worker::with_current(|worker| worker.map(Worker::flush));
        probe!(LOCKS);
        let turn = self.posting.lock();
        for (index, job) in (0..self.num_threads).zip(jobs) {
            // SAFETY: the caller's promise.
            unsafe { self.slots.get_or_create(index).mailbox.post(job, context) };
        }
        drop(turn);
        let mut locked = self.lifecycle.lock();
        (0..self.num_threads).for_each(|index| locked.notify_slot(index));
        drop(locked);
        // A slot on loan must go back to its worker. A borrower that sleeps has signed up by now.
        self.call_sleepers.wake_all();
    }

    pub(super) fn tombstones(&self) -> usize {
        self.tombstones.load(Relaxed).try_into().unwrap_or(0)
    }

    /// Disposes of a tombstone that was swept out.
    pub(super) fn bury(&self, tombstone: Job) {
        self.tombstones.fetch_sub(1, Relaxed);
        tombstone.discard();
    }

    /// About how many jobs a searcher could find, counted no further than `enough`.
    pub(super) fn count_jobs(&self, enough: usize) -> usize {
        let injected = if self.injector.is_empty() {
            0
        } else {
            self.injector.len().max(1)
        };
        let (mut count, mut slots) = (injected, self.slots.searchable());
        while let Some(slot) = slots.next().filter(|_| count < enough) {
            count += slot.count_jobs();
        }
        count
    }

    pub(crate) fn shut_down(&self, state: RunState) {
        if self.lifecycle.is_inherited() {
            return;
        }
        self.gate.close();
        self.lifecycle.lock().shut_down(state);
        self.lifecycle.after_shutdown();
        self.queue_bound.get().inspect(|bound| bound.wake_waiters());
        if state == RunState::Stopping {
            unwind::abort_on_unwind(|| self.purge());
        }
    }

    /// Drops the detached jobs in the shared queues now, so that their handles settle even if every
    /// worker is busy. Workers drop the others as they come to them.
    fn purge(&self) {
        // The pool must not end while jobs that somebody waits for are out of the queues.
        let _pass = self.hold();
        let local = (self.slots.iter()).flat_map(|slot| iter::from_fn(|| slot.fifo.take()));
        let jobs = local.chain(self.injector.drain_plain());
        let (detached, awaited): (Vec<_>, Vec<_>) = jobs.partition(Job::is_detached);
        awaited.into_iter().for_each(|job| self.inject(job));
        detached.into_iter().for_each(Job::discard);
        self.lifecycle.work_if_unstaffed();
    }

    pub(crate) fn stats(&self) -> Stats {
        if self.lifecycle.is_inherited() {
            return Stats::default();
        }
        let lifecycle = self.lifecycle.stats(&self.lifecycle.lock());
        let total = |pick: fn(&Counters) -> &Counter| {
            self.slots
                .counters()
                .map(|each| pick(each).get())
                .sum::<u64>()
        };
        let local: usize = self.slots.iter().map(|slot| slot.queued()).sum();
        let spawned = total(|counters| &counters.spawned);
        let busy_time = |counters: &Counters| Duration::from_nanos(counters.busy_nanos.get());
        Stats {
            queued: (self.injector.len() + local).saturating_sub(self.tombstones()),
            completed: spawned + total(|counters| &counters.completed),
            submitted: spawned
                + total(|counters| &counters.submitted)
                + self.submitted.load(Relaxed),
            busy_time: self.slots.counters().map(busy_time).sum(),
            rejected: self.rejected.load(Relaxed),
            steals: total(|counters| &counters.steals),
            rescues: total(|counters| &counters.rescues),
            barriers: total(|counters| &counters.barriers),
            spares_refused: total(|counters| &counters.spares_refused),
            ..lifecycle
        }
    }
}

impl Source for Registry {
    type Job = Job;
    type Local = Worker;
    type Guarded = Claims;

    #[inline]
    fn lifecycle(&self) -> &Lifecycle<Self> {
        &self.lifecycle
    }

    fn attend(self: &Arc<Self>, state: WorkerState, work: impl FnOnce(&Worker)) {
        Worker::attend(self, state, |worker| {
            work(worker);
            worker.run_leftovers();
        });
    }

    #[inline]
    fn find(&self, worker: &Worker, look: Look) -> Option<Job> {
        worker.step_back_between_jobs();
        worker.find(&WaitPolicy::ANY, look)
    }

    #[inline]
    fn run(&self, worker: &Worker, job: Job) {
        worker.turns.count_top_level_job();
        if self.lifecycle.monitor().measures_time() {
            return worker.run_measured(job);
        }
        worker.run(job);
    }

    fn pause(&self, worker: &Worker) {
        worker.pause();
    }

    fn pending(&self, _: Option<&Claims>, enough: usize) -> Pending {
        // Expected work turns into jobs, so it is read first.
        let is_expected = self.gate.is_closed()
            && (self.gate.has_passes() || self.slots.iter().any(|slot| slot.mailbox.has_mail()));
        match self.count_jobs(enough) {
            0 if is_expected => Pending::Expected,
            0 => Pending::Nothing,
            jobs => Pending::Ready(jobs),
        }
    }

    fn while_asleep(&self, slot: usize, sleep: impl FnOnce()) {
        self.slots.skip_while(slot, sleep);
    }

    fn expects_work_soon(&self) -> bool {
        self.slots.has_recent_call()
    }

    fn has_mail(&self, slot: usize) -> bool {
        (self.slots.get(slot)).is_some_and(|slot| slot.mailbox.has_mail())
    }

    fn reclaim(&self, job: Job) {
        self.injector.push(job);
    }

    fn load_changed(&self) {
        self.report_load();
    }

    fn activated(&self) {
        self.activations()
            .inspect(|count| _ = count.fetch_add(1, Relaxed));
    }

    fn may_close(&self) -> bool {
        (self.joint_shutdown()).is_none_or(|joint| joint.may_close(self))
    }

    fn closed(&self) {
        self.joint_shutdown().inspect(|joint| joint.release());
    }
}
